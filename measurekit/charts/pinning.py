"""Disintegration: the part of a chart on which a quantity takes a given value."""

from typing import Any

import numpy as np

from measurekit.analysis.branches import monotone_pieces
from measurekit.analysis.monomials import tidy
from measurekit.analysis.ranges import bounds
from measurekit.analysis.solve import affine_in
from measurekit.charts.cases import replaced, smooth_cases
from measurekit.charts.chart import Chart, Factor, in_range
from measurekit.charts.comparisons import has_switches
from measurekit.charts.rays import along_rays
from measurekit.charts.solving import Root, monotone_root, roots_of, unwound
from measurekit.errors import UndefinedError, UnsupportedError
from measurekit.expr import Value, Variable, derivative, is_traced, log_of, substitute, variables_of, walk
from measurekit.expr import primitives as p

_STAIRS = (p.FLOOR, p.RINT, p.REMAINDER, p.FMOD, p.FLOOR_DIVIDE)


def smooth_parts(chart: Chart, name: Any) -> list[Chart]:
    """The chart split so that on each part the output `name` is constant, or has no flat piece.

    An output of one continuous variable is also strictly monotone on each part.
    """
    value = chart.outputs[name]
    if not any(not each.integer for each in chart.own(value)):
        return [chart]
    chart = chart.freed(chart.own(value))
    if _has_finite_branches(chart.outputs[name]):
        return _monotone_parts(chart, name)
    return [part for case in smooth_cases(chart, name) for part in _solvable_parts(case, name)]


def _has_finite_branches(value: Value) -> bool:
    """Whether it is a function of one variable that does not wind or step without end."""
    winding = (node.args[0] for node in walk(value) if node.op.period or node.op in _STAIRS)
    return len(variables_of(value)) == 1 and all(np.all(np.isfinite(bounds(each))) for each in winding)


def _solvable_parts(chart: Chart, name: Any) -> list[Chart]:
    value = chart.outputs[name]
    continuous = [each for each in chart.own(value) if not each.integer]
    if not continuous:
        return [chart]
    if _has_finite_branches(value):
        return _monotone_parts(chart, name)
    if value.variables <= set(continuous) and has_switches(value):
        raise UnsupportedError(f"The jumps of {value} cannot be located. Write them with np.where.")
    if _affine_root(value, continuous, 0.0) is not None:
        return [chart]
    rays = along_rays(chart, name)
    if rays is None:
        return [chart]
    return [
        part
        for ray in rays
        for part in (_monotone_parts(ray, name) if _has_finite_branches(ray.outputs[name]) else [ray])
    ]


def _monotone_parts(chart: Chart, name: Any) -> list[Chart]:
    value = chart.outputs[name]
    (variable,) = value.variables
    if (line := affine_in(value, variable)) is not None and line[1] != 0:
        return [chart]
    parts = []
    pieces = monotone_pieces(value, variable, variable.lo, variable.hi)
    for place, (lo, hi, branch, direction) in enumerate(pieces):
        if direction is None:
            raise UndefinedError(
                f"{value} is undefined for {variable} between {lo:g} and {hi:g}, where there is mass."
            )
        part = chart.with_outputs(chart.outputs | {name: branch})
        # Where the output rises on into the next piece, that piece gives the density.
        if direction and 0 <= place + direction < len(pieces):
            seam, following = hi if direction > 0 else lo, pieces[place + direction]
            ends = [substitute(each, {variable: seam}) for each in (branch, following.value)]
            if following.direction == direction and ends[0] == ends[1]:
                part = part * Chart(edges=(variable != seam,))
        parts.append(part.substituted({variable: Variable(variable.name, (), lo, hi)}))
    return parts


def pinnings(chart: Chart, name: Any, target: Value) -> list[Chart]:
    """The density of the output `name` at `target`, as a chart of the other variables for each root.

    `chart` is one of `smooth_parts`, on which that output is not constant. It becomes `target` itself.
    The last factor of each chart is its log-Jacobian.
    """
    value = chart.outputs[name]
    variable, roots = _roots(chart, value, target)
    slope = derivative(value, variable)
    if slope is None:
        raise UnsupportedError(f"{value} has no known derivative, so its Jacobian cannot be found.")
    return [_at_root(chart, name, target, variable, root, slope) for root in roots]


def pinned(chart: Chart, name: Any, target: Value) -> Chart:
    """`pinnings`, for an output that takes each value once."""
    parts = pinnings(chart, name, target)
    if len(parts) != 1:
        raise UnsupportedError(
            f"{chart.outputs[name]} takes a value in several ways. Make it a variable of the measure itself."
        )
    return parts[0]


def _at_root(chart: Chart, name: Any, target: Value, variable: Variable, root: Root, slope: Value) -> Chart:
    known = dict(root.known)
    if known:
        # A function of its own inverse would hide what the other outputs depend on, and lose digits.
        outputs = {key: replaced(each, known) for key, each in chart.outputs.items()}
        chart, slope = chart.with_outputs(outputs), replaced(slope, known)
    jacobian = -log_of(unwound(substitute(tidy(slope), {variable: root.value}), root.counters))
    solved = chart.solved(variable, root.value)
    solved = solved.with_outputs(
        {key: unwound(each, root.counters) for key, each in solved.outputs.items()} | {name: target}
    )
    conditions = (*root.conditions, *in_range(variable, root.value))
    return solved * Chart(root.counters, (Factor(jacobian),), conditions)


def _affine_root(
    value: Value, candidates: list[Variable], target: Value
) -> tuple[Variable, list[Root]] | None:
    lines = {each: line for each in reversed(candidates) if (line := affine_in(value, each)) is not None}
    for variable, (intercept, slope) in sorted(lines.items(), key=lambda item: is_traced(item[1][1])):
        if is_traced(slope) or slope != 0:
            return variable, [Root((target - intercept) / slope)]
    return None


def _has_constant_slope(value: Value, variable: Variable) -> bool:
    line = affine_in(value, variable)
    return line is not None and not is_traced(line[1])


def _roots(chart: Chart, value: Value, target: Value) -> tuple[Variable, list[Root]]:
    candidates = [each for each in chart.own(value) if not each.integer]
    if len(candidates) > 1 and not any(_has_constant_slope(value, each) for each in candidates):
        # Solving for a variable that another output needs could leave that one as 0 / 0.
        uses = [variables_of(each) for each in chart.outputs.values()]
        candidates.sort(key=lambda variable: -sum(variable in each for each in uses))
    if (line := _affine_root(value, candidates, target)) is not None:
        return line
    if _has_finite_branches(value):
        return candidates[0], [monotone_root(value, candidates[0], target)]
    options = [
        (each, roots)
        for each in chart.own(*candidates)
        if (roots := roots_of(value, each, target)) is not None
    ]
    if not options:
        raise UnsupportedError(
            f"{value} cannot be solved for any one of its variables, so its density is not known. "
            "Ask for prob or expect, or make it a variable of the measure itself."
        )
    variable, roots = min(options, key=lambda option: max([root.cost for root in option[1]], default=0))
    return variable, [
        root._replace(conditions=(*root.conditions, np.abs(root.value) < np.inf)) for root in roots
    ]
