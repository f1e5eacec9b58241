"""Hold a dear, smooth log-density as Chebyshev panels, so that a few values of it answer many questions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from measurekit.numerics.cubature.unbounded import coordinate, place
from measurekit.numerics.quadrature.panels import (
    DEGREE,
    EPSILON,
    NODES,
    TO_COEFFICIENTS,
    TO_VALUES,
    Flags,
    Floats,
    Function,
)

DEPTH = 32.0
"""A bulk ends where the log mass per unit of its coordinate is this far below 0."""
_STRICT = -15.0
"""A panel wholly below this log mass may err in proportion, and no probability above 1e-5 will show it."""
_FAINT = -27.0
_TRUSTED = 6.0 - DEPTH
_LOOSEST = 1e-4
_BEND = 3.0
_PROBES = np.array([3.5, 5.3, 6.5, 8, 9.5, 11, 13, 15, 18, 21])
_MOST_PANELS = 48

Loose = Callable[[Floats, Floats], Floats]
"""`(u, slack)` to log-densities, each of which may err by its slack times the usual tolerance."""


def _fit(
    log_f: Function, left: Floats, right: Floats, tolerance: Floats | float
) -> tuple[Floats, np.ndarray]:
    """Each panel's series, and whether it has converged."""
    t = left[:, None] + (right - left)[:, None] * NODES
    series = log_f(t.ravel()).reshape(t.shape) @ TO_COEFFICIENTS
    return series, np.abs(series[:, -3:]).max(axis=1) < tolerance + 16 * EPSILON * np.abs(series[:, 0])


def _halves(left: Floats, right: Floats) -> tuple[Floats, Floats]:
    middle = left / 2 + right / 2
    return np.r_[left, middle], np.r_[middle, right]


def interpolated(log_f: Function, lo: float, hi: float, x: Floats, tolerance: float) -> Floats:
    """`log_f` at many points inside (lo, hi), from fewer values wherever a panel fits it."""
    t, found = coordinate(lo, hi, x), np.full(len(x), np.nan)
    left, right = np.array([t.min()]), np.array([t.max()])
    budget = len(x) // len(NODES)
    while True:
        held = (left[:, None] <= t) & (t <= right[:, None])
        is_worth = (held.sum(axis=1) > 2 * len(NODES)) & (left < right)
        left, right, held = left[is_worth], right[is_worth], held[is_worth]
        budget -= len(left)
        if not left.size or budget < 0:
            break
        series, is_good = _fit(lambda u: log_f(place(lo, hi, 0.0, u)[0]), left, right, tolerance)
        for i in np.flatnonzero(is_good):
            found[held[i]] = chebyshev.chebval(
                2 * (t[held[i]] - left[i]) / (right[i] - left[i]) - 1, series[i]
            )
        left, right = _halves(left[~is_good], right[~is_good])
    if (rest := np.isnan(found)).any():
        found[rest] = log_f(x[rest])
    return found


