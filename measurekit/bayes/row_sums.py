"""Sum a log-density over rows, through sufficient statistics as far as it has them."""

from __future__ import annotations

import functools

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.analysis.matrices import form_parts
from measurekit.analysis.steadying import large_shapes, steadied
from measurekit.bayes.row_squares import block_of, linear_total
from measurekit.bayes.table import Table
from measurekit.errors import InvalidDataError, UnsupportedError
from measurekit.expr import (
    Expr,
    Value,
    elements,
    is_traced,
    twin,
    walk,
)
from measurekit.expr.entries import merged
from measurekit.expr.structure import GATHER, JOIN, REDUCE

_MOST_EXACT_ROWS = 256
_MOST_SPELT_ROWS = 4096
_MOST_SUMMANDS = 16
_HUGE = 1e3

Separated = dict[m.Monomial, m.Polynomial]
"""For each statistic of a row, its coefficient."""


def summed(table: Table, log: Value) -> Value:
    """The sum over the rows of a scalar of the columns and the parameters."""
    separated: Separated = {}
    total: Value = 0.0
    for monomial, number in terms_of(table, log).items():
        if (parts := _separated(table, {monomial: number})) is None:
            block = block_of(table, monomial, number)
            total = total + (_remainder(table, monomial, number) if block is None else block.total)
        else:
            _gather(separated, parts)
    largest = 0.0
    for coefficient, values in zip(separated.values(), _statistics(table, list(separated)), strict=True):
        statistic = table.total(values)
        if not is_traced(statistic):
            largest = max(largest, abs(statistic))
            if np.isnan(statistic) or np.isinf(statistic) and not coefficient.keys() <= {()}:
                raise InvalidDataError(
                    "Some data sit on an edge of the support where the density is 0 or infinite depending on "
                    "the parameters. Give the model an atom there, or drop those rows."
                )
        if is_traced(statistic) or statistic:
            total = total + statistic * m.expression(coefficient)
    # The stable form is kept where it is cheap, and where huge counts would cancel without it.
    worthwhile = len(table.counts) <= _MOST_EXACT_ROWS or _HUGE * np.sum(table.counts) < largest < np.inf
    # Differences of log-gammas cancel far out, and the rows are summed at each point anyway.
    worthwhile |= bool(large_shapes(total)) and any(node.op is REDUCE for node in walk(total))
    if worthwhile and table.omission is None and any(node.op.textbook for node in walk(log)):
        terms, counts = merged(table.spread(log), table.counts)
        return twin(np.sum(counts * terms), total)
    return total


def sufficient(table: Table, log: Value) -> tuple[list[tuple[Value, Value]], bool]:
    """The statistics of a row that `summed` uses, each with its total, and whether they cover every term."""
    found = [_separated(table, dict([term])) for term in terms_of(table, log).items()]
    separated: Separated = {}
    for parts in filter(None, found):
        _gather(separated, parts)
    rows = [row for row, coefficient in separated.items() if row and coefficient.keys() - {()}]
    totals = map(table.total, _statistics(table, rows))
    return list(zip(map(m.product, rows), totals, strict=True)), None not in found


def is_separable(table: Table, monomial: m.Monomial) -> bool:
    return _separated(table, {monomial: 1.0}) is not None


def terms_of(table: Table, log: Value) -> m.Polynomial:
    terms = m.polynomial(log, functools.partial(_spelling, table))
    return steadied(terms, table.is_data, lambda node: not table.is_shared(node))


def _spelling(table: Table, node: Expr) -> Value:
    """The textbook form in scalars, but for the forms of a matrix, which are summed whole."""
    if table.is_data(node) or form_parts(node):
        return node
    other = m.textbook(node)
    return elements(node)[0] if other is node and not table.is_shared(node) else other


