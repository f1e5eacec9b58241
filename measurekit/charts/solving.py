"""Every solution of one equation for one variable, as expressions of the other variables."""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.analysis.asymptotics import limit
from measurekit.analysis.branches import monotone_pieces
from measurekit.analysis.kernel import surely
from measurekit.analysis.ranges import bounds
from measurekit.analysis.solve import affine_in, depends, invert, radical, undo
from measurekit.errors import UndefinedError, UnsupportedError
from measurekit.expr import (
    Expr,
    Program,
    Value,
    Variable,
    derivative,
    implicit,
    is_traced,
    lower,
    rewrite,
    substitute,
    variables_of,
)
from measurekit.expr import primitives as p
from measurekit.numerics.roots import first_reaching

_ARITHMETIC = (p.ADD, p.SUBTRACT, p.NEGATIVE, p.MULTIPLY, p.DIVIDE)
_MOST_PERIODS = 8
BY_FORMULA, WITH_BRANCHES, BY_SEARCH = range(3)


class Root(NamedTuple):
    """Where `conditions` hold, `value` is a solution, and each node in `known` has the value given there."""

    value: Value
    conditions: tuple[Value, ...] = ()
    known: tuple[tuple[Expr, Value], ...] = ()
    counters: tuple[Variable, ...] = ()
    """New whole-number variables, which count periods."""
    cost: int = BY_FORMULA


def roots_of(value: Expr, variable: Variable, target: Value) -> list[Root] | None:
    """The solutions of `value == target`, or None if they cannot all be found."""
    if value is variable:
        return [Root(target)]
    for inner, steps in _peelings(value, variable, target):
        deeper = [roots_of(inner, variable, step.value) for step in steps]
        if all(each is not None for each in deeper):
            return [
                Root(
                    root.value,
                    step.conditions + root.conditions,
                    ((value, target), *root.known),
                    step.counters + root.counters,
                    max(step.cost, root.cost),
                )
                for step, roots in zip(steps, deeper, strict=True)
                for root in roots or ()
            ]
    return None


def _peelings(value: Expr, variable: Variable, target: Value) -> Iterator[tuple[Expr, list[Root]]]:
    """Simpler expressions, each with the values that it takes where `value` is `target`."""
    places = [place for place, arg in enumerate(value.args) if variable in arg.variables]
    if len(places) == 1 and value.op.elementwise and (steps := _undone(value, places[0], target)):
        yield value.args[places[0]], steps
    if (line := affine_in(value, variable)) is not None:
        yield variable, [Root((target - line[0]) / line[1])]
    elif value.variables == {variable}:
        yield variable, _on_monotone_pieces(value, variable, target)
    elif len(places) != 1:
        yield from _entangled(value, variable, target)


def _undone(node: Expr, place: int, target: Value) -> list[Root]:
    op, inner = node.op, node.args[place]
    reached = () if op in _ARITHMETIC else _within(node, target)
    if op is p.DIVIDE and place:
        # This fails at a target of zero, so another variable is better if it will do.
        return [Root(np.divide(lower(node.args[0]), target), cost=WITH_BRANCHES)]
    if (single := undo(node, place, target)) is not None:
        return [Root(single, reached)]
    if op is p.POWER and not place and not node.args[1].variables:
        exponent = float(node.args[1].attr)
        size = radical(target if exponent % 2 == 0 else np.abs(target), exponent)
        sides = [size, -size] if exponent % 2 == 0 else [np.sign(target) * size]
        return [Root(side, reached, cost=WITH_BRANCHES) for side in sides]
    if op.preimages is None:
        return []
    firsts = [Root(each, reached, cost=WITH_BRANCHES) for each in op.preimages(target)]
    return [each for first in firsts for each in repeated(first, op.period, inner)] if op.period else firsts


def repeated(first: Root, period: float, inner: Value) -> list[Root]:
    """The root moved by each number of periods that can bring it into the range of `inner`."""
    (lo, hi), (least, most) = bounds(inner), np.clip(bounds(first.value), -2 * period, 2 * period)
    start, stop = np.ceil((lo - most) / period), np.floor((hi - least) / period)
    if stop - start < _MOST_PERIODS:
        return [first._replace(value=first.value + k * period) for k in np.arange(start, stop + 1)]
    turns = Variable("turns", (), float(start), float(stop), integer=True)
    return [first._replace(value=first.value + period * turns, counters=(turns,))]


def unwound(value: Value, counters: tuple[Variable, ...]) -> Value:
    """`value` without the whole periods that the counters add inside periodic functions."""

    def rule(node: Expr, args: list[Value]) -> Value:
        for turns in counters if node.op.period else ():
            line = affine_in(args[0], turns)
            if line and not is_traced(line[1]) and abs(math.remainder(line[1], node.op.period)) < 1e-12:
                args = [line[0]]
        return node.op(*args) if node.op.period else None

    return rewrite(value, rule) if counters else value


def _within(node: Expr, target: Value) -> tuple[Value, ...]:
    """An inverse's formula also gives numbers at targets that the function never reaches."""
    lo, hi = bounds(node)
    # The next branch of an angle starts where this one ends.
    below = target < hi if node.op is p.ARCTAN and hi == math.pi / 2 else target <= hi
    return (lo <= target,) * bool(lo > -np.inf) + (below,) * bool(hi < np.inf)


