"""Many one-dimensional integrals at once, by adaptive panels laid out from each one's peak."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from measurekit.numerics.cubature.groups import best_by, draw_by, max_by, pooled
from measurekit.numerics.cubature.segment_ends import Ends, ends
from measurekit.numerics.cubature.segment_survey import ROUGH, Segments, Summits, surveyed
from measurekit.numerics.cubature.unbounded import coordinate, place
from measurekit.numerics.kinks import MANY_KINKS, near_mass
from measurekit.numerics.quadrature.panels import EPSILON, Flags, Floats, Indices

# Lobatto nodes leave no gap at a panel's edge for a jump to hide in. They stop a hair short of it,
# so that a jump on the edge itself does no harm.
_ORDER = 17
_NODES = np.r_[-1 + 1e-9, legendre.Legendre.basis(_ORDER - 1).deriv().roots().real, 1 - 1e-9]
_TO_COEFFICIENTS = np.linalg.inv(legendre.legvander(_NODES, _ORDER - 1)).T
_WEIGHTS = 2 * _TO_COEFFICIENTS[:, 0]
_RUNGS = np.array([1.4, 2.8, 4.5, 7, 11, 17, 26, 40, 80, 160, 320, 700])
_LADDER = np.r_[-_RUNGS[::-1], 0, _RUNGS]
_MOST_ROUNDS = 48
_MOST_SPLITS = 600
_MOST_STALLS = 3


class Quadrature(NamedTuple):
    """Log integrals with their relative errors, and the panels behind them.

    `peak` is where each density is highest. For an infinite integral it is the end at which it diverges,
    if `at_end`, or else a point around which the density is infinite.
    """

    log_total: Floats
    error: Floats
    peak: Floats
    at_end: Flags
    segments: Segments
    peaks: Summits
    panels: "_Panels"
    tails: Ends
    """Those of the segments' lower ends, then those of their upper ones."""

    def draw(self, rows: Indices, parts: int, is_continuous: bool, rng: np.random.Generator) -> Floats:
        """A point from each of `rows`: in one of `parts` equal parts of a panel, or else at its middle."""
        owners = np.r_[self.segments.row[self.panels.segment], self.segments.row, self.segments.row]
        drawn = draw_by(owners, np.r_[self.panels.log_mass, self.tails.log_tail], rows, rng)
        tails, x = drawn - len(self.panels.segment), np.empty(len(rows))
        x[tails < 0] = self._in_panels(drawn[tails < 0], parts, is_continuous, rng)
        x[tails >= 0] = self._in_tails(tails[tails >= 0], rng)
        return x

    def _in_tails(self, drawn: Indices, rng: np.random.Generator) -> Floats:
        which = drawn % len(self.segments.row)
        segments, centre = self.segments.only(which), self.peaks.centre[which]
        offset = self.tails.reach[drawn] - centre
        further = rng.standard_exponential(len(drawn)) / self.tails.rate[drawn]
        offset = np.where(segments.is_line, offset * np.exp(further), offset + np.sign(offset) * further)
        return place(segments.lo, segments.hi, centre, offset)[0]

    def _in_panels(self, drawn: Indices, parts: int, is_continuous: bool, rng: np.random.Generator) -> Floats:
        panels = self.panels
        distinct, wanted = np.unique(drawn, return_inverse=True)
        middles = legendre.legvander((np.arange(parts) + 0.5) * (2 / parts) - 1, _ORDER - 1)
        values = (
            np.exp(panels.logs[distinct] - panels.log_mass[distinct, None]) @ _TO_COEFFICIENTS @ middles.T
        )
        owners = np.repeat(np.arange(len(distinct)), parts)
        part = draw_by(owners, np.log(np.maximum(values, 0.0)).ravel(), wanted, rng) % parts
        fraction = (part + (rng.random(len(drawn)) if is_continuous else 0.5)) / parts
        t = panels.left[drawn] + (panels.right - panels.left)[drawn] * fraction
        return _stretched(self.segments, self.peaks, panels.segment[drawn], t[:, None])[0][:, 0]