@dataclass(frozen=True, eq=False)
class Bulk:
    """A density on (lo, hi), as far out as it has mass. A sinh takes the t of the panels to the unbounded
    coordinate of that interval, about `centre`.
    """

    lo: float
    hi: float
    centre: float
    width: float
    edges: Floats
    series: Floats
    is_strict: Flags
    """Whether each panel has the full relative accuracy."""

    @staticmethod
    def fitted(
        log_f: Loose, lo: float, hi: float, centre: float, width: float, tolerance: float
    ) -> Bulk | None:
        """`log_f` is per unit of the unbounded coordinate. None if it is too rough or too wide."""
        sides = [_edges(log_f, centre, width, side, _LOOSEST / tolerance) for side in (-1.0, 1.0)]
        if sides[0] is None or sides[1] is None:
            return None
        edges, levels = np.vstack([sides[0][::-1], (0.0, 0.0), sides[1]]).T
        return Bulk.between(
            log_f, lo, hi, centre, width, tolerance, edges, np.maximum(levels[1:], levels[:-1])
        )

    @staticmethod
    def between(
        log_f: Loose,
        lo: float,
        hi: float,
        centre: float,
        width: float,
        tolerance: float,
        edges: Floats,
        tops: Floats | None = None,
    ) -> Bulk | None:
        """From first panels with these `edges` in t. Given their highest levels, faint ones may be loose."""

        def slack_at(levels: Floats) -> Floats:
            return np.clip(np.exp(_STRICT - levels), 1.0, 1.0 if tops is None else _LOOSEST / tolerance)

        left, right = edges[:-1], edges[1:]
        slack = slack_at(np.zeros(len(left)) if tops is None else tops)
        kept, budget = [], _MOST_PANELS
        while left.size:
            if (budget := budget - len(left)) < 0:
                return None
            in_t = functools.partial(_in_t, log_f, centre, width, np.repeat(slack, len(NODES)))
            series, is_good = _fit(in_t, left, right, tolerance * slack)
            if not np.isfinite(series).all():
                return None
            levels = _level(series @ TO_VALUES, width, left[:, None] + (right - left)[:, None] * NODES)
            is_good &= slack <= 2 * slack_at(levels.max(axis=1))
            kept.append((left[is_good], series[is_good], slack[is_good] == 1))
            left, right = _halves(left[~is_good], right[~is_good])
            halves = levels[~is_good, : DEGREE // 2 + 1], levels[~is_good, DEGREE // 2 :]
            slack = slack_at(np.vstack(halves).max(axis=1))
        left, series, is_strict = map(np.concatenate, zip(*kept, strict=True))
        order = np.argsort(left)
        return Bulk(lo, hi, centre, width, np.append(left[order], edges[-1]), series[order], is_strict[order])

    @property
    def points(self) -> Floats:
        """The edges of the panels, as points."""
        return place(self.lo, self.hi, self.centre, offset_at(self.width, self.edges))[0]

    def logs(self, x: Floats) -> tuple[Floats, Flags]:
        """The log-density, held level outside the panels, and where it has the full relative accuracy."""
        t = steps_to(self.width, coordinate(self.lo, self.hi, x) - self.centre)
        inside = np.clip(t, self.edges[0], self.edges[-1])
        i = np.clip(np.searchsorted(self.edges, inside) - 1, 0, len(self.series) - 1)
        v = 2 * (inside - self.edges[i]) / (self.edges[i + 1] - self.edges[i]) - 1
        logs = chebyshev.chebval(v, self.series[i].T, tensor=False)
        log_slope = place(self.lo, self.hi, self.centre, offset_at(self.width, inside))[1]
        return logs - log_slope, (t == inside) & self.is_strict[i] & (logs + np.log(self.width) > _TRUSTED)


def offset_at(width: float, t: Any) -> Any:
    """The distance from the centre, in the unbounded coordinate."""
    return width * _BEND * np.sinh(t / _BEND)


def steps_to(width: float, offset: Any) -> Any:
    """The inverse of `offset_at`."""
    return _BEND * np.arcsinh(offset / (width * _BEND))


def _in_t(log_f: Loose, centre: float, width: float, slack: Floats, t: Floats) -> Floats:
    return log_f(centre + offset_at(width, t), slack)


def _level(log: Any, width: float, t: Any) -> Any:
    """The log mass per unit of t."""
    return log + np.log(width * np.cosh(t / _BEND))


def probed(
    log_f: Loose, centre: float, width: float, side: float, slack: float
) -> Iterator[tuple[float, float]]:
    """Ever further t, with the level at each. One at a time, since those beyond the mass are the dearest."""
    for t in side * _PROBES:
        yield t, _level(_in_t(log_f, centre, width, np.array([slack]), np.array([t]))[0], width, t)


def _edges(log_f: Loose, centre: float, width: float, side: float, slack: float) -> Floats | None:
    """The t and level of the bulk's end, after those of a point at which its faint part starts."""
    last = 0.0, 0.0
    found: list[tuple[float, float]] = []
    for t, level in probed(log_f, centre, width, side, slack):
        if not np.isfinite(level):
            return None
        if not found and level < _FAINT:
            # A level that bends downwards lies above its chord.
            found.append((np.interp(_FAINT, [level, last[1]], [t, last[0]]), _FAINT + 4))
        if level < -DEPTH:
            # One panel holds a tail that is about normal, for half the values.
            is_short = abs(t) <= _PROBES[2] and level > -2 * DEPTH
            return np.array([(t, level)] if is_short else [*found, (t, level)])
        last = t, level
    return None
