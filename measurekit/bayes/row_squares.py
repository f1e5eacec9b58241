"""Sum terms, squares and quadratic forms over rows, where they are linear in the parameters."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.analysis.matrices import form, form_parts, trace
from measurekit.bayes.table import Table
from measurekit.expr import Expr, Value, assembled, elements, is_traced, lower
from measurekit.expr.structure import GATHER, MATMUL
from measurekit.numerics.least_squares import compressed, triangle_of

_MOST_COEFFICIENTS = 1000


class Design(NamedTuple):
    """The vector `matrix[places] @ coefficients` or, with no matrix, `coefficients[places]`."""

    coefficients: list[Value]
    matrix: np.ndarray | None
    places: np.ndarray

    def rows_at(self, rows: np.ndarray) -> np.ndarray:
        if self.matrix is None:
            return 1.0 * (self.places[rows, None] == np.arange(len(self.coefficients)))
        return self.matrix[self.places[rows]]


class Squares(NamedTuple):
    """`multiplier` times the sum of the squares of each row's product with its coefficients."""

    multiplier: Value
    rows: list[tuple[np.ndarray, list[Value]]]

    @property
    def total(self) -> Value:
        sums = [sum(x * each for x, each in zip(*row, strict=True) if x) for row in self.rows]
        return sum(self.multiplier * each**2 for each in sums)


class Forms(NamedTuple):
    """`multiplier` times the sum over rows of the form of `offset + row` in the inverse of `matrix`."""

    multiplier: Value
    offset: list[Value]
    matrix: Value
    weight: float
    mean: np.ndarray
    scatter: np.ndarray
    """A factor of the scatter about the mean row."""

    @property
    def total(self) -> Value:
        at_mean = self.weight * form(assembled(self.offset) + self.mean, self.matrix)
        about = trace(np.linalg.inv(self.matrix), self.scatter.T @ self.scatter)
        return self.multiplier * at_mean + self.multiplier * about


def _design(vector: Expr) -> Design | None:
    """Of a traced array in flat order, such as `X @ beta` or `theta[group]`."""
    if vector.op is GATHER:
        inner = _design(vector.args[0])
        return inner and inner._replace(places=inner.places[vector.attr.ravel()])
    if vector.op is MATMUL and vector.ndim == 2:
        left, right = map(lower, vector.args)
        if not is_traced(left) and right.shape[1] == 1:
            return Design(elements(right), left, np.arange(len(left)))
        if not is_traced(right) and left.shape[0] == 1:
            return Design(elements(left), right.T, np.arange(right.shape[1]))
    if vector.size > _MOST_COEFFICIENTS or vector.op.elementwise and len(vector.variables) < vector.size:
        return None
    return Design(elements(vector), None, np.arange(vector.size))


def linear_total(column: Expr, weights: np.ndarray) -> Value | None:
    """The weighted sum of a column such as `X @ beta`, through the totals of the columns of X."""
    design = _design(column)
    # Quadrature, which takes up to three, needs the smaller rounding of a sum row by row.
    if design is None or design.matrix is None or len(design.coefficients) <= 3:
        return None
    totals = np.bincount(design.places, weights, len(design.matrix)) @ design.matrix
    return np.sum(totals * assembled(design.coefficients))


def block_of(table: Table, monomial: m.Monomial, number: float) -> Squares | Forms | None:
    """The sum over the rows of one term, if that is a weighted square or quadratic form."""
    shared = m.product([each for each in monomial if table.is_shared(each[0])], number)
    own = [each for each in monomial if not table.is_shared(each[0])]
    mixed = [each for each in own if not table.is_data(each[0])]
    if table.omission is not None or len(mixed) != 1:
        return None
    node, power = mixed[0]
    if not (power == 2 or power == 1 and form_parts(node)):
        return None
    weights = table.weights(monomial)
    if not (np.all(weights >= 0) and 0 < np.sum(weights) < np.inf):
        return None
    if power == 2:
        rows = _squares(table, node, weights)
        return None if rows is None else Squares(shared, rows)
    return _forms(table, node, weights, shared)


