"""A density next to an end that an affine map took to 0, where the point has more digits than its u.

The law is asked only at floats of u, whose distances from the end are exact. Between two of them, and from
the end to the first, its density is taken to be a power of the distance, or a lognormal's where that
power is seen to change.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import special

from measurekit.expr import Value, is_traced
from measurekit.numerics.special.elementwise import any_true, patch, select
from measurekit.numerics.special.logspace import log_diff_exp
from measurekit.sets import WHOLE_NUMBERS

if TYPE_CHECKING:
    from measurekit.pieces.stretch import Stretch

NEAR = 1e-4
"""Within this share of the shift, the rounding of u shows in 12 digits of the distance."""
_FIRST_SPAN = 16.0  # in floats: the power in the first cell is used far below it, so needs a longer base
_FINE = 1e6  # this many floats from the end, a cell is too short to show a change of power
_LEAST_BEND = 1e-3  # less may be noise, or a term that dies away towards the end
_MOST_STEPS = 12


class MovedEnd(NamedTuple):
    """Distances are those of points from 0. Densities and masses leave out the piece's weight."""

    piece: Stretch
    side: Any
    """The sign of the piece's points."""
    end: Any
    spacing: Any
    """The step from one float of u to the next, away from the `end`."""
    reach: Any
    """The distance within which it is needed."""

    @staticmethod
    def of(piece: Stretch, *points: Value, counts_zero: bool = False) -> MovedEnd | None:
        """None unless one of the points is that near such an end."""
        frame = piece.frame
        if frame is WHOLE_NUMBERS or piece.is_bent or piece.is_traced or is_traced(*points):
            return None
        if not any_true(has_end := (piece.lo == 0) | (piece.hi == 0)):
            return None
        reach = NEAR * abs(frame.origin) * has_end
        if not any(any_true((abs(x) < reach) & (counts_zero | (x != 0))) for x in points):
            return None
        side = np.where(piece.lo == 0, 1.0, -1.0)[()]
        inward = side * np.sign(frame.step)
        end = select(inward > 0, piece.start, piece.stop)
        spacing = np.spacing(np.abs(end))
        has_room = piece.stop - piece.start > 4 * _FIRST_SPAN * spacing
        return MovedEnd(
            piece, side, end, inward * spacing, np.minimum(reach, (piece.hi - piece.lo) / 2) * has_room
        )

    @property
    def _cell(self) -> Any:
        return np.abs(self.spacing * self.piece.frame.step)

    def _is_near(self, distance: Any) -> Any:
        return (distance > 0) & (distance < self.reach)

    def _mended(self, rough: Any, chosen: Any, function: Any, *arguments: Any) -> Any:
        """`rough`, with the function's values where they are `chosen` and it has any."""
        if self.piece.is_plain:
            found = patch(np.full(np.shape(chosen), np.nan), chosen, function, *arguments)
        else:
            found = np.where(chosen, function(*arguments), np.nan)
        return np.where(np.isnan(found), rough, found)[()]

    def _at_float(self, index: Any) -> Any:
        return self.piece.law_density(self.end + index * self.spacing)

    def _bend(self, first: Any) -> Any:
        """How fast the power falls with the log of the distance, from the float with this index."""
        is_seen = (first < _FINE) & (first * self._cell * _FIRST_SPAN**2 < self.reach)
        if not any_true(is_seen):
            return 0.0
        near, middle, far = (self._at_float(np.where(is_seen, first * _FIRST_SPAN**k, 1.0)) for k in range(3))
        bend = (2 * middle - near - far) / np.log(_FIRST_SPAN) ** 2
        return np.where((bend > _LEAST_BEND) & (bend < np.inf), bend, 0.0)

    def _power_law(self, distance: Any, cell: Any) -> tuple[Any, Any, Any]:
        """The log-density at a distance in the cell with this index, its power there, and its `_bend`."""
        first, span = np.maximum(cell, 1.0), np.where(cell > 0, 1.0, _FIRST_SPAN)
        near, length, bend = self._at_float(first), np.log1p(span / first), self._bend(first)
        chord, t = (self._at_float(first + span) - near) / length, np.log(distance / (first * self._cell))
        log = near + t * (chord + bend * (length - t) / 2)
        return log - self.piece.frame.log_slope_at(0.0), chord + bend * (length / 2 - t), bend

    def _log_density(self, distance: Any) -> Any:
        return self._power_law(distance, np.floor(distance / self._cell))[0]

    def log_density(self, x: Any, rough: Any) -> Any:
        return self._mended(rough, self._is_near(self.side * x), self._log_density, self.side * x)

    def _log_in_cell(self, near: Any, far: Any, cell: Any) -> Any:
        log, power, bend = self._power_law(far, cell)
        length = np.log1p((far - near) / near)
        whole = 1 / np.maximum(power + 1, 0.0)
        share = np.where(length < np.inf, length * special.exprel(-(power + 1) * length), whole)
        log_share = np.log(share)
        if any_true(is_bent := (bend > 0) & (length > NEAR)):
            root = np.sqrt(bend)
            score = -(power + 1) / root
            mass = log_diff_exp(special.log_ndtr(score), special.log_ndtr(score - root * length))
            mass = mass + (score**2 + np.log(2 * np.pi / bend)) / 2
            log_share = np.where(is_bent, mass, log_share)
        return np.where(near < far, log + np.log(far) + log_share, -np.inf)

    def _log_mass(self, near: Any, far: Any) -> Any:
        """The law's own mass on the whole cells between two distances, and the parts of cells beside them."""
        piece, cell = self.piece, self._cell
        first, last = np.ceil(near / cell), np.floor(far / cell)
        ends = [np.clip(self.end + k * self.spacing, piece.start, piece.stop) for k in (first, last)]
        start, stop = np.minimum(*ends), np.maximum(*ends)
        inner = np.where((first < last) & (start < stop), piece.law_mass(start, stop).log, -np.inf)
        before = self._log_in_cell(near, np.minimum(first * cell, far), first - 1)
        after = self._log_in_cell(last * cell, np.where((first <= last) & (far < self.reach), far, 0.0), last)
        return np.logaddexp(inner, np.logaddexp(before, after))

    def log_mass(self, lo: Any, hi: Any) -> Any:
        """NaN for the windows that have no end near 0."""
        ends = self.side * lo, self.side * hi
        near, far = np.maximum(np.minimum(*ends), 0.0) + 0.0, np.maximum(*ends)
        chosen = (self._is_near(near) | self._is_near(far)) & (lo < hi)
        return self._mended(np.nan, chosen, self._log_mass, near, far)

    def quantile(self, rough: Any, log_below: Any, log_above: Any) -> Any:
        """NaN where Newton's steps, in the logs of the distance and of the mass up to it, do not settle."""
        sought = np.where(self.side > 0, log_below, log_above) + self.piece.unweighted_total().log
        # With most of the mass nearer than that, the other tail has the digits.
        is_first = np.where(self.side > 0, log_below, log_above) < np.log1p(-NEAR)
        chosen = (np.abs(rough) < self.reach) & (sought > -np.inf)
        found = self._mended(np.nan, chosen & is_first, self._distance, np.abs(rough), sought)
        return np.where(chosen, self.side * found, rough)[()]

    def _distance(self, rough: Any, sought: Any) -> Any:
        distance = np.maximum(rough, self._cell)
        for _ in range(_MOST_STEPS):
            reached = self._log_mass(0.0 * distance, distance)
            step = (sought - reached) * np.exp(reached - self._log_density(distance) - np.log(distance))
            step = np.where(distance > 0, step, 0.0)
            distance = distance * np.exp(step)
            if not any_true(np.abs(step) > 1e-7):
                break
        return np.where(np.abs(step) <= 1e-7, distance, np.nan)


def split_near_end(piece: Stretch, lo: Value, hi: Value) -> list[tuple[Value, Value]]:
    """The window, in two if it is cut so near a moved end that the first part must be held in points."""
    if not (isinstance(lo, float) and isinstance(hi, float) and (end := MovedEnd.of(piece, lo, hi))):
        return [(lo, hi)]
    seam = float(end.side * end.reach * NEAR / 2)
    return [(lo, seam), (seam, hi)] if lo < seam < hi and (lo > 0 or hi < 0) else [(lo, hi)]
