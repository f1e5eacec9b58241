"""The smallest set with a given probability: atoms first, then the highest density.

Of ties, the least points.
"""

import numpy as np

from measurekit.errors import UnsupportedError
from measurekit.numerics.roots import first_reaching
from measurekit.pieces.cumulative import total
from measurekit.pieces.level_sets import LevelSets
from measurekit.pieces.overlay import as_probability, overlay
from measurekit.pieces.piece import Pieces
from measurekit.pieces.quantiles import quantile
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import running_sums
from measurekit.sets import Cells, Empty, Interval, Points, Set, Window, set_of, union

# Masses and heights this close, relatively, differ by rounding alone.
_TIE = 1e-13
_LEAST_LEFT_OUT = 1e-5


def highest_density_set(pieces: Pieces, level: float) -> Set:
    """For plain pieces on the line, or atoms anywhere."""
    if 1 - level >= _LEAST_LEFT_OUT:
        pieces = [piece.in_bulk() if isinstance(piece, Stretch) else piece for piece in pieces]
    pieces = as_probability(pieces)
    chosen: Set = Empty
    needed, spare = level, 1 - level
    for dimension in (0, 1):
        layer = [piece for piece in pieces if piece.dimension == dimension]
        if not layer or needed <= _TIE * level:
            continue
        left_out = spare - float(
            total([piece for piece in pieces if piece.dimension and not dimension]).value
        )
        if left_out > _TIE * spare:
            return chosen | _Layer(layer).highest(needed, left_out)
        chosen |= union(piece.carrier() for piece in layer)
        needed = needed - float(total(layer).value) if spare else 1.0
    return chosen


class _Layer:
    """Pieces of one dimension."""

    def __init__(self, pieces: Pieces) -> None:
        self.pieces = pieces
        self.points, self.errors, (self.logs,), segments = overlay(pieces)
        self.curves = [LevelSets(segment, segment.log_density()) for segment in segments]

    def highest(self, needed: float, left_out: float) -> Set:
        if not self.curves:
            return self._heaviest_points(needed, left_out)
        # The smaller of the two masses is the one that is known relatively.
        inside = needed < left_out
        sign, target = (1.0, needed) if inside else (-1.0, left_out)
        slack = _TIE * target * self.curves[0].segment.discrete
        heights = np.concatenate([self.logs, *[curve.values for curve in self.curves]])
        if not np.isfinite(heights).any():
            raise UnsupportedError("The law lies beyond the range of floats. Take logs, or change the units.")
        depth = first_reaching(
            lambda depth: sign * self._mass(-float(depth), inside),
            sign * target - slack,
            -np.inf,
            np.inf,
            guess=-np.median(heights[np.isfinite(heights)]),
        )
        threshold = -float(depth)
        if abs(self._mass(threshold, inside) - target) <= 1e3 * _TIE * target:
            return self._region(threshold)
        margin = _TIE * max(1.0, abs(threshold))
        if inside and not self.curves[0].segment.discrete and not self._is_flat(threshold, margin):
            return self._shrunk(threshold - margin, target)
        higher = self._region(threshold + margin)
        missing = sign * (target - self._mass(threshold + margin, inside)) - slack
        return higher | self._least_points(self._region(threshold - margin) - higher, missing)

    def _is_flat(self, threshold: float, margin: float) -> bool:
        """A band of heights holds a plateau if widening it adds little mass."""
        narrow, wide = (
            self._mass(threshold - each, True) - self._mass(threshold + each, True)
            for each in (margin, 1e4 * margin)
        )
        return wide < 1.5 * narrow

    def _shrunk(self, threshold: float, mass: float) -> Set:
        """Next to a peak, rounding hides the density's fall, so intervals are scaled to their mass."""
        excess = 1 - mass / self._mass(threshold, True)
        ends = {curve.segment.frame.point(u)[0] for curve in self.curves for u in curve.knots[[0, -1]]}
        parts = []
        for lo, hi in self._region(threshold).intervals:
            left = 0.0 if lo in ends else 1.0 if hi in ends else 0.5
            cut = excess * (hi - lo)
            start = lo + left * cut
            parts.append(Interval(start, max(start, hi - (1 - left) * cut)))
        return union(parts)

    def _heaviest_points(self, needed: float, left_out: float) -> Set:
        order = np.argsort(-np.round(self.logs, 12), kind="stable")
        masses = np.exp(self.logs[order])
        if needed < left_out:
            count = np.searchsorted(running_sums(masses), needed * (1 - _TIE)) + 1
        else:
            count = masses.size - np.searchsorted(running_sums(masses[::-1]), left_out * (1 + _TIE), "right")
        kept = np.sort(order[:count])
        return Points(self.points[kept], errors=self.errors[kept])

    def _least_points(self, tied: Set, mass: float) -> Set:
        parts = [part for piece in self.pieces for part in piece.restricted(tied)]
        if mass <= 0 or not parts:
            return Empty
        return tied & Interval(-np.inf, quantile(parts, min(mass / total(parts).value, 1.0)))

    def _mass(self, threshold: float, inside: bool) -> float:
        """The mass where the log-density reaches the threshold or, if not `inside`, where it does not."""
        mass = np.sum(np.exp(self.logs[(self.logs >= threshold) == inside]))
        for curve in self.curves:
            starts, stops, above = curve.split(threshold)
            if (chosen := above == inside).any():
                mass += np.sum(curve.segment.mass(0, starts[chosen], stops[chosen]))
        return float(mass)

    def _region(self, threshold: float) -> Set:
        kept = self.logs >= threshold
        parts: list[Set] = [Points(self.points[kept], errors=self.errors[kept])]
        for curve in self.curves:
            starts, stops, above = curve.split(threshold)
            frame, discrete = curve.segment.frame, curve.segment.discrete
            for ends in zip(starts[above], stops[above], strict=True):
                (lo, below), (hi, beyond) = sorted(frame.point(end) for end in ends)
                parts.append(
                    set_of(Cells.of_window(Window(lo, hi), (below, beyond), frame if discrete else None))
                )
        return union(parts)
