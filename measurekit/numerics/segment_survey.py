"""Find the peak of a density on each of many segments, and what becomes of it towards their ends."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from measurekit.numerics.panels import EPSILON, Flags, Floats, Indices
from measurekit.numerics.unbounded import coordinate, place

Density = Callable[[Indices, Floats, float], tuple[Floats, Floats]]
"""`(rows, x, tolerance)` to log-densities and their relative errors."""

ROUGH = 1e-3
"""The tolerance of values that only guide the search."""

_LOG_SCAN = np.array([-60.0, -20, -8, -3, -1.1, 0.03, 1, 3, 8, 20, 60])
_LINE_SCAN = np.array([-1e12, -1e5, -300, -12, -1.1, 0.03, 1, 11, 300, 1e5, 1e12])
_FINE_SCAN = np.sinh(np.linspace(-3.6, 3.61, 256))
_LOG_DISTANCES = np.array([8.0, 16, 22, 28, 40, 64, 110, 200, 330, 500, 660])
_FIRST_DISTANCES = 3
_MOST_ZOOMS = 80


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

    def heights(self, coordinates: Floats) -> Floats:
        """The rough log-density per unit of the unbounded coordinate; NaN where it is not known."""
        x, log_slope = place(self.lo[:, None], self.hi[:, None], coordinates, np.zeros(1))
        logs, errors = self.at(x, ROUGH)
        is_noise = (errors > 10 * ROUGH) & (np.abs(logs) < 1e6)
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


def summits(segments: Segments, hints: Floats, is_patchy: bool) -> Summits:
    """The highest peak of each segment. `is_patchy` says that the density may vanish on most of one."""
    is_line = segments.is_line[:, None]
    hinted = coordinate(segments.lo[:, None], segments.hi[:, None], hints)
    least, most = segments.resolvable()
    scan = np.where(is_line, _LINE_SCAN, np.fmin(np.fmax(_LOG_SCAN, least), most))
    points = np.hstack([scan, np.where(np.isfinite(hinted), hinted, np.nan)])
    heights = segments.heights(points)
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
    return Summits(centre, width, np.where(diverges, np.inf, values[:, 1]))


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


class Ends(NamedTuple):
    """The coordinate at which quadrature stops, and the log mass past it with its relative error."""

    reach: Floats
    log_tail: Floats
    error: Floats


def ends(segments: Segments, peaks: Summits, side: int, farthest: float) -> Ends:
    """Follow the density to the lower (-1) or upper (1) ends, by at most the factor exp(farthest).

    Past the last point at which it can be trusted it is continued as a power law, whose exponent
    settles whether the mass is finite.
    """
    x, log_distance = _approach(segments, peaks, side, farthest)
    is_first = np.arange(x.shape[1]) < _FIRST_DISTANCES
    logs, errors = segments.at(np.where(is_first, x, np.nan), ROUGH)
    logs += log_distance
    floor = peaks.height + np.log(peaks.width) - 36
    before, last = logs[:, _FIRST_DISTANCES - 2], logs[:, _FIRST_DISTANCES - 1]
    is_spent = (last == -np.inf) | (last < np.minimum(floor, before - 0.1))
    later, later_errors = segments.at(np.where(is_first | is_spent[:, None], np.nan, x), ROUGH)
    logs, errors = np.where(is_first, logs, later + log_distance), errors + later_errors

    # A density that drops from a level that matters to nothing, that far out, has overflowed.
    previous = np.roll(logs, 1, axis=1)
    overflows = (logs == -np.inf) & (np.abs(log_distance) > 80) & (previous > floor[:, None] - 1e3)
    is_trusted = (logs < np.inf) & ~overflows & ((errors < 10 * ROUGH) | (logs < floor[:, None]) & is_first)
    count = np.logical_and.accumulate(is_trusted, axis=1).sum(axis=1)
    picks = np.arange(len(x))[:, None], np.maximum(count[:, None] - np.array([3, 2, 1]), 0)
    spans = np.abs(np.diff(log_distance[picks]))
    earlier, rate = (-np.diff(logs[picks]) / spans).T
    last, noise = logs[picks][:, 2], errors[picks][:, 1:].sum(axis=1)
    noise += 16 * EPSILON * (np.abs(last) + 1)
    is_flat = (
        (rate * spans[:, 1] <= 1e-4 + noise) & (noise < 1) & ~(rate > earlier + np.abs(earlier) / 2 + 1e-3)
    )
    log_tail = np.where(is_flat, np.inf, last - np.log(np.fmax(rate, 1e-4)))
    error = np.fmin(np.abs(earlier / rate - 1) * 0.1 + noise, 1.0)
    reach = coordinate(segments.lo, segments.hi, x[picks][:, 2])
    # With no usable point the segment is a few floats wide, or its values are rounding noise.
    is_blind = (count == 0) | ~(side * (reach - peaks.centre) > 0)
    return Ends(
        np.where(is_blind, peaks.centre + side * 30 * peaks.width, reach),
        np.where(is_blind, -np.inf, log_tail),
        error,
    )


def _approach(segments: Segments, peaks: Summits, side: int, farthest: float) -> tuple[Floats, Floats]:
    """Points ever nearer one end, NaN where floats run out, and their log-distances from it or the peak."""
    lo, hi, centre = segments.lo[:, None], segments.hi[:, None], peaks.centre[:, None]
    end, other = (hi, lo) if side > 0 else (lo, hi)
    is_line = segments.is_line[:, None]
    start = place(lo, hi, centre, np.zeros(1))[0]
    # Nearer a finite end than this, rounding the point changes a pole's value too much.
    gap, size = np.abs(end - start), np.abs(end)
    nearest = np.clip(1e-7 * gap, 4 * EPSILON * size + 1e-290, 2e-10 * size + 1e-290)
    room = np.where(np.isfinite(end), side * (coordinate(lo, hi, end - side * nearest) - centre), np.inf)
    steps = _LOG_DISTANCES[farthest >= _LOG_DISTANCES]
    is_cramped = room < steps[_FIRST_DISTANCES]
    packed = np.where(np.arange(len(steps)) < _FIRST_DISTANCES, 1 + (np.arange(len(steps)) - 2) / 8, np.nan)
    steps = np.where(is_cramped, room * packed, np.where(steps <= room, steps, np.nan))
    x = place(lo, hi, centre, side * np.where(is_line, peaks.width[:, None] * np.exp(steps), steps))[0]
    x[~((np.abs(x) < 1e300) & (steps > 0))] = np.nan
    origin = np.where(np.isfinite(end), end, np.where(is_line, start, other))
    return x, np.log(np.abs(x - origin))
