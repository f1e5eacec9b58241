"""The log-likelihood of some rows, in statistics that merge with those of other rows."""

from __future__ import annotations

import collections
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.bayes.assignment import Group, row_log, support_conditions
from measurekit.bayes.row_squares import Forms, Squares, block_of
from measurekit.bayes.row_sums import is_separable, summed, terms_of
from measurekit.bayes.table import Table
from measurekit.errors import UnsupportedError
from measurekit.expr import (
    Expr,
    Value,
    Variable,
    elements,
    is_traced,
    lower,
    show,
    substitute,
    twin,
    variables_of,
)
from measurekit.expr import primitives as p
from measurekit.expr.structure import GATHER, MATMUL
from measurekit.numerics.least_squares import compressed, triangle_of

_MOST_TERMS = 2000


def not_reducible(reason: str) -> UnsupportedError:
    return UnsupportedError(
        f"Dask data must reduce to a few statistics of each chunk, and {reason}. Call .compute() on the data "
        "if they fit in memory, or use a model with sufficient statistics."
    )


@dataclass(frozen=True, eq=False)
class Totals:
    """The log-likelihood is `rest` plus the `blocks`, where each key of `limits` is at most its value."""

    variables: tuple[Variable, ...]
    rest: Value = 0.0
    blocks: list[Squares | Forms] = field(default_factory=list)
    limits: dict[Value, float] = field(default_factory=dict)

    @staticmethod
    def of(groups: list[Group], variables: tuple[Variable, ...]) -> Totals:
        parts = [_of_rows(table, _log_of(terms), variables) for table, terms in groups]
        for condition in support_conditions(groups):
            if not is_traced(condition):
                parts.append(Totals(variables, 0.0 if condition else -np.inf))
            elif condition.op is p.LESS_EQUAL and not condition.args[1].variables:
                parts.append(Totals(variables, limits={condition.args[0]: float(condition.args[1].attr)}))
            else:
                raise not_reducible("no one extreme row settles whether all lie in this model's support")
        return Totals.merged(parts)

    @staticmethod
    def merged(parts: Sequence[Totals], variables: tuple[Variable, ...] | None = None) -> Totals:
        """Variables are copied between processes, so each part's are matched to `variables` by place."""
        variables = parts[0].variables if variables is None else variables
        sums = []
        limits: dict[Value, float] = {}
        alike: dict[Any, list[Any]] = collections.defaultdict(list)
        for part in parts:
            own = functools.partial(_renamed, dict(zip(part.variables, variables, strict=True)))
            sums.append(m.polynomial(own(part.rest)))
            for side, bound in part.limits.items():
                limits[own(side)] = min(bound, limits.get(own(side), np.inf))
            for block in part.blocks:
                multiplier = own(block.multiplier)
                if isinstance(block, Forms):
                    alike[multiplier, tuple(map(own, block.offset)), own(block.matrix)].append(block)
                else:
                    for rows, coefficients in block.rows:
                        alike[multiplier, tuple(map(own, coefficients))].append(rows)
        if len(terms := m.add(sums)) + len(alike) > _MOST_TERMS:
            raise not_reducible(f"this model needs more than {_MOST_TERMS:,} of them")
        blocks = [_joined(key, each) for key, each in alike.items()]
        return Totals(variables, m.expression(terms), blocks, limits)

    @property
    def log(self) -> Value:
        return sum((block.total for block in self.blocks), self.rest)

    @property
    def conditions(self) -> list[Value]:
        return [side <= bound for side, bound in self.limits.items()]


def _log_of(terms: list[Any]) -> Value:
    return terms[0].log if len(terms) == 1 else row_log(terms)


def _renamed(names: dict[Variable, Variable], value: Value) -> Value:
    return m.tidy(substitute(value, names))


def _joined(key: tuple[Any, ...], parts: list[Any]) -> Squares | Forms:
    if isinstance(parts[0], Forms):
        counts, means = np.array([each.weight for each in parts]), np.array([each.mean for each in parts])
        between = compressed(means.__getitem__, counts, means.shape[1])
        scatter = triangle_of(np.vstack([between[1:], *[each.scatter for each in parts]]))
        return Forms(key[0], list(key[1]), key[2], counts.sum(), between[0] / np.sqrt(counts.sum()), scatter)
    # With the data's column last, the last row is the residual about the best fit.
    order = np.argsort([not is_traced(each) for each in key[1]], kind="stable")
    coefficients = [key[1][i] for i in order]
    return Squares(key[0], [(row, coefficients) for row in triangle_of(np.array(parts)[:, order])])


def _of_rows(table: Table, log: Value, variables: tuple[Variable, ...]) -> Totals:
    blocks, separable, tallies = [], {}, []
    for monomial, number in terms_of(table, log).items():
        if (block := block_of(table, monomial, number)) is not None:
            blocks.append(block)
        elif is_separable(table, monomial):
            separable[monomial] = number
        else:
            tallies.append(_tallied(table, monomial, number))
    total = summed(table, m.expression(separable))
    total = lower(total.args[1]) if is_traced(total) and total.op is twin else total
    return Totals(variables, m.expression(m.add([m.polynomial(total), *tallies])), blocks)


def _tallied(table: Table, monomial: m.Monomial, number: float) -> m.Polynomial:
    """A term that does not separate, at each of the few values of its counts, groups and covariates."""
    term = m.product([each for each in monomial if not table.is_data(each[0])], number)
    weights = table.weights(monomial)
    sources: dict[Expr, tuple[np.ndarray, Any]] = {}
    cells = np.zeros(len(weights), int)
    for variable in variables_of(term).intersection(table.columns):
        # A density's own rows are all distinct, however few this chunk has.
        if variable.name == "y" or (found := _levels(table.columns[variable])) is None:
            raise not_reducible(f"the term {show(term):.120} of this model ties each row to the parameters")
        values, codes = found
        sources[variable] = codes, values
        cells = np.unique(cells * len(values) + codes, return_inverse=True)[1]
        if cells.max() >= _MOST_TERMS:
            raise not_reducible(f"the term {show(term):.120} of this model differs between too many rows")
    firsts, sums = np.unique(cells, return_index=True)[1], np.bincount(cells, weights)
    return m.add(
        m.polynomial(
            total * substitute(term, {each: own[codes[row]] for each, (codes, own) in sources.items()})
        )
        for row, total in zip(firsts, sums, strict=True)
        if total
    )


def _levels(column: Value) -> tuple[Any, np.ndarray] | None:
    """The values that a column takes, and each row's place among them; None for one like `X @ beta`."""
    if not is_traced(column):
        values, places = np.unique(column, return_inverse=True)
        return values, places
    places = np.arange(column.size)
    while column.op is GATHER:
        places, column = column.attr.ravel()[places], column.args[0]
    return None if column.op is MATMUL or column.size > _MOST_TERMS else (elements(column), places)
