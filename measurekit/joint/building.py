"""The charts of a `Joint`, from its members."""

import contextlib
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from measurekit.charts.calling import ALWAYS_BY_VALUE, called
from measurekit.charts.chart import Chart
from measurekit.charts.checking import check_requirements, witness
from measurekit.charts.definedness import domain_requirements
from measurekit.charts.evaluation import is_label
from measurekit.charts.gates import FEWEST_GATES, output_gates
from measurekit.charts.settling import capped, count_of, enumerated, settled
from measurekit.charts.vectors import gated_charts_of
from measurekit.errors import InvalidParameterError, MeasureError, UnsupportedError
from measurekit.expr import Variable, as_value, call_traced, shape_of, variables_of
from measurekit.expr.tracing import noting_arguments
from measurekit.measures.measure import Measure
from measurekit.pieces.piece import Shape
from measurekit.pieces.requirements import Requirement, collecting
from measurekit.pieces.user_function import MOST_BY_VALUE, UserFunction


def traced_on(
    chart: Chart, names: list[str], function: Callable[..., Any], by_value_up_to: int = ALWAYS_BY_VALUE
) -> list[tuple[Chart, Any, list[Requirement]]]:
    """Parts of the chart, each with what the function returns there and the requirements left open."""

    def call(*values: Any) -> tuple[Any, list[Requirement]]:
        with collecting() as pending, noting_arguments() as read:
            result = call_traced(function, **dict(zip(names, values, strict=True)))
            if isinstance(result, Measure):
                result.pieces  # noqa: B018  (built while requirements are gathered)
        own = [each for each in read if each.variables <= variables_of(*values)]
        return result, pending + domain_requirements(own, InvalidParameterError)

    found: list[tuple[Chart, Any, list[Requirement]]] = []
    for part, (result, pending) in called(chart, names, call, by_value_up_to):
        if by_value_up_to and (counts := _needed_by_value(part, pending)):
            found += [each for case in enumerated(part, counts) for each in traced_on(case, names, function)]
        else:
            found.append((part, result, pending))
    return found


def _needed_by_value(chart: Chart, requirements: list[Requirement]) -> list[Variable]:
    """The finite variables, if they are few, for some of whose values a law changes its kind."""
    for each in requirements:
        if each.error is UnsupportedError:
            finite = [own for own in chart.own(each.condition) if count_of(own) < math.inf]
            is_few = finite and math.prod(map(count_of, finite)) <= MOST_BY_VALUE
            if is_few and witness(chart, np.logical_not(each.condition)) is not None:
                return finite
    return []


def joint_charts(members: Mapping[str, Any]) -> tuple[list[Chart], frozenset[str]]:
    """The charts, and the names of the derived quantities."""
    if found := _built(members, is_gated=False, most=2 ** (FEWEST_GATES - 1)):
        return found
    # Gates may hold the many cases in one chart.
    with contextlib.suppress(MeasureError):
        found = _built(members, is_gated=True)
    if not found or all(len(output_gates(chart)) < FEWEST_GATES for chart in found[0]):
        found = _built(members, is_gated=False)
    assert found
    return found


def _built(
    members: Mapping[str, Any], is_gated: bool, most: float = math.inf
) -> tuple[list[Chart], frozenset[str]] | None:
    """None once there are more than `most` charts."""
    charts, derived = [Chart()], set()
    for place, (name, member) in enumerate(members.items()):
        if isinstance(member, Measure):
            cases = _cases(member, name, is_gated)
            charts = capped([chart * case for chart in charts for case in cases], len(charts), len(cases))
        elif callable(member):
            names = UserFunction(member).names_among(list(members)[:place])
            limit = 0 if is_gated else ALWAYS_BY_VALUE
            outcomes = [each for chart in charts for each in traced_on(chart, names, member, limit)]
            extended = [each for outcome in outcomes for each in _extended(name, is_gated, *outcome)]
            charts = capped(extended, len(charts))
            if not any(isinstance(result, Measure) for _, result, _ in outcomes):
                derived.add(name)
        else:
            raise TypeError(
                f"{name} must be a measure or a function of earlier names, not {member!r:.60}. "
                "For a known value write Dirac(value)."
            )
        if len(charts) > most:
            return None
    return charts, frozenset(derived)


def _cases(measure: Measure, name: str, is_gated: bool) -> list[Chart]:
    if measure._has_names:
        raise TypeError(f"{name} is itself a Joint. List its members in this one instead.")
    return gated_charts_of(measure.pieces, name, 1 if is_gated else FEWEST_GATES)


def _extended(
    name: str, is_gated: bool, chart: Chart, result: Any, requirements: list[Requirement]
) -> list[Chart]:
    check_requirements(chart, requirements)
    if isinstance(result, Measure):
        return [each for case in _cases(result, name, is_gated) for each in settled(chart * case)]
    return [
        chart.with_outputs(
            chart.outputs | {name: result if isinstance(result, str) else as_value(result, name)}
        )
    ]


def shapes_of(charts: list[Chart], names: list[str]) -> dict[str, Shape]:
    shapes = {}
    for name in names:
        found = {() if is_label(chart.outputs[name]) else shape_of(chart.outputs[name]) for chart in charts}
        if len(found) > 1:
            raise TypeError(f"{name} must always have one shape, but has each of {sorted(found)}.")
        shapes[name] = found.pop() if found else ()
    return shapes
