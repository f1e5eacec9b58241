"""Take a variable out of a chart by the law that it came with."""

import functools

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.analysis.kernel import same, surely
from measurekit.analysis.solve import affine_in
from measurekit.charts.chart import Chart, Conditional, Factor
from measurekit.charts.comparisons import conjuncts
from measurekit.expr import (
    Value,
    Variable,
    is_traced,
    variables_of,
)
from measurekit.expr import primitives as p
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Piece
from measurekit.pieces.weight import Weight
from measurekit.sets import Interval

Step = tuple[Chart, Conditional]


def used_by(factor: Factor) -> frozenset[Variable]:
    return variables_of(factor.log, factor.conditional.point if factor.conditional else None)


def limits(constraints: list[Value], variable: Variable) -> tuple[Value, Value] | None:
    """The interval of `variable` that the constraints leave, if each is a bound on it."""
    lo, hi = variable.lo, variable.hi
    for each in constraints:
        line = affine_in(each.args[1] - each.args[0], variable) if each.op in (p.LESS, p.LESS_EQUAL) else None
        if line is None or variable.integer and each.op is p.LESS:
            return None
        slope = m.tidy(line[1])
        bound = m.tidy(-line[0] / slope)
        if surely(slope > 0):
            lo = bound if surely(bound >= lo) else np.maximum(lo, bound)
        elif surely(slope < 0):
            hi = bound if surely(bound <= hi) else np.minimum(hi, bound)
        else:
            return None
    return lo, hi


def split_off(chart: Chart, variables: tuple[Variable, ...]) -> tuple[Chart, list[Factor], list[Value]]:
    """The chart without the variables, and the factors and constraints that use them."""
    gone = set(variables)
    factors: list[Factor] = []
    others: list[Factor] = []
    for each in chart.factors:
        (others if gone.isdisjoint(used_by(each)) else factors).append(each)
    constraints = [each for each in chart.constraints if not gone.isdisjoint(each.variables)]
    rest = chart.changed(
        variables=tuple(each for each in chart.variables if each not in gone),
        factors=tuple(others),
        constraints=tuple(each for each in chart.constraints if gone.isdisjoint(each.variables)),
        simplices=tuple(group for group in chart.simplices if gone.isdisjoint(group)),
    )
    return rest, factors, constraints


def step_without(rest: Chart, conditional: Conditional, where: list[Value]) -> Step:
    total = conditional.law.total
    if is_traced(total.log):
        conditions = [part for each in where for part in conjuncts(each) if not surely(part)]
        if all(is_traced(each) for each in conditions):
            return rest.times(total.log, where=conditions), conditional
        total = Weight(0.0)
    return rest.weighted(total), conditional


def known_law(factors: list[Factor], constraints: list[Value]) -> Piece | None:
    """The law of the variables that these factors and constraints are all about, if it came with them."""
    if len(factors) != 1 or factors[0].conditional is None:
        return None
    variables, point, law = factors[0].conditional[:3]
    if np.shape(point):
        return law if set(factors[0].conditional.support).issuperset(constraints) else None
    if (ends := limits(constraints, variables[0])) is None:
        return None
    lo, hi = ends
    if isinstance(law, Line):
        lo, hi = -np.inf if same(lo, law.lo) else lo, np.inf if same(hi, law.hi) else hi  # type: ignore[attr-defined]
    parts = law.restricted(Interval(lo, hi)) if is_traced(lo, hi) or lo > -np.inf or hi < np.inf else [law]
    return parts[0] if len(parts) == 1 else law.weighted(Weight(0.0)) if not parts else None


def take_known(chart: Chart, keep: frozenset[Variable]) -> Step | None:
    for factor in reversed(chart.factors):
        if factor.conditional is not None and keep.isdisjoint(factor.conditional.variables):
            rest, factors, constraints = split_off(chart, factor.conditional.variables)
            law = known_law(factors, constraints)
            # An infinite mass, or one that needs quadrature for each point, is left to the engine.
            if law is not None and (
                law.is_plain and law.total.log < np.inf or law.is_traced and _has_mass_by_formula(law)
            ):
                return step_without(rest, factor.conditional._replace(law=law), [])
    return None


def _has_mass_by_formula(law: Piece) -> bool:
    """The error of a line's weight may be that of its table, which its mass does not need."""
    return not (law.unweighted_total() if isinstance(law, Line) else law.total).error


def summed_log(factors: list[Factor]) -> Value:
    return functools.reduce(np.add, [each.log for each in factors], 0.0)
