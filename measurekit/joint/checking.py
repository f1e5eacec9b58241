"""Hold the requirements that a traced function left open against the measure of its arguments."""

from collections.abc import Iterable

import numpy as np

from measurekit.analysis.ranges import decide
from measurekit.charts.chart import Chart
from measurekit.charts.comparisons import resolved
from measurekit.charts.settling import settled
from measurekit.charts.solution import interior_points
from measurekit.expr import Value, Variable, is_traced, show, substitute
from measurekit.pieces.requirements import Requirement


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


def check_requirements(chart: Chart, requirements: Iterable[Requirement]) -> None:
    for each in requirements:
        if (point := witness(chart, np.logical_not(each.condition))) is not None:
            context = f" The prior has mass there, as at {where_text(chart, point)}: narrow the prior."
            raise each.failure(substitute(each.condition, point), substitute(each.value, point), context)
