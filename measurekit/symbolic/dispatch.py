"""Take over a call to an entry point that has met a symbol."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import sympy as sp

from measurekit.errors import InvalidParameterError, UnsupportedError
from measurekit.expr import show
from measurekit.expr.symbols import SymbolsFound
from measurekit.measures.bases import Counting, Lebesgue
from measurekit.measures.measure import Measure
from measurekit.measures.origins import noted
from measurekit.sets import Integers, Points, Reals, Set
from measurekit.symbolic import (
    bayes,
    conditioning,
    densities,
    information,
    likelihood,
    predictives,
    random_sums,
    relations,
)
from measurekit.symbolic.calling import read
from measurekit.symbolic.conversion import form_of, form_of_arguments, no_batches
from measurekit.symbolic.facts import is_zero
from measurekit.symbolic.form import Form, combined
from measurekit.symbolic.measure import (
    Symbolic,
    at_least_zero,
    become,
    family_text,
    scalar,
    symbolic,
    wrapped,
)
from measurekit.symbolic.parts import POINT, Part, between
from measurekit.symbolic.tidying import named, tidy
from measurekit.symbolic.translation import to_sympy


def _atom(place: Any) -> Form:
    if isinstance(place := read(place), sp.NDimArray):
        raise no_batches()
    return Form((Part(outputs={POINT: place}),), is_probability=True)


def _weighted_sum(forms: list[Form], weights: Any) -> Form:
    if len(weights := [scalar(each) for each in weights]) != len(forms):
        raise InvalidParameterError(
            f"There are {len(forms)} terms, but {len(weights)} weights. Give one for each."
        )
    first, *rest = (
        form.times(w, at_least_zero(w, "A weight", form)) for form, w in zip(forms, weights, strict=True)
    )
    return sum(rest, first)


def _dirac(measure: Any, x: Any) -> None:
    become(measure, _atom(x), f"Dirac({show(x)})")


def _discrete(measure: Any, points: Any, weights: Any = None) -> None:
    weights = list(points.values() if isinstance(points, Mapping) else weights)
    form = _weighted_sum([_atom(each) for each in points], weights)
    become(measure, form, f"Discrete({show(list(points))}, {show(weights)})")


def _mixture(measure: Any, components: Any, weights: Any) -> None:
    forms = [form_of(each) for each in components]
    for each in forms:
        each.require_probability("A component of a mixture must have mass 1, but its mass")
    if not is_zero(whole := sum(map(scalar, weights)) - 1):
        raise InvalidParameterError(f"A mixture's weights must add up to 1, but add up to {whole + 1}.")
    form = replace(_weighted_sum(forms, weights), is_probability=True)
    become(measure, form, f"Mixture({list(components)!r}, {show(list(weights))})")


def _lebesgue(measure: Any, S: Any = Reals) -> None:
    become(measure, symbolic(Lebesgue())._cut(S), f"Lebesgue({S!r})")


def _counting(measure: Any, S: Any) -> None:
    region = S if isinstance(S, Set) else Points(S)
    if isinstance(region, Points):
        if region.event_shape:
            raise no_batches()
        places = list(to_sympy(region.points))
        # A point that is listed twice counts once.
        firsts = [tuple(sp.Ne(x, other) for other in places[:i]) for i, x in enumerate(places)]
        parts = [Part(conditions=test, outputs={POINT: x}) for x, test in zip(places, firsts, strict=True)]
        become(measure, Form(()).of(parts), f"Counting({places})")
    elif (bounds := region.within(Integers)) is not None:
        become(measure, form_of(Counting(Integers).restrict(bounds)), f"Counting({region!r})")
    else:
        raise UnsupportedError("In symbols, Counting takes a list of points, or Integers & a set.")


def _singular(m: Any, n: Any) -> bool:
    own, other = form_of(m), form_of(n)
    return relations.is_null(relations.decomposed(own, other)[0], own.facts | other.facts)


def _kl(m: Any, n: Any) -> Any:
    own, other = form_of(m), form_of(n)
    own.require_probability()
    other.require_probability()
    return named(tidy(relations.kl(own, other), own.facts | other.facts))


def _joint(measure: Any, /, **members: Any) -> None:
    texts = [
        f"{name}={each!r}" if isinstance(each, Measure) else f"{name}=..." for name, each in members.items()
    ]
    become(measure, conditioning.joint(members), f"Joint({', '.join(texts)})")


def _family(measure: Any, given: dict[str, Any]) -> None:
    family, arguments = type(measure), {name: to_sympy(value) for name, value in given.items()}
    become(measure, form_of_arguments(family, given), family_text(family, arguments), _arguments=arguments)


def _convolve(*measures: Any) -> Any:
    form = combined([form_of(each) for each in measures], sum)
    return noted(wrapped(form, f"convolve({', '.join(map(repr, measures))})"), "convolve", measures)


def _order_statistic(m: Any, k: Any, n: Any) -> Any:
    own, k, n = symbolic(m), scalar(k), scalar(n)
    own._form.require_probability()
    if not all(map(densities.is_stretch, own._form.parts)):
        raise UnsupportedError("A symbolic order statistic needs a law with no atoms. Ask with numbers.")
    facts = [*at_least_zero(k - 1, "k - 1", own._form), *at_least_zero(n - k, "n - k", own._form)]
    ways = sp.gamma(n + 1) / (sp.gamma(k) * sp.gamma(n - k + 1))
    parts = []
    for x, density, lo, hi in densities.stretches(own._form):
        part = Part(density * ways, (x,), between(x, lo, hi), {POINT: x})
        below, above = (tidy(own._tail(x, test), part.known(own._form.facts)) for test in (sp.Le, sp.Gt))
        parts.append(part.times(below ** (k - 1) * above ** (n - k)))
    return wrapped(own._form.of(parts, facts), f"order_statistic({m!r}, {k}, {n})")


def _posterior_predictive(post: Any, model: Any = None, covariates: Any = None) -> Any:
    return predictives.predictive(post, model or post._problem.latest.model, covariates)


_ROUTES: dict[str, Callable[..., Any]] = {
    "Dirac.__init__": _dirac,
    "Discrete.__init__": _discrete,
    "Mixture.__init__": _mixture,
    "Lebesgue.__init__": _lebesgue,
    "Counting.__init__": _counting,
    "singular": _singular,
    "kl": _kl,
    "Joint.__init__": _joint,
    "Family._bind": _family,
    "Shortcuts._answer": lambda measure, query, x: getattr(symbolic(measure), query)(x),
    "Posterior.predictive": _posterior_predictive,
    "convolve": _convolve,
    "order_statistic": _order_statistic,
    "compound": random_sums.compound,
    "domination": likelihood.domination,
    "likelihood": likelihood.SymbolicLikelihood,
    "Likelihood.log": likelihood.log,
    "posterior": bayes.posterior,
    "predictive": predictives.predictive,
    "log_bayes_factor": bayes.log_bayes_factor,
    "fisher_information": information.fisher_information,
    "jeffreys": information.jeffreys,
}
_ANSWERED = {name for each in Symbolic.__mro__ if each not in Measure.__mro__ for name in vars(each)}


def taken_over(entry: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`entry` is the qualified name of the function. A private one leaves the call to its caller."""
    if entry in _ROUTES:
        return _ROUTES[entry](*args, **kwargs)
    name = entry.rpartition(".")[2]
    if name.startswith("_") and not name.endswith("__"):
        raise SymbolsFound
    if "." not in entry or name not in _ANSWERED:
        what = entry.removesuffix(".__init__").rpartition(".")[2]
        raise UnsupportedError(f"{what} needs numbers. Substitute them for the symbols first.")
    found = getattr(symbolic(args[0]), name)
    return found(*args[1:], **kwargs)
