"""Log-densities and log-masses whose textbook formulas cancel when shapes or counts are large.

Each takes the textbook formula first, and redoes in saddle-point form the elements that lost digits.
Outside the support the answer is -inf; whether a count is a whole number is for the caller to check.
Where both p and q = 1 - p (or x and y = 1 - x) are passed, the smaller is trusted.
"""

import math

import numpy as np
from scipy.special import gammaln

from measurekit.numerics.special.elementwise import MODERATE, SCALAR, Values, any_true, as_floats, fill, patch
from measurekit.numerics.special.log_gamma import log_beta, log_choose
from measurekit.numerics.special.logspace import log_pair, times_log
from measurekit.numerics.special.saddle_point import (
    beta_size,
    cancelled,
    saddle_beta_kernel,
    saddle_gamma_kernel,
)

_TINY = np.finfo(float).tiny


def has_nan(result: Values) -> bool:
    """One pass with no temporary, so that the edges cost little when no element is at one."""
    return math.isnan(result.min(initial=0.0) if isinstance(result, np.ndarray) else result)


def vanish(result: Values, *arguments: Values) -> Values:
    """-inf for each NaN that no argument explains: a point off the support, or inf - inf at its end."""
    if not has_nan(result):
        return result
    unexplained = np.isnan(result)
    for argument in arguments:
        unexplained = unexplained & ~np.isnan(argument)
    return fill(result, unexplained, -np.inf)


def log_poisson(k: Values, rate: Values) -> Values:
    """k log(rate) - rate - lgamma(k + 1), for real k > -1."""
    if isinstance(k, SCALAR) and isinstance(rate, SCALAR) and -1 < k <= MODERATE and 0 < rate < math.inf:
        return k * math.log(rate) - rate - math.lgamma(k + 1)
    k, rate = as_floats(k, rate)
    factorial = gammaln(k + 1)
    result = times_log(k, np.log(rate)) - rate - factorial
    if any_true(rate > MODERATE / 2):
        result = patch(result, cancelled(result, factorial), _saddle_poisson, k, rate)
    return vanish(fill(result, k <= -1, np.nan), k, rate)


def _saddle_poisson(k: Values, rate: Values) -> Values:
    return saddle_gamma_kernel(k, rate) - np.log(k)


def log_gamma_density(x: Values, shape: Values, rate: Values) -> Values:
    """The log-density of the gamma law, with its limit from inside at x = 0."""
    if isinstance(x, SCALAR) and isinstance(shape, SCALAR) and isinstance(rate, SCALAR):
        z = x * rate
        if 0 < shape <= MODERATE and rate > 0 and 1e-300 < z < math.inf:
            return (shape - 1) * math.log(z) - z + (math.log(rate) - math.lgamma(shape))
    x, shape, rate = as_floats(x, shape, rate)
    z, normaliser = x * rate, gammaln(shape)
    result = times_log(shape - 1, np.log(z))
    result -= z
    result += np.log(rate) - normaliser
    result = patch(result, cancelled(result, normaliser), _saddle_gamma_density, x, shape, rate)
    return vanish(patch(result, z < _TINY, _underflowed_gamma_density, x, shape, rate), x, shape, rate)


def _saddle_gamma_density(x: Values, shape: Values, rate: Values) -> Values:
    return saddle_gamma_kernel(shape, x, rate) - np.log(x)


def _underflowed_gamma_density(x: Values, shape: Values, rate: Values) -> Values:
    return times_log(shape - 1, np.log(x)) + shape * np.log(rate) - gammaln(shape)


def log_beta_density(x: Values, y: Values, a: Values, b: Values) -> Values:
    """The log-density of the beta law at x = 1 - y, with its limits from inside at the ends."""
    scalars = (
        isinstance(x, SCALAR) and isinstance(y, SCALAR) and isinstance(a, SCALAR) and isinstance(b, SCALAR)
    )
    if scalars and x > 0 and y > 0 and a + b <= MODERATE:
        return (a - 1) * math.log(x) + (b - 1) * math.log(y) - log_beta(a, b)
    x, y, a, b = as_floats(x, y, a, b)
    # A large power magnifies the rounding of the larger of x and y.
    log_x, log_y = log_pair(x, y) if any_true(a + b > 4 * MODERATE) else (np.log(x), np.log(y))
    normaliser = log_beta(a, b)
    result = times_log(a - 1, log_x) + times_log(b - 1, log_y)
    result -= normaliser
    result = patch(result, cancelled(result, beta_size(a, b, normaliser)), _saddle_beta_density, x, y, a, b)
    return vanish(result, x, y, a, b)


