"""Arithmetic on logarithms, without overflow or cancellation."""

import math

import numpy as np

from measurekit.numerics.special.elementwise import SCALAR, Values, as_floats, fill, patch, select

_LOG_HALF = -math.log(2)
_ATANH_COEFFICIENTS = tuple(2 / power for power in range(19, 1, -2))


def log1mexp(x: Values) -> Values:
    """log(1 - e^x) for x <= 0."""
    if isinstance(x, SCALAR) and x < 0:
        return math.log(-math.expm1(x)) if x > _LOG_HALF else math.log1p(-math.exp(x))
    (x,) = as_floats(x)
    return patch(np.log1p(-np.exp(x)), x > _LOG_HALF, lambda near: np.log(-np.expm1(near)), x)


def log_diff_exp(a: Values, b: Values) -> Values:
    """log(e^a - e^b), and -inf where a <= b."""
    if not (isinstance(a, SCALAR) and isinstance(b, SCALAR)):
        a, b = as_floats(a, b)
    return fill(a + log1mexp(b - a), a <= b, -np.inf)


def log1pmx(x: Values) -> Values:
    """log(1 + x) - x for x >= -1."""
    if isinstance(x, SCALAR) and -1 < x < math.inf:
        return _log1pmx_series(x) if abs(x) < 0.25 else math.log1p(x) - x
    (x,) = as_floats(x)
    near = abs(x) < 0.25
    if near.all():
        return _log1pmx_series(x)
    return fill(patch(np.log1p(x) - x, near, _log1pmx_series, x), x == np.inf, -np.inf)


def _log1pmx_series(x: Values) -> Values:
    # log(1 + x) = 2 atanh(ratio), and the first term of that series less x is -x * ratio.
    ratio = x / (2 + x)
    square = ratio * ratio
    total = 0.0
    for coefficient in _ATANH_COEFFICIENTS:
        total += coefficient
        total *= square
    return ratio * (total - x)


def log_sum_exp(values: Values, axis: int | tuple[int, ...] | None = None) -> Values:
    """log of the sum of e^values along `axis` (all axes by default); -inf for an empty sum."""
    values = np.asarray(values, dtype=float)
    if values.ndim == 0:
        return values[()]
    peak = values.max(axis=axis, keepdims=True, initial=-np.inf)
    shift = np.where(np.isfinite(peak), peak, 0.0)
    terms = values - shift
    total = np.exp(terms, out=terms).sum(axis=axis)
    return np.log(total) + shift.reshape(total.shape)


def log_pair(p: Values, q: Values) -> tuple[Values, Values]:
    """(log p, log q) for p + q = 1, both taken from the smaller of the two."""
    if isinstance(p, SCALAR) and isinstance(q, SCALAR) and p > 0 and q > 0:
        return (math.log(p), math.log1p(-p)) if p < q else (math.log1p(-q), math.log(q))
    smaller = np.minimum(p, q)
    low, high, first = np.log(smaller), np.log1p(-smaller), np.less(p, q)
    return select(first, low, high), select(first, high, low)


def times_log(factor: Values, log: Values) -> Values:
    """factor * log, where 0 times an infinite logarithm is 0."""
    product, zero = factor * log, factor == 0
    if isinstance(zero, np.ndarray) or zero:
        infinite = np.isinf(log)
        return fill(product, infinite.any() and zero & infinite, 0.0)
    return product
