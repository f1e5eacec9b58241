"""Make each sum over many rows a single step, which is quick where its term is a function of one datum."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from measurekit._threads import cached_property
from measurekit.expr import primitives as p
from measurekit.expr.derivative import derivative
from measurekit.expr.forms import expand_stable
from measurekit.expr.node import CONSTANT, Expr, Primitive, Value, Variable, lift, lower, topological
from measurekit.expr.rewrite import rewrite, walk
from measurekit.expr.structure import REDUCE
from measurekit.numerics.kinks import Distances
from measurekit.numerics.row_rule import RowRule, Term, plain_sum

MANY_ROWS = 2049
_FEWEST_ENTRIES = 1 << 16
_MOST_POINTS = 2048
_MOST_TURNS = 8
_SMOOTH_WIDTH = 4.0
_ARITHMETIC = (p.ADD, p.SUBTRACT, p.MULTIPLY, p.NEGATIVE, p.WHERE, p.INDICATOR, p.AND, p.OR, p.NOT)
_CHOICES = (p.MAXIMUM, p.MINIMUM, p.LESS, p.LESS_EQUAL, p.EQUAL)

Compile = Callable[[list[Value], list[Variable]], Any]
"""`Program`, which itself calls this module."""


class _Rows:
    """Weights, and columns of which the first may determine the others."""

    def __init__(self, weights: np.ndarray, columns: list[np.ndarray]) -> None:
        self.weights, self.columns = weights, columns

    @cached_property
    def order(self) -> list[int] | None:
        """Of the columns, with one that rises first. None where they do not lie along a curve."""
        if len(self.columns) == 1:
            return [0]
        rises = [each[1:] > each[:-1] for each in self.columns]
        if any(np.count_nonzero(each[1:] != each[:-1]) > _MOST_TURNS for each in rises):
            return None
        order = sorted(range(len(rises)), key=lambda i: not rises[i].all())
        return order if rises[order[0]].all() else None

    @cached_property
    def _sorted(self) -> tuple[list[np.ndarray], np.ndarray]:
        columns, weights = [self.columns[i] for i in self.order or ()], self.weights
        if not np.all(columns[0][1:] > columns[0][:-1]):
            values, places = np.unique(columns[0], return_inverse=True)
            columns, weights = [values], np.bincount(places, weights)
        return columns, weights

    @cached_property
    def rule(self) -> RowRule:
        return RowRule.of(*self._sorted)

    @cached_property
    def distances(self) -> Distances | None:
        (column,), weights = self._sorted
        return Distances(column, weights) if np.isfinite(column).all() and np.all(weights > 0) else None


_ROWS: dict[tuple[int, ...], _Rows] = {}
"""By the serial numbers of their constants, for as long as those live."""


def _rows_of(weights: Expr, columns: list[Expr]) -> _Rows:
    key = tuple(each.serial for each in (weights, *columns))
    if (rows := _ROWS.get(key)) is None:
        arrays = [each.attr for each in columns]
        rows = _ROWS[key] = _Rows(np.broadcast_to(weights.attr, arrays[0].shape), arrays)
        for each in (weights, *columns):
            if each.shape:
                weakref.finalize(each, _ROWS.pop, key, None)
    return rows


def _inner_values(at: Expr) -> Iterator[tuple[Value, float]]:
    """What is near 0 wherever a step bends, with the width of that bend."""
    args = [lower(arg) for arg in at.args]
    if at.op in (*_CHOICES, p.LOGADDEXP):
        yield args[0] - args[1], _SMOOTH_WIDTH * (at.op is p.LOGADDEXP)
    elif at.op in (p.ABS, p.SIGN, p.CBRT):
        yield args[0], 0.0
    elif at.op not in _ARITHMETIC:
        edges = [args[0] - end for end in at.op.domain if np.isfinite(end)]
        edges += at.op.edges(*args)[:1] if at.op.edges else []
        yield from ((each, 0.0) for each in edges)
        if at.op is p.POWER:
            yield args[1] * np.log(np.abs(args[0])) if at.args[1].variables else 0.0, _SMOOTH_WIDTH
        elif not edges:
            yield from ((each, _SMOOTH_WIDTH) for each in args)


class _Sum:
    """The sum of `term` over the rows, as an elementwise function of the `shared` variables."""

    def __init__(
        self, rows: _Rows, term: Value, columns: list[Variable], shared: list[Variable], compile: Compile
    ) -> None:
        self._rows, self._term, self._columns, self._shared = rows, term, columns, shared
        self._compile = compile
        # Stairs and waves can turn anywhere, unseen.
        turns = any(each.op in (p.FLOOR, p.RINT) or each.op.period for each in walk(expand_stable(term)))
        self.is_quick = not turns and rows.order is not None
        # Sums over rows write a distance as abs(row + shift).
        is_gap = isinstance(term, Expr) and term.op is p.ABS and term.args[0].op is p.ADD
        self._is_distance = is_gap and len(columns) == 1 and {*term.args[0].args} == {*columns, *shared}
        self.primitive = Primitive("long sum", self._total, self._partials)

    @cached_property
    def _plain(self) -> Term:
        return Term(self._compile([self._term], self._columns + self._shared).run)

    @cached_property
    def _checked(self) -> Term:
        inner: dict[Expr, float] = {}
        for each in walk(expand_stable(self._term)):
            for value, width in _inner_values(each) if each.args else ():
                if not lift(value).variables.isdisjoint(self._columns):
                    inner[value] = min(width, inner.get(value, width))
        inputs = [self._columns[i] for i in self._rows.order or ()] + self._shared
        return Term(self._compile([self._term, *inner], inputs).run, list(inner.values()))

    def _total(self, *values: Any) -> np.ndarray:
        points = np.array(np.broadcast_arrays(*values), float)
        at, rows = points.reshape(len(values), -1), self._rows
        if not self.is_quick or at.shape[1] < 2 or at.shape[1] * len(rows.weights) < _FEWEST_ENTRIES:
            return plain_sum(self._plain, rows.columns, rows.weights, at).reshape(points.shape[1:])
        with np.errstate(all="ignore"):
            if self._is_distance and rows.distances:
                return rows.distances(-points[0])
            blocks = np.array_split(at, -(-at.shape[1] // _MOST_POINTS), axis=1)
            totals = [rows.rule.total(self._checked, each) for each in blocks]
        return np.concatenate(totals).reshape(points.shape[1:])

    def _partials(self, total: Value, *args: Value) -> tuple[Value, ...]:
        slopes = [derivative(self._term, each, numerically=True) for each in self._shared]
        sums = [_Sum(self._rows, each, self._columns, self._shared, self._compile) for each in slopes]
        return tuple(each.primitive(*args) for each in sums)


def _shortened(terms: Expr, compile: Compile, only_quick: bool) -> Value | None:
    weights = lift(1.0)
    if terms.op is p.MULTIPLY and terms.args[0].op is CONSTANT:
        weights, terms = terms.args
    nodes = topological([terms], lambda each: bool(each.shape))
    columns = [each for each in nodes if each.shape and each.op is CONSTANT]
    steps = [each for each in nodes if each.shape and each.op is not CONSTANT]
    if not (columns and steps) or any(
        not (each.args and each.op.elementwise) or each.op.is_routine for each in steps
    ):
        return None
    if any(each.shape != terms.shape or each.attr.dtype == bool for each in columns):
        return None
    shared = [each for each in nodes if each.variables and not each.shape]
    stand_ins = {each: Variable("x") for each in (*columns, *shared)}
    done = {each: new > 0 if each.op.boolean else new for each, new in stand_ins.items()}
    for each in steps:
        done[each] = each.op(*[done.get(arg, lower(arg)) for arg in each.args])
    variables, rows = list(stand_ins.values()), _rows_of(weights, columns)
    total = _Sum(rows, done[terms], variables[: len(columns)], variables[len(columns) :], compile)
    return total.primitive(*shared) if total.is_quick or not only_quick else None


def with_short_sums(value: Value, compile: Compile, only_quick: bool = False) -> Value:
    """The same function to within rounding, for evaluation alone: analysis cannot see into its sums.

    A sum that is not quick runs in blocks of its own, which leaves the others many points at a time.
    """

    if all(each.op is not REDUCE or each.args[0].size < MANY_ROWS for each in walk(value)):
        return value

    def rule(old: Expr, args: list[Value]) -> Value | None:
        is_sum = old.op is REDUCE and old.attr is np.add and not old.shape
        return _shortened(args[0], compile, only_quick) if is_sum and args[0].size >= MANY_ROWS else None

    return rewrite(value, rule)
