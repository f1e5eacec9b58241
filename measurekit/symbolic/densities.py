"""The density of a symbolic measure at a point."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from measurekit.errors import UnsupportedError
from measurekit.symbolic.edges import is_regular, limit_at
from measurekit.symbolic.facts import Facts
from measurekit.symbolic.form import Form
from measurekit.symbolic.images import image_of_law
from measurekit.symbolic.integration import guarded, integrated, total
from measurekit.symbolic.laws import entries, frozen, thawed
from measurekit.symbolic.parts import POINT, Part, between, merged, pinned, replaced, variable
from measurekit.symbolic.ranges import Range, ranges
from measurekit.symbolic.tidying import tidy

_PLAIN = [sp.Dummy(real=True).assumptions0, sp.Dummy(positive=True).assumptions0]


class Stretch(NamedTuple):
    """The density of `x` between two ends."""

    x: Any
    density: Any
    lo: Any
    hi: Any


def observed(part: Part, point: Mapping[Any, Any], facts: Facts) -> list[Part]:
    """The part with some outputs pinned, entry by entry."""
    parts = [part]
    for name, target in point.items():
        if np.shape(thawed(target)) != np.shape(thawed(part.outputs[name])):
            raise TypeError(
                f"The point must have the shape {np.shape(thawed(part.outputs[name]))}, but is {target}."
            )
        for place, entry in enumerate(entries(target)):
            parts = [
                each.with_outputs({**each.outputs, Range: entries(each.outputs[name])[place]})
                for each in parts
            ]
            parts = [way for each in parts for way in pinned(each, Range, entry, facts)]
        parts = [
            each.with_outputs({k: x for k, x in each.outputs.items() if k is not Range} | {name: target})
            for each in parts
        ]
    return parts


def is_stretch(part: Part) -> bool:
    value = part.outputs.get(POINT)
    return isinstance(value, sp.Expr) and part.is_spread(value)


def stretches(form: Form, at: Any = None) -> list[Stretch]:
    """The continuous part of a measure on numbers, or as much of it as the point `at` can reach."""
    # Each change of symbol makes SymPy evaluate every function anew, so a plain one serves as it is.
    is_plain = isinstance(at, sp.Symbol) and at.assumptions0 in _PLAIN
    is_free = is_plain and not (form.facts.has(at) or any(each.has(at) for each in form.parts))
    x = at if is_free else variable("x")
    if is_free and (image := image_of_law(form, x)) is not None:
        return [Stretch(x, *image)]
    found: dict[tuple[Any, Any], Any] = {}
    for part in filter(is_stretch, form.parts):
        for way in pinned(replace(part, dimension=0), POINT, x, form.facts):
            free = replace(way, variables=(x, *way.variables), outputs={})
            for rest in integrated(free, form.facts, keep=[x]):
                for case in ranges(rest, x, form.facts):
                    own, inside = case.part.times(where=case.unsolved), between(x, case.lo, case.hi)
                    value = guarded(own, form.facts | inside) if own.conditions else own.density
                    found[case.lo, case.hi] = found.get((case.lo, case.hi), 0) + value
    joined: list[Stretch] = []
    for (lo, hi), density in found.items():
        density = tidy(density, Part(variables=(x,), conditions=between(x, lo, hi)).known(form.facts))
        for other in [each for each in joined if _continues(each, Stretch(x, density, lo, hi))]:
            joined.remove(other)
            lo, hi = (other.lo, hi) if other.hi == lo else (lo, other.hi)
        joined.append(Stretch(x, density, lo, hi))
    return joined


def _continues(a: Stretch, b: Stretch) -> bool:
    """Whether one formula serves for both, and for the point between them."""
    joint = a.hi if a.hi == b.lo else a.lo if a.lo == b.hi else None
    return joint is not None and a.density == b.density and is_regular(a.density, a.x, joint)


def are_apart(found: list[Stretch], facts: Facts) -> bool:
    return all(1 in (facts.sign(b.lo - a.hi), facts.sign(a.lo - b.hi)) for a, b in combinations(found, 2))


def _on_stretch(own: Stretch, x: Any, goes_on: Any, facts: Facts) -> list[tuple[Any, Any]]:
    """At an edge the density is its limit from inside, and at a jump its limit from the right."""
    branches, tests = [], []
    for edge, side, is_held in ((own.lo, 1, sp.true), (own.hi, -1, ~goes_on)):
        if edge.is_infinite:
            continue
        is_on_edge = facts.decide(sp.Eq(x, edge) & is_held)
        if is_on_edge is not sp.false and not is_regular(own.density, own.x, edge):
            limits = limit_at(own.density, own.x, edge, side, facts)
            branches += [(value, is_on_edge & test) for value, test in limits if value != 0]
            is_held = sp.false
        loose, strict = (x >= edge, x > edge) if side > 0 else (x <= edge, x < edge)
        tests.append(strict if is_held is sp.false else loose & (sp.Ne(x, edge) | is_held))
    if (inside := facts.decide(sp.And(*tests))) is not sp.false:
        branches.append((replaced(own.density, {own.x: x}).xreplace({sp.zoo: sp.oo}), inside))
    return branches


def _on_stretches(found: list[Stretch], x: Any, facts: Facts) -> Any:
    each_one = []
    for own in found:
        goes_on = sp.Or(*[(other.lo <= own.hi) & (own.hi < other.hi) for other in found if other is not own])
        each_one.append(_on_stretch(own, x, facts.decide(goes_on), facts))
    if are_apart(found, facts):
        return sp.Piecewise(*[each for branches in each_one for each in branches], (0, True))
    return sp.Add(*[sp.Piecewise(*branches, (0, True)) for branches in each_one])


def local(form: Form, point: Mapping[Any, Any]) -> list[tuple[int, Any, Any]]:
    """For each dimension from the lowest: its parts' density, and where they hold the point."""
    levels: dict[int, list[Part]] = {}
    for part in form.parts:
        if not is_stretch(part):
            for way in observed(replace(part, dimension=0), point, form.facts):
                levels.setdefault(way.dimension, []).extend(integrated(way.with_outputs({}), form.facts))
    found = []
    for dimension, parts in sorted(levels.items()):
        parts = merged(parts)
        tests = [sp.And(*each.conditions) for each in parts]
        own = [replace(each, conditions=()) for each in parts] if len(parts) == 1 else parts
        known = form.facts | tests if len(parts) == 1 else form.facts
        found.append((dimension, sp.Add(*[guarded(each, known) for each in own]), sp.Or(*tests)))
    if isinstance(x := point.get(POINT), sp.Expr) and (spread := stretches(form, x)):
        found.append((1, _on_stretches(spread, x, form.facts), sp.true))
    return found


