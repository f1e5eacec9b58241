"""The density of a chart's outputs at given points."""

from __future__ import annotations

import functools
from collections.abc import Hashable
from typing import Any

import numpy as np

from measurekit.charts.chart import Chart
from measurekit.charts.curvature import is_on_curve, is_same_place
from measurekit.charts.sheets import is_label, sheets_of
from measurekit.errors import UnsupportedError
from measurekit.expr import (
    Program,
    Value,
    Variable,
    assembled,
    elements,
    implicit,
    is_traced,
    rewrite,
    shape_of,
    substitute,
    variables_of,
)
from measurekit.expr import primitives as p
from measurekit.sets.matching import EPSILON
from measurekit.sets.point_lists import as_labels
from measurekit.sets.surfaces import SURFACE_TOLERANCE

__all__ = ["is_curved_surface", "is_label", "local_parts", "reference_charts", "sheets_of"]

_NUDGE = 1e-12


def _agree(y: Value, value: Value, is_derived: bool) -> Value:
    if is_traced(y, value):
        return np.equal(y, value)
    if is_derived:
        return np.abs(y - value) <= SURFACE_TOLERANCE * np.maximum(1.0, np.abs(y))
    return np.abs(y - value) <= 4 * EPSILON * np.abs(y)


def local_parts(chart: Chart, point: dict[Hashable, Any]) -> list[tuple[int, Value, Value]]:
    """For each sheet: its dimension, whether it holds `point`, and its log-density there."""
    entries, labels, sheets = sheets_of(chart)
    at: dict[Variable, Value] = {}
    for name, variables in entries.items():
        if shape := shape_of(chart.outputs[name]):
            at |= {y: point[name][(..., *i)] for y, i in zip(variables, np.ndindex(shape), strict=True)}
        else:
            at[variables[0]] = point[name]
    same_labels = [_is(point[name], label) for name, label in labels.items()]
    found = []
    seen: list[tuple[Value, list[Value]]] = []
    seams = _held_at_seams(chart, at)
    for index, (sheet, at_seams) in enumerate(zip(sheets, seams, strict=True)):
        wanted = [sheet.held, sheet.log, *sheet.fixed.values(), *sheet.place]
        if is_traced(*at.values()) or not variables_of(*wanted) <= at.keys():
            held, log, *values = (substitute(each, at) for each in wanted)
        else:
            held, log, *values = _program(chart, index, wanted, at)(*at.values())
        held = held if at_seams is None else np.where(at_seams[0], at_seams[1], held)[()]
        for (y, spelt), value in zip(sheet.fixed.items(), values, strict=False):
            if sheet.is_curved and not is_traced(at[y], value):
                held = held & is_on_curve(at[y], value, [at[each] for each in sheet.free])
            else:
                is_derived = is_traced(spelt) and not spelt.variables.isdisjoint(sheet.free)
                held = held & _agree(at[y], value, is_derived)
        if sheet.place:
            place = values[len(sheet.fixed) :]
            for was_held, other in seen:
                held = held & ~(was_held & is_same_place(place, other))
            seen.append((held, place))
        found.append((sheet.dimension, functools.reduce(np.logical_and, same_labels, held), log))
    return found


def _program(chart: Chart, key: Hashable, values: list[Value], at: dict[Variable, Value]) -> Program:
    """Of the entries. It is built once for each key."""
    if ("program", key) not in chart.output_memory:
        chart.output_memory["program", key] = Program(values, list(at))
    return chart.output_memory["program", key]


def _held_at_seams(chart: Chart, at: dict[Variable, Value]) -> list[tuple[Any, Any] | None]:
    """For each solid sheet: which points lie on an open edge of one, and whether it counts there.

    The density there is the limit from the right, or else from inside. At a fold both layers count.
    """
    sheets = sheets_of(chart).sheets
    solid = [each for each in sheets if len(each.free) == len(at) > 1]
    held = [each.held for each in solid]
    if is_traced(*at.values()) or not variables_of(*held) <= at.keys():
        return [None] * len(sheets)
    if "closed" not in chart.output_memory:
        chart.output_memory["closed"] = [
            rewrite(each, lambda node, args: p.LESS_EQUAL(*args) if node.op is p.LESS else None)
            for each in held
        ]
    closed = chart.output_memory["closed"]
    if all(own is other for own, other in zip(held, closed, strict=True)):
        return [None] * len(sheets)
    holds, point = _program(chart, "held", held, at), np.broadcast_arrays(*at.values())
    own = np.array(holds(*point))
    is_seam = np.any(own != np.array(_program(chart, "closed", closed, at)(*point)), axis=0)
    for side in (-1, 1) if is_seam.any() else ():
        steps = side * _NUDGE * np.sqrt(np.arange(2, len(point) + 2))
        beside = np.array(
            holds(*[x + step * np.fmax(np.abs(x), 1e-100) for x, step in zip(point, steps, strict=True)])
        )
        own = np.where(beside.any(axis=0), beside, own)
    found = dict(zip(map(id, solid), own, strict=True))
    return [(is_seam, found[id(each)]) if id(each) in found else None for each in sheets]


def is_curved_surface(chart: Chart) -> bool:
    return any(sheet.is_curved for sheet in sheets_of(chart).sheets)


def _is(query: Any, label: Any) -> Any:
    if is_traced(query):
        return np.False_
    queries = as_labels(query, [label])
    return np.fromiter((each == label for each in queries.flat), bool, queries.size).reshape(queries.shape)


def _log_density(chart: Chart, *values: Any) -> Any:
    entries, labels, _ = sheets_of(chart)
    point, columns = dict(labels), iter(np.broadcast_arrays(*values))
    for name, variables in entries.items():
        stacked = np.stack([next(columns) for _ in variables], axis=-1)
        point[name] = stacked.reshape(stacked.shape[:-1] + np.shape(chart.outputs[name]))
    logs = [np.where(held, log, -np.inf) for _, held, log in local_parts(chart, point)]
    return functools.reduce(np.logaddexp, logs)


def reference_charts(chart: Chart) -> list[Chart]:
    """Counting measure or volume on the chart's carrier: in its first outputs if flat, else by area."""
    entries, labels, sheets = sheets_of(chart)
    if is_curved_surface(chart):
        # Dividing by the density counts a part that several sheets cover once.
        point = [each for name in entries for each in elements(chart.outputs[name])]
        return [chart.times(-implicit("density", functools.partial(_log_density, chart), *point))]
    if len(chart.variables) > len(chart.own(*chart.outputs.values())) and chart.constraints:
        raise UnsupportedError(
            "The support of this marginal could not be found. Ask the whole measure for its base."
        )
    counted = [each for each in chart.own(*chart.outputs.values()) if each.integer]
    found = []
    for sheet in sheets:
        values = {y: sheet.fixed.get(y, y) for variables in entries.values() for y in variables}
        for name, variables in entries.items():
            for y, value in zip(variables, elements(chart.outputs[name]), strict=True):
                if y in sheet.fixed and chart.own(value) and set(chart.own(value)) <= set(counted):
                    values[y] = value
        values = {y: substitute(value, {z: values[z] for z in sheet.fixed}) for y, value in values.items()}
        outputs = {
            name: assembled([values[y] for y in variables], np.shape(chart.outputs[name]))
            for name, variables in entries.items()
        }
        ordered = {name: (outputs | labels)[name] for name in chart.outputs}
        found.append(Chart((*counted, *sheet.free), (), (substitute(sheet.held, values),), ordered))
    return found
