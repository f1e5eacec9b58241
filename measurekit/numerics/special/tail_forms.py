"""Elementary functions in the forms that neither cancel nor overflow in a law's tails."""

import math

import numpy as np

from measurekit.numerics.special.elementwise import SCALAR, Values, any_true, as_floats, fill, patch, select
from measurekit.numerics.special.logspace import log1mexp, times_log

# Below this, 1 + x is 1.
_NEGLIGIBLE = 1e-17


def vanishing(log: Values, x: Values) -> Values:
    """A log-density at x, with -inf where its terms came to inf - inf at an end of the support."""
    lost = log != log
    return select(lost & (x == x), -np.inf, log) if any_true(lost) else log


def log_power(exponent: Values, log: Values) -> Values:
    """The log of a power, from the log of its base; 0^0 is 1."""
    return times_log(exponent, log)


def log_share(share: Values, rest: Values) -> Values:
    """log(share), where share + rest = 1 and the smaller is trusted."""
    share, rest = as_floats(share, rest)
    return patch(np.log(share), rest < 0.5, lambda rest: np.log1p(-rest), rest)


def log1p_square(x: Values) -> Values:
    """log(1 + x^2)."""
    if isinstance(x, SCALAR) and abs(x) < 1e150:
        return math.log1p(x * x)
    result = np.log1p(np.square(x))
    return patch(result, result == np.inf, lambda x: 2 * np.log(abs(x)), x)


def log1p_ratio(top: Values, bottom: Values) -> Values:
    """log(1 + top / bottom), for a positive bottom."""
    result = np.log1p(np.divide(top, bottom))
    return patch(result, result == np.inf, lambda top, bottom: np.log(top) - np.log(bottom), top, bottom)


def log_ratio(top: Values, bottom: Values) -> Values:
    """log(top / bottom), for a top that is at least the bottom."""
    return log1p_ratio(top - bottom, bottom)


def log_logistic_density(z: Values) -> Values:
    """log(e^z / (1 + e^z)^2)."""
    fall = -abs(z)
    return fall - 2 * np.log(1 + np.exp(fall))


def cauchy_cdf(z: Values) -> Values:
    """1/2 + arctan(z) / pi."""
    return np.arctan2(1.0, -z) / math.pi


def log_gumbel_sf(z: Values) -> Values:
    """log(1 - exp(-e^-z))."""
    small = np.exp(-z)
    return patch(log1mexp(-small), small < _NEGLIGIBLE, np.negative, z)


def unbent(x: Values, shape: Values, loc: Values, scale: Values) -> Values:
    """log(1 + shape z) / shape at z = (x - loc) / scale: z at shape 0, and infinite at the finite end."""
    x, shape, loc, scale = as_floats(x, shape, loc, scale)
    z = (x - loc) / scale
    product = shape * z
    result = np.log1p(np.maximum(product, -1.0)) / shape
    result = patch(result, (shape == 0) | (abs(product) < _NEGLIGIBLE), np.positive, z)
    result = patch(result, product == np.inf, _far_unbent, x - loc, shape, scale)
    # The end as a float need not give a product of exactly -1.
    at_end = x == loc - scale / shape
    return fill(fill(result, at_end & (shape < 0), np.inf), at_end & (shape > 0), -np.inf)


def _far_unbent(offset: Values, shape: Values, scale: Values) -> Values:
    return (np.log(abs(offset)) + np.log(abs(shape) / scale)) / shape


def bent(y: Values, shape: Values) -> Values:
    """(e^(shape y) - 1) / shape, the z that `unbent` takes to y."""
    y, shape = as_floats(y, shape)
    product = shape * y
    return patch(np.expm1(product) / shape, (shape == 0) | (abs(product) < _NEGLIGIBLE), np.positive, y)
