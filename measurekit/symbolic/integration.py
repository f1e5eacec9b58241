"""Integrate and sum variables out of parts: in closed form where one is found, and unevaluated otherwise."""

import contextlib
import functools
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

import sympy as sp

from measurekit.symbolic.facts import Facts, is_zero
from measurekit.symbolic.kernels import Shape, is_whole, match, shape_of
from measurekit.symbolic.laws import Law
from measurekit.symbolic.parts import Part, Range, between, capped, merged, ranges, smooth
from measurekit.symbolic.series import series_sum
from measurekit.symbolic.tidying import tidy, within_budget
from measurekit.symbolic.translation import indicator

_MOST_TERMS = 64
_OPAQUE = (sp.Integral, sp.Sum, sp.DiracDelta)
_OBSCURE = (
    *_OPAQUE,
    sp.meijerg,
    sp.hyper,
    sp.exp_polar,
    sp.I,
    sp.nan,
    sp.zoo,
    sp.Limit,
    sp.AccumBounds,
    sp.arg,
)

_assumed: ContextVar[list[Any] | None] = ContextVar("assumed", default=None)


@contextlib.contextmanager
def assuming_finite() -> Iterator[list[Any]]:
    """Gather the conditions under which a normaliser is finite, in place of branching on them."""
    conditions: list[Any] = []
    token = _assumed.set(conditions)
    try:
        yield conditions
    finally:
        _assumed.reset(token)


def integrated(part: Part, facts: Facts, keep: Iterable[Any] = ()) -> list[Part]:
    """Without all its variables but those to `keep`."""
    done, pending, keep = [], smooth(part, facts), set(keep)
    while pending:
        part = pending.pop(0)
        free = [each for each in reversed(part.variables) if each not in keep]
        if not free:
            done.append(part)
            continue
        found = without_one(part, free, facts)
        pending = capped([*merged(each for way in found for each in smooth(way, facts)), *pending])
    return merged(done)


def without_one(part: Part, free: list[Any], facts: Facts) -> list[Part]:
    """A closed form that needs no condition is best, and SymPy's own search is the last resort."""
    fallback = None
    for search in (False, True):
        for v in free:
            if (found := _without(part, v, facts, search)) is not None:
                if part.density.has(*_OPAQUE) or not any(each.density.has(*_OPAQUE) for each in found):
                    return found
                fallback = fallback or found
        if fallback:
            return fallback
    return _without(part, free[0], facts, None) or []


def total(parts: Iterable[Part], facts: Facts) -> Any:
    bare = [each for part in parts for each in integrated(part.with_outputs({}), facts)]
    return tidy(sp.Add(*[guarded(each, facts) for each in merged(bare)]), facts)


def guarded(part: Part, facts: Facts) -> Any:
    """The density of a part with no variables, and 0 where its conditions fail."""
    return sp.Piecewise((tidy(part.density, facts | part.conditions), sp.And(*part.conditions)), (0, True))


def _without(part: Part, v: Any, facts: Facts, search: bool | None) -> list[Part] | None:
    """None if no closed form is found. `search` lets SymPy look for one, and None gives up at once."""
    part = part.opened([other for other, law in part.laws.items() if law.has(v)])
    found = []
    for case in ranges(part, v, facts):
        rest = replace(case.part.without(v), laws={k: law for k, law in case.part.laws.items() if k != v})
        if v.is_integer and (count := case.hi - case.lo).is_Integer and count < _MOST_TERMS:
            listed = case.part.times(where=case.unsolved)
            found += [listed.at(v, case.lo + i) for i in range(count + 1)]
            continue
        constant, own = case.part.density.as_independent(v, as_Add=False)
        known, law = rest.known(facts), case.part.laws.get(v)
        if search is None:
            value = _unevaluated(own * (law.density(v) if law else 1), v, case)
        elif (
            case.unsolved or own.has(*_OPAQUE) or (value := _closed(own, law, v, case, known, search)) is None
        ):
            return None
        found.append(replace(rest, density=constant * value))
    return found


def _unevaluated(integrand: Any, v: Any, case: Range) -> Any:
    integrand = tidy(integrand, Facts() | between(v, case.lo, case.hi)) * indicator(sp.And(*case.unsolved))
    return (sp.Sum if v.is_integer else sp.Integral)(integrand, (v, case.lo, case.hi))


