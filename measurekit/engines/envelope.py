"""An upper bound on an expression that is free of some of its nodes."""

from functools import cache
from typing import Any

import numpy as np

from measurekit.analysis.ranges import bounds
from measurekit.expr import Expr, Value, lower, walk
from measurekit.expr import primitives as p

STAIRS = (p.FLOOR, p.RINT, p.FLOOR_DIVIDE)


class _UnboundedError(Exception):
    """No rule bounds a node."""


def upper_envelope(value: Value, unwanted: list[Expr], box: Any) -> Value | None:
    """At least `value` throughout `box`, with none of the `unwanted` nodes. None if no bound is found."""
    affected = set(unwanted)
    for node in walk(value):
        if not affected.isdisjoint(node.args):
            affected.add(node)

    @cache
    def above(node: Expr) -> Value:
        op, args = node.op, node.args
        if node not in affected:
            return lower(node)
        if op is p.WHERE:
            return np.maximum(above(args[1]), above(args[2]))
        if op in (p.ADD, p.LOGADDEXP):
            return op(*map(above, args))
        if op is p.SUBTRACT and args[1] not in affected:
            return above(args[0]) - lower(args[1])
        if op in (p.LOG, p.LOG1P):
            return op(size(args[0]))
        if op is p.MULTIPLY:
            for factor, other in (args, args[::-1]):
                if factor not in affected and np.all(bounds(factor, box)[0] >= 0):
                    return lower(factor) * above(other)
        highest = bounds(node, box)[1]
        return highest if np.all(highest < np.inf) else size(node)

    @cache
    def size(node: Expr) -> Value:
        op, args = node.op, node.args
        if node not in affected:
            return abs(1.0 * lower(node))
        if np.all((largest := np.abs(bounds(node, box)).max(axis=0)) < np.inf):
            return 1.0 * largest
        if op in (p.ADD, p.SUBTRACT, p.MAXIMUM, p.MINIMUM, p.WHERE):
            return size(args[-2]) + size(args[-1])
        if op in (p.ABS, p.NEGATIVE, p.MULTIPLY):
            return abs(op(*map(size, args)))
        if op is p.DIVIDE and args[1] not in affected:
            return size(args[0]) / size(args[1])
        if op in STAIRS and affected.isdisjoint(args[1:]):
            return (size(args[0]) / size(args[1]) if args[1:] else size(args[0])) + 1
        raise _UnboundedError

    try:
        return above(value)
    except _UnboundedError:
        return None
