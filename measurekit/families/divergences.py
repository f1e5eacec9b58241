"""Kullback-Leibler divergences within a family, written as sums of terms that cannot cancel.

Importing this module gives each family below its `exact_kl(*own parameters, *other parameters)`.
"""

from collections.abc import Callable
from fractions import Fraction

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from measurekit.expr import Value
from measurekit.families import continuous, discrete
from measurekit.numerics.logspace import log1pmx
from measurekit.pieces.information import exp_excess

_NODES, _WEIGHTS = legendre.leggauss(24)
_LARGEST = Fraction(np.finfo(float).max)


def _kl_of(*families: type) -> Callable[[Callable[..., Value]], Callable[..., Value]]:
    def register(formula: Callable[..., Value]) -> Callable[..., Value]:
        for family in families:
            type.__setattr__(family, "exact_kl", staticmethod(formula))
        return formula

    return register


def _deviance(excess: Value, log_ratio: Value) -> Value:
    """r - 1 - log r, from r - 1 and log r."""
    return np.where(np.abs(excess) < 0.5, -log1pmx(np.asarray(excess)), excess - log_ratio)


def _ratio_deviance(a: Value, b: Value) -> Value:
    return _deviance((a - b) / b, np.log(a) - np.log(b))


def _count_deviance(own: Value, other: Value, gap: Value) -> Value:
    """own log(own / other) + gap, where gap = other - own."""
    far = gap + own * (np.log(own) - np.log(other))
    return np.where(np.abs(gap) < own / 2, -own * log1pmx(np.asarray(gap / own)), far)


def _exactly(formula: Callable[..., Fraction], *values: Value) -> Value:
    """A rational formula with one rounding, for differences of products."""
    return np.vectorize(lambda *each: float(min(formula(*map(Fraction, each)), _LARGEST)), otypes=[float])(
        *values
    )


def _shape_divergence(own: Value, other: Value) -> Value:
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


@_kl_of(continuous.Normal, continuous.LogNormal)
def _normal(mean: Value, sd: Value, other_mean: Value, other_sd: Value) -> Value:
    squares = np.square((sd - other_sd) / other_sd) + np.square((mean - other_mean) / other_sd)
    return _ratio_deviance(sd, other_sd) + squares / 2


@_kl_of(continuous.Exponential)
def _exponential(rate: Value, other_rate: Value) -> Value:
    return _ratio_deviance(other_rate, rate)


@_kl_of(continuous.Gamma)
def _gamma(shape: Value, rate: Value, other_shape: Value, other_rate: Value) -> Value:
    excess = _exactly(lambda a, b, c, d: a * d / (b * c) - 1, shape, rate, other_shape, other_rate)
    log_ratio = np.log(shape) - np.log(other_shape) + (np.log(other_rate) - np.log(rate))
    return other_shape * _deviance(excess, log_ratio) + _shape_divergence(shape, other_shape)


@_kl_of(continuous.Beta)
def _beta(a: Value, b: Value, other_a: Value, other_b: Value) -> Value:
    size, other_size = a + b, other_a + other_b
    gap = _exactly(lambda a, b, c, d: (a * d - b * c) / (a + b), a, b, other_a, other_b)
    means = _count_deviance(other_a, a / size * other_size, gap)
    means = means + _count_deviance(other_b, b / size * other_size, -gap)
    shapes = (
        _shape_divergence(a, other_a) + _shape_divergence(b, other_b) - _shape_divergence(size, other_size)
    )
    return means + shapes


@_kl_of(continuous.Uniform)
def _uniform(lo: Value, hi: Value, other_lo: Value, other_hi: Value) -> Value:
    excess = ((lo - other_lo) + (other_hi - hi)) / (hi - lo)
    log_ratio = np.where(excess < np.inf, np.log1p(excess), np.log(other_hi - other_lo) - np.log(hi - lo))
    return np.where((other_lo <= lo) & (hi <= other_hi), log_ratio, np.inf)


@_kl_of(continuous.Laplace)
def _laplace(loc: Value, scale: Value, other_loc: Value, other_scale: Value) -> Value:
    apart = exp_excess(-np.abs(loc - other_loc) / scale)
    return _ratio_deviance(scale, other_scale) + scale / other_scale * apart


@_kl_of(continuous.Cauchy)
def _cauchy(loc: Value, scale: Value, other_loc: Value, other_scale: Value) -> Value:
    distance = np.hypot(loc - other_loc, scale - other_scale) / (2 * np.sqrt(scale) * np.sqrt(other_scale))
    return np.where(distance < 1e100, np.log1p(np.square(distance)), 2 * np.log(distance))


@_kl_of(discrete.Poisson)
def _poisson(rate: Value, other_rate: Value) -> Value:
    return _count_deviance(rate, other_rate, other_rate - rate)


@_kl_of(discrete.Binomial)
def _binomial(*parameters: Value) -> Value:
    n, p, q, _, _, other_n, other_p, other_q, _, _ = parameters
    if np.any((n != other_n) | (np.minimum(p * q, other_p * other_q) < 1e-300)):
        return None
    gap = np.where(p < q, other_p - p, q - other_q)
    return n * (_count_deviance(p, other_p, gap) + _count_deviance(q, other_q, -gap))
