"""Refuse a function that has no value on a part of a chart with mass."""

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from measurekit.analysis.ranges import decide
from measurekit.charts.chart import Chart
from measurekit.charts.checking import witness
from measurekit.charts.solution import has_mass
from measurekit.errors import MeasureError, UndefinedError
from measurekit.expr import Expr, Value, is_traced, lower, show, substitute
from measurekit.expr import primitives as p
from measurekit.expr.node import topological
from measurekit.pieces.requirements import Requirement

_MOST_APART = 32


class _Failure(NamedTuple):
    step: Expr
    argument: Expr
    condition: Value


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


def domain_requirements(values: Iterable[Value], error: type[MeasureError]) -> list[Requirement]:
    """That no root or logarithm in the values leaves its domain. Algebra on them would hide that it does."""
    failures = _outside(list(_uses(values)))
    if len(failures) > _MOST_APART:
        anywhere = functools.reduce(np.logical_or, [np.any(each.condition) for each in failures])
        return [Requirement(~anywhere, 0.0, "A root or a logarithm gets a value outside its domain.", error)]
    return [
        Requirement(~failure, inner, f"{show(node):.200} is undefined for the value {{}}.", error)
        for node, inner, failure in failures
        if is_traced(failure)
    ]


def is_infinite_on_counts(chart: Chart, value: Value) -> bool:
    """Whether a count with mass puts a zero in a logarithm or a divisor, and so makes the value infinite."""
    points = (witness(chart, each) for each in count_poles(value))
    return any(point is not None and not np.all(np.isfinite(substitute(value, point))) for point in points)


def count_poles(value: Value) -> Iterator[Value]:
    """The conditions under which counts alone make a logarithm, a quotient or a power infinite."""
    if is_traced(value) and any(each.integer for each in value.variables):
        for node, guard in _uses([value]):
            is_inverse = node.op is p.POWER and not decide(lower(node.args[1]) >= 0)
            if is_inverse or node.op in (p.LOG, p.DIVIDE):
                inner = node.args[0 if is_inverse else -1]
                if inner.variables and all(each.integer for each in inner.variables):
                    yield guard & (inner == 0)


def _uses(values: Iterable[Value]) -> Iterator[tuple[Expr, Value]]:
    """Each step, with the condition under which its result is used. A comparison takes NaN for false."""
    roots = [each for each in values if is_traced(each)]
    used: dict[Expr, Value] = dict.fromkeys(roots, True)
    for node in reversed(topological(roots, lambda node: not node.op.boolean)):
        if node.op.boolean or not node.args or node not in used:
            continue
        guard = used[node]
        yield node, guard
        for place, arg in enumerate(node.args):
            own = guard if node.op.elementwise or guard is True else np.any(guard)
            if node.op is p.WHERE and place:
                own = np.logical_and(own, lower(node.args[0]) if place == 1 else ~lower(node.args[0]))
            before = used.get(arg)
            is_always = own is True or before is True
            used[arg] = True if is_always else own if before is None else np.any(before) | np.any(own)


def _outside(uses: list[tuple[Expr, Value]]) -> list[_Failure]:
    found = []
    for node, guard in uses:
        (lo, hi), inner = node.op.domain, node.args[0]
        if node.op is p.POWER:
            lo, guard = 0.0, guard & (np.floor(exponent := lower(node.args[1])) != exponent)
        elif node.op in (p.XLOGY, p.XLOG1PY):
            lo, inner, guard = -1.0 * (node.op is p.XLOG1PY), node.args[1], guard & (lower(inner) != 0)
        if inner.variables and (is_traced(guard) or np.any(guard)):
            found += [_Failure(node, inner, guard & (inner < lo))] if lo > -np.inf else []
            found += [_Failure(node, inner, guard & (inner > hi))] if hi < np.inf else []
    return found


def _failures(value: Expr) -> list[Value]:
    """The conditions under which a step leaves its domain or divides by zero, and its result is used."""
    uses = list(_uses([value]))
    divisors = [(lower(node.args[1]), guard) for node, guard in uses if node.op is p.DIVIDE]
    by_zero = [guard & (each == 0) for each, guard in divisors if is_traced(each) or np.any(each == 0)]
    return [each.condition for each in _outside(uses)] + by_zero
