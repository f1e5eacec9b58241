"""Maxima, minima and order statistics, against the cdfs of the draws."""

import functools
import pickle

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import measurekit as mk
from measurekit.algebra.order_statistic import order_statistic
from measurekit.extremes import sources
from measurekit.extremes.pairs import greater, lesser
from measurekit.measures.measure import Measure

LAWS = {
    "normal": mk.Normal(1, 2),
    "reflected": mk.Gamma(0.5, rate=1).scale(-1).shift(2),
    "censored": mk.Normal(0, 1).censor(lower=0, upper=1.5),
    "gapped": 0.4 * mk.Uniform(-1, 0.5) + 0.3 * mk.Uniform(1, 3) + 0.3 * mk.Dirac(2.0),
    "count": mk.Poisson(2),
    "halves": mk.Geometric(0.6).scale(0.5),
    "atoms": mk.Discrete([0, 1.5, 2], [0.2, 0.5, 0.3]),
}
POINTS = np.array([-3, -0.5, 0, 0.25, 0.5, 1, 1.5, 1.7, 2, 2.5, 3, 6])


def of(combine, first, second):
    return Measure(combine(first.pieces, second.pieces), "extreme")


@pytest.mark.parametrize(
    "names",
    [
        ("normal", "reflected"),
        ("censored", "gapped"),
        ("censored", "censored"),
        ("count", "count"),
        ("count", "halves"),
        ("count", "gapped"),
        ("atoms", "count"),
        ("atoms", "normal"),
    ],
)
def test_tails_multiply(names):
    first, second = (LAWS[name] for name in names)
    assert_allclose(of(greater, first, second).cdf(POINTS), first.cdf(POINTS) * second.cdf(POINTS), rtol=1e-9)
    assert_allclose(of(lesser, first, second).sf(POINTS), first.sf(POINTS) * second.sf(POINTS), rtol=1e-9)


def test_a_tie_within_rounding_is_counted_once():
    first, second = mk.Dirac(0.1).shift(0.2), mk.Dirac(0.3)
    for combine in (greater, lesser):
        assert_allclose([of(combine, first, second).mass(), of(combine, second, first).mass()], 1)


def test_the_greater_of_two_normals():
    top = of(greater, mk.Normal(0, 1), mk.Normal(0, 1))
    assert_allclose([top.mean(), top.var()], [np.pi**-0.5, 1 - 1 / np.pi], rtol=1e-9)
    assert_allclose(top.logsf(100), np.log(2) + special.log_ndtr(-100), rtol=1e-12)
    assert_allclose(pickle.loads(pickle.dumps(top)).quantile(0.25), 0, atol=1e-12)


def test_a_chain_costs_its_length(monkeypatch):
    laws = [mk.Normal(i / 10, 1 + i / 7) for i in range(10)]
    chain, below = laws[0], laws[0].cdf(0.7)
    for i, law in enumerate(laws[1:]):
        chain = of(greater if i % 2 else lesser, chain, law)
        below = below * law.cdf(0.7) if i % 2 else 1 - (1 - below) * law.sf(0.7)
    calls, split = [], sources._split
    monkeypatch.setattr(sources, "_split", lambda *args: calls.append(1) or split(*args))
    assert_allclose(chain.cdf(0.7), below, rtol=1e-12)
    assert len(calls) < 60


def test_a_chain_of_mixed_laws():
    laws = [mk.Normal(i / 10, 1).censor(upper=1 + i / 5) for i in range(6)]
    chain = functools.reduce(functools.partial(of, greater), laws)
    assert_allclose(chain.cdf(POINTS), np.prod([law.cdf(POINTS) for law in laws], axis=0), rtol=1e-10)


def test_a_batch_of_pairs():
    first, second = mk.Uniform([0, 1, -2], [1, 3, 0]), mk.Normal(0, 1).censor(lower=[0, 2, -1])
    x = POINTS[:, None]
    assert_allclose(of(greater, first, second).cdf(x), first.cdf(x) * second.cdf(x), rtol=1e-10)


@pytest.mark.parametrize("name", LAWS)
def test_an_order_statistic_has_a_binomial_cdf(name):
    law, k = LAWS[name], np.array([1, 2, 5])
    expected = stats.binom.sf(k - 1, 5, law.cdf(POINTS)[:, None])
    assert_allclose(order_statistic(law, 2, 5).cdf(POINTS), expected[:, 1], rtol=1e-10)
    assert_allclose(order_statistic(law, k, 5).cdf(POINTS[:, None]), expected, rtol=1e-10)


def test_moments_and_draws():
    top = order_statistic(mk.Logistic(0, 1), 3, 3)
    assert_allclose(top.mean(), 1.5, rtol=1e-9)
    assert stats.kstest(top.sample(500, rng=0), lambda x: special.expit(x) ** 3).pvalue > 1e-3
    dice = order_statistic(mk.DiscreteUniform(1, 6), 2, 2)
    assert_allclose([dice.pdf(4), dice.mean()], [7 / 36, 161 / 36], rtol=1e-12)


def test_a_billion_draws():
    n = 10**9
    top = order_statistic(mk.Normal(0, 1), n, n)
    assert_allclose(top.logcdf([6, 0, -50]), n * special.log_ndtr([6, 0, -50]), rtol=1e-11)
    assert_allclose(top.logsf(50), np.log(n) + special.log_ndtr(-50), rtol=1e-12)
    middle = order_statistic(mk.Normal(0, 1), n // 2, n - 1)
    assert_allclose(middle.var(), np.pi / 2 / n, rtol=1e-7)
    with mpmath.workdps(40):
        below = [mpmath.gammainc(k + 1, 3, regularized=True) ** n for k in (17, 18)]
        assert_allclose(order_statistic(mk.Poisson(3), n, n).pdf(18), float(below[1] - below[0]), rtol=1e-10)


def test_closed_forms():
    assert order_statistic(mk.Uniform(0, 1), 2, 5).closed_form == mk.Beta(2, 4)
    assert order_statistic(mk.Exponential(rate=2), 1, 5).closed_form == mk.Exponential(rate=10)
    assert order_statistic(mk.Pareto(2, scale=3), 1, 4).closed_form == mk.Pareto(8, scale=3)
    for law, k in [(mk.Weibull(2, scale=3), 1), (mk.Lomax(2, scale=3), 1), (mk.Gumbel(1, 2), 4)]:
        named = order_statistic(law, k, 4).closed_form
        assert type(named) is type(law)
        assert_allclose(named.cdf(3.5), stats.binom.sf(k - 1, 4, law.cdf(3.5)), rtol=1e-12)


def test_as_a_model():
    y, grid = np.array([0.0, 0.4, 1.3]), np.linspace(-8, 8, 4001)
    post = mk.posterior(
        mk.Normal(0, 1), lambda mu: order_statistic(mk.Normal(mu, 1).censor(lower=0), 3, 3), y
    )
    z = y[1:, None] - grid
    density = (
        stats.norm.pdf(grid) * special.ndtr(-grid) ** 3 * np.prod(stats.norm.pdf(z) * special.ndtr(z) ** 2, 0)
    )
    assert_allclose(post.mean(), density @ grid / density.sum(), rtol=1e-8)


@pytest.mark.parametrize("k, n", [(0, 3), (4, 3), (1.5, 3), (1, 0), (1, np.inf)])
def test_ranks_are_checked(k, n):
    with pytest.raises(mk.InvalidParameterError):
        order_statistic(mk.Normal(0, 1), k, n)
