"""The regularised incomplete beta function, its logarithm and its inverse.

A point is the pair x, y = 1 - x, of which the smaller is trusted; the upper tail is `beta_cdf(b, a, y, x)`.
SciPy's values serve for moderate shapes. Otherwise the smaller tail is the kernel times a continued
fraction, or, near the centre of two large shapes where that is slow, times a Gauss-Legendre sum.
"""

import math
from functools import cache, partial

import numpy as np
from scipy.special import betainc, betaincc, betainccinv, betaincinv, gammainccinv, gammaincinv, ndtr, ndtri

from measurekit.numerics.special.elementwise import (
    MODERATE,
    SCALAR,
    Values,
    any_true,
    as_floats,
    blank,
    branch,
    by_rows,
    fill,
    patch,
    select,
)
from measurekit.numerics.special.log_gamma import log_rising
from measurekit.numerics.special.logspace import log1pmx
from measurekit.numerics.special.saddle_point import beta_gap, log_beta_kernel
from measurekit.numerics.special.tail_iterations import (
    FAINT,
    FAR,
    continued_fraction,
    log_probability,
    refine,
)

# While y is above this and the shapes are moderate, the rounding of x = 1 - y is harmless.
_NEAR_ONE = 1 / 128
# Past this logit, a tail is a pure power to rounding error.
_POWER_LAW_LOGIT = 600.0


def _is_plain(a: Values, b: Values, x: Values, y: Values) -> bool:
    scalars = (
        isinstance(a, SCALAR) and isinstance(b, SCALAR) and isinstance(x, SCALAR) and isinstance(y, SCALAR)
    )
    return scalars and a + b <= MODERATE and x >= 0 and y >= _NEAR_ONE


def beta_cdf(a: Values, b: Values, x: Values, y: Values) -> Values:
    """The mass below x = 1 - y of the beta law."""
    if _is_plain(a, b, x, y) and (value := betainc(a, b, x)) > FAINT:
        return value
    a, b, x, y = as_floats(a, b, x, y)
    value = _cdf(a, b, x, y)
    return patch(value, value < FAINT, lambda *chosen: np.exp(_log_far_cdf(*chosen)), a, b, x, y)


def log_beta_cdf(a: Values, b: Values, x: Values, y: Values) -> Values:
    """log of `beta_cdf`, relatively accurate at both ends."""
    if _is_plain(a, b, x, y) and (value := betainc(a, b, x)) > FAINT:
        return math.log(value) if value < 0.9 else math.log1p(-beta_cdf(b, a, y, x))
    return log_probability(
        _cdf, lambda a, b, x, y: beta_cdf(b, a, y, x), _log_far_cdf, *as_floats(a, b, x, y)
    )


def _cdf(a: Values, b: Values, x: Values, y: Values) -> Values:
    """The cdf wherever it is not faint."""
    x, y = np.minimum(np.maximum(x, 0.0), 1.0), np.minimum(np.maximum(y, 0.0), 1.0)
    if not any_true(is_large := a + b > MODERATE):
        return _moderate_cdf(a, b, x, y)
    return branch(is_large, _large_cdf, _moderate_cdf, a, b, x, y)


def _moderate_cdf(a: Values, b: Values, x: Values, y: Values) -> Values:
    return patch(betainc(a, b, x), y < _NEAR_ONE, _complement, b, a, y)


def _complement(a: Values, b: Values, x: Values) -> Values:
    # `betaincc` is many times slower than `betainc`.
    value = 1 - betainc(a, b, x)
    return patch(value, value < 0.1, betaincc, a, b, x)


def _large_cdf(a: Values, b: Values, x: Values, y: Values) -> Values:
    gap = beta_gap(a, b, x, y)
    far = abs(gap) > FAR * np.sqrt(a / (a + b) * b + 1)
    bell, above = ~far & (np.minimum(a, b) > MODERATE), gap > 0
    smaller_tail = select(above, b, a), select(above, a, b), select(above, y, x), select(above, x, y)
    log_tail = patch(blank(gap), far, _log_far_cdf, *smaller_tail)
    log_tail = patch(log_tail, bell, partial(by_rows, _log_central_cdf), *smaller_tail)
    result = select(above, -np.expm1(log_tail), np.exp(log_tail))
    skewed = ~(far | bell)
    # For whole shapes SciPy sums binomial terms with a power of the rounded 1 - x; one ulp avoids that route.
    a, b = _not_whole(a, a <= b), _not_whole(b, b < a)
    result = patch(result, skewed & (x <= y), betainc, a, b, x)
    return patch(result, skewed & (x > y), betaincc, b, a, y)


def _not_whole(shape: Values, mask: Values) -> Values:
    return select(mask & (shape == np.floor(shape)), np.nextafter(shape, np.inf), shape)


def _log_far_cdf(a: Values, b: Values, x: Values, y: Values) -> Values:
    # DiDonato and Morris's fraction, in which the distance from the centre appears whole.
    def term(m: int) -> tuple[Values, Values]:
        ratio = x / (a + (2 * m - 1))
        shared = m * (b - m) * ratio
        numerator = (a + (m - 1)) * ratio * (a + b + (m - 1)) * shared
        return numerator, m + shared + (a + m) / (a + (2 * m + 1)) * (distance + m * (1 + y))

    x, y = np.maximum(x, 0.0), np.minimum(y, 1.0)
    distance = 1 - beta_gap(a, b, x, y)
    return log_beta_kernel(a, b, x, y) - np.log(continued_fraction(a / (a + 1) * distance, term))


