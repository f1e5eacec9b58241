"""The exact constant that a float stands for."""

import functools
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from measurekit.sets.matching import EPSILON, LARGEST_WHOLE

_LONGEST_DECIMAL = 6
_LARGEST_DENOMINATOR = 10_000
_LARGEST_HEIGHT = 10**7
_LARGEST_FACTORIAL = 256


class LargeGamma(sp.Function):
    """The gamma function, left as it is at a large number, where SymPy would work out every digit."""

    is_positive = True

    @classmethod
    def eval(cls, x: Any) -> Any:
        return None if x.is_Rational and x > _LARGEST_FACTORIAL else sp.gamma(x)

    def _eval_evalf(self, prec: int) -> Any:
        return sp.gamma(sp.Float(self.args[0], precision=prec + 64))

    def _sympystr(self, printer: Any) -> str:
        return f"gamma({self.args[0]})"

    def _latex(self, printer: Any, exp: Any = None) -> str:
        return str(printer._print_gamma(self, exp))


def _ratio(value: float) -> Any:
    if not 1e-7 < abs(value) < _LARGEST_HEIGHT:
        return None
    ratio = Fraction(value).limit_denominator(_LARGEST_DENOMINATOR)
    is_simple = abs(ratio.numerator * ratio.denominator) <= _LARGEST_HEIGHT
    return sp.Rational(ratio) if is_simple and abs(ratio - value) <= 1e-13 * abs(value) else None


def _times_pi(value: float) -> Any:
    ratios = ((_ratio(value / math.pi**power), power) for power in (0, 1, -1, 2))
    return next((ratio * sp.pi**power for ratio, power in ratios if ratio is not None), None)


def _candidates(value: float) -> Iterator[Any]:
    yield _times_pi(value)
    if (square := _times_pi(value * value)) is not None:
        yield sp.sign(value) * sp.sqrt(square)
    for offset in (0, sp.S.Half, 1) if abs(value) < 20 else ():
        if (power := _times_pi(math.exp(2 * (value - float(offset))))) is not None:
            yield sp.log(sp.sqrt(power)) + offset
    for whole, sign in ((0, 1), (1, -1)):
        rest = sign * (value - whole)
        if rest > 0 and (exponent := _ratio(math.log(rest))) is not None:
            yield whole + sign * sp.exp(exponent)
    for constant in (sp.EulerGamma, -2 / sp.pi):
        if (whole := round(value - float(constant))) in (0, 1):
            yield whole + constant


@functools.lru_cache(maxsize=1024)
def exact(value: float) -> Any:
    """A simple constant within a few roundings of the float, or else the float with all its digits."""
    if not math.isfinite(value):
        return sp.nan if math.isnan(value) else sp.oo * int(np.sign(value))
    if value.is_integer() and abs(value) <= LARGEST_WHOLE:
        return sp.Integer(int(value))
    if 1e-12 < abs(value) < 1e12:
        if float(text := f"{value:.{_LONGEST_DECIMAL}g}") == value:
            return sp.Rational(Fraction(text))
        for each in _candidates(value):
            if each is not None and abs(float(each) - value) <= 8 * EPSILON * abs(value):
                return each
    return sp.Float(value, 17)
