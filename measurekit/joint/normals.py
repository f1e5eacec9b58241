"""Affine functions of jointly normal variables, which are normal."""

from typing import Any

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.charts.chart import Chart
from measurekit.charts.elimination import reduced
from measurekit.expr import Value, Variable, elements, is_traced, shape_of, variables_of
from measurekit.families.continuous.normal import Normal
from measurekit.families.multivariate.normal import MultivariateNormal
from measurekit.pieces.piece import Piece
from measurekit.pieces.stretch import Stretch


def normal_image(chart: Chart, value: Value) -> list[Piece] | None:
    """The law of a number or a vector, with mass 1, if the chart shows it to be normal."""
    if len(shape_of(value)) > 1 or len(value.variables) < 2 and not value.shape:
        return None
    if any(each.integer or each.lo > -np.inf or each.hi < np.inf for each in value.variables):
        return None
    if (form := _affine(value)) is None:
        return None
    mean, slopes = form
    cov = np.zeros((mean.size, mean.size))
    # Each variable is its conditional mean, which is affine in those taken out later, plus its own noise.
    for variables, point, law, _, _ in reduced(chart).conditionals:
        if slopes.keys().isdisjoint(variables):
            continue
        if not _is_normal(law) or not all(isinstance(each, Variable) for each in elements(point)):
            return None
        spread = law.covariance() if shape_of(point) else law.variance()
        if is_traced(spread) or (centre := _affine(law.mean())) is None:
            return None
        block = np.column_stack([slopes.pop(each, np.zeros(mean.size)) for each in elements(point)])
        mean, cov = mean + block @ centre[0], cov + block @ np.atleast_2d(spread) @ block.T
        slopes |= {each: slopes.get(each, 0.0) + block @ column for each, column in centre[1].items()}
    if slopes:
        return None
    if value.shape:
        return list(MultivariateNormal(mean, (cov + cov.T) / 2).pieces)
    return list(Normal(mean[0], var=max(cov[0, 0], 0.0)).pieces)


def are_independent_normals(chart: Chart) -> bool:
    """Whether the outputs are numbers that are jointly normal and uncorrelated."""
    values = list(chart.outputs.values())
    if not all(is_traced(each) and not each.shape for each in values):
        return False
    pieces = normal_image(chart, np.stack(values))
    cov = pieces[0].covariance() if pieces else None
    return cov is not None and np.array_equal(cov, np.diag(np.diag(cov)))


def _is_normal(law: Any) -> bool:
    if isinstance(law, Stretch):
        return law.law is Normal and not law.is_bent and not any(law.cut)
    return getattr(law, "law", None) is MultivariateNormal


def _affine(value: Value) -> tuple[np.ndarray, dict[Variable, np.ndarray]] | None:
    """The constant of each entry, and each variable's coefficients."""
    rows = [m.polynomial(entry) for entry in elements(value)]
    units = {((each, 1.0),): each for each in variables_of(value)}
    if any(monomial and monomial not in units for row in rows for monomial in row):
        return None
    columns = {monomial: np.array([row.get(monomial, 0.0) for row in rows]) for monomial in [(), *units]}
    return columns[()], {each: columns[monomial] for monomial, each in units.items()}
