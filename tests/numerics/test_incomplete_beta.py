from functools import cache
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from measurekit.numerics.special.incomplete_beta import beta_cdf, beta_quantile, log_beta_cdf
from tests.numerics import special_references as reference
from tests.numerics.special_checks import (
    PROBABILITIES,
    SCORES,
    assert_elementwise,
    assert_matches,
    beta_point,
    quiet,  # noqa: F401
)
from tests.numerics.special_references import mp, relative_error

SHAPES = (1e-3, 0.5, 3.0, 30.0, 201.0, 3300.5, 1e9)
CASES = [(a, b, *beta_point(a, b, score)) for a, b, score in product(SHAPES, SHAPES, SCORES)]
log_tails = cache(reference.log_beta_tails)


def test_the_reference_agrees_with_mpmath():
    for a, b, x in product((0.01, 40.0), (0.5, 7.0), (0.125, 0.9375)):
        assert (
            abs(mp.exp(log_tails(a, b, x, 1 - x)[0]) / mp.betainc(a, b, 0, x, regularized=True) - 1) < 1e-18
        )


def test_cdf():
    assert_matches(beta_cdf, lambda *case: mp.exp(log_tails(*case)[0]), CASES, relative_error)


def test_log_cdf():
    assert_matches(log_beta_cdf, lambda *case: log_tails(*case)[0], CASES, relative_error)


def test_quantiles_are_within_a_relative_step_of_the_root():
    cases = list(product(SHAPES, SHAPES, PROBABILITIES))
    for (a, b, p), x, y in zip(cases, *beta_quantile(*np.array(cases).T), strict=True):
        assert beta_quantile(a, b, p) == pytest.approx((x, y), rel=1e-12, abs=0)
        assert x + y == pytest.approx(1, abs=3e-16)
        if x < 1e-300:
            assert log_tails(a, b, 1e-300, 1)[0] > np.log(p)
        elif y < 1e-300:
            assert log_tails(a, b, 1, 1e-300)[0] < np.log(p)
        elif (a, b, p) != (1e9, 1e9, 0.5):  # The reference is slow there, and symmetry has its own test.
            slope = min(x, y) * mp.exp(reference.log_beta_density(x, y, a, b))
            assert abs(mp.exp(log_tails(a, b, x, y)[0]) - p) / slope < 1e-12, (a, b, p)


@given(st.floats(1e-3, 1e9))
def test_a_symmetric_law_has_its_median_at_a_half(a):
    assert beta_quantile(a, a, 0.5) == pytest.approx((0.5, 0.5), rel=1e-12, abs=0)


@pytest.mark.parametrize(("a", "b"), list(product([1e-3, 2.0, 1e9], repeat=2)))
def test_limits(a, b):
    x = np.array([-np.inf, -1, 0, 1, 2, np.inf])
    np.testing.assert_equal(beta_cdf(a, b, x, 1 - x), [0, 0, 0, 1, 1, 1])
    np.testing.assert_equal(np.exp(log_beta_cdf(a, b, x, 1 - x)), [0, 0, 0, 1, 1, 1])
    np.testing.assert_equal(beta_quantile(a, b, [0, 1, np.nan]), [[0, 1, np.nan], [1, 0, np.nan]])


@pytest.mark.parametrize("function", [beta_cdf, log_beta_cdf])
def test_edges_broadcast(function):
    shapes = [1e-3, 2, 1e9, np.nan]
    assert_elementwise(
        function, shapes, shapes, [(0, 1), (5e-324, 1), (0.5, 0.5), (1, 1e-300), (np.nan,) * 2]
    )
