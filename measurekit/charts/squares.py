"""Read a log-density as weighted sums of squares that are linear in some of its variables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.analysis.kernel import surely
from measurekit.charts.chart import Chart, Factor
from measurekit.expr import Variable, variables_of


class Square(NamedTuple):
    """The term `-abs(number) * weight * residual**2`, with a positive weight."""

    weight: m.Monomial
    number: float
    residual: m.Polynomial
    variables: frozenset[Variable]


class Squares(NamedTuple):
    """`free` variables enter `squares` alone, and linearly. `others` are the remaining terms."""

    free: list[Variable]
    squares: list[Square]
    others: list[Factor]


def column_of(variable: Variable) -> m.Monomial:
    return ((variable, 1.0),)


def free_variables(chart: Chart, keep: frozenset[Variable]) -> set[Variable]:
    bound = keep | variables_of(*chart.constraints)
    return {each for each in chart.continuous if each.lo == -np.inf and each.hi == np.inf} - bound


def squares_of(chart: Chart, keep: frozenset[Variable], fewest: int) -> Squares:
    """Nothing is read unless at least `fewest` variables range over the whole line."""
    free = free_variables(chart, keep)
    squares, others, spoilt = [], [], set[Variable]()
    for factor in chart.factors if len(free) >= fewest else ():
        if free.isdisjoint(variables_of(factor.log)):
            others.append(factor)
            continue
        for monomial, number in terms_of(factor, free):
            square = _square(monomial, number, free)
            if square is None:
                others.append(Factor(m.product(monomial, number)))
                spoilt |= variables_of(*[node for node, _ in monomial])
                continue
            squares.append(square)
            bent = [term for term in square.residual if not _is_variable(term)]
            spoilt |= variables_of(*[node for term in (square.weight, *bent) for node, _ in term])
    return Squares([each for each in chart.variables if each in free and each not in spoilt], squares, others)


def _is_variable(term: m.Monomial) -> bool:
    return len(term) == 1 and term[0][1] == 1 and isinstance(term[0][0], Variable)


def terms_of(factor: Factor, free: set[Variable]) -> Iterator[tuple[m.Monomial, float]]:
    """With a weight multiplied into a sum of squares."""
    pending = list(m.polynomial(factor.log, m.textbook).items())
    while pending:
        monomial, number = pending.pop()
        own = [(node, power) for node, power in monomial if not free.isdisjoint(node.variables)]
        if len(own) == 1 and own[0][1] == 1 and m.is_power_of_sum(*own[0]):
            rest = {tuple(each for each in monomial if each[0] is not own[0][0]): number}
            pending += m.multiply(rest, m.polynomial(own[0][0], m.textbook)).items()
        else:
            yield monomial, number


def _square(monomial: m.Monomial, number: float, free: set[Variable]) -> Square | None:
    found = [node for node, power in monomial if power == 2 and not free.isdisjoint(node.variables)]
    if len(found) != 1 or number >= 0:
        return None
    weight = tuple(each for each in monomial if each[0] is not found[0])
    if not surely(m.product(weight) > 0):
        return None
    return Square(weight, -number, m.polynomial(found[0]), found[0].variables)


def by_weights(found: Squares) -> list[list[Variable]]:
    """The free variables in classes that meet the same weights. Those with fewer weights come first."""
    met: dict[Variable, set[m.Monomial]] = defaultdict(set)
    for square in found.squares:
        for variable in square.variables:
            met[variable].add(square.weight)
    classes: dict[frozenset[m.Monomial], list[Variable]] = defaultdict(list)
    for variable in found.free:
        classes[frozenset(met[variable])].append(variable)
    order = sorted(classes, key=lambda weights: (len(weights), -len(classes[weights])))
    return [classes[weights] for weights in order if weights]


def matrices_of(
    squares: list[Square], block: list[Variable]
) -> tuple[list[m.Monomial], dict[m.Monomial, np.ndarray]]:
    """The columns that are not the block's, and for each weight its rows over the block's and then those."""
    own = [column_of(each) for each in block]
    terms = dict.fromkeys([*own, *[term for each in squares for term in each.residual if term], ()])
    place = {term: i for i, term in enumerate(terms)}
    rows = defaultdict(list)
    for square in squares:
        row = np.zeros(len(place))
        row[[place[term] for term in square.residual]] = list(square.residual.values())
        rows[square.weight].append(np.sqrt(square.number) * row)
    return list(terms)[len(own) :], {weight: np.array(each) for weight, each in rows.items()}
