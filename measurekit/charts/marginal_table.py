"""A marginal density that needs a quadrature at each point, tabulated where it has mass."""

from __future__ import annotations

import functools

import numpy as np

from measurekit._threads import cached_property
from measurekit.engines.slices import Slices
from measurekit.errors import NotConvergedError
from measurekit.expr import Variable, implicit
from measurekit.numerics.cubature.unbounded import coordinate, place
from measurekit.numerics.log_panels import DEPTH, Bulk, Loose
from measurekit.numerics.quadrature.panels import Flags, Floats, Function
from measurekit.numerics.quadrature.profile import Profile
from measurekit.pieces.formula import Formula

LEAST_SHARE = 1e-5
"""What lies beyond the table could show in a smaller probability."""
_LAST_LEVEL = 1.0 - DEPTH
_FAINT = -18.0
_LENIENCE = 8.0


class MarginalTable:
    """It is believed only if its mass is 1, which another quadrature gave: so it has missed no peak."""

    def __init__(self, parts: list[Bulk]) -> None:
        self.parts = parts
        self.marks = np.unique(np.concatenate([[*each.points, each.lo, each.hi] for each in parts]))
        self.marks = self.marks[np.isfinite(self.marks)]
        self.lo, self.hi = self.marks[[0, -1]].tolist()
        self.middle = self.marks[len(self.marks) // 2]

    @staticmethod
    def of_slices(slices: list[Slices], log_density: Loose, accuracy: float) -> MarginalTable | None:
        """`log_density` is the slow and sure route, for the points at which slices fail."""
        parts = []
        for each in slices:
            quick = functools.partial(_sliced, each)
            log_f = functools.partial(in_coordinate, log_density, each.lo, each.hi, quick)
            if (part := Bulk.fitted(log_f, each.lo, each.hi, each.centre, each.width, accuracy / 8)) is None:
                return None
            parts.append(part)
        return MarginalTable(parts)._checked(accuracy)

    @staticmethod
    def of_draws(
        draws: Floats, lo: float, hi: float, log_density: Loose, accuracy: float
    ) -> MarginalTable | None:
        """The draws only say where to look."""
        first, centre, last = np.quantile(coordinate(lo, hi, draws), [0.16, 0.5, 0.84])
        log_f = functools.partial(in_coordinate, log_density, lo, hi, None)
        part = Bulk.fitted(log_f, lo, hi, centre, (last - first) / 2, accuracy / 8)
        return None if part is None else MarginalTable([part])._checked(accuracy)

    def _checked(self, accuracy: float) -> MarginalTable | None:
        try:
            return self if abs(self.profile.log_total) < accuracy / 2 else None
        except NotConvergedError:
            return None

    @cached_property
    def profile(self) -> Profile:
        return Profile(self.log_density, self.lo, self.hi, self.marks)

    @cached_property
    def law(self) -> Formula:
        """The comparisons mark the panels' edges, for its quadrature."""
        x = Variable("x")
        marked = functools.partial(_unmarked, self.log_density)
        return Formula.of(implicit("marginal", marked, x, *[x < each for each in self.marks]), x)[0]

    @cached_property
    def tail_of_variance(self) -> float:
        """About the share of the variance that lies where the table ends."""
        below = np.array([_LAST_LEVEL, np.log(0.16), np.log(0.84), 0.0])
        least, first, last, most = self.profile.locate(below, below[::-1])
        return float(np.exp(_LAST_LEVEL) * (2 * max(most - last, first - least) / (last - first)) ** 2)

    def _logs(self, x: Floats) -> tuple[Floats, Flags]:
        x = np.asarray(x, dtype=float)
        logs, is_sure = np.full(x.shape, -np.inf), np.zeros(x.shape, bool)
        for part in self.parts:
            if (held := (max(part.lo, self.lo) <= x) & (x <= min(part.hi, self.hi))).any():
                logs[held], is_sure[held] = part.logs(x[held])
        return logs, is_sure

    def log_density(self, x: Floats) -> Floats:
        """Of a law that differs from the marginal by a negligible mass."""
        return self._logs(x)[0]

    def where_sure(self, x: Floats) -> Floats:
        """The log-density, or NaN where it may not be relatively accurate."""
        logs, is_sure = self._logs(x)
        return np.where(is_sure, logs, np.nan)


def _sliced(slices: Slices, u: Floats, slack: Floats) -> Floats:
    """A slice's error is that of its coarser rule, so a faint one that just misses is not worth a search."""
    logs = slices.log_density(u, slack)
    if (missed := np.isnan(logs) & (slack < _LENIENCE)).any():
        again = slices.log_density(u[missed], np.full(missed.sum(), _LENIENCE))
        logs[missed] = np.where(again + np.log(slices.width) < _FAINT, again, np.nan)
    return logs


def _unmarked(log_density: Function, x: Floats, *marks: Floats) -> Floats:
    return log_density(x)


def in_coordinate(
    log_density: Loose, lo: float, hi: float, quick: Loose | None, u: Floats, slack: Floats
) -> Floats:
    """Per unit of the unbounded coordinate: from `quick`, except where that gives NaN."""
    logs = quick(u, slack) if quick else np.full(len(u), np.nan)
    if (rest := np.isnan(logs)).any():
        x, log_slope = place(lo, hi, 0.0, u[rest])
        logs[rest] = log_density(x, slack[rest]) + log_slope
    return logs
