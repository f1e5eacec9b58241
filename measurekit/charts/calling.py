"""Call a user's function on a chart's outputs, by value where they take few values."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from measurekit.charts.chart import Chart
from measurekit.charts.gates import FEWEST_GATES, output_gates
from measurekit.charts.settling import count_of, enumerated
from measurekit.errors import UntraceableError
from measurekit.expr import is_traced
from measurekit.pieces.user_function import MOST_BY_VALUE, by_value

ALWAYS_BY_VALUE = 16
"""Up to this many combinations are passed by value even where the function could be traced."""

Result = TypeVar("Result")


def called(
    chart: Chart,
    names: Sequence[Hashable],
    call: Callable[..., Result],
    by_value_up_to: int = ALWAYS_BY_VALUE,
) -> list[tuple[Chart, Result]]:
    """Charts that add up to `chart`, each with `call(*outputs)`."""

    def on(part: Chart) -> tuple[Chart, Result]:
        values: list[Any] = [part.outputs[name] for name in names]
        return part, call(*[value if is_traced(value) else by_value(value) for value in values])

    finite = [each for each in chart.own(*[chart.outputs[name] for name in names]) if count_of(each) < np.inf]
    combinations = math.prod([count_of(each) for each in finite])
    if not finite:
        return [on(chart)]
    if set(finite) <= set(gates := output_gates(chart)) and len(gates) >= FEWEST_GATES:
        by_value_up_to = 0
    if combinations > by_value_up_to:
        try:
            return [on(chart)]
        except UntraceableError:
            if combinations > MOST_BY_VALUE:
                raise
    return [on(part) for part in enumerated(chart, finite)]
