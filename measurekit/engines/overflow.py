"""Spellings of a value whose sign and logarithm survive overflow and underflow."""

from collections.abc import Callable

import numpy as np

from measurekit.expr import Expr, Primitive, Value, log_of, lower, rewrite, twin, walk
from measurekit.expr import primitives as p
from measurekit.expr.node import topological

_POSITIVE = (p.EXP, p.NDTR, p.EXPIT, p.COSH)
_STEEP = (*_POSITIVE, p.EXPM1, p.SINH, p.GAMMA)
_HIGH_POWER = 8
_TINY = 1e-290


def sign_of(value: Value, depth: int = 24) -> Value:
    """The sign of `value`, with products opened as `log_of` opens them."""
    if not isinstance(value, Expr):
        return np.sign(1.0 * value)
    op, args = value.op, [lower(arg) for arg in value.args]
    if op in _POSITIVE:
        return np.ones(value.shape)[()]
    if depth and op is p.WHERE:
        return np.where(args[0], sign_of(args[1], depth - 1), sign_of(args[2], depth - 1))
    if depth and op is p.POWER:
        return np.sign(sign_of(args[0], depth - 1) ** args[1])
    if depth and op in (p.NEGATIVE, p.ABS, p.MULTIPLY, p.DIVIDE):
        return np.sign(op(*[sign_of(arg, depth - 1) for arg in args]))
    return p.SIGN(value)


def log_size(value: Value) -> Value:
    """log|value|, which stays finite where a sum inside it overflows."""
    wide = widened(value)
    return log_of(value) if wide is value else twin(log_of(wide), log_of(value))


def widened(value: Value, high_power: float = _HIGH_POWER, is_log: bool = False) -> Value:
    """`value`, with sums and logarithms that `log_of` and `sign_of` can follow past the range of floats.

    If it `is_log`, nothing follows its outermost sum, which is left as it is.
    """
    outer = topological([value], _is_sum) if is_log else []
    spared = set(outer).difference(walk(*[each for each in outer if not _is_sum(each)]))
    steep: set[Expr] = set()

    def rule(old: Expr, args: list[Value]) -> Value:
        is_high_power = old.op is p.POWER and (
            isinstance(args[1], Expr) or np.any(np.abs(args[1]) > high_power)
        )
        if not (old.op in _STEEP or is_high_power or any(arg in steep for arg in old.args)):
            return None
        steep.add(old)
        if old.op not in _IN_LOGS or old in spared:
            return None
        kept: Value = old
        size = abs(old.args[0] if old.op is p.LOG else old)
        return np.where((size > _TINY) & (size < np.inf), kept, _IN_LOGS[old.op](*args))

    return rewrite(value, rule)


def _is_sum(node: Expr) -> bool:
    return node.op in (p.ADD, p.SUBTRACT)


def _sum(a: Value, b: Value) -> Value:
    log_a, log_b, sign_a, sign_b = log_of(a), log_of(b), sign_of(a), sign_of(b)
    gap = np.where(log_a == log_b, 0.0, -abs(log_a - log_b))
    log_size = np.maximum(log_a, log_b) + np.log1p(sign_a * sign_b * np.exp(gap))
    return p.SIGN(np.where(log_a < log_b, sign_b, sign_a)) * np.exp(log_size)


def _log(x: Value) -> Value:
    return np.where(sign_of(x) >= 0, log_of(x), np.nan)


_IN_LOGS: dict[Primitive, Callable[..., Value]] = {
    p.ADD: _sum,
    p.SUBTRACT: lambda a, b: _sum(a, -b),
    p.MAXIMUM: lambda a, b: np.where(a > b, a, b),
    p.MINIMUM: lambda a, b: np.where(a < b, a, b),
    p.EXPM1: lambda x: np.where(x > 1, np.exp(x), x),
    p.SINH: lambda x: np.where(abs(x) > 1, np.sign(x) * np.cosh(x), x),
    p.LOG: _log,
    p.LOG1P: lambda x: np.where(abs(x) < 0.5, x, _log(_sum(x, 1.0))),
}
