"""Turns ufuncs of NumPy and `scipy.special`, and indexing, on tracers into nodes."""

import functools
from typing import Any

import numpy as np

from measurekit.errors import UntraceableError
from measurekit.expr import primitives as p
from measurekit.expr import structure
from measurekit.expr.node import CONSTANT, Expr, Primitive, ShapeError, Value, lift, lower, node
from measurekit.expr.spellings import SPELLINGS

# The constant operand that leaves the other one as it is, on the left and on the right.
_NEUTRAL = {
    p.ADD: (0, 0),
    p.SUBTRACT: (None, 0),
    p.MULTIPLY: (1, 1),
    p.DIVIDE: (None, 1),
    p.POWER: (None, 1),
    p.AND: (True, True),
    p.OR: (False, False),
}
_LOGICAL = (p.AND, p.OR, p.NOT)


def is_boolean(value: Expr) -> bool:
    if value.op is CONSTANT:
        return value.attr.dtype.kind == "b"
    if value.op in (structure.GATHER, structure.JOIN):
        return all(is_boolean(arg) for arg in value.args)
    return value.op.boolean or value.op is structure.REDUCE and value.attr in (np.logical_and, np.logical_or)


def as_number(value: Value) -> Expr:
    if isinstance(value, Expr) and value.variables and value.op.elementwise and not value.op.boolean:
        return value
    if isinstance(value, float):
        return lift(value)
    value = value if isinstance(value, Expr) else lift(value)
    if not is_boolean(value):
        return value
    return lift(value.attr * 1.0) if value.op is CONSTANT else node(p.INDICATOR, (value,), value.shape)


def as_truth(value: Value) -> Expr:
    value = lift(value)
    return value if is_boolean(value) else lift(lower(value) != 0)


def _simplified(op: Primitive, args: tuple[Expr, ...]) -> Expr | None:
    """The operand that the result equals exactly, if there is one."""
    if op in _NEUTRAL:
        for side, neutral in enumerate(_NEUTRAL[op]):
            operand = args[side]
            if operand.op is CONSTANT and not operand.shape and neutral is not None:
                if float(operand.attr) == neutral:
                    return args[1 - side]
                if op in _LOGICAL:
                    return operand
        if op not in _LOGICAL:
            return None
    if op is p.WHERE:
        test, yes, no = args
        if yes is no or test.op is CONSTANT and test.attr.all():
            return yes
        if test.op is CONSTANT and not test.attr.any():
            return no
    if op in (p.NEGATIVE, p.NOT) and args[0].op is op:
        return args[0].args[0]
    if op in (p.RINT, p.FLOOR) and getattr(args[0], "integer", False):
        return args[0]
    if op is p.EQUAL and args[0] is args[1]:
        return lift(True)
    if op in (p.AND, p.OR, p.MAXIMUM, p.MINIMUM) and args[0] is args[1]:
        return args[0]
    if op in (p.MAXIMUM, p.MINIMUM):
        for side, operand in enumerate(args):
            if operand is lift(-np.inf if op is p.MAXIMUM else np.inf):
                return args[1 - side]
    return None


def _broadcast_shape(op: Primitive, args: tuple[Expr, ...]) -> tuple[int, ...]:
    shapes = {arg.shape for arg in args if arg.shape}
    try:
        return np.broadcast_shapes(*shapes) if len(shapes) > 1 else shapes.pop()
    except ValueError:
        traced = next((arg for arg in args if arg.variables), None)
        raise ShapeError(f"The shapes {sorted(shapes)} do not broadcast in {op.name}.", traced) from None


def apply(op: Primitive, *values: Value) -> Value:
    """An elementwise primitive applied to values."""
    if op is p.INDICATOR:
        return lower(as_number(values[0]))
    if op is p.WHERE:
        test, yes, no = as_truth(values[0]), lift(values[1]), lift(values[2])
        if is_boolean(yes) and is_boolean(no):
            return apply(p.OR, apply(p.AND, test, yes), apply(p.AND, apply(p.NOT, test), no))
        args: tuple[Expr, ...] = test, as_number(yes), as_number(no)
    else:
        args = tuple(map(as_truth if op in _LOGICAL else as_number, values))
    is_constant, shape = True, args[0].shape
    for arg in args:
        is_constant = is_constant and not arg.variables
        shape = shape if arg.shape == shape else _broadcast_shape(op, args)
    if is_constant:
        return np.asarray(op.function(*[arg.attr for arg in args]))[()]
    same = _simplified(op, args)
    if same is not None:
        return lower(same) if same.shape == shape else np.broadcast_to(lower(same), shape)
    return node(op, args, shape)


@functools.lru_cache(maxsize=1024)
def _opaque(ufunc: np.ufunc) -> Primitive:
    return Primitive(ufunc.__name__, ufunc)


def _ufunc(ufunc: np.ufunc, *args: Value) -> Value:
    if ufunc in p.BY_UFUNC:
        return apply(p.BY_UFUNC[ufunc], *args)
    if ufunc in SPELLINGS:
        return SPELLINGS[ufunc](*[lower(lift(arg)) for arg in args])
    if ufunc is np.matmul:
        return structure.matmul(*args)
    if ufunc.signature is None and ufunc.nout == 1:
        return apply(_opaque(ufunc), *args)
    raise untraceable(ufunc)


def untraceable(function: Any) -> UntraceableError:
    return UntraceableError(
        f"{getattr(function, '__name__', function)} cannot be traced. Write it with arithmetic, NumPy's "
        "elementwise functions, np.where, np.stack, indexing, np.sum and @."
    )


def _index(value: Expr, key: Any) -> Value:
    if isinstance(key, Expr) and value.ndim == 1 and not is_boolean(key):
        is_natural = getattr(key, "lo", -1) >= 0
        return structure.take(value, key if is_natural else p.WHERE(key < 0, key + len(value), key))
    if any(isinstance(part, Expr) for part in (key if isinstance(key, tuple) else (key,))):
        raise UntraceableError("Only a vector takes a traced index. Write np.where(mask, x, 0) for x[mask].")
    try:
        return structure.gather(value, structure.places(value.shape)[key])
    except IndexError as error:
        end = key.stop if isinstance(key, slice) else None if isinstance(key, tuple) else np.max(key) + 1
        length = int(end) if isinstance(end, int | np.integer) else 0
        raise ShapeError(f"{value} has shape {value.shape}: {error}.", value, length) from None


Expr.apply = staticmethod(apply)
Expr.ufunc = staticmethod(_ufunc)
Expr.index = staticmethod(_index)