def _squares(
    table: Table, residual: Expr, weights: np.ndarray
) -> list[tuple[np.ndarray, list[Value]]] | None:
    designs, multipliers = [], []
    for monomial, number in m.multiplied_through(residual).items():
        shared = m.product([each for each in monomial if table.is_shared(each[0])], number)
        own = [each for each in monomial if not table.is_shared(each[0])]
        design: Design | None = Design([1.0], np.ones((1, 1)), np.broadcast_to(0, len(weights)))
        if mixed := [each for each in own if not table.is_data(each[0])]:
            is_column = len(mixed) == 1 and mixed[0][1] == 1 and mixed[0][0] in table.columns
            design = _design(table.columns[mixed[0][0]]) if is_column else None  # type: ignore[index]
        if design is None:
            return None
        designs.append(design._replace(coefficients=[shared * each for each in design.coefficients]))
        multipliers.append(m.product([each for each in own if table.is_data(each[0])]))
    columns = table.evaluate(multipliers)
    place = max(range(len(designs)), key=lambda i: (designs[i].matrix is None) * len(designs[i].coefficients))
    if designs[place].matrix is None:
        rows = _by_group(designs.pop(place), columns.pop(place), designs, columns, weights)
    else:
        matrix = _compressed(designs, columns, weights, np.arange(len(weights)))
        rows = [(row, _coefficients(designs)) for row in matrix]
    return rows if all(np.isfinite(row).all() for row, _ in rows) else None


def _coefficients(designs: list[Design]) -> list[Value]:
    return [each for design in designs for each in design.coefficients]


def _compressed(
    designs: list[Design], columns: list[np.ndarray], weights: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    def rows_at(chunk: slice) -> np.ndarray:
        pairs = zip(designs, columns, strict=True)
        return np.hstack([each.rows_at(rows[chunk]) * column[rows[chunk], None] for each, column in pairs])

    return compressed(rows_at, weights[rows], len(_coefficients(designs)))


def _by_group(
    groups: Design, column: np.ndarray, designs: list[Design], columns: list[np.ndarray], weights: np.ndarray
) -> list[tuple[np.ndarray, list[Value]]]:
    """Rows with their coefficients. No square mixes two groups, which stay independent given the rest."""
    order = np.argsort(groups.places, kind="stable")
    ends = np.searchsorted(groups.places[order], np.arange(1, len(groups.coefficients)))
    shared, found, pooled = _coefficients(designs), [], []
    for coefficient, rows in zip(groups.coefficients, np.split(order, ends), strict=True):
        if np.any(weights[rows]):
            own = Design([coefficient], np.ones((len(groups.coefficients), 1)), groups.places)
            matrix = _compressed([own, *designs], [column, *columns], weights, rows)
            found += [(row, [coefficient, *shared]) for row in matrix if row[0]]
            pooled += [row[1:] for row in matrix if not row[0]]
    return found + [(row, shared) for row in (triangle_of(np.array(pooled)) if pooled and shared else ())]


def _forms(table: Table, node: Expr, weights: np.ndarray, multiplier: Value) -> Forms | None:
    parts = form_parts(node)
    if parts is None or not table.is_shared(parts[1]):
        return None
    data, shared = [], []
    for entry in elements(parts[0]):
        terms = m.polynomial(entry)
        own = {term: number for term, number in terms.items() if not table.is_shared(m.product(term))}
        data.append(m.expression(own))
        shared.append(m.expression({term: number for term, number in terms.items() if term not in own}))
    if not all(map(table.is_data, data)):
        return None
    rows = np.column_stack(table.evaluate(data))
    statistics, count = compressed(rows.__getitem__, weights, len(data)), np.sum(weights)
    return Forms(multiplier, shared, parts[1], count, statistics[0] / np.sqrt(count), statistics[1:])
