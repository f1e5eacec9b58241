"""Walk a graph and build another from it, without recursion."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from measurekit.expr import structure
from measurekit.expr.node import (
    CONSTANT,
    Expr,
    Primitive,
    Value,
    is_traced,
    lift,
    lower,
    shape_of,
    topological,
)


def walk(*values: Value) -> Iterator[Expr]:
    """Every node under `values`, once, arguments first."""
    return iter(topological([value for value in values if isinstance(value, Expr)]))


def rebuild(old: Expr, args: list[Value]) -> Value:
    """The node `old` with other arguments of the same shapes."""
    for new, arg in zip(args, old.args, strict=True):
        if new is not arg and (arg.op is not CONSTANT or isinstance(new, Expr)):
            break
    else:
        return old
    if old.op.elementwise:
        return Expr.apply(old.op, *args)
    if old.op is structure.GATHER:
        return structure.gather(args[0], old.attr)
    return structure.build(old.op, args, old.shape, old.attr)


def rewrite(
    value: Value, rule: Callable[[Expr, list[Value]], Value], enter: Callable[[Expr], bool] | None = None
) -> Value:
    """Rebuild from the leaves up. `rule(node, new_arguments)` gives a replacement, or None to keep it.

    Nodes that fail `enter` stay whole.
    """
    if not isinstance(value, Expr):
        return value
    done: dict[Expr, Value] = {}
    for old in topological([value], enter):
        if old.op is CONSTANT or enter is not None and not enter(old):
            done[old] = old
            continue
        args = [done[arg] for arg in old.args]
        new = rule(old, [lower(arg) for arg in args])
        done[old] = rebuild(old, args) if new is None else new
    return lower(done[value])


def substitute(value: Value, replacements: Mapping[Any, Value]) -> Value:
    """Replace variables by values of their shapes. In an elementwise expression any shape will do."""
    if not isinstance(value, Expr) or value.variables.isdisjoint(replacements):
        return value
    done = {old: lower(lift(new)) for old, new in replacements.items() if old in value.variables}
    replaced = frozenset(done)
    for old in topological([value], lambda old: not replaced.isdisjoint(old.variables)):
        if old.args and not replaced.isdisjoint(old.variables):
            done[old] = rebuild(old, list(map(done.get, old.args, old.args)))
    return lower(done[value])


def elements(value: Value, limit: int = 4096) -> list[Value]:
    """The entries of `value` in flat order, each spelt in scalars alone.

    Arrays of more than `limit` entries inside it, and matrix functions, stay whole and are indexed.
    """
    if not isinstance(value, Expr):
        return list(np.asarray(value).flat)
    if not value.args and not value.shape and value.variables:
        return [value]

    def opens(each: Expr) -> bool:
        known = each.op.elementwise or each.op in _BY_ELEMENT
        small = (each is value and bool(value.shape)) or all(
            arg.size <= limit or not arg.variables for arg in each.args
        )
        return bool(each.args) and known and small and (each.op is not structure.MATMUL or each.ndim == 2)

    done: dict[Expr, np.ndarray] = {}
    for each in topological([value], opens):
        if not each.variables:
            done[each] = np.asarray(each.attr)
            continue
        entries: Any
        if not opens(each):
            entries = (
                [structure.gather(each, np.asarray(i)) for i in range(each.size)] if each.shape else [each]
            )
        elif each.op.elementwise:
            columns = [
                done[arg].flat if arg.shape == each.shape else np.broadcast_to(done[arg], each.shape).flat
                for arg in each.args
            ]
            entries = [Expr.apply(each.op, *row) for row in zip(*columns, strict=True)]
        else:
            entries = _BY_ELEMENT[each.op](each, *[done[arg] for arg in each.args])
        done[each] = np.fromiter(entries, object, each.size).reshape(each.shape)
    return list(done[value].flat)


def assembled(entries: Sequence[Value], shape: tuple[int, ...] | None = None) -> Value:
    """The vector, or the array of `shape`, that has these `elements`."""
    are_scalars = len(entries) > 1 and not any(map(shape_of, entries))
    vector = structure.join(entries) if are_scalars and is_traced(*entries) else np.stack(entries)
    return vector if shape is None else np.reshape(vector, shape)[()]


def _reduced(at: Expr, rows: np.ndarray) -> list[Value]:
    return [functools.reduce(at.attr, row) for row in rows.reshape(-1, shape_of(rows)[-1])]


def _joined(at: Expr, *parts: np.ndarray) -> list[Value]:
    return [entry for part in parts for entry in part.flat]


def _gathered(at: Expr, source: np.ndarray) -> np.ndarray:
    return source.ravel()[at.attr.ravel()]


def _multiplied(at: Expr, left: np.ndarray, right: np.ndarray) -> Any:
    return (left.astype(object) @ right.astype(object)).flat


_BY_ELEMENT: dict[Primitive, Callable[..., Any]] = {
    structure.GATHER: _gathered,
    structure.JOIN: _joined,
    structure.REDUCE: _reduced,
    structure.MATMUL: _multiplied,
}
