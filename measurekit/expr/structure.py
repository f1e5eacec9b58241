"""The primitives that are not elementwise: rearranging, reducing and matrix algebra.

Values reach them with a trailing axis of evaluation points (of length 1 for a constant).
"""

import bisect
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from measurekit.expr.node import (
    CONSTANT,
    Expr,
    Primitive,
    Shape,
    ShapeError,
    Value,
    lift,
    lower,
    node,
    register,
)

_TALL = 128


def _structural(name: str, function: Callable[..., Any]) -> Primitive:
    return register(Primitive(name, function, elementwise=False))


def _flat(value: np.ndarray) -> np.ndarray:
    return value.reshape(math.prod(value.shape[:-1]), value.shape[-1]) if value.ndim else value.reshape(1, 1)


def _join(at: Expr, *values: np.ndarray) -> np.ndarray:
    if len(values) == at.size and len({getattr(value, "shape", ()) for value in values}) == 1:
        return np.array(values).reshape(len(values), -1 if values[0].size else 0)
    parts = [_flat(value) for value in values]
    joined = np.empty(
        (at.size, *np.broadcast_shapes(*{part.shape[1:] for part in parts})), np.result_type(*parts)
    )
    for start, part in zip(at.attr, parts, strict=True):
        joined[start : start + len(part)] = part
    return joined


def _take(at: Expr, table: np.ndarray, index: np.ndarray) -> np.ndarray:
    # An index out of range belongs to a branch that is not taken.
    rows = np.asarray(index).astype(np.intp)
    if table.shape[1] == 1:
        return table[:, 0].take(rows, mode="clip")
    return table[np.clip(rows, 0, len(table) - 1), np.arange(table.shape[1])]


def is_tall_product(at: Expr) -> bool:
    """Whether it is a tall matrix times a vector. Each point's rows then lie side by side in memory."""
    return at.op is MATMUL and len(at.shape) == 2 and at.shape[1] == 1 and at.shape[0] >= _TALL


