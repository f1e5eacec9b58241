"""Bring a chart to its simplest form: constraints on one variable become its range."""

import functools
from dataclasses import replace

import numpy as np

from measurekit.analysis.branches import where_true
from measurekit.analysis.ranges import decide
from measurekit.charts.chart import Chart, Factor
from measurekit.charts.comparisons import conjuncts, resolved
from measurekit.charts.whole_numbers import closed, solved_for_count
from measurekit.errors import UnsupportedError
from measurekit.expr import Program, Value, Variable, is_traced, variables_of
from measurekit.expr import primitives as p
from measurekit.pieces.weight import Weight
from measurekit.sets import WHOLE_NUMBERS, Cells

MOST_CHARTS = 4096
MOST_ENUMERATED = 20_000_000
_MOST_RUNS = 8


def count_of(variable: Variable) -> float:
    return variable.hi - variable.lo + 1 if variable.integer else np.inf


def values_of(variable: Variable) -> np.ndarray:
    return np.arange(variable.lo, variable.hi + 1)


def capped(charts: list[Chart], *before: int) -> list[Chart]:
    """`before` are the counts that were combined. One long sum passes, as long as nothing multiplies it."""
    if len(charts) > max([MOST_CHARTS, *before]):
        raise UnsupportedError(
            f"This splits into more than {MOST_CHARTS} cases, one for each combination of atoms and "
            "densities. Use fewer mixed variables at a time."
        )
    return charts


def settled(chart: Chart) -> list[Chart]:
    """Charts that add up to `chart`; none where it is plainly empty."""
    if chart.is_point:
        return [] if chart.weight.is_zero else [chart]
    pending, done = [chart], []
    while pending:
        current = _simplified(pending.pop())
        if current is None:
            continue
        parts = _narrowed(current)
        if parts is None:
            done.append(current)
        else:
            pending += reversed(parts)
        capped(pending + done)
    return done


def _simplified(chart: Chart) -> Chart | None:
    if not (chart.constraints or chart.edges or any(map(_is_constant, chart.factors))):
        return None if chart.weight.is_zero else chart
    live = [each for each in chart.edges if not all(variable.integer for variable in variables_of(each))]
    conditions = [
        *chart.constraints,
        *[each for each in chart.edges if not any(each is kept for kept in live)],
    ]
    constraints: dict[Value, None] = {}
    for condition in conditions:
        if _range_left_by(condition):
            constraints[condition] = None
            continue
        for part in conjuncts(resolved(chart, condition)):
            verdict = decide(part) if is_traced(part) else part
            if verdict is False:
                return None
            if verdict is None:
                constraints[closed(part)] = None
    constant = sum(float(factor.log) for factor in chart.factors if _is_constant(factor))
    weight = chart.weight * Weight(1.0, constant) if constant else chart.weight
    factors = tuple(factor for factor in chart.factors if not _is_constant(factor))
    if weight.is_zero:
        return None
    return chart.changed(factors=factors, constraints=tuple(constraints), weight=weight, edges=tuple(live))


def _range_left_by(condition: Value) -> tuple[float, float] | None:
    """Where it is a number that bounds a continuous variable inside its range, which needs no analysis."""
    if not is_traced(condition) or condition.shape or condition.op not in (p.LESS, p.LESS_EQUAL):
        return None
    below, above = condition.args
    variable, number = (below, above) if below.variables else (above, below)
    if not isinstance(variable, Variable) or variable.integer or number.variables:
        return None
    if not variable.lo < (end := float(number.attr)) < variable.hi:
        return None
    return (variable.lo, end) if variable is below else (end, variable.hi)


def _is_constant(factor: Factor) -> bool:
    return not is_traced(factor.log) and factor.conditional is None


def _narrowed(chart: Chart) -> list[Chart] | None:
    """The chart after one step of narrowing, or None if there is none to take."""
    bound = {each for group in chart.simplices for each in group}
    for variable in chart.variables:
        if count_of(variable) == 1:
            return [chart.solved(variable, variable.lo)]
        own = [each for each in chart.constraints if each.variables == {variable}]
        if not own or variable in bound:
            continue
        ranges = _ranges(functools.reduce(np.logical_and, own), variable)
        if ranges is not None:
            rest = replace(
                chart, constraints=tuple(each for each in chart.constraints if each.variables != {variable})
            )
            narrow = [
                Variable(variable.name, (), float(lo), float(hi), variable.integer) for lo, hi in ranges
            ]
            return [rest.substituted({variable: each}) for each in narrow]
    for each in chart.constraints:
        if each.op is p.EQUAL and not each.shape and each.variables <= set(chart.variables):
            rest = replace(chart, constraints=tuple(own for own in chart.constraints if own is not each))
            if (solved := solved_for_count(rest, each.args[0] - each.args[1], 0.0)) is not None:
                return [solved]
    return None


def _ranges(condition: Value, variable: Variable) -> list[tuple[float, float]] | None:
    if ends := _range_left_by(condition):
        return [ends]
    if count_of(variable) <= MOST_ENUMERATED:
        holds = np.concatenate(
            [[False], Program([condition], [variable]).first(values_of(variable)), [False]]
        )
        turns = variable.lo + np.flatnonzero(holds[1:] != holds[:-1])
        return list(zip(turns[::2], turns[1::2] - 1, strict=True)) if turns.size <= 2 * _MOST_RUNS else None
    try:
        cuts, at, between = where_true(condition, variable, variable.lo, variable.hi)
    except UnsupportedError:
        return None
    cells = Cells(cuts, np.zeros(cuts.size), at, between)
    if not variable.integer:
        return cells.stretches()
    return [
        ends for _, firsts, lasts in cells.runs(WHOLE_NUMBERS) for ends in zip(firsts, lasts, strict=True)
    ]


def enumerated(chart: Chart, variables: list[Variable]) -> list[Chart]:
    """One chart for each combination of values of some finite whole-number variables."""
    charts = [chart]
    for variable in variables:
        charts = capped([each.solved(variable, value) for each in charts for value in values_of(variable)])
    return [part for each in charts for part in settled(each)]
