"""Drawing a marginal whose density takes a quadrature at every point, and its quantiles hundreds."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline

from measurekit.charts.variable_laws import _FromChart
from measurekit.pieces.line import Line

Function = Callable[[np.ndarray], np.ndarray]

_PILOT = 10_000
_ROUNDS = 4
_CLOSE = 1e-3


def pilot_draws(piece: Line) -> np.ndarray | None:
    """Draws that are enough to choose a range by, if the piece is such a marginal."""
    if not isinstance(piece.law, _FromChart) or any(piece.cut):
        return None
    return np.asarray(piece.draw(np.random.default_rng(0), (_PILOT,)), dtype=float)


def interpolated(log_density: Function, x: np.ndarray) -> Function:
    """A spline through `x` and more points. Where it fails its check at a midpoint, the function itself."""
    logs = log_density(x)
    if (finite := np.isfinite(logs)).sum() < 4:
        return log_density
    x, logs = x[finite], logs[finite]
    start, length = x[0], x[-1] - x[0]
    usual = np.quantile(logs, 0.8)
    doubtful = np.ones(len(x) - 1, dtype=bool)
    for _ in range(_ROUNDS):
        cells = np.flatnonzero(doubtful)
        if not len(cells):
            break
        middles = x[cells] / 2 + x[cells + 1] / 2
        guesses = CubicSpline((x - start) / length, logs)((middles - start) / length)
        found = log_density(middles)
        scale = np.maximum(found, usual)
        doubtful[cells] = ~(np.abs(np.exp(guesses - scale) - np.exp(found - scale)) < _CLOSE)
        kept = np.isfinite(found) & (x[cells] < middles) & (middles < x[cells + 1])
        x, logs, doubtful = (
            np.insert(old, cells[kept] + 1, new[kept])
            for old, new in ((x, middles), (logs, found), (doubtful, doubtful[cells]))
        )
    spline, is_direct = CubicSpline((x - start) / length, logs), np.r_[True, doubtful, True]

    def either(at: np.ndarray) -> np.ndarray:
        values, direct = spline((at - start) / length), is_direct[np.searchsorted(x, at)]
        if direct.any():
            values[direct] = log_density(at[direct])
        return values

    return either
