"""The logarithm of an expression as a sum over its factors, with rational ones split at their roots."""

from fractions import Fraction

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.analysis.polynomials import as_rational, real_roots
from measurekit.expr import Value, is_traced


def factored_log(value: Value) -> Value:
    """log|value|, in which common factors of sums of fractions have met."""
    logs: list[Value] = []
    for node, power in _factors(value):
        logs += [power * part for part in _split(node)]
    return m.expression(m.polynomial(sum(logs, 0.0), m.textbook))


def _factors(value: Value) -> list[tuple[Value, float]]:
    terms = m._as_product(m.polynomial(value))
    return [each for monomial, number in terms.items() for each in [(number, 1.0), *monomial]] or [(0.0, 1.0)]


def _split(value: Value) -> list[Value]:
    rational = as_rational(value) if is_traced(value) else None
    if rational is None or not rational.numerator:
        return [np.log(np.abs(value))]
    top, bottom = (_linear_factors(each, rational.kernel) for each in rational[1:])
    if top is None or bottom is None:
        return [np.log(np.abs(value))]
    lead = abs(Fraction(rational.numerator[-1], rational.denominator[-1]))
    return [np.log(float(lead)), *top, *[-each for each in bottom]]


def _linear_factors(terms: list[int], x: Value) -> list[Value] | None:
    """The logs of the factors x - root, if the roots are all exact floats."""
    rest, logs = [Fraction(each) for each in terms], []
    for root in real_roots(terms):
        while len(rest) > 1 and (quotient := _divided(rest, Fraction(root))) is not None:
            rest = quotient
            logs.append(np.log(np.abs(root - x if root > 0 else x - root)))
    return logs if len(rest) == 1 else None


def _divided(terms: list[Fraction], root: Fraction) -> list[Fraction] | None:
    """By x - root, if that leaves nothing over."""
    running = [terms[-1]]
    for term in reversed(terms[:-1]):
        running.append(term + root * running[-1])
    return None if running[-1] else running[-2::-1]
