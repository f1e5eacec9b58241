"""A mixture of a few densities as one law, whose quantiles are found by Newton's method."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from measurekit._threads import cached_property
from measurekit.numerics.special.elementwise import fill, patch
from measurekit.pieces.direct import Direct, direct_of_stretch
from measurekit.pieces.piece import Pieces
from measurekit.pieces.stretch import Stretch
from measurekit.sets.matching import EPSILON

_MOST_LAWS = 32
_MOST_STEPS = 8
# Each law's quantiles at these levels, from both ends, bracket the answers.
_LEVELS = np.r_[np.geomspace(1e-16, 0.02, 48, endpoint=False), np.linspace(0.02, 0.5, 25)]
# Between laws far apart, the tails that place a quantile are lost in the rounding of the whole weights.
_FAINT = 1e-3
_LEAST = 1e-290


@dataclass(frozen=True, eq=False)
class Blend:
    """Its formulas give NaN where they underflow, or do not settle on a well-placed root."""

    laws: list[Direct]
    weights: list[float]
    has_cuts: bool

    def log_density(self, x: Any) -> Any:
        return self._log("pdf", x)

    def exact_cdf(self, x: Any) -> Any:
        return self._tail("cdf", "sf", x)

    def exact_sf(self, x: Any) -> Any:
        return self._tail("sf", "cdf", x)

    def exact_logcdf(self, x: Any) -> Any:
        return self._log("cdf", x)

    def exact_logsf(self, x: Any) -> Any:
        return self._log("sf", x)

    def exact_quantile(self, p: Any) -> Any:
        return self._solved(np.atleast_1d(p), from_above=False).reshape(np.shape(p))

    def exact_isf(self, p: Any) -> Any:
        return self._solved(np.atleast_1d(p), from_above=True).reshape(np.shape(p))

    def _each(self, query: str, x: Any) -> list[Any]:
        """Each law's values. A density is NaN at an end of its support, where the side matters."""
        rows = []
        for law in self.laws:
            row = law.at_points(query, x)
            if law.lo > -np.inf:
                row = fill(row, x < law.lo if query == "pdf" else x <= law.lo, float(query == "sf"))
            if law.hi < np.inf:
                row = fill(row, x > law.hi if query == "pdf" else x >= law.hi, float(query == "cdf"))
            rows.append(row)
        return rows

    def _mixed(self, rows: list[Any]) -> Any:
        total = self.weights[0] * rows[0]
        for weight, row in zip(self.weights[1:], rows[1:], strict=True):
            total += weight * row
        return total

    def _log(self, query: str, x: Any) -> Any:
        total = self._mixed(self._each(query, x))
        return fill(np.log(total), total < _LEAST, np.nan)

    def _tail(self, query: str, other: str, x: Any) -> Any:
        """Only the other side knows when all the mass is in."""
        total = self._mixed(self._each(query, x))
        return patch(total, total > 1 - 1e-9, lambda far: 1 - self._mixed(self._each(other, far)), x)

    @cached_property
    def _grid(self) -> np.ndarray:
        grid = np.unique(
            [law.at_points(query, _LEVELS) for law in self.laws for query in ("quantile", "isf")]
        )
        return grid[np.isfinite(grid)]

    def _solved(self, mass: np.ndarray, from_above: bool) -> np.ndarray:
        """The points with this mass on one side."""
        query, sign = ("sf", -1) if from_above else ("cdf", 1)
        grid, found = self._grid[::sign], np.full(mass.shape, np.nan)
        logs, target = self._log(query, grid), np.log(mass)
        if not (usable := np.isfinite(logs)).any():
            return found
        grid, logs = grid[usable], np.maximum.accumulate(logs[usable])
        places = np.flatnonzero((logs[0] < target) & (target < logs[-1]))
        x = np.interp(target[places], logs, grid)
        for _ in range(_MOST_STEPS):
            if not places.size:
                break
            tails, density = self._each(query, x), self._mixed(self._each("pdf", x))
            tail = self._mixed(tails)
            miss, slope = np.log1p((tail - mass[places]) / mass[places]), density / tail
            moved = x - sign * miss / slope
            # One more step from this near leaves only rounding.
            is_near = np.abs(miss) <= np.minimum(64 * EPSILON * (1 + np.abs(x) * slope), 1e-9)
            if is_near.any():
                is_placed = self._mixed([np.minimum(each, 1 - each) for each in tails]) > _FAINT * tail
                found[places[is_near & is_placed]] = moved[is_near & is_placed]
            going = ~is_near & np.isfinite(moved)
            places, x = places[going], moved[going].clip(self._grid[0], self._grid[-1])
        # At the far edge of a gap, the quantile is the near one.
        before = found - 1e-9 * np.maximum(np.abs(found), np.abs(found - self._grid[self._grid.size // 2]))
        return np.where(self._mixed(self._each("pdf", before)) > 0, found, np.nan)


def blend_of(pieces: Pieces) -> Direct | None:
    """None unless there are several pieces of mass 1 in all, each a named density with tails."""
    if not 1 < len(pieces) <= _MOST_LAWS:
        return None
    laws, has_cuts = [], False
    for piece in pieces:
        if type(piece) is not Stretch or not hasattr(piece.law, "from_parameters") or piece.weight.error:
            return None
        if (law := direct_of_stretch(piece)) is None:
            return None
        laws.append(law)
        has_cuts |= any(piece.cut)
    weights = [float(piece.total.value) for piece in pieces]
    if not (abs(sum(weights) - 1) <= 16 * EPSILON and min(weights) > 1e-15):
        return None
    lo, hi = min([law.lo for law in laws]), max([law.hi for law in laws])
    return Direct(Blend(laws, weights, has_cuts), (), lo, hi, False)
