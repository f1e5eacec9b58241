"""Whether a chart's outputs lie on a curved surface, and that surface's element of length or area."""

import functools
from typing import Any

import numpy as np

from measurekit.charts.chart import Chart
from measurekit.charts.solution import evaluate, interior_points
from measurekit.errors import UnsupportedError
from measurekit.expr import Value, Variable, derivative, implicit, is_traced, substitute
from measurekit.sets.surfaces import SURFACE_TOLERANCE

_FLAT_WITHIN = 1e-10
_ON_CURVE = 1e-7
"""At a fold, one coordinate fixes the others only to the square root of its own rounding."""
_SAME_PLACE = 1e-5
_AT_AN_END = 1e300


def tangents(values: list[Value], variables: list[Variable]) -> list[Value]:
    """The Jacobian matrix, row by row."""
    slopes = [derivative(value, each) for value in values for each in variables]
    if any(each is None for each in slopes):
        raise UnsupportedError("This surface has no known derivative, so its area cannot be found.")
    return slopes


def log_area(slopes: list[Value], dimension: int) -> Value:
    """Half the log of the Gram determinant of a Jacobian matrix with `dimension` columns."""
    if dimension == 1:
        return 0.5 * np.log(sum(each**2 for each in slopes))
    return implicit("log_area", _log_area, float(dimension), *slopes)


def _log_area(dimension: Any, *slopes: Any) -> Any:
    entries = np.stack(np.broadcast_arrays(*slopes), axis=-1)
    if not entries.size:
        return entries[..., 0]
    matrix = entries.reshape(*entries.shape[:-1], -1, int(np.max(dimension)))
    triangle = np.linalg.qr(matrix, mode="r")
    return np.log(np.abs(np.diagonal(triangle, axis1=-2, axis2=-1))).sum(axis=-1)


def is_curved(chart: Chart, values: list[Value], dimension: int) -> bool:
    """Whether points of the chart span more dimensions than the surface through them has.

    The values are analytic on the chart, so scattered points tell.
    """
    at = interior_points(chart).at
    counted = {each: column[0] for each, column in at.items() if each.integer and column.size}
    columns = evaluate([substitute(value, counted) for value in values], at)
    points = np.column_stack(np.broadcast_arrays(1.0, *columns))
    points = points[np.isfinite(points).all(axis=1)][: 16 * len(values)]
    if len(points) <= dimension + 1:
        return not all(_is_affine(value, chart.continuous) for value in values)
    points = points / np.maximum(np.median(np.abs(points), axis=0), 1e-300)
    sizes = np.linalg.svd(points / np.abs(points).max(axis=1, keepdims=True), compute_uv=False)
    return bool(np.sum(sizes > _FLAT_WITHIN * sizes[0]) > dimension + 1)


def is_on_curve(entry: Any, expected: Any, free: list[Any]) -> Any:
    size = functools.reduce(np.maximum, map(np.abs, free), np.abs(entry))
    return np.abs(entry - expected) <= _ON_CURVE * size + SURFACE_TOLERANCE


def place_of(variable: Value) -> Value:
    """The variable, with both ends of a bounded range as one place, since a closed curve joins them."""
    margin = _SAME_PLACE * (variable.hi - variable.lo)
    if margin == np.inf:
        return variable
    return np.where(
        (variable.lo + margin < variable) & (variable < variable.hi - margin), variable, _AT_AN_END
    )


def is_same_place(first: list[Value], second: list[Value]) -> Value:
    close = [np.abs(a - b) <= _SAME_PLACE * (1 + np.abs(a)) for a, b in zip(first, second, strict=False)]
    return functools.reduce(np.logical_and, close)


def _is_affine(value: Value, variables: list[Variable]) -> bool:
    return not any(is_traced(each) for each in tangents([value], variables))
