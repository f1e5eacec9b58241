"""Moments, entropies and quantiles that are worked out for all members of a batch at once."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import measurekit as mk
from measurekit.pieces import piece

U = np.linspace(0.02, 0.98, 12)
K = np.arange(4000.0)[:, None]


@pytest.fixture(autouse=True)
def no_member_by_itself(monkeypatch):
    monkeypatch.setattr(piece._ByMember, "__call__", lambda *_: pytest.fail("a member was asked by itself"))


def normalized(masses):
    return masses / masses.sum(axis=0)


COUNTS = {
    "poisson": (lambda: mk.Poisson(30 * U), lambda: stats.poisson.pmf(K, 30 * U)),
    "rare": (lambda: mk.Poisson(1e-6 * U), lambda: stats.poisson.pmf(K, 1e-6 * U)),
    "wide": (lambda: mk.Poisson(2000 * U), lambda: stats.poisson.pmf(K, 2000 * U)),
    "binomial": (lambda: mk.Binomial(40, U), lambda: stats.binom.pmf(K, 40, U)),
    "positive": (
        lambda: mk.Poisson(5 * U).given(mk.Interval(1, np.inf)),
        lambda: normalized(stats.poisson.pmf(K, 5 * U) * (K > 0)),
    ),
    "cut wide": (
        lambda: mk.Poisson(900 + 100 * U).given(mk.Interval(0, 950)),
        lambda: normalized(stats.poisson.pmf(K, 900 + 100 * U) * (K <= 950)),
    ),
    "inflated": (
        lambda: U * mk.Dirac(0) + (1 - U) * mk.Poisson(4 * U),
        lambda: U * (K == 0) + (1 - U) * stats.poisson.pmf(K, 4 * U),
    ),
    "censored": (
        lambda: mk.Poisson(9 * U).censor(upper=5),
        lambda: stats.poisson.pmf(K, 9 * U) * (K < 5) + stats.poisson.sf(4, 9 * U) * (K == 5),
    ),
    "mixed": (
        lambda: 0.5 * mk.Poisson(U) + 0.5 * mk.Poisson(50 * U),
        lambda: (stats.poisson.pmf(K, U) + stats.poisson.pmf(K, 50 * U)) / 2,
    ),
    "equal atoms": (
        lambda: 0.25 * mk.Dirac(np.round(U)) + 0.75 * mk.Dirac(np.zeros(12)),
        lambda: 0.25 * (np.round(U) == K) + 0.75 * (K == 0),
    ),
}


@pytest.mark.parametrize("name", COUNTS)
def test_counts_against_their_sums(name):
    batch, masses = (make() for make in COUNTS[name])
    mean = (K * masses).sum(axis=0)
    np.testing.assert_allclose(batch.entropy(), special.entr(masses).sum(axis=0), rtol=1e-8)
    np.testing.assert_allclose(batch.mean(), mean, rtol=1e-10)
    np.testing.assert_allclose(batch.var(), ((K - mean) ** 2 * masses).sum(axis=0), rtol=1e-9)


DENSITIES = {
    "normal": (lambda u: mk.Normal(9 * u - 4, 1), lambda u: stats.norm(9 * u - 4), 0, 3),
    "logistic": (lambda u: mk.Logistic(u, 1 + u), lambda u: stats.logistic(u, 1 + u), 1, np.inf),
    "pole": (lambda u: mk.Gamma(0.6 + 3 * u, rate=1), lambda u: stats.gamma(0.6 + 3 * u), 0, 2),
    "heavy": (lambda u: mk.StudentT(5 + u, u, 1), lambda u: stats.t(5 + u, u), 0, np.inf),
    "moved": (
        lambda u: mk.Weibull(2, scale=1).scale(-1 - u),
        lambda u: stats.weibull_max(2, 0, 1 + u),
        -2,
        -1,
    ),
    "bent": (lambda u: mk.Logistic(u, 0.1).map(np.exp), lambda u: stats.fisk(10, 0, np.exp(u)), 1, 3),
}


@pytest.mark.parametrize("name", DENSITIES)
def test_truncations_against_quadpack(name):
    build, peer, lo, hi = DENSITIES[name]
    batch = build(U).given(mk.Interval(lo, hi))
    found = np.transpose([batch.entropy(), batch.mean(), batch.var()])
    for u, row in zip(U[::11], found[::11], strict=True):
        law = peer(u)

        def integral(f, law=law):
            mass = law.sf(lo) - law.sf(hi)
            return integrate.quad(lambda x: f(x, law.pdf(x) / mass), lo, hi, epsabs=0, epsrel=1e-10)[0]

        entropy, mean = integral(lambda x, f: special.entr(f)), integral(lambda x, f: x * f)
        variance = integral(lambda x, f, mean=mean: (x - mean) ** 2 * f)
        np.testing.assert_allclose(row, [entropy, mean, variance], rtol=1e-8)


def test_the_entropy_of_censored_normals():
    mean = 8 * U - 4
    kept = stats.norm.cdf(mean)
    spread = kept * np.log(2 * np.pi * np.e) / 2 - mean * stats.norm.pdf(mean) / 2
    found = mk.Normal(mean, 1).censor(lower=0).entropy()
    np.testing.assert_allclose(found, special.entr(1 - kept) + spread, rtol=1e-9)


def test_the_entropy_of_a_mixture_with_a_narrow_part():
    x = np.linspace(-10, 10, 40_001)[:, None]
    density = (stats.norm.pdf(x) + stats.norm.pdf(x, U, 0.01)) / 2
    batch = 0.5 * mk.Normal(0, 1) + 0.5 * mk.Normal(U, 0.01)
    np.testing.assert_allclose(batch.entropy(), special.entr(density).sum(axis=0) / 2000, rtol=1e-9)


def test_quantiles_past_atoms():
    p = np.linspace(0, 1, 41)[:, None]
    censored = mk.Normal(U, 1).censor(lower=0, upper=1 + U)
    np.testing.assert_allclose(censored.quantile(p), np.clip(stats.norm.ppf(p, U), 0, 1 + U), atol=1e-14)
    np.testing.assert_allclose(censored.isf(p), np.clip(stats.norm.isf(p, U), 0, 1 + U), atol=1e-14)
    far = mk.Normal(U, 1).censor(lower=0).isf(1e-200)
    np.testing.assert_allclose(far, stats.norm.isf(1e-200, U), rtol=1e-13)
    inner = 0.25 * mk.Dirac(U) + 0.25 * mk.Dirac(np.maximum(U, 0.5)) + 0.5 * mk.Uniform(0, 1)
    second = np.maximum(U, 0.5)
    expected = np.minimum(2 * p, np.maximum(U, np.minimum(2 * p - 0.5, np.maximum(second, 2 * p - 1))))
    np.testing.assert_allclose(inner.quantile(p), expected, atol=1e-14)
