"""Many quantiles of a mixture of whole densities, by Newton's method on the laws' own formulas."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from measurekit.pieces.cumulative import total
from measurekit.pieces.direct import Direct, direct_of
from measurekit.pieces.piece import Pieces
from measurekit.pieces.weight import ONE
from measurekit.sets.matching import EPSILON

_MOST_LAWS = 32
_MOST_STEPS = 8
# Each law's quantiles at these levels, from both ends, bracket the answers.
_LEVELS = np.r_[np.geomspace(1e-16, 0.02, 48, endpoint=False), np.linspace(0.02, 0.5, 25)]
# Between laws far apart, the tails that place a quantile are lost in the rounding of the whole weights.
_FAINT = 1e-3


def _unknown(x: np.ndarray) -> np.ndarray:
    return np.full(x.shape, np.nan)


class Blend(NamedTuple):
    laws: list[Direct]
    weights: np.ndarray
    grid: np.ndarray

    def quantile(self, level: np.ndarray, upper: bool, general: Callable[..., np.ndarray]) -> np.ndarray:
        """`general` answers wherever the method does not settle on a well-placed root."""
        x = _unknown(level)
        for is_far, chosen in ((False, level <= 0.5), (True, level > 0.5)):
            x[chosen] = self._solved(1 - level[chosen] if is_far else level[chosen], upper != is_far)
        if (rest := np.isnan(x)).any():
            x[rest] = general(level[rest])
        return x

    def _each(self, query: str, x: np.ndarray) -> np.ndarray:
        """A row for each law."""
        rows = np.empty((len(self.laws), x.size))
        for row, law in zip(rows, self.laws, strict=True):
            inside = (law.lo < x) & (x < law.hi)
            row[:] = x >= law.hi if query == "cdf" else x <= law.lo if query == "sf" else 0.0
            row[inside] = law.on_arrays(query, _unknown)(x[inside])
        return rows

    def _solved(self, mass: np.ndarray, from_above: bool) -> np.ndarray:
        """The points with this mass on one side, or NaN."""
        query, sign = ("sf", -1) if from_above else ("cdf", 1)
        grid, found = self.grid[::sign], _unknown(mass)
        logs, target = np.log(self.weights @ self._each(query, grid)), np.log(mass)
        if not (usable := np.isfinite(logs)).any():
            return found
        grid, logs = grid[usable], np.maximum.accumulate(logs[usable])
        places = np.flatnonzero((logs[0] < target) & (target < logs[-1]))
        x = np.interp(target[places], logs, grid)
        for _ in range(_MOST_STEPS):
            if not places.size:
                break
            tails, density = self._each(query, x), self.weights @ self._each("pdf", x)
            tail = self.weights @ tails
            miss, slope = np.log1p((tail - mass[places]) / mass[places]), density / tail
            moved = x - sign * miss / slope
            # One more step from this near leaves only rounding.
            is_near = np.abs(miss) <= np.minimum(64 * EPSILON * (1 + np.abs(x) * slope), 1e-9)
            is_placed = self.weights @ np.minimum(tails, 1 - tails) > _FAINT * tail
            found[places[is_near & is_placed]] = moved[is_near & is_placed]
            going = ~is_near & np.isfinite(moved)
            places, x = places[going], np.clip(moved[going], self.grid[0], self.grid[-1])
        # At the far edge of a gap, the quantile is the near one.
        before = found - 1e-9 * np.maximum(np.abs(found), np.abs(found - np.median(self.grid)))
        return np.where(self.weights @ self._each("pdf", before) > 0, found, np.nan)


def blend_of(pieces: Pieces) -> Blend | None:
    """None unless there are several pieces, each a whole named density with formulas for its tails."""
    if not 1 < len(pieces) <= _MOST_LAWS:
        return None
    laws, points = [], []
    for piece in pieces:
        law = direct_of([replace(piece, weight=ONE)])
        if law is None or law.discrete or not hasattr(law.law, "from_parameters"):
            return None
        laws.append(law)
        points += [law.on_arrays(query, _unknown)(_LEVELS) for query in ("quantile", "isf")]
    grid = np.unique(points)
    if not (grid := grid[np.isfinite(grid)]).size:
        return None
    return Blend(laws, np.array([(piece.total / total(pieces)).value for piece in pieces]), grid)
