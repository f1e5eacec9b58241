"""Ordinary requests that only a route of their own answers in reasonable time."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import measurekit as mk

FLAT = mk.Lebesgue()
RECIPROCAL = mk.Lebesgue(mk.Positive).with_density(lambda s: 1 / s)


def nodes(lo, hi, count):
    x, weights = np.polynomial.legendre.leggauss(count)
    return lo + (hi - lo) * (x + 1) / 2, weights * (hi - lo) / 2


def test_moments_of_a_large_mapped_batch():
    mean = np.r_[np.linspace(-1, 1, 2000), 40.0]
    squares = mk.Normal(mean, 1).map(np.square)
    assert squares.mean() == pytest.approx(1 + mean**2, rel=1e-9)
    assert squares.var() == pytest.approx(2 + 4 * mean**2, rel=1e-9)


def test_a_mapped_batch_keeps_its_infinite_means():
    means = mk.StudentT(np.r_[2.0, np.arange(3.0, 12)], 1).map(np.square).mean()
    assert means == pytest.approx([np.inf, *[1 + df / (df - 2) for df in range(3, 12)]], rel=1e-8)


def test_the_trace_of_a_wishart_matrix():
    assert mk.Wishart(5, np.eye(2)).map(np.trace).cdf(8) == pytest.approx(stats.chi2.cdf(8, 10), rel=1e-12)
    # The scale has the eigenvalues 1 and 3.
    wanted = integrate.quad(lambda x: stats.chi2.pdf(x, 5) * stats.chi2.cdf((8 - x) / 3, 5), 0, 8)[0]
    assert mk.Wishart(5, [[2, 1], [1, 2]]).map(np.trace).cdf(8) == pytest.approx(wanted, rel=1e-8)


def test_a_linear_function_of_a_wishart_matrix_with_both_signs():
    law = mk.Wishart(5, [[2, 1], [1, 3]]).map(lambda w: 1 + w[0, 1])
    assert (law.mean(), law.var()) == pytest.approx((6, 5 * (1 + 2 * 3)), rel=1e-8)


def test_a_probability_across_a_ridge():
    rng = np.random.default_rng(0)
    t = rng.integers(1990, 2020, 40) * 1.0
    y = rng.random(40) < special.expit((t - 2005) / 10)
    far, centred = (
        mk.posterior(
            mk.Joint(a=FLAT, b=FLAT, c=FLAT),
            lambda a, b, c, t: mk.Bernoulli(logit=a + b * t + c * t**2),
            y,
            covariates={"t": years},
        )
        for years in (t, t - 2005)
    )
    assert far["c"].cdf(0) == pytest.approx(centred["c"].cdf(0), rel=1e-6)


def test_a_laplace_scale_is_integrated_out():
    y = np.array([0.3, -1.2, 2.5, 0.9, 1.4])
    post = mk.posterior(mk.Joint(m=FLAT, s=RECIPROCAL), lambda m, s: mk.Laplace(m, s), y)
    edges = np.r_[-np.inf, np.sort(y), np.inf]

    def total(power):
        cells = zip(edges, edges[1:], strict=False)
        return sum(integrate.quad(lambda m: np.abs(y - m).sum() ** -power, *cell)[0] for cell in cells)

    assert post["s"].mean() == pytest.approx(total(4) / total(5) / 4, rel=1e-7)


def test_extremes_whose_support_moves_with_three_parameters():
    y = stats.genextreme(-0.1, 10, 2).ppf((np.arange(40) + 0.5) / 40)
    prior = mk.Joint(k=mk.Uniform(-0.5, 0.5), m=FLAT, s=RECIPROCAL)
    post = mk.posterior(prior, lambda k, m, s: mk.GeneralizedExtremeValue(k, m, s), y)
    (k, dk), (m, dm), (log_s, ds) = nodes(-0.5, 0.5, 40), nodes(7, 13.5, 50), nodes(-0.3, 2, 44)
    k, m = k[:, None, None], m[:, None]
    masses = np.exp(sum(stats.genextreme.logpdf(v, -k, m, np.exp(log_s)) for v in y))
    masses *= dk[:, None, None] * dm[:, None] * ds
    assert post["k"].mean() == pytest.approx(np.sum(masses * k) / masses.sum(), rel=1e-6)
