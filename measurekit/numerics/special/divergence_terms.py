"""Terms of Kullback-Leibler divergences within a family. None is negative, so their sums cannot cancel."""

from collections.abc import Callable
from fractions import Fraction

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from measurekit.numerics.special.elementwise import Values
from measurekit.numerics.special.logspace import log1pmx

_NODES, _WEIGHTS = legendre.leggauss(24)
_LARGEST = Fraction(np.finfo(float).max)


def deviance(excess: Values, log_ratio: Values) -> Values:
    """r - 1 - log r, from r - 1 and log r."""
    return np.where(np.abs(excess) < 0.5, -log1pmx(np.asarray(excess)), excess - log_ratio)


def ratio_deviance(top: Values, bottom: Values = 1.0) -> Values:
    """r - 1 - log r, for r = top / bottom."""
    return deviance((top - bottom) / bottom, np.log(top) - np.log(bottom))


def count_deviance(own: Values, other: Values, gap: Values) -> Values:
    """own log(own / other) + gap, where gap = other - own."""
    far = gap + own * (np.log(own) - np.log(other))
    return np.where(np.abs(gap) < own / 2, -own * log1pmx(np.asarray(gap / own)), far)


def rounded_once(formula: Callable[..., Fraction], *values: Values) -> Values:
    """A rational formula with one rounding, for differences of products."""
    return np.vectorize(lambda *each: float(min(formula(*map(Fraction, each)), _LARGEST)), otypes=[float])(
        *values
    )


def shape_divergence(own: Values, other: Values) -> Values:
    """Between gamma laws of one mean: the integral of (other - t) (trigamma(t) - 1 / t) from own to other."""
    excess = (other - own) / own
    length = np.where(np.abs(excess) < 0.5, np.log1p(excess), np.log(other) - np.log(own))
    panels = int(np.max(np.abs(length), initial=0.0) // 6) + 1
    shares = ((np.arange(panels)[:, None] + (_NODES + 1) / 2) / panels).ravel()
    t = np.exp(np.log(own)[..., None] + length[..., None] * shares)
    series = 0.5 + np.polyval([5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6], t**-2.0) / t
    curvature = np.where(t > 30, series, t * t * special.polygamma(1, t + 1) + 1 - t)
    terms = np.expm1(length[..., None] * (1 - shares)) * curvature
    return length * (terms @ np.tile(_WEIGHTS, panels)) / (2 * panels)


def gamma_divergence(shape: Values, other_shape: Values, mean_ratio: Values) -> Values:
    """Between gamma laws whose means are in the ratio `mean_ratio` to 1."""
    return other_shape * ratio_deviance(mean_ratio) + shape_divergence(shape, other_shape)
