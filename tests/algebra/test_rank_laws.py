"""Quantiles, draws and moments of order statistics, which go through the beta law."""

import mpmath as mp
import numpy as np
import pytest
from scipy import integrate, special, stats

import measurekit as mk
from measurekit.testing import check_sampler

PARENTS = {
    "gamma": (mk.Gamma(2.2, rate=1), stats.gamma(2.2)),
    "kink": (mk.Laplace(1, 2), stats.laplace(1, 2)),
    "reflected": (mk.LogNormal(0, 1).scale(-1), -stats.make_distribution(stats.lognorm)(s=1)),
    "truncated": (mk.Normal(0, 1).given(mk.Interval(-1, 2)), stats.truncnorm(-1, 2)),
    "mixture": (
        0.3 * mk.Normal(0, 1) + 0.7 * mk.Normal(4, 2),
        stats.Mixture([stats.Normal(), stats.Normal(mu=4, sigma=2)], weights=[0.3, 0.7]),
    ),
}
each_parent = pytest.mark.parametrize(("parent", "peer"), PARENTS.values(), ids=PARENTS)


def close(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=1e-10)


@each_parent
def test_a_quantile_has_enough_draws_below_it(parent, peer):
    m, p = mk.order_statistic(parent, 3, 8), np.array([1e-9, 0.2, 0.5, 0.9])
    close(stats.binom.sf(2, 8, peer.cdf(m.quantile(p))), p)
    close(stats.binom.cdf(2, 8, peer.cdf(m.isf(p))), p)
    close(m.cdf(m.median()), 0.5)


@each_parent
def test_draws(parent, peer):
    m = mk.order_statistic(parent, 3, 8)
    check_sampler(m.sample(5000, rng=0), m)


@each_parent
def test_mean_and_variance(parent, peer):
    m = mk.order_statistic(parent, 3, 8)

    def average(f):
        def term(x):
            return f(x) * stats.beta.pdf(peer.cdf(x), 3, 6) * peer.pdf(x)

        return integrate.quad(term, -2000, 40, points=[-60, -5, -1, 0, 1, 2], epsabs=0, epsrel=1e-11)[0]

    mean = average(lambda x: x)
    close([m.mean(), m.var()], [mean, average(lambda x: (x - mean) ** 2)])


def test_the_greatest_of_very_many_keeps_its_digits():
    m, p = mk.order_statistic(mk.Normal(0, 1), 1e15, 1e15), np.array([1e-20, 0.5])
    close(m.isf(p), -special.ndtri(-np.log1p(-p) / 1e15))
    assert np.unique(m.sample(1000, rng=0)).size == 1000


def test_moments_that_diverge():
    assert mk.order_statistic(mk.Cauchy(0, 1), 5, 5).mean() == np.inf
    assert mk.order_statistic(mk.Cauchy(0, 1), 2, 5).var() == np.inf


def test_a_batch_draws_each_member():
    m = mk.order_statistic(mk.Logistic(np.array([0.0, 5.0]), 1), np.array([2, 3]), 6)
    close(m.median(), [0, 5] + special.logit(special.betaincinv([2, 3], [5, 4], 0.5)))
    check_sampler(m.sample(4000, rng=0)[:, 1], m[1])


@each_parent
def test_the_density_and_the_cdf_are_those_of_the_beta_law(parent, peer):
    m, x = mk.order_statistic(parent, 3, 8), parent.quantile([0.001, 0.3, 0.9])
    close(m.pdf(x), stats.beta.pdf(peer.cdf(x), 3, 6) * peer.pdf(x))
    close(m.cdf(x), stats.binom.sf(2, 8, peer.cdf(x)))


def test_a_rank_of_a_truncated_law_is_known_at_the_cuts_and_past_them():
    m = mk.order_statistic(mk.Normal(0, 1).given(mk.Interval(0, 1)), 2, 4)
    close(m.cdf([-1, 0, 1, 2]), [0, 0, 1, 1])
    share = 1e-100 * stats.truncnorm.pdf(0, 0, 1)
    close(m.prob(mk.Interval(0, 1e-100)), 6 * share**2)


@pytest.mark.parametrize(("k", "n"), [(3, 8), (1, 5), (6, 6), (700, 1000)])
def test_log_density_and_log_tails_from_end_to_end(k, n):
    m, points = mk.order_statistic(mk.Gamma(2.5, rate=1), k, n), [1e-200, 1e-30, 0.1, 2, 3.2, 3.4, 9, 60, 900]

    def logs(x):
        below, above = (mp.gammainc(2.5, *ends, regularized=True) for ends in ((0, x), (x, mp.inf)))
        terms = [mp.binomial(n, j) * below**j * above ** (n - j) for j in range(n + 1)]
        density = k * terms[k] / below * mp.mpf(x) ** 1.5 * mp.exp(-x) / mp.gamma(2.5)
        cdf, sf = sum(terms[k:]), sum(terms[:k])
        tails = (mp.log(cdf), mp.log1p(-cdf)) if cdf < sf else (mp.log1p(-sf), mp.log(sf))
        return [float(each) for each in (mp.log(density), *tails)]

    with mp.workdps(30):
        wanted = np.transpose([logs(x) for x in points])
    for query, values in zip((m.logpdf, m.logcdf, m.logsf), wanted, strict=True):
        close(query(points), values)
        close([query(x) for x in points], values)