def _saddle_beta_density(x: Values, y: Values, a: Values, b: Values) -> Values:
    return saddle_beta_kernel(a, b, x, y) - np.log(x * y)


def log_binomial(k: Values, n: Values, p: Values, q: Values) -> Values:
    """The log-mass of k successes in n trials."""
    scalars = (
        isinstance(k, SCALAR) and isinstance(n, SCALAR) and isinstance(p, SCALAR) and isinstance(q, SCALAR)
    )
    if scalars and p > 0 and q > 0 and 0 <= k <= n <= MODERATE:
        log_p, log_q = log_pair(p, q)
        return log_choose(n, k) + k * log_p + (n - k) * log_q
    k, n, p, q = as_floats(k, n, p, q)
    (log_p, log_q), ways, rest = log_pair(p, q), log_choose(n, k), n - k
    result = ways + times_log(k, log_p) + times_log(rest, log_q)
    if any_true(n > MODERATE):
        result = patch(result, cancelled(result, beta_size(k, rest, -ways)), _saddle_binomial, k, rest, p, q)
    return vanish(result, k, n, p, q)


def _saddle_binomial(k: Values, rest: Values, p: Values, q: Values) -> Values:
    return saddle_beta_kernel(k, rest, p, q) + np.log(1 / k + 1 / rest)


def log_negative_binomial(k: Values, r: Values, p: Values, q: Values) -> Values:
    """The log-mass of k failures before the r-th success, where p is the chance of a success."""
    scalars = (
        isinstance(k, SCALAR) and isinstance(r, SCALAR) and isinstance(p, SCALAR) and isinstance(q, SCALAR)
    )
    if scalars and p > 0 and q > 0 and k >= 0 and k + r <= MODERATE:
        log_p, log_q = log_pair(p, q)
        return r * log_p + k * log_q - (log_beta(r, k) + math.log(k) if k else 0.0)
    k, r, p, q = as_floats(k, r, p, q)
    log_p, log_q = log_pair(p, q)
    ways = fill(-np.log(k) - log_beta(r, k), k == 0, 0.0)
    result = ways + r * log_p + times_log(k, log_q)
    result = patch(result, cancelled(result, beta_size(r, k, -ways)), _saddle_negative_binomial, k, r, p, q)
    return vanish(result, k, r, p, q)


def _saddle_negative_binomial(k: Values, r: Values, p: Values, q: Values) -> Values:
    return saddle_beta_kernel(r, k, p, q) - np.log(k)


def log_beta_binomial(k: Values, n: Values, a: Values, b: Values) -> Values:
    """The log-mass of k successes in n trials that share one Beta(a, b) chance."""
    scalars = (
        isinstance(k, SCALAR) and isinstance(n, SCALAR) and isinstance(a, SCALAR) and isinstance(b, SCALAR)
    )
    if not scalars:
        k, n, a, b = as_floats(k, n, a, b)
    result = log_choose(n, k) + log_beta(k + a, n - k + b) - log_beta(a, b)
    return vanish(patch(result, n + a + b > MODERATE, _large_beta_binomial, k, n, a, b), k, n, a, b)


def _large_beta_binomial(k: Values, n: Values, a: Values, b: Values) -> Values:
    # Two negative binomial counts given their sum. Any p will do; this one puts the sum at its peak.
    p, q = (a + b) / (a + b + n), n / (a + b + n)
    both = log_negative_binomial(k, a, p, q) + log_negative_binomial(n - k, b, p, q)
    return both - log_negative_binomial(n, a + b, p, q)


def log_hypergeometric(k: Values, good: Values, bad: Values, draws: Values) -> Values:
    """The log-mass of k good items among `draws` taken without replacement."""
    counts = k, good, bad, draws
    if not all(isinstance(count, SCALAR) for count in counts):
        k, good, bad, draws = as_floats(*counts)
    result = log_choose(good, k) + log_choose(bad, draws - k) - log_choose(good + bad, draws)
    return vanish(patch(result, good + bad > MODERATE, _large_hypergeometric, k, good, bad, draws), *counts)


def _large_hypergeometric(k: Values, good: Values, bad: Values, draws: Values) -> Values:
    # Two binomial counts given their sum. Any p will do; this one puts the sum at its peak.
    total = good + bad
    p, q = draws / total, (total - draws) / total
    both = log_binomial(k, good, p, q) + log_binomial(draws - k, bad, p, q)
    return both - log_binomial(draws, total, p, q)
