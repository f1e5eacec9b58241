"""Entropies and moments made of gamma functions, by series where their terms cancel."""

import numpy as np
from scipy.special import digamma, exp1, exprel, gammaln, zeta

from measurekit.numerics.special.elementwise import Values, as_floats, branch, fill, patch
from measurekit.numerics.special.log_gamma import HALF_LOG_TWO_PI, stirling_remainder

# B(2j) / 2j, highest first; the series reaches rounding error from 10 up.
_DIGAMMA_SERIES = (1 / 12, -691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12)
# lgamma(1 - x) = euler_gamma x + the sum over n >= 2 of zeta(n) x^n / n.
_ORDERS = np.arange(27.0, 1, -1)
_LOG_GAMMA_SERIES = zeta(_ORDERS) / _ORDERS
_SMALL_SHAPE = 0.1
_EXP1_SERIES = (-5040, 720, -120, 24, -6, 2, -1, 1)


def digamma_gap(a: Values) -> Values:
    """log(a) - digamma(a)."""
    (a,) = as_floats(a)
    return patch(np.log(a) - digamma(a), a >= 10, _large_digamma_gap, a)


def _large_digamma_gap(a: Values) -> Values:
    return (0.5 + np.polyval(_DIGAMMA_SERIES, 1 / a / a) / a) / a


def gamma_entropy(shape: Values) -> Values:
    """The entropy of the gamma law of rate 1."""
    (shape,) = as_floats(shape)
    return patch(
        shape + gammaln(shape) + (1 - shape) * digamma(shape), shape >= 10, _large_gamma_entropy, shape
    )


def _large_gamma_entropy(shape: Values) -> Values:
    return (
        0.5 * np.log(shape) + HALF_LOG_TWO_PI + stirling_remainder(shape) + (shape - 1) * digamma_gap(shape)
    )


def extreme_mean(shape: Values) -> Values:
    """(Gamma(1 - shape) - 1) / shape, and inf from shape 1 up."""
    (shape,) = as_floats(shape)
    mean = patch(np.expm1(gammaln(1 - shape)) / shape, abs(shape) < _SMALL_SHAPE, _small_extreme_mean, shape)
    return fill(mean, shape >= 1, np.inf)


def _small_extreme_mean(shape: Values) -> Values:
    slope = np.euler_gamma + shape * np.polyval(_LOG_GAMMA_SERIES, shape)
    return slope * exprel(slope * shape)


def extreme_variance(shape: Values) -> Values:
    """(Gamma(1 - 2 shape) - Gamma(1 - shape)^2) / shape^2, and inf from shape 1/2 up."""
    (shape,) = as_floats(shape)
    bend = branch(
        abs(shape) < _SMALL_SHAPE,
        lambda shape: np.polyval(_LOG_GAMMA_SERIES * (2**_ORDERS - 2), shape),
        lambda shape: (gammaln(1 - 2 * shape) - 2 * gammaln(1 - shape)) / shape / shape,
        shape,
    )
    return fill(np.exp(2 * gammaln(1 - shape)) * bend * exprel(bend * shape * shape), shape >= 0.5, np.inf)


def scaled_exp1(x: Values) -> Values:
    """e^x times the exponential integral E1(x)."""
    (x,) = as_floats(x)
    return patch(np.exp(x) * exp1(x), x > 500, lambda x: np.polyval(_EXP1_SERIES, 1 / x) / x, x)
