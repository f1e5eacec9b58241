"""Integrate and sum variables out of parts: in closed form where one is found, and unevaluated otherwise."""

import functools
import itertools
import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import sympy as sp

from measurekit.symbolic.definite import of_term, unevaluated, with_conditions
from measurekit.symbolic.facts import Facts
from measurekit.symbolic.laws import Law
from measurekit.symbolic.parts import Part, between, capped, merged, smooth
from measurekit.symbolic.ranges import Range, ranges
from measurekit.symbolic.series import series_sum
from measurekit.symbolic.tidying import tidy, within_budget
from measurekit.symbolic.vocabulary import indicator
from measurekit.symbolic.windows import HIGHEST_DEGREE, under_law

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
    return unevaluated(integrand, v, case.lo, case.hi)


def _closed(own: Any, law: Law | None, v: Any, case: Range, facts: Facts, search: bool) -> Any:
    lo, hi = case.lo, case.hi
    own = tidy(own, facts) if law and own.has(sp.gamma) else own
    if law and (value := under_law(own, law, v, lo, hi, facts)) is not None:
        return value
    own = own * law.density(v) if law else own
    inside = Part(variables=(v,), conditions=between(v, lo, hi)).known(facts)
    own = inside.resolved(own)
    if search:
        return None if _is_treacherous(own, v, inside) else _by_sympy(tidy(own, inside), v, lo, hi, facts)
    if not own.has(v):
        return own * (hi - lo + int(bool(v.is_integer)))
    if v.is_integer:
        found = series_sum(own, v, lo, hi, facts)
        return found and with_conditions(*found, unevaluated(own, v, lo, hi))
    if (value := of_term(own, v, lo, hi, facts, inside)) is not None:
        return value
    terms = () if _has_high_power(own) else _terms(own, v)
    if not 1 < len(terms) <= _MOST_TERMS:
        return None
    values = [of_term(each, v, lo, hi, facts, inside) for each in terms]
    is_found = all(each is not None and not each.has(sp.oo, -sp.oo, sp.Integral) for each in values)
    return sp.Add(*values) if is_found else None


def _terms(product: Any, v: Any) -> tuple[Any, ...]:
    """With its sums multiplied out, but not its denominators."""
    factors = [
        sp.expand_multinomial(each, deep=False) if each.is_Pow and each.exp.is_positive else each
        for each in sp.Mul.make_args(product)
    ]
    choices = [_opened(each, v) for each in factors]
    if math.prod(map(len, choices)) > _MOST_TERMS:
        return ()
    return sp.Add.make_args(sp.Add(*[sp.Mul(*each) for each in itertools.product(*choices)]))


def _opened(factor: Any, v: Any) -> list[Any]:
    if not (factor.is_Add and factor.has(v)):
        return [factor]
    return [term for each in factor.args for term in _terms(each, v) or [each]]


def _has_high_power(value: Any) -> bool:
    return any(each.exp.is_Integer and abs(each.exp) > HIGHEST_DEGREE for each in value.atoms(sp.Pow))


def _is_treacherous(integrand: Any, v: Any, inside: Facts) -> bool:
    """SymPy may integrate straight across a pole, and multiplies out a power however high."""
    bases = [each.base for each in integrand.atoms(sp.Pow) if not each.exp.is_nonnegative]
    has_pole = any(
        each.has(v) and not (inside.is_positive(each) or inside.is_positive(-each)) for each in bases
    )
    return has_pole and not v.is_integer or integrand.has(sp.tan) or _has_high_power(integrand)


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
