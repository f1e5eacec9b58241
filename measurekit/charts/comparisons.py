"""Comparisons on a chart: an equation holds everywhere on it, or on a null set."""

import functools

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.analysis.solve import affine_in
from measurekit.charts.chart import Chart
from measurekit.expr import (
    Expr,
    Value,
    assembled,
    elements,
    is_traced,
    rewrite,
    substitute,
    variables_of,
    walk,
)
from measurekit.expr import primitives as p
from measurekit.expr.structure import REDUCE, TAKE

_STAIRS = (p.FLOOR, p.RINT, p.REMAINDER, p.FMOD, p.FLOOR_DIVIDE, TAKE)
_SWITCHES = (p.WHERE, p.MAXIMUM, p.MINIMUM, p.ABS, p.SIGN, p.INDICATOR, *_STAIRS)
_COMPARISONS = (p.EQUAL, p.LESS, p.LESS_EQUAL)


def has_switches(*values: Value) -> bool:
    """Whether the values may have flat pieces or jumps in a continuous variable."""
    return any(
        (node.op in _SWITCHES or node.op is REDUCE and node.attr in (np.maximum, np.minimum))
        and not all(each.integer for each in node.variables)
        for node in walk(*values)
    )


def conjuncts(condition: Value) -> list[Value]:
    """The scalar conditions that must all hold."""
    pending, found = [condition], []
    while pending:
        current = pending.pop()
        if not is_traced(current):
            found.append(bool(np.all(current)))
        elif current.op is p.AND and not current.shape:
            pending += [arg if arg.variables else arg.attr for arg in current.args]
        elif (
            current.op is REDUCE
            and current.attr is np.logical_and
            and not current.shape
            and current.args[0].size <= 1024
        ):
            pending += elements(current.args[0])
        elif current.shape:
            pending.append(np.all(current))
        else:
            found.append(current)
    return found


def resolved(chart: Chart, value: Value) -> Value:
    """`value` without the comparisons whose outcome is the same on almost all of the chart."""
    shares = {group[-1]: 1 - sum(group[:-1]) for group in chart.simplices}

    def rule(node: Expr, args: list[Value]) -> Value:
        if node.op not in _COMPARISONS or node.size > 1024 or not is_traced(*args):
            return None
        if any(not is_traced(arg) and np.any(np.isinf(arg)) for arg in args):
            return None
        outcomes = [_outcome(chart, node, substitute(each, shares)) for each in elements(args[0] - args[1])]
        if all(each is None for each in outcomes):
            return None
        spelt = [
            own if each is None else each
            for each, own in zip(outcomes, elements(node.op(*args)), strict=True)
        ]
        return assembled(spelt, node.shape)

    return rewrite(value, rule)


def _outcome(chart: Chart, comparison: Expr, difference: Value) -> Value | None:
    terms = m.multiplied_through(difference)
    if terms.keys() <= {()}:
        return bool(comparison.op.function(terms.get((), 0.0), 0.0))
    if comparison.op is not p.EQUAL or has_switches(difference):
        return None
    used = variables_of(*[node for monomial in terms for node, _ in monomial])
    if not any(each.integer for each in used):
        return False if used <= set(chart.variables) else None
    lines = [affine_in(difference, each) for each in chart.continuous if each in used]
    if any(line and not is_traced(line[1]) and line[1] != 0 for line in lines):
        return False
    if not lines or not all(line and all(each.integer for each in variables_of(line[1])) for line in lines):
        return None
    # With slopes that depend on counts alone, it holds only where they all vanish.
    constant = m.tidy(substitute(difference, dict.fromkeys(chart.continuous, 0.0)))
    tests = [np.equal(m.tidy(each), 0.0) for each in (constant, *[line[1] for line in lines if line])]
    return functools.reduce(np.logical_and, tests)
