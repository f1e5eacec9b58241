"""Masses and quantiles of any density on an interval, from its logarithm alone."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from measurekit.numerics.quadrature.mesh import ERROR_LIMIT, TOLERANCE, cover, cut, not_converged, refine
from measurekit.numerics.quadrature.panel_fit import Integrand
from measurekit.numerics.quadrature.panel_parts import PanelParts
from measurekit.numerics.quadrature.panels import (
    EPSILON,
    FARTHEST,
    Flags,
    Floats,
    Function,
    Panels,
    resolution,
)
from measurekit.numerics.quadrature.range_sums import RangeSums
from measurekit.numerics.quadrature.rule import Rule
from measurekit.numerics.quadrature.scan import highest, scan

# Of the points that a panel answers too roughly, about this many become edges at a time.
_CUTS_PER_PANEL = 8
_REMOTE = 1e9
_COARSE = 0.01
_SUBNORMAL = -760.0, -708.0


class Profile:
    """The density exp(log_f) on (lo, hi), integrated once and then asked about any part.

    `log_f` maps a 1-D array to one of the same length, and need not be normalised. `landmarks` are
    the places of any known kinks, jumps, poles and peaks. `log_total` is the log of the whole mass,
    and `error` its estimated relative error, past `limit` of which it refuses. A query that needs finer
    panels makes its own, so a profile never changes.
    """

    def __init__(
        self, log_f: Function, lo: float, hi: float, landmarks: ArrayLike = (), *, limit: float = ERROR_LIMIT
    ) -> None:
        self.lo, self.hi = float(lo), float(hi)
        self.log_total, self.error = -np.inf, 0.0
        self._integrand = Integrand(log_f)
        if self.lo < self.hi:
            self._scan = scan(log_f, self.lo, self.hi, landmarks)
            panels, self.log_total, self.error = cover(self._integrand, self.lo, self.hi, self._scan, limit)
            self._ledger = _Ledger(panels, self.log_total)

    def log_between(self, a: ArrayLike, b: ArrayLike) -> Floats:
        """The log mass of (a, b), relatively accurate however small it is."""
        return over_windows(self._log_between, a, b, self.lo, self.hi, np.less)

    def locate(self, log_below: ArrayLike, log_above: ArrayLike) -> Floats:
        """The least x with mass exp(log_below) below it; exp(log_above) is the rest of the mass."""
        return from_nearer_tail(self._locate, log_below, log_above, self.lo, self.log_total)

    def rule(self, parts: int) -> Rule | None:
        """Fixed nodes for smooth averages, with each panel cut in `parts`."""
        if not np.isfinite(self.log_total):
            return None
        tolerance = min(max(TOLERANCE, 2 * self.error), ERROR_LIMIT)
        log_f, panels = self._integrand.log_abs, self._ledger.panels
        return Rule.of(log_f, panels, self._scan, self.log_total, tolerance, parts)

    def peak(self) -> float:
        """The highest point seen, polished; an end where the density rises towards it."""
        if not (self.lo < self.hi and self._scan.x.size):
            return self.lo
        x = highest(self._integrand.log_abs, self._scan)
        ends = {self._scan.x[-1]: self.hi, self._scan.x[0]: self.lo}
        return ends[x] if np.isfinite(ends.get(x, np.inf)) else x

    def _log_between(self, a: Floats, b: Floats) -> Floats:
        if self.log_total == -np.inf:
            return np.full(len(a), -np.inf)
        ledger, cuts = self._ledger, np.array([self.lo, self.hi])
        answers, pending = np.empty(len(a)), np.arange(len(a))
        accepted = min(10 * max(TOLERANCE, self.error), ERROR_LIMIT)
        while True:
            answers[pending], error = ledger.log_between(a, b)
            # A logarithm cannot be better than its own rounding.
            rounding = 16 * EPSILON * np.abs(np.nan_to_num(answers[pending], neginf=0.0))
            error = error - rounding
            # Where that is large it would excuse a part of a panel that has no right digit at all.
            if not (is_rough := ~(error <= accepted) | (rounding > _COARSE)).any():
                return answers
            pending, a, b, error = pending[is_rough], a[is_rough], b[is_rough], error[is_rough]
            is_final = np.isin(a, cuts) & np.isin(b, cuts)
            # So remote a mass enters no ratio, and only its logarithm need be accurate.
            depth = self.log_total - answers[pending]
            is_enough = (depth > _REMOTE) & (depth < np.inf) & (np.log1p(error) < TOLERANCE * depth)
            # A density that was worked out before its logarithm has no more digits among the subnormals.
            is_enough |= (answers[pending] > _SUBNORMAL[0]) & (answers[pending] < _SUBNORMAL[1])
            for worst in np.flatnonzero(is_final & ~(error <= ERROR_LIMIT) & ~is_enough)[:1]:
                raise not_converged(error[worst], a[worst], b[worst])
            pending, a, b = pending[~is_final], a[~is_final], b[~is_final]
            if not pending.size:
                return answers
            # A power law holds past where log_f overflows, so it is sharpened before it is cut.
            panels = refine(self._integrand, ledger.panels, _is_rough_power_law)
            if panels is ledger.panels:
                cuts = np.union1d(cuts, _thinned(np.setdiff1d(np.append(a, b), cuts), panels))
                panels = self._resolve_cells(panels, cuts)
            ledger = _Ledger(panels, self.log_total)

    def _resolve_cells(self, panels: Panels, cuts: Floats) -> Panels:
        """Panels on which the mass between each pair of neighbouring cuts is relatively accurate."""

        def is_wanting(panels: Panels) -> Flags:
            starts = np.searchsorted(panels.left, cuts[:-1])
            cells = np.logaddexp.reduceat(panels.log_mass, starts)
            return panels.log_error > np.log(TOLERANCE) + np.repeat(
                cells, np.diff(starts, append=len(panels))
            )

        return refine(self._integrand, cut(self._integrand, panels, cuts), is_wanting)

    def _locate(self, targets: Floats, from_above: bool) -> Floats:
        levels = np.append(np.sort(targets[targets > -np.inf]), np.inf)

        def log_excess(panels: Panels) -> Floats:
            """Each panel's error, relative to the least target that it bears on."""
            sums = RangeSums(panels.log_mass)
            passed = sums.above[1:] if from_above else sums.below[:-1]
            least = levels[np.searchsorted(levels, passed)]
            relative = np.where(panels.pointwise_error < 0.1, np.log(panels.pointwise_error), np.nan)
            return np.fmin(panels.log_error - least, relative)

        ledger = self._ledger
        accepted = np.log(min(3 * max(TOLERANCE, self.error), ERROR_LIMIT))
        panels = refine(self._integrand, ledger.panels, lambda panels: log_excess(panels) > accepted)
        excess = np.exp(log_excess(panels)) - 16 * EPSILON * np.abs(
            np.nan_to_num(panels.log_mass, neginf=0.0)
        )
        # An error in mass is harmless where it moves a point by only a few floats, or where floats end.
        inner = np.minimum(np.abs(panels.left), np.abs(panels.right))
        matters = (np.minimum(excess, 1) * (panels.right - panels.left) > 256 * resolution(inner)) & (
            inner < FARTHEST / 256
        )
        for worst in np.flatnonzero((excess > ERROR_LIMIT) & matters)[:1]:
            raise not_converged(excess[worst], panels.left[worst], panels.right[worst])
        if panels is not ledger.panels:
            ledger = _Ledger(panels, self.log_total)
        rows, rest = ledger.masses.find(targets - self.log_total, from_above, TOLERANCE / 4)
        x = ledger.parts.invert(rows, rest + self.log_total, from_above)
        # The error of such a panel is still in the mass of every target beyond it.
        for each in np.flatnonzero(excess > ERROR_LIMIT):
            left, right = panels.left[each], panels.right[each]
            is_beyond = (x < left if from_above else x > right) & (inner[each] < FARTHEST / 256)
            is_beyond &= panels.log_error[each] - targets > np.log(ERROR_LIMIT)
            if is_beyond.any():
                moves = np.exp(panels.log_error[each] - self._integrand.log_abs(at := x[is_beyond]))
                if np.any(moves > np.maximum(ERROR_LIMIT * np.abs(at), 256 * resolution(at))):
                    raise not_converged(excess[each], left, right)
        return x


