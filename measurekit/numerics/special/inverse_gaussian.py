"""The tails of the inverse Gaussian law, through Mills' ratio M(t) = P(Z > t) / density(t).

With a = sqrt(shape / x) (x / mean - 1) and b = a + 2 sqrt(shape / x), the cdf is density(a) (M(-a) + M(b))
and the survival function density(a) (M(a) - M(b)).
"""

import math
from functools import cache

import numpy as np
from scipy.special import erfcx

from measurekit.numerics.special.elementwise import Values, as_floats, branch, fill, patch
from measurekit.numerics.special.log_gamma import HALF_LOG_TWO_PI
from measurekit.numerics.special.logspace import log1mexp

# t^2 (1 - t M(t)) in powers of 1 / t^2, highest first; it reaches rounding error from t = 12 up.
_SLOPE_SERIES = tuple((-1.0) ** n * math.prod(range(1, 2 * n + 2, 2)) for n in range(20, -1, -1))


def log_inverse_gaussian_cdf(x: Values, mean: Values, shape: Values) -> Values:
    return _log_tail(x, mean, shape, upper=False)


def log_inverse_gaussian_sf(x: Values, mean: Values, shape: Values) -> Values:
    return _log_tail(x, mean, shape, upper=True)


def _log_tail(x: Values, mean: Values, shape: Values, upper: bool) -> Values:
    x, mean, shape = as_floats(x, mean, shape)
    root = np.sqrt(shape) / np.sqrt(x)
    a = root * (x - mean) / mean
    # Either side of -1, the tail that is found leaves the other at least 0.15.
    below = a < -1
    log = branch(below, _log_mills_sum, _log_mills_difference, a, 2 * root) - (0.5 * a * a + HALF_LOG_TWO_PI)
    log = fill(log, (a == np.inf) | (x == np.inf), -np.inf)
    return patch(log, below == upper, log1mexp, log)


def _mills(t: Values) -> Values:
    return math.sqrt(math.pi / 2) * erfcx(t / math.sqrt(2))


def _log_mills_sum(a: Values, gap: Values) -> Values:
    return np.log(_mills(-a) + _mills(np.fmax(a + gap, -a)))


def _log_mills_difference(a: Values, gap: Values) -> Values:
    close = gap < 0.05 * np.maximum(a, 1.0)
    return patch(np.log(_mills(a) - _mills(a + gap)), close, _log_integrated_slope, a, gap)


@cache
def _rule() -> tuple[Values, Values]:
    nodes, weights = np.polynomial.legendre.leggauss(5)
    return (nodes + 1) / 2, weights / 2


def _log_integrated_slope(a: Values, gap: Values) -> Values:
    # -M' is 1 - t M(t). It is carried times size^2, so that it cannot underflow.
    nodes, weights = _rule()
    t, size = np.expand_dims(a, -1) + np.multiply.outer(gap, nodes), np.maximum(a, 1.0)
    sizes = np.expand_dims(size, -1)
    slope = patch(
        (1 - t * _mills(t)) * sizes * sizes,
        t > 12,
        lambda t, size: np.polyval(_SLOPE_SERIES, 1 / t / t) * np.square(size / t),
        t,
        sizes,
    )
    return np.log(slope @ weights) + np.log(gap) - 2 * np.log(size)
