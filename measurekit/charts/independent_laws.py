"""The law of one variable, where elimination has found it to need no other."""

from typing import Any

import numpy as np

from measurekit.charts.chart import Chart
from measurekit.charts.elimination import reduced
from measurekit.charts.gated_gaussian import GatedGaussian
from measurekit.charts.gaussian import Gaussian
from measurekit.charts.linear_laws import linear_law
from measurekit.expr import (
    Value,
    Variable,
    elements,
    is_traced,
)
from measurekit.pieces.law import formula
from measurekit.pieces.piece import Piece


def independent_law(chart: Chart, point: Value) -> Piece | None:
    """The law of a variable, or a vector of them, where elimination found one that needs no other."""
    rest, conditionals, _ = reduced(chart)
    for variables, own, law, _, scale in conditionals:
        if law.is_plain and not (is_traced(scale) or isinstance(law, Gaussian | GatedGaussian)):
            if own is point:
                return law
            if isinstance(point, Variable) and point in set(variables) and (entry := _entry(law, own, point)):
                return entry
    return linear_law(rest, conditionals, point)


def _entry(law: Any, array: Value, variable: Variable) -> Piece | None:
    """The law of one entry of an array, where its family knows that."""
    exact = formula(getattr(law, "law", None), "marginal")
    place = next((i for i, each in enumerate(elements(array)) if each is variable), None)
    found = None if exact is None or place is None else exact(np.asarray(place), *law.parameters)
    return found.pieces[0] if found is not None and len(found.pieces) == 1 else None