@cache
def _unit_rule() -> tuple[Values, Values]:
    nodes, weights = np.polynomial.legendre.leggauss(32)
    return (nodes + 1) / 2, weights / 2


def _log_central_cdf(a: Values, b: Values, x: Values, y: Values) -> Values:
    """The density's integral down from x, for columns of large shapes and of x a little below the mean."""
    # At the point x - x y t, the log-density has fallen by slope * t and two terms of second order.
    slope, curvature = x - y - beta_gap(a, b, x, y), a * y * y + b * x * x
    reach = (np.sqrt(slope * slope + 110 * curvature) - slope) / curvature
    nodes, weights = _unit_rule()
    t = reach * nodes
    total = np.exp((a - 1) * log1pmx(-t * y) + (b - 1) * log1pmx(t * x) - slope * t) @ weights
    return (log_beta_kernel(a, b, x, y) + np.log(reach))[:, 0] + np.log(total)


def beta_quantile(a: Values, b: Values, p: Values) -> tuple[Values, Values]:
    """The pair x, y = 1 - x at which `beta_cdf` is p, each to its own relative accuracy."""
    # The smaller tail is the one to solve on, and 1 - p is exact from a half up.
    a, b, p = as_floats(a, b, p)
    above, is_moderate = p > 0.5, not any_true(a + b > MODERATE)
    lower = select(above, b, a), select(above, a, b), select(above, 1 - p, p)
    x, y = _checked_scipy_quantile(*lower) if is_moderate else _lower_quantile(*lower)
    return select(above, y, x), select(above, x, y)


def _checked_scipy_quantile(a: Values, b: Values, p: Values) -> tuple[Values, Values]:
    x = betaincinv(a, b, p)
    y = 1 - x
    # Below the median, the log-cdf's slope in the logit is at least about min(a, b, 1) / 2.
    miss = abs(betainc(a, b, x) - p) / (1e-13 * p)
    is_unsure = ~((miss <= a) & (miss <= b) & (miss <= 1) & (p > FAINT) & (y >= _NEAR_ONE))
    if not any_true(is_unsure):
        return x, y
    if not np.ndim(x):
        return _lower_quantile(a, b, p)
    x[is_unsure], y[is_unsure] = _lower_quantile(*[each[is_unsure] for each in np.broadcast_arrays(a, b, p)])
    return x, y


def _lower_quantile(a: Values, b: Values, p: Values) -> tuple[Values, Values]:
    # The logit's density lies under both of its exponential asymptotes, whose quantiles bound the root.
    target = np.log(p)
    lowest = (target + log_rising(1.0, a) - log_rising(b, a)) / a
    highest = -(np.log1p(-p) + log_rising(1.0, b) - log_rising(a, b)) / b
    at_zero, at_one = lowest < -_POWER_LAW_LOGIT, highest > _POWER_LAW_LOGIT
    between = (lowest >= -_POWER_LAW_LOGIT) & (highest <= _POWER_LAW_LOGIT)
    odds = patch(blank(lowest), between, _solve_odds, a, b, p, lowest, highest)
    x, y = _from_odds(odds)
    x, y = fill(x, at_one, 1.0), fill(y, at_zero, 1.0)
    return patch(x, at_zero, np.exp, lowest), patch(y, at_one, np.exp, -highest)


def _from_odds(odds: Values) -> tuple[Values, Values]:
    # Near 1 the quotient wobbles in its last digit, which would break the order of quantiles.
    y = 1 / (1 + odds)
    return select(odds > 1, 1 - y, odds * y), y


def _solve_odds(a: Values, b: Values, p: Values, lowest: Values, highest: Values) -> Values:
    guess = branch(a + b > MODERATE, _gamma_ratio_odds, _scipy_odds, a, b, p)
    start = np.fmin(np.fmax(guess, np.exp(lowest)), np.exp(highest))
    return refine(start, _step, a, b, np.log(p), lowest)


def _scipy_odds(a: Values, b: Values, p: Values) -> Values:
    x = betaincinv(a, b, p)
    return x / patch(1 - x, x > 0.999, betainccinv, b, a, p)


def _gamma_ratio_odds(a: Values, b: Values, p: Values) -> Values:
    # The odds are a ratio of gamma variables; each takes the share of the normal score that its spread earns.
    score = ndtri(p) / np.sqrt(a + b)
    return gammaincinv(a, ndtr(score * np.sqrt(b))) / gammainccinv(b, ndtr(score * np.sqrt(a)))


def _step(odds: Values, a: Values, b: Values, target: Values, lowest: Values) -> tuple[Values, Values]:
    # The log-cdf is concave in the logit, so from its second step on Newton's method climbs to the root.
    x, y = _from_odds(odds)
    value = log_beta_cdf(a, b, x, y)
    step = (target - value) * np.exp(value - log_beta_kernel(a, b, x, y))
    return np.maximum(step, lowest - 1 - np.log(odds)), target - value
