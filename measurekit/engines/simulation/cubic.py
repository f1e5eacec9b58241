"""Weigh draws by a cubic, where many rows make a log-density both dear and almost quadratic."""

from __future__ import annotations

import itertools
import math

import numpy as np

from measurekit.engines.simulation.draws import Effort
from measurekit.engines.simulation.peaks import Height, Peak
from measurekit.engines.simulation.rows import DEAR_ROWS
from measurekit.engines.simulation.target import Target
from measurekit.expr import Expr, Program, Value, rewrite
from measurekit.numerics.quadrature.panels import Floats

_MOST_TERMS = 600
_MARGINS = 5.0, 2.5
"""In standard deviations past the typical draw. Beyond it the rows are summed. The second is a fallback."""
_SHARE_OF_ERROR = 0.1
_AT_ONCE = 1024


def _without_rows(old: Expr, args: list[Value]) -> Value:
    return 0.0 if not old.shape and any(arg.size >= DEAR_ROWS for arg in old.args) else None


class _Cubic:
    """Only the sums over rows are fitted. The rest, which may have any sharp feature, stays exact."""

    def __init__(self, target: Target, rest: Value, peak: Peak, radius: float) -> None:
        self._target, self._peak = target, peak
        self._rest = Program([rest, target.barrier], target.coordinates)
        self._radius = radius
        self._factors = np.array(list(itertools.combinations_with_replacement(range(len(peak.point) + 1), 3)))

    def _terms(self, ball: Floats) -> Floats:
        return np.column_stack([np.ones(len(ball)), ball])[:, self._factors].prod(axis=2)

    def fit(self, rng: np.random.Generator) -> float:
        """The largest error at a point that is left out of the fit. It is NaN next to a barrier."""
        ball = rng.normal(size=(2 * len(self._factors) + 32, len(self._peak.point)))
        ball *= np.sqrt(rng.random((len(ball), 1))) / np.linalg.norm(ball, axis=1, keepdims=True)
        points = self._peak.point + self._radius * ball @ self._peak.frame.T
        logs = self._target.log_density(points) - self._rest.first(*points.T)
        basis, triangle = np.linalg.qr(self._terms(ball))
        self._level = logs[0]
        shares = (logs - self._level) @ basis
        self._coefficients = np.linalg.solve(triangle, shares)
        return float(np.max(np.abs(logs - self._level - basis @ shares) / (1 - np.sum(basis**2, axis=1))))

    def __call__(self, points: Floats) -> Floats:
        ball = np.linalg.solve(self._radius * self._peak.frame, (points - self._peak.point).T).T
        rest, allowed = self._rest(*points.T)
        blocks = np.array_split(ball, len(ball) // _AT_ONCE + 1)
        logs = rest + self._level + np.concatenate([self._terms(x) @ self._coefficients for x in blocks])
        is_fitted = allowed & np.isfinite(logs) & (np.linalg.norm(ball, axis=1) < 1)
        logs[~is_fitted] = self._target.log_density(points[~is_fitted])
        return logs


def weigher(target: Target, peaks: list[Peak], effort: Effort) -> Height:
    """The target's log-density, to within a small share of the error of simulation."""
    is_simple = len(peaks) == 1 and peaks[0].converged and not target.is_counted
    if is_simple and math.comb(len(target.variables) + 3, 3) <= _MOST_TERMS:
        rest = rewrite(target.smooth_log, _without_rows)
        if rest is not target.smooth_log:
            radii = math.sqrt(len(target.variables)) + np.array(_MARGINS)
            allowed = _SHARE_OF_ERROR / math.sqrt(effort.ess)
            for radius in radii:
                cubic = _Cubic(target, rest, peaks[0], radius)
                if (error := cubic.fit(effort.generator(11))) < allowed:
                    return cubic
                # A cubic's error goes as the fourth power of its reach.
                if not error * (radii[-1] / radius) ** 4 < allowed:
                    break
    return target.log_density