def _statistics(table: Table, monomials: list[m.Monomial]) -> list[np.ndarray]:
    """Their values at every row. As in `k * log(exposure)`, a zero factor outweighs an infinite one."""
    found = table.evaluate([m.product(each) for each in monomials])
    for place, monomial in enumerate(monomials):
        if len(monomial) > 1 and np.isnan(np.sum(found[place])):
            factors = table.evaluate([m.product([each]) for each in monomial])
            found[place] = np.where(np.any(np.equal(factors, 0), axis=0), 0.0, found[place])
    return found


def _separated(table: Table, terms: m.Polynomial) -> Separated | None:
    found: Separated = {}
    for monomial, number in terms.items():
        shared = tuple(each for each in monomial if table.is_shared(each[0]))
        own = tuple(each for each in monomial if not table.is_shared(each[0]))
        mixed = [each for each in own if not table.is_data(each[0])]
        if not mixed:
            _gather(found, {own: {shared: number}})
            continue
        node, power = mixed[0]
        summands = _separated(table, m.polynomial(node)) if m.is_power_of_sum(node, power) else None
        if summands is None or len(summands) > _MOST_SUMMANDS:
            return None
        opened = (
            _orthogonal(table, summands)
            if power > 1
            else m.add(m.multiply({row: 1.0}, each) for row, each in summands.items())
        )
        rest = {tuple(each for each in monomial if each[0] is not node): number}
        if (parts := _separated(table, functools.reduce(m.multiply, [opened] * int(power), rest))) is None:
            return None
        _gather(found, parts)
    return found


def _orthogonal(table: Table, summands: Separated) -> m.Polynomial:
    """The sum in centred, orthogonal statistics (Gram-Schmidt, twice), so that its powers lose no digits."""
    rows = [row for row in summands if row]
    basis: list[tuple[Value, Value, float]] = [(1.0, 1.0, float(np.sum(table.counts)))]
    coefficients = [summands.get((), {})]
    for row, values in zip(rows, table.evaluate([m.product(row) for row in rows]), strict=True):
        if not 1e-140 < (max(values.max(), -values.min()) or 1.0) < 1e140 and np.isfinite(values).all():
            raise UnsupportedError(
                "The squares of these data are past the range of floats. Change their units."
            )
        for place, (_, direction, size) in 2 * list(enumerate(basis)):
            share = table.counted_sum(values * direction if place else values) / size if size else 0.0
            values = values - share * direction
            coefficients[place] = m.add([coefficients[place], m.multiply(m.constant(share), summands[row])])
        basis.append((table.add(values), values, table.counted_sum(values**2)))
        coefficients.append(summands[row])
    return m.add(
        m.multiply(m.factor(variable), m.factor(m.expression(coefficient)))
        for (variable, _, size), coefficient in zip(basis, coefficients, strict=True)
        if size
    )


def _remainder(table: Table, monomial: m.Monomial, number: float) -> Value:
    """A term that does not separate, summed over the rows where its data factor is not zero."""
    shared = m.product([each for each in monomial if table.is_shared(each[0])], number)
    own = [each for each in monomial if not table.is_shared(each[0])]
    weights = table.weights(monomial)
    rows = np.flatnonzero(weights) if not weights.all() else slice(None)
    if not weights.any():
        return 0.0
    term = m.product([each for each in own if not table.is_data(each[0])])
    is_column = term in table.columns and table.omission is None
    if is_column and (total := linear_total(table.columns[term], weights)) is not None:
        return shared * total
    every = table.unless_omitted(table.spread(term, rows), 0.0, rows)
    terms, totals = merged(every, weights[rows])
    summed = np.sum(
        terms if terms is every and weights is table.counts and table.counts_once else totals * terms
    )
    # Entries of a vector parameter, looked up by row, are statistics once they are spelt out.
    sources = [table.columns[each] for each in term.variables if each in table.columns]
    looked_up = all(
        is_traced(each) and (each.args[0] if each.op is GATHER else each).op is JOIN for each in sources
    )
    return shared * (elements(summed, _MOST_SPELT_ROWS)[0] if looked_up else summed)


def _gather(total: Separated, parts: Separated) -> None:
    for row, coefficient in parts.items():
        total[row] = m.add([total.get(row, {}), coefficient])
