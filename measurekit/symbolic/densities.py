"""The density of a symbolic measure at a point, and the named law that it is."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from measurekit.errors import NotAbsolutelyContinuousError, UnsupportedError
from measurekit.families.multivariate.dirichlet import Dirichlet
from measurekit.symbolic.facts import Facts, is_zero
from measurekit.symbolic.form import Form
from measurekit.symbolic.integration import guarded, integrated
from measurekit.symbolic.kernels import is_whole, match, shape_of
from measurekit.symbolic.laws import Law, entries, frozen, thawed
from measurekit.symbolic.parts import (
    POINT,
    Part,
    Range,
    between,
    is_possible,
    merged,
    pinned,
    ranges,
    replaced,
    smooth,
    variable,
)
from measurekit.symbolic.tidying import powers_of, tidy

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
    found: dict[tuple[Any, Any], Any] = {}
    for part in filter(is_stretch, form.parts):
        for way in pinned(replace(part, dimension=0), POINT, x, form.facts):
            free = replace(way, variables=(x, *way.variables), outputs={})
            for rest in integrated(free, form.facts, keep=[x]):
                for case in ranges(rest, x, form.facts):
                    value = guarded(
                        case.part.times(where=case.unsolved), form.facts | between(x, case.lo, case.hi)
                    )
                    found[case.lo, case.hi] = found.get((case.lo, case.hi), 0) + value
    joined: list[Stretch] = []
    for (lo, hi), density in found.items():
        density = tidy(density, Part(variables=(x,), conditions=between(x, lo, hi)).known(form.facts))
        for other in [
            each for each in joined if each.density == density and (each.hi == lo or each.lo == hi)
        ]:
            joined.remove(other)
            lo, hi = (other.lo, hi) if other.hi == lo else (lo, other.hi)
        joined.append(Stretch(x, density, lo, hi))
    return joined


def _on_stretches(found: list[Stretch], x: Any, facts: Facts) -> Any:
    """At an edge the density is its limit from inside, and at a jump its limit from the right."""
    branches = []
    for each in found:
        goes_on = sp.Or(
            *[(other.lo <= each.hi) & (each.hi < other.hi) for other in found if other is not each]
        )
        tests = [*between(x, each.lo, each.hi)]
        if each.hi is not sp.oo:
            tests = [
                *between(x, each.lo, sp.oo),
                x < each.hi if (left := facts.decide(goes_on)) is sp.true else x <= each.hi,
            ]
            tests += [sp.Ne(x, each.hi) | ~left] if left not in (sp.true, sp.false) else []
        branches.append(
            (replaced(each.density, {each.x: x}).xreplace({sp.zoo: sp.oo}), facts.decide(sp.And(*tests)))
        )
    are_apart = all(
        facts.sign(b.lo - a.hi) == 1 or facts.sign(a.lo - b.hi) == 1
        for i, a in enumerate(found)
        for b in found[:i]
    )
    if are_apart:
        return sp.Piecewise(*branches, (0, True))
    return sp.Add(*[sp.Piecewise(each, (0, True)) for each in branches])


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


def relative_density(form: Form, base: Form, point: Mapping[Any, Any]) -> Any:
    """For a base that is known to dominate."""
    own = {dimension: sp.Piecewise((value, test), (0, True)) for dimension, value, test in local(form, point)}
    branches = [(own.get(dimension, 0) / value, test) for dimension, value, test in local(base, point)]
    return tidy(sp.Piecewise(*branches, (0, True)), form.facts | base.facts)


def law_of(form: Form) -> Law | None:
    """For a probability measure on numbers or arrays."""
    if form.law is not None:
        return form.law
    if len(form.parts) == 1:
        (part,) = form.parts
        value = part.outputs[POINT]
        if isinstance(value, sp.NDimArray):
            return _dirichlet(part, form.facts)
        if (
            len(part.variables) == 1
            and part.density == 1
            and isinstance(value, sp.Basic)
            and value in part.laws
        ):
            return part.laws[value]
    if not all(map(is_stretch, form.parts)) or len(found := stretches(form)) != 1:
        return None
    x, value, lo, hi = found[0]
    inside = Part(variables=(x,), conditions=between(x, lo, hi)).known(form.facts)
    shape = None if value.has(sp.Integral, sp.Sum, sp.Piecewise) else shape_of(value, x, inside)
    law = shape and match(shape, lo, hi, form.facts)
    return law.law if law and is_whole(law, lo, hi) and law.origin == 0 and law.step == 1 else None


def _dirichlet(part: Part, facts: Facts) -> Law | None:
    shares = entries(part.outputs[POINT])
    if shares[:-1] != list(part.variables) or sp.expand(sum(shares)) != 1 or part.outputs[POINT].rank() != 1:
        return None
    simplex = Part(variables=part.variables, conditions=tuple(each >= 0 for each in shares)).known(facts)
    if any(simplex.decide(each) is not sp.true for each in part.conditions):
        return None
    alpha = [sp.S.One] * len(shares)
    for base, power in powers_of(part.opened().density, simplex, sp.expand_mul).items():
        if part.own(base) or part.own(power):
            place = next((i for i, share in enumerate(shares) if is_zero(share - base)), None)
            if place is None or part.own(power):
                return None
            alpha[place] += power
    return Law(Dirichlet, (frozen(np.array(alpha, object)),))


def are_equal(first: Form, second: Form) -> bool:
    """True where the densities at a general point have one normal form."""
    if set(first.names) != set(second.names) or not (first.parts and second.parts):
        return not (first.parts or second.parts)
    if first.law is not None and second.law is not None and first.law.family is second.law.family:
        pairs = zip(
            *[[x for each in law.parameters for x in entries(each)] for law in (first.law, second.law)],
            strict=False,
        )
        shapes = [[np.shape(thawed(each)) for each in law.parameters] for law in (first.law, second.law)]
        return shapes[0] == shapes[1] and all(
            is_zero(tidy(a - b, first.facts | second.facts)) for a, b in pairs
        )
    facts = first.facts | second.facts
    try:
        point = {name: general_point(first, name) for name in first.names}
        own, other = (local(replace(each, facts=facts), point) for each in (first, second))
    except (TypeError, UnsupportedError):
        return False
    return [each[::2] for each in own] == [each[::2] for each in other] and all(
        _agree(a[1], b[1], facts | [a[2]]) for a, b in zip(own, other, strict=True)
    )


def _agree(a: Any, b: Any, facts: Facts) -> bool:
    if (
        isinstance(a, sp.Piecewise)
        and isinstance(b, sp.Piecewise)
        and [x.cond for x in a.args] == [x.cond for x in b.args]
    ):
        return all(_agree(x.expr, y.expr, facts | [x.cond]) for x, y in zip(a.args, b.args, strict=True))
    return bool(a == b or b != 0 and tidy(a / b, facts) == 1 or is_zero(a - b))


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


def require_dominated(form: Form, base: Form) -> None:
    facts = form.facts | base.facts
    for part in form.parts:
        point = {name: part.outputs[name] for name in form.names}
        dimension = len({v for value in point.values() for v in part.own(value) if not v.is_integer})
        dimension = min(dimension, sum(len(entries(each)) for each in point.values()))
        levels = local(replace(base, facts=facts), point) if dimension == 0 or POINT in point else None
        if levels is None:
            raise UnsupportedError(
                "A symbolic density of several variables is relative to its own base. Omit wrt."
            )
        held = sp.Or(*[test & where_positive(value) for own, value, test in levels if own == dimension])
        if any(is_possible(each, facts) for each in smooth(part.times(where=[~held]), facts)):
            raise NotAbsolutelyContinuousError(
                "wrt cannot be shown to dominate the measure for all values of the symbols. Omit wrt, or "
                "give the symbols assumptions such as positive=True."
            )
