"""Rational functions in exact arithmetic, and the real roots of polynomials."""

import math
import struct
from collections.abc import Callable
from fractions import Fraction
from itertools import pairwise, zip_longest
from typing import NamedTuple

from measurekit.analysis.floats import EPSILON, LARGEST
from measurekit.expr import Expr
from measurekit.expr import primitives as p
from measurekit.expr.node import topological

Polynomial = list[int]
"""Whole coefficients from the constant up, the last not 0."""

_HIGHEST_DEGREE = 32
_MOST_BITS = 20_000


class Rational(NamedTuple):
    """A quotient of polynomials in `kernel`, which is the variable or any one function of it."""

    kernel: Expr
    numerator: Polynomial
    denominator: Polynomial


def _is_arithmetic(at: Expr) -> bool:
    if at.op is p.POWER:
        exponent = at.args[1]
        return not exponent.variables and exponent.attr % 1 == 0 and abs(exponent.attr) <= _HIGHEST_DEGREE
    return at.op in (p.ADD, p.SUBTRACT, p.MULTIPLY, p.DIVIDE, p.NEGATIVE)


def as_rational(value: Expr) -> Rational | None:
    """A scalar expression multiplied out, if it is arithmetic on one kernel and not too large."""
    nodes = topological([value], _is_arithmetic)
    kernels = [each for each in nodes if each.variables and not _is_arithmetic(each)]
    if len(kernels) != 1:
        return None
    parts = {kernels[0]: ([0, 1], [1])}
    for each in nodes:
        if not each.variables:
            if not math.isfinite(each.attr):
                return None
            top, bottom = float(each.attr).as_integer_ratio()
            parts[each] = [top] if top else [], [bottom]
        elif each not in parts:
            top_terms, bottom_terms = parts[each] = _combined(each, *[parts[arg] for arg in each.args])
            if not bottom_terms or max(len(top_terms), len(bottom_terms)) > _HIGHEST_DEGREE + 1:
                return None
            if max(map(abs, top_terms + bottom_terms)).bit_length() > _MOST_BITS:
                return None
    return Rational(kernels[0], *parts[value])


def _combined(at: Expr, *args: tuple[Polynomial, Polynomial]) -> tuple[Polynomial, Polynomial]:
    (a, b), (c, d) = args[0], args[-1]
    if at.op is p.NEGATIVE:
        return _times(a, [-1]), b
    if at.op is p.MULTIPLY:
        return _times(a, c), _times(b, d)
    if at.op is p.DIVIDE:
        return _times(a, d), _times(b, c)
    if at.op is p.POWER:
        exponent, top, bottom = int(at.args[1].attr), [1], [1]
        for _ in range(abs(exponent)):
            if max(len(top), len(bottom)) <= _HIGHEST_DEGREE + 1:
                top, bottom = _times(top, a), _times(bottom, b)
        return (top, bottom) if exponent >= 0 else (bottom, top)
    c = c if at.op is p.ADD else _times(c, [-1])
    return (_plus(a, c), b) if b == d else (_plus(_times(a, d), _times(c, b)), _times(b, d))


def _plus(a: Polynomial, b: Polynomial) -> Polynomial:
    total = [one + other for one, other in zip_longest(a, b, fillvalue=0)]
    while total and not total[-1]:
        total.pop()
    return total


def _times(a: Polynomial, b: Polynomial) -> Polynomial:
    product = [0] * (len(a) + len(b) - 1) if a and b else []
    for i, one in enumerate(a):
        for j, other in enumerate(b):
            product[i + j] += one * other
    return product


def level(rational: Rational, target: float) -> Polynomial:
    """The polynomial that vanishes where the function equals `target`."""
    top, bottom = target.as_integer_ratio()
    return _plus(_times(rational.numerator, [bottom]), _times(rational.denominator, [-top] if top else []))


def coefficients(rational: Rational) -> list[float] | None:
    """The function's coefficients as floats, from the constant up, if it is a polynomial."""
    if len(rational.denominator) > 1:
        return None
    terms = [Fraction(term, rational.denominator[0]) for term in rational.numerator]
    return [float(term) for term in terms] if all(abs(term) < LARGEST for term in terms) else None


