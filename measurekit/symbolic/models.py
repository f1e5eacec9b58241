"""A user's model, called on the parts of a symbolic prior."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from measurekit.bayes.models import Signature
from measurekit.bayes.normal_summary import NormalSummary
from measurekit.errors import (
    InvalidDataError,
)
from measurekit.symbolic.calling import called_with, holds, read
from measurekit.symbolic.conversion import form_of
from measurekit.symbolic.densities import stretches
from measurekit.symbolic.form import Form
from measurekit.symbolic.parts import POINT, Part, variable
from measurekit.symbolic.tidying import log_of
from measurekit.symbolic.vocabulary import exp_of


def rows_of_covariates(signature: Signature) -> int | None:
    counts = {len(column) for column in signature.fixed.values() if np.ndim(column)}
    if len(counts) > 1:
        raise InvalidDataError(f"The covariates have different lengths: {sorted(counts)}.")
    return counts.pop() if counts else None


def model_on(signature: Signature, row: int) -> Callable[[Part], Any]:
    def model(**parameters: Any) -> Any:
        columns = {
            name: column[row] if np.ndim(column) else column for name, column in signature.fixed.items()
        }
        return Signature(lambda: signature.model(**parameters, **columns), None, ())()

    def on(part: Part) -> Any:
        keys = [POINT] if POINT in part.outputs else signature.names
        return called_with(
            model, {name: part.outputs[key] for name, key in zip(signature.arguments, keys, strict=True)}
        )

    return on


def free_parameters(signature: Signature, over: Mapping[str, Any] | None) -> Part:
    """Each over its stated set, or else the whole line."""
    free = {name: variable(name) for name in signature.names}
    stated = [holds(region, Part(outputs={POINT: free[name]})) for name, region in (over or {}).items()]
    return Part(variables=tuple(free.values()), conditions=tuple(stated), outputs=free)


def with_names(form: Form, signature: Signature) -> Form:
    """A plain prior, whose variable takes the name of the model's argument."""
    if form.names != (POINT,):
        return form
    own = form.renamed(signature.names[0])
    return replace(
        own,
        parts=tuple(each.with_outputs({POINT: each.outputs[own.names[0]]}) for each in own.parts),
        names=(POINT,),
    )


def checked(model: Callable[[Part], Any], seen: list[Any]) -> Callable[[Part], Any]:
    """The measures that it gives are added to `seen`."""

    def on(part: Part) -> Any:
        seen.append(measure := model(part))
        law = form_of(measure)
        replace(law, facts=part.known(law.facts)).require_probability(
            "A model must have mass 1, but its mass"
        )
        return measure

    return on


def summarised(part: Part, law: Form, rows: NormalSummary) -> Part:
    found = stretches(replace(law, facts=part.known(law.facts)))
    log = log_of(found[0].density, part.known(law.facts)) if len(found) == len(law.parts) == 1 else None
    if (
        log is None
        or (found[0].lo, found[0].hi) != (-sp.oo, sp.oo)
        or sp.expand(log.diff(y := found[0].x, 3)) != 0
    ):
        raise InvalidDataError(
            "A mean and a variance sum up the rows only where each has the same normal law."
        )
    n, mean, var = map(read, (rows.n, rows.mean, rows.var))
    return part.times(exp_of(n * log.xreplace({y: mean}) + (n - 1) * var * log.diff(y, 2) / 2))
