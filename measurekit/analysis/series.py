"""Truncated asymptotic series in t → ∞, whose explicit remainder turns cancellation into `Unknown`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from measurekit.analysis import scales
from measurekit.analysis.scales import LOG_T, ONE, ROUNDING, Scale, Unknown

Term: TypeAlias = tuple[Scale, float, float]
"""A scale, its coefficient, and the bulk: the size of all that was added up, which bounds the rounding."""

Remainder: TypeAlias = tuple[Scale, float]
"""A scale, and a bound on the upper limit of |remainder| / scale. Infinity stands for some finite bound."""

TAYLOR_TERMS = 5
_MOST_TERMS = 7
_TINY, _HUGE = 1e-300, 1e300
_EXP = [1 / math.factorial(n) for n in range(TAYLOR_TERMS)]
_LOG1P = [0.0] + [-((-1.0) ** n) / n for n in range(1, TAYLOR_TERMS)]


class Series:
    """A sum of terms, fastest first, and perhaps a remainder, which is no faster than the last of them."""

    __slots__ = ("terms", "remainder")

    def __init__(self, terms: Sequence[Term] = (), remainder: Remainder | None = None) -> None:
        self.terms, self.remainder = terms, remainder

    @staticmethod
    def of(number: Series | float, scale: Scale = ONE) -> Series:
        if isinstance(number, Series):
            return number
        if not math.isfinite(number):
            raise Unknown
        return Series([(scale, number, abs(number))] if number else [])

    @staticmethod
    def between(lo: float, hi: float) -> Series:
        """Something that ends up in [lo, hi], and may have no limit."""
        return Series.of((lo + hi) / 2) + Series((), (ONE, max(abs(hi - lo) / 2, _TINY)))

    @property
    def scale(self) -> Scale | None:
        """A scale that it does not outgrow; None if it is exactly 0."""
        return self.terms[0][0] if self.terms else self.remainder[0] if self.remainder else None

    @property
    def is_bounded(self) -> bool:
        return (self.scale or ONE) <= ONE

    def envelope(self) -> Series:
        """Some bounded multiple of it."""
        return Series((), (self.scale, math.inf)) if self.scale else self

    def leading(self) -> tuple[Scale, float, float]:
        """The fastest scale, its coefficient, and how far the remainder may move that."""
        scale = self.scale or ONE
        spread = self.remainder[1] if self.remainder and self.remainder[0] == scale else 0.0
        return scale, self.terms[0][1] if self.terms else 0.0, spread

    def sign(self) -> float:
        """The sign that it has in the end."""
        _, coefficient, spread = self.leading()
        if spread and abs(coefficient) <= spread * (1 + 1e-9):
            raise Unknown
        return math.copysign(1.0, coefficient) if coefficient else 0.0

    def limit(self) -> float:
        scale, coefficient, spread = self.leading()
        if scale > ONE:
            return self.sign() * math.inf
        if scale == ONE and spread > _TINY:
            raise Unknown
        return coefficient if scale == ONE else 0.0

    def __add__(self, other: Series | float) -> Series:
        other = Series.of(other)
        return _collect([*self.terms, *other.terms], [r for r in (self.remainder, other.remainder) if r])

    def __mul__(self, other: Series | float) -> Series:
        other = Series.of(other)
        terms = [
            (scales.times(s, z), a * b, max(abs(a) * bulk_b, abs(b) * bulk_a))
            for s, a, bulk_a in self.terms
            for z, b, bulk_b in other.terms
        ]
        remainders = []
        for first, second in ((self, other), (other, self)):
            if first.remainder and second.scale:
                scale, coefficient, spread = second.leading()
                size = first.remainder[1] * (abs(coefficient) + spread)
                remainders.append((scales.times(first.remainder[0], scale), max(size, _TINY)))
        return _collect(terms, remainders)

    def __neg__(self) -> Series:
        return Series([(scale, -number, bulk) for scale, number, bulk in self.terms], self.remainder)

    def __sub__(self, other: Series | float) -> Series:
        return self + -other

    def __rsub__(self, other: float) -> Series:
        return -self + other

    def __truediv__(self, other: Series | float) -> Series:
        return self * Series.of(other) ** -1.0

    def __rtruediv__(self, other: float) -> Series:
        return self**-1.0 * other

    __radd__, __rmul__ = __add__, __mul__

    def __abs__(self) -> Series:
        try:
            return self if self.sign() >= 0 else -self
        except Unknown:
            scale, coefficient, spread = self.leading()
            return Series((), (scale, abs(coefficient) + spread))

    def __pow__(self, exponent: float) -> Series:
        if exponent == 2:
            return self * self
        if not self.terms and self.remainder and exponent > 0:
            return Series((), (scales.power(self.remainder[0], exponent), self.remainder[1] ** exponent))
        if not self.sign() or self.sign() < 0 and exponent % 1:
            raise Unknown
        scale, coefficient, excess = self._factored()
        lead = _monomial(scales.power(scale, exponent), _or_infinity(pow, coefficient, exponent))
        if excess.scale is None:
            return lead
        binomials = [1.0]
        for n in range(1, TAYLOR_TERMS):
            binomials.append(binomials[-1] * (exponent - n + 1) / n)
        return excess._near_zero(lambda u: (1 + u) ** exponent, binomials) * lead

    def log(self) -> Series:
        if self.sign() <= 0:
            raise Unknown
        scale, coefficient, excess = self._factored()
        terms = [(each, multiple, abs(multiple)) for each, multiple in scales.logarithm(scale)]
        if abs(coefficient - 1) > ROUNDING:
            terms.append((ONE, math.log(coefficient), abs(math.log(coefficient))))
        return Series(terms) + excess._near_zero(math.log1p, _LOG1P)

    def exp(self) -> Series:
        if self.remainder and self.remainder[0] > ONE:
            scale, coefficient, spread = self.leading()
            if self.sign() > 0 or scale < LOG_T:
                raise Unknown
            half = (coefficient + spread) / 2
            return Series((), (scales.exponential([(scale, half, -half)]), 1.0))
        scale = scales.exponential(term for term in self.terms if term[0] > ONE)
        constant = sum(term[1] for term in self.terms if term[0] == ONE)
        small = Series([term for term in self.terms if term[0] < ONE], self.remainder)
        if small.leading()[0] == ONE and small.leading()[2] == math.inf:
            return Series((), (scale, math.inf))
        return small._near_zero(math.exp, _EXP) * _monomial(scale, _or_infinity(math.exp, constant))

    def taylor(self, coefficients: Sequence[float]) -> Series:
        """The power series that starts with these coefficients, at this series, which tends to 0."""
        terms, power = list(Series.of(coefficients[0]).terms), self
        if self.scale is None:
            return Series(terms)
        remainders = [(scales.power(self.scale, len(coefficients)), math.inf)]
        if self.remainder:
            remainders.append((self.remainder[0], math.inf))
        elif len(self.terms) == 1:
            (scale, number, bulk), lower = self.terms[0], 1.0
            for degree, coefficient in enumerate(coefficients[1:], 1):
                if coefficient:
                    size = lower * coefficient
                    terms.append((scales.power(scale, degree), size * number, abs(size) * bulk))
                lower *= number
            return _collect(terms, remainders)
        for degree, coefficient in enumerate(coefficients[1:], 1):
            power = power * self if degree > 1 else self
            if coefficient:
                terms += [(s, c * coefficient, bulk * abs(coefficient)) for s, c, bulk in power.terms]
                remainders += [(power.remainder[0], math.inf)] if power.remainder else []
        return _collect(terms, remainders)

    def _near_zero(self, monotone: Callable[[float], float], coefficients: Sequence[float]) -> Series:
        """A function of this series, which tends to 0 or wanders about it."""
        if self.scale == ONE:
            spread = self.leading()[2]
            return Series.between(monotone(-spread), monotone(spread))
        return self.taylor(coefficients)

    def _factored(self) -> tuple[Scale, float, Series]:
        """It is coefficient · scale · (1 + excess)."""
        scale, coefficient, _ = self.terms[0]
        rest = Series(self.terms[1:], self.remainder)
        if rest.scale:
            rest = rest * _monomial(scales.power(scale, -1), 1 / coefficient)
        return scale, coefficient, rest


def _or_infinity(function: Callable[..., float], *arguments: float) -> float:
    try:
        return function(*arguments)
    except OverflowError:
        return math.inf


def _monomial(scale: Scale, coefficient: float) -> Series:
    return _collect([(scale, coefficient, abs(coefficient))], [])


def _collect(terms: Iterable[Term], remainders: list[Remainder]) -> Series:
    """Add like terms, drop those that cancel, and move what cannot be kept into the remainder."""
    sums: dict[Scale, Term] = {}
    for term in terms:
        scale, coefficient, bulk = term
        if not _TINY < bulk < _HUGE:
            # Past the range of floats only the order of a term is known.
            remainders.append((scale, _TINY if bulk <= _TINY else math.inf))
        elif old := sums.get(scale):
            sums[scale] = scale, old[1] + coefficient, old[2] + bulk
        else:
            sums[scale] = term
    kept = sorted([term for term in sums.values() if abs(term[1]) > ROUNDING * term[2]], reverse=True)
    if len(kept) > 1 and kept[0][1] * kept[1][1] < 0 and scales.are_alike(kept[0][0], kept[1][0]):
        remainders.append((kept[0][0], math.inf))
    if len(kept) > _MOST_TERMS:
        remainders.append((kept[_MOST_TERMS][0], abs(kept[_MOST_TERMS][1])))
        del kept[_MOST_TERMS:]
    if not remainders:
        return Series(kept)
    order = max(remainders)[0]
    size = sum([each[1] for each in remainders if each[0] == order])
    while kept and (kept[-1][0] < order or kept[-1][0] == order and size == math.inf):
        kept.pop()
    return Series(kept, (order, size))
