"""Sums and quantiles of any masses on a range of whole numbers, from their logarithm alone."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from measurekit.errors import NotConvergedError
from measurekit.numerics.quadrature.mesh import ERROR_LIMIT
from measurekit.numerics.quadrature.panel_fit import Integrand
from measurekit.numerics.quadrature.panels import EPSILON, Floats, Function, evaluate
from measurekit.numerics.quadrature.profile import Profile, from_nearer_tail, over_windows
from measurekit.numerics.quadrature.range_sums import RangeSums
from measurekit.numerics.quadrature.scan import highest, scan
from measurekit.numerics.quadrature.summation import (
    DEPTH,
    Layout,
    check_smooth,
    lay_out,
    spread,
    whole_numbers,
)
from measurekit.numerics.special.logspace import log_sum_exp

_SHORT = 2048
_MOST_AT_ONCE = 1 << 22


class LatticeProfile:
    """The masses exp(log_f) on the whole numbers from lo to hi inclusive, with the interface of `Profile`.

    Masses are summed one by one where they matter over a few million points or fewer. Otherwise the
    stretches between landmarks are integrated, for which `log_f` must be smooth between whole numbers.
    """

    def __init__(
        self,
        log_f: Function,
        lo: float,
        hi: float,
        landmarks: ArrayLike = (),
        *,
        limit: float = ERROR_LIMIT,
        every_term: bool = False,
    ) -> None:
        self.lo, self.hi = float(np.ceil(lo)), float(np.floor(hi))
        self.log_total, self.error = -np.inf, 0.0
        self._log_f, self._landmarks = log_f, np.array(landmarks, dtype=float).ravel()
        self._smooth: Profile | None = None
        if self.lo <= self.hi:
            self._scan = scan(log_f, self.lo, self.hi, landmarks, integer=True)
            self._tabulate(lay_out(log_f, self.lo, self.hi, self._scan, every_term), limit)

    def log_between(self, a: ArrayLike, b: ArrayLike) -> Floats:
        """The log mass of the whole numbers from a to b inclusive, relatively accurate however small."""
        return over_windows(self._log_between, np.ceil(a), np.floor(b), self.lo, self.hi, np.less_equal)

    def locate(self, log_below: ArrayLike, log_above: ArrayLike) -> Floats:
        """The least k with mass exp(log_below) at or below it; exp(log_above) is the rest of the mass."""
        return from_nearer_tail(self._locate, log_below, log_above, self.lo, self.log_total)

    def peak(self) -> float:
        """The heaviest point seen."""
        if self.log_total == -np.inf:
            return self.lo
        is_point = self._first == self._last
        tabulated = self._first[np.argmax(np.where(is_point, self._sums.log_terms, -np.inf))]
        points = np.array([tabulated, highest(self._log_f, self._scan, integer=True)])
        return float(points[np.argmax(evaluate(self._log_f, points))])

    def _tabulate(self, layout: Layout, limit: float) -> None:
        """One sorted table of terms, in which each smooth stretch is a single term."""
        points, terms, starts, stops, _ = layout
        self._points = points
        stretches = np.empty(0)
        if starts.size:
            check_smooth(Integrand(self._log_f), layout, self._scan)
            density = partial(spread, Integrand(self._log_f), layout)
            edges = np.append(starts - 0.5, stops + 0.5)
            self._smooth = Profile(
                density, edges[0], edges[-1], np.append(edges, self._scan.knots), limit=limit
            )
            stretches = self._smooth.log_between(starts - 0.5, stops + 0.5)
        places = np.searchsorted(points, starts)
        self._first, self._last = np.insert(points, places, starts), np.insert(points, places, stops)
        self._stretches, self._starts = RangeSums(stretches), starts
        terms = np.insert(terms, places, stretches)
        self.log_total = float(log_sum_exp(terms, axis=0))
        self._log_unit = self.log_total if np.isfinite(self.log_total) else 0.0
        self._sums = RangeSums(terms - self._log_unit)
        self.error = EPSILON * (abs(self._log_unit) + 16) + (self._smooth.error if self._smooth else 0.0)

    def _log_between(self, a: Floats, b: Floats) -> Floats:
        start, stop = (
            np.searchsorted(self._first, a, side="left"),
            np.searchsorted(self._last, b, side="right"),
        )
        logs = self._sums.between(start, stop) + self._log_unit
        if self._smooth is not None:
            # Stretches that the window cuts: at its start, and at its stop unless that is the same one.
            before, after = np.maximum(start - 1, 0), np.minimum(stop, len(self._first) - 1)
            head = (start > 0) & (self._last[before] >= a)
            tail = (stop < len(self._first)) & (self._first[after] <= b) & (stop >= start)
            for where, first, last in (
                (head, a, np.minimum(b, self._last[before])),
                (tail, self._first[after], b),
            ):
                part = self._smooth.log_between(first[where] - 0.5, last[where] + 0.5)
                logs[where] = np.logaddexp(logs[where], part)
        listed = np.searchsorted(self._points, b, side="right") - np.searchsorted(self._points, a)
        is_doubtful = (logs < self.log_total - (DEPTH - 50)) | ((b - a < _SHORT) & (np.abs(a) >= 2.0**52))
        is_doubtful &= listed < b - a + 1
        if is_doubtful.any():
            logs[is_doubtful] = self._sum_afresh(a[is_doubtful], b[is_doubtful])
        return logs

    def _sum_afresh(self, a: Floats, b: Floats) -> Floats:
        """Windows too far out for the table, from the masses at their ends and in the gaps between those."""
        ends = np.union1d(a, b)
        start, stop = np.searchsorted(ends, a), np.searchsorted(ends, b)
        is_needed = (
            np.cumsum(np.bincount(start, minlength=len(ends)) - np.bincount(stop, minlength=len(ends))) > 0
        )
        counts = np.where(is_needed[:-1], np.diff(ends) - 1, 0)
        terms = np.full(2 * len(ends) - 1, -np.inf)
        is_finite = np.isfinite(ends)
        terms[::2][is_finite] = np.fmax(evaluate(self._log_f, ends[is_finite]), -np.inf)
        short = np.flatnonzero((counts > 0) & (counts <= _SHORT))
        batches = np.cumsum(counts[short]) // _MOST_AT_ONCE
        for gaps in np.split(short, np.flatnonzero(np.diff(batches)) + 1) if short.size else ():
            logs = np.fmax(evaluate(self._log_f, whole_numbers(ends[gaps] + 1, counts[gaps])), -np.inf)
            terms[2 * gaps + 1] = np.logaddexp.reduceat(
                logs, (np.cumsum(counts[gaps]) - counts[gaps]).astype(int)
            )
        for gap in np.flatnonzero(counts > _SHORT):
            # Far out, a logarithm cannot be better than its own rounding.
            limit = ERROR_LIMIT + 64 * EPSILON * abs(
                np.nan_to_num(terms[[2 * gap, 2 * gap + 2]].max(), neginf=0.0)
            )
            within = LatticeProfile(
                self._log_f, ends[gap] + 1, ends[gap + 1] - 1, self._landmarks, limit=limit
            )
            terms[2 * gap + 1] = within.log_total
        return RangeSums(terms).between(2 * start, 2 * stop + 1)

    def _locate(self, targets: Floats, from_above: bool) -> Floats:
        relative = targets - self.log_total
        if ((relative < -(DEPTH - 12)) & (relative > -np.inf)).any() and len(
            self._points
        ) <= self.hi - self.lo:
            raise NotConvergedError(
                "A tail below 1e-320 of the mass cannot be located. Ask for a larger one."
            )
        slack = 8 * EPSILON * (np.abs(np.nan_to_num(relative, neginf=0.0)) + abs(self.log_total) + 16)
        rows, rest = self._sums.find(relative, from_above, slack)
        k = self._first[rows]
        inside = np.flatnonzero(k < self._last[rows])
        if self._smooth is not None and inside.size:
            stretch = np.searchsorted(self._starts, k[inside])
            passed = self._stretches.above[stretch + 1] if from_above else self._stretches.below[stretch]
            # The slack is a share of the whole target, and favours the lesser point.
            give = np.exp(np.fmin(np.log(slack[inside]) + relative[inside] - rest[inside], -1))
            tail = np.logaddexp(passed, rest[inside] + self.log_total + (give if from_above else -give))
            x = self._smooth.locate(np.inf, tail) if from_above else self._smooth.locate(tail, np.inf)
            k[inside] = np.clip(np.ceil(x - 0.5), k[inside], self._last[rows[inside]])
        # Mass goes on past a table that ends only because the rest is negligible.
        farthest = self._scan.x[self._scan.log_f > -np.inf].max(initial=-np.inf)
        return np.where((targets == -np.inf) & (k < farthest), self.hi, k)
