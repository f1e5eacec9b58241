"""Tell from its spelling that a function has no pole and no narrow feature, and how fast it grows."""

from typing import Any, NamedTuple

import numpy as np

from measurekit.expr import Expr, Value, Variable, lift, structure
from measurekit.expr import primitives as p
from measurekit.expr.node import topological

_STEEPEST = 8.0


class _Orders(NamedTuple):
    """Each entry is O(|x|**low) at 0 and O(|x|**high) at infinity.

    The `sign` is NaN unless the entry is a sum of terms of one sign. Then the orders are exact.
    """

    low: Any
    high: Any
    sign: Any


def growth(
    value: Value, variable: Variable, is_positive: bool, known: dict[Expr, Any] | None = None
) -> float | None:
    """A power of |x| that bounds `value` far out, if that is bounded near 0 and made of low powers and waves.

    Only sums of terms of one sign may divide or have roots taken, so it changes slowly with log|x|.
    `known` carries the orders of nodes from one call for this variable to the next.
    """
    root = lift(value)
    done: dict[Expr, _Orders] = {} if known is None else known
    done[variable] = _Orders(1.0, 1.0, 1.0 if is_positive else np.nan)
    for node in topological([root], lambda node: node not in done):
        if node not in done:
            found = _step(node, [done[arg] for arg in node.args]) if node.variables else _constant(node.attr)
            if found is None:
                return None
            done[node] = found
    low, high, _ = done[root]
    return float(np.max(high)) if np.all(low >= 0) else None


def _constant(value: Any) -> _Orders | None:
    if not value.ndim and 0 < abs(value) < np.inf:
        return _Orders(0.0, 0.0, 1.0 if value > 0 else -1.0)
    low = np.where(value == 0, np.inf, 0.0)
    return _Orders(low, -low, np.sign(value * 1.0)) if np.isfinite(value).all() else None


def _step(node: Expr, args: list[_Orders]) -> _Orders | None:
    op = node.op
    if op in (p.ADD, p.SUBTRACT):
        a, b = args
        other = b.sign if op is p.ADD else -b.sign
        sign = np.where(a.sign * other >= 0, np.sign(a.sign + other), np.nan)
        return _Orders(np.minimum(a.low, b.low), np.maximum(a.high, b.high), sign)
    if op is p.NEGATIVE:
        return args[0]._replace(sign=-args[0].sign)
    if op is p.MULTIPLY:
        return _product(*args)
    if op is p.DIVIDE:
        inverse = _power(args[1], -1.0)
        return inverse and _product(args[0], inverse)
    if op is p.POWER and not (node.args[1].variables or node.args[1].shape):
        return _power(args[0], float(node.args[1].attr))
    if op in (p.SIN, p.COS) and np.all(args[0].low >= 0):
        # A fast wave is fast everywhere, so it cannot hide between nodes.
        return _Orders(0.0, 0.0, np.nan)
    if op is structure.MATMUL:
        return _product(_pooled(args[:1]), _pooled(args[1:]))
    is_linear = op in (structure.GATHER, structure.JOIN) or op is structure.REDUCE and node.attr is np.add
    return _pooled(args) if is_linear else None


def _product(a: _Orders, b: _Orders) -> _Orders | None:
    return _gentle(_Orders(a.low + b.low, a.high + b.high, a.sign * b.sign))


def _power(base: _Orders, exponent: float) -> _Orders | None:
    is_whole = exponent.is_integer()
    is_definite = np.all((np.abs(base.sign) if is_whole else base.sign) == 1)
    if not (is_definite or is_whole and exponent > 0) or abs(exponent) > _STEEPEST:
        return None
    return _gentle(_Orders(base.low * exponent, base.high * exponent, base.sign**exponent))


def _gentle(orders: _Orders) -> _Orders | None:
    if isinstance(orders.low, float) and isinstance(orders.high, float):
        return None if _STEEPEST < max(abs(orders.low), abs(orders.high)) < np.inf else orders
    steepness = np.maximum(np.abs(orders.low), np.abs(orders.high))
    return None if ((steepness > _STEEPEST) & (steepness < np.inf)).any() else orders


def _pooled(args: list[_Orders]) -> _Orders:
    return _Orders(min(np.min(each.low) for each in args), max(np.max(each.high) for each in args), np.nan)
