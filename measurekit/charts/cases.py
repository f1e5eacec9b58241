"""Split a chart into cases on which an output of several variables has no kink, jump or flat piece."""

import contextlib
from collections.abc import Hashable, Iterator, Mapping

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.analysis.asymptotics import limit
from measurekit.analysis.branches import monotone_pieces
from measurekit.analysis.ranges import bounds, decide
from measurekit.analysis.solve import affine_in
from measurekit.analysis.switches import is_switch, uncovered
from measurekit.charts.chart import Chart
from measurekit.charts.comparisons import resolved
from measurekit.charts.settling import capped, settled
from measurekit.errors import MeasureError
from measurekit.expr import Expr, Value, Variable, elements, is_traced, lower, rewrite, variables_of, walk
from measurekit.expr import primitives as p
from measurekit.expr.node import topological

_MOST_STEPS = 16
"""Stairs with more steps get a whole-number variable, in place of a case for each step."""

_AT_ZERO = {p.MULTIPLY: (0.0, 0.0), p.DIVIDE: (0.0, np.nan), p.POWER: (0.0, 1.0)}
"""The result where the first argument is zero, and where the second is."""

Case = tuple[Chart, Value]
"""The conditions and new variables of a case, and what a node equals there."""


def replaced(value: Value, forms: Mapping[Expr, Value]) -> Value:
    return rewrite(value, lambda node, _: forms.get(node))


def in_scalars(value: Value) -> Value:
    """A number with its sums and extremes over vectors spelt out."""
    return elements(value)[0] if any(node.shape and node.variables for node in walk(value)) else value


def without_cancelled(value: Value) -> Value:
    """`value` without the variables that cancel out of it."""
    if not is_traced(value) or not value.args:
        return value
    for terms in (m.polynomial(value), m.multiplied_through(value, 64)):
        if variables_of(*[node for monomial in terms for node, _ in monomial]) < value.variables:
            return m.expression(terms)
    return value


def tight_bounds(value: Value) -> tuple[float, float]:
    """`bounds`, with the true range of each part that repeats one variable."""
    forms = {}
    for node in topological([value], lambda node: len(node.variables) > 1):
        if len(node.variables) == 1 and sum(bool(arg.variables) for arg in node.args) > 1 and not node.shape:
            (x,) = node.variables
            with contextlib.suppress(MeasureError):
                pieces = monotone_pieces(node, x, x.lo, x.hi)
                ends = [
                    limit(f, x, end, side) for lo, hi, f, _ in pieces for end, side in ((lo, 1), (hi, -1))
                ]
                if known := [end for end in ends if end is not None and None not in ends]:
                    forms[node] = Variable("part", (), min(known), max(known))
    spellings = [replaced(value, forms)]
    if value.op is p.DIVIDE:
        # In a share such as x / (x + y), each variable then occurs once.
        spellings.append(1 / m.expression(m.multiplied_through(value.args[1] / value.args[0], 64)))
    lows, highs = zip(*map(bounds, spellings), strict=True)
    return float(max(lows)), float(min(highs))


def smooth_cases(chart: Chart, name: Hashable) -> list[Chart]:
    """Charts that add up to `chart`, with the output `name` spelt without switches on each."""
    spelt = uncovered(in_scalars(chart.outputs[name]))
    pending, done = [chart.with_outputs(chart.outputs | {name: spelt})], []
    while pending:
        part = pending.pop()
        value = without_cancelled(resolved(part, part.outputs[name]))
        part = part.with_outputs(part.outputs | {name: value})
        split = next(_splits(part, value), None) if sum(not v.integer for v in part.own(value)) else None
        if split is None:
            done.append(part)
            continue
        node, cases = split
        for extra, form in cases:
            outputs = {
                key: replaced(uncovered(each), {node: form}) if is_traced(each) else each
                for key, each in part.outputs.items()
            }
            pending += settled(part.with_outputs(outputs) * extra)
        capped(pending + done)
    return done


def _where(*conditions: Value) -> Chart:
    return Chart(constraints=conditions)


def _splits(chart: Chart, value: Value) -> Iterator[tuple[Expr, list[Case]]]:
    """Nodes to split on, innermost first, each with its cases."""
    for node in walk(value):
        own = chart.own(node)
        if node.shape or not own:
            continue
        is_counted = all(each.integer for each in own)
        if is_switch(node) and (node.op.boolean or not is_counted) and (cases := _cases_of(node)):
            yield node, cases
        elif not is_counted and node.op in _AT_ZERO:
            for arg in node.args:
                if _may_vanish(chart, arg):
                    flat = _AT_ZERO[node.op][arg is node.args[1]]
                    yield node, [(_where(arg == 0), flat), (_where(arg != 0), node)]
    for variable in chart.own(value):
        line = None if variable.integer else affine_in(value, variable)
        if line is not None and _may_vanish(chart, line[1]):
            yield value, [(_where(line[1] == 0), line[0]), (_where(line[1] != 0), value)]


def _may_vanish(chart: Chart, factor: Value) -> bool:
    """Whether a function of whole-number variables may be zero, which would hide an atom."""
    own = chart.own(factor)
    if not own or not all(each.integer for each in own) or len(own) < len(factor.variables):
        return False
    nonzero = factor != 0
    if any(each is nonzero for each in chart.constraints) or decide(nonzero):
        return False
    return bool(settled(chart.times(where=[factor == 0])))


def _cases_of(node: Expr) -> list[Case]:
    op, (first, *others) = node.op, [lower(arg) for arg in node.args]
    if op.boolean:
        opposite = others[0] <= first if op is p.LESS else others[0] < first if op is p.LESS_EQUAL else ~node
        return [(_where(node), np.True_), (_where(opposite), np.False_)]
    if op in (p.ABS, p.SIGN):
        size = first if op is p.ABS else 1.0
        return [(_where(first >= 0), size), (_where(first < 0), -size)]
    if op in (p.MAXIMUM, p.MINIMUM):
        above, below = (first, others[0]) if op is p.MAXIMUM else (others[0], first)
        return [(_where(others[0] <= first), above), (_where(first < others[0]), below)]
    if op not in (p.FLOOR, p.RINT):
        return []
    level = first + 0.5 if op is p.RINT else first
    lo, hi = np.floor(bounds(level))
    if hi - lo < _MOST_STEPS:
        return [(_where(k <= level, level < k + 1), k) for k in np.arange(lo, hi + 1)]
    step = Variable("step", (), float(lo), float(hi), integer=True)
    return [(Chart((step,), constraints=(step <= level, level < step + 1)), step)]
