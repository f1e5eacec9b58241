"""Where on a segment a function lies above a threshold."""

from typing import Any

import numpy as np
from scipy.special import expit

from measurekit.analysis.landmarks import landmarks
from measurekit.analysis.roots import some_roots
from measurekit.errors import NotConvergedError
from measurekit.expr import Program, Value, is_traced, lift
from measurekit.numerics.convolution.depth import scanning
from measurekit.numerics.roots import first_reaching
from measurekit.pieces.overlay import Segment
from measurekit.pieces.piece import Pieces
from measurekit.pieces.quantiles import quantile

_LEVELS = np.concatenate([expit(np.linspace(-44, -5, 27)), np.linspace(0.01, 0.5, 99)])
_ZOOMS, _ZOOM_POINTS = 14, 17
_MOST_KNOTS = 500_000
# Uneven, so that no period falls in step with the samples.
_SPLITS = np.array([[0.236], [0.472], [0.764]])
_ROUNDING = 1e-9


def spread_points(pieces: Pieces) -> np.ndarray:
    """Finite points in order that follow the mass of each piece, out to tails of 1e-19."""
    found = [quantile([piece], _LEVELS, upper) for piece in pieces for upper in (False, True)]
    points = np.unique(np.concatenate([np.empty(0), *found]))
    return points[np.isfinite(points)]


class LevelSets:
    """The function is taken to be monotone between samples, once finer ones show no more turns.

    If the `level` of interest is known, the roots that analysis finds there guide the samples too.
    """

    def __init__(self, segment: Segment, function: Value, level: float | None = None) -> None:
        self.segment = segment
        self._program = Program([lift(function)], [segment.variable])
        lo, hi = segment.lo, segment.hi
        marks = landmarks(function, segment.variable, lo, hi) if is_traced(function) else np.empty(0)
        spread = spread_points([piece for side in segment.sides for piece in side])
        if level is not None and is_traced(function) and spread.size and not segment.discrete:
            roots = some_roots(function - level, segment.variable, spread[0], spread[-1])
            marks = np.concatenate([marks, roots[:-1] / 2 + roots[1:] / 2])
        self._sample(np.concatenate([marks, spread]))
        if spread.size:
            self._refine(spread[0], spread[-1])
        self._sample(np.concatenate([self.knots, self._turns()]))

    def _evaluate(self, x: np.ndarray) -> np.ndarray:
        with scanning():
            return np.broadcast_to(self._program.first(x), x.shape)

    def _sample(self, x: np.ndarray) -> None:
        lo, hi = self.segment.lo, self.segment.hi
        x = np.unique(np.clip(np.append(np.rint(x) if self.segment.discrete else x, [lo, hi]), lo, hi))
        values = self._evaluate(x)
        # Where the formula fails, as it may at an end, the nearest value on the inside stands in.
        known = np.flatnonzero(~np.isnan(values))
        nearest = known[np.minimum(np.searchsorted(known, np.arange(x.size)), known.size - 1)]
        self.knots, self.values = x, values[nearest]

    def _refine(self, lo: float, hi: float) -> None:
        """Sample more finely from `lo` to `hi`, for as long as that brings new turns to light."""
        while self.knots.size < _MOST_KNOTS:
            count, x = self._turn_count(), self.knots[(lo <= self.knots) & (self.knots <= hi)]
            coarse = self.knots, self.values
            self._sample(np.append(self.knots, x[:-1] * (1 - _SPLITS) + x[1:] * _SPLITS))
            if self._turn_count() <= count:
                self.knots, self.values = coarse
                return
        raise NotConvergedError(
            "The density rises and falls too often to find where it crosses a level. "
            "Restrict the measure to a shorter range."
        )

    def _turn_count(self) -> int:
        steps = np.diff(self.values)
        signs = np.sign(steps[np.abs(steps) > _ROUNDING * (1 + np.abs(self.values[1:]))])
        return int(np.count_nonzero(signs[:-1] != signs[1:]))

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
