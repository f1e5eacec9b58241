"""Closed-form solutions: affine expressions, and chains of monotone steps."""

from typing import Any

import numpy as np

from measurekit.analysis.ranges import bounds, decide
from measurekit.expr import Expr, Value, Variable, expand_stable, lower, shape_of, structure
from measurekit.expr import primitives as p
from measurekit.expr.node import topological
from measurekit.expr.rewrite import rebuild
from measurekit.numerics.special.elementwise import any_true

Affine = tuple[Value, Value]


def depends(value: Value, variable: Variable) -> bool:
    return isinstance(value, Expr) and variable in value.variables


def affine_in(value: Value, variable: Variable) -> Affine | None:
    """`(intercept, slope)`, both free of the variable, if `value` is spelt as an affine function of it.

    The variable is a scalar, or enters entry by entry.
    """
    if not depends(value, variable):
        return lower(value), 0.0
    value = expand_stable(value)
    parts: dict[Expr, Affine] = {variable: (0.0, 1.0)}
    for each in topological([value], lambda each: variable in each.variables):
        if each.args and variable in each.variables:
            args = [parts.get(arg) or (lower(arg), 0.0) for arg in each.args]
            part = _affine_step(each, args) if each.op.elementwise or not variable.shape else None
            if part is None:
                return None
            parts[each] = part
    return parts.get(value, (value, 0.0))


def _is_zero(value: Value) -> bool:
    return not isinstance(value, Expr) and not any_true(value)


def _scaled(operation: np.ufunc, part: Affine, factor: Value) -> Affine:
    intercept, slope = (0.0 if _is_zero(each) else operation(each, factor) for each in part)
    return intercept, slope


def _affine_step(at: Expr, args: list[Affine]) -> Affine | None:
    op, (intercepts, slopes) = at.op, zip(*args, strict=True)
    moving = [place for place, slope in enumerate(slopes) if not _is_zero(slope)]
    if op in (p.ADD, p.SUBTRACT, p.NEGATIVE):
        return op(*intercepts), op(*slopes)
    if op is p.MULTIPLY and len(moving) == 1:
        return _scaled(np.multiply, args[moving[0]], intercepts[1 - moving[0]])
    if op is p.DIVIDE and moving == [0]:
        return _scaled(np.divide, args[0], intercepts[1])
    if op is p.WHERE:
        return np.where(*intercepts), np.where(intercepts[0], *slopes[1:])
    if op.elementwise:
        return None if moving else (op(*intercepts), 0.0)
    if op in (structure.GATHER, structure.JOIN) or at.attr is np.add:
        return _rebuilt(at, intercepts), _rebuilt(at, slopes)
    if op is structure.MATMUL and len(moving) == 1 or op is structure.TAKE and moving == [0]:
        mixed = [slopes[place] if place in moving else intercepts[place] for place in range(2)]
        return _rebuilt(at, intercepts), _rebuilt(at, mixed)
    return None


def _rebuilt(at: Expr, values: Any) -> Value:
    pairs = zip(values, at.args, strict=True)
    args = [v if shape_of(v) == arg.shape else np.broadcast_to(v, arg.shape) for v, arg in pairs]
    return rebuild(at, args) if at.op is structure.GATHER else structure.build(at.op, args, at.shape, at.attr)


def invert(value: Value, variable: Variable, target: Value) -> Value | None:
    """The solution of `value == target`, if `value` is a chain of strictly monotone steps of an affine one.

    It is a formula: whether `value` ever reaches the target is for the caller to check.
    """
    value = expand_stable(value)
    while depends(value, variable):
        if value is variable:
            return target
        places = [place for place, arg in enumerate(value.args) if variable in arg.variables]
        undone = undo(value, places[0], target) if len(places) == 1 else None
        if undone is None:
            affine = affine_in(value, variable)
            return None if affine is None or _has_zero(affine[1]) else (target - affine[0]) / affine[1]
        value, target = value.args[places[0]], undone
    return None


def _has_zero(value: Value) -> bool:
    return not isinstance(value, Expr) and any_true(value == 0)


def undo(at: Expr, place: int, target: Value) -> Value | None:
    """The argument at `place` that makes the node equal `target`, if the node is monotone in it."""
    op, inner = at.op, at.args[place]
    if op.inverse is not None:
        return op.inverse(target)
    if op in (p.ABS, p.COSH):
        side = _side(inner)
        return side * (target if op is p.ABS else np.arccosh(target)) if side else None
    if len(at.args) != 2:
        return None
    other = lower(at.args[1 - place])
    if op is p.ADD:
        return target - other
    if op is p.SUBTRACT:
        return other - target if place else target + other
    if op is p.LOGADDEXP:
        return target + np.log(-np.expm1(other - target))
    if _has_zero(other):
        return None
    if op is p.MULTIPLY:
        return np.divide(target, other)
    if op is p.DIVIDE:
        return target * other if not place else np.divide(other, target) if _side(inner) else None
    if op is p.POWER and place:
        return np.log(target) / np.log(other) if decide((other > 0) & (other != 1)) else None
    return _undo_power(inner, other, target) if op is p.POWER else None


def _side(value: Expr) -> int:
    lo, hi = bounds(value)
    return 1 if np.all(lo >= 0) else -1 if np.all(hi <= 0) else 0


def _undo_power(base: Expr, exponent: Value, target: Value) -> Value | None:
    is_known = not isinstance(exponent, Expr)
    side = 1 if is_known and np.all(exponent % 1 != 0) else _side(base)
    if side > 0:
        return radical(target, exponent)
    if is_known and np.all(exponent % 2 == 1) and (side or np.all(exponent > 0)):
        return np.cbrt(target) if np.all(exponent == 3) else np.sign(target) * radical(abs(target), exponent)
    return -radical(target, exponent) if side and is_known and np.all(exponent % 2 == 0) else None


def radical(target: Value, exponent: Value) -> Value:
    """The non-negative number whose power is `target`."""
    root = np.power(target, 1 / exponent)
    if isinstance(root, Expr):
        return root
    # 1 / exponent is rounded, which costs many floats when the target is far from 1.
    excess = (root**exponent / target - 1) / exponent
    needs_step = (np.abs(excess) < 1e-10) & (np.abs(np.frexp(exponent)[0]) != 0.5) & (np.abs(target) > 1e-300)
    return np.where(needs_step, root - root * excess, root)[()]
