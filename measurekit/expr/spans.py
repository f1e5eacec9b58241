"""Interval arithmetic on plain arrays: the rules that the primitives' records name."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

CONTINUOUS, MAY_JUMP, MAY_BE_UNDEFINED, UNDEFINED = range(4)


class Span(NamedTuple):
    """Where a function's values lie over a box. The fields broadcast.

    `sign` is 1 or -1 where the values are strictly of that sign, even if they underflow, and else 0.
    `flaw` is the worst that happens on the box. A rule reports its own, and the caller adds the arguments'.
    """

    lo: Any
    hi: Any
    sign: Any = 0
    flaw: Any = CONTINUOUS


UNKNOWN = Span(-math.inf, math.inf, 0, MAY_BE_UNDEFINED)
_ROUNDED_POWERS = (-1, 0, 0.5, 1, 2)  # NumPy takes these by correctly rounded arithmetic


def between(lo: Any, hi: Any, sign: Any = 0, flaw: Any = CONTINUOUS) -> Span:
    """A span with the sign that its ends show. A NaN end, from inf - inf or the like, is no bound."""
    lo, hi = np.fmax(lo, -math.inf), np.fmin(hi, math.inf)
    return Span(lo, hi, np.where(lo > 0, 1, np.where(hi < 0, -1, sign)), flaw)


def never_negative(x: Span) -> Any:
    return (x.lo >= 0) & (x.sign >= 0)


def never_positive(x: Span) -> Any:
    return (x.hi <= 0) & (x.sign <= 0)


def _hull(a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any]:
    return np.fmin(np.fmin(a, b), np.fmin(c, d)), np.fmax(np.fmax(a, b), np.fmax(c, d))


def negative(x: Span) -> Span:
    return Span(-x.hi, -x.lo, -x.sign)


def add(a: Span, b: Span) -> Span:
    agree = never_negative(a) & never_negative(b) | never_positive(a) & never_positive(b)
    return between(a.lo + b.lo, a.hi + b.hi, agree * np.sign(a.sign + b.sign))


def subtract(a: Span, b: Span) -> Span:
    return add(a, negative(b))


def multiply(a: Span, b: Span) -> Span:
    lo, hi = _hull(a.lo * b.lo, a.lo * b.hi, a.hi * b.lo, a.hi * b.hi)
    sign = a.sign * b.sign
    # A factor that may be 0 makes 0 possible, even against an infinite one.
    reach = np.where(sign == 0, 0.0, math.inf)
    return between(np.minimum(lo, reach), np.maximum(hi, -reach), sign)


def divide(a: Span, b: Span) -> Span:
    above, below = never_negative(b), never_positive(b)
    # The sign of a zero end decides which infinity it gives.
    side = np.where(above, 1.0, -1.0)
    first, last = np.copysign(b.lo, side), np.copysign(b.hi, side)
    lo, hi = _hull(a.lo / first, a.lo / last, a.hi / first, a.hi / last)
    one_sided = above != below
    lo, hi = np.where(one_sided, lo, -math.inf), np.where(one_sided, hi, math.inf)
    return between(lo, hi, a.sign * b.sign, MAY_JUMP * (b.sign == 0))


def absolute(x: Span) -> Span:
    return Span(np.maximum(np.maximum(x.lo, -x.hi), 0.0), np.maximum(-x.lo, x.hi), np.abs(x.sign))


def _outwards(end: Any, side: int) -> Any:
    """Two floats further, but not past a power of 2. A value with few digits is exact, and stays."""
    digits, exponent = np.frexp(np.abs(end))
    moved = np.minimum(np.maximum(digits + side * np.sign(end) * 2.0**-52, 0.5), 1.0)
    return np.where(digits * 2.0**40 % 1 > 0, np.copysign(np.ldexp(moved, exponent), end), end)


def power(base: Span, exponent: Span) -> Span:
    span = _power(base, exponent)
    if np.ndim(exponent.lo) == 0 and exponent.lo == exponent.hi and exponent.lo in _ROUNDED_POWERS:
        return span
    # NumPy's last digit depends on the processor, the base's sign and the arrays' layout.
    return span._replace(lo=_outwards(span.lo, -1), hi=_outwards(span.hi, 1))


def _power(base: Span, exponent: Span) -> Span:
    is_whole = (exponent.lo == exponent.hi) & (exponent.lo % 1 == 0)
    if np.all(is_whole):
        return _whole_power(base, exponent.lo)
    real = _real_power(base, exponent)
    if not np.any(is_whole):
        return real
    whole = _whole_power(base, exponent.lo)
    return Span(*[np.where(is_whole, one, other) for one, other in zip(whole, real, strict=True)])


def _whole_power(base: Span, exponent: Any) -> Span:
    is_odd, size = exponent % 2 == 1, absolute(base)
    if np.all(exponent > 0):
        ends = [np.where(is_odd, one, other) for one, other in zip(base[:3], size[:3], strict=True)]
        return between(ends[0] ** exponent, ends[1] ** exponent, ends[2])
    near, far = size.lo**exponent, size.hi**exponent
    least, most = np.minimum(near, far), np.maximum(near, far)
    rises, falls = ~is_odd | never_negative(base), is_odd & never_positive(base)
    lo, hi = np.where(rises, least, -most), np.where(falls & ~rises, -least, most)
    sign = np.where(is_odd, base.sign, size.sign)
    return between(lo, hi, sign, MAY_JUMP * ((exponent < 0) & (base.sign == 0)))


def _real_power(base: Span, exponent: Span) -> Span:
    first, last = np.abs(np.maximum(base.lo, 0.0)), np.abs(np.maximum(base.hi, 0.0))
    lo, hi = _hull(first**exponent.lo, first**exponent.hi, last**exponent.lo, last**exponent.hi)
    # A negative base has powers only at whole exponents.
    is_wild = (base.lo < 0) & (np.floor(exponent.hi) >= exponent.lo)
    flaw = np.where(base.lo < 0, MAY_BE_UNDEFINED, MAY_JUMP * ((base.sign == 0) & (exponent.sign <= 0)))
    flaw = np.where((base.sign < 0) & ~is_wild, UNDEFINED, flaw)
    return between(np.where(is_wild, -math.inf, lo), np.where(is_wild, math.inf, hi), base.sign > 0, flaw)


def monotone(function: Any, direction: int, domain: tuple[float, float], x: Span) -> Span:
    """The rule for a function that rises or falls strictly on its domain."""
    first, last = x.lo, x.hi
    flaw: Any = CONTINUOUS
    if domain != (-math.inf, math.inf):
        first, last = np.clip(first, *domain), np.clip(last, *domain)
        for edge, end in zip(domain, (first, last), strict=True):
            if math.isfinite(edge) and np.isinf(function(edge)):
                flaw = flaw | (end == edge) & ((x.sign == 0) | (edge != 0))
        flaw = np.where((x.lo < domain[0]) | (x.hi > domain[1]), MAY_BE_UNDEFINED, flaw)
        flaw = np.where((x.hi < domain[0]) | (x.lo > domain[1]), UNDEFINED, flaw)
    lo, hi = (function(first), function(last))[::direction]
    if function(0.0) == 0:
        sign = direction * x.sign
    else:
        # A limit of 0 at infinity is never reached.
        sign = direction * sum(-np.sign(e) for e in domain if math.isinf(e) and function(e) == 0)
    return between(lo, hi, sign, flaw)


def rising(function: Any) -> Callable[..., Span]:
    """The rule for a continuous function that never falls in any argument."""
    return lambda *args: between(function(*[x.lo for x in args]), function(*[x.hi for x in args]))


def maximum(a: Span, b: Span) -> Span:
    return between(np.maximum(a.lo, b.lo), np.maximum(a.hi, b.hi), np.maximum(a.sign, b.sign))


def minimum(a: Span, b: Span) -> Span:
    return negative(maximum(negative(a), negative(b)))


def _steps(lo: Any, hi: Any) -> Span:
    return between(lo, hi, 0, MAY_JUMP * (lo != hi))


def stairs(function: Any) -> Callable[[Span], Span]:
    return lambda x: _steps(function(x.lo), function(x.hi))


def floor_divide(a: Span, b: Span) -> Span:
    # A quotient that rounds to a whole number may lie just below it.
    quotient = divide(a, b)
    lo = np.where(never_negative(a) & (b.sign > 0) & (quotient.lo == 0), 0.0, np.ceil(quotient.lo) - 1)
    return _steps(np.where(np.abs(lo) < 2.0**52, lo, lo - np.abs(lo) * 2.0**-51), np.floor(quotient.hi))


def remainder(a: Span, b: Span) -> Span:
    flaw = np.where(b.sign == 0, MAY_BE_UNDEFINED, MAY_JUMP)
    return between(np.minimum(b.lo, 0.0), np.maximum(b.hi, 0.0), 0, flaw)


def signum(x: Span) -> Span:
    return _steps(*[np.where(x.sign == 0, np.sign(end), x.sign) for end in (x.lo, x.hi)])


def truth(always: Any, never: Any) -> Span:
    return _steps(1.0 * always, 1.0 - never)


def _comparison(always: Any, never: Any, a: Span, b: Span) -> Span:
    flaw = np.maximum(a.flaw, b.flaw)
    return truth(always & (flaw < MAY_BE_UNDEFINED), never | (flaw == UNDEFINED))


def _below(a: Span, b: Span) -> Any:
    return (a.hi < b.lo) | never_positive(a) & never_negative(b) & (a.sign < b.sign)


def _at_most(a: Span, b: Span) -> Any:
    return (a.hi <= b.lo) & ((a.hi < b.lo) | (a.hi != 0) | never_positive(a) & never_negative(b))


def less(a: Span, b: Span) -> Span:
    return _comparison(_below(a, b), _at_most(b, a), a, b)


def less_equal(a: Span, b: Span) -> Span:
    return _comparison(_at_most(a, b), _below(b, a), a, b)


def equal(a: Span, b: Span) -> Span:
    return _comparison(_at_most(a, b) & _at_most(b, a), _below(a, b) | _below(b, a), a, b)


def both(a: Span, b: Span) -> Span:
    return _steps(np.minimum(a.lo, b.lo), np.minimum(a.hi, b.hi))


def either(a: Span, b: Span) -> Span:
    return _steps(np.maximum(a.lo, b.lo), np.maximum(a.hi, b.hi))


def opposite(x: Span) -> Span:
    return _steps(1.0 - x.hi, 1.0 - x.lo)


def where(test: Span, yes: Span, no: Span) -> Span:
    flaw = np.clip(np.maximum(yes.flaw, no.flaw), MAY_JUMP, MAY_BE_UNDEFINED)
    mixed = np.minimum(yes.lo, no.lo), np.maximum(yes.hi, no.hi), yes.sign * (yes.sign == no.sign), flaw
    fields = zip(yes, no, mixed, strict=True)
    return Span(*[np.where(test.lo > 0, a, np.where(test.hi > 0, c, b)) for a, b, c in fields])


def _holds_phase(x: Span, phase: float, period: float) -> Any:
    """Whether x may hold phase + k * period, allowing for the rounding of the division."""
    first, last = (x.lo - phase) / period, (x.hi - phase) / period
    margin = 4e-16 * (1 + np.maximum(np.abs(first), np.abs(last)))
    return ~(np.floor(last + margin) < first - margin) & (x.lo < x.hi)


def wave(function: Any, crest: float) -> Callable[[Span], Span]:
    def rule(x: Span) -> Span:
        first, last = function(x.lo), function(x.hi)
        lo = np.where(_holds_phase(x, crest + math.pi, math.tau), -1.0, np.minimum(first, last))
        hi = np.where(_holds_phase(x, crest, math.tau), 1.0, np.maximum(first, last))
        return between(np.fmax(lo, -1.0), np.fmin(hi, 1.0))

    return rule


def tangent(x: Span) -> Span:
    pole = _holds_phase(x, math.pi / 2, math.pi)
    lo, hi = np.where(pole, -math.inf, np.tan(x.lo)), np.where(pole, math.inf, np.tan(x.hi))
    return between(lo, hi, 0, MAY_JUMP * pole)


def angle(y: Span, x: Span) -> Span:
    """The rule for `arctan2`, which is greatest and least at corners unless the box meets its cut."""
    top = np.where((y.hi == 0) & (y.sign < 0), -0.0, y.hi + 0.0)
    lo, hi = _hull(*[np.arctan2(a, b + 0.0) for a in (y.lo + 0.0, top) for b in (x.lo, x.hi)])
    is_cut = (x.lo < 0) & (y.lo < 0) & ~np.signbit(top)
    has_origin = (x.sign == 0) & (y.sign == 0)
    lo, hi = np.where(is_cut, -math.pi, lo), np.where(is_cut, math.pi, hi)
    return between(lo, hi, y.sign, MAY_JUMP * (is_cut | has_origin))


def valley(function: Any, bottom: float, start: float = -math.inf) -> Callable[[Span], Span]:
    """The rule for a function that falls from `start` to `bottom` and then rises. Below `start`, poles."""

    def rule(x: Span) -> Span:
        ends = function(x.lo + 0.0), function(x.hi)
        lo, hi = np.minimum(function(np.clip(bottom, x.lo, x.hi)), np.minimum(*ends)), np.maximum(*ends)
        is_wild = (x.lo < start) & (x.lo < x.hi)
        flaw = MAY_JUMP * (is_wild | (x.lo == start) & (x.sign == 0))
        return between(np.where(is_wild, -math.inf, lo), np.where(is_wild, math.inf, hi), 0, flaw)

    return rule