def density(form: Form, point: Mapping[Any, Any]) -> Any:
    branches = []
    for _, value, test in local(form, point):
        if (
            isinstance(value, sp.Add)
            and all(_is_atom(each) for each in value.args)
            and _are_distinct(value.args, form.facts)
        ):
            branches += [each.args[0] for each in value.args]
        elif test is sp.true and isinstance(value, sp.Piecewise):
            branches += value.args
        else:
            branches.append((value, test))
    return sp.Piecewise(*branches, (0, True))


def _is_atom(term: Any) -> bool:
    return isinstance(term, sp.Piecewise) and isinstance(term.args[0].cond, sp.Eq)


def _are_distinct(terms: Any, facts: Facts) -> bool:
    gaps = [each.args[0].cond.lhs - each.args[0].cond.rhs for each in terms]
    return all(
        any((c := sp.expand(a + sign * b)).is_number and c != 0 for sign in (1, -1))
        for i, a in enumerate(gaps)
        for b in gaps[:i]
    )


def by_dimension(form: Form, point: Mapping[Any, Any]) -> dict[int, Any]:
    return {dimension: sp.Piecewise((x, test), (0, True)) for dimension, x, test in local(form, point)}


def relative_density(form: Form, base: Form, point: Mapping[Any, Any]) -> Any:
    """For a base that is known to dominate."""
    own = by_dimension(form, point)
    branches = [(own.get(dimension, 0) / value, test) for dimension, value, test in local(base, point)]
    return tidy(sp.Piecewise(*branches, (0, True)), form.facts | base.facts)


def general_point(form: Form, name: Any) -> Any:
    shape = np.shape(thawed(form.parts[0].outputs[name]))
    stem = "x" if name is POINT else name
    symbols = [variable("_".join([stem, *map(str, index)])) for index in np.ndindex(shape)]
    return frozen(np.array(symbols, object).reshape(shape)[()])


def where_positive(value: Any) -> Any:
    """Where a density's formula is in force."""
    if value.is_Add and value.has(sp.Piecewise):
        return sp.Or(*map(where_positive, value.args))
    return (
        sp.Or(*[test for each, test in value.args if each != 0])
        if isinstance(value, sp.Piecewise)
        else sp.true
    )


def atoms_of(form: Form) -> dict[Any, Any]:
    """The mass at each fixed place of a measure that is no `Joint`. Places that may coincide are refused."""
    groups: dict[Any, list[Part]] = {}
    for part in form.parts:
        if not part.own(place := part.outputs[POINT]):
            groups.setdefault(place, []).append(part)
    symbolic = [each for each in groups if isinstance(each, sp.Basic) and each.free_symbols]
    for a, b in ((a, b) for a in symbolic for b in groups if a != b):
        tie = sp.And(*map(sp.Eq, entries(a), entries(b)))
        if form.facts.decide(tie) is not sp.false:
            raise UnsupportedError(
                f"The answer depends on whether {tie}, which is open. Settle it with assumptions, such as "
                "positive=True, or ask pdf."
            )
    return {place: total(parts, form.facts) for place, parts in groups.items()}
