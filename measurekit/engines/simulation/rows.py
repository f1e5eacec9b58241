"""Spell a log-density so that its sums over rows of data take few passes."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from measurekit.expr import Expr, Primitive, Value, rewrite, stable, structure
from measurekit.expr import primitives as p
from measurekit.expr.entries import entries_at, some_places
from measurekit.numerics.special.row_totals import total_log_expit, total_log_ndtr, vector_log_expit

_MANY_ROWS = 32
DEAR_ROWS = 30_000
"""From here on, passes over the rows are most of the work."""
_SAMPLED_ROWS = 4096
_LOG_EXPIT = stable(vector_log_expit, special.log_expit)


def streamlined(log_density: Value) -> Value:
    """The same function, in which no row is worked out only to be dropped, or multiplied by 1."""
    return rewrite(log_density, _quicker)


def _quicker(old: Expr, args: list[Value]) -> Value:
    if old.op is p.LOG_EXPIT and old.shape:
        return _LOG_EXPIT(*args)
    if old.size < _MANY_ROWS:
        return None
    if old.op is structure.GATHER and old.size <= old.args[0].size:
        return entries_at(args[0], old.attr)
    if old.op in (p.MULTIPLY, p.ADD):
        for first, other in (args, args[::-1]):
            is_neutral = not isinstance(first, Expr) and np.all(first == (old.op is p.MULTIPLY))
            if is_neutral and np.shape(other) == old.shape:
                return other
    return None


def _run(total: Callable[[np.ndarray], np.ndarray], at: Expr, rows: np.ndarray) -> np.ndarray:
    return total(rows)


_TOTALS = {
    op: Primitive(total.__name__, partial(_run, total), elementwise=False)
    for op, total in ((_LOG_EXPIT, total_log_expit), (p.LOG_NDTR, total_log_ndtr))
}


def fused(log_density: Value) -> Value:
    """For weights alone: its totals of rows have no derivatives, and only absolute accuracy."""

    def rule(old: Expr, args: list[Value]) -> Value:
        if old.op is structure.REDUCE and old.attr is np.add and not old.shape:
            rows = args[0]
            if rows.op in _TOTALS and rows.size >= _MANY_ROWS:
                return structure.build(_TOTALS[rows.op], rows.args, ())
        return None

    return rewrite(log_density, rule)


def thinned(log_density: Value) -> Value:
    """A rough likeness, in which a sample of the rows stands for each dear sum."""

    def rule(old: Expr, args: list[Value]) -> Value:
        if old.op is structure.REDUCE and old.attr is np.add and not old.shape and args[0].size >= DEAR_ROWS:
            size = args[0].size
            return size / _SAMPLED_ROWS * np.sum(entries_at(args[0], some_places(size, _SAMPLED_ROWS)))
        return None

    return rewrite(log_density, rule)
