"""A scalar expression as a sum of products of powers, in which like terms meet whatever their spelling."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterable

import numpy as np
from scipy import special

from measurekit.analysis.ranges import decide
from measurekit.expr import Expr, Value, is_traced, lift, log_of, lower
from measurekit.expr import primitives as p
from measurekit.expr.forms import never_negative
from measurekit.expr.node import topological

Monomial = tuple[tuple[Expr, float], ...]
"""Factors with their powers, in the order of their creation. A factor may itself be a sum."""

Polynomial = dict[Monomial, float]

_CANCELLED = 4 * float(np.finfo(float).eps)
_OPENED = (p.ADD, p.SUBTRACT, p.NEGATIVE, p.MULTIPLY, p.DIVIDE, p.POWER, p.LOG, p.LOG1P, p.ABS)
_COMPLEMENTS = {p.NDTR: special.log_ndtr, p.EXPIT: special.log_expit}


def constant(value: float) -> Polynomial:
    return {(): float(value)} if value else {}


def factor(node: Value, power: float = 1.0) -> Polynomial:
    return {((node, power),): 1.0} if is_traced(node) else constant(np.power(node, power))


def add(polynomials: Iterable[Polynomial]) -> Polynomial:
    rest = iter(polynomials)
    total = dict(next(rest, {}))
    for each in rest:
        for monomial, coefficient in each.items():
            summed = total.get(monomial, 0.0) + coefficient
            if abs(summed) <= _CANCELLED * abs(coefficient) < math.inf:
                total.pop(monomial, None)
            else:
                total[monomial] = summed
    return total


def _times(a: Monomial, b: Monomial) -> Monomial:
    if not a or not b:
        return a or b
    powers = dict(a)
    for node, power in b:
        powers[node] = powers.get(node, 0.0) + power
    return tuple(sorted([each for each in powers.items() if each[1]], key=lambda each: each[0].serial))


def multiply(a: Polynomial, b: Polynomial) -> Polynomial:
    """The product, multiplied out."""
    rows = [{_times(m, n): c * d for n, d in b.items()} for m, c in a.items()]
    return rows[0] if len(rows) == 1 else add(rows)


def _as_product(terms: Polynomial) -> Polynomial:
    """As one monomial: a sum becomes a factor, less the factors that its terms share."""
    if len(terms) < 2:
        return terms
    first, *rest = (dict(monomial) for monomial in terms)
    shared = tuple(
        (node, power) for node, power in first.items() if all(each.get(node) == power for each in rest)
    )
    inner = multiply(terms, {tuple((node, -power) for node, power in shared): 1.0}) if shared else terms
    return multiply({shared: 1.0}, factor(expression(inner)))


def _magnitude(node: Expr) -> Value:
    if never_negative(node, 4):
        return node
    return node if decide(node >= 0) else -node if decide(node <= 0) else np.abs(node)


def _power(terms: Polynomial, exponent: float) -> Polynomial:
    if not terms:
        return constant(np.power(0.0, exponent))
    ((monomial, coefficient),) = _as_product(terms).items()
    whole = exponent.is_integer()
    result = constant(np.power(coefficient if whole else abs(coefficient), exponent))
    for node, power in monomial:
        result = multiply(result, factor(node if whole else _magnitude(node), power * exponent))
    return result if exponent else constant(1.0)


def _log(terms: Polynomial) -> Polynomial:
    if not terms:
        return constant(-math.inf)
    if len(terms) == 2 and terms.get(()) == 1:
        small = expression({monomial: coefficient for monomial, coefficient in terms.items() if monomial})
        if never_negative(small, 4) or decide(small >= -1):
            return _log1p(small)
    ((monomial, coefficient),) = _as_product(terms).items()
    logs = [multiply(constant(power), _log_of_factor(node)) for node, power in monomial]
    return add([constant(math.log(abs(coefficient))), *logs])


def _log1p(small: Value) -> Polynomial:
    if is_traced(small) and small.op is p.NEGATIVE and small.args[0].op in _COMPLEMENTS:
        return factor(_COMPLEMENTS[small.args[0].op](-small.args[0].args[0]))
    return factor(np.log1p(small))


def _log_of_factor(node: Expr) -> Polynomial:
    if node.op is p.ABS:
        return _log(polynomial(node.args[0]))
    if node.op in (p.EXP, p.POWER, p.NDTR, p.EXPIT, p.GAMMA):
        return polynomial(log_of(node), textbook)
    return factor(np.log(_magnitude(node)))


def _absolute(terms: Polynomial) -> Polynomial:
    """With any positive variable that divides it taken out, so that the kernel of a scale shows."""
    if len(terms) == 1:
        ((monomial, coefficient),) = terms.items()
        scales = tuple(
            (node, power)
            for node, power in monomial
            if power < 0 and not node.args and never_negative(node, 0)
        )
        if scales and (rest := [each for each in monomial if not any(each[0] is own for own, _ in scales)]):
            return multiply({scales: abs(coefficient)}, factor(np.abs(product(rest))))
    return factor(np.abs(expression(terms)))


def _combine(node: Expr, args: list[Polynomial]) -> Polynomial:
    op, first = node.op, args[0]
    if op in (p.ADD, p.SUBTRACT, p.NEGATIVE):
        return add(args) if op is p.ADD else add([*args[:-1], multiply(constant(-1), args[-1])])
    if op in (p.MULTIPLY, p.DIVIDE):
        second = args[1] if op is p.MULTIPLY else _power(args[1], -1.0)
        scaled = first.keys() <= {()} or second.keys() <= {()}
        return multiply(first, second) if scaled else multiply(_as_product(first), _as_product(second))
    if op is p.POWER:
        return factor(node) if node.args[1].variables else _power(first, float(node.args[1].attr))
    if op is p.ABS:
        inner = expression(first)
        return first if never_negative(inner, 4) or decide(inner >= 0) else _absolute(first)
    return _log(first) if op is p.LOG else _log1p(expression(first))


def polynomial(value: Value, spelling: Callable[[Expr], Value] | None = None) -> Polynomial:
    """Sums and products are gathered, and logs of products opened. Products of sums stay whole.

    `spelling` may give another form for a factor that would stay whole, such as its `textbook` one.
    A list stands for the sum of its entries.
    """

    def opens(node: Expr) -> bool:
        return node.op in _OPENED and not node.shape

    roots = [lift(each) for each in (value if isinstance(value, list) else [value])]
    done: dict[Expr, Polynomial] = {}
    for node in topological(roots, opens):
        if not node.args:
            done[node] = {((node, 1.0),): 1.0} if node.variables else constant(node.attr)
        elif opens(node):
            done[node] = _combine(node, [done[arg] for arg in node.args])
        elif spelling is not None and (other := spelling(node)) is not node:
            done[node] = polynomial(other, spelling)
        else:
            done[node] = {((node, 1.0),): 1.0}
    return add(map(done.__getitem__, roots))


def textbook(node: Expr) -> Value:
    """The textbook form of a stable primitive, and any other node as it is."""
    return node if node.op.textbook is None else node.op.textbook(*map(lower, node.args))


def product(monomial: Iterable[tuple[Expr, float]], coefficient: Value = 1.0) -> Value:
    above: list[Value] = []
    below: list[Value] = []
    for node, power in monomial:
        (above if power > 0 else below).append(node if abs(power) == 1 else node ** abs(power))
    sign = coefficient if not is_traced(coefficient) and abs(coefficient) == 1 and above else None
    result = functools.reduce(operator.mul, above if sign else [coefficient, *above])
    result = result / functools.reduce(operator.mul, below) if below else result
    return -result if sign == -1 else result


def expression(terms: Polynomial) -> Value:
    ordered = sorted(terms, key=lambda monomial: [(node.serial, power) for node, power in monomial])
    return functools.reduce(
        operator.add, [product(monomial, terms[monomial]) for monomial in ordered] or [0.0]
    )


def tidy(value: Value) -> Value:
    """`value` with like terms gathered. It is equal wherever `value` is finite."""
    return expression(polynomial(value)) if is_traced(value) and value.args and not value.shape else value


def constant_term(value: Value) -> float:
    return polynomial(value).get((), 0.0)


def is_power_of_sum(node: Expr, power: float) -> bool:
    """Whether a factor is small enough to multiply out."""
    return power in (1, 2, 3, 4) and node.op in (p.ADD, p.SUBTRACT, p.NEGATIVE)


def multiplied_out(
    monomial: Monomial, coefficient: float, wanted: Callable[[Expr], bool]
) -> Polynomial | None:
    """The term with one `wanted` power of a sum multiplied out, if it has one."""
    for place, (node, power) in enumerate(monomial):
        if is_power_of_sum(node, power) and wanted(node):
            rest = {monomial[:place] + monomial[place + 1 :]: coefficient}
            return functools.reduce(multiply, [polynomial(node)] * int(power), rest)
    return None


def multiplied_through(value: Value, most_terms: int = 400) -> Polynomial:
    """The polynomial with its products of sums multiplied out, as far as `most_terms` allows."""
    pending = list(polynomial(value).items())
    finished: list[Polynomial] = []
    while pending:
        monomial, coefficient = pending.pop()
        opened = multiplied_out(monomial, coefficient, lambda node: True)
        if opened is None or len(pending) + len(finished) > most_terms:
            finished.append({monomial: coefficient})
        else:
            pending += opened.items()
    return add(finished)
