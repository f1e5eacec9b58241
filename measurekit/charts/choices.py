"""The law of a finite choice whose chances are parameters: the chance of each value is a mean."""

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.charts.chart import Chart, Conditional, Factor
from measurekit.charts.elimination import reduced
from measurekit.charts.known_laws import known_law
from measurekit.charts.settling import count_of, values_of
from measurekit.charts.solution import mass
from measurekit.charts.variable_laws import atoms_on_grid
from measurekit.charts.vectors import Block
from measurekit.expr import Expr, Value, Variable, elements, is_traced, substitute, variables_of, walk
from measurekit.expr import primitives as p
from measurekit.expr.structure import TAKE
from measurekit.pieces.law import formula
from measurekit.pieces.piece import Piece
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import Weight

_MOST_CHOICES = 4096
_LEAST_REST = 1e-5

Means = dict[Expr, tuple[Value, float]]


def choice_law(chart: Chart, value: Value) -> list[Piece] | None:
    """Where `value` is a function of one choice, and each chance is linear in independent named laws.

    Summing the choice out first would leave a sum of shares, which is no known kernel.
    """
    own = chart.own(value)
    if len(own) != 1 or count_of(own[0]) > _MOST_CHOICES or not chart.continuous:
        return None
    (k,) = own
    if (found := _detached(chart, k)) is None or not (count_of(k) == 2 or _has_table(found[0].log)):
        return None
    factor, rest = found
    means, chances = _means_in(rest), []
    for log in _entries(factor.log, k):
        if (chance := _mean_of_exp(log, means)) is None:
            return None
        chances.append(chance)
    return atoms_on_grid({k: values_of(k)}, Weight(*np.transpose(chances)) * mass(rest), value)


def chosen_mass(chart: Chart, value: Value) -> Weight | None:
    """The chart's mass, where `value` is drawn last, from a law whose own mass is such a chance.

    As a mean it keeps the digits that a ratio of two evidences loses for many rows.
    """
    found = _detached(chart, value) if isinstance(value, Variable) and len(chart.variables) > 1 else None
    if found is None or (conditional := found[0].conditional) is None or conditional.point is not value:
        return None
    if not is_traced(conditional.law.weight.log):
        return None
    law, rest = known_law([found[0]], []), found[1]
    if law is None or law.total.error or not is_traced(law.total.log) or reduced(rest).chart.variables:
        return None
    chance = _mean_of_exp(law.total.log, _means_in(rest))
    return None if chance is None else mass(rest) * Weight(*chance)


def _detached(chart: Chart, variable: Variable) -> tuple[Factor, Chart] | None:
    """The one factor that uses a variable, and the chart without the two."""
    factors = [each for each in chart.factors if variable in variables_of(each.log)]
    if len(factors) != 1 or variable in variables_of(*chart.constraints):
        return None
    if ("without", variable) not in chart.memory:
        chart.memory["without", variable] = chart.changed(
            variables=tuple(each for each in chart.variables if each is not variable),
            factors=tuple(each for each in chart.factors if each is not factors[0]),
            outputs={},
        )
    return factors[0], chart.memory["without", variable]


def _means_in(chart: Chart) -> Means:
    return {each: mean for law in reduced(chart).conditionals for each, mean in _means(law).items()}


def _has_table(log: Value) -> bool:
    return any(node.shape and node.variables for node in walk(log))


def _entries(log: Expr, k: Variable) -> list[Value]:
    if log.op is TAKE and log.args[1] is k:
        return elements(log.args[0])[int(k.lo) : int(k.hi) + 1]
    return [substitute(log, {k: each}) for each in values_of(k)]


def _means(conditional: Conditional) -> Means:
    """Each variable's mean, after the point that it is part of, if its law needs no other variable."""
    _, point, law, _, scale = conditional
    if not (isinstance(law, Block | Stretch) and law.is_plain and not is_traced(scale) and scale == 1):
        return {}
    if law.total.error or not formula(law.law, "mean") or isinstance(law, Stretch) and any(law.cut):
        return {}
    pairs = zip(elements(point), np.ravel(law.mean()), strict=True)
    return {each: (point, mean) for each, mean in pairs if isinstance(each, Variable) and np.isfinite(mean)}


def _in_scalars(node: Expr) -> Value:
    other = m.textbook(node)
    return elements(node)[0] if other is node else other


def _mean_of_exp(log: Value, means: Means) -> tuple[float, float] | None:
    """As a factor and an exponent, for a product of linear functions of different laws."""
    terms = dict(m.polynomial(log, _in_scalars))
    factor, exponent = 1.0, terms.pop((), 0.0)
    used: set[Value] = set()
    for monomial, number in terms.items():
        node, power = monomial[0]
        if len(monomial) > 1 or number != 1 or power != 1 or node.op not in (p.LOG, p.LOG1P):
            return None
        line = dict(m.polynomial(node.args[0] + 1 if node.op is p.LOG1P else node.args[0]))
        offset = line.pop((), 0.0)
        if any(len(each) > 1 or each[0][1] != 1 or each[0][0] not in means for each in line):
            return None
        if used & (points := {means[each[0][0]][0] for each in line}):
            return None
        used |= points
        chance = offset + sum(slope * means[each[0][0]][1] for each, slope in line.items())
        if chance < _LEAST_REST * abs(offset):
            return None  # 1 minus a mean near 1 has lost its digits
        factor *= chance
    return factor, exponent
