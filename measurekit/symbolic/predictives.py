"""A model averaged over a symbolic prior."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from measurekit.bayes.models import Signature, signature_for
from measurekit.errors import (
    UndefinedError,
)
from measurekit.measures.origins import noted
from measurekit.symbolic.conditioning import extended
from measurekit.symbolic.conversion import form_of
from measurekit.symbolic.form import Form
from measurekit.symbolic.laws import frozen, thawed
from measurekit.symbolic.measure import wrapped
from measurekit.symbolic.models import checked, model_on, rows_of_covariates, with_names
from measurekit.symbolic.parts import POINT, Part


def predictive(prior: Any, model: Any, covariates: Any = None) -> Any:
    form = form_of(prior)
    if not form.is_probability:
        improper = UndefinedError(
            "The prior is improper, so the average of the model is no probability measure."
        )
        form = form.normalized(UndefinedError("The prior has mass 0."), improper)[0]
    return averaged(
        form, repr(prior), signature_for(prior, model, covariates), f"predictive({prior!r}, model)"
    )


def averaged(prior: Form, source: str, signature: Signature, text: str) -> Any:
    form, count = with_names(prior, signature), rows_of_covariates(signature)
    keys = [f"y_{row + 1}'" if count else "y'" for row in range(count or 1)]
    models: list[Any] = []
    for row, key in enumerate(keys):
        form = extended(form, key, checked(model_on(signature, row), models))
    form = replace(form, is_probability=True)

    def outputs(part: Part) -> Any:
        values = [thawed(part.outputs[key]) for key in keys]
        return {POINT: frozen(np.array(values, object)) if count else part.outputs[keys[0]]}

    result = wrapped(wrapped(form, "")._marginal(outputs, [POINT], "")._form, text)
    return noted(result, "predictive", [source], form.with_outputs(outputs, [POINT]), models)
