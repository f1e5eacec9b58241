"""Sums taken apart, and respelt so that their roots are easier to find."""

import functools
import math

import numpy as np

from measurekit.analysis.polynomials import as_rational, coefficients
from measurekit.expr import Expr, Value, Variable, lift, log_of, lower
from measurekit.expr import primitives as p
from measurekit.expr.node import topological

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


def factors_of(product: Expr) -> list[Value]:
    """The distinct factors of a product or quotient."""
    if product.op is p.DIVIDE:
        return [product.args[0], product.args[1] ** -1]
    nodes = topological([product], lambda each: each.op is p.MULTIPLY)
    return [each for each in nodes if each.op is not p.MULTIPLY]


def _powers(term: Value) -> tuple[float, dict[Expr, float]]:
    """A product as a number and the exponent of each base."""
    exponents: dict[Expr, float] = {}
    number, pending = 1.0, [(lift(term), 1.0)]
    for count, (each, exponent) in enumerate(pending):
        op = each.op if count < _MOST_TERMS and exponent % 1 == 0 else None
        if not each.variables:
            number *= each.attr**exponent
        elif op in (p.MULTIPLY, p.DIVIDE):
            pending += [(each.args[0], exponent), (each.args[1], exponent if op is p.MULTIPLY else -exponent)]
        elif op is p.NEGATIVE:
            pending += [(each.args[0], exponent), (lift(-1.0), exponent)]
        elif op is p.POWER and not each.args[1].variables:
            pending.append((each.args[0], exponent * each.args[1].attr))
        else:
            exponents[each] = exponents.get(each, 0.0) + exponent
    return number, exponents


def factored(value: Expr) -> list[Value] | None:
    """Factors of a sum whose terms have some in common. They may be defined where the sum is not."""
    terms = [_powers(term) for term in terms_of(value)]
    bases = [base for base in terms[0][1] if all(exponents.get(base) for _, exponents in terms)]
    common = {base: min(exponents[base] for _, exponents in terms) for base in bases}
    if len(terms) < 2 or not common or not all(0 < abs(number) < math.inf for number, _ in terms):
        return None
    rest: Value = 0.0
    for number, exponents in terms:
        left = {base: exponent - common.get(base, 0.0) for base, exponent in exponents.items()}
        rest = rest + math.prod((base**exponent for base, exponent in left.items() if exponent), start=number)
    return [rest, *[base**exponent for base, exponent in common.items()]]


def squared_out(value: Expr) -> tuple[Value, Value] | None:
    """For a sum a + b whose one term with square roots is a: a**2 - b**2 without them, and a * b."""
    terms = terms_of(value)
    powers = [_powers(term) for term in terms]
    rooted = [i for i, (_, exponents) in enumerate(powers) if any(e % 1 == 0.5 for e in exponents.values())]
    if len(rooted) != 1 or len(terms) < 2 or not 1e-150 < abs(powers[rooted[0]][0]) < 1e150:
        return None
    number, exponents = powers[rooted[0]]
    term = terms.pop(rooted[0])
    square = math.prod((base ** (2 * exponent) for base, exponent in exponents.items()), start=number**2)
    return square - sum(terms) ** 2, term * sum(terms)


def _collected(value: Value, variable: Variable) -> Value:
    """`value` with its polynomial terms multiplied out and added, so that what cancels does so exactly."""
    polynomial: Value = 0.0
    rest: Value = 0.0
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
