"""Disintegration: the part of a chart on which a quantity takes a given value."""

import functools
from typing import Any, NamedTuple

import numpy as np

from measurekit.analysis.asymptotics import limit
from measurekit.analysis.branches import monotone_pieces
from measurekit.analysis.kernel import surely
from measurekit.analysis.monomials import tidy
from measurekit.analysis.solve import affine_in, invert
from measurekit.charts.chart import Chart, Factor, in_range
from measurekit.charts.comparisons import has_switches
from measurekit.errors import UndefinedError, UnsupportedError
from measurekit.expr import Program, Value, Variable, derivative, implicit, is_traced, log_of, substitute
from measurekit.numerics.roots import first_reaching


def smooth_parts(chart: Chart, name: Any) -> list[Chart]:
    """The chart split so that on each part the output `name` is constant, or has no flat piece.

    An output of one continuous variable is also strictly monotone on each part.
    """
    value = chart.outputs[name]
    if not any(not each.integer for each in chart.own(value)):
        return [chart]
    chart = chart.freed(chart.own(value))
    value = chart.outputs[name]
    variable, *others = chart.own(value)
    if others or value.variables != {variable}:
        if has_switches(value):
            raise UnsupportedError(
                f"{value} has kinks or flat pieces in several variables at once. Split the measure with "
                "restrict."
            )
        return [chart]
    if (line := affine_in(value, variable)) is not None and line[1] != 0:
        return [chart]
    parts = []
    for lo, hi, branch, direction in monotone_pieces(value, variable, variable.lo, variable.hi):
        if direction is None:
            raise UndefinedError(
                f"{value} is undefined for {variable} between {lo:g} and {hi:g}, where there is mass."
            )
        part = chart.with_outputs(chart.outputs | {name: branch})
        parts.append(part.substituted({variable: Variable(variable.name, (), lo, hi)}))
    return parts


class Root(NamedTuple):
    variable: Variable
    value: Value
    conditions: list[Value]


def pinned(chart: Chart, name: Any, target: Value) -> Chart:
    """The density of the output `name` at `target`, as a chart of the other variables.

    `chart` is one of `smooth_parts`, on which that output is not constant. It becomes `target` itself.
    """
    value = chart.outputs[name]
    variable, root, conditions = _root(chart, value, target)
    slope = derivative(value, variable)
    if slope is None:
        raise UnsupportedError(f"{value} has no known derivative, so its Jacobian cannot be found.")
    jacobian = -log_of(substitute(tidy(slope), {variable: root}))
    solved = chart.solved(variable, root)
    solved = solved.with_outputs(solved.outputs | {name: target})
    return solved * Chart(factors=(Factor(jacobian),), constraints=(*conditions, *in_range(variable, root)))


def _root(chart: Chart, value: Value, target: Value) -> Root:
    candidates = [each for each in reversed(chart.own(value)) if not each.integer]
    lines = {each: line for each in candidates if (line := affine_in(value, each)) is not None}
    for variable, (intercept, slope) in sorted(lines.items(), key=lambda item: is_traced(item[1][1])):
        # A slope that is zero for some value of a whole-number variable would hide an atom.
        if (
            surely(np.abs(slope) > 0)
            or is_traced(slope)
            and not any(each.integer for each in slope.variables)
        ):
            return Root(variable, (target - intercept) / slope, [])
    if value.variables == {candidates[0]}:
        return _monotone_root(value, candidates[0], target)
    for variable in candidates:
        if (root := invert(value, variable, target)) is not None:
            return Root(variable, root, [np.abs(root) < np.inf])
    raise UnsupportedError(
        f"{value} cannot be solved for any one of its variables. Make it a variable of the measure itself."
    )


def _monotone_root(value: Value, variable: Variable, target: Value) -> Root:
    ends = [limit(value, variable, variable.lo, 1), limit(value, variable, variable.hi, -1)]
    if ends[0] is None or ends[1] is None:
        raise UnsupportedError(
            f"The range of {value} could not be found. Restrict the measure to a bounded set."
        )
    low, high = sorted([ends[0], ends[1]])
    root = invert(value, variable, target)
    if root is None:
        sign = 1.0 if ends[0] < ends[1] else -1.0
        search = functools.partial(_search, Program([sign * value], [variable]), variable.lo, variable.hi)
        root = implicit("root", search, sign * target)
    return Root(
        variable,
        np.clip(root, variable.lo, variable.hi),
        [low <= target, target <= high, np.abs(root) < np.inf],
    )


def _search(rising: Program, lo: float, hi: float, target: Any) -> Any:
    return first_reaching(rising.first, target, lo, hi)