class _Panels(NamedTuple):
    segment: Indices
    left: Floats
    right: Floats
    nodes: Floats
    logs: Floats
    log_mass: Floats
    error: Floats
    noise: Floats
    stalls: Floats


def integrate_segments(
    segments: Segments, kinks: Floats, hints: Floats, tolerance: float, farthest: float, is_patchy: bool
) -> Quadrature:
    """Integrate over segments and add up by row. `kinks` and `hints` hold points for each row, or NaN."""
    count = len(kinks)
    segments, peaks = surveyed(segments, hints, is_patchy)
    peak, at_end = np.full(count, np.nan), np.zeros(count, bool)
    best = best_by(segments.row, peaks.height + np.log(peaks.width))
    peak[segments.row[best]] = place(segments.lo[best], segments.hi[best], peaks.centre[best], np.zeros(1))[0]
    is_infinite = np.bincount(segments.row, peaks.height == np.inf, count) > 0
    live = np.isfinite(peaks.height) & ~is_infinite[segments.row]
    segments, peaks = segments.only(live), peaks.only(live)
    lower, upper = (ends(segments, peaks, side, farthest, tolerance) for side in (-1, 1))
    for tail, end in ((lower, segments.lo), (upper, segments.hi)):
        rows = segments.row[tail.log_tail == np.inf]
        peak[rows], at_end[rows], is_infinite[rows] = end[tail.log_tail == np.inf], True, True
    reach = np.column_stack([lower.reach, upper.reach])
    reach[is_infinite[segments.row]] = np.nan
    panels = _refined(
        segments, peaks, _first_panels(segments, peaks, reach, kinks, tolerance), tolerance, count
    )
    rows = segments.row[panels.segment]
    for panel in np.flatnonzero(panels.log_mass == np.inf):
        peak[rows[panel]] = panels.nodes[panel, panels.logs[panel].argmax()]
    tails = Ends._make(np.concatenate(pair) for pair in zip(lower, upper, strict=True))
    log_total, error = pooled(
        np.concatenate([rows, segments.row, segments.row]),
        np.concatenate([panels.log_mass, tails.log_tail]),
        np.concatenate([panels.error, tails.error]),
        count,
    )
    log_total[is_infinite] = np.inf
    return Quadrature(log_total, error, peak, at_end, segments, peaks, panels, tails)


def _stretched(segments: Segments, peaks: Summits, which: Indices, t: Floats) -> tuple[Floats, Floats]:
    """The points at t, which counts widths near the peak and their logarithm far off, and log dx/dt."""
    width = peaks.width[which, None]
    x, log_slope = place(
        segments.lo[which, None], segments.hi[which, None], peaks.centre[which, None], width * np.sinh(t)
    )
    return x, log_slope + np.log(width) + np.log(np.cosh(t))


def _first_panels(
    segments: Segments, peaks: Summits, reach: Floats, kinks: Floats, tolerance: float
) -> tuple[Indices, Floats, Floats]:
    """The steps of a fixed ladder in t that hold mass, cut at the kinks."""

    def to_ladder(coordinates: Floats) -> Floats:
        return np.arcsinh((coordinates - peaks.centre[:, None]) / peaks.width[:, None])

    highest = max_by(segments.row, peaks.height + np.log(peaks.width), len(kinks))
    floor = (highest - 64 * EPSILON * np.abs(highest) + np.log(tolerance))[segments.row, None]

    def excess(t: Floats) -> Floats:
        x, log_slope = _stretched(segments, peaks, np.arange(len(t)), t)
        return segments.at(x, ROUGH)[0] + log_slope - floor

    limits = to_ladder(reach)
    rungs = np.clip(_LADDER, limits[:, :1], limits[:, 1:])
    is_step = np.diff(rungs) > 0
    is_used = np.pad(is_step, ((0, 0), (1, 0))) | np.pad(is_step, ((0, 0), (0, 1)))
    matters = excess(np.where(is_used, rungs, np.nan)) > -9
    is_kept = is_step & (matters[:, 1:] | matters[:, :-1])
    if kinks.size:
        cuts = to_ladder(coordinate(segments.lo[:, None], segments.hi[:, None], kinks[segments.row]))
        if kinks.shape[1] > MANY_KINKS:
            # A faint panel is still measured, and split if its kinks show in the total.
            cuts = np.sort(cuts, axis=1)
            cuts[~near_mass(cuts, lambda t: excess(t) > 0) & (np.abs(cuts) > _RUNGS[1])] = np.nan
        merged = np.hstack([rungs, cuts])
        order = np.argsort(merged, axis=1, kind="stable")
        steps = np.cumsum(order < len(_LADDER), axis=1, dtype=np.intp)[:, :-1]
        rungs = np.take_along_axis(merged, order, axis=1)
        is_kept = np.take_along_axis(np.pad(is_kept, ((0, 0), (1, 1))), steps, axis=1) & (np.diff(rungs) > 0)
    return np.nonzero(is_kept)[0], rungs[:, :-1][is_kept], rungs[:, 1:][is_kept]


