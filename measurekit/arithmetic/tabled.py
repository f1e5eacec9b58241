"""The piece that carries a tabulated law."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from measurekit.analysis.ranges import decide
from measurekit.engines.formula import Formula
from measurekit.engines.line import LineDensity
from measurekit.errors import UnsupportedError
from measurekit.expr import Value, Variable, derivative, is_traced, log_of
from measurekit.numerics.convolution.depth import BULK, FARTHEST, TAILS, needing
from measurekit.numerics.convolution.table import Table
from measurekit.numerics.special.logspace import log_sum_exp
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.user_function import UserFunction
from measurekit.sets import Interval

# In logs: a table's error in any faint mass, from its trusted level, and the share that such errors may be.
_FAINT_ERROR, _NEGLIGIBLE = -22.0, -23.0
_BEYOND = 10.0 ** np.arange(1.0, 13)
_HIGHEST_POWER = 50
_FAR = (1e2, 1e4)  # past one of these, a function must be monotone for a term's tail to speak for the sum's


@dataclass(frozen=True, eq=False)
class Tabled(Stretch):
    """Averages come from the table where it holds all that matters, and from a general scan otherwise."""

    @property
    def _has_table(self) -> bool:
        return self.is_plain and self.is_occupied and hasattr(self.law, "first_moment")

    def integrate(self, function: UserFunction) -> Value:
        found = self._from_table(function) if self._has_table else None
        if found is not None:
            return self.weight.value * found
        return self._unless_infinite(partial(super().integrate, function), function)

    def _unless_infinite(self, general: Callable[[], Value], function: UserFunction) -> Value:
        """The `general` route or, where that cannot see far enough, a proof that the integral diverges."""
        try:
            return general()
        except UnsupportedError:
            if (found := self._through_one_term(function)) is None:
                raise
            return found

    def _through_one_term(self, function: UserFunction) -> Value | None:
        """An integral that is infinite over a tail of one term, since a random sum's is at least as heavy."""
        if not (self._has_table and hasattr(self.law, "severity")):
            return None
        for inner, (side, end) in product(_FAR, ((1.0, self.stop), (-1.0, self.start))):
            if not np.isinf(end):
                continue
            far = Interval(min(side * inner, end), max(side * inner, end))
            u = Variable(function.argument, lo=far.lo, hi=far.hi)
            value = function(self.point(u))
            if not is_traced(value) or value.shape or value.variables != {u}:
                return None
            on_term = UserFunction(lambda u: function(self.point(u)))
            tail = sum(part.integrate(on_term) for each in self.law.severity for part in each.restricted(far))
            slope = derivative(value, u)
            if np.isinf(tail) and slope is not None and decide(np.sign(tail) * side * slope >= 0):
                rest = self.within(*self._oriented(*map(self.point, sorted([-end, side * inner]))))
                return tail + rest.integrate(function)
        return None

    def mean(self) -> Value:
        found = self._average(lambda x: x)
        return self._unless_infinite(super().mean, UserFunction(lambda x: x)) if found is None else found

    def variance(self) -> Value:
        mean = self._average(lambda x: x)
        # About the rounded mean of a narrow window, the squares would be off.
        is_wide = mean is not None and self.hi - self.lo > 1e-4 * abs(mean)
        found = self._average(lambda x: (x - mean) ** 2) if is_wide else None
        return self._unless_infinite(super().variance, UserFunction(np.square)) if found is None else found

    def _average(self, function: Any) -> float | None:
        """None also for a whole law, whose exact moments are better."""
        if not (self._has_table and (any(self.cut) or self.is_bent)):
            return None
        mass = float(self.unweighted_total().value)
        found = self._from_table(UserFunction(function)) if mass > 1 / FARTHEST else None
        return None if found is None else found / mass

    def _from_table(self, function: UserFunction) -> float | None:
        """The integral without the weight."""
        u = self.variable(function.argument)
        value = function(self.point(u))
        if not is_traced(value) or value.shape or value.variables != {u}:
            return None
        if not self.is_bent and function(u) is u:
            about = float(self.frame.position(0.0))
            if (moment := self.law.first_moment(self.start, self.stop, about)) is not None:
                return self.frame.step * moment
        log_size = Formula(log_of(value), u, u.hi)
        for depth in (BULK, TAILS):
            is_heavy = self.unweighted_total().log >= depth.trusted + 20
            if is_heavy and self._holds_all(table := self.law.table(depth), log_size):
                return self._over(table, value, u)
        return None

    def _holds_all(self, table: Table, log_size: Formula) -> bool:
        """Whether a function of this size leaves the table's faint and missing tails negligible."""
        x, logs = table.nodes()
        if not (held := (self.start <= x) & (x <= self.stop)).any():
            return False
        x, logs = x[held], logs[held]
        sizes = np.nan_to_num(log_size(x), nan=np.inf, posinf=np.inf, neginf=-np.inf)
        errors = np.where(logs < table.depth.trusted, table.depth.trusted + _FAINT_ERROR, -np.inf)
        errors = np.where(np.abs(x) > 1e200, logs, errors)
        if not (sizes + errors).max() < log_sum_exp(sizes + logs) + _NEGLIGIBLE < np.inf:
            return False
        # A function that outgrows every power may yet overtake the tail, however small it is at the edge.
        beyond = x[[0, -1], None] + (x[-1] - x[0]) * np.array([-_BEYOND, _BEYOND])
        is_inside = (self.start < beyond) & (beyond < self.stop) & (np.abs(beyond) < FARTHEST)
        return not np.any(is_inside & (log_size(beyond) > sizes.max() + _HIGHEST_POWER * np.log(_BEYOND)))

    def _over(self, table: Table, value: Value, u: Variable) -> float:
        lo, hi = max(table.reach[0], self.start), min(table.reach[1], self.stop)
        breaks = table.knots.place[(lo < table.knots.place) & (table.knots.place < hi)]
        with needing(table.depth.trusted):
            log = self.law.log_density(u)
            parts = zip([lo, *breaks], [*breaks, hi], strict=True)
            return sum(LineDensity(log, u, a, b).average(value, divide=False) for a, b in parts)

    def mode(self) -> Value:
        if self.is_bent or any(self.cut) or not self._has_table:
            return super().mode()
        u, table = self.variable(), self.law.table(BULK)
        with needing(BULK.trusted):
            return self.point(LineDensity(self.law.log_density(u), u, *table.reach).mode()[0])
