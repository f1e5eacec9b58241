"""The law of a sum of a simplex's shares, or of a ratio of two such sums."""

from typing import Any

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.charts.chart import Chart
from measurekit.charts.elimination import reduced
from measurekit.expr import Value, Variable, is_traced
from measurekit.expr import primitives as p
from measurekit.pieces.law import formula
from measurekit.pieces.piece import Piece


def share_image(chart: Chart, value: Value) -> list[Piece] | None:
    """With mass 1, where the shares have a known law that needs no other variable."""
    if value.shape or not any(value.variables <= set(group) for group in chart.simplices):
        return None
    for variables, _, piece, _, scale in reduced(chart).conditionals:
        law: Any = piece
        exact = formula(getattr(law, "law", None), "ratio")
        if exact and law.is_plain and not is_traced(scale) and value.variables <= set(variables):
            sides = value.args if value.op is p.DIVIDE and value.args[1].variables else (value, 1.0)
            above, below = (_coefficients(each, variables) for each in sides)
            found = None if above is None or below is None else exact(above, below, *law.parameters)
            return None if found is None else list(found.pieces)
    return None


def _coefficients(value: Value, shares: tuple[Variable, ...]) -> np.ndarray | None:
    """Of a linear function. The shares add up to 1, so a constant goes to each of them."""
    terms = dict(m.polynomial(value))
    found = np.array([terms.pop(((each, 1.0),), 0.0) for each in shares]) + terms.pop((), 0.0)
    return None if terms else found
