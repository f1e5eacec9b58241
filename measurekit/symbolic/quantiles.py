"""Quantiles and modes of a symbolic probability measure on numbers."""

import functools
from typing import Any, NamedTuple

import sympy as sp

from measurekit.errors import UndefinedError, UnsupportedError
from measurekit.symbolic.densities import Stretch, atoms_of, is_stretch, stretches
from measurekit.symbolic.facts import Facts
from measurekit.symbolic.form import Form
from measurekit.symbolic.integration import total
from measurekit.symbolic.naming import law_of
from measurekit.symbolic.parts import POINT, Part, between, variable
from measurekit.symbolic.ranges import ranges
from measurekit.symbolic.solving import roots
from measurekit.symbolic.tidying import tidy
from measurekit.symbolic.windows import degree_of

_LONGEST_RUN = 12


class _Span(NamedTuple):
    """An atom, or a stretch of density."""

    lo: Any
    hi: Any
    mass: Any
    stretch: Stretch | None = None


def _no_form() -> UnsupportedError:
    return UnsupportedError("This quantile has no closed form. Ask for the cdf, or with numbers.")


def _end(form: Form, extreme: Any) -> Any:
    ends = [end for each in stretches(form) for end in (each.lo, each.hi)]
    for part in (each for each in form.parts if not is_stretch(each)):
        if not (own := part.own(place := part.outputs[POINT])):
            cases = [(part, place)]
        elif len(own) == 1 and degree_of(place, own[0]) == 1:
            found = ranges(part, own[0], form.facts)
            cases = [
                (c.part.times(where=c.unsolved), place.subs(own[0], x)) for c in found for x in (c.lo, c.hi)
            ]
        else:
            raise _no_form()
        if any(part.own(x) or any(not part.own(c) or own for c in each.conditions) for each, x in cases):
            raise _no_form()
        ends += [x for _, x in cases]
    return form.facts.resolved(extreme(*ends))


def _mass_between(own: Stretch, lo: Any, hi: Any, facts: Facts) -> Any:
    return total([Part(own.density, (own.x,), between(own.x, lo, hi))], facts)


def _spans(form: Form) -> list[_Span]:
    """From left to right."""
    facts, form = form.facts, form.listed(_LONGEST_RUN)
    if any(each.own(each.outputs[POINT]) and not is_stretch(each) for each in form.parts):
        raise _no_form()
    spans = [_Span(place, place, mass) for place, mass in atoms_of(form).items()]
    spans += [_Span(s.lo, s.hi, _mass_between(s, s.lo, s.hi, facts), s) for s in stretches(form)]

    def compared(a: _Span, b: _Span) -> int:
        for order, gap in ((-1, b.lo - a.hi), (1, a.lo - b.hi)):
            if facts.sign(gap) == 1:
                return order
        raise _no_form()

    return sorted(spans, key=functools.cmp_to_key(compared))


def _inverse(own: Stretch, share: Any, facts: Facts) -> Any:
    """The point up to which the stretch holds this much mass."""
    x, level = variable("x", own.lo), sp.Dummy(real=True)
    inside = facts | [x > own.lo, x < own.hi, level > 0]
    below = _mass_between(own, own.lo, x, inside)
    ways = None if below.has(sp.Piecewise, sp.Integral) else roots(below, level, x, inside)
    if len(found := {root for root, _ in ways or ()}) != 1:
        raise _no_form()
    return found.pop().xreplace({level: share})


def quantile(form: Form, p: Any) -> Any:
    """A symbol for `p` stands for a level strictly between 0 and 1."""
    if p in (0, 1):
        return _end(form, sp.Max if p else sp.Min)
    if (is_inside := form.facts.decide((p >= 0) & (p <= 1))) is sp.false:
        raise UndefinedError(f"p must lie between 0 and 1, but is {p}.")
    facts = form.facts | [is_inside, p > 0, p < 1]
    if (law := law_of(form)) and (value := law.formula("quantile", p)) is not None:
        return tidy(value, facts)
    branches, below, spans = [], sp.S.Zero, _spans(form)
    for span in spans:
        test = sp.true if span is spans[-1] else facts.decide(p <= tidy(below + span.mass, facts))
        if test is not sp.false:
            branches.append((_inverse(span.stretch, p - below, facts) if span.stretch else span.lo, test))
        if test is sp.true:
            break
        below += span.mass
    return tidy(sp.Piecewise(*branches), facts)


def mode(form: Form) -> Any:
    """Atoms come first, and of equal ones the least."""
    if law := law_of(form):
        if (value := law.formula("mode")) is not None:
            return value
        if not any(map(is_stretch, form.parts)) and (value := _peak_of_counts(form, law)) is not None:
            return value
    elif not any(each.own(each.outputs[POINT]) and not is_stretch(each) for each in form.parts):
        atoms = form.of(each for each in form.parts if not is_stretch(each))
        if spans := _spans(atoms):
            tests = [
                sp.And(*[own.mass >= other.mass for other in spans[i + 1 :]]) for i, own in enumerate(spans)
            ]
            return sp.Piecewise(*[(own.lo, test) for own, test in zip(spans, tests, strict=True)])
    raise UnsupportedError("This mode has no closed form. Ask with numbers.")


def _peak_of_counts(form: Form, law: Any) -> Any:
    """The first count after which the masses stop rising, where their steps change sign only once."""
    k, lo, hi = variable("k", 0, integer=True), _end(form, sp.Min), _end(form, sp.Max)
    facts = form.facts | between(k, lo, hi - 1)
    top, bottom = sp.together(tidy(law.density(k + 1) / law.density(k), facts)).as_numer_denom()
    if not (sign := facts.sign(bottom)) or degree_of(rise := sp.expand(sign * (top - bottom)), k) != 1:
        return None
    if not facts.is_positive(-rise.diff(k)):
        return None
    return sp.Min(hi, sp.Max(lo, sp.ceiling(sp.cancel(k - rise / rise.diff(k)))))
