"""Refuse a function that has no value on a part of a chart with mass."""

import numpy as np

from measurekit.analysis.ranges import decide
from measurekit.charts.chart import Chart
from measurekit.charts.solution import has_mass
from measurekit.errors import UndefinedError
from measurekit.expr import Expr, Value, is_traced, lower, show
from measurekit.expr import primitives as p
from measurekit.expr.node import topological


def require_defined(chart: Chart, value: Value) -> None:
    for failure in _failures(value) if is_traced(value) else ():
        if not decide(np.logical_not(failure)) and has_mass(chart.times(where=[np.any(failure)])):
            raise UndefinedError(
                f"{show(value)} is undefined where {show(failure)}, and there is mass there. "
                "Cut the measure with given or restrict first."
            )
    if isinstance(value, float | np.ndarray) and not np.all(np.isfinite(value)) and has_mass(chart):
        raise UndefinedError(
            f"The map gives {show(value)} where there is mass. Cut the measure with given or restrict first."
        )


def _failures(value: Expr) -> list[Value]:
    """The conditions under which a step leaves its domain, and its result is used."""
    found: list[Value] = []
    for node in topological([value], lambda node: node.op is not p.WHERE):
        args = [lower(arg) for arg in node.args]
        if node.op is p.WHERE:
            for test, branch in ((args[0], args[1]), (np.logical_not(args[0]), args[2])):
                found += (
                    [np.logical_and(test, each) for each in _failures(branch)] if is_traced(branch) else []
                )
        elif node.op is p.POWER and not is_traced(args[1]) and np.all(args[1] % 1 != 0):
            found.append(args[0] < 0)
        elif node.op is p.DIVIDE and is_traced(args[1]):
            found.append(args[1] == 0)
        elif node.op is p.DIVIDE and np.any(args[1] == 0):
            found.append(np.True_)
        elif len(args) == 1:
            lo, hi = node.op.domain
            found += [args[0] < lo] * (lo > -np.inf) + [args[0] > hi] * (hi < np.inf)
    return found
