"""Where on a segment a function lies above a threshold."""

from typing import Any

import numpy as np
from scipy.special import expit

from measurekit.analysis.landmarks import landmarks
from measurekit.expr import Program, Value, is_traced, lift
from measurekit.numerics.roots import first_reaching
from measurekit.pieces.overlay import Segment
from measurekit.pieces.piece import Pieces
from measurekit.pieces.quantiles import quantile

_LEVELS = np.concatenate([expit(np.linspace(-44, -5, 27)), np.linspace(0.01, 0.5, 99)])
_ZOOMS, _ZOOM_POINTS = 14, 17


def spread_points(pieces: Pieces) -> np.ndarray:
    """Finite points in order that follow the mass of each piece, out to tails of 1e-19."""
    found = [quantile([piece], _LEVELS, upper) for piece in pieces for upper in (False, True)]
    points = np.unique(np.concatenate([np.empty(0), *found]))
    return points[np.isfinite(points)]


class LevelSets:
    """The function is taken to be monotone between its landmarks, the spread points and their turns."""

    def __init__(self, segment: Segment, function: Value) -> None:
        self.segment = segment
        self._program = Program([lift(function)], [segment.variable])
        lo, hi = segment.lo, segment.hi
        marks = landmarks(function, segment.variable, lo, hi) if is_traced(function) else np.empty(0)
        spread = spread_points([piece for side in segment.sides for piece in side])
        self._sample(np.concatenate([marks, spread]))
        self._sample(np.concatenate([self.knots, self._turns()]))

    def _evaluate(self, x: np.ndarray) -> np.ndarray:
        return np.broadcast_to(self._program.first(x), x.shape)

    def _sample(self, x: np.ndarray) -> None:
        lo, hi = self.segment.lo, self.segment.hi
        x = np.unique(np.clip(np.append(np.rint(x) if self.segment.discrete else x, [lo, hi]), lo, hi))
        values = self._evaluate(x)
        # Where the formula fails, as it may at an end, the nearest value on the inside stands in.
        known = np.flatnonzero(~np.isnan(values))
        nearest = known[np.minimum(np.searchsorted(known, np.arange(x.size)), known.size - 1)]
        self.knots, self.values = x, values[nearest]

    def _turns(self) -> np.ndarray:
        """The peaks and troughs that the samples show, each found by zooming in."""
        slopes = np.sign(np.diff(self.values))
        places = np.flatnonzero((slopes[:-1] != slopes[1:]) & (np.abs(slopes[:-1]) == 1))
        lo, hi, signs = self.knots[places], self.knots[places + 2], slopes[places]
        bounded = np.isfinite(hi - lo)
        lo, hi, signs = lo[bounded], hi[bounded], signs[bounded]
        columns = np.arange(lo.size)
        for _ in range(_ZOOMS if lo.size else 0):
            x = np.linspace(lo, hi, _ZOOM_POINTS)
            best = np.argmax(np.nan_to_num(signs * self._evaluate(x), nan=-np.inf), axis=0)
            lo, hi = x[np.maximum(best - 1, 0), columns], x[np.minimum(best + 1, _ZOOM_POINTS - 1), columns]
        return np.concatenate([np.floor(lo), np.ceil(hi)]) if self.segment.discrete else lo

    def split(self, threshold: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The starts and stops of parts that tile the segment, and whether each reaches the threshold."""
        above = self.values >= threshold
        places = np.flatnonzero(above[:-1] != above[1:])
        crossings = self._crossings(places, above[places + 1], threshold) if places.size else np.empty(0)
        starts = np.append(self.segment.lo, crossings)
        stops = np.append(crossings - self.segment.discrete, self.segment.hi)
        return starts, stops, above[np.append(0, places + 1)]

    def _crossings(self, places: np.ndarray, rising: np.ndarray, threshold: float) -> Any:
        signs = np.where(rising, 1.0, -1.0)
        return first_reaching(
            lambda x: signs * self._evaluate(x),
            np.where(rising, threshold, np.nextafter(-threshold, np.inf)),
            self.knots[places],
            self.knots[places + 1],
            integer=self.segment.discrete,
        )
