"""Models whose general route would visit tens of millions of points."""

import numpy as np
import pytest
from scipy import special, stats

import measurekit as mk
from measurekit.engines import cells


def gauss(lo, hi, count):
    x, weights = special.roots_legendre(count)
    return lo + (hi - lo) * (x + 1) / 2, weights * (hi - lo) / 2


def test_the_frequency_of_a_sinusoid(monkeypatch):
    counts = []
    monkeypatch.setattr(cells, "evaluated", counts.append)
    t = np.sort(np.random.default_rng(0).uniform(0, 30, 12))
    y = np.sin(2.3 * t) + np.random.default_rng(1).normal(0, 1.3, 12)
    prior = mk.Joint(w=mk.Uniform(0, 4), a=mk.Normal(0, 2))
    post = mk.posterior(prior, lambda w, a, t: mk.Normal(a * np.sin(w * t), 1.3), y, covariates={"t": t})
    w, weights = gauss(0, 4, 1500)
    waves = np.sin(w[:, None] * t) / 1.3
    precision = 1 / 4 + (waves**2).sum(axis=1)
    gains = np.exp((waves @ y / 1.3) ** 2 / precision / 2) / np.sqrt(4 * precision)
    expected = np.log(weights @ gains / 4) + stats.norm.logpdf(y, 0, 1.3).sum()
    assert post.log_evidence == pytest.approx(expected, abs=1e-8)
    assert sum(counts) < 3e6


def tobit(m, s):
    return mk.Normal(m, s).censor(lower=0)


def tobit_information(z):
    """Amemiya's, for a unit scale."""
    f, below = stats.norm.pdf(z), special.ndtr(z)
    edge = f * np.exp(stats.norm.logpdf(z) - special.log_ndtr(-z)) - z * f
    return below + edge, f - z * edge, 2 * below - z * f + z**2 * edge


@pytest.mark.parametrize("z", [-6.0, -1.0, 0.0, 0.7, 9.0])
def test_the_information_of_a_tobit(z):
    a, b, c = tobit_information(z)
    found = mk.fisher_information(tobit, m=3 * z, s=3.0)
    assert 9 * found == pytest.approx(np.array([[a, b], [b, c]]), rel=1e-9, abs=1e-12 * a)


def test_a_tobit_under_jeffreys_prior():
    y = np.array([1.2, 0.4, 2.2, 3.0, 0.1])
    prior = mk.jeffreys(tobit)
    assert prior.mass() == np.inf
    (z, dz), (u, du) = gauss(-8, 8, 200), gauss(-2, 8, 200)
    a, b, c = tobit_information(z)
    s = np.exp(u)[:, None]
    rows = stats.norm.pdf(y[:, None, None], z * s, s).prod(axis=0) * special.ndtr(-z) ** 2
    weights = rows * np.sqrt(a * c - b**2) * dz * du[:, None]
    expected = np.sum(weights * z * s) / weights.sum()
    assert mk.posterior(prior, tobit, [0, 0, *y])["m"].mean() == pytest.approx(expected, rel=1e-8)


def test_the_moments_of_a_predictive_of_sums():
    law = mk.predictive(mk.Uniform(0, 1), lambda m: mk.convolve(mk.Uniform(0, m), mk.Exponential(rate=1)))
    assert (law.mean(), law.var()) == pytest.approx((1.25, 1 + 1 / 9 - 1 / 16), rel=1e-8)


def test_the_noise_of_a_spike_and_slab_regression_has_quantiles():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(20, 6))
    y = design[:, 0] + rng.normal(size=20)
    prior = mk.Joint(b=(0.5 * mk.Dirac(0) + 0.5 * mk.Normal(0, 1)).iid(6), s=mk.HalfNormal(2))
    law = mk.posterior(prior, lambda b, s, x: mk.Normal(x @ b, s), y, covariates={"x": design})["s"]

    def integral(hi, power=0):
        s, weights = gauss(0.1, hi, 150)
        density = 0.0
        for gates in np.ndindex((2,) * 6):
            values, vectors = np.linalg.eigh(design * gates @ design.T)
            density += stats.norm.pdf(y @ vectors, 0, np.sqrt(values + s[:, None] ** 2)).prod(axis=1)
        return weights @ (density * stats.norm.pdf(s, 0, 2) * s**power)

    levels = [0.025, 0.5, 0.975]
    assert [integral(x) / integral(8) for x in law.quantile(levels)] == pytest.approx(levels, rel=1e-8)
    assert law.mean() == pytest.approx(integral(8, 1) / integral(8), rel=1e-8)
