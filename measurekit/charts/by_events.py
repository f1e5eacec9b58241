"""The law of a quantity whose density is dear, with each tail found as the mass of an event."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from measurekit._threads import cached_property
from measurekit.analysis import monomials as m
from measurekit.charts.cases import smooth_cases, tight_bounds
from measurekit.charts.chart import Chart
from measurekit.charts.comparisons import has_switches
from measurekit.charts.odds import in_odds
from measurekit.charts.parts import dimension_of
from measurekit.charts.pinning import pinnings, smooth_parts
from measurekit.charts.settling import settled
from measurekit.charts.solution import draw_variables, evaluate, has_mass, mass, total_mass
from measurekit.charts.variable_laws import parts_with
from measurekit.errors import UndefinedError, UnsupportedError
from measurekit.expr import Value, Variable, implicit, walk
from measurekit.expr import primitives as p
from measurekit.pieces import cumulative, density
from measurekit.pieces.piece import Piece
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import Weight

_KEY = "value"
_INFEASIBLE = 2
_MOST_EVENTS = 64
"""For more points at once, one pass over the density is cheaper."""


Law = Callable[[Chart, Value], list[Piece]]
Average = Callable[[Chart, Value], float]


def by_events(chart: Chart, value: Value, by_density: Law, average: Average) -> list[Piece]:
    """The law of `value`. It is left to `by_density` where that is cheap, or where there may be atoms."""
    smooth = [
        each for part in smooth_parts(chart.with_outputs({_KEY: value}), _KEY) for each in settled(part)
    ]
    flat = [each for each in smooth if all(v.integer for v in each.own(each.outputs[_KEY]))]
    smooth = [each for each in smooth if each not in flat]
    parts = parts_with(chart, chart.own(value))
    is_nested = len(smooth) > 1 and sum(map(dimension_of, parts)) > 2
    if not (is_nested or any(in_odds(part) is not part for part in parts) or any(map(_needs_search, smooth))):
        return by_density(chart, value)
    if any(map(has_mass, flat)):
        return by_density(chart, value)
    lows, highs, are_exact = zip(*sorted(map(_extent, smooth)), strict=True)
    is_apart = (np.maximum.accumulate(highs)[:-1] < lows[1:]) & np.less(lows[1:], np.inf)
    has_gaps = not all(are_exact) or bool(is_apart.any())
    least, most = tight_bounds(value)
    law = _ByEvents(chart, value, (max(min(lows), least), min(max(highs), most)), by_density, average)
    return [replace(Stretch.of(law, (), *law.ends, mass(chart) * Weight(error=1e-10)), has_gaps=has_gaps)]


def _needs_search(chart: Chart) -> bool:
    if len(chart.outputs[_KEY].variables) < 2:
        return False
    try:
        roots = pinnings(chart, _KEY, Variable(_KEY))
    except UnsupportedError:
        return True
    return any(node.op.name == "root" for root in roots for node in walk(root.log_density, *root.constraints))


def _extent(chart: Chart) -> tuple[float, float, bool]:
    """Bounds on the output, and whether it fills them, as where it and the constraints are linear."""
    from scipy.optimize import linprog

    def row(value: Value) -> np.ndarray | None:
        terms = dict(m.polynomial(value))
        found = [terms.pop(key, 0.0) for key in [(), *[((each, 1.0),) for each in chart.variables]]]
        return None if terms else np.array(found)

    if (aim := row(chart.outputs[_KEY])) is None:
        return *tight_bounds(chart.outputs[_KEY]), False
    gaps = [each.args[0] - each.args[1] for each in chart.constraints if each.op in (p.LESS, p.LESS_EQUAL)]
    rows = np.array([0 * aim, *[each for gap in gaps if not gap.shape and (each := row(gap)) is not None]])
    ranges, ends = [(each.lo, each.hi) for each in chart.variables], []
    for sign in (1, -1):
        found = linprog(sign * aim[1:], rows[:, 1:], -rows[:, 0], bounds=ranges)
        if found.status == _INFEASIBLE:
            return np.inf, -np.inf, True
        ends.append(aim[0] + sign * (found.fun if found.success else -np.inf))
    is_convex = len(rows) > len(chart.constraints) and len(chart.continuous) == len(chart.variables)
    return ends[0], ends[1], is_convex and not has_switches(chart.log_density)


@dataclass(frozen=True, eq=False)
class _ByEvents:
    chart: Chart
    value: Value
    ends: tuple[float, float]
    _by_density: Law
    _average: Average

    @cached_property
    def _pieces(self) -> list[Piece]:
        return self._by_density(self.chart, self.value)

    def log_density(self, x: Value) -> Value:
        return density.local(self._pieces, x)[1] - mass(self.chart).log

    def exact_logcdf(self, x: Value) -> Value:
        return implicit("logcdf", functools.partial(self._log_tails, False), x)

    def exact_logsf(self, x: Value) -> Value:
        return implicit("logsf", functools.partial(self._log_tails, True), x)

    def _log_tails(self, upper: bool, x: Any) -> Any:
        points, places = np.unique(x, return_inverse=True)
        if points.size > _MOST_EVENTS:
            return cumulative.share(self._pieces, x, upper).log
        return np.array([self._log_tail(upper, float(each)) for each in points])[places].reshape(np.shape(x))

    def _log_tail(self, upper: bool, x: float) -> float:
        if not self.ends[0] < x < self.ends[1]:
            return x if np.isnan(x) else -np.inf if (x >= self.ends[1]) == upper else 0.0
        whole, cases = self._cases
        events = [x < each.outputs[_KEY] if upper else each.outputs[_KEY] <= x for each in cases]
        parts = [
            part
            for each, event in zip(cases, events, strict=True)
            for part in settled(each.times(where=[event]))
        ]
        return min(float((total_mass(parts) / whole).log), 0.0)

    @cached_property
    def _cases(self) -> tuple[Weight, list[Chart]]:
        """The mass of the variables that matter, and charts that add up to it, each free of kinks."""
        own = functools.reduce(Chart.__mul__, parts_with(self.chart, self.chart.own(self.value)))
        cases = smooth_cases(own.with_outputs({_KEY: self.value}), _KEY)
        return mass(own), [each for each in cases if has_mass(each)]

    def _mean_of(self, function: Callable[[Value], Value]) -> float:
        whole, cases = self._cases
        shares = [(float((mass(each) / whole).value), each) for each in cases]
        return sum(
            share * self._average(each, function(each.outputs[_KEY])) for share, each in shares if share
        )

    def exact_mean(self) -> float:
        try:
            return self._mean_of(lambda x: x)
        except UndefinedError:
            return np.nan

    def exact_var(self) -> float:
        mean = self.exact_mean()
        return self._mean_of(lambda x: (x - mean) ** 2) if np.isfinite(mean) else abs(mean)

    def exact_sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> np.ndarray:
        return evaluate([self.value], draw_variables(self.chart, rng, int(np.prod(size))))[0].reshape(size)
