"""A chart in the coordinates of its outputs."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from measurekit.analysis.solve import affine_in
from measurekit.analysis.switches import uncovered
from measurekit.charts.cases import in_scalars, smooth_cases, without_cancelled
from measurekit.charts.chart import Chart, in_range
from measurekit.charts.circles import on_circles
from measurekit.charts.comparisons import has_switches
from measurekit.charts.curvature import is_curved, log_area, place_of, tangents
from measurekit.charts.elimination import reduced
from measurekit.charts.pinning import pinnings, smooth_parts
from measurekit.charts.solution import components
from measurekit.charts.variable_laws import log_marginal
from measurekit.expr import (
    Expr,
    Value,
    Variable,
    elements,
    implicit,
    is_traced,
    rewrite,
    variables_of,
    walk,
)
from measurekit.expr.structure import TAKE
from measurekit.sets.matching import EPSILON, find
from measurekit.sets.point_lists import is_labels


class Sheet(NamedTuple):
    """Part of a chart, in the coordinates of its outputs.

    The points are those where each `fixed` entry has its value and `held` is true.
    """

    free: tuple[Variable, ...]
    fixed: dict[Variable, Value]
    held: Value
    log: Value
    is_curved: bool = False
    """Whether `log` is relative to arc length or area, and not to the free entries."""
    place: tuple[Value, ...] = ()
    """On a curved surface: the chart's variables at the point, with one value for both ends of a range."""

    @property
    def dimension(self) -> int:
        return sum(not each.integer for each in self.free)


class Sheets(NamedTuple):
    entries: dict[Hashable, list[Variable]]
    """A variable for each entry of each numeric output."""
    labels: dict[Hashable, Any]
    sheets: list[Sheet]


def is_label(value: Any) -> bool:
    is_number = isinstance(value, Expr | float | int | np.number | np.bool_)
    return not is_number and (not isinstance(value, np.ndarray) or is_labels(value))


def sheets_of(chart: Chart) -> Sheets:
    if "sheets" not in chart.output_memory:
        labels = {name: value for name, value in chart.outputs.items() if is_label(value)}
        scalars = {name: elements(value) for name, value in chart.outputs.items() if name not in labels}
        entries = {name: [Variable(str(name)) for _ in values] for name, values in scalars.items()}
        flat = {y: value for name in scalars for y, value in zip(entries[name], scalars[name], strict=True)}
        cases = [chart.with_outputs(flat).freed(group[0] for group in chart.simplices)]
        for y in flat:
            cases = [part for each in cases for part in _without_switches(each, y)]
        sheets = [sheet for case in cases for sheet in _sheets(case, list(flat))]
        # The first is kept, as other threads may have built programs on its entries.
        chart.output_memory.setdefault("sheets", Sheets(entries, labels, sheets))
    return chart.output_memory["sheets"]


def _without_switches(chart: Chart, y: Variable) -> list[Chart]:
    value = chart.outputs[y]
    is_plain = not is_traced(value) or not value.args or not has_switches(uncovered(value))
    return (
        [chart]
        if is_plain
        else smooth_parts(chart, y)
        if len(value.variables) == 1
        else smooth_cases(chart, y)
    )


def _states(chart: Chart, entries: list[Variable]) -> list[tuple[Chart, dict[Variable, str]]]:
    """The chart with each entry pinned in turn, and what kind of entry each turned out to be."""
    waves = [y for y in entries if any(node.op.period for node in walk(chart.outputs[y]))]
    states = [_at_plain_entries(chart, [] if waves else entries)]
    for pair in itertools.combinations(waves, 2):
        parts = [on_circles(each, pair, {y: y for y in pair}) for each, _ in states]
        if states and all(each is not None for each in parts):
            kinds = states[0][1] | dict.fromkeys(pair, "continuous")
            states = [(part, kinds) for each in parts for part in each or ()]
    for y in [each for each in entries if states and each not in states[0][1]]:
        states = [(part, kinds | {y: kind}) for each, kinds in states for part, kind in _at_entry(each, y)]
    return states


def _at_plain_entries(chart: Chart, entries: list[Variable]) -> tuple[Chart, dict[Variable, str]]:
    """In one step for the leading entries that are each a continuous variable, and need no solving."""
    plain: dict[Variable, Variable] = {}
    continuous = set(chart.continuous)
    for y in entries:
        if not isinstance(own := chart.outputs[y], Variable) or own not in continuous or own in plain:
            break
        plain[own] = y
    if not plain:
        return chart, {}
    ranges = tuple(each for own, y in plain.items() for each in in_range(own, y))
    return chart.solved_all(plain) * Chart((), (), ranges), dict.fromkeys(plain.values(), "continuous")


