"""Coordinates along rays from the origin, in which a homogeneous function is a power of one variable."""

import math
from collections.abc import Hashable

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.analysis.ranges import bounds
from measurekit.analysis.solve import affine_in
from measurekit.charts.cases import replaced
from measurekit.charts.chart import Chart, in_range
from measurekit.charts.settling import settled
from measurekit.expr import Expr, Value, Variable, is_traced, rewrite, substitute, variables_of, walk
from measurekit.expr import primitives as p


def _degree(value: Expr, scaled: list[Variable]) -> float:
    """The d for which scaling the variables by c > 0 scales the value by c**d; NaN if there is none."""
    degrees: dict[Expr, float] = dict.fromkeys(scaled, 1.0)
    for node in walk(value):
        args = [degrees[arg] for arg in node.args]
        if not any(args):
            degrees.setdefault(node, 0.0)
        elif node.op in (p.ADD, p.SUBTRACT, p.NEGATIVE) and args[0] == args[-1]:
            degrees[node] = args[0]
        elif node.op in (p.MULTIPLY, p.DIVIDE):
            degrees[node] = args[0] + (args[1] if node.op is p.MULTIPLY else -args[1])
        elif node.op is p.POWER and not node.args[1].variables:
            degrees[node] = args[0] * float(node.args[1].attr)
        else:
            degrees[node] = math.nan
    return degrees[value]


def along_rays(chart: Chart, name: Hashable) -> list[Chart] | None:
    """The chart in one variable and the others' ratios to it, if the output depends on a homogeneous part.

    Solving x² + y² = t for x would leave a pole at the edge of the disc, and this leaves none.
    """
    value = chart.outputs[name]
    scaled = [each for each in chart.own(value) if not each.integer]
    # The innermost node that all of them pass through.
    core = [
        node
        for node in walk(value)
        if node.variables >= set(scaled)
        and variables_of(replaced(value, {node: Variable("core")})).isdisjoint(scaled)
    ]
    if len(scaled) < 2 or not core or math.isnan(degree := _degree(core[0], scaled)):
        return None
    is_plain_ratio = not degree and not any(node.op is p.POWER for node in walk(core[0]))
    if is_plain_ratio or any(affine_in(core[0], each) for each in scaled):
        return None
    first, *others = scaled
    found = []
    for sign, lo, hi in ((1.0, first.lo, first.hi), (-1.0, -first.hi, -first.lo)):
        if hi > 0:
            radius = Variable(first.name, (), max(lo, 0.0), hi)
            found += settled(_in_ratios(chart, first, sign, radius, others))
    return found


def _in_ratios(chart: Chart, first: Variable, sign: float, radius: Variable, others: list[Variable]) -> Chart:
    ratios = {}
    for each in others:
        lo, hi = bounds(each / radius)
        ratios[each] = Variable(f"{each.name}/{first.name}", (), float(lo), float(hi))
    unit: dict[Variable, Value] = {first: sign, **ratios}

    def factored(node: Expr, _: list[Value]) -> Value:
        if node.shape or node.op.boolean or node.variables.isdisjoint(unit):
            return None
        degree = _degree(node, list(unit))
        if math.isnan(degree):
            return None
        return (radius**degree if degree else 1.0) * m.tidy(substitute(node, unit))

    outputs = {
        key: rewrite(each, factored) if is_traced(each) else each for key, each in chart.outputs.items()
    }
    chart = chart.with_outputs(outputs) * Chart((radius, *ratios.values()))
    for variable, ratio in unit.items():
        chart = chart.solved(variable, radius * ratio)
    limits = [
        c
        for each in others
        if (each.lo, each.hi) != (0, np.inf)
        for c in in_range(each, radius * ratios[each])
    ]
    return chart.times(len(others) * np.log(radius), where=limits)
