"""Take a chart with gates apart into its patterns, for what needs one dimension at a time."""

import itertools
import math
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.charts.chart import Chart
from measurekit.charts.elimination import reduced
from measurekit.charts.gates import FEWEST_GATES, MOST_GATES, gates_in, is_binary, is_gated, output_gates
from measurekit.charts.listings import listing_of
from measurekit.charts.settling import MOST_CHARTS, count_of, enumerated, settled
from measurekit.errors import UnsupportedError
from measurekit.expr import Variable, assembled, elements, is_traced, substitute

_MOST_OTHER_CASES = 64


def at_pattern(chart: Chart, pattern: dict[Variable, float]) -> list[Chart]:
    for gate, value in pattern.items():
        chart = chart.solved(gate, value)
    return settled(chart.with_outputs({name: _without_shut(each) for name, each in chart.outputs.items()}))


def _without_shut(value: Any) -> Any:
    return assembled([m.tidy(each) for each in elements(value)], value.shape) if is_traced(value) else value


def all_shut(chart: Chart) -> list[Chart]:
    return at_pattern(chart, dict.fromkeys(output_gates(chart), 0.0))


def ungated(chart: Chart, gates: list[Variable], refusal: str) -> list[Chart]:
    if 2 ** len(gates) > MOST_CHARTS:
        raise UnsupportedError(refusal)
    rows = itertools.product((0.0, 1.0), repeat=len(gates))
    return [part for row in rows for part in at_pattern(chart, dict(zip(gates, row, strict=True)))]


def solvable(chart: Chart) -> list[Chart]:
    """The chart whole where its patterns can be integrated together, and else a chart for each."""
    has_binary = any(map(is_binary, chart.variables))
    if not has_binary or len(gates_in(chart.log_density)) + len(output_gates(chart)) < FEWEST_GATES:
        return [chart]
    rest = (reduction := reduced(chart)).chart
    gates = list(dict.fromkeys([*output_gates(chart), *gates_in(rest.log_density)]))
    is_listed = len(gates) <= MOST_GATES and all(map(is_binary, rest.variables))
    if len(gates) < FEWEST_GATES or is_listed or listing_of(reduction):
        return [chart]
    short = [each for each in rest.variables if each.integer and not is_binary(each)]
    if short and math.prod(map(count_of, short)) <= _MOST_OTHER_CASES:
        return [part for each in enumerated(chart, short) for part in solvable(each)]
    return ungated(
        chart,
        gates,
        f"{len(gates)} parameters are each an atom or a density, which makes 2**{len(gates)} cases. The "
        f"limit is {MOST_GATES} in a normal linear model with normal slabs, a proper posterior and at most "
        f"one other parameter that is not conjugate, and {MOST_CHARTS.bit_length() - 1} otherwise. Give "
        "fewer of them an atom or, for a question about a posterior, average over its sample().",
    )


def by_pattern_of(chart: Chart, point: dict[Hashable, Any]) -> Iterator[tuple[Any, Chart]] | None:
    """Where the points show the gates' values: each pattern that occurs, and which points have it."""
    if not is_gated(chart) or is_traced(*point.values()):
        return None
    gates = output_gates(chart)
    is_open: dict[Variable, Any] = {}
    for name, value in chart.outputs.items():
        if not is_traced(value):
            continue
        for index, entry in zip(np.ndindex(np.shape(value)), elements(value), strict=True):
            for gate in gates_in(entry) if is_traced(entry) and len(entry.variables) == 2 else ():
                if not is_traced(spike := m.tidy(substitute(entry, {gate: 0.0}))):
                    is_open[gate] = np.asarray(point[name])[(..., *index)] != spike
    if len(is_open) < len(gates):
        return None
    table = np.stack(np.broadcast_arrays(*is_open.values()), axis=-1)
    return (
        (np.all(table == row, axis=-1), part)
        for row in np.unique(table.reshape(-1, len(gates)), axis=0)
        for part in at_pattern(chart, dict(zip(is_open, 1.0 * row, strict=True)))
    )
