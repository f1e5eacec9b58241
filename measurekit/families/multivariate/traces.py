"""The law of a linear function of a Wishart matrix, such as its trace: a weighted sum of chi-squares."""

import functools
from typing import Any

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.arithmetic.sums import added
from measurekit.charts.chart import Chart
from measurekit.charts.elimination import reduced
from measurekit.charts.marginals import EXACT_IMAGES
from measurekit.expr import Value, elements
from measurekit.families.continuous.gamma import Gamma
from measurekit.families.multivariate.wishart import Wishart
from measurekit.pieces.piece import Piece
from measurekit.sets.factors import cholesky
from measurekit.sets.matching import EPSILON


def trace_image(chart: Chart, value: Value) -> list[Piece] | None:
    """With mass 1, where the matrix has a known law that needs no other variable."""
    for variables, point, piece, _, _ in () if value.shape else reduced(chart).conditionals:
        law: Any = piece
        if getattr(law, "law", None) is Wishart and law.is_plain and value.variables <= set(variables):
            terms = dict(m.polynomial(value))
            shift = terms.pop((), 0.0)
            slopes = np.reshape([terms.pop(((each, 1.0),), 0.0) for each in elements(point)], point.shape)
            return None if terms or not slopes.any() else _law_of(shift, slopes, *law.parameters)
    return None


def _law_of(shift: float, slopes: np.ndarray, df: float, scale: np.ndarray) -> list[Piece]:
    root = cholesky(scale)
    weights = np.linalg.eigvalsh(root.T @ (slopes + slopes.T) @ root)
    rounding = 4 * len(scale) * EPSILON * np.abs(weights).max()
    weights = weights[np.abs(weights) > rounding]
    groups = np.split(weights, np.flatnonzero(np.diff(weights) > rounding) + 1)
    terms = [Gamma(len(each) * df / 2, rate=1).scale(each.mean()).pieces for each in groups]
    total = functools.reduce(added, terms)  # type: ignore[arg-type]
    return [part for piece in total for part in (piece.moved(shift, 1.0) if shift else [piece])]


EXACT_IMAGES.append(trace_image)
