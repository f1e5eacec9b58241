"""The beta law at a point given by the logs of its distances from 0 and 1, which may underflow."""

import numpy as np

from measurekit.numerics.special.elementwise import Values, as_floats, patch, select
from measurekit.numerics.special.incomplete_beta import log_beta_cdf
from measurekit.numerics.special.log_densities import log_beta_density
from measurekit.numerics.special.log_gamma import log_beta
from measurekit.numerics.special.logspace import log_diff_exp, times_log

_FAINT = -600.0
_NARROW = 1e-2
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)


def _point(log_x: Values, log_y: Values) -> tuple[Values, Values]:
    """The smaller distance is trusted."""
    smaller = np.exp(np.minimum(np.minimum(log_x, log_y), 0.0))
    is_low, larger = log_x < log_y, 1 - smaller
    return select(is_low, smaller, larger), select(is_low, larger, smaller)


def log_rank_density(a: Values, b: Values, log_x: Values, log_y: Values) -> Values:
    a, b, log_x, log_y = as_floats(a, b, log_x, log_y)
    inside = log_beta_density(*_point(log_x, log_y), a, b)
    return patch(inside, np.minimum(log_x, log_y) < _FAINT, _log_faint_density, a, b, log_x, log_y)


def _log_faint_density(a: Values, b: Values, log_x: Values, log_y: Values) -> Values:
    return times_log(select(log_x < log_y, a, b) - 1, np.minimum(log_x, log_y)) - log_beta(a, b)


def log_rank_cdf(a: Values, b: Values, log_x: Values, log_y: Values) -> Values:
    a, b, log_x, log_y = as_floats(a, b, log_x, log_y)
    inside = log_beta_cdf(a, b, *_point(log_x, log_y))
    return patch(inside, log_x < _FAINT, lambda a, b, log: a * log - np.log(a) - log_beta(a, b), a, b, log_x)


def log_rank_mass(a: Values, b: Values, below: Values, width: Values, above: Values) -> Values:
    """The log mass of an interval, from the logs of the lengths before it, of it and after it."""
    a, b, below, width, above = np.broadcast_arrays(a, b, below, width, above)
    start, stop = (below, np.logaddexp(width, above)), (np.logaddexp(below, width), above)
    lower = log_rank_cdf(a, b, *stop), log_rank_cdf(a, b, *start)
    upper = log_rank_cdf(b, a, *start[::-1]), log_rank_cdf(b, a, *stop[::-1])
    whole, part = np.where(lower[0] < upper[0], lower, upper)
    # Where the difference would cancel, the density is nearly flat.
    shares = ((1 + _NODES) / 2).reshape(-1, *[1] * a.ndim)
    points = np.logaddexp(below, width + np.log(shares)), np.logaddexp(above, width + np.log1p(-shares))
    terms = log_rank_density(a, b, *points) + np.log(_WEIGHTS / 2).reshape(shares.shape)
    direct = np.logaddexp.reduce(terms, axis=0) + width
    return np.where(whole - part < _NARROW, direct, log_diff_exp(whole, part))[()]
