"""The expressions at whose zeros another one jumps or bends, and their solutions for one variable."""

from typing import NamedTuple

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.analysis.ranges import bounds
from measurekit.analysis.roots import roots
from measurekit.analysis.solve import affine_in, invert
from measurekit.analysis.switches import is_stairs, is_switch, trigger
from measurekit.errors import MeasureError
from measurekit.expr import (
    Expr,
    Value,
    Variable,
    derivative,
    elements,
    lift,
    lower,
    rewrite,
    substitute,
    walk,
)
from measurekit.expr import primitives as p
from measurekit.expr.structure import REDUCE

_MOST_CASES = 16
_LONGEST_OPENED = 4


class Switches(NamedTuple):
    """Scalar switches, array ones, and whether there are more that no expression marks."""

    scalars: list[Expr]
    arrays: list[Expr]
    has_others: bool


def switches_of(values: list[Value], variables: list[Variable]) -> Switches:
    """The switches in `values` that involve `variables` and may change sign."""
    found: dict[Expr, None] = {}
    has_others = False
    for each in walk(*values):
        if each.variables.isdisjoint(variables):
            continue
        if is_stairs(each):
            has_others |= not trigger(each).variables.isdisjoint(variables)
        elif is_switch(each):
            switch = lift(trigger(each))
            for entry in elements(switch) if switch.shape and switch.size <= _LONGEST_OPENED else [switch]:
                found.update(dict.fromkeys(smooth_cases(entry)))
        if each.op in (p.ABS, p.LOG) and not each.shape:
            found.update(dict.fromkeys(_square_roots(each.args[0])))
        has_others |= each.op is REDUCE and each.attr in (np.maximum, np.minimum)
    return Switches([s for s in found if not s.shape], [s for s in found if s.shape], has_others)


def _square_roots(value: Expr) -> list[Expr]:
    """What vanishes where a sum of squares of several variables does. It keeps its sign, yet has a pole."""
    if value.op is not p.ADD or not 1 < len(value.variables) <= 3:
        return []
    terms = m.polynomial(value)
    if not all(len(term) == 1 and term[0][1] == 2 and number > 0 for term, number in terms.items()):
        return []
    return [case for ((base, _),) in terms for case in smooth_cases(base)]


def smooth_cases(switch: Value) -> list[Expr]:
    """Expressions without choices whose changes of sign include all those of `switch`."""
    pending = [switch]
    cases: list[Expr] = []
    while pending:
        current = lower(pending.pop())
        if not isinstance(current, Expr) or _keeps_sign(current) or _keeps_sign(_gathered(current)):
            continue
        options = _options(current) if len(pending) + len(cases) < _MOST_CASES else []
        pending += options
        cases += [] if options else [current]
    return cases


def distinct(switches: list[Expr]) -> list[Expr]:
    """One of each group of scalar switches that are multiples of each other."""
    found: dict[frozenset[tuple[m.Monomial, float]], Expr] = {}
    for switch in switches:
        terms = m.polynomial(switch)
        lead = max(terms.values(), key=abs, default=1.0)
        keys = [frozenset((term, side * c / lead) for term, c in terms.items()) for side in (1, -1)]
        if not any(key in found for key in keys):
            found[keys[0]] = switch
    return list(found.values())


def _gathered(switch: Expr) -> Value:
    """With terms cancelled, so that its range shows."""
    return switch if switch.shape or len(switch.args) < 2 else m.expression(m.multiplied_through(switch))


def _keeps_sign(switch: Value) -> bool:
    lo, hi = bounds(switch)
    return bool(np.all((lo >= 0) | (hi <= 0)))


def _options(switch: Expr) -> list[Value]:
    if switch.op in (p.MULTIPLY, p.DIVIDE, p.NEGATIVE):
        return list(switch.args)
    for each in reversed(list(walk(switch))):
        args = [lower(arg) for arg in each.args]
        if each.shape != switch.shape:
            continue
        if each.op is p.ABS:
            return [_replaced(switch, each, args[0]), _replaced(switch, each, -args[0])]
        is_extreme = each.op in (p.MAXIMUM, p.MINIMUM) and not each.shape
        if is_extreme and _keeps_sign(gap := _gathered(lift(trigger(each)))):
            is_first = bool(bounds(gap)[0] >= 0) == (each.op is p.MAXIMUM)
            return [_replaced(switch, each, args[0 if is_first else 1])]
        if each.op in (p.MAXIMUM, p.MINIMUM, p.WHERE):
            return [_replaced(switch, each, option) for option in args[-2:]]
    return []


def _replaced(value: Expr, old: Expr, new: Value) -> Value:
    return rewrite(value, lambda each, args: new if each is old else None)


class Solution(NamedTuple):
    """The zeros of a switch (NaN where one does not exist), and the switches at which they come and go."""

    zeros: list[Value]
    turns: list[Value]


def solved(switch: Expr, variable: Variable) -> Solution | None:
    """Every zero of `switch` in `variable`, as expressions of the other variables; None if not found."""
    line = affine_in(switch, variable)
    if line is not None:
        return Solution([np.divide(-line[0], line[1])], [line[1]])
    zero = invert(switch, variable, 0.0)
    if zero is not None:
        return Solution([zero], [])
    is_stepped = any(is_switch(each) and variable in each.variables for each in walk(switch))
    slope = None if is_stepped else derivative(switch, variable)
    line = None if slope is None else affine_in(slope, variable)
    if line is not None:
        vertex = np.divide(-line[0], line[1])
        extreme = substitute(switch, {variable: vertex})
        half = np.sqrt(np.divide(-2 * extreme, line[1]))
        if isinstance(vertex, Expr) or np.isfinite(vertex).all():
            return Solution([vertex - half, vertex + half], [extreme, line[1]])
    if len(switch.variables) > 1 or switch.shape:
        return None
    try:
        return Solution(list(roots(switch, variable, variable.lo, variable.hi)), [])
    except MeasureError:
        return None