def _closed(own: Any, law: Law | None, v: Any, case: Range, facts: Facts, search: bool) -> Any:
    lo, hi = case.lo, case.hi
    if law and (value := _under_law(own, law, v, lo, hi, facts)) is not None:
        return value
    own = own * law.density(v) if law else own
    inside = Part(variables=(v,), conditions=between(v, lo, hi)).known(facts)
    own = inside.resolved(own)
    if search:
        return _by_sympy(tidy(own, inside), v, lo, hi, facts)
    if not own.has(v):
        return own * (hi - lo + int(bool(v.is_integer)))
    if v.is_integer:
        found = series_sum(own, v, lo, hi, facts)
        return found and _with_conditions(*found, sp.Sum(own, (v, lo, hi)))
    if (value := _of_term(own, v, lo, hi, facts, inside)) is not None:
        return value
    terms = sp.Add.make_args(sp.expand_mul(sp.expand_multinomial(own, deep=False), deep=False))
    if not 1 < len(terms) <= _MOST_TERMS:
        return None
    values = [_of_term(each, v, lo, hi, facts, inside) for each in terms]
    is_found = all(each is not None and not each.has(sp.oo, -sp.oo, sp.Integral) for each in values)
    return sp.Add(*values) if is_found else None


def _ends_of(law: Law) -> tuple[Any, Any]:
    if law.family.ends:
        return tuple(law.traced(law.family.ends))
    return law.traced(lambda *parameters: (law.family._line.start, law.family._line.stop))


def window_mass(law: Law, ends: tuple[Any, Any], lo: Any, hi: Any, gap: int, facts: Facts) -> Any:
    """For a window inside the law's `ends`. `gap` is 1 for a count."""
    from_start, to_end = (a == b or is_zero(a - b) for a, b in zip(ends, (lo, hi), strict=True))
    if from_start and to_end:
        return sp.S.One
    if to_end:
        return law.tail(lo - gap, upper=True)
    below = law.tail(hi, upper=False)
    return below if from_start or below is None else below - law.tail(lo - gap, upper=False)


def _under_law(own: Any, law: Law, v: Any, lo: Any, hi: Any, facts: Facts) -> Any:
    """A polynomial's average, from the family's formulas."""
    if not own.is_polynomial(v) or not (law.family.ends or law.family._line):
        return None
    mass = window_mass(law, _ends_of(law), lo, hi, int(bool(v.is_integer)), facts)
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


def _of_term(term: Any, v: Any, lo: Any, hi: Any, facts: Facts, inside: Facts) -> Any:
    if (shape := shape_of(term, v, inside)) is not None:
        value = _elementary(shape, lo, hi, facts)
        value = _named(shape, lo, hi, facts) if value is None else value
        value = _in_a_power(shape, lo, hi, facts) if value is None else value
        if value is not None:
            return _with_conditions(*value, sp.Integral(term, (v, lo, hi)))
    elif not v.is_positive and not (in_exp := term.subs(v, sp.log(t := sp.Dummy("t", positive=True)))).has(
        sp.log(t)
    ):
        ends = sp.exp(lo), sp.exp(hi)
        return _of_term(in_exp / t, t, *ends, facts, facts | between(t, *ends))
    factors = sp.Mul.make_args(term)
    polynomial = sp.Mul(*[each for each in factors if each.is_polynomial(v)])
    shape = shape_of(term / polynomial, v, inside) if polynomial.has(v) else None
    if shape is None or 2 not in shape.powers or (value := _named(shape, lo, hi, facts)) is None:
        return None
    average = _gaussian_parts(sp.Poly(polynomial, v), term / polynomial, shape, value[0], lo, hi)
    return _with_conditions(average, value[1], sp.Integral(term, (v, lo, hi)))


def _with_conditions(value: Any, conditions: tuple[Any, ...], otherwise: Any) -> Any:
    if (assumed := _assumed.get()) is not None and not any(each.atoms(sp.Dummy) for each in conditions):
        assumed += conditions
        return value
    return sp.Piecewise((value, sp.And(*conditions)), (otherwise, True))


Value = tuple[Any, tuple[Any, ...]] | None
"""An integral, and the conditions under which it is right."""


def _elementary(shape: Shape, lo: Any, hi: Any, facts: Facts) -> Value:
    """One power or one exponential. It also settles which kernels diverge at an end."""
    if shape.quadratics or shape.log_square:
        return None
    infinite = sp.sign(shape.constant.xreplace(facts.stand_ins(shape.constant))) * sp.oo
    if _diverges(shape, lo, hi, facts):
        return (
            infinite if infinite.is_infinite and not infinite.free_symbols else shape.constant * sp.oo
        ), ()
    if lo.is_infinite or hi.is_infinite or len(shape.roots) + len(shape.powers) != 1:
        return None
    if (rate := shape.powers.get(1)) is not None:
        return shape.constant * (sp.exp(rate * hi) - sp.exp(rate * lo)) / rate, (
            facts.decide(sp.Ne(rate, 0)),
        )
    if not shape.roots:
        return None
    ((power, root),) = shape.roots
    side = 1 if facts.sign(lo - root) == 1 else -1 if facts.sign(root - hi) == 1 else 0
    near, far = (side * (end - root) for end in (lo, hi)[:: side or 1])
    if not side or is_zero(near):
        return None
    if power == -1:
        return shape.constant * sp.log(far / near), ()
    value = (far ** (power + 1) - near ** (power + 1)) / (power + 1)
    return shape.constant * sp.Piecewise(
        (value, facts.decide(sp.Ne(power, -1))), (sp.log(far / near), True)
    ), ()


