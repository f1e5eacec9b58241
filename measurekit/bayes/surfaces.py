"""A log-likelihood over the domain of its parameters, and whether two differ by a constant."""

from typing import NamedTuple

import numpy as np

from measurekit.charts.chart import Chart
from measurekit.charts.checking import witness
from measurekit.charts.evaluation import is_label
from measurekit.charts.settling import settled
from measurekit.charts.solution import evaluate, interior_points
from measurekit.errors import UnsupportedError
from measurekit.expr import Value, Variable, elements, is_traced, show, substitute
from measurekit.expr import primitives as p

_ROUNDING = 1e-11


class Surface(NamedTuple):
    """For one choice of the listed values. The chart's outputs say what became of `log`'s variables."""

    chart: Chart
    names: list[str]
    log: Value

    def parts(self) -> list[tuple[Chart, Value]]:
        """The settled charts of its domain, each with the log-likelihood in that chart's variables."""
        return [(part, substitute(self.log, _became(part))) for part in settled(self.chart)]


def _became(chart: Chart) -> dict[Variable, Value]:
    return {old: new for old, new in chart.outputs.items() if isinstance(old, Variable)}


def are_proportional(first: list[Surface], second: list[Surface]) -> bool:
    """Supports are compared exactly where they can be, and values at fixed probes of every scale."""
    if len(first[0].names) > 1 and set(first[0].names) != set(second[0].names):
        return False
    others = {_listed(each, _in_order(each, first[0])): each for each in second}
    if others.keys() != {_listed(each, each.names) for each in first}:
        return False
    gaps, sizes = [], []
    for own in first:
        other = others[_listed(own, own.names)]
        for chart, log in own.parts():
            if (theirs := _on(chart, own, other)) is None or _supports_differ(chart, log, theirs):
                return False
            at = interior_points(chart).at
            a, b = evaluate([log, theirs], at) if at else (np.array([log]), np.array([theirs]))
            known = np.isfinite(a) & np.isfinite(b)
            gaps.append((a - b)[known])
            sizes.append(1 + (np.abs(a) + np.abs(b))[known])
    gap, size = np.concatenate(gaps), np.concatenate(sizes)
    if not gap.size:
        raise UnsupportedError(
            "No parameters were found at which both are positive. Give their domain in over=."
        )
    return bool(np.all(np.abs(gap - gap[np.argmin(size)]) <= _ROUNDING * size))


def _in_order(surface: Surface, like: Surface) -> list[str]:
    """A lone parameter may have another name in each."""
    return surface.names if len(like.names) == 1 else like.names


def _listed(surface: Surface, names: list[str]) -> tuple[object, ...]:
    values = [surface.chart.outputs[name] for name in names]
    return tuple(each.shape if is_traced(each) else each if is_label(each) else show(each) for each in values)


def _on(chart: Chart, own: Surface, other: Surface) -> Value:
    """The other's log-likelihood in the variables of a part of our domain."""
    renamed: dict[Variable, Value] = {}
    for mine, theirs in zip(own.names, _in_order(other, own), strict=True):
        if is_traced(point := other.chart.outputs[theirs]):
            renamed |= dict(zip(elements(point), elements(chart.outputs[mine]), strict=True))
    return substitute(substitute(other.log, _became(other.chart)), renamed)


def _support(log: Value) -> Value:
    if is_traced(log) and log.op is p.WHERE and not log.args[2].variables and log.args[2].attr == -np.inf:
        return log.args[0]
    return np.True_ if is_traced(log) else log > -np.inf


def _supports_differ(chart: Chart, first: Value, second: Value) -> bool:
    differ = np.logical_xor(_support(first), _support(second))
    return witness(chart, differ) is not None if is_traced(differ) else bool(differ)
