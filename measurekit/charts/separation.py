"""Take a function of several variables apart, along the lines on which they are independent."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

from measurekit.charts.cases import replaced
from measurekit.charts.chart import Chart
from measurekit.expr import Expr, Value, Variable, is_traced, lower, variables_of, walk
from measurekit.expr import primitives as p
from measurekit.expr.node import Primitive

_INVERSES = {p.ADD: p.SUBTRACT, p.MULTIPLY: p.DIVIDE}
_JOINED_BY = {p.SUBTRACT: p.ADD, p.DIVIDE: p.MULTIPLY} | {op: op for op in (*_INVERSES, p.MAXIMUM, p.MINIMUM)}
_STAIRS = (p.FLOOR, p.RINT, p.REMAINDER, p.FMOD, p.FLOOR_DIVIDE)


class Term(NamedTuple):
    value: Value
    is_inverted: bool
    """Whether it is subtracted, or divides."""


def as_differences(value: Value) -> Value:
    """With each comparison of two traced sides as one of their difference with zero."""
    forms = {
        node: node.op(node.args[0] - node.args[1], 0.0)
        for node in walk(value)
        if node.op in (p.LESS, p.LESS_EQUAL, p.EQUAL) and all(arg.variables for arg in node.args)
    }
    return replaced(value, forms) if forms else value


def bottlenecks(value: Expr) -> Iterator[tuple[Expr, Variable, Value]]:
    """Each node of several variables that reach `value` only through it, the outermost first.

    With it come a stand-in, and `value` as a function of that.
    """
    for node in reversed(list(walk(value))):
        if node is not value and len(node.variables) > 1 and not node.shape:
            stand_in = Variable("value")
            outer = replaced(value, {node: stand_in > 0 if node.op.boolean else stand_in})
            if node.variables.isdisjoint(variables_of(outer)):
                yield node, stand_in, outer


def stepped_inner(value: Value) -> tuple[Expr, Variable, Value] | None:
    """The one quantity of several variables that `value` is a function of, if it is rounded or wrapped."""
    if not any(node.op in _STAIRS and len(node.variables) > 1 for node in walk(value)):
        return None
    whole = [each for each in bottlenecks(value) if variables_of(each[2]) <= {each[1]}]
    return whole[-1] if whole and not any(node.op in _STAIRS for node in walk(whole[-1][0])) else None


def _terms(value: Expr, op: Primitive) -> list[Term]:
    pending, found = [Term(value, False)], []
    while pending:
        node, is_inverted = pending.pop()
        if is_traced(node) and _JOINED_BY.get(node.op) is op:
            left, right = map(lower, node.args)
            pending += [Term(right, is_inverted != (node.op is not op)), Term(left, is_inverted)]
        else:
            found.append(Term(node, is_inverted))
    return found


def independent_terms(value: Expr, parts: list[Chart]) -> tuple[Primitive, list[Term]] | None:
    """An operation, and two or more terms on different `parts` that it joins to give `value`."""
    op = _JOINED_BY.get(value.op)
    if op is None or len(parts) < 2:
        return None
    owner = {variable: place for place, part in enumerate(parts) for variable in part.variables}
    groups: list[tuple[set[int], list[Term]]] = []
    for term in _terms(value, op):
        places = {owner[each] for each in variables_of(term.value)}
        # A constant joins the term before it, or else the one after it.
        linked = [each for each in groups if each[0] & places or not each[0]] if places else groups[-1:]
        groups = [each for each in groups if not any(each is other for other in linked)]
        groups.append(
            (places.union(*[each[0] for each in linked]), [*(t for each in linked for t in each[1]), term])
        )
    return (op, [_joined(op, terms) for _, terms in groups]) if len(groups) > 1 else None


def regrouped(value: Expr) -> Value:
    """With the terms of a sum or product whose variables occur nowhere else gathered into one node."""
    joins = [node for node in walk(value) if node.op in _JOINED_BY and not node.shape]
    inner = {arg for node in joins for arg in node.args if _JOINED_BY.get(arg.op) is _JOINED_BY[node.op]}
    for node in [each for each in reversed(joins) if each not in inner]:
        op = _JOINED_BY[node.op]
        terms = _terms(node, op)
        outside = variables_of(replaced(value, {node: Variable("value")}))
        own = [term for term in terms if outside.isdisjoint(variables_of(term.value))]
        shared = [term for term in terms if not outside.isdisjoint(variables_of(term.value))]
        if len(own) > 1 and shared and not (group := _joined(op, [_joined(op, own), _joined(op, shared)]))[1]:
            return replaced(value, {node: group.value})
    return value


def _joined(op: Primitive, terms: list[Term]) -> Term:
    upright, inverted = ([term.value for term in terms if term.is_inverted == side] for side in (False, True))
    if not upright:
        return Term(functools.reduce(op, inverted), True)
    return Term(functools.reduce(_INVERSES.get(op, op), inverted, functools.reduce(op, upright)), False)
