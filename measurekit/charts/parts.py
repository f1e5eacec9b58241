"""The independent parts of a chart."""

import functools

import numpy as np

from measurekit.charts.chart import Chart
from measurekit.engines.choice import MOST_BY_QUADRATURE
from measurekit.expr import variables_of
from measurekit.pieces.weight import Weight


def components(chart: Chart) -> tuple[Weight, list[Chart]]:
    """The constant part of a chart, and its independent parts."""
    group_of = {each: frozenset([each]) for each in chart.variables}
    links = [variables_of(f.log, f.conditional and f.conditional.point) for f in chart.factors]
    for link in [*links, *[each.variables for each in chart.constraints], *map(frozenset, chart.simplices)]:
        joined = frozenset().union(*[group_of[each] for each in link if each in group_of])
        group_of.update(dict.fromkeys(joined, joined))
    parts = [
        Chart(
            tuple(each for each in chart.variables if each in group),
            tuple(factor for factor, link in zip(chart.factors, links, strict=True) if link & group),
            tuple(each for each in chart.constraints if each.variables & group),
            simplices=tuple(each for each in chart.simplices if each[0] in group),
            effort=chart.effort,
        )
        for group in dict.fromkeys(group_of.values())
    ]
    loose = [
        factor.log for factor, link in zip(chart.factors, links, strict=True) if link.isdisjoint(group_of)
    ]
    weight = chart.weight * Weight(1.0, functools.reduce(np.add, loose, 0.0))
    for each in chart.constraints:
        weight = weight.where(each) if each.variables.isdisjoint(group_of) else weight
    return weight, parts


def simulated_in(chart: Chart) -> list[Chart]:
    """The parts that have too many variables for quadrature."""
    parts = components(chart)[1] if len(chart.continuous) > MOST_BY_QUADRATURE else []
    return [each for each in parts if dimension_of(each) > MOST_BY_QUADRATURE]


def dimension_of(part: Chart) -> int:
    return len(part.continuous) - len(part.simplices)
