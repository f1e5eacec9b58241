import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import inf, log
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from measurekit.errors import NotConvergedError
from measurekit.numerics.quadrature.lattice_profile import LatticeProfile
from measurekit.numerics.quadrature.range_sums import RangeSums


@pytest.fixture(autouse=True, scope="module")
def quiet():
    with np.errstate(all="ignore"):
        yield


def poisson(k):
    return k * log(3) - 3 - special.gammaln(k + 1)


def bell(k, mean, variance):
    return -0.5 * (k - mean) ** 2 / variance - 0.5 * log(2 * np.pi * variance)


def assert_logs(actual, expected):
    assert_allclose(actual, expected, rtol=1e-14, atol=1e-10)


TOTALS = {
    "poisson": (poisson, 0, inf, 0),
    "even only": (lambda k: np.where(k % 2 == 0, poisson(k), -inf), 0, inf, log(np.cosh(3)) - 3),
    "wide": (lambda k: bell(k, 1e12, 1e12), 0, inf, 0),
    "heavy": (lambda k: -1.1 * log(k), 1, inf, log(special.zeta(1.1))),
    "two-sided": (lambda k: -np.log1p(k * k), -inf, inf, log(np.pi / np.tanh(np.pi))),
    "far apart": (lambda k: np.logaddexp(poisson(k), bell(k, 1e9, 100)), 0, inf, log(2)),
    "flat": (np.zeros_like, 1, 1e9, log(1e9)),
    "one point": (np.zeros_like, 4, 4, 0),
    "no point": (np.zeros_like, 4.2, 4.8, -inf),
    "no mass": (lambda k: np.full(k.shape, -inf), 0, inf, -inf),
}


@pytest.mark.parametrize("name", TOTALS)
def test_total(name):
    *arguments, expected = TOTALS[name]
    assert_logs(LatticeProfile(*arguments).log_total, expected)


@pytest.mark.parametrize(
    "log_f",
    [
        lambda k: np.where(k % 2 == 0, -2 * log(k), -inf),
        lambda k: -2 * log(np.floor(k)),
        lambda k: -log(k),
        lambda k: np.where(k == 3, np.nan, -k),
    ],
)
def test_refuses_what_it_cannot_sum(log_f):
    with pytest.raises(NotConvergedError):
        LatticeProfile(log_f, 1, inf)


@pytest.mark.parametrize("rate", [1, 1e-2, 1e-6])
def test_geometric_windows_at_any_depth(rate):
    a = np.array([0, 1, 7, 32768, 32769, 1e6, 1e9, 1e12, 1e20])[:, None]
    b = a + [0, 1, 5000, 1e7, inf]
    expected = -rate * a + log(np.expm1(-rate * (b - a + 1)) / np.expm1(-rate))
    assert_logs(LatticeProfile(lambda k: -rate * k, 0, inf).log_between(a, b), expected)


def test_heavy_tails():
    profile = LatticeProfile(lambda k: -1.1 * log(k), 1, inf)
    k = np.array([2, 1e3, 1e5, 1e7])
    assert_logs(profile.log_between(k, inf), log(special.zeta(1.1, k)))
    above = special.zeta(1.1, k + 0.5)
    assert_array_equal(profile.locate(log(special.zeta(1.1) - above), log(above)), k)


@pytest.mark.parametrize(("log_f", "last"), [(poisson, 150), (lambda k: -1e-6 * k, 3e8)])
def test_locate_returns_the_point_whose_mass_it_is_given(log_f, last):
    profile, k = LatticeProfile(log_f, 0, inf), np.round(np.geomspace(1, last, 200))
    assert_array_equal(profile.locate(profile.log_between(0, k), profile.log_between(k + 1, inf)), k)
    assert_array_equal(profile.locate([-inf, profile.log_total], [profile.log_total, -inf]), [0, inf])


def test_peak():
    assert LatticeProfile(lambda k: bell(k, 1e9 + 0.3, 1e4), 0, inf).peak() == 1e9


@given(st.lists(st.floats(-900, 900) | st.just(-inf), min_size=1, max_size=20))
def test_range_sums_match_brute_force(terms):
    start, stop = np.triu_indices(len(terms) + 1)
    expected = [np.logaddexp.reduce(terms[i:j], initial=-inf) for i, j in zip(start, stop, strict=True)]
    assert_logs(RangeSums(np.array(terms)).between(start, stop), expected)
