"""Fisher information and Jeffreys priors in symbols."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import sympy as sp

from measurekit.bayes.models import Signature
from measurekit.errors import NotRegularError, UndefinedError, UnsupportedError
from measurekit.measures.origins import noted
from measurekit.symbolic.calling import called_with, read
from measurekit.symbolic.conversion import form_of
from measurekit.symbolic.densities import Stretch, are_apart, is_stretch, stretches
from measurekit.symbolic.facts import Facts, is_zero
from measurekit.symbolic.form import Form
from measurekit.symbolic.integration import total
from measurekit.symbolic.laws import entries, mapped
from measurekit.symbolic.measure import wrapped
from measurekit.symbolic.models import free_parameters
from measurekit.symbolic.parts import POINT, Part, between, variable
from measurekit.symbolic.tidying import log_of, named, tidy


def _is_kink(spread: list[Stretch], edge: Any, facts: Facts) -> bool:
    """Whether the density goes on past the edge without a jump."""
    left = [each.density.subs(each.x, edge) for each in spread if each.hi == edge]
    right = [each.density.subs(each.x, edge) for each in spread if each.lo == edge]
    return bool(left and right) and is_zero(tidy(sum(left) - sum(right), facts))


def _at_mean(term: Any, form: Form) -> Any:
    """The average of a linear function of a named law's vector, or else None."""
    part = form.parts[0]
    if len(form.parts) > 1 or not form.law or not isinstance(place := part.outputs[POINT], sp.NDimArray):
        return None
    if any(part.own(term.diff(v)) for v in part.variables) or (mean := form.law.formula("mean")) is None:
        return None
    value = term.xreplace(
        {x: m for x, m in zip(entries(place), entries(mean), strict=True) if x in part.variables}
    )
    return None if part.own(value) else tidy(value, form.facts)


def _levels(form: Form, parameters: list[Any]) -> list[tuple[Part, Any]]:
    """Disjoint parts, each with the logarithm of the model's density on it."""
    facts, found = form.facts, []
    atoms: dict[Any, list[Part]] = {}
    for part in form.parts:
        if not is_stretch(part):
            atoms.setdefault(part.outputs[POINT], []).append(part)
    for place, parts in atoms.items():
        if isinstance(place, sp.Basic) and place.has(*parameters):
            raise NotRegularError(f"The atom at {named(place)} moves with a parameter, so there is no score.")
        if not parts[0].own(place):
            found.append((Part(mass := total(parts, facts)), log_of(mass, facts)))
        elif len(form.parts) == 1 and not any(each.has(*parameters) for each in parts[0].conditions):
            found.append((parts[0], log_of(parts[0].opened().density, parts[0].known(facts))))
        else:
            raise UnsupportedError("This model's information has no symbolic form. Ask with numbers.")
    spread = stretches(form)
    if any(
        edge.has(*parameters) and not _is_kink(spread, edge, facts)
        for each in spread
        for edge in (each.lo, each.hi)
    ):
        raise NotRegularError("An edge or a jump moves with a parameter, so there is no information.")
    if not are_apart(spread, facts):
        raise UnsupportedError(
            "The information of overlapping densities has no symbolic form. Ask with numbers."
        )
    for x, density, lo, hi in spread:
        part = Part(density, (x,), between(x, lo, hi))
        log = log_of(density, part.known(facts))
        whole = form.parts[0] if len(form.parts) == len(spread) == 1 else None
        found.append(
            (whole, log.xreplace({x: whole.outputs[POINT]}))
            if whole and whole.outputs[POINT].is_Symbol
            else (part, log)
        )
    return found


def _information(form: Form, parameters: list[Any]) -> Any:
    form.require_probability("A model must have mass 1, but its mass")
    levels = _levels(form, parameters)
    # The curvature's average is the simpler integral, but a kink would be missed by it.
    has_kinks = any(log.has(sp.Abs, sp.Piecewise, sp.Max, sp.Min) for _, log in levels)
    has_kinks |= any(each.has(*parameters) for part, _ in levels for each in part.conditions)

    def entry(a: Any, b: Any) -> Any:
        if not has_kinks and (value := _at_mean(-levels[0][1].diff(a, b), form)) is not None:
            return value
        terms = [
            part.times(log.diff(a) * log.diff(b) if has_kinks else -log.diff(a, b)) for part, log in levels
        ]
        return total(terms, form.facts)

    matrix = sp.zeros(len(parameters))
    for i, a in enumerate(parameters):
        for j, b in enumerate(parameters[: i + 1]):
            matrix[i, j] = matrix[j, i] = entry(a, b)
    if is_zero(matrix.det(method="berkowitz")):
        raise NotRegularError("The information is singular: the data cannot tell some parameters apart.")
    return matrix


def fisher_information(model: Any, /, **params: Any) -> Any:
    signature = Signature(model, None, tuple(params))
    values = {name: read(params[name]) for name in signature.names}
    free = {
        name: mapped(lambda x, n=name: variable(n, 0 if x.is_positive else -sp.oo), x)
        for name, x in values.items()
    }
    at = {v: x for name in values for v, x in zip(entries(free[name]), entries(values[name]), strict=True)}
    form = form_of(called_with(signature, free))
    known = form_of(called_with(signature, values)).facts
    return sp.ImmutableMatrix(
        _information(form, list(at)).applyfunc(lambda x: named(tidy(x.xreplace(at), known)))
    )


def jeffreys(model: Any, over: Mapping[str, Any] | None = None) -> Any:
    signature = Signature(model, None)
    domain = free_parameters(signature, over)
    form = form_of(law := called_with(signature, dict(domain.outputs)))
    domain = domain.times(where=[each for each in form.facts.conditions if domain.own(each)])
    if len(domain.variables) == 1:
        domain = domain.with_outputs({POINT: domain.variables[0]})
    given = Facts() | [each for each in form.facts.conditions if not domain.own(each)]
    inside = domain.known(given)
    matrix = _information(replace(form, facts=inside), list(domain.variables))
    root = tidy(sp.sqrt(tidy(matrix.det(method="berkowitz"), inside)), inside)
    prior = Form((), given, tuple(domain.outputs)).of([domain.times(root)])
    mass = None
    with contextlib.suppress(UndefinedError):
        finite, found = prior.normalized(UndefinedError(), UndefinedError())
        if not any(each.density.has(sp.Integral, sp.Sum) for each in finite.parts):
            prior, mass = finite, found
    return noted(wrapped(prior, "jeffreys(model)"), "jeffreys", [law], sp.ImmutableMatrix(matrix), root, mass)
