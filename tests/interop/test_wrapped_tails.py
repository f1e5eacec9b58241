"""Wrapped laws: SciPy's formulas away from the tails, and quadrature of the density in them."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import measurekit as mk
from measurekit.engines.line import LineDensity


def test_the_centre_needs_no_quadrature(monkeypatch):
    monkeypatch.delattr(LineDensity, "_profile")
    m, square = mk.from_scipy(stats.rice(1.3, scale=2)), stats.ncx2(2, 1.3**2, scale=4)
    assert m.sf(3.0) == pytest.approx(square.sf(9.0), rel=1e-12)
    assert m.quantile([0.1, 0.7]) == pytest.approx(np.sqrt(square.ppf([0.1, 0.7])), rel=1e-12)


def test_an_inexact_inverse_is_not_believed():
    class Rough(stats.rv_continuous):
        def _pdf(self, x):
            return 2 * x

        def _cdf(self, x):
            return x**2

        def _ppf(self, p):
            return np.round(np.sqrt(p), 5)

    assert mk.from_scipy(Rough(a=0, b=1)).quantile(0.3) == pytest.approx(0.3**0.5, rel=1e-10)


def test_a_tail_that_rounds_below_zero():
    assert np.all(mk.from_scipy(stats.exponnorm(1.2)).cdf(np.linspace(-39, -37.6, 30)) < 1e-305)


def test_a_wrapped_density_that_fades_through_the_subnormals():
    d, other = stats.rice(1.3), stats.logistic(1, 2)
    x = np.linspace(30, 45, 301)
    tails = mk.from_scipy(d).sf(x)
    assert tails[0] == pytest.approx(stats.ncx2.sf(900, 2, 1.3**2), rel=1e-8)
    assert np.all(tails[x > 39] < 1e-305)
    x = np.linspace(-80, 80, 400_001)
    area = np.abs(d.cdf(x) - other.cdf(x)).sum() * (x[1] - x[0])
    assert mk.wasserstein(mk.from_scipy(d), mk.Logistic(1, 2)) == pytest.approx(area, rel=1e-7)


def test_an_approximate_cdf_is_not_believed():
    # SciPy takes a normal approximation from a concentration of 50 on.
    mass = integrate.quad(lambda x: np.exp(60 * (np.cos(x) - 1)), 0, 0.2, epsabs=0, epsrel=1e-13)[0]
    level, m = 0.5 + mass / (2 * np.pi * special.i0e(60)), mk.from_scipy(stats.vonmises_line(60))
    assert m.cdf(0.2) == pytest.approx(level, rel=1e-9)
    assert m.quantile(level) == pytest.approx(0.2, rel=1e-8)


def test_a_tail_that_scipy_subtracts_from_one():
    x, c = np.array([2.0, 10, 25, 50, 2000]), np.array([[10.5], [3.0]])
    tails = -np.expm1(-4.3 * np.log1p(x**-c))
    assert mk.from_scipy(stats.burr(c, 4.3)).sf(x) == pytest.approx(tails, rel=1e-8, abs=0)


def test_log_tails_past_the_smallest_float():
    assert mk.from_scipy(stats.dweibull(2)).logcdf(-50) == pytest.approx(-2500 - np.log(2), rel=1e-12)
    assert mk.from_scipy(stats.skewnorm(4)).logsf(50) == pytest.approx(
        np.log(2) + special.log_ndtr(-50), rel=1e-12
    )


@pytest.mark.parametrize("law", [stats.rice(1.3), stats.foldnorm(2), stats.rice([1, 2])])
def test_the_log_of_a_tail_that_underflows_is_refused(law):
    m = mk.from_scipy(law)
    assert np.all(m.sf(50) == 0) and np.all(m.logcdf(-1) == -np.inf)
    with pytest.raises(mk.NotConvergedError, match="underflows"):
        m.logsf(50)


def test_a_density_that_ends_has_no_tail():
    class Ramp(stats.rv_continuous):
        def _pdf(self, x):
            return np.where(x < 1, 2 * x, 0.0)

    assert mk.from_scipy(Ramp(a=0, b=3)).logsf(2) == -np.inf
