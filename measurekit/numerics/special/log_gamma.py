"""Differences of log-gamma values that keep their digits when the values are large and close."""

import math
from types import ModuleType

import numpy as np
from scipy.special import gammaln

from measurekit.numerics.special.elementwise import MODERATE, SCALAR, Values, as_floats, branch, fill, patch

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)

# Stirling's series, B(2j) / (2j (2j - 1)), reaches rounding error from _STIRLING_FROM up.
_STIRLING_FROM = 7
_STIRLING_COEFFICIENTS = (
    1 / 12,
    -1 / 360,
    1 / 1260,
    -1 / 1680,
    1 / 1188,
    -691 / 360360,
    1 / 156,
    -3617 / 122400,
    43867 / 244188,
)
# Below this a + b, three plain log-gamma values give log B(a, b) to 1e-13.
_PLAIN_BETA = 100


def stirling_remainder(z: Values) -> Values:
    """lgamma(z) - (z - 1/2) log z + z - log(2 pi) / 2, for z > 0."""
    if isinstance(z, SCALAR) and z >= _STIRLING_FROM:
        return _stirling_series(z)
    (z,) = as_floats(z)
    return patch(_stirling_series(z), z < _STIRLING_FROM, _plain_remainder, z)


def _plain_remainder(z: Values) -> Values:
    return gammaln(z + 1) - (z + 0.5) * np.log(z) + z - HALF_LOG_TWO_PI


def _stirling_series(z: Values) -> Values:
    inverse = 1 / z
    square = inverse * inverse
    total = 0.0
    for coefficient in reversed(_STIRLING_COEFFICIENTS):
        total *= square
        total += coefficient
    return total * inverse


def log_rising(a: Values, n: Values) -> Values:
    """lgamma(a + n) - lgamma(a), for a > 0 and real n > -a."""
    if isinstance(a, SCALAR) and isinstance(n, SCALAR) and 0 < a < 1e300 and -a < n < 1e300:
        start = math.lgamma(a)
        result = math.lgamma(a + n) - start
        if n == 0 or _kept_digits(result, start, n):
            return result
        return _close_rising(a, n, math)
    a, n = as_floats(a, n)
    start = gammaln(a)
    result = gammaln(a + n) - start
    close = ~_kept_digits(result, start, n)
    result = patch(result, close, lambda a, n: _close_rising(a, n, np), a, n)
    return patch(result, (a == np.inf) | (n == 0), lambda a, n: fill(a * n, (n == 0) & (a >= 0), 0.0), a, n)


def _kept_digits(difference: Values, term: Values, n: Values) -> Values:
    """Whether a difference of log-gamma values is good to 1e-13, both relatively and as an exponent."""
    size, scale = abs(difference), abs(term) + 1
    # A long step with a small difference lies near a zero of the function, which no route resolves better.
    return ((scale < 128 * size) | (abs(n) >= 0.5)) & (scale < 400 + 4 * size)


def _close_rising(a: Values, n: Values, library: ModuleType) -> Values:
    """The rising factorial as terms that each vanish with n. `library` is `math` or `numpy`."""
    total = 0.0
    small = (a < _STIRLING_FROM) | (a + n < _STIRLING_FROM)
    if small if library is math else small.any():
        total = -sum(library.log1p(n / (a + step)) for step in range(_STIRLING_FROM))
        a = a + _STIRLING_FROM
    # Stirling's series at a + n less that at a: (v^m - u^m) follows from (v^(m-2) - u^(m-2)).
    u, v = 1 / a, 1 / (a + n)
    difference, power = -n * u * v, u
    square_difference = difference * (u + v)
    for coefficient in _STIRLING_COEFFICIENTS:
        total = total + coefficient * difference
        difference = difference * v * v + power * square_difference
        power = power * u * u
    return total + _leading_rising(a, n, library)


def log_beta(a: Values, b: Values) -> Values:
    """log B(a, b), for a, b > 0."""
    if isinstance(a, SCALAR) and isinstance(b, SCALAR) and 0 < a < 1e300 and 0 < b < 1e300:
        if a + b < _PLAIN_BETA:
            return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
        low, high = (a, b) if a < b else (b, a)
        return math.lgamma(low) - _stirling_rising(high, low, math)
    a, b = as_floats(a, b)
    total = a + b
    result = gammaln(a) + gammaln(b) - gammaln(total)
    return fill(patch(result, total >= _PLAIN_BETA, _large_log_beta, a, b), total == 0, np.inf)


def _large_log_beta(a: Values, b: Values) -> Values:
    low, high = np.minimum(a, b), np.maximum(a, b)
    return fill(gammaln(low) - _stirling_rising(high, low, np), high == np.inf, -np.inf)


def _stirling_rising(a: Values, n: Values, library: ModuleType) -> Values:
    """The log rising factorial from a large a, with a small absolute error."""
    remainder = _stirling_series(a + n) - _stirling_series(a)
    return _leading_rising(a, n, library) + remainder


def _leading_rising(a: Values, n: Values, library: ModuleType) -> Values:
    return (a - 0.5) * library.log1p(n / a) + n * (library.log(a + n) - 1)


def log_choose(n: Values, k: Values) -> Values:
    """log of the binomial coefficient: exactly 0 at k = 0 and k = n, and -inf beyond them."""
    if isinstance(n, SCALAR) and isinstance(k, SCALAR) and 0 <= k <= n <= MODERATE:
        return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
    n, k = as_floats(n, k)
    fewer = np.minimum(k, n - k)
    return fill(branch(n > MODERATE, _large_log_choose, _plain_log_choose, n, fewer), fewer < 0, -np.inf)


def _plain_log_choose(n: Values, k: Values) -> Values:
    return gammaln(n + 1) - gammaln(n - k + 1) - gammaln(k + 1)


def _large_log_choose(n: Values, k: Values) -> Values:
    return fill(-np.log(k) - _large_log_beta(k, n - k + 1), k == 0, 0.0)
