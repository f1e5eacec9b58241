"""A simplex in the odds of its shares against the last, for a density with a pole on one of its faces.

As one minus the others, the last share has no digits near 0, where such a density has much of its mass.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from measurekit.analysis.probing import ordered, probes
from measurekit.charts.cases import in_scalars
from measurekit.charts.chart import Chart, Factor
from measurekit.expr import (
    Expr,
    Program,
    Value,
    Variable,
    is_traced,
    lower,
    rewrite,
    substitute,
    variables_of,
)
from measurekit.expr import primitives as p

_PROBES = 8
_LINEAR = (p.ADD, p.SUBTRACT, p.NEGATIVE, p.ABS, p.MAXIMUM, p.MINIMUM)


def in_odds(chart: Chart, kept: Collection[Variable] = frozenset()) -> Chart:
    """With each simplex that has a pole spelt in its `kept` shares, and in free variables on (0, ∞)."""
    for group in chart.simplices:
        if sum(each not in kept for each in group) > 1 and _has_pole(chart, group):
            chart = _with_odds(chart, group, kept)
    return chart


def _has_pole(chart: Chart, group: tuple[Variable, ...]) -> bool:
    variables = ordered(variables_of(chart.log_density, *group))
    at, log = probes(variables, _PROBES), Program([chart.log_density], variables).first
    return any(
        np.any(
            log(*[1e-200 if each is share else at[each] for each in variables])
            > log(*[1e-100 if each is share else at[each] for each in variables]) + 1e-6
        )
        for share in group
    )


def _with_odds(chart: Chart, group: tuple[Variable, ...], kept: Collection[Variable]) -> Chart:
    hidden = [each for each in group if each not in kept]
    left = 1.0 - sum(each for each in group if each in kept)
    odds = [Variable(each.name, lo=0.0) for each in hidden[:-1]]
    parts: dict[Value, Value] = dict(zip(hidden, [*odds, 1.0], strict=True))
    whole = sum(odds, 1.0)

    def in_logs(node: Expr, args: list[Value]) -> Value:
        if node.op in (p.LOG, p.XLOGY) and node.args[-1] in parts:
            log = np.log(parts[node.args[-1]]) - np.log(whole) + np.log(left)
            return log if node.op is p.LOG else args[0] * log
        return None

    def multiplied_out(node: Expr, args: list[Value]) -> Value:
        """A comparison keeps its degree in the shares, so that its edge can still be solved for."""
        if node.op not in (p.LESS, p.LESS_EQUAL) or node.shape or node.variables.isdisjoint(parts):
            return None
        found = _cleared(in_scalars(args[0] - args[1]), parts, whole / left)
        return None if found is None else node.op(found[0], 0.0)

    def spelt(value: Value) -> Value:
        shares = {share: left * part / whole for share, part in parts.items()}
        return substitute(rewrite(rewrite(value, multiplied_out), in_logs), shares)

    logs = [spelt(in_scalars(each.log)) for each in chart.factors]
    jacobian = len(odds) * np.log(left) - len(hidden) * np.log(whole)
    return replace(
        chart,
        variables=(*[each for each in chart.variables if each not in parts], *odds),
        factors=tuple(map(Factor, [*logs, jacobian])),
        constraints=(*map(spelt, chart.constraints), *[left >= 0] * (len(group) - len(hidden) > 1)),
        outputs={name: spelt(value) for name, value in chart.outputs.items()},
        simplices=tuple(each for each in chart.simplices if each is not group),
    )


def _cleared(value: Value, parts: dict[Value, Value], whole: Value) -> tuple[Value, float] | None:
    """With each share as its part over `whole`: a numerator, and the power of `whole` below it."""
    if variables_of(value).isdisjoint(parts):
        return lower(value), 0.0
    if value in parts:
        return parts[value], 1.0
    found = [each for arg in value.args if (each := _cleared(arg, parts, whole)) is not None]
    if len(found) < len(value.args):
        return None
    tops, powers = zip(*found, strict=True)
    if value.op.elementwise and not any(powers):
        return value.op(*tops), 0.0
    if value.op in _LINEAR:
        most = max(powers)
        return value.op(*[top if own == most else top * whole ** (most - own) for top, own in found]), most
    if value.op in (p.MULTIPLY, p.DIVIDE):
        return value.op(*tops), powers[0] + powers[1] * (1 if value.op is p.MULTIPLY else -1)
    if value.op is p.POWER and not is_traced(tops[1]):
        return tops[0] ** tops[1], powers[0] * float(tops[1])
    return None