class _Ledger:
    """Panels with their running sums, which are kept relative to the total so as to round less."""

    def __init__(self, panels: Panels, log_total: float) -> None:
        self.panels, self.parts = panels, PanelParts(panels)
        self.log_unit = log_total if np.isfinite(log_total) else 0.0
        self.masses = RangeSums(panels.log_mass - self.log_unit)
        self.errors = RangeSums(panels.log_error - self.log_unit)

    def log_between(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        """The log mass of each (a, b) with a < b, and its relative error."""
        panels, parts = self.panels, self.parts
        first = np.searchsorted(panels.left, a, side="right") - 1
        last = np.searchsorted(panels.right, b, side="left")
        cuts_first, cuts_last = a > panels.left[first], b < panels.right[last]
        whole = first + cuts_first, last + 1 - cuts_last
        mass = self.masses.between(*whole) + self.log_unit
        error = self.errors.between(*whole) + self.log_unit

        is_within = cuts_first & cuts_last & (first == last)
        head, tail, inner = map(np.flatnonzero, (cuts_first & ~is_within, cuts_last & ~is_within, is_within))
        for where, rows, part in (
            (head, first[head], parts.log_from_edge(first[head], a[head], from_right=True)),
            (tail, last[tail], parts.log_from_edge(last[tail], b[tail], from_right=False)),
            (inner, first[inner], parts.log_within(first[inner], a[inner], b[inner])),
        ):
            mass[where] = np.logaddexp(mass[where], part)
            error[where] = np.maximum(error[where], parts.log_error(rows, part))
        return mass, np.where(error == -np.inf, 0.0, np.exp(np.minimum(error - mass, 700)))


def _is_rough_power_law(panels: Panels) -> Flags:
    return panels.is_cap & (panels.pointwise_error > 10 * TOLERANCE) & (panels.pointwise_error < 0.1)


def _thinned(points: Floats, panels: Panels) -> Floats:
    """A few of the sorted points in each panel, evenly spread by rank."""
    rows = np.searchsorted(panels.left, points, side="right")
    starts, stops = np.searchsorted(rows, rows, side="left"), np.searchsorted(rows, rows, side="right")
    return points[(np.arange(len(points)) - starts) % -((starts - stops) // _CUTS_PER_PANEL) == 0]


def over_windows(
    log_between: Callable[[Floats, Floats], Floats],
    a: ArrayLike,
    b: ArrayLike,
    lo: float,
    hi: float,
    holds: np.ufunc,
) -> Floats:
    """Broadcast windows and clip them to [lo, hi]; `log_between` gets those for which `holds(a, b)`."""
    a, b = np.broadcast_arrays(np.maximum(a, lo, dtype=float), np.minimum(b, hi, dtype=float))
    logs = np.where(np.isnan(a) | np.isnan(b), np.nan, -np.inf)
    has_mass = holds(a, b) & (a < np.inf) & (b > -np.inf)
    if has_mass.any():
        logs[has_mass] = log_between(a[has_mass], b[has_mass])
    return logs


def from_nearer_tail(
    locate: Callable[[Floats, bool], Floats],
    log_below: ArrayLike,
    log_above: ArrayLike,
    lo: float,
    log_total: float,
) -> Floats:
    """Broadcast targets, and hand each to `locate(log_tail, from_above)` by its smaller tail."""
    below, above = np.broadcast_arrays(np.asarray(log_below, dtype=float), np.asarray(log_above, dtype=float))
    x = np.where(np.isnan(below) | np.isnan(above), np.nan, lo)
    for from_above, tail, chosen in (
        (False, below, (below <= above) & (below > -np.inf)),
        (True, above, above < below),
    ):
        if chosen.any() and log_total > -np.inf:
            x[chosen] = locate(tail[chosen], from_above)
    return x
