import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from measurekit.numerics.special.tweedie import log_tweedie_cdf, log_tweedie_density, log_tweedie_sf
from tests.numerics.special_checks import assert_elementwise, assert_matches, quiet  # noqa: F401
from tests.numerics.special_references import exact, log_tweedie, mp, relative_error

FUNCTIONS = {"density": log_tweedie_density, "cdf": log_tweedie_cdf, "sf": log_tweedie_sf}


@pytest.mark.parametrize("kind", FUNCTIONS)
@pytest.mark.parametrize(
    ("case", "indices"),
    [
        ((1.0, 2.0, 1.0, 1.5), range(1, 50)),
        ((1e-200, 2.0, 1.0, 1.8), range(1, 60)),
        ((5e-324, 2.0, 50.0, 1.99), range(1, 50)),
        ((3.5, 2.0, 1.0, 1.001), range(1, 40)),
        ((0.01, 0.001, 1e3, 1.2), range(1, 12)),
        ((5000.0, 1.0, 1.0, 1.5), range(1, 260)),
        ((1.1, 1.0, 0.009, 1.1), range(20, 290)),
        ((0.6, 1.0, 0.01, 1.6), range(80, 440)),
        ((0.2, 1.0, 9.0, 1.999), range(10, 260)),
    ],
)
def test_matches_the_whole_series(kind, case, indices):
    assert_matches(FUNCTIONS[kind], lambda *case: log_tweedie(kind, *case, indices), [case], relative_error)


@exact
def log_density_by_bessel(x, mean, dispersion, power):
    """At power 3/2 the terms are exponential, and the series is a Bessel function."""
    count, rate = 2 * mp.sqrt(mean) / dispersion, 2 / (dispersion * mp.sqrt(mean))
    return mp.log(mp.sqrt(count * rate / x) * mp.besseli(1, 2 * mp.sqrt(count * rate * x))) - count - rate * x


@pytest.mark.parametrize("dispersion", [2.0**-power for power in (0, 7, 12, 20, 30)])
def test_density_with_up_to_billions_of_terms(dispersion):
    points = np.exp(np.array([-140, -3, 0, 0.5, 8]) * np.sqrt(dispersion))
    assert_matches(log_tweedie_density, log_density_by_bessel, [(x, 1.0, dispersion, 1.5) for x in points])


@given(st.floats(-3, 3), st.floats(-6, 2), st.floats(1.01, 1.99))
def test_the_tails_and_the_atom_add_up_to_one(score, log_dispersion, power):
    dispersion = 10**log_dispersion
    arguments = np.exp(score * np.sqrt(dispersion)), 1.0, dispersion, power
    logs = log_tweedie_cdf(*arguments), log_tweedie_sf(*arguments), -1 / (dispersion * (2 - power))
    assert np.exp(logs).sum() == pytest.approx(1, abs=1e-12)


def test_limits():
    ends, whole = [-1, 0, np.inf], np.log1p(-np.exp(-2))
    np.testing.assert_allclose(log_tweedie_cdf(ends, 1, 1, 1.5), [-np.inf, -np.inf, whole], rtol=1e-14)
    np.testing.assert_allclose(log_tweedie_sf(ends, 1, 1, 1.5), [whole, whole, -np.inf], rtol=1e-14)
    np.testing.assert_allclose(log_tweedie_density(ends, 1, 1, 1.5), [-np.inf, np.log(4) - 2, -np.inf])


@pytest.mark.parametrize("kind", FUNCTIONS)
def test_edges_broadcast(kind):
    points = [-1, 0, 1e-300, 1, 1e308, np.inf, np.nan]
    assert_elementwise(FUNCTIONS[kind], points, [1, np.nan], [1e-9, 10], [1.1, 1.9])
