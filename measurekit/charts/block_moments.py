"""The mean of a quadratic function of a normal block, given the variables outside it."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from measurekit.analysis.growth import growth
from measurekit.analysis.kernel import same, surely
from measurekit.charts.chart import Chart
from measurekit.charts.comparisons import has_switches
from measurekit.charts.elimination import reduced
from measurekit.charts.gaussian import Gaussian
from measurekit.expr import (
    Program,
    Value,
    Variable,
    assembled,
    derivative,
    implicit,
    is_traced,
    substitute,
    variables_of,
)

Average = Callable[[Chart, Value], float]


def mean_over_block(
    chart: Chart, law: Gaussian, variables: Sequence[Variable], value: Value, average: Average
) -> Value | None:
    """None where `value` is no quadratic, or may have no mean overall."""
    found = None if has_switches(value) or value.op.boolean else _expanded(law, variables, value)
    if found is None:
        return None
    mean, spread = found
    if is_traced(mean) and value.variables <= set(variables) and _is_tame(chart, law, average):
        # The mean is smooth and known to be integrable, so the engine need not search it for landmarks.
        outside = chart.own(mean)
        if len(outside) == 1 and growth(mean, outside[0], outside[0].lo >= 0) is not None:
            return mean
        return implicit("moment", Program([mean], outside).first, *outside)
    # A conditional mean can exist where the overall one does not, as in a scale mixture that is Cauchy.
    return mean if surely(value >= 0) or average(chart, spread) < np.inf else None


def _is_tame(chart: Chart, law: Gaussian, average: Average) -> bool:
    """Whether the block has finite second moments, over variables that are left to quadrature."""
    if law.is_spherical or is_traced(*law.centres):
        return False
    if ("tame", law) not in chart.memory:
        size = np.sum(law.variances + law.offsets**2)
        is_left = variables_of(size) <= set(reduced(chart).chart.variables)
        chart.memory["tame", law] = is_left and average(chart, size) < np.inf
    return chart.memory["tame", law]


def _expanded(law: Gaussian, variables: Sequence[Variable], value: Value) -> tuple[Value, Value] | None:
    """The conditional mean, and the spread of the linear part."""
    used = [i for i, each in enumerate(variables) if each in value.variables]
    centre = {variables[i]: law.entry_mean(i) for i in used}
    slopes = {i: derivative(value, variables[i]) for i in used}
    if any(each is None for each in slopes.values()):
        return None
    mean = substitute(value, centre)
    for i, j in itertools.combinations_with_replacement(used, 2):
        curvature = derivative(slopes[i], variables[j])
        if curvature is None or not variables_of(curvature).isdisjoint(variables):
            return None
        if not same(curvature, 0.0):
            mean = mean + curvature / (1 + (i == j)) * law.covariance_of(law.root[i], law.root[j])
    row = assembled([substitute(each, centre) for each in slopes.values()]) @ law.root[used]
    return mean, law.covariance_of(row, row) ** 0.5
