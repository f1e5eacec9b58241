from functools import cache
from itertools import product

import numpy as np
import pytest

from measurekit.numerics.special.incomplete_gamma import (
    gamma_cdf,
    gamma_isf,
    gamma_quantile,
    gamma_sf,
    log_gamma_cdf,
    log_gamma_sf,
)
from tests.numerics import special_references as reference
from tests.numerics.special_checks import (
    PROBABILITIES,
    SCORES,
    SHAPES,
    assert_elementwise,
    assert_matches,
    gamma_point,
    quiet,  # noqa: F401
)
from tests.numerics.special_references import mp, relative_error

CASES = [(a, gamma_point(a, score)) for a, score in product(SHAPES, SCORES)]
log_tails = cache(reference.log_gamma_tails)


def test_the_reference_agrees_with_mpmath():
    for a, x in product((0.01, 3.0, 80.0), (0.5, 20.0, 100.0)):
        assert abs(mp.exp(log_tails(a, x)[1]) / mp.gammainc(a, x, regularized=True) - 1) < 1e-18


@pytest.mark.parametrize(
    ("side", "tail", "log_tail"), [(0, gamma_cdf, log_gamma_cdf), (1, gamma_sf, log_gamma_sf)]
)
def test_tails(side, tail, log_tail):
    assert_matches(tail, lambda a, x: mp.exp(log_tails(a, x)[side]), CASES, relative_error)
    assert_matches(log_tail, lambda a, x: log_tails(a, x)[side], CASES, relative_error)


@pytest.mark.parametrize(("side", "inverse"), [(0, gamma_quantile), (1, gamma_isf)])
def test_inverses_are_within_a_relative_step_of_the_root(side, inverse):
    cases = list(product(SHAPES, PROBABILITIES))
    for (a, p), x in zip(cases, inverse(*np.array(cases).T), strict=True):
        assert inverse(a, p) == pytest.approx(x, rel=1e-14, abs=0)
        if x < 1e-300:
            assert mp.exp(log_tails(a, 1e-300)[0]) > (1 - p if side else p)
        else:
            slope = x * mp.exp(reference.log_gamma_density(x, a, 1))
            assert abs(mp.exp(log_tails(a, x)[side]) - p) / slope < 1e-12, (a, p)


@pytest.mark.parametrize("a", [1e-3, 2.0, 1e9])
def test_limits(a):
    ends = [-1, 0, np.inf]
    np.testing.assert_equal([gamma_cdf(a, ends), gamma_sf(a, ends)], [[0, 0, 1], [1, 1, 0]])
    np.testing.assert_equal(np.exp([log_gamma_cdf(a, ends), log_gamma_sf(a, ends)]), [[0, 0, 1], [1, 1, 0]])
    np.testing.assert_equal([gamma_quantile(a, [0, 1]), gamma_isf(a, [1, 0])], [[0, np.inf]] * 2)


@pytest.mark.parametrize("function", [gamma_cdf, gamma_sf, log_gamma_cdf, log_gamma_sf])
def test_edges_broadcast(function):
    assert_elementwise(function, [1e-3, 2, 1e9, np.nan], [-1, 0, 5e-324, 1, 1e9, 1e308, np.inf, np.nan])


@pytest.mark.parametrize("shape", [0.5, 4.5, 1e6])
@pytest.mark.parametrize("x", [-1e6, -1.0, -np.inf, np.array([-1e6, -3.0])])
def test_no_mass_below_zero(shape, x):
    with np.errstate(all="ignore"):
        assert np.all(log_gamma_cdf(shape, x) == -np.inf)
        assert np.all(log_gamma_sf(shape, x) == 0)