def _sheets(chart: Chart, entries: list[Variable]) -> list[Sheet]:
    sheets = [_sheet(*state) for state in _states(chart, entries)]
    values = [chart.outputs[y] for y in entries]
    moving = sum(not variables_of(value).isdisjoint(chart.continuous) for value in values)
    derived = [sheet for sheet in sheets if 0 < sheet.dimension < moving]
    if not derived or not is_curved(chart, values, derived[0].dimension):
        return sheets
    variables = [each for each in chart.own(*values) if not each.integer]
    if len(variables) != derived[0].dimension:
        return [_by_area_of_graph(sheet) for sheet in sheets]
    # Through the chart's own variables, the area stays finite where the surface stands upright.
    slopes = tangents(values, variables)
    extras = {("slope", i): each for i, each in enumerate(slopes)} | {
        ("place", i): place_of(each) for i, each in enumerate(variables)
    }
    found = []
    for part, kinds in _states(chart.with_outputs(chart.outputs | extras), entries):
        gram = log_area([part.outputs["slope", i] for i in range(len(slopes))], len(variables))
        own = part.factors[: len(chart.factors)]
        sheet = _sheet(replace(part, factors=own).times(-gram), kinds)
        place = tuple(part.outputs["place", i] for i in range(len(variables)))
        if part.own(*place):
            # A curve that winds for ever is told apart by its direction.
            place = tuple(part.outputs["slope", i] for i in range(len(slopes)))
        found.append(sheet._replace(is_curved=True, place=() if part.own(*place) else place))
    return found


def _by_area_of_graph(sheet: Sheet) -> Sheet:
    area = log_area(tangents([*sheet.free, *sheet.fixed.values()], list(sheet.free)), sheet.dimension)
    return sheet._replace(log=sheet.log - area, is_curved=True)


def _at_entry(chart: Chart, y: Variable) -> list[tuple[Chart, str]]:
    found = []
    if len(variables_of(value := chart.outputs[y])) > 1 and chart.own(value):
        chart = chart.with_outputs(chart.outputs | {y: without_cancelled(in_scalars(value))})
    for part in smooth_parts(chart, y):
        value = part.outputs[y]
        variables = part.own(value)
        if not variables:
            found.append((part, "fixed"))
        elif not all(each.integer for each in variables):
            found += [(each, "continuous") for each in pinnings(part, y, y)]
        else:
            found.append((_counted(part, value, variables, y), "counted"))
    return found


def _counted(chart: Chart, value: Expr, variables: list[Variable], y: Variable) -> Chart:
    """The chart with a whole-number variable read off from the output `y`."""
    k = variables[-1]
    if value.op is TAKE and value.args[1] is k and not value.args[0].variables:
        table = value.args[0].attr
        order = np.argsort(table)
        if np.all(np.diff(table[order]) > 0):
            index = implicit("place", functools.partial(_place, table[order], order), y)
            return chart.solved(k, index).times(where=in_range(k, index))
    line = affine_in(value, k)
    is_line = line is not None and not is_traced(line[1])
    if not is_line or len(variables) > 1:
        # Other whole numbers are summed over, so only a constraint can hold the output to its value.
        chart = chart.times(where=[np.abs(value - y) <= 4 * EPSILON * np.abs(y)])
        chart = chart.with_outputs(chart.outputs | {y: y})
    if line is None or not is_line:
        return chart
    index = np.rint((y - line[0]) / line[1])
    return chart.solved(k, index).times(where=in_range(k, index))


def _place(ordered: np.ndarray, order: np.ndarray, y: Any) -> Any:
    place = find(y, ordered, 4 * EPSILON * np.abs(ordered))
    return np.where(place < 0, -1.0, order[place])


def _sheet(chart: Chart, kinds: dict[Variable, str]) -> Sheet:
    fixed = {y: chart.outputs[y] for y, kind in kinds.items() if kind != "continuous"}
    # An entry that the others determine is known more exactly than they give it.
    given = {
        value: y for y, value in fixed.items() if kinds[y] == "fixed" and is_traced(value) and value.args
    }

    def exact(value: Value) -> Value:
        return rewrite(value, lambda node, _: given.get(node)) if given else value

    outer = [each for each in (*chart.constraints, *chart.edges) if not chart.own(each)]
    inner = replace(chart, constraints=tuple(each for each in chart.constraints if chart.own(each)))
    constant, parts = components(reduced(inner).chart)
    log = exact(constant.log + sum(log_marginal(part, []) for part in parts))
    held = exact(functools.reduce(np.logical_and, outer, np.True_))
    if inner.constraints or has_switches(log):
        held = held & (log > -np.inf)
    free = tuple(y for y, kind in kinds.items() if kind == "continuous")
    return Sheet(free, fixed, held, log)