def _scaled_value(terms: Polynomial, x: float) -> int:
    """The value at x, times x's denominator to the power of the degree."""
    top, bottom = x.as_integer_ratio()
    total, shift, step = 0, 0, bottom.bit_length() - 1
    for term in reversed(terms):
        total = total * top + (term << shift)
        shift += step
    return total


def _slope(terms: Polynomial) -> Polynomial:
    return [power * term for power, term in enumerate(terms)][1:]


def real_roots(terms: Polynomial, touches: Callable[[float], bool] = lambda x: True) -> list[float]:
    """The floats nearest the real roots, in order.

    A turning point where the polynomial is 0 to within its coefficients' rounding is one multiple root,
    if `touches` agrees.
    """
    if len(terms) < 2:
        return []
    chain = [terms]
    while len(chain[-1]) > 2:
        chain.append(_slope(chain[-1]))
    sizes = [abs(term) for term in terms]
    # Each derivative is monotone between the roots of the next, and all roots lie within Fujiwara's bound.
    bits = max((sizes[-1 - k].bit_length() - sizes[-1].bit_length() + 1) / k for k in range(1, len(terms)))
    reach = 2.0 ** max(bits + 2, 0) if bits < 1020 else LARGEST
    orders = {-reach: 0, 0.0: 0, reach: 0}
    for order in range(len(chain) - 1, 0, -1):
        knots = sorted(orders)
        values = [_scaled_value(chain[order], x) for x in knots]
        for x in _crossings(chain[order], knots, values) + [0.0] * (not chain[order][0]):
            orders[x] = orders.get(x) or order
    knots = sorted(orders)
    values = [_scaled_value(terms, x) for x in knots]
    runs: list[list[float]] = [[]]
    for place, x in enumerate(knots):
        is_small = abs(values[place]) * int(1 / (8 * EPSILON)) <= _scaled_value(sizes, abs(x))
        if not values[place] or is_small and touches(x):
            values[place] = 0
            runs[-1].append(x)
        elif runs[-1]:
            runs.append([])
    multiple = [max(run, key=orders.__getitem__) for run in runs if run]
    return sorted(_crossings(terms, knots, values) + multiple)


def _crossings(terms: Polynomial, knots: list[float], values: list[int]) -> list[float]:
    cells = zip(pairwise(knots), pairwise(values), strict=True)
    return [_refine(terms, *ends, b > 0) for ends, (a, b) in cells if a < 0 < b or b < 0 < a]


def _rank(x: float) -> int:
    return struct.unpack("q", struct.pack("d", abs(x)))[0]


def _middle(lo: float, hi: float) -> float:
    size = struct.unpack("d", struct.pack("q", (_rank(lo) + _rank(hi)) // 2))[0]
    return -size if lo < 0 else size


def _refine(terms: Polynomial, lo: float, hi: float, rises: bool) -> float:
    """Newton's method on exact values, with bisection wherever it gains too little."""
    slope = _slope(terms)
    x, last_step = lo / 2 + hi / 2, math.inf
    while True:
        value = _scaled_value(terms, x)
        lo, hi = (lo, x) if (value > 0) == rises else (x, hi)
        try:
            step = value / (_scaled_value(slope, x) * x.as_integer_ratio()[1])
        except (ZeroDivisionError, OverflowError):
            step = math.inf
        if x - step == x or not value:
            return x
        if lo < x - step < hi and abs(step) < 0.45 * last_step:
            x, last_step = x - step, abs(step)
            continue
        x, last_step = _middle(lo, hi), math.inf
        if x in (lo, hi):
            return min(lo, hi, key=lambda end: abs(_exact_value(terms, end)))


def _exact_value(terms: Polynomial, x: float) -> Fraction:
    return Fraction(_scaled_value(terms, x), x.as_integer_ratio()[1] ** (len(terms) - 1))
