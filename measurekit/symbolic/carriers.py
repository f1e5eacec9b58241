"""The sets on which a symbolic measure on numbers or labels lives."""

import functools
from typing import Any

import sympy as sp

from measurekit.errors import UnsupportedError
from measurekit.measures.bases import Counting, Lebesgue, base_on_line
from measurekit.sets import Integers, Interval, Points, Reals, Set
from measurekit.symbolic.densities import is_stretch, stretches
from measurekit.symbolic.form import Form
from measurekit.symbolic.parts import POINT
from measurekit.symbolic.ranges import ranges
from measurekit.symbolic.relations import has_mass


def _end(value: Any) -> Any:
    """A set without symbols is an ordinary one."""
    return float(value) if isinstance(value, sp.Expr) and value.is_number else value


def _interval(lo: Any, hi: Any) -> Set:
    return Reals if (lo, hi) == (-sp.oo, sp.oo) else Interval(_end(lo), _end(hi))


def carriers(form: Form) -> tuple[list[Set], list[Set], list[Any]]:
    """The intervals, the runs of whole numbers and the other points on which it lives."""
    refusal = UnsupportedError(
        "In symbols, this needs intervals, runs of whole numbers and listed points, whichever values the "
        "symbols take. Ask pdf, or with numbers."
    )
    if form.names != (POINT,) or any(isinstance(each.outputs[POINT], sp.NDimArray) for each in form.parts):
        raise refusal
    runs, points, spread = [], [], stretches(form)
    for part in (each for each in form.parts if not is_stretch(each)):
        if not has_mass(part, form.facts):
            raise refusal
        if not (own := part.own(place := part.outputs[POINT])):
            points.append(_end(place))
            continue
        offset, cases = place - own[0], ranges(part, own[0], form.facts)
        if part.own(offset) or not offset.is_integer or len(cases) > 1 or cases[0].part.conditions:
            raise refusal
        if part.own(ends := sp.Tuple(cases[0].lo + offset, cases[0].hi + offset)):
            raise refusal
        runs.append(_interval(*ends))
    if any(each.density.has(sp.DiracDelta) or _may_vanish(each.density) for each in spread):
        raise refusal
    return (
        list(dict.fromkeys(_interval(each.lo, each.hi) for each in spread)),
        runs,
        list(dict.fromkeys(points)),
    )


def _may_vanish(density: Any) -> bool:
    return any(each.expr == 0 for cases in density.atoms(sp.Piecewise) for each in cases.args)


def _union(sets: list[Set]) -> Set:
    return functools.reduce(Set.__or__, sets) if sets else Points([])


def support(form: Form) -> Set:
    intervals, runs, points = carriers(form)
    return _union([*intervals, *[Integers & each for each in runs], *[Points(points)] * bool(points)])


def base_on(intervals: list[Set], runs: list[Set], points: list[Any]) -> Any:
    spread, counted, listed = _union(intervals), Integers & _union(runs), Points(points)
    if not (spread.has_symbols or counted.has_symbols or listed.has_symbols):
        return base_on_line(spread, counted | listed)
    terms: list[Any] = [Lebesgue(spread)] if intervals else []
    terms += [Counting(counted)] if runs else []
    terms += [Counting(listed).restrict(~counted) if runs else Counting(listed)] if points else []
    return sum(terms[1:], terms[0])
