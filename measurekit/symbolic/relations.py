"""Where a symbolic measure has mass, and how it lies relative to another."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import sympy as sp

from measurekit.errors import NotAbsolutelyContinuousError, UndefinedError, UnsupportedError
from measurekit.symbolic.densities import local, where_positive
from measurekit.symbolic.facts import Facts
from measurekit.symbolic.form import Form
from measurekit.symbolic.integration import total
from measurekit.symbolic.laws import entries
from measurekit.symbolic.parts import Part, smooth
from measurekit.symbolic.ranges import is_possible, ranges
from measurekit.symbolic.tidying import log_of, named

_OPEN = sp.Dummy("open")


def _occupied(part: Part, facts: Facts) -> Any:
    """The condition on the symbols under which it has mass. `_OPEN` stands for what could not be solved."""
    if not part.variables:
        return sp.And(*part.conditions)
    cases = ranges(Part(variables=part.variables, conditions=part.conditions), v := part.variables[-1], facts)
    return sp.Or(*[_OPEN if each.unsolved else _occupied(each.part.without(v), facts) for each in cases])


def has_mass(part: Part, facts: Facts) -> bool:
    """True only where its conditions leave it mass for all values of the symbols."""
    ways = smooth(Part(variables=part.variables, conditions=part.conditions), facts)
    return any(_occupied(each, facts) is sp.true for each in ways)


def is_ever_negative(value: Any, part: Part, facts: Facts) -> bool:
    """Where this is left open, the symbols are assumed to be such that it is not."""
    return part.known(facts).sign(value) != 1 and has_mass(part.times(where=[value < 0]), facts)


def require_real(value: Any, part: Part, facts: Facts) -> None:
    """For a value of a user's function on the part."""
    if not isinstance(value, sp.Basic) or value.has(sp.Piecewise):
        return
    needs = [each.args[0] for each in value.atoms(sp.log)]
    needs += [each.base for each in value.atoms(sp.Pow) if each.exp.is_integer is False]
    needs += [1 - each.args[0] ** 2 for each in value.atoms(sp.asin, sp.acos, sp.atanh)]
    if value.has(sp.I, sp.nan) or any(is_ever_negative(each, part, facts) for each in needs):
        raise UndefinedError(
            f"The function gives {named(value)}, which is undefined where there is mass. Restrict the "
            "measure to where it is defined."
        )


def _levels_on(part: Part, form: Form, facts: Facts) -> tuple[int, list[tuple[int, Any, Any]]]:
    """The part's dimension, and the form's densities at the part's point."""
    point = {name: part.outputs[name] for name in form.names}
    spread = {v for value in point.values() for v in part.own(value) if not v.is_integer}
    dimension = min(len(spread), sum(len(entries(each)) for each in point.values()))
    fresh = tuple(each.refreshed() for each in form.parts)
    return dimension, local(replace(form, parts=fresh, facts=part.known(facts)), point)


def decomposed(form: Form, base: Form) -> tuple[list[Part], list[Part]]:
    """The parts that the base dominates, and those singular to it."""
    if set(form.names) != set(base.names):
        raise TypeError("These measures live on different spaces.")
    facts, found = form.facts | base.facts, ([], [])  # type: ignore[var-annotated]
    for part in form.parts:
        dimension, levels = _levels_on(part, base, facts)
        held = sp.Or(*[test & where_positive(value) for own, value, test in levels if own == dimension])
        for parts, test in zip(found, (held, ~held), strict=True):
            parts += [each for each in smooth(part.times(where=[test]), facts) if is_possible(each, facts)]
    return found


def is_null(parts: list[Part], facts: Facts) -> bool:
    if parts and not any(has_mass(each, facts) for each in parts):
        raise UnsupportedError(
            "The answer depends on the values of the symbols. Give them assumptions, such as positive=True, "
            "or ask with numbers."
        )
    return not parts


def require_dominated(form: Form, base: Form) -> None:
    if decomposed(form, base)[1]:
        raise NotAbsolutelyContinuousError(
            "wrt cannot be shown to dominate the measure for all values of the symbols. Omit wrt, or "
            "give the symbols assumptions such as positive=True."
        )


def _log_on(part: Part, form: Form, facts: Facts) -> Any:
    """The logarithm of the form's density, of the part's dimension, where the part lies."""
    dimension, levels = _levels_on(part, form, facts)
    value = sp.Add(*[value for own, value, _ in levels if own == dimension])
    return log_of(part.known(facts).resolved(value), part.known(facts))


def _average(form: Form, function: Callable[[Part], Any], facts: Facts) -> Any:
    return total([each.times(function(each)) for each in form.parts], facts)


def entropy(form: Form) -> Any:
    return _average(form, lambda part: -_log_on(part, form, form.facts), form.facts)


def kl(form: Form, other: Form) -> Any:
    facts = form.facts | other.facts
    escapes = sp.Or(*[_occupied(each, facts) for each in decomposed(form, other)[1]])
    if escapes is sp.true:
        return sp.oo
    if escapes.has(_OPEN):
        raise UnsupportedError("It is open whether one measure dominates the other. Ask with numbers.")
    known = facts | [~escapes]
    inside = _average(form, lambda part: _log_on(part, form, known) - _log_on(part, other, known), known)
    return sp.Piecewise((inside, ~escapes), (sp.oo, True))
