"""Symbolic derivatives."""

import functools
from typing import Any

import numpy as np

from measurekit.expr import primitives as p
from measurekit.expr import structure
from measurekit.expr.node import Expr, Primitive, Value, Variable, lower, topological
from measurekit.expr.rewrite import substitute
from measurekit.numerics.special.elementwise import any_true


@np.errstate(all="ignore")
def derivative(value: Value, variable: Variable, numerically: bool = False) -> Value | None:
    """The derivative in a scalar variable, or None where it passes through a primitive that has none.

    With `numerically`, an elementwise primitive that has none gets central differences, good to about 1e-10.
    """
    if not isinstance(value, Expr) or variable not in value.variables:
        return np.zeros(np.shape(value))[()]
    slopes: dict[Expr, Value] = {variable: 1.0}
    for each in topological([value], lambda each: variable in each.variables):
        if each.args and variable in each.variables:
            slope = _chain(each, [slopes.get(arg, 0.0) for arg in each.args])
            if slope is None and numerically and each.op.elementwise:
                slope = _by_differences(each, [slopes.get(arg, 0.0) for arg in each.args])
            if slope is None:
                return None
            slopes[each] = slope
    return _filled(slopes[value], value)


def _is_zero(value: Value) -> bool:
    return not isinstance(value, Expr) and not any_true(value)


def _filled(slope: Value, like: Expr) -> Value:
    return slope if np.shape(slope) == like.shape else np.broadcast_to(slope, like.shape)


def _chain(at: Expr, slopes: list[Value]) -> Value | None:
    if all(map(_is_zero, slopes)):
        return 0.0
    args = [lower(arg) for arg in at.args]
    if at.op is p.WHERE:
        # Selecting, rather than weighting, keeps a NaN in the branch not taken out of the result.
        return Expr.apply(p.WHERE, args[0], slopes[1], slopes[2])
    if not at.op.elementwise:
        return _structural(
            at, args, [_filled(slope, arg) for slope, arg in zip(slopes, at.args, strict=True)]
        )
    if at.op in (p.MAXIMUM, p.MINIMUM):
        first = args[0] >= args[1] if at.op is p.MAXIMUM else args[0] < args[1]
        return np.where(first, slopes[0], slopes[1])
    partials = _partials(at, args)
    if partials is None:
        return None
    total: Value = 0.0
    for partial, slope in zip(partials, slopes, strict=True):
        if not (_is_zero(slope) or _is_zero(partial)):
            total = total + partial * slope
    return total


def _partials(at: Expr, args: list[Value]) -> Any:
    if at.op.partials is not None:
        return at.op.partials(at, *args)
    if at.op.textbook is None:
        return None
    stand_ins, partials = _textbook_partials(at.op, len(args))
    if any(partial is None for partial in partials):
        return None
    return [substitute(partial, dict(zip(stand_ins, args, strict=True))) for partial in partials]


@functools.lru_cache(maxsize=256)
def _textbook_partials(op: Primitive, count: int) -> tuple[list[Variable], list[Value]]:
    assert op.textbook is not None
    stand_ins = [Variable("argument") for _ in range(count)]
    textbook = op.textbook(*stand_ins)
    return stand_ins, [derivative(textbook, each) for each in stand_ins]


def _by_differences(at: Expr, slopes: list[Value]) -> Value:
    args, total = [lower(arg) for arg in at.args], 0.0
    for place, (arg, slope) in enumerate(zip(args, slopes, strict=True)):
        if not _is_zero(slope):
            # A positive argument may be a scale, with a pole at 0, and any other is a location.
            step = 1e-4 * np.where(arg > 0, arg, 1 - arg)
            near, far = (
                at.op(*args[:place], arg + k * step, *args[place + 1 :])
                - at.op(*args[:place], arg - k * step, *args[place + 1 :])
                for k in (1, 2)
            )
            total = total + slope * (8 * near - far) / (12 * step)
    return total


def _products_of_others(factors: Value) -> Value:
    is_zero = 1.0 * (factors == 0)
    safe = factors + is_zero
    others_vanish = np.sum(is_zero, axis=-1, keepdims=True) > is_zero
    return np.where(others_vanish, 0.0, np.prod(safe, axis=-1, keepdims=True) / safe)


def _structural(at: Expr, args: list[Value], slopes: list[Value]) -> Value | None:
    if at.op is structure.GATHER:
        return structure.gather(slopes[0], at.attr)
    if at.op is structure.JOIN or at.op in (structure.REDUCE, structure.ACCUMULATE) and at.attr is np.add:
        return structure.build(at.op, slopes, at.shape, at.attr)
    if at.op is structure.TAKE:
        return 0.0 if _is_zero(slopes[0]) else structure.take(slopes[0], args[1])
    if at.op is structure.MATMUL:
        left = 0.0 if _is_zero(slopes[0]) else slopes[0] @ args[1]
        return left + (0.0 if _is_zero(slopes[1]) else args[0] @ slopes[1])
    if at.op is structure.MATRIX and at.attr is np.linalg.inv:
        return -(at @ slopes[0] @ at)
    if at.op is structure.MATRIX and at.shape == at.args[0].shape[:-2]:
        of_log = np.sum(np.swapaxes(np.linalg.inv(args[0]), -1, -2) * slopes[0], axis=(-2, -1))
        return at * of_log if at.attr is np.linalg.det else of_log
    if at.op is structure.REDUCE and at.attr is np.multiply:
        return np.sum(slopes[0] * _products_of_others(args[0]), axis=-1)
    if at.op is structure.REDUCE and at.attr is np.logaddexp:
        return np.sum(np.exp(args[0] - at[..., None]) * slopes[0], axis=-1)
    if at.op is structure.REDUCE and at.attr in (np.maximum, np.minimum):
        reached = 1.0 * (args[0] == at[..., None])
        return np.sum(reached * slopes[0], axis=-1) / np.sum(reached, axis=-1)
    return None