def _entangled(value: Expr, variable: Variable, target: Value) -> Iterator[tuple[Expr, list[Root]]]:
    """For a variable that occurs more than once, and among others."""
    if value.op is p.DIVIDE:
        above, below = (affine_in(lower(arg), variable) for arg in value.args)
        if above and below:
            yield variable, [Root(m.tidy((target * below[0] - above[0]) / (above[1] - target * below[1])))]
    for terms in (m.polynomial(value), m.multiplied_through(value, 64)):
        groups = _by_monomial(terms, variable)
        rest = target - groups.pop((), 0.0)
        if len(groups) == 1:
            ((monomial, coefficient),) = groups.items()
            if (inner := m.product(monomial)).variables < value.variables:
                yield inner, [Root(rest / coefficient)]
        if len(groups) == 2 and (square := _quadratic(groups, rest)) is not None:
            yield square
    slope = derivative(value, variable)
    for sign in (1.0, -1.0):
        if slope is not None and surely(sign * slope >= 0):
            yield variable, [_searched(sign * value, variable, sign * target)]


def _by_monomial(terms: m.Polynomial, variable: Variable) -> dict[m.Monomial, Value]:
    """The coefficient of each product of factors that hold the variable."""
    groups: dict[m.Monomial, Value] = {}
    for monomial, number in terms.items():
        own = tuple(each for each in monomial if depends(each[0], variable))
        others = [each for each in monomial if not depends(each[0], variable)]
        groups[own] = groups.get(own, 0.0) + m.product(others, number)
    return groups


def _quadratic(groups: dict[m.Monomial, Value], rest: Value) -> tuple[Expr, list[Root]] | None:
    """For a u² + b u = rest, in the forms that do not cancel."""
    for monomial, b in groups.items():
        a = groups.get(tuple((node, 2 * power) for node, power in monomial))
        if a is not None:
            discriminant = b**2 + 4 * a * rest
            root = discriminant**0.5
            return m.product(monomial), [
                Root(
                    np.where(side * b > 0, 2 * rest / (b + side * root), (side * root - b) / (2 * a)),
                    (discriminant >= 0,),
                    cost=BY_SEARCH,
                )
                for side in (1.0, -1.0)
            ]
    return None


def _searched(rising: Expr, variable: Variable, target: Value) -> Root:
    """The one root of a function that rises in the variable whatever the others are."""
    others = sorted(variables_of(rising) - {variable}, key=lambda each: each.serial)
    search = functools.partial(_search, Program([rising], [variable, *others]), variable.lo, variable.hi)
    root = implicit("root", search, target, *others)
    ends = [(end, side) for end, side in ((variable.lo, 1.0), (variable.hi, -1.0)) if np.isfinite(end)]
    conditions = [side * substitute(rising, {variable: end}) <= side * target for end, side in ends]
    return Root(root, tuple(conditions), cost=BY_SEARCH)


def _search(rising: Program, lo: float, hi: float, target: Any, *others: Any) -> Any:
    if not others:
        return first_reaching(rising.first, target, lo, hi)
    target, *columns = np.broadcast_arrays(target, *others)
    # Halving in the order of the floats ends on neighbours after 64 steps, at any scale.
    below, above = (np.full(target.shape, _rank(np.float64(end))) for end in (lo, hi))
    for _ in range(64):
        middle = (below >> 1) + (above >> 1) + (below & above & 1)
        is_short = rising.first(_rank(middle).view(float), *columns) < target
        below, above = np.where(is_short, middle, below), np.where(is_short, above, middle)
    return _rank(above).view(float)[()]


def _rank(x: Any) -> np.ndarray:
    """Floats as whole numbers in the same order. It is its own inverse."""
    bits = np.asarray(x).view(np.int64)
    return np.where(bits < 0, bits ^ np.iinfo(np.int64).max, bits)


def _on_monotone_pieces(value: Expr, variable: Variable, target: Value) -> list[Root]:
    found = []
    for lo, hi, branch, direction in monotone_pieces(value, variable, variable.lo, variable.hi):
        if not direction:
            raise UndefinedError(
                f"{value} is flat or undefined for {variable} between {lo:g} and {hi:g}. "
                "Restrict the measure."
            )
        narrow = Variable(variable.name, (), lo, hi)
        found.append(monotone_root(substitute(branch, {variable: narrow}), narrow, target))
    return found


def monotone_root(value: Value, variable: Variable, target: Value) -> Root:
    """For a function of the variable alone that is strictly monotone on its range."""
    ends = [limit(value, variable, variable.lo, 1), limit(value, variable, variable.hi, -1)]
    if ends[0] is None or ends[1] is None:
        raise UnsupportedError(
            f"The range of {value} could not be found. Restrict the measure to a bounded set."
        )
    low, high = sorted([ends[0], ends[1]])
    root, cost = invert(value, variable, target), BY_FORMULA
    if root is None:
        sign = 1.0 if ends[0] < ends[1] else -1.0
        root, cost = _searched(sign * value, variable, sign * target).value, BY_SEARCH
    # A limit at infinity is never reached, and the next branch of an angle starts there.
    is_reached = np.isfinite(variable.hi if ends[0] < ends[1] else variable.lo)
    conditions = low <= target, target <= high if is_reached else target < high, np.abs(root) < np.inf
    return Root(np.clip(root, variable.lo, variable.hi), conditions, ((value, target),), cost=cost)
