"""Rows of data as columns, so that one scalar expression stands for every row."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from measurekit._threads import cached_property
from measurekit.analysis import monomials as m
from measurekit.analysis.solve import affine_in
from measurekit.expr import (
    Expr,
    Program,
    Value,
    Variable,
    elements,
    implicit,
    is_traced,
    lower,
    substitute,
    variables_of,
    walk,
)
from measurekit.expr.node import topological
from measurekit.expr.structure import GATHER, gather, take


class Omission(NamedTuple):
    """Leave out the row `rows[index]`, for a traced `index`. A row of -1 leaves none out."""

    index: Value
    rows: np.ndarray


def _moves_entries_of_formula(node: Expr) -> bool:
    """A formula with fewer entries than the rows, as one for each group has, is cheaper left whole."""
    if node.op is not GATHER:
        return False
    (source,) = node.args
    return bool(source.args) and source.op.elementwise and source.size >= node.size


def _of_moved_entries(node: Expr) -> Value:
    """`f(a, b)[index]` as `f(a[index], b[index])`, so that its parameters and its data come apart."""
    (source,) = node.args
    args = [lower(arg) for arg in source.args]
    return source.op(
        *[gather(np.broadcast_to(arg, source.shape), node.attr) if np.shape(arg) else arg for arg in args]
    )


class Table:
    """Some rows. Each column is a scalar variable that stands for a vector, of numbers or traced."""

    def __init__(
        self, chosen: np.ndarray | slice, counts: np.ndarray, omission: Omission | None = None
    ) -> None:
        self.chosen, self.counts, self.omission = chosen, counts[chosen], omission
        self.columns: dict[Variable, Value] = {}

    @cached_property
    def counts_once(self) -> bool:
        is_repeated = self.counts.strides == (0,)
        return bool((self.counts[0] if is_repeated else self.counts.max()) == 1)

    def column(self, values: Value, name: str = "row") -> Variable:
        """A column, from values for all the rows of the data."""
        return self.add(values[self.chosen], name)

    def add(self, values: Value, name: str = "row") -> Variable:
        lo, hi = (-np.inf, np.inf) if is_traced(values) else (values.min(), values.max())
        variable = Variable(name, (), float(lo), float(hi))
        self.columns[variable] = values
        return variable

    def by_row(self, value: Value) -> Value:
        """A value with one entry for each row of the data, or one for all, as a scalar of the columns."""
        if isinstance(value, float):
            return np.float64(value)
        if not np.shape(value):
            return elements(value)[0]
        if not is_traced(value):
            return self.column(1.0 * value)
        done: dict[Expr, Value] = {}
        for node in topological([value], lambda node: bool(node.shape) and node.op.elementwise):
            if node.size == 1 or node.op is GATHER and not np.ptp(node.attr):
                done[node] = elements(np.ravel(lower(node))[0] if node.shape else lower(node))[0]
            elif node.args and node.op.elementwise:
                done[node] = node.op(*[done[arg] for arg in node.args])
            elif _moves_entries_of_formula(node):
                done[node] = self.by_row(_of_moved_entries(node))
            else:
                done[node] = self.column(lower(node))
        return done[value]

    def evaluate(self, values: list[Value]) -> list[np.ndarray]:
        """Expressions of the numeric columns alone, at every row."""
        computed = [each for each in values if is_traced(each) and each not in self.columns]
        used = [each for each in self.columns if each in variables_of(*computed)]
        results = Program(computed, used)(*[self.columns[each] for each in used]) if computed else []
        found = self.columns | dict(zip(computed, results, strict=True))
        columns = [found[each] if is_traced(each) else each for each in values]
        shape = self.counts.shape
        return [each if np.shape(each) == shape else np.broadcast_to(each, shape) for each in columns]

    def weights(self, monomial: m.Monomial) -> np.ndarray:
        """Each row's count, times the factors of a term that are data alone."""
        if not (factors := [each for each in monomial if self.is_data(each[0])]):
            return self.counts
        (values,) = self.evaluate([m.product(factors)])
        return values if self.counts_once else self.counts * values

    def is_data(self, value: Value) -> bool:
        return all(each in self.columns and not is_traced(self.columns[each]) for each in variables_of(value))

    def is_shared(self, value: Value) -> bool:
        return variables_of(value).isdisjoint(self.columns)

    def spread(self, value: Value, rows: np.ndarray | slice = slice(None)) -> Value:
        """A scalar of the columns as a vector over some rows."""
        columns = {each: values[rows] for each, values in self.columns.items() if each in variables_of(value)}
        if all(node.op.elementwise or self.is_shared(node) for node in walk(value)):
            return substitute(value, columns)
        variables = list(value.variables)
        return implicit(
            "row", Program([value], variables).first, *[columns.get(each, each) for each in variables]
        )

    def counted_sum(self, values: np.ndarray) -> float:
        """Over all the rows, whatever is to be left out."""
        return float(np.sum(values if self.counts_once else values * self.counts))

    def total(self, values: np.ndarray) -> Value:
        """The sum of a statistic."""
        terms = values if self.counts_once else values * self.counts
        whole = terms.sum()
        if self.omission is None:
            # Orthogonal statistics leave only rounding, which would hide that a sum of squares is positive.
            is_small = abs(whole) < -2e-14 * len(terms) * terms.min()
            is_noise = is_small and abs(whole) < 1e-14 * np.sum(np.abs(terms)) < np.inf
            return 0.0 if is_noise else whole
        index, rows = self.omission
        # Subtracting would lose the rest beside a dominant row, so that one's sum is made afresh.
        top = np.argmax(np.where(np.isnan(terms), np.inf, np.abs(terms)))
        own = np.where((rows < 0) | ~np.isfinite(terms[rows]), 0.0, terms[rows])
        sums = np.where(rows == top, np.sum(np.delete(terms, top)), whole - own)
        return take(sums, index) if np.ptp(sums) else sums[0]

    def least(self, values: np.ndarray) -> Value:
        # Unlike `argmin`, this does not copy a read-only array.
        lowest = np.argmax((values == values.min()) | np.isnan(values))
        if self.omission is None or not np.any(left_out := self.omission.rows == lowest):
            return values[lowest]
        second = min(np.min(part, initial=np.inf) for part in (values[:lowest], values[lowest + 1 :]))
        return np.where(self.omission.index == np.argmax(left_out), second, values[lowest])

    def unless_omitted(self, vector: Value, instead: Value, rows: np.ndarray | slice = slice(None)) -> Value:
        if self.omission is None:
            return vector
        index, left_out = self.omission
        return np.where(np.arange(len(self.counts))[rows] == take(left_out, index), instead, vector)

    def all_hold(self, low: Value, high: Value) -> Value:
        """The condition that `low <= high` in every row, through the extreme row where that suffices."""
        gap = m.polynomial(high - low)
        own = {term: number for term, number in gap.items() if not self.is_shared(m.product(term))}
        shared = m.expression({term: number for term, number in gap.items() if term not in own})
        if self.is_data(m.expression(own)):
            return -shared <= self.least(self.evaluate([m.expression(own)])[0])
        for variable in variables_of(low, high).difference(self.columns):
            line = affine_in(high - low, variable)
            if line is not None and self.is_data(line[0]) and self.is_data(line[1]):
                intercept, slope = self.evaluate(list(line))
                if np.all(slope > 0) or np.all(slope < 0):
                    return -np.sign(slope[0]) * variable <= self.least(intercept / np.abs(slope))
        return np.all(self.unless_omitted(self.spread(low <= high), True))
