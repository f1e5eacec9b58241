"""Hold the requirements that a traced function left open against the measure of its arguments."""

from collections.abc import Iterable

import numpy as np

from measurekit.analysis.ranges import decide
from measurekit.charts.chart import Chart
from measurekit.charts.comparisons import resolved
from measurekit.charts.settling import settled
from measurekit.charts.solution import interior_points
from measurekit.expr import Value, Variable, is_traced, show, substitute, variables_of, walk
from measurekit.expr import primitives as p
from measurekit.pieces.requirements import Requirement, require

_LARGEST_EXPONENT = 700.0


def witness(chart: Chart, condition: Value) -> dict[Variable, float] | None:
    """A point of a part of the chart that has mass and on which `condition` holds.

    The search is complete for a condition on one number, and made at fixed probes otherwise.
    """
    if decide(np.logical_not(condition)) or decide(np.logical_not(condition := resolved(chart, condition))):
        return None
    everything = {each: each for each in (*chart.variables, *getattr(condition, "variables", ()))}
    wider = Chart(tuple(each for each in everything if each not in set(chart.variables)))
    for part in settled((chart * wider).with_outputs(everything).times(where=[np.any(condition)])):
        for point in interior_points(part).points(1):
            return {each: substitute(part.outputs[each], point) for each in everything}
    return None


def where_text(chart: Chart, point: dict[Variable, float]) -> str:
    named = [(name, value) for name, value in chart.outputs.items() if isinstance(name, str)]
    return ", ".join(f"{name} = {_rounded(substitute(value, point))}" for name, value in named)


def _rounded(value: Value) -> str:
    is_number = not is_traced(value) and np.asarray(value).dtype.kind == "f"
    return show(np.vectorize(lambda x: float(f"{x:.4g}"))(value) if is_number else value)


def _failure(requirement: Requirement) -> Value:
    """Where it fails, but for exponentials past the floats, which make NaN of a valid ratio."""
    fails = np.logical_not(requirement.condition)
    for ratio in walk(requirement.value) if is_traced(requirement.value) else ():
        for node in walk(ratio.args[1]) if ratio.op is p.DIVIDE and ratio.args[1].variables else ():
            if node.op is p.EXP:
                fails = fails & np.all(np.abs(node.args[0]) < _LARGEST_EXPONENT)
    return fails


def check_on(chart: Chart, requirements: Iterable[Requirement]) -> None:
    """For a function of a measure's point. What involves a model's parameters waits for their prior."""
    for each in requirements:
        if variables_of(each.condition) <= set(chart.variables):
            check_requirements(chart, [each], "The measure has mass there{}: restrict it first.")
        else:
            require(*each)


def check_requirements(
    chart: Chart,
    requirements: Iterable[Requirement],
    advice: str = "The prior has mass there{}: narrow the prior.",
) -> None:
    for each in requirements:
        if (point := witness(chart, _failure(each))) is not None:
            where = where_text(chart, point)
            context = " " + advice.format(where and f", as at {where}")
            raise each.failure(substitute(each.condition, point), substitute(each.value, point), context)