def _diverges(shape: Shape, lo: Any, hi: Any, facts: Facts) -> bool:
    if not all(k.is_Integer for k in shape.powers):
        return False
    for power, root in shape.roots:
        is_damped = root == 0 and any(k < 0 for k in shape.powers)
        if any(is_zero(root - end) for end in (lo, hi)) and not is_damped and facts.sign(power + 1) == -1:
            return True
    top = max(shape.powers, default=0)
    for end in (lo, hi):
        if end.is_infinite and top > 0 and facts.is_positive(shape.powers[top] * sp.sign(end) ** top):
            return True
        if end.is_infinite and top <= 0 and facts.sign(sp.Add(1, *[power for power, _ in shape.roots])) == 1:
            return True
    return False


def _named(shape: Shape, lo: Any, hi: Any, facts: Facts) -> Value:
    for sign in (1, -1):
        ends = (lo, hi) if sign > 0 else (-hi, -lo)
        if (found := match(shape if sign > 0 else _mirrored(shape), *ends, facts)) is not None:
            if is_whole(found, *ends):
                return found.mass, found.conditions
            own, window = ([(x - found.origin) / found.step for x in each] for each in (found.ends, ends))
            share = window_mass(found.law, (own[0], own[1]), window[0], window[1], 0, facts)
            return None if share is None else (found.mass * share, found.conditions)
        if shape.log_square or not all(k.is_Integer for k in shape.powers):
            break
    return None


def _mirrored(shape: Shape) -> Shape:
    return Shape(
        shape.constant,
        {k: c * (-1) ** k for k, c in shape.powers.items()},
        [(power, -root) for power, root in shape.roots],
        [(power, -centre, width) for power, centre, width in shape.quadratics],
    )


def _in_a_power(shape: Shape, lo: Any, hi: Any, facts: Facts) -> Value:
    """By the substitution t = v**k, which makes a gamma kernel."""
    is_plain = not (shape.quadratics or shape.log_square) and all(root == 0 for _, root in shape.roots)
    if not (is_plain and len(shape.powers) == 1 and facts.sign(lo) == 1):
        return None
    ((k, rate),) = shape.powers.items()
    if k == 1 or (sign := facts.sign(k)) is None:
        return None
    power = sp.expand((sum(each for each, _ in shape.roots) + 1) / k - 1)
    moved = Shape(shape.constant / (sign * k), {sp.S.One: rate}, [(power, sp.S.Zero)] * (power != 0), [])
    limits = {sp.S.Zero: sp.S.Zero, sp.oo: sp.oo} if sign > 0 else {sp.S.Zero: sp.oo, sp.oo: sp.S.Zero}
    start, stop = [limits.get(end, end**k) for end in (lo, hi)][::sign]
    return _elementary(moved, start, stop, facts) or _named(moved, start, stop, facts)


def _gaussian_parts(polynomial: Any, bell: Any, shape: Shape, mass: Any, lo: Any, hi: Any) -> Any:
    """The integral of a polynomial times a bell, by parts."""
    v, a, b = polynomial.gen, shape.powers[2], shape.powers.get(1, 0)
    moments = [mass]
    for k in range(polynomial.degree()):
        at = [0 if end.is_infinite else (v**k * bell).xreplace({v: end}) for end in (lo, hi)]
        moments.append((at[1] - at[0] - b * moments[k] - k * moments[k - 1]) / (2 * a))
    return sp.Add(*[c * each for c, each in zip(polynomial.all_coeffs()[::-1], moments, strict=True)])


@functools.lru_cache(maxsize=256)
def _by_sympy(integrand: Any, v: Any, lo: Any, hi: Any, facts: Facts) -> Any:
    whole = sp.Tuple(
        integrand.replace(sp.gamma, lambda z: sp.factorial(z - 1) if z.is_integer else sp.gamma(z)), lo, hi
    )
    there = {old: new for old, new in facts.stand_ins(whole).items() if old != v}
    integrand, lo, hi = whole.xreplace(there)
    value = within_budget(lambda: (sp.summation if v.is_integer else sp.integrate)(integrand, (v, lo, hi)))
    if value is None:
        return None
    value = facts.resolved(value.xreplace({new: old for old, new in there.items()}))
    return None if value.has(*_OBSCURE) else value
