"""Look over a log-density at every scale, and climb to its peaks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from measurekit.errors import NotConvergedError
from measurekit.numerics.quadrature.panels import (
    EPSILON,
    FARTHEST,
    Floats,
    Function,
    Indices,
    evaluate,
    resolution,
)

_OUTER = np.array([8, 9, 10, 12, 14, 17, 20, 25, 30, 40, 55, 75, 100, 130, 160, 200, 240, 275, 300, 305.0])
_DECADES = np.concatenate(
    [-_OUTER[::-1], np.arange(-7, -2, 0.5), np.arange(-2, 4, 0.2), np.arange(4, 8, 0.5), _OUTER]
)
_OFFSETS = 10.0**_DECADES
_SHARES = np.array([1e-13, 1e-10, 1e-7, 1e-5, 1e-3, 0.03, 0.25])
_ZOOM = np.linspace(0, 1, 10)[1:-1]
_MOST_PEAKS = 200
_MOST_ROUNDS = 60
# A peak is resolved once the points beside it are less than this far below it.
_RESOLVED = 0.25


class Scan(NamedTuple):
    x: Floats  # sorted
    log_f: Floats  # -inf in place of NaN
    knots: Floats  # sorted: the finite ends, the landmarks, zero and the peaks


def scan(log_f: Function, lo: float, hi: float, landmarks: ArrayLike, integer: bool = False) -> Scan:
    """Values of `log_f` in (lo, hi), or at whole numbers in [lo, hi], that resolve every peak in sight."""
    marks = np.append(np.asarray(landmarks, dtype=float), [lo, hi, 0.0])
    marks = np.unique(np.round(marks) if integer else marks)
    marks = marks[(marks >= lo) & (marks <= hi) & np.isfinite(marks)]
    x = np.unique(np.round(_grid(marks, lo, hi)) if integer else _grid(marks, lo, hi))
    x = x[((x >= lo) & (x <= hi) if integer else (x > lo) & (x < hi)) & (np.abs(x) <= FARTHEST)]
    raw = evaluate(log_f, x)
    if np.isnan(raw).any() and not np.isfinite(raw).any():
        raise NotConvergedError(
            f"The density is NaN or zero wherever it was tried between {lo} and {hi}. Check its formula."
        )
    x, y = _climb(log_f, x, np.fmax(raw, -np.inf), marks, _RESOLVED, integer)
    return Scan(x, y, _distinct(np.union1d(marks, x[_new_peaks(x, y, marks)]), lo, hi))


def _distinct(knots: Floats, lo: float, hi: float) -> Floats:
    """Knots a few floats apart are one place, rounded in different ways; an end stands for them."""
    near = 8 * np.spacing(np.abs(knots))
    is_apart = (np.diff(knots, prepend=-np.inf) > near) & (hi - knots > near)
    return knots[is_apart | (knots == lo) | (knots == hi)]


def highest(log_f: Function, seen: Scan, integer: bool = False) -> float:
    """The highest point of a scan, polished until rounding hides the slope."""
    x, y = _climb(log_f, seen.x, seen.log_f, np.empty(0), 0.0, integer)
    tops = x[y == y.max()]
    known = np.intersect1d(tops, seen.knots)
    return float(tops[0] if integer or not known.size else known[0])


def _climb(
    log_f: Function, x: Floats, y: Floats, marks: Floats, drop: float, integer: bool
) -> tuple[Floats, Floats]:
    """Add points until each local maximum, `marks` aside, is within `drop` of both its neighbours."""
    for _ in range(_MOST_ROUNDS):
        peaks = _maxima(y)
        peaks = peaks[~np.isin(x[peaks], marks)]
        # A function that oscillates for ever has no end of maxima.
        peaks = peaks[np.argsort(-y[peaks])[: _MOST_PEAKS + len(marks)]]
        is_sharp = y[peaks] - np.minimum(y[peaks - 1], y[peaks + 1]) > drop + _noise(y[peaks])
        trials = _trials(x, y, peaks[is_sharp])
        trials = np.setdiff1d(np.round(trials) if integer else trials, x)
        if not trials.size:
            break
        places = np.searchsorted(x, trials)
        x, y = np.insert(x, places, trials), np.insert(y, places, np.fmax(evaluate(log_f, trials), -np.inf))
    return x, y


def _noise(y: Floats) -> Floats:
    return 8 * EPSILON * np.where(np.isfinite(y), np.abs(y) + 1, 0)


def _grid(marks: Floats, lo: float, hi: float) -> Floats:
    origins = marks[np.isin(marks, [lo, hi, 0.0])][:, None]
    gaps = np.diff(marks)[:, None]
    outer = np.outer(np.abs(marks[[0, -1]]) * [-1, 1], _SHARES) + marks[[0, -1], None]
    parts = [
        marks,
        origins + _OFFSETS,
        origins - _OFFSETS,
        marks[:-1, None] + gaps * _SHARES,
        marks[1:, None] - gaps * _SHARES,
        marks[:-1, None] + gaps * np.linspace(0, 1, 17 if len(marks) < 10 else 3)[1:-1],
        outer[marks[[0, -1]] != 0],
    ]
    return np.concatenate([part.ravel() for part in parts])


def _maxima(y: Floats) -> Indices:
    """The inner local maxima; of a level top, its first point."""
    changes = np.flatnonzero(y != np.append(np.nan, y[:-1]))
    levels = y[changes]
    return changes[1:-1][(levels[1:-1] > levels[:-2]) & (levels[1:-1] > levels[2:])]


def _new_peaks(x: Floats, y: Floats, marks: Floats) -> Indices:
    """The maxima that are neither noise nor, in effect, at one of the marks."""
    peaks = _maxima(y)
    peaks = peaks[(y[peaks] < np.inf) | (np.abs(x[peaks]) > 1e-100) & (np.abs(x[peaks]) < 1e100)]
    # The mark on either side stands for a peak if the function is level all the way to it.
    edges = np.searchsorted(x, marks)
    after = np.searchsorted(marks, x[peaks])
    is_new = ~np.isin(x[peaks], marks)
    for index, peak in enumerate(peaks):
        if not is_new[index]:
            continue
        sides = [y[edges[after[index] - 1] : peak + 1]] if after[index] else []
        sides += [y[peak : edges[after[index]] + 1]] if after[index] < len(marks) else []
        is_new[index] = not any(np.ptp(side) < _RESOLVED + _noise(y[peak]) for side in sides)
    return peaks[is_new]


def _trials(x: Floats, y: Floats, peaks: Indices) -> Floats:
    """An even grid over each bracket, and a cluster about the vertex of its parabola."""
    before, middle, after = (x[peaks + shift, None] for shift in (-1, 0, 1))
    width = after - before
    behind, ahead = (middle - before) / width, (after - middle) / width
    rise, fall = (y[peaks] - y[peaks - 1])[:, None] / behind, (y[peaks] - y[peaks + 1])[:, None] / ahead
    vertex = middle + width * (rise * ahead - fall * behind) / (2 * (rise + fall))
    spread = np.maximum(width / np.sqrt(2 * (rise + fall)), resolution(vertex))
    cluster = vertex + spread * np.array([-3, -0.5, 0, 0.5, 3])
    # A bracket that spans orders of magnitude is searched in the logarithm too.
    geometric = np.sign(middle) * np.abs(before) ** _ZOOM * np.abs(after) ** (1 - _ZOOM)
    geometric = np.where(np.abs(np.log(after / before)) > 2, geometric, np.nan)
    trials = np.hstack(
        [before + (middle - before) * _ZOOM, middle + (after - middle) * _ZOOM, cluster, geometric]
    )
    return trials[(trials > before) & (trials < after)]
