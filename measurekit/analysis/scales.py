"""Rates of growth as t → ∞: exp(growth) · t^a · log(t)^b · loglog(t)^c.

A scale is the tuple `(growth, a, b, c)`, laid out so that Python's order of tuples is the order of growth.
`growth` is a sum of multiples of scales above log t, fastest first. Each is held as
`(sign, scale**sign, multiple)`, and `(0,)` ends the list.
"""

import functools
import math
from collections.abc import Iterable
from typing import Any, TypeAlias

Scale: TypeAlias = tuple[Any, float, float, float]

ROUNDING = 4 * math.ulp(1.0)
_NO_GROWTH = ((0,),)
# Powers are drawn to multiples of its reciprocal, so that 0.1 + 0.2 is 0.3.
_DENOMINATOR = 720720 * 1000.0

ONE: Scale = (_NO_GROWTH, 0.0, 0.0, 0.0)
T: Scale = (_NO_GROWTH, 1.0, 0.0, 0.0)
LOG_T: Scale = (_NO_GROWTH, 0.0, 1.0, 0.0)
LOG_LOG_T: Scale = (_NO_GROWTH, 0.0, 0.0, 1.0)


class Unknown(Exception):
    """The expansion does not settle what was asked of it."""


def _snapped(number: float, bulk: float) -> float:
    """The simple fraction that `number` equals up to the rounding of terms of size `bulk`, or itself."""
    if number % 1 == 0:
        return number
    if not bulk < 1e290:
        raise Unknown
    fraction = round(number * _DENOMINATOR) / _DENOMINATOR
    return fraction if abs(number - fraction) <= ROUNDING * bulk else number


def _sum(a: float, b: float) -> float:
    return _snapped(a + b, abs(a) + abs(b)) if a and b else a + b


def _product(a: float, b: float) -> float:
    return _snapped(a * b, abs(a * b))


def _pack(multiples: Iterable[tuple[Scale, float]]) -> Any:
    ordered = sorted(multiples, reverse=True)
    return (*[(1, s, m) if m > 0 else (-1, power(s, -1), m) for s, m in ordered if m], (0,))


def _unpack(growth: Any) -> list[tuple[Scale, float]]:
    return [(scale if sign > 0 else power(scale, -1), multiple) for sign, scale, multiple in growth[:-1]]


@functools.lru_cache(maxsize=1024)
def times(first: Scale, second: Scale) -> Scale:
    if ONE in (first, second):
        return second if first == ONE else first
    growth = first[0]
    if len(growth) == 1:
        growth = second[0]
    elif len(second[0]) > 1:
        multiples = dict(_unpack(growth))
        for scale, multiple in _unpack(second[0]):
            multiples[scale] = _sum(multiples.get(scale, 0.0), multiple)
        growth = _pack(multiples.items())
    return growth, _sum(first[1], second[1]), _sum(first[2], second[2]), _sum(first[3], second[3])


@functools.lru_cache(maxsize=1024)
def power(scale: Scale, exponent: float) -> Scale:
    growth, a, b, c = scale
    if len(growth) > 1:
        growth = _pack((each, _product(multiple, exponent)) for each, multiple in _unpack(growth))
    return growth, _product(a, exponent), _product(b, exponent), _product(c, exponent)


def logarithm(scale: Scale) -> list[tuple[Scale, float]]:
    """log(scale), as multiples of scales."""
    growth, a, b, c = scale
    if c:
        raise Unknown
    return [pair for pair in (*_unpack(growth), (LOG_T, a), (LOG_LOG_T, b)) if pair[1]]


def exponential(multiples: Iterable[tuple[Scale, float, float]]) -> Scale:
    """exp of a sum of `(scale, multiple, bulk)`, where every scale is above `ONE`."""
    rest = {scale: _snapped(multiple, bulk) for scale, multiple, bulk in multiples}
    a, b = rest.pop(LOG_T, 0.0), rest.pop(LOG_LOG_T, 0.0)
    if any(scale < LOG_T for scale in rest):
        raise Unknown
    return _pack(rest.items()), a, b, 0.0


def are_alike(first: Any, second: Any) -> bool:
    """Whether two scales may differ by rounding alone."""
    if isinstance(first, tuple):
        return len(first) == len(second) and all(map(are_alike, first, second))
    return abs(first - second) <= 16 * ROUNDING * abs(first)
