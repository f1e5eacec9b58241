"""Masses and moments over an interval, from a family's own formulas."""

from typing import Any

import sympy as sp

from measurekit.symbolic.facts import Facts, is_zero
from measurekit.symbolic.laws import Law

HIGHEST_DEGREE = 32


def _ends_of(law: Law) -> tuple[Any, Any]:
    if law.family.ends:
        return tuple(law.traced(law.family.ends))
    return law.traced(lambda *parameters: (law.family._line.start, law.family._line.stop))


def window_mass(law: Law, ends: tuple[Any, Any], lo: Any, hi: Any, gap: int, facts: Facts) -> Any:
    """For a window inside the law's `ends`. `gap` is 1 for a count."""
    from_start, to_end = (a == b or is_zero(a - b) for a, b in zip(ends, (lo, hi), strict=True))
    if from_start and to_end:
        return sp.S.One
    lo, is_at_start = _short_of(lo, ends[0], sp.Max, gap, facts)
    hi, is_at_end = _short_of(hi, ends[1], sp.Min, gap, facts)

    def tail(x: Any, upper: bool, at_end: int, is_at: Any) -> Any:
        inside = law.tail(x, upper)
        return None if inside is None else sp.Piecewise((at_end, is_at), (inside, True))

    if to_end:
        return tail(lo - gap, True, 1, is_at_start)
    below = tail(hi, False, 1, is_at_end)
    return below if from_start or below is None else below - tail(lo - gap, False, 0, is_at_start)


def _short_of(x: Any, end: Any, extreme: Any, gap: int, facts: Facts) -> tuple[Any, Any]:
    """A window's edge where it stops short of the law's end, and the condition under which it does not.

    A family's formula for a tail holds only inside its support.
    """
    is_clipped = isinstance(x, extreme) and end in x.args
    if end.is_infinite or not (is_clipped or gap):
        return x, sp.false
    x = extreme(*[each for each in x.args if each != end]) if is_clipped else x
    return x, facts.decide(x <= end if extreme is sp.Max else x >= end)


def degree_of(value: Any, v: Any) -> Any:
    """A bound on a polynomial's degree, found without multiplying out. Infinite for anything else."""
    if not value.has(v) or value == v:
        return int(value == v)
    if value.is_Add or value.is_Mul:
        degrees = [degree_of(each, v) for each in value.args]
        return max(degrees) if value.is_Add else sum(degrees)
    is_power = value.is_Pow and value.exp.is_Integer and value.exp > 0
    return value.exp * degree_of(value.base, v) if is_power else sp.oo


def under_law(own: Any, law: Law, v: Any, lo: Any, hi: Any, facts: Facts) -> Any:
    """A polynomial's average, from the family's formulas."""
    if degree_of(own, v) > HIGHEST_DEGREE or not (law.family.ends or law.family._line):
        return None
    start, stop = ends = _ends_of(law)
    if v.is_integer and own.has(v) and hi == stop and (skipped := lo - start) in (1, 2):
        whole = under_law(own, law, v, start, stop, facts)
        first = [own.subs(v, start + i) * law.density(start + i) for i in range(skipped)]
        return None if whole is None else whole - sp.Add(*first)
    mass = window_mass(law, ends, lo, hi, int(bool(v.is_integer)), facts)
    if mass is None or not own.has(v):
        return None if mass is None else own * mass
    moments = [] if mass != 1 else [_moment(law, k) for k in range(sp.degree(own, v) + 1)]
    if not moments or any(each is None for each in moments):
        return None
    moments = [facts.resolved(each) for each in moments]
    terms = [c * each for c, each in zip(sp.Poly(own, v).all_coeffs()[::-1], moments, strict=True) if c != 0]
    return sp.Add(*terms) if len(terms) == 1 or not any(each.has(sp.oo, sp.nan) for each in terms) else None


def _moment(law: Law, k: int) -> Any:
    if k < 2:
        return law.formula("mean") if k else sp.S.One
    if (value := law.formula("moment", float(k))) is not None or k > 2:
        return value
    mean, variance = law.formula("mean"), law.formula("var")
    return None if mean is None or variance is None else variance + mean**2
