"""Domination and likelihoods in symbols."""

from collections.abc import Mapping
from typing import Any

import sympy as sp

from measurekit.bayes.domination import Dominated, Undominated
from measurekit.bayes.likelihood import Likelihood
from measurekit.bayes.models import Signature, signature_for
from measurekit.bayes.normal_summary import NormalSummary
from measurekit.errors import NotDominatedError, UnsupportedError
from measurekit.expr.symbols import leaf
from measurekit.sets import Reals
from measurekit.symbolic.calling import read
from measurekit.symbolic.carriers import base_on, carriers
from measurekit.symbolic.conversion import form_of
from measurekit.symbolic.densities import by_dimension, is_stretch, local, stretches
from measurekit.symbolic.facts import Facts
from measurekit.symbolic.form import Form
from measurekit.symbolic.integration import total
from measurekit.symbolic.models import (
    checked,
    free_parameters,
    model_on,
    rows_of_covariates,
    summarised,
    with_names,
)
from measurekit.symbolic.parts import POINT, Part, smooth
from measurekit.symbolic.rows import Censored, read_rows
from measurekit.symbolic.tidying import log_of, named, tidy


def _free(signature: Signature, over: Mapping[str, Any] | None) -> Form:
    domain = free_parameters(signature, over)
    if any(each.has(sp.Eq) for each in domain.conditions):
        raise UnsupportedError("In symbols, over= takes intervals. For a list of values, ask posterior.")
    return Form((domain,))


def _law_on(signature: Signature, part: Part, row: int = 0) -> Form:
    return form_of(checked(model_on(signature, row), [])(part))


def _verdict(signature: Signature, prior: Form) -> Dominated | Undominated:
    moving: dict[Any, list[str]] = {}
    depends, laws = [], []
    for part in prior.parts:
        laws.append(law := _law_on(signature, part))
        values = (
            dict(zip(signature.names, part.outputs.values(), strict=True))
            if POINT in part.outputs
            else part.outputs
        )

        def using(value: Any, part: Part = part, values: Any = values) -> list[str]:
            own = set(part.own(value))
            return [name for name in signature.names if own & set(part.own(values[name]))]

        for piece in (each for each in law.parts if not is_stretch(each)):
            if isinstance(place := piece.outputs[POINT], sp.NDimArray):
                raise UnsupportedError("In symbols, this needs a model of single numbers. Ask posterior.")
            ways = smooth(part.with_outputs({POINT: place}), prior.facts)
            if any(each.is_spread(each.outputs[POINT]) for each in ways):
                moving[named(place)] = using(place)
            depends += using(sp.Tuple(*[each for each in piece.conditions if piece.own(each)]))
        found = stretches(law.of(law.parts, part.conditions))
        edges = {each.lo for each in found} ^ {each.hi for each in found}
        depends += using(sp.Tuple(*edges))
    if moving:
        names = [name for name in signature.names if any(name in each for each in moving.values())]
        return Undominated(tuple(names), tuple(map(leaf, moving)))
    verdict = Dominated(tuple(name for name in signature.names if name in depends), [])
    verdict.__dict__["base"] = _common_base(laws, bool(depends))
    return verdict


def _is_foreign(piece: Part) -> bool:
    """Whether its place depends on a parameter."""
    place = piece.outputs[POINT]
    return isinstance(place, sp.Basic) and not place.atoms(sp.Dummy) <= set(piece.variables)


def _common_base(laws: list[Form], does_move: bool) -> Any:
    whole = sum(laws[1:], laws[0])
    places = [each.outputs[POINT] for each in whole.parts if not is_stretch(each)]
    points = [each for each in places if not (isinstance(each, sp.Basic) and each.has(sp.Dummy))]
    if not does_move and not any(_is_foreign(each) for each in whole.parts if not is_stretch(each)):
        return base_on(*carriers(whole))
    if not all(each.is_integer for each in places if each not in points):
        raise UnsupportedError("This model's base measure has no symbolic form. Ask with numbers.")
    return base_on([Reals] * any(map(is_stretch, whole.parts)), [Reals] * (points != places), points)


def domination(model: Any, prior: Any = None) -> Dominated | Undominated:
    if prior is None:
        return _verdict(signature := Signature(model, None), _free(signature, None))
    signature = signature_for(prior, model, None)
    return _verdict(signature, with_names(form_of(prior), signature))


def _log_of_row(law: Form, value: Any, fixed: Form, facts: Facts) -> Any:
    """At a place where the model can have an atom, the base has one, and a density counts for nothing."""
    if isinstance(value, Censored):
        return log_of(
            total([each.times(where=[value.holds(each.outputs[POINT])]) for each in law.parts], facts), facts
        )
    own = by_dimension(law, {POINT: value})
    levels = [(own.get(dimension, 0), test) for dimension, _, test in local(fixed, {POINT: value})]
    if len(own) == len(levels) == 1:
        levels = [(*own.values(), sp.true)]
    return log_of(tidy(sp.Piecewise(*levels, (0, True)), facts), facts)


def log(likelihood: Any, /, **params: Any) -> Any:
    signature, data = likelihood._signature, likelihood._data
    if params.keys() != set(signature.names):
        raise TypeError(
            f"The likelihood takes the parameters {', '.join(signature.names)}, "
            f"not {', '.join(params) or 'none'}."
        )
    at, count = Part(outputs=read(params)), rows_of_covariates(signature)
    laws = [_law_on(signature, at, row) for row in range(count or 1)]
    if isinstance(data, NormalSummary):
        return named(log_of(summarised(Part(), laws[0], data).density, laws[0].facts))
    rows, base = read_rows(data, laws[0]), form_of(likelihood.base)
    logs = [_log_of_row(law := laws[i if count else 0], x, base, law.facts) for i, x in enumerate(rows)]
    return named(sp.Add(*logs))


class SymbolicLikelihood(Likelihood):
    """Of a model or data that hold symbols."""

    def __init__(
        self, model: Any, data: Any, covariates: Any = None, over: Any = None, atol: Any = None
    ) -> None:
        if atol:
            raise UnsupportedError("Symbolic data are exact. Omit atol.")
        self._signature, self._data = Signature(model, covariates), data
        if isinstance(verdict := _verdict(self._signature, _free(self._signature, over)), Undominated):
            raise NotDominatedError(
                f"No likelihood function exists. {verdict!r}. Call posterior, which needs none.", verdict
            )
        self._verdict = verdict

    def log(self, **params: Any) -> Any:
        return log(self, **params)

    def _surfaces(self, shapes: Any = None) -> Any:
        raise UnsupportedError(
            "This needs numbers. In symbols, differentiate or compare the expressions from log."
        )
