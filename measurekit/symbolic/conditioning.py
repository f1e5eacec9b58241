"""Conditional laws in symbols: of a `Joint`'s members, given observed values, and given data."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import sympy as sp

from measurekit.errors import InvalidParameterError, UndefinedError, UnsupportedError, UntraceableError
from measurekit.measures.measure import Measure
from measurekit.symbolic.calling import called, point
from measurekit.symbolic.conversion import form_of
from measurekit.symbolic.densities import observed
from measurekit.symbolic.facts import Facts
from measurekit.symbolic.form import Form
from measurekit.symbolic.parts import POINT, Part, merged, smooth
from measurekit.symbolic.ranges import is_possible
from measurekit.symbolic.relations import require_real

_SHORT = 64


def under(part: Part, law: Form, facts: Facts) -> list[Any]:
    """The law's assumptions about the user's symbols. Those about the part's variables must hold on it."""
    for piece in law.parts:
        parameters = [each for own in piece.laws.values() for each in own.parameters]
        for value in (*parameters, *piece.outputs.values()):
            if part.own(value) and not piece.own(value):
                require_real(value, part, facts)
    assumed = []
    for each in law.facts.conditions:
        if not part.own(each):
            assumed.append(each)
        elif any(is_possible(way, facts) for way in smooth(part.times(where=[~each]), facts)):
            needed = str(each.xreplace({v: sp.Symbol(v.name) for v in part.variables}))
            raise InvalidParameterError(
                f"The conditional law needs {needed}, which cannot be shown to hold wherever the prior has "
                "mass. Narrow the prior, or give the symbols assumptions such as positive=True."
            )
    return assumed


def extended(form: Form, name: Any, member: Callable[[Part], Any]) -> Form:
    """With one more name, whose law or value `member` gives on each part."""
    return by_value_if_needed(lambda own: _extended(own, name, member), form)


def by_value_if_needed(work: Callable[[Form], Any], form: Form) -> Any:
    """A function that cannot be traced may yet take each value of a short finite prior."""
    try:
        return work(form)
    except UntraceableError:
        if len((listed := form.listed(_SHORT)).parts) == len(form.parts):
            raise
    return work(listed)


def _extended(form: Form, name: Any, member: Callable[[Part], Any]) -> Form:
    parts, facts, is_probability, is_derived = [], form.facts, form.is_probability, True
    for part in form.parts:
        if isinstance(result := member(part), Measure):
            if (law := form_of(result)).names != (POINT,):
                raise TypeError(f"{name} is itself a Joint. List its members in this one instead.")
            facts |= under(part, law, facts | [each for each in law.facts.conditions if not part.own(each)])
            is_probability, is_derived = is_probability and law.is_probability, False
            parts += [part * each for each in law.renamed(name).parts]
        else:
            parts.append(part.with_outputs({**part.outputs, name: point(result)}))
    derived = form.derived | {name} if is_derived else form.derived
    return form.of(parts, facts, names=(*form.names, name), is_probability=is_probability, derived=derived)


def joint(members: Mapping[str, Any]) -> Form:
    form = Form((Part(),), names=(), is_probability=True)
    for name, member in members.items():
        if not (isinstance(member, Measure) or callable(member)):
            raise TypeError(f"{name} must be a measure or a function of earlier names, not {member!r:.60}.")
        form = extended(form, name, lambda part, m=member: m if isinstance(m, Measure) else called(m, part))  # type: ignore[misc]
    return form


def least(parts: Iterable[Part], facts: Facts) -> tuple[list[Part], list[Any]]:
    """The explanations of least dimension, and the conditions on the symbols that all of them need."""
    live = merged(each for each in parts if is_possible(each, facts))
    if not live:
        return [], []
    tests = [{each for each in part.conditions if not part.own(each)} for part in live]
    shared = set.intersection(*tests)
    lowest = min(each.dimension for each in live)
    if any(each.dimension > lowest for each in live) and not any(
        part.dimension == lowest and own <= shared for part, own in zip(live, tests, strict=True)
    ):
        test = next(
            iter(
                next(own for part, own in zip(live, tests, strict=True) if part.dimension == lowest) - shared
            )
        )
        raise UnsupportedError(
            f"The answer depends on whether {test}, which is open. Settle it with assumptions, "
            "such as positive=True, and write ordered data as y, y + d, ... for a positive d."
        )
    return [each for each in live if each.dimension == lowest], list(shared)


def given(form: Form, values: Mapping[str, Any]) -> Form:
    ways = [way for part in form.parts for way in observed(replace(part, dimension=0), values, form.facts)]
    parts, assumed = least(ways, form.facts)
    text = ", ".join(f"{name} = {value}" for name, value in values.items())
    nothing = UndefinedError(f"The measure has no mass or density at {text}. Give values in its support.")
    cut = form.of(parts, assumed)
    return cut.normalized(nothing, UndefinedError(f"The mass at {text} is infinite. Use a proper measure."))[
        0
    ]
