from itertools import product

import numpy as np

from measurekit.numerics.special.log_gamma import log_beta, log_choose, log_rising, stirling_remainder
from tests.numerics import special_references as reference
from tests.numerics.special_checks import COUNTS, SHAPES, assert_elementwise, assert_matches, quiet  # noqa: F401
from tests.numerics.special_references import exact, mp, relative_error


def test_stirling_remainder():
    expected = exact(lambda z: mp.loggamma(z) - (z - 0.5) * mp.log(z) + z - mp.log(2 * mp.pi) / 2)
    assert_matches(stirling_remainder, expected, [(z,) for z in (*SHAPES, 6.9, 7.0)], relative_error)


def test_log_rising_is_relatively_accurate_for_any_step():
    cases = [(a, n) for a in SHAPES for n in (0.0, 1e-12, 1e-3, 0.4, 25.0, 1e9, -1e-9 * a, -0.9 * a)]
    assert_matches(log_rising, reference.log_rising, cases, relative_error)


def test_log_beta():
    assert_matches(log_beta, reference.log_beta, list(product(SHAPES, SHAPES)))


def test_log_choose_is_relatively_accurate():
    cases = [(k + rest, k) for k, rest in product(COUNTS, COUNTS)]
    assert_matches(log_choose, reference.log_choose, cases, relative_error)


def test_edges_broadcast():
    assert_elementwise(log_rising, [1e-3, 5, 1e300, np.inf, np.nan], [0, 1e-9, 3, np.inf, np.nan])
    assert_elementwise(log_beta, [1e-300, 5, 1e300, np.inf, np.nan], [1e-3, 500, np.nan])
    assert_elementwise(log_choose, [0, 5, 1e9, np.nan], [-1, 0, 5, 6, np.inf, np.nan])
