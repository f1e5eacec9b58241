"""A chart as a piece of a measure."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from measurekit._threads import cached_property
from measurekit.analysis import monomials as m
from measurekit.charts import solution
from measurekit.charts.averages import average
from measurekit.charts.calling import called
from measurekit.charts.carriers import Carrier
from measurekit.charts.chart import Chart
from measurekit.charts.checking import check_on
from measurekit.charts.definedness import domain_requirements
from measurekit.charts.elimination import reduced
from measurekit.charts.evaluation import is_label, local_parts, sheets_of
from measurekit.charts.gates import is_gated, output_gates
from measurekit.charts.patterns import Patterns, patterns_of
from measurekit.charts.settling import settled
from measurekit.charts.ungating import all_shut, by_pattern_of, ungated
from measurekit.charts.variable_laws import grid_of, log_marginal, parts_with, with_mass
from measurekit.charts.weighted_draws import descendants
from measurekit.errors import UndefinedError, UnsupportedError
from measurekit.expr import Value, elements, is_traced, log_of, shape_of, variables_of
from measurekit.expr import primitives as p
from measurekit.expr.tracing import noting_arguments
from measurekit.pieces import modes
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.density import lowest
from measurekit.pieces.piece import LeafMap, Piece, Shape
from measurekit.pieces.requirements import Requirement, collecting
from measurekit.pieces.user_function import UserFunction, log_of_indicator
from measurekit.pieces.weight import ONE, Weight
from measurekit.sets import Set
from measurekit.sets.point_lists import label_array

POINT = "point"
"""The key of the one output of a measure whose points have no names."""


@dataclass(frozen=True, eq=False)
class Charted(Piece):
    """Its points are dicts of the chart's outputs if `is_named`, and the one output otherwise."""

    chart: Chart
    is_named: bool = False

    @staticmethod
    def of(chart: Chart, is_named: bool = False, weight: Weight = ONE) -> list[Piece]:
        return [Charted(weight, part, is_named) for part in settled(chart)]

    @property
    def event_shape(self) -> Shape:
        return () if self.is_named else shape_of(self.chart.outputs[POINT])

    @property
    def dimension(self) -> int | None:
        if self.is_gated:
            return None
        dimensions = self._patterns and self._patterns.dimensions(self._entries())
        dimensions = dimensions or {sheet.dimension for sheet in sheets_of(self.chart).sheets}
        return dimensions.pop() if len(dimensions) == 1 else None

    @property
    def is_gated(self) -> bool:
        """Whether it holds many patterns of atoms and densities, and so parts of several dimensions."""
        return is_gated(self.chart)

    @property
    def _patterns(self) -> Patterns | None:
        return None if any(map(is_label, self.chart.outputs.values())) else patterns_of(self.chart)

    def by_pattern(self) -> list[Charted]:
        if not self.is_gated:
            return [self]
        refusal = (
            "This needs each combination of atoms and densities apart, and there are too many. Ask a "
            "marginal of fewer numbers."
        )
        return [replace(self, chart=each) for each in ungated(self.chart, output_gates(self.chart), refusal)]

    def lowest(self) -> list[Charted]:
        """Pieces of one dimension each, among which is the part of lowest dimension."""
        shut = [each for each in all_shut(self.chart) if solution.has_mass(each)] if self.is_gated else []
        return [replace(self, chart=each) for each in shut] or self.by_pattern()

    @cached_property
    def _outer(self) -> list[Any]:
        """The traced parameters that the chart uses but does not integrate over."""
        chart = self.chart
        used = variables_of(chart.log_density, chart.weight.log, *chart.constraints, *chart.outputs.values())
        return sorted(used - set(chart.variables), key=lambda each: each.serial)

    def each(self, function: LeafMap) -> Self:
        values = {variable: function(variable, variable.ndim) for variable in self._outer}
        if any(shape_of(value) != variable.shape for variable, value in values.items()):
            raise UnsupportedError(
                "This measure of several variables cannot be batched. Build one for each member."
            )
        changed = {variable: value for variable, value in values.items() if value is not variable}
        chart = self.chart.substituted(changed) if changed else self.chart
        return replace(self, weight=self.weight.each(lambda part: function(part, 0)), chart=chart)

    def unweighted_total(self) -> Weight:
        if self._outer:
            constant, parts = solution.components(reduced(self.chart).chart)
            return constant * Weight(
                1.0, sum(log_marginal(part.freed(g[0] for g in part.simplices), []) for part in parts)
            )
        return solution.mass(self.chart)

    def carrier(self) -> Set:
        return Carrier(self)

    def named(self, x: Any) -> dict[Hashable, Any]:
        return x if self.is_named else {POINT: x}

    def local(self, x: Any) -> tuple[Value, Value]:
        if (found := self._local_by_patterns(self.named(x))) is not None:
            return found
        cases = by_pattern_of(self.chart, self.named(x)) or [(True, self.chart)]
        parts = [
            (dimension, held & is_own, log)
            for is_own, chart in cases
            for dimension, held, log in local_parts(chart, self.named(x))
        ] or [(0, False, -np.inf)]
        return lowest(
            [
                (
                    np.where(held & (bool(dimension) or log > -np.inf), dimension, np.inf),
                    np.where(held, log + self.weight.log, -np.inf),
                )
                for dimension, held, log in parts
            ]
        )

    def _local_by_patterns(self, point: dict[Hashable, Any]) -> tuple[Value, Value] | None:
        if is_traced(*point.values()) or self._patterns is None:
            return None
        columns = np.broadcast_arrays(
            *[
                np.asarray(point[name])[(..., *index)]
                for name, value in self.chart.outputs.items()
                for index in np.ndindex(shape_of(value))
            ]
        )
        found = self._patterns.local(self._entries(), np.column_stack([each.ravel() for each in columns]))
        shape = columns[0].shape
        return found and (found[0].reshape(shape), found[1].reshape(shape) + self.total.log)

    def listed(self) -> list[Piece]:
        if self.is_named:
            return super().listed()
        point, rank = self.chart.outputs[POINT], len(self.event_shape)
        if not is_traced(point):
            return Atoms.single(point, self.total, rank)
        grid, weight = grid_of(self.chart, self.chart.own(point))
        return with_mass(Atoms.of(solution.evaluate([point], grid)[0], weight, rank=rank), self.total)

    def values_of(self, function: UserFunction) -> list[tuple[Chart, Value]]:
        names: list[Any] = function.names_among(list(self.chart.outputs)) if self.is_named else [POINT]

        def call(*values: Any) -> tuple[Value, list[Requirement]]:
            with collecting() as pending, noting_arguments() as read:
                value = (
                    function(**dict(zip(names, values, strict=True))) if self.is_named else function(*values)
                )
            return value, [*pending, *domain_requirements(read[-1:], UndefinedError)]

        found = called(self.chart, names, call)
        for chart, (_, requirements) in found:
            check_on(chart, requirements)
        return [(chart, value) for chart, (value, _) in found]

    def restricted(self, region: Set) -> list[Piece]:
        if self.is_named:
            raise TypeError("A Joint is restricted by a predicate of its names, such as lambda x, y: x < y.")
        return self.tilted(UserFunction(region.holds, log_of_indicator))

    def tilted(self, log_factor: UserFunction) -> list[Piece]:
        return [
            Charted(self.weight, part, self.is_named)
            for chart, log in self.values_of(log_factor)
            for part in descendants(chart, _tilted(chart, log), log)
        ]

    def moved(self, shift: Value, scale: Value) -> list[Piece]:
        if self.is_named:
            raise TypeError("A Joint cannot be shifted or scaled as a whole. Add a derived quantity to it.")
        return [
            replace(self, chart=self.chart.with_outputs({POINT: shift + scale * self.chart.outputs[POINT]}))
        ]

    def integrate(self, function: UserFunction) -> Value:
        total: Value = 0.0
        for chart, value in self.values_of(function):
            if not (mass := solution.mass(chart)).is_zero:
                entries = [_integral(chart, mass, self.weight, each) for each in elements(value)]
                total = total + np.reshape(entries, shape_of(value))
        return total

    def _entries(self) -> list[Value]:
        values = list(self.chart.outputs.values())
        if any(is_label(value) for value in values):
            raise UndefinedError("Labels have no arithmetic. Take the marginal of the numbers first.")
        return [entry for value in values for entry in elements(value)]

    def _shaped(self, entries: list[Any]) -> np.ndarray:
        return np.reshape(entries, -1 if self.is_named else self.event_shape)

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The means and covariances in one pass, where the chart has many gates."""
        return self._patterns.moments(self._entries()) if self._patterns else None

    def mean(self) -> Value:
        if self._moments:
            return self._shaped(list(self._moments[0]))
        return self._shaped([average(self.chart, entry) for entry in self._entries()])

    def variance(self) -> Value:
        if self._moments:
            return self._shaped(list(np.diagonal(self._moments[1])))
        centres = np.ravel(self.mean())
        return self._shaped(
            [
                average(self.chart, (x - c) ** 2) if np.isfinite(c) else abs(c)
                for x, c in zip(self._entries(), centres, strict=True)
            ]
        )

    def covariance(self) -> Value:
        if self._moments:
            return self._moments[1].copy()
        centred = [x - centre for x, centre in zip(self._entries(), np.ravel(self.mean()), strict=True)]
        matrix = np.diag(np.ravel(self.variance()))
        for i, j in zip(*np.triu_indices(len(centred), 1), strict=True):
            variables = self.chart.own(centred[i]), self.chart.own(centred[j])
            linked = patterns_of(self.chart) is not None or any(
                all(not set(part.variables).isdisjoint(own) for own in variables)
                for part in parts_with(self.chart, variables[0] + variables[1])
            )
            matrix[i, j] = matrix[j, i] = average(self.chart, centred[i] * centred[j]) if linked else 0.0
        return matrix

    def mode(self) -> Any:
        if self.is_gated:
            return modes.mode(self.lowest())
        point: dict[Any, Any] = {}
        for part in parts_with(self.chart, self.chart.own(*self.chart.outputs.values())):
            if not set(part.variables) <= set(self._visible()):
                raise UnsupportedError(
                    "The mode of this marginal is not available. Ask the whole measure, or one number."
                )
            point |= solution.mode_of(part)
        if any(is_traced(x) or np.asarray(x).dtype == object for x in point.values()):
            raise UnsupportedError("The mode is lost beyond the range of floats. Change the units.")
        return self._points({variable: np.array([x]) for variable, x in point.items()}, ())

    def _visible(self) -> list[Value]:
        values = [value for value in self.chart.outputs.values() if is_traced(value)]
        return [
            *[entry for value in values for entry in elements(value) if is_traced(entry)],
            *[v for v in self.chart.own(*values) if v.integer],
        ]

    def draw(self, rng: np.random.Generator, size: Shape) -> Any:
        return self._points(solution.draw_variables(self.chart, rng, int(np.prod(size))), size)

    def _points(self, at: dict[Any, np.ndarray], size: Shape) -> Any:
        points = {}
        for name, value in self.chart.outputs.items():
            if is_traced(value):
                points[name] = solution.evaluate([value], at)[0].reshape(size + value.shape)
                if output_gates(self.chart):
                    points[name] = np.where(points[name] == 0, 0, points[name])  # not -0.0
            else:
                value = label_array([value]).reshape(()) if is_label(value) else np.asarray(value)
                points[name] = np.broadcast_to(value, size + value.shape).copy()
        return points if self.is_named else points[POINT]


def _tilted(chart: Chart, log: Value) -> Chart:
    """An indicator in the factor becomes a constraint, which can narrow ranges."""
    if shape_of(log):
        raise TypeError(
            "The function must give one number for each point. Combine entries with np.sum or np.all."
        )
    if not is_traced(log) and not log < np.inf:
        raise UndefinedError(
            "The density is infinite or undefined on a part of the measure. Restrict it first."
        )
    for monomial, number in m.polynomial(log).items():
        term = m.product(monomial, number)
        if is_traced(term) and term.op is p.WHERE:
            test, yes, no = term.args
            for condition, kept, dropped in ((test, yes, no), (~test, no, yes)):
                if not dropped.variables and dropped.attr == -np.inf:
                    chart, term = chart.times(where=[condition]), kept if kept.variables else kept.attr
        chart = chart.times(term)
    return chart


def _integral(chart: Chart, mass: Weight, weight: Weight, value: Value) -> float:
    if mass.log < np.inf:
        mean = average(chart, value)
        return mean if np.isinf(mean) else float((mass * weight).value * mean)
    signed = [
        solution.total_mass(settled(chart.times(log_of(value), where=[side])))
        for side in (value > 0, value < 0)
    ]
    return float((signed[0] * weight).value - (signed[1] * weight).value)
