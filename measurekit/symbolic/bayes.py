"""Posteriors in symbols."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import sympy as sp

from measurekit.bayes.models import Signature, signature_for
from measurekit.bayes.normal_summary import NormalSummary
from measurekit.bayes.posterior import JointPosterior, Posterior
from measurekit.errors import (
    ImpossibleDataError,
    ImproperPosteriorError,
    InvalidDataError,
    UndefinedError,
    UnsupportedError,
)
from measurekit.symbolic.calling import read
from measurekit.symbolic.conditioning import by_value_if_needed, least, under
from measurekit.symbolic.conversion import form_of
from measurekit.symbolic.densities import observed
from measurekit.symbolic.facts import Facts, above
from measurekit.symbolic.form import Form
from measurekit.symbolic.integration import integrated
from measurekit.symbolic.measure import Symbolic, _restored
from measurekit.symbolic.models import checked, model_on, rows_of_covariates, summarised, with_names
from measurekit.symbolic.parts import POINT, Part, capped, merged, smooth
from measurekit.symbolic.predictives import averaged
from measurekit.symbolic.ranges import is_possible
from measurekit.symbolic.rows import Censored, read_rows
from measurekit.symbolic.tidying import log_of, named, tidy

_ROW = ("row",)  # no parameter can have this name


class Batch(NamedTuple):
    signature: Signature
    data: Any


class SymbolicPosterior(Symbolic):
    _prior: Any
    _latest: Signature
    _explanations: tuple[Form, Any]
    """Those that lost too, since a later tie can revive one, and the dimension that summaries add."""
    _models: tuple[tuple[list[Any], Any], ...]
    """For each batch, the model on each part of the prior, and the rows."""
    _symbolic_evidence: Any

    @property
    def log_evidence(self) -> Any:
        mass = form_of(self._prior).mass
        if mass.has(sp.oo) and not mass.has(sp.Integral, sp.Sum):
            raise UndefinedError(
                "The prior is improper, so the evidence holds an arbitrary constant. Use a proper prior."
            )
        return named(log_of(tidy(self._symbolic_evidence / mass, self._form.facts), self._form.facts))

    def _signature(self, model: Any, covariates: Any) -> Signature:
        latest = self._latest
        if model is None and covariates is None and latest.fixed:
            raise InvalidDataError(
                "The model was fitted to the old rows' covariates. Pass covariates= for the new."
            )
        return signature_for(self._prior, model or latest.model, covariates)

    def update(self, data: Any, model: Any = None, covariates: Any = None) -> Any:
        return _solved(
            self._prior, *self._explanations, self._models, Batch(self._signature(model, covariates), data)
        )

    def summary(self) -> Any:
        raise UnsupportedError(
            "A summary is a table of numbers. Ask for mean(), std() and closed_form, or substitute numbers."
        )

    def to_arviz(self, *args: Any, **kwargs: Any) -> Any:
        raise UnsupportedError("Draws need numbers. Substitute them for the symbols first.")

    def predictive(self, model: Any = None, covariates: Any = None) -> Any:
        return averaged(self._form, repr(self), self._signature(model, covariates), f"{self!r}.predictive()")


def posterior(
    prior: Any,
    model: Any,
    data: Any,
    covariates: Any = None,
    atol: Any = None,
    ess: Any = None,
    rng: Any = None,
) -> Any:
    if atol:
        raise UnsupportedError("Symbolic data are exact. Omit atol.")
    signature = signature_for(prior, model, covariates)
    form = with_names(form_of(prior), signature)
    form = replace(form, parts=tuple(replace(each, dimension=0) for each in form.parts))
    return _solved(prior, form, 0, (), Batch(signature, data))


def _matching(part: Part, value: Any, facts: Facts) -> list[Part]:
    if isinstance(value, Censored):
        return smooth(part.times(where=[value.holds(part.outputs[_ROW])]), facts)
    return observed(part, {_ROW: value}, facts)


def _explained(part: Part, law: Form, value: Any, facts: Facts) -> Iterator[Part]:
    """Assign the value to each piece of the model in turn."""
    for piece in law.parts:
        piece = piece.refreshed()
        both = part * piece.with_outputs({_ROW: piece.outputs[POINT]})
        for way in (each for own in smooth(both, facts) for each in _matching(own, value, facts)):
            bare = way.with_outputs({name: x for name, x in way.outputs.items() if name != _ROW})
            yield from (
                each for each in integrated(bare, facts, keep=part.variables) if is_possible(each, facts)
            )


def _with_batch(form: Form, batch: Batch, models: list[Any]) -> tuple[Form, Any, Any]:
    """With all explanations of the rows, the dimensions that a summary adds to each, and the rows."""
    signature, data = batch
    count, facts, parts = rows_of_covariates(signature), form.facts, list(form.parts)
    laws: dict[Any, Form] = {}

    def law_on(part: Part, row: int) -> Form:
        nonlocal facts
        if (key := ((*part.outputs.values(),), row if count else 0)) not in laws:
            laws[key] = law = form_of(
                checked(model_on(signature, row), models if count or not row else [])(part)
            )
            facts |= under(part, law, facts | [each for each in law.facts.conditions if not part.own(each)])
        return laws[key]

    if isinstance(data, NormalSummary):
        n, var = read(data.n), read(data.var)
        facts |= [n >= 1, above(var, 0, not var.is_number)]
        return (
            replace(
                form, parts=tuple(summarised(each, law_on(each, 0), data) for each in parts), facts=facts
            ),
            n,
            data,
        )
    rows = read_rows(data, law_on(parts[0], 0) if parts else form)
    if count not in (None, len(rows)):
        raise InvalidDataError(f"There are {len(rows)} rows of data, but {count} of covariates.")
    for row, value in enumerate(rows):
        pairs = [(part, law_on(part, row)) for part in parts]
        parts = merged(capped(way for part, law in pairs for way in _explained(part, law, value, facts)))
        if not parts:
            raise ImpossibleDataError(
                f"No piece of the model can explain row {row}, which is {value}, with those before it."
            )
        # Data are assumed to lie in the model's support.
        facts |= set.intersection(
            *[{each for each in part.conditions if not part.own(each)} for part in parts]
        )
    return replace(form, parts=tuple(parts), facts=facts), 0, rows


def _solved(prior: Any, form: Form, extra: Any, earlier: tuple[Any, ...], batch: Batch) -> Any:
    models: list[Any] = []
    form, more, rows = by_value_if_needed(lambda own: _with_batch(own, batch, models), form)
    has_rows = isinstance(rows, NormalSummary) or len(rows) > 0
    extra += more
    ways = [each for part in form.parts for each in smooth(part, form.facts)]
    kept, assumed = least(ways, form.facts)
    lowest = kept[0].dimension if kept else 0
    result, evidence = form.of(kept, assumed), sp.oo
    if has_rows or form.mass != sp.oo:
        result, evidence = result.normalized(
            ImpossibleDataError("No parameters that the prior allows can explain all the rows together."),
            ImproperPosteriorError(
                "The posterior cannot be normalised: its mass is infinite. Use a proper prior, or more data."
            ),
        )
    fields = {
        "_form": result,
        "_text": f"posterior({prior!r}, model, <symbolic data>)",
        "_prior": prior,
        "_latest": batch.signature,
        "_explanations": (form, extra),
        "_models": (*earlier, (models, rows)),
        "_symbolic_evidence": evidence,
        "evidence_dimension": lowest + extra,
    }
    return _restored((SymbolicPosterior, Posterior if form.names == (POINT,) else JointPosterior), fields)


def _observations(post: Any) -> Counter[str]:
    return Counter(repr(x) for _, rows in post._models for x in (rows if isinstance(rows, list) else [rows]))


def log_bayes_factor(p: Any, q: Any) -> Any:
    if p._is_symbolic and q._is_symbolic and _observations(p) != _observations(q):
        raise InvalidDataError(
            "The two posteriors come from different data, so their evidences cannot be compared."
        )
    difference = sp.S(p.log_evidence - q.log_evidence)
    gap = sp.S(q.evidence_dimension - p.evidence_dimension)
    return sp.Piecewise((sp.oo, gap > 0), (-sp.oo, gap < 0), (difference, True))
