"""Gamma and beta kernels written round their peaks, so that large shapes cancel on paper.

Each is Stirling's formula less a deviance (Loader's form). The deviance depends on the gap between a
count and its mean, and that gap is formed without rounding the mean first.
"""

import numpy as np
from scipy.special import gammaln

from measurekit.numerics.special.elementwise import MODERATE, Values, any_true, fill, patch, select
from measurekit.numerics.special.log_gamma import HALF_LOG_TWO_PI, log_beta, stirling_remainder
from measurekit.numerics.special.logspace import log1pmx, log_pair

# Terms up to this size may cancel completely and still leave 1e-12.
_HARMLESS_SIZE = 900.0
_SPLITTER = 2.0**27 + 1


def cancelled(result: Values, size: Values) -> Values:
    """Where `result`, a sum of terms about as large as `size`, has lost too many digits."""
    large = size > _HARMLESS_SIZE
    return any_true(large) and large & (abs(result) < size)


def _halves(value: Values) -> tuple[Values, Values]:
    scaled = _SPLITTER * value
    high = scaled - (scaled - value)
    return high, value - high


def _product_error(a: Values, b: Values) -> Values:
    """What rounding takes from a * b (Dekker's method); 0 where the splitting overflows."""
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    error = ((a_high * b_high - a * b) + a_high * b_low + a_low * b_high) + a_low * b_low
    return fill(error, ~np.isfinite(error), 0.0)


def beta_gap(a: Values, b: Values, x: Values, y: Values) -> Values:
    """(a + b) x - a, to its own rounding error, from the smaller of x and y = 1 - x."""
    total, smaller, first = a + b, np.minimum(x, y), x < y
    lost = np.minimum(a, b) - (total - np.maximum(a, b))
    gap = (total * smaller - select(first, a, b)) + (_product_error(total, smaller) + lost * smaller)
    return select(first, gap, -gap)


def _deviance(count: Values, mean: Values, gap: Values) -> Values:
    """count log(count / mean) + mean - count, given gap = mean - count."""
    excess = gap / count
    # Far below the count, 1 + excess has lost the digits of the mean.
    return patch(
        -count * log1pmx(excess),
        excess < -0.5,
        lambda count, mean, gap: gap - count * np.log(mean / count),
        count,
        mean,
        gap,
    )


def saddle_gamma_kernel(shape: Values, x: Values, rate: Values = None) -> Values:
    """log(z^shape e^-z / Gamma(shape)) at z = x, or at z = x * rate, for z within reach of the peak."""
    mean = x if rate is None else x * rate
    gap = mean - shape if rate is None else (mean - shape) + _product_error(x, rate)
    return 0.5 * np.log(shape) - HALF_LOG_TWO_PI - stirling_remainder(shape) - _deviance(shape, mean, gap)


def saddle_beta_kernel(a: Values, b: Values, x: Values, y: Values) -> Values:
    """log(x^a y^b / B(a, b)), for x within reach of the peak."""
    total, gap = a + b, beta_gap(a, b, x, y)
    remainder = stirling_remainder(total) - stirling_remainder(a) - stirling_remainder(b)
    peak = 0.5 * np.log(a / total * b) - HALF_LOG_TWO_PI + remainder
    return peak - _deviance(a, total * x, gap) - _deviance(b, total * y, -gap)


def log_gamma_kernel(shape: Values, x: Values) -> Values:
    """log(x^shape e^-x / Gamma(shape)) for any finite x: the density of the log of a gamma variable."""
    normaliser = gammaln(shape)
    result = shape * np.log(x) - x - normaliser
    return patch(result, cancelled(result, normaliser), saddle_gamma_kernel, shape, x)


def log_beta_kernel(a: Values, b: Values, x: Values, y: Values) -> Values:
    """log(x^a y^b / B(a, b)) for any x: the density of the logit of a beta variable."""
    (log_x, log_y), normaliser = log_pair(x, y), log_beta(a, b)
    result = a * log_x + b * log_y - normaliser
    return patch(result, cancelled(result, beta_size(a, b, normaliser)), saddle_beta_kernel, a, b, x, y)


def beta_size(a: Values, b: Values, normaliser: Values) -> Values:
    """The size of the largest term behind x^a y^b / B(a, b) near its peak, given log B(a, b)."""
    # With two large shapes, log B is itself a difference of terms several times its size.
    return -normaliser * (1 + 3 * (a + b > MODERATE))
