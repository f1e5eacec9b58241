"""The laws of quotients with a gamma variable below: the odds of a beta variable, Student's t, 1 / gamma.

Odds are given as a top and a bottom, since heavy tails hold mass where the quotient leaves the floats.
"""

import math
from typing import Any

import numpy as np

from measurekit.numerics.special.elementwise import Values, any_true, as_floats, patch
from measurekit.numerics.special.incomplete_beta import beta_quantile, log_beta_cdf
from measurekit.numerics.special.log_densities import log_beta_density, log_gamma_density
from measurekit.numerics.special.log_gamma import log_beta, log_rising
from measurekit.numerics.special.logspace import log1mexp, times_log
from measurekit.numerics.special.tail_forms import vanishing

# Nearer than this to 0 or 1, a beta law's tail is a pure power.
_POWER_LAW = 1e-250
# A gamma variable of a smaller shape may underflow.
_LEAST_PLAIN_SHAPE = 0.1


def _shares(top: Values, bottom: Values) -> tuple[Values, Values]:
    return 1 / (1 + bottom / top), 1 / (1 + top / bottom)


def _log_power_constant(a: Values, b: Values) -> Values:
    """log(a B(a, b)): near 0 the beta law's cdf is x^a over this."""
    return log_rising(1.0, a) - log_rising(b, a)


def log_odds_density(x: Values, a: Values, b: Values, scale: Values) -> Values:
    """The log-density of scale * U / (1 - U) for U ~ Beta(a, b), with its limits at the ends."""
    (x,) = as_floats(x)
    u, v = _shares(x, scale)
    result = log_beta_density(u, v, a, b) + 2 * np.log(v)
    return patch(result, (u < _POWER_LAW) | (v < _POWER_LAW), _power_density, x, a, b, scale) - np.log(scale)


def _power_density(x: Values, a: Values, b: Values, scale: Values) -> Values:
    log = np.log(x) - np.log(scale)
    return times_log(np.where(log < 0, a - 1, -1 - b), log) - log_beta(a, b)


def log_odds_cdf(a: Values, b: Values, top: Values, bottom: Values) -> Values:
    """The log chance that U / (1 - U) is at most top / bottom. Swap both pairs for the upper tail."""
    top, bottom = np.maximum(top, 0.0), np.maximum(bottom, 0.0)
    u, v = _shares(top, bottom)
    result = patch(log_beta_cdf(a, b, u, v), u < _POWER_LAW, _power_cdf, a, b, top, bottom)
    return patch(result, v < _POWER_LAW, lambda *swapped: log1mexp(_power_cdf(*swapped)), b, a, bottom, top)


def _power_cdf(a: Values, b: Values, top: Values, bottom: Values) -> Values:
    return a * (np.log(top) - np.log(bottom)) - _log_power_constant(a, b)


def odds_quantile(a: Values, b: Values, p: Values, scale: Values, power: float) -> Values:
    """scale * odds^power, at the odds U / (1 - U) that have the chance p below them."""

    def far(a: Values, b: Values, log_tail: Values, scale: Values, power: float) -> Values:
        return np.exp(np.log(scale) + power * (log_tail + _log_power_constant(a, b)) / a)

    u, v = as_floats(*beta_quantile(a, b, p))
    result = scale * ((u / v) ** power if power > 0 else (v / u) ** -power)
    result = patch(result, u < _POWER_LAW, far, a, b, np.log(p), scale, power)
    return patch(result, v < _POWER_LAW, far, b, a, np.log1p(-p), scale, -power)


def log_student_cdf(z: Values, df: Values) -> Values:
    """The log-cdf of Student's t."""
    (z,) = as_floats(z)
    size = abs(z)
    tail = log_odds_cdf(df / 2, 0.5, df / size, size) - math.log(2)
    return patch(tail, z > 0, log1mexp, tail)


def log_inverse_gamma_density(x: Values, shape: Values, scale: Values) -> Values:
    """The log-density of scale / G for a gamma variable G of rate 1."""
    return vanishing(log_gamma_density(np.divide(1.0, x), shape, scale) - 2 * np.log(x), x)


def _draw_log_gamma(rng: np.random.Generator, size: Any, shape: Values) -> Values:
    return np.log(rng.standard_gamma(shape + 1, size)) - rng.standard_exponential(size) / shape


def draw_odds(rng: np.random.Generator, size: Any, a: Values, b: Values) -> Values:
    """Draws of U / (1 - U) for U ~ Beta(a, b)."""
    if any_true(np.minimum(a, b) < _LEAST_PLAIN_SHAPE):
        return np.exp(_draw_log_gamma(rng, size, a) - _draw_log_gamma(rng, size, b))
    return rng.standard_gamma(a, size) / rng.standard_gamma(b, size)


def draw_student(rng: np.random.Generator, size: Any, df: Values) -> Values:
    """Draws of Student's t."""
    if any_true(df / 2 < _LEAST_PLAIN_SHAPE):
        return rng.standard_normal(size) * np.exp((np.log(df / 2) - _draw_log_gamma(rng, size, df / 2)) / 2)
    return rng.standard_t(df, size)
