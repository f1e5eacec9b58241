"""Large problems work at a cost in proportion to their size, and those past a limit are refused."""

import cProfile
import functools
import pickle

import numpy as np
import pytest
from scipy import stats

import measurekit as mk
from measurekit.charts import settling
from measurekit.expr import node
from measurekit.joint import disintegration
from measurekit.measures import measure

ROWS = np.array([1.0, 2.0])


def repeated(step, start, count):
    return functools.reduce(step, range(count), start)


def crossed(m):
    return pickle.loads(pickle.dumps(m))


def normals(count):
    return sum(mk.Normal(i / count, 1) / count for i in range(count))


def running_average(count):
    return repeated(
        lambda m, i: m * (i / (i + 1)) + mk.Normal(i / count, 1) / (i + 1), mk.Normal(0, 1), count
    )


def joints(count):
    return sum(mk.Joint(x=mk.Normal(i / count, 1)) / count for i in range(count))["x"]


def recursion(step, a, count):
    return repeated(lambda x, _: step(x, a), a, count)


STEPS = {"tanh": lambda x, a: np.tanh(x) / 2 + a, "polynomial": lambda x, a: a * x / 2 + 1}


def with_recursion(step, count):
    return mk.posterior(mk.Uniform(0, 1), lambda a: mk.Normal(recursion(step, a, count), 1), ROWS)


def as_prior(prior):
    return mk.posterior(prior, lambda mu: mk.Normal(mu, 1), ROWS)


WORK = {
    "sum": (lambda n: crossed(normals(n)).cdf(0), 100),
    "running average": (lambda n: running_average(n).mean(), 100),
    "sum of joints": (lambda n: joints(n).mean(), 30),
    "sum as a prior": (lambda n: as_prior(normals(n)).mean(), 8),
    "shifts": (lambda n: repeated(lambda m, _: m.shift(1), mk.Normal(0, 1), n).mean(), 100),
    "recursion": (lambda n: with_recursion(STEPS["polynomial"], n).mean(), 20),
    "atoms": (lambda n: mk.Discrete(np.arange(n), np.full(n, 1 / n)).median(), 10_000),
}


@pytest.mark.parametrize("name", WORK)
def test_ten_times_the_size_costs_about_ten_times_the_calls(name):
    def calls(size):
        with cProfile.Profile() as profile:
            work(size)
        return sum(each.callcount for each in profile.getstats())

    work, size = WORK[name]
    work(2)
    assert calls(10 * size) < 15 * calls(size)


@pytest.mark.parametrize(("build", "count"), [(normals, 10_000), (running_average, 1_200), (joints, 200)])
def test_a_long_sum(build, count):
    m = crossed(build(count))
    assert len(repr(m)) <= measure.LONGEST_TEXT
    assert m.cdf(0.2) == pytest.approx(stats.norm.cdf(0.2, np.arange(count) / count).mean(), rel=1e-12)


def test_the_terms_of_a_prior_count_against_no_limit_on_combinations(monkeypatch):
    monkeypatch.setattr(settling, "MOST_CHARTS", 10)
    monkeypatch.setattr(disintegration, "MOST_EXPLANATIONS", 10)
    prior, centres = normals(30), np.arange(30) / 30
    shares = stats.norm.pdf(ROWS.mean(), centres, np.sqrt(1.5))
    expected = np.average((centres + ROWS.sum()) / 3, weights=shares)
    assert as_prior(prior).mean() == pytest.approx(expected, rel=1e-12)
    assert as_prior(mk.Joint(mu=prior, other=mk.Normal(0, 1)))["mu"].mean() == pytest.approx(expected)
    assert mk.predictive(prior, lambda mu: mk.Normal(mu, 1)).mean() == pytest.approx(centres.mean())


def test_a_million_atoms():
    count = 1_000_000
    m = crossed(mk.Discrete(np.arange(count), np.full(count, 1 / count)).shift(1))
    assert (m.mean(), m.cdf(250_000), m.quantile(0.1234567)) == pytest.approx((500_000.5, 0.25, 123_457))


def test_a_long_chain_of_shifts_and_weights():
    m = crossed(repeated(lambda m, i: (2.0 if i % 2 else 0.5) * m.shift(1), mk.Normal(0, 1), 2000))
    assert m.cdf(2001) == pytest.approx(stats.norm.cdf(1), rel=1e-12)


def test_a_long_chain_of_posteriors():
    m = repeated(lambda m, _: mk.posterior(m, lambda r: mk.Poisson(r), [2]), mk.Gamma(2, rate=1), 300)
    assert crossed(m).update([1]).mean() == pytest.approx(603 / 302, rel=1e-12)


def test_a_long_chain_of_mixtures():
    m = repeated(lambda m, _: mk.Mixture([m, mk.Dirac(1)], [0.99, 0.01]), mk.Dirac(0), 600)
    assert crossed(m).pdf(0) == pytest.approx(0.99**600, rel=1e-12)


def test_a_recursion_of_5000_steps_in_a_model():
    nodes, weights = np.polynomial.legendre.leggauss(60)
    a = (nodes + 1) / 2
    weights = weights * stats.norm.pdf(ROWS[:, None], recursion(STEPS["tanh"], a, 5000)).prod(axis=0)
    post = crossed(with_recursion(STEPS["tanh"], 5000))
    assert post.mean() == pytest.approx(np.average(a, weights=weights), rel=1e-8)


def test_too_deep_an_expression():
    with pytest.raises(mk.UnsupportedError, match="200,000 operations in a row"):
        mk.Normal(0, 1).expect(lambda x: repeated(lambda y, _: np.sin(y), x, 10**9))


def test_too_large_an_expression(monkeypatch):
    monkeypatch.setattr(node, "MOST_NODES", 1000)
    with pytest.raises(mk.UnsupportedError, match="1,000 operations"):
        mk.Normal(0, 1).map(lambda x: sum(np.sin(x + i) for i in range(1000)))


def test_too_many_terms():
    with pytest.raises(mk.UnsupportedError, match="1,000,000 terms"):
        repeated(lambda m, _: m + m, mk.Normal(0, 1), 60)


def test_too_many_pieces():
    with pytest.raises(mk.UnsupportedError, match="100,000 densities"):
        repeated(lambda m, _: m + m, mk.Normal(0, 1), 17).mass()


def test_too_many_atoms_in_a_convolution():
    m = mk.Discrete(np.sqrt(np.arange(3000)), np.ones(3000))
    with pytest.raises(mk.UnsupportedError, match="4,000,000"):
        mk.convolve(m, m)


def test_too_many_explanations():
    def model(a, b, c):
        return (mk.Dirac(a) + mk.Dirac(b) + mk.Dirac(c) + mk.Normal(0, 1)) / 4

    prior = mk.Joint(**dict.fromkeys("abc", mk.Normal(0, 1)))
    with pytest.raises(mk.UnsupportedError, match="5,000"):
        mk.posterior(prior, model, np.random.default_rng(0).normal(size=200))
