"""Sums of geometric, exponential and binomial series, known by the ratio of their terms."""

from typing import Any

import sympy as sp

from measurekit.symbolic.facts import Facts, is_zero
from measurekit.symbolic.tidying import tidy


def series_sum(term: Any, k: Any, lo: Any, hi: Any, facts: Facts) -> tuple[Any, tuple[Any, ...]] | None:
    """The sum, and the conditions under which it converges."""
    if lo.is_infinite:
        return None
    j = sp.Dummy("j", integer=True, nonnegative=True)
    first, own, following = (term.xreplace({k: lo + each}) for each in (0, j, j + 1))
    ratio = tidy(following / own, facts | [lo + j + 1 <= hi] if hi is not sp.oo else facts)
    if not ratio.has(j):
        if hi is sp.oo:
            return first / (1 - ratio), (facts.decide(sp.Abs(ratio) < 1),)
        return first * (1 - ratio ** (hi - lo + 1)) / (1 - ratio), (facts.decide(sp.Ne(ratio, 1)),)
    line = sp.cancel(ratio * (j + 1)) if ratio.is_rational_function(j) else ratio
    if not line.is_polynomial(j) or sp.degree(line, j) > 1:
        return None
    slope, start = line.diff(j), line.xreplace({j: 0})
    if slope == 0:
        return (first * sp.exp(start), ()) if hi is sp.oo else None
    # Over one denominator, the base cancels against the first term.
    top, bottom = sp.together(1 - slope).as_numer_denom()
    sign, power = facts.sign(bottom), sp.cancel(-start / slope)
    value = first * ((sign * top) ** power * (sign * bottom) ** -power if sign else (1 - slope) ** power)
    if hi is sp.oo:
        return value, (facts.decide(sp.Abs(slope) < 1),)
    return (value, ()) if is_zero(sp.expand(start + slope * (hi - lo))) else None
