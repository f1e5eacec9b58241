"""Put numbers into a symbolic answer, and compare it with the numeric answer."""

import mpmath
import numpy as np
import sympy as sp


def exactly(number):
    return sp.Rational(str(number))


def _unevaluated(value):
    """An innermost integral or sum with no symbols left in it, by mpmath."""
    ((v, lo, hi),) = value.limits
    integrand = sp.lambdify(v, value.function, "mpmath")
    if isinstance(value, sp.Integral):
        return sp.Float(mpmath.quad(integrand, [float(lo), float(hi)]))
    return sp.Float(mpmath.nsum(integrand, [lo, hi]))


def _scalar(answer, numbers):
    value = sp.S(answer).subs({symbol: exactly(number) for symbol, number in numbers.items()})
    value = value.replace(
        lambda each: isinstance(each, sp.Integral | sp.Sum) and not each.free_symbols, _unevaluated
    )
    return float(sp.N(value, 20))


def substituted(answer, numbers):
    """As floats. A complex value, or a symbol that is left, raises TypeError."""
    if isinstance(answer, sp.MatrixBase):
        answer = answer.tolist()
    return np.array([_scalar(each, numbers) for each in np.array(answer, object).flat])


def agrees(answer, numbers, expected):
    assert not any(sp.S(each).has(sp.Float, sp.Dummy) for each in np.array(answer, object).flat)
    got = substituted(answer, numbers)
    np.testing.assert_allclose(got.ravel(), np.ravel(expected), rtol=1e-8, atol=1e-14, equal_nan=False)


def same(got, expected):
    assert not got.has(sp.Float, sp.Dummy)
    assert sp.simplify(got - expected) == 0
