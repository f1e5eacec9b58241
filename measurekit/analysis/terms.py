"""Sums taken apart, and respelt so that their terms stay within the range of floats."""

import functools

import numpy as np

from measurekit.analysis.polynomials import as_rational, coefficients
from measurekit.expr import Expr, Value, Variable, log_of, lower
from measurekit.expr import primitives as p

_MOST_TERMS = 64
_DEPTH = 12


def terms_of(value: Value) -> list[Value]:
    """Values that add up to `value`, with constant factors multiplied in."""
    terms: list[Value] = []
    pending = [(1.0, value)]
    while pending:
        factor, each = pending.pop()
        op = each.op if isinstance(each, Expr) and len(terms) + len(pending) < _MOST_TERMS else None
        args = [lower(arg) for arg in each.args] if op else []
        if op in (p.ADD, p.SUBTRACT):
            pending += [(factor if op is p.ADD else -factor, args[1]), (factor, args[0])]
        elif op is p.NEGATIVE:
            pending.append((-factor, args[0]))
        elif op in (p.MULTIPLY, p.DIVIDE) and not isinstance(args[1], Expr):
            pending.append((op(factor, args[1]), args[0]))
        elif op is p.MULTIPLY and not isinstance(args[0], Expr):
            pending.append((factor * args[0], args[1]))
        else:
            terms.append(factor * each)
    return terms


def _collected(value: Value, variable: Variable) -> Value:
    """`value` with its polynomial terms multiplied out and added, so that what cancels does so exactly."""
    polynomial, rest = 0.0, 0.0
    for term in terms_of(value):
        rational = as_rational(term) if isinstance(term, Expr) else None
        if rational and rational.kernel is variable and coefficients(rational) is not None:
            polynomial = polynomial + term
        else:
            rest = rest + term
    rational = as_rational(polynomial) if isinstance(polynomial, Expr) else None
    found = coefficients(rational) if rational else None
    if found is None:
        return value
    return rest + functools.reduce(
        lambda total, term: total * variable + term, found[-2::-1], sum(found[-1:])
    )


def _sign(value: Value, depth: int = _DEPTH) -> Value:
    """The sign, spelt so that it survives underflow."""
    if isinstance(value, Expr) and depth:
        if value.op is p.EXP:
            return 1.0
        if value.op in (p.MULTIPLY, p.DIVIDE):
            return _sign(lower(value.args[0]), depth - 1) * _sign(lower(value.args[1]), depth - 1)
        if value.op is p.NEGATIVE:
            return -_sign(value.args[0], depth - 1)
    return np.sign(value)


def rescalings(value: Expr, variable: Variable) -> list[Value]:
    """A sum divided by the size of each term in turn, the quotients taken in logs."""
    terms = terms_of(value)
    if not 1 < len(terms) <= 8:
        return []
    parts = [(_sign(term), log_of(term)) for term in terms]
    return [
        sum(sign if log is pivot else sign * np.exp(_collected(log - pivot, variable)) for sign, log in parts)
        for _, pivot in parts
    ]
