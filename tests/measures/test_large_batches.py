"""Batches answer as their members do, whether through their formulas or a slice at a time."""

import tracemalloc

import numpy as np
import pytest
from scipy import stats

import measurekit as mk
from measurekit.numerics.blocks import BLOCK

LARGE = BLOCK + 1234
POINTWISE = ("logpdf", "pdf", "cdf", "sf", "logcdf", "logsf")
BUILDERS = {
    "normal": lambda u: mk.Normal(u, 1 + u),
    "gamma": lambda u: mk.Gamma(0.5 + 5 * u, scale=0.6),
    "uniform": lambda u: mk.Uniform(-u, 1 + u),
    "poisson": lambda u: mk.Poisson(1 + 20 * u),
    "binomial": lambda u: mk.Binomial(np.ceil(6 * u + 0.1), 0.1 + 0.8 * u),
    "some point masses": lambda u: mk.Normal(u, np.floor(2 * u)),
    "truncated": lambda u: mk.Normal(9 * u - 4, 1).given(mk.Interval(0, 3)),
    "censored": lambda u: mk.Logistic(u, 1).censor(lower=0, upper=1 + u),
    "inflated": lambda u: u * mk.Dirac(0) + (1 - u) * mk.Poisson(3),
}


def uniforms(size, seed=0):
    return np.random.default_rng(seed).random(size)


@pytest.mark.parametrize("size", [40, LARGE])
@pytest.mark.parametrize("name", BUILDERS)
def test_a_batch_answers_as_its_members_do(name, size):
    build, u = BUILDERS[name], uniforms(size)
    x, p = np.round(5 * uniforms(size, 1) - 1, 0 if name in ("poisson", "binomial") else 1), uniforms(size, 2)
    x[:6], p[:5] = [np.nan, np.inf, -np.inf, 0, 0.5, 45], [np.nan, 0, 1, 1e-30, 0.5]
    batch, places = build(u), [*range(9), size // 2, size - 1]
    members = [build(u[i]) for i in places]
    for query, at in [*[(each, x) for each in POINTWISE], ("quantile", p), ("isf", p)][: 7 + (size < LARGE)]:
        expected = [getattr(m, query)(at[i]) for m, i in zip(members, places, strict=True)]
        np.testing.assert_allclose(getattr(batch, query)(at)[places], expected, rtol=1e-11, atol=1e-300)
    for event in (mk.Interval(1, 2, "left"), mk.Interval(30, np.inf), mk.Interval(0, 1) | mk.Points([2])):
        np.testing.assert_allclose(batch.prob(event)[places], [m.prob(event) for m in members], rtol=1e-11)


@pytest.mark.parametrize("shapes", [((300, 1), (400,)), ((3,), (40_000, 1)), ((2, 40_000), ())])
def test_points_and_members_broadcast_in_slices(shapes):
    loc, x = uniforms(shapes[0]), 3 * uniforms(shapes[1], 1)
    np.testing.assert_allclose(mk.Normal(loc, 2).logcdf(x), stats.norm(loc, 2).logcdf(x), rtol=1e-12)
    np.testing.assert_allclose(mk.Normal(loc, 2).isf(x / 3), stats.norm(loc, 2).isf(x / 3), atol=1e-12)
    cut, peer = mk.Normal(loc, 1).given(mk.Interval(0, 3)), stats.truncnorm(-loc, 3 - loc, loc)
    np.testing.assert_allclose(cut.logpdf(x), peer.logpdf(x), rtol=1e-12)
    np.testing.assert_allclose(cut.prob(mk.Interval(x, 5)), peer.sf(x), rtol=1e-7)


def test_a_large_batch_of_vectors():
    mean, x = uniforms((LARGE, 2)), uniforms((LARGE, 2), 1)
    batch = mk.MultivariateNormal(mean, cov=np.diag([1.0, 4.0]))
    np.testing.assert_allclose(batch.logpdf(x), stats.norm(mean, [1, 2]).logpdf(x).sum(axis=1), rtol=1e-12)
    np.testing.assert_array_equal(batch.mean(), mean)
    np.testing.assert_allclose((batch.sample(rng=0) - mean).std(axis=0), [1, 2], rtol=0.02)


def test_slices_draw_independently_and_repeatably():
    loc = 100 * uniforms(LARGE)
    draws = mk.Normal(loc, 1).sample(2, rng=3)
    np.testing.assert_array_equal(draws, mk.Normal(loc, 1).sample(2, rng=3))
    assert stats.kstest((draws - loc).ravel(), "norm").pvalue > 1e-4
    assert np.unique(mk.Normal(np.zeros(LARGE), 1).sample(rng=0)).size == LARGE
    assert mk.Poisson(loc).sample(rng=0).dtype == np.int64


def test_a_large_batch_refuses_what_a_small_one_does():
    batch, p = mk.Normal(uniforms(LARGE), 1), np.append(uniforms(LARGE - 1), 1.5)
    for law in (batch, batch.censor(lower=0)):
        with pytest.raises(mk.InvalidParameterError, match="between 0 and 1"):
            law.quantile(p)
        with pytest.raises(TypeError, match="do not broadcast"):
            law.cdf(p[1:])
    with pytest.raises(mk.NotNormalizedError):
        (2 * batch).prob(mk.Interval(0, 1))


def test_an_answer_is_the_caller_s_own_array():
    batch = mk.Uniform(np.zeros(3), 2)
    for answer in (batch.logpdf(1.0), batch.mean(), batch.cdf(np.ones(3)), batch.median()):
        answer[:] = 7
    np.testing.assert_array_equal(batch.mean(), np.ones(3))


def test_many_relative_and_local_densities():
    law, x = 0.25 * mk.Dirac(0) + 0.75 * mk.Normal(0, 1), np.round(uniforms(LARGE), 2)
    logs = np.where(x == 0, np.log(0.25), np.log(0.75) + stats.norm.logpdf(x))
    np.testing.assert_array_equal(law.local_density(x).dimension, x != 0)
    np.testing.assert_allclose(law.local_density(x).log, logs, rtol=1e-13)
    relative = law.logpdf(x, wrt=mk.Dirac(0) + mk.Logistic(0, 1))
    np.testing.assert_allclose(relative, logs - (x != 0) * stats.logistic.logpdf(x), atol=1e-13)
    assert law.iid(LARGE).logpdf(x) == pytest.approx(logs.sum(), rel=1e-13)
    np.testing.assert_array_equal(mk.Interval(0.2, 0.4, "left").contains(x), (x >= 0.2) & (x < 0.4))


def test_memory_is_a_small_multiple_of_the_input_and_output():
    u = uniforms(1_000_000)
    tracemalloc.start()
    try:
        mk.Normal(u, 1).given(mk.Interval(0, 3)).cdf(u)
        assert tracemalloc.get_traced_memory()[1] < 4 * 3 * u.nbytes
    finally:
        tracemalloc.stop()
