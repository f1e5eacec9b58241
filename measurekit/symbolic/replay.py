"""Take a numeric measure's steps again in symbols, where its pieces hold only tables or rounded constants."""

import functools
import operator
from typing import Any

from measurekit.symbolic.conversion import form_of, parts_of
from measurekit.symbolic.form import Form, combined
from measurekit.symbolic.laws import frozen, thawed
from measurekit.symbolic.measure import symbolic, wrapped
from measurekit.symbolic.parts import POINT
from measurekit.symbolic.translation import to_sympy


def replayed(measure: Any) -> Form | None:
    """None if the measure does not remember enough."""
    if measure._origin is None or measure._has_names:
        return None
    operation, sources, details, _ = measure._origin
    if operation in ("image", "predictive"):
        return _projected(details[0])
    if any(isinstance(each, str) for each in sources):
        return None
    if operation == "convolve":
        return combined([form_of(each) for each in sources], sum)
    if operation == "mixture":
        terms = [form_of(each).times(to_sympy(w)) for each, w in zip(sources, details[0], strict=True)]
        return functools.reduce(operator.add, terms)
    if operation == "map" and len(details) == 2:
        x, value = details
        source = symbolic(sources[0])
        return source._image(lambda part: frozen(to_sympy(value, {x: thawed(part.outputs[POINT])})), "")._form
    if operation == "weight":
        return form_of(sources[0]).times(to_sympy(details[0]))
    if (
        operation in ("shift", "scale", "normalize")
        or operation == "restrict"
        and not isinstance(details[0], str)
    ):
        return getattr(symbolic(sources[0]), operation)(*details)._form
    return None


def _projected(pieces: Any) -> Form | None:
    if not pieces:
        return None
    form = Form(()).of(parts_of(pieces, {}))
    return wrapped(form, "")._marginal(lambda part: part.outputs, [POINT], "")._form
