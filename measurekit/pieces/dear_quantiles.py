"""A few quantiles of a sum of pieces in which each probability takes a quadrature of its own.

A search closes in on the last float, far below what a quadrature can tell. Newton's method stops in time.
"""

import contextlib

import numpy as np

from measurekit.errors import MeasureError
from measurekit.pieces.cumulative import share, total
from measurekit.pieces.density import local
from measurekit.pieces.piece import Pieces

_MOST_LEVELS = 5
_PILOT = 4000
_FARTHEST_LEVEL = np.log(1e-3)
_MOST_STEPS = 6
_SETTLED = 1e-8


def quantile_by_newton(pieces: Pieces, log_below: np.ndarray, log_above: np.ndarray) -> np.ndarray:
    """The points with these shares of the mass on their sides, or NaN."""
    found, least = np.full(len(log_below), np.nan), np.minimum(log_below, log_above)
    if len(found) > _MOST_LEVELS or any(each.batch_shape for each in pieces):
        return found
    rng, whole = np.random.default_rng(0), total(pieces)
    with contextlib.suppress(MeasureError):
        draws = np.concatenate([each.draw(rng, (_PILOT,)) for each in pieces])
        weights = np.repeat([(each.total / whole).value for each in pieces], _PILOT)
        for at in np.flatnonzero(least > _FARTHEST_LEVEL):
            levels = np.exp(log_below[at]) + np.exp(least[at]) * np.array([-0.5, 0.0, 0.5])
            first, x, last = np.quantile(draws, levels, weights=weights, method="inverted_cdf")
            found[at] = _newton(pieces, x, (first, last), least[at], bool(log_above[at] < log_below[at]))
    return found


def _newton(pieces: Pieces, x: float, ends: tuple[float, float], target: float, upper: bool) -> float:
    """NaN unless both the level and the point settle, which they do not beside an atom or in a gap."""
    for _ in range(_MOST_STEPS):
        dimension, log_density = local(pieces, np.float64(x))
        if dimension != 1 or not np.isfinite(log_density):
            break
        log = share(pieces, x, upper).log
        step = (log - target if upper else target - log) * np.exp(log - log_density)
        x += step
        if not ends[0] <= x <= ends[1]:
            break
        if abs(log - target) < _SETTLED and abs(step) < 100 * _SETTLED * (ends[1] - ends[0]):
            return x
    return np.nan
