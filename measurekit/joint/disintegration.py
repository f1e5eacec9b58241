"""Conditioning on observed values.

Each way to account for the values has a dimension: the number of them that a density, rather than an atom,
explains. Of the ways with positive mass, those of least dimension make the conditional law.
"""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from measurekit.charts.chart import Chart
from measurekit.charts.evaluation import is_label
from measurekit.charts.pinning import pinned, pinnings, smooth_parts
from measurekit.charts.settling import settled
from measurekit.charts.solution import vanishes
from measurekit.charts.ungating import solvable
from measurekit.charts.whole_numbers import solved_for_count
from measurekit.errors import UnsupportedError
from measurekit.expr import Value, as_value, elements, is_traced, show, variables_of
from measurekit.pieces.piece import Shape
from measurekit.sets.matching import EPSILON

MOST_EXPLANATIONS = 20_000
JACOBIAN = ("jacobian",)


class Explanation(NamedTuple):
    """A finished `chart`, or a way to get further explanations, none of a lower dimension than this."""

    dimension: int
    chart: Chart | None = None
    expand: Callable[[], Iterable[Explanation]] | None = None
    doubt: Exception | None = None
    """Raised if this explanation is part of the answer."""
    is_fallback: bool = False
    """Whether it only stands in for one of lower dimension, in case that has no mass."""


class Least(NamedTuple):
    dimension: int
    charts: list[Chart]
    passed_over: list[int]
    """For each way that never had to be followed, a lower bound on its dimension."""


def least(explanations: Iterable[Explanation]) -> Least:
    """The least dimension at which there is mass, and the charts that have it."""
    order = itertools.count()
    heap = sorted((each.dimension, next(order), each) for each in explanations)
    best = branches = 0
    charts: list[Chart] = []
    while heap and not (charts and heap[0][0] > best):
        dimension, _, (_, chart, expand, doubt, _) = heapq.heappop(heap)
        if chart is not None and not vanishes(chart):
            if doubt is not None:
                raise doubt
            best = dimension
            charts.append(chart)
        for place, each in enumerate(expand() if expand else ()):
            child = each._replace(doubt=each.doubt or doubt) if doubt else each
            heapq.heappush(heap, (each.dimension, next(order), child))
            # The first carries its parent on, so the cases of a long prior do not count.
            branches += place > 0 and not each.is_fallback
            if branches > MOST_EXPLANATIONS:
                raise UnsupportedError(
                    f"The data can be split among the model's atoms in more than {MOST_EXPLANATIONS:,} ways. "
                    "Use fewer moving atoms, or fix their places."
                )
    return Least(best, charts, sorted(each.dimension for _, _, each in heap if not each.is_fallback))


def near(value: Value, target: Value, slack: Value) -> Value:
    return (target - slack <= value) & (value <= target + slack)


def at_value(chart: Chart, key: Hashable, target: Value) -> Chart:
    """`pinned`, with its log-Jacobian kept as an output for `require_regular`."""
    return _with_jacobian(pinned(chart, key, target))


def _with_jacobian(part: Chart) -> Chart:
    return part.with_outputs(part.outputs | {JACOBIAN: part.factors[-1].log})


def require_regular(chart: Chart, what: Value) -> Chart:
    """Refuse a settled chart from `at_value` that holds a root at which the slope is zero."""
    outputs = dict(chart.outputs)
    jacobian = outputs.pop(JACOBIAN)
    if all(each.integer for each in variables_of(jacobian)) and settled(
        chart.times(where=[jacobian == np.inf])
    ):
        raise UnsupportedError(
            f"{show(what)} takes an observed value where its slope is zero, so the result depends on how the "
            "value was rounded. Condition on a small interval round it instead."
        )
    return chart.with_outputs(outputs)


def _counted_at(chart: Chart, value: Value, target: float) -> Chart:
    """Where a function of whole numbers is `target`. Of several, one is solved for."""
    solved = solved_for_count(chart, value, target)
    return solved or chart.times(where=[near(value, target, 4 * EPSILON * abs(target))])


def observe(chart: Chart, values: list[tuple[Hashable, Any]], dimension: int = 0) -> list[Explanation]:
    """The explanations of scalar outputs having the given values."""
    if not values:
        return [Explanation(dimension, chart)]
    (key, target), *rest = values
    found = []
    for part in smooth_parts(chart, key):
        value = part.outputs[key]
        if is_label(value) or is_label(target):
            parts, cost = [part] if not is_traced(value) and value == target else [], 0
        elif all(each.integer for each in part.own(value)):
            parts, cost = settled(_counted_at(part, value, target)), 0
        else:
            roots = [each for root in pinnings(part, key, target) for each in settled(_with_jacobian(root))]
            parts, cost = [require_regular(each, value) for each in roots], 1
        found += [each for piece in parts for each in observe(piece, rest, dimension + cost)]
    return found


def read_observed(name: str, value: Any, shape: Shape) -> Any:
    value = value if isinstance(value, str) else as_value(value, name)
    if np.shape(value) != shape or not isinstance(value, str) and np.isnan(value).any():
        raise TypeError(f"{name} must be one value of shape {shape}, not {show(value)}.")
    return value


def given_values(charts: list[Chart], observed: dict[Any, Any]) -> list[Chart]:
    """The parts of least dimension on which some outputs have these values. They are not normalised."""
    targets, explanations = list(_entries(observed).items()), []
    for chart in charts:
        entries = _entries({name: chart.outputs[name] for name in observed})
        explanations += observe(chart.with_outputs(chart.outputs | entries), targets)
    explanations = [each._replace(chart=part) for each in explanations for part in solvable(each.chart)]  # type: ignore[arg-type]
    return [each.with_outputs(each.outputs | observed) for each in least(explanations).charts]


def _entries(values: dict[Any, Any]) -> dict[Hashable, Any]:
    return {
        (name, place): entry
        for name, value in values.items()
        for place, entry in enumerate([value] if is_label(value) else elements(value))
    }