def _matmul(at: Expr, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    if left.shape[-1] == 1 and is_tall_product(at):
        return (right[:, 0].T @ left[..., 0].T).T[:, None]
    if left.shape[-1] == 1 and left.ndim == right.ndim == 3:
        product = left[..., 0] @ right.reshape(len(right), -1)
        return product.reshape(*at.shape, -1)
    return np.moveaxis(np.moveaxis(left, -1, -3) @ np.moveaxis(right, -1, -3), -3, -1)


def _matrix(at: Expr, value: np.ndarray) -> np.ndarray:
    try:
        return np.moveaxis(at.attr(np.moveaxis(value, -1, 0)), 0, -1)
    except np.linalg.LinAlgError:
        # As with any function off its domain, only the points at fault are NaN.
        if value.shape[-1] == 1:
            return np.full((*at.shape, 1), np.nan)
        return np.concatenate([_matrix(at, half) for half in np.array_split(value, 2, axis=-1)], axis=-1)


JOIN = _structural("join", _join)
GATHER = _structural("gather", lambda at, value: _flat(value)[at.attr])
TAKE = _structural("take", _take)
REDUCE = _structural("reduce", lambda at, value: at.attr.reduce(value, axis=-2))
ACCUMULATE = _structural("accumulate", lambda at, value: at.attr.accumulate(value, axis=-2))
MATMUL = _structural("matmul", _matmul)
MATRIX = _structural("matrix", _matrix)


def build(op: Primitive, args: Sequence[Value], shape: Shape, attr: Any = None) -> Value:
    """A structural node, or its value where the arguments are constants."""
    made = node(op, tuple(lift(arg) for arg in args), shape, attr)
    if made.variables:
        return made
    return op.function(made, *[np.asarray(arg.attr)[..., None] for arg in made.args])[..., 0][()]


def is_reshape(at: Expr) -> bool:
    return at.op is GATHER and at.attr.size == at.args[0].size and _is_in_order(at.attr)


def _is_in_order(index: np.ndarray) -> bool:
    return not np.count_nonzero(index.ravel() != np.arange(index.size))


def reshaped(at: Expr, value: np.ndarray) -> np.ndarray:
    """What a node that `is_reshape` gives, without a copy."""
    return value.reshape(*at.shape, value.shape[-1] if value.ndim else 1)


def places(shape: Shape, start: int = 0) -> np.ndarray:
    return np.arange(start, start + math.prod(shape)).reshape(shape)


def gather(source: Value, index: np.ndarray) -> Value:
    """The entries of the flattened `source` at `index`."""
    source, index = lift(source), np.asarray(index)
    if source.op is CONSTANT:
        return np.ravel(source.attr)[index]
    if source.op is GATHER:
        return gather(source.args[0], source.attr.ravel()[index])
    if index.shape == source.shape and _is_in_order(index):
        return source
    if source.op is JOIN and index.size:
        ends = (index.min(), index.max()) if index.ndim else (index[()],) * 2
        first, last = [bisect.bisect(source.attr, end) - 1 for end in ends]
        if first == last:
            return gather(source.args[first], index - source.attr[first])
    return node(GATHER, (source,), index.shape, index)


def join(parts: Sequence[Value]) -> Value:
    """The parts, flattened and laid end to end."""
    nodes = [lift(part) for part in parts]
    starts = np.cumsum([0] + [part.size for part in nodes])
    return build(JOIN, nodes, (int(starts[-1]),), starts[:-1])


def rearrange(function: Callable[..., Any], parts: Sequence[Value]) -> Value:
    """Apply a function that only moves entries, by running it on the entries' places."""
    nodes = [lift(part) for part in parts]
    source = nodes[0] if len(nodes) == 1 else join(nodes)
    starts = itertools.accumulate([part.size for part in nodes], initial=0)
    moved = function([places(part.shape, start) for part, start in zip(nodes, starts, strict=False)])
    if isinstance(moved, (list, tuple)):
        return [gather(source, index) for index in moved]
    return gather(source, moved)


def take(table: Value, index: Value) -> Value:
    """`table[index]` for a vector `table` and an index that may be traced."""
    return build(TAKE, (table, index), lift(index).shape)


def reduce(ufunc: np.ufunc, value: Value, axis: Any = None, keepdims: bool = False) -> Value:
    value = lift(value)
    axes = range(value.ndim) if axis is None else np.atleast_1d(axis).tolist()
    if any(not -value.ndim <= each < value.ndim for each in axes):
        raise ShapeError(f"{value} has shape {value.shape}, so it has no axis {axis}.", value)
    axes = sorted(each % value.ndim for each in axes)
    kept = tuple(length for each, length in enumerate(value.shape) if each not in axes)
    if not value.size:
        return ufunc.reduce(np.zeros(value.shape), axis=tuple(axes), keepdims=keepdims)
    rows = value
    if axes != [value.ndim - 1]:
        order = np.moveaxis(places(value.shape), axes, range(-len(axes), 0))
        rows = lift(gather(value, order.reshape(*kept, -1)))
    result = lower(rows)[..., 0] if rows.shape[-1] == 1 else build(REDUCE, (rows,), kept, ufunc)
    if keepdims:
        return np.reshape(result, [1 if each in axes else length for each, length in enumerate(value.shape)])
    return result


def accumulate(ufunc: np.ufunc, value: Value, axis: int | None = None) -> Value:
    rows = np.ravel(value) if axis is None else np.swapaxes(value, axis, -1)
    result = build(ACCUMULATE, (rows,), rows.shape, ufunc)
    return result if axis is None else np.swapaxes(result, axis, -1)


def matmul(left: Value, right: Value) -> Value:
    a, b = lift(left), lift(right)
    inner = a.shape[-1:], b.shape[-2:][:1]
    if not a.ndim or inner[0] != inner[1]:
        culprit, length = (b, inner[0]) if b.variables else (a, inner[1])
        raise ShapeError(f"The shapes {a.shape} and {b.shape} do not fit in {a} @ {b}.", culprit, sum(length))
    rows = a if a.ndim > 1 else lift(lower(a)[None, :])
    columns = b if b.ndim > 1 else lift(lower(b)[:, None])
    batch = np.broadcast_shapes(rows.shape[:-2], columns.shape[:-2])
    product = build(MATMUL, (rows, columns), (*batch, rows.shape[-2], columns.shape[-1]))
    return np.reshape(product, batch + a.shape[-2:-1] + (b.shape[-1:] if b.ndim > 1 else ()))


def matrix_function(
    function: Callable[[np.ndarray], np.ndarray], matrix: Value, scalar: bool = False
) -> Value:
    """Apply a picklable function of stacked square matrices, giving matrices or, if `scalar`, numbers."""
    shape = lift(matrix).shape
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise ShapeError(f"{matrix} has shape {shape}, but is used as a square matrix.", matrix)
    return build(MATRIX, (matrix,), shape[:-2] if scalar else shape, function)
