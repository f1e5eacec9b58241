"""Find the peak of a density on each of many segments."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from measurekit.numerics.cubature.unbounded import coordinate, is_vast, place
from measurekit.numerics.quadrature.panels import EPSILON, Flags, Floats, Indices

Density = Callable[[Indices, Floats, float], tuple[Floats, Floats]]
"""`(rows, x, tolerance)` to log-densities and their relative errors."""

ROUGH = 1e-3
"""The tolerance of values that only guide the search."""

# Much further out, formulas that cancel give values that could pass for peaks.
_LOG_SCAN = np.array([-24.0, -14, -7, -3, -1.1, 0.03, 1, 3, 7, 14, 24])
_LINE_SCAN = np.array([-1e12, -1e5, -300, -12, -1.1, 0.03, 1, 11, 300, 1e5, 1e12])
_MODEST = np.array([1e-12, 1e-4, 1.0, 100, 1e6, 1e12])
_FINE_SCAN = np.sinh(np.linspace(-3.6, 3.61, 256))
_MOST_ZOOMS = 80
_MOST_DIVISIONS = 2


class Segments(NamedTuple):
    """The intervals (lo, hi), each a part of the integral numbered `row`."""

    density: Density
    row: Indices
    lo: Floats
    hi: Floats

    def only(self, chosen: Indices | Flags) -> "Segments":
        return Segments(self.density, self.row[chosen], self.lo[chosen], self.hi[chosen])

    @property
    def is_line(self) -> Flags:
        return np.isinf(self.lo) & np.isinf(self.hi)

    def at(self, x: Floats, tolerance: float) -> tuple[Floats, Floats]:
        """Log-densities and errors at (segments, m) points. A point that is NaN is skipped."""
        logs, errors = np.full(x.shape, np.nan), np.zeros(x.shape)
        wanted = ~np.isnan(x)
        if wanted.any():
            rows = np.broadcast_to(self.row[:, None], x.shape)[wanted]
            logs[wanted], errors[wanted] = self.density(rows, x[wanted], tolerance)
        return logs, errors

    def heights(self, coordinates: Floats, is_first: bool = False) -> Floats:
        """The rough log-density per unit of the unbounded coordinate; NaN where it is not known.

        A first scan that sees only noise keeps it, so that the segment has a large error and not a mass of 0.
        """
        x, log_slope = place(self.lo[:, None], self.hi[:, None], coordinates, np.zeros(1))
        logs, errors = self.at(x, ROUGH)
        is_noise = (errors > 10 * ROUGH) & (np.abs(logs) < 1e6)
        if is_first:
            is_noise &= (np.isfinite(logs) & ~is_noise).any(axis=1, keepdims=True)
        return np.where(is_noise, np.nan, logs + log_slope)

    def resolvable(self) -> tuple[Floats, Floats]:
        """The coordinates past which floats cannot tell points from a finite end; NaN for another."""
        lo, hi = self.lo[:, None], self.hi[:, None]
        least, most = lo + 64 * EPSILON * np.abs(lo), hi - 64 * EPSILON * np.abs(hi)
        return coordinate(lo, hi, least), coordinate(lo, hi, most)


class Summits(NamedTuple):
    """Peaks in the unbounded coordinate. An infinite height means infinite around the centre."""

    centre: Floats
    width: Floats
    height: Floats
    valley: Floats
    """A coordinate between this peak and another that the scan saw, or NaN."""

    def only(self, chosen: Indices | Flags) -> "Summits":
        return Summits._make(field[chosen] for field in self)


def summits(segments: Segments, hints: Floats, is_patchy: bool) -> Summits:
    """The highest peak of each segment. `is_patchy` says that the density may vanish on most of one."""
    is_line = segments.is_line[:, None]
    is_wide = is_vast(segments.lo, segments.hi)[:, None]
    if is_wide.any():
        hints = np.hstack([hints, np.where(is_wide, np.r_[-_MODEST, _MODEST], np.nan)])
    hinted = coordinate(segments.lo[:, None], segments.hi[:, None], hints)
    least, most = segments.resolvable()
    scan = np.where(is_line, _LINE_SCAN, np.fmin(np.fmax(_LOG_SCAN, least), most))
    points = np.hstack([scan, np.where(np.isfinite(hinted), hinted, np.nan)])
    heights = segments.heights(points, is_first=True)
    # One infinite value may be a pole, and those far out may be overflow.
    is_infinite = (heights == np.inf) & (np.abs(points) < np.where(is_line, 1e3, 10))
    diverges = is_infinite.sum(axis=1) > 1
    bracket, values = _bracket(points, heights)
    unseen = np.flatnonzero((values[:, 1] == -np.inf) & ~diverges & is_patchy)
    if unseen.size:
        fine = np.where(is_line[unseen], np.sinh(_FINE_SCAN), _FINE_SCAN)
        bracket[unseen], values[unseen] = _bracket(fine, segments.only(unseen).heights(fine))
    # A density that rises as far as it can be seen is followed from the middle, where it is reliable.
    middle = len(_LOG_SCAN) // 2
    is_rising = (np.diff(bracket) == 0).any(axis=1) & np.isfinite(heights[:, middle])
    bracket[is_rising] = points[is_rising, middle, None] + np.array([-1.0, 0.0, 1.0])
    values[is_rising] = heights[is_rising, middle, None]
    active = np.flatnonzero(np.isfinite(values[:, 1]) & ~diverges)
    for _ in range(_MOST_ZOOMS):
        trials, is_open = _zoom(bracket[active], values[active])
        active, trials = active[is_open], trials[is_open]
        if not active.size:
            break
        found = segments.only(active).heights(trials)
        found[np.isnan(found) & ~np.isnan(trials)] = -np.inf
        bracket[active], values[active] = _bracket(
            np.hstack([bracket[active], trials]), np.hstack([values[active], found])
        )
    drops = np.maximum(values[:, 1:2] - values[:, ::2], 0.5)
    width = np.fmax.reduce(np.diff(bracket) / np.sqrt(2 * np.minimum(drops, 8)), axis=1)
    centre = np.where(diverges, points[np.arange(len(points)), is_infinite.argmax(axis=1)], bracket[:, 1])
    width = np.fmax(np.where(is_line[:, 0], width, np.minimum(width, 2.0)), 4 * EPSILON * np.abs(centre))
    return Summits(centre, width, np.where(diverges, np.inf, values[:, 1]), _valley(points, heights))


def _valley(points: Floats, heights: Floats) -> Floats:
    """The point of each row that lies deepest below the heights on both sides of it."""
    rows, order = np.arange(len(points)), np.argsort(points, axis=1)
    heights = np.take_along_axis(np.where(np.isfinite(heights), heights, np.nan), order, axis=1)
    rims = np.minimum(
        np.fmax.accumulate(heights, axis=1), np.fmax.accumulate(heights[:, ::-1], axis=1)[:, ::-1]
    )
    depths = np.fmax(rims - heights - 1e-6 * np.abs(heights), 0.0)
    deepest = depths.argmax(axis=1)
    return np.where(depths[rows, deepest] > 2, points[rows, order[rows, deepest]], np.nan)


def surveyed(segments: Segments, hints: Floats, is_patchy: bool) -> tuple[Segments, Summits]:
    """The segments, cut between any two peaks that are seen in one, and the peak of each."""
    peaks = summits(segments, hints[segments.row], is_patchy)
    for _ in range(_MOST_DIVISIONS):
        is_cut = ~np.isnan(peaks.valley) & (peaks.height < np.inf)
        if not is_cut.any():
            break
        _, row, lo, hi = segments.only(is_cut)
        cut = place(lo, hi, peaks.valley[is_cut], np.zeros(1))[0]
        parts = Segments(segments.density, np.r_[row, row], np.r_[lo, cut], np.r_[cut, hi])
        found = summits(parts, hints[parts.row], is_patchy)
        kept = zip(segments[1:], parts[1:], strict=True)
        segments = Segments._make([segments.density, *[np.r_[old[~is_cut], new] for old, new in kept]])
        peaks = Summits._make(np.r_[old[~is_cut], new] for old, new in zip(peaks, found, strict=True))
    return segments, peaks


def _bracket(points: Floats, heights: Floats) -> tuple[Floats, Floats]:
    """The best point of each row between its nearest neighbours; it stands in for a missing one."""
    is_unknown = ~(heights < np.inf)
    heights = np.where(is_unknown, -np.inf, heights)
    rows = np.arange(len(points))[:, None]
    # Of heights equal within their accuracy, the one nearest the origin keeps a plateau's centre modest.
    best = (heights - 2 * ROUGH * np.log1p(np.abs(np.nan_to_num(points)))).argmax(axis=1)[:, None]
    gaps = np.where(is_unknown, np.nan, points - points[rows, best])
    sides = [np.where(sign * gaps > 0, sign * gaps, np.inf) for sign in (-1, 1)]
    left, right = (
        np.where(side.min(axis=1) < np.inf, side.argmin(axis=1), best[:, 0])[:, None] for side in sides
    )
    chosen = np.hstack([left, best, right])
    return points[rows, chosen], heights[rows, chosen]


def _zoom(bracket: Floats, values: Floats) -> tuple[Floats, Flags]:
    """The next points to try in each bracket, and whether its peak is still unresolved."""
    gaps, middle = np.diff(bracket), bracket[:, 1:2]
    slopes = np.diff(values) / gaps
    bend = (slopes[:, :1] - slopes[:, 1:]) / gaps.sum(axis=1, keepdims=True)
    shift = (slopes[:, :1] / bend - gaps[:, :1]) / 2
    guesses = middle + shift + np.array([-1.0, 0.0, 1.0]) / np.sqrt(bend)
    guesses[~((guesses > bracket[:, :1]) & (guesses < bracket[:, 2:]))] = np.nan
    allowed = 4 + 64 * EPSILON * np.abs(values[:, 1:2])
    is_hidden = bend * shift**2 > allowed / 4
    is_steep = (values[:, 1:2] - values[:, ::2] > allowed) | is_hidden
    is_steep &= gaps > 8 * EPSILON * np.abs(middle) + 1e-100
    is_vast = gaps > 8 * (1 + np.minimum(np.abs(middle), np.abs(bracket[:, ::2])))
    halves = np.where(
        is_vast,
        np.sinh((np.arcsinh(bracket[:, ::2]) + np.arcsinh(middle)) / 2),
        middle + 0.35 * gaps * np.array([-1, 1]),
    )
    return np.hstack([guesses, np.where(is_steep, halves, np.nan)]), is_steep.any(axis=1)
