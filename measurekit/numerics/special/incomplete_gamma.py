"""The regularised incomplete gamma functions, their logarithms and their inverses.

SciPy's values serve for moderate shapes, and near the centre for any. In the tails of a large shape its
series stop short, and everywhere it underflows; there a continued fraction times the kernel takes over.
"""

import math

import numpy as np
from scipy.special import gammainc, gammaincc, gammainccinv, gammaincinv

from measurekit.numerics.special.elementwise import (
    MODERATE,
    SCALAR,
    Values,
    any_true,
    as_floats,
    blank,
    fill,
    patch,
)
from measurekit.numerics.special.saddle_point import log_gamma_kernel
from measurekit.numerics.special.tail_iterations import (
    FAINT,
    FAR,
    continued_fraction,
    log_probability,
    refine,
)


def _is_plain(a: Values, x: Values) -> bool:
    return isinstance(a, SCALAR) and isinstance(x, SCALAR) and a <= MODERATE and x >= 0


def gamma_cdf(a: Values, x: Values) -> Values:
    """The mass below x of the gamma law of shape a and rate 1."""
    return gammainc(a, x) if _is_plain(a, x) else _tail(a, x, upper=False)


def gamma_sf(a: Values, x: Values) -> Values:
    """The mass above x of the gamma law of shape a and rate 1."""
    return gammaincc(a, x) if _is_plain(a, x) else _tail(a, x, upper=True)


def log_gamma_cdf(a: Values, x: Values) -> Values:
    """log of `gamma_cdf`, relatively accurate at both ends."""
    if _is_plain(a, x) and (value := gammainc(a, x)) > FAINT:
        return math.log(value) if value < 0.9 else math.log1p(-gammaincc(a, x))
    return log_probability(gamma_cdf, gamma_sf, _log_far_cdf, *as_floats(a, x))


def log_gamma_sf(a: Values, x: Values) -> Values:
    """log of `gamma_sf`, relatively accurate at both ends."""
    if _is_plain(a, x) and (value := gammaincc(a, x)) > FAINT:
        return math.log(value) if value < 0.9 else math.log1p(-gammainc(a, x))
    return log_probability(gamma_sf, gamma_cdf, _log_far_sf, *as_floats(a, x))


def _tail(a: Values, x: Values, upper: bool) -> Values:
    a, x = as_floats(a, x)
    # A NaN shape passes into x, since SciPy 1.15 overlooks it at 0.
    x, central = np.maximum(x, np.minimum(a, 0.0)), gammaincc if upper else gammainc
    large = a > MODERATE
    if not any_true(large):
        return central(a, x)
    score = (x - a) / np.sqrt(a)
    below, above = large & (score < -FAR), large & (score > FAR)
    result = patch(blank(a, x), ~(below | above), central, a, x)
    result = patch(result, below, lambda a, x: np.exp(_log_far_cdf(a, x)), a, x)
    result = patch(result, above, lambda a, x: np.exp(_log_far_sf(a, x)), a, x)
    return patch(result, below if upper else above, lambda small: 1 - small, result)


def _log_far_cdf(a: Values, x: Values) -> Values:
    # The even part of the usual fraction, in which a - x appears whole and all terms are positive.
    def term(m: int) -> tuple[Values, Values]:
        ratio = x / (a + (2 * m - 1))
        return (a + (m - 1)) * m * ratio * ratio, m + m * ratio + (a + m) / (a + (2 * m + 1)) * (gap + 2 * m)

    x = np.maximum(x, 0.0)
    gap = a - x + 1
    result = log_gamma_kernel(a, x) - np.log(continued_fraction(a / (a + 1) * gap, term))
    # Near the largest floats the kernel itself overflows, to a tail that is nothing.
    return fill(result, (x <= 0) | (a > 1e300) & (x < a / 2), -np.inf)


def _log_far_sf(a: Values, x: Values) -> Values:
    gap = x - a + 1
    fraction = continued_fraction(gap, lambda m: (m * (a - m), gap + 2 * m))
    return fill(log_gamma_kernel(a, x) - np.log(fraction), x == np.inf, -np.inf)


def gamma_quantile(a: Values, p: Values) -> Values:
    """The x at which `gamma_cdf(a, x)` is p."""
    return gammaincinv(a, p) if _is_plain(a, p) else _inverse(a, p, upper=False)


def gamma_isf(a: Values, p: Values) -> Values:
    """The x at which `gamma_sf(a, x)` is p."""
    return gammainccinv(a, p) if _is_plain(a, p) else _inverse(a, p, upper=True)


def _inverse(a: Values, p: Values, upper: bool) -> Values:
    a, p = as_floats(a, p)
    x, large = (gammainccinv if upper else gammaincinv)(a, p), a > MODERATE
    if not any_true(large):
        return x
    # The smaller tail is the one to solve on, and 1 - p is exact from a half up.
    log_tail, below = np.log(np.minimum(p, 1 - p)), (p > 0.5) == upper
    x = patch(x, large & below, lambda x, *rest: refine(x, _step_below, *rest), x, a, log_tail)
    return patch(x, large & ~below, lambda x, *rest: refine(x, _step_above, *rest), x, a, log_tail)


def _step_below(x: Values, a: Values, target: Values) -> tuple[Values, Values]:
    value = log_gamma_cdf(a, x)
    return (target - value) * np.exp(value - log_gamma_kernel(a, x)), target - value


def _step_above(x: Values, a: Values, target: Values) -> tuple[Values, Values]:
    value = log_gamma_sf(a, x)
    return (value - target) * np.exp(value - log_gamma_kernel(a, x)), target - value
