"""Hold a dear, smooth log-density as Chebyshev panels, so that a few values of it answer many questions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from measurekit.numerics.cubature.unbounded import coordinate, place
from measurekit.numerics.quadrature.panels import EPSILON, NODES, TO_COEFFICIENTS, Floats, Function

DEPTH = 32.0
"""A bulk ends where the log mass per unit of its coordinate is this far below 0."""
_BEND = 3.0
_PROBES = np.array([3.5, 5.3, 6.5, 8, 9.5, 11, 13, 15, 18, 21])
_MOST_PANELS = 48


def _fit(log_f: Function, left: Floats, right: Floats, tolerance: float) -> tuple[Floats, np.ndarray]:
    """Each panel's series, and whether it has converged."""
    t = left[:, None] + (right - left)[:, None] * NODES
    logs = log_f(t.ravel()).reshape(t.shape)
    series = logs @ TO_COEFFICIENTS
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

    @staticmethod
    def fitted(
        log_f: Callable[[Floats], Floats], lo: float, hi: float, centre: float, width: float, tolerance: float
    ) -> Bulk | None:
        """`log_f` is per unit of the unbounded coordinate. None if it is too rough or too wide."""

        def in_t(t: Floats) -> Floats:
            return log_f(centre + width * _BEND * np.sinh(t / _BEND))

        ends = [_reach(in_t, side, np.log(width)) for side in (-1.0, 1.0)]
        if np.isnan(ends).any():
            return None
        left, right = np.array([ends[0], 0.0]), np.array([0.0, ends[1]])
        kept, budget = [], _MOST_PANELS
        while left.size:
            if (budget := budget - len(left)) < 0:
                return None
            series, is_good = _fit(in_t, left, right, tolerance)
            if not np.isfinite(series).all():
                return None
            kept.append((left[is_good], series[is_good]))
            left, right = _halves(left[~is_good], right[~is_good])
        left, series = map(np.concatenate, zip(*kept, strict=True))
        order = np.argsort(left)
        return Bulk(lo, hi, centre, width, np.append(left[order], ends[1]), series[order])

    @property
    def points(self) -> Floats:
        """The edges of the panels, as points."""
        return place(self.lo, self.hi, self.centre, self.width * _BEND * np.sinh(self.edges / _BEND))[0]

    def logs(self, x: Floats) -> tuple[Floats, Floats]:
        """The log-density, held level outside the panels, and the log mass per unit of t: -inf there."""
        t = _BEND * np.arcsinh((coordinate(self.lo, self.hi, x) - self.centre) / (self.width * _BEND))
        inside = np.clip(t, self.edges[0], self.edges[-1])
        i = np.clip(np.searchsorted(self.edges, inside) - 1, 0, len(self.series) - 1)
        v = 2 * (inside - self.edges[i]) / (self.edges[i + 1] - self.edges[i]) - 1
        logs = chebyshev.chebval(v, self.series[i].T, tensor=False)
        log_slope = place(self.lo, self.hi, self.centre, self.width * _BEND * np.sinh(inside / _BEND))[1]
        return logs - log_slope, np.where(t == inside, logs + np.log(self.width), -np.inf)


def _reach(in_t: Function, side: float, log_width: float) -> float:
    """One probe at a time, since those beyond the bulk are the dearest."""
    for t in side * _PROBES:
        log = in_t(np.array([t]))[0] + log_width + np.log(np.cosh(t / _BEND))
        if not log > -DEPTH:
            return t if np.isfinite(log) else np.nan
    return np.nan