def _measured(
    segments: Segments, peaks: Summits, which: Indices, left: Floats, right: Floats, tolerance: float
) -> _Panels:
    half = (right - left)[:, None] / 2
    x, log_slope = _stretched(segments, peaks, which, left[:, None] + half * (_NODES + 1))
    logs, errors = segments.only(which).at(x, tolerance)
    is_infinite = (logs == np.inf).sum(axis=1, keepdims=True) > 2
    logs = np.where((logs < np.inf) | is_infinite & (logs > 0), logs + log_slope + np.log(half), -np.inf)
    top = logs.max(axis=1)
    values = np.nan_to_num(np.exp(logs - top[:, None]))
    mass = np.maximum(values @ _WEIGHTS, 1e-300)
    sizes = np.abs(values @ _TO_COEFFICIENTS[:, -6:])
    early, late = sizes[:, :2].sum(axis=1), sizes[:, -2:].sum(axis=1)
    # The rule is exact to twice the degree of the last coefficient, so a fast decay earns some credit.
    error = late / mass * np.clip(np.nan_to_num(late / early), 0.01, 1.0)
    inherited = np.where(values > 0, values * errors, 0.0) @ _WEIGHTS / mass
    # Rounding a node moves its value by the slope times a float's spacing.
    blur = np.abs(x).max(axis=1) / np.abs(x[:, -1] - x[:, 0]) * np.abs(np.diff(values)).sum(axis=1) / mass
    noise = inherited + EPSILON * (2 * np.abs(top) + np.nan_to_num(blur) / 2)
    return _Panels(
        which,
        left,
        right,
        x,
        logs,
        top + np.log(mass),
        error + inherited,
        noise + inherited,
        np.zeros(len(x)),
    )


def _refined(
    segments: Segments, peaks: Summits, first: tuple[Indices, Floats, Floats], tolerance: float, count: int
) -> _Panels:
    panels = _measured(segments, peaks, *first, tolerance / 2)
    splits = np.zeros(count)
    for _ in range(_MOST_ROUNDS):
        rows = segments.row[panels.segment]
        totals, errors = pooled(rows, panels.log_mass, panels.error, count)
        shares = np.exp(panels.log_mass - totals[rows]) * panels.error
        is_split = (shares > tolerance / 2 / np.bincount(rows, minlength=count)[rows]) & (
            panels.error > panels.noise
        )
        is_split &= panels.stalls < _MOST_STALLS
        is_split &= ((errors > tolerance) & (splits < _MOST_SPLITS))[rows]
        if not is_split.any():
            break
        splits += np.bincount(rows, is_split, count)
        left, right = panels.left[is_split], panels.right[is_split]
        middle = (left + right) / 2
        which = np.tile(panels.segment[is_split], 2)
        halves = _measured(segments, peaks, which, np.r_[left, middle], np.r_[middle, right], tolerance / 2)
        # A small error that halving lessens in neither half is rounding inside the density's formula.
        before, after = panels.error[is_split], halves.error.reshape(2, -1).min(axis=0)
        is_stalled = (after > before / 3) & (after < 10 * ROUGH)
        halves.stalls[:] = np.tile(panels.stalls[is_split] + is_stalled, 2)
        panels = _Panels._make(np.concatenate([a[~is_split], b]) for a, b in zip(panels, halves, strict=True))
    return panels
