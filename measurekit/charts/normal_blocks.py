"""Integrate out at once a block of variables in which the log-density is a sum of squares.

Squares that share one weight are factored by QR. Those with two weights, such as a prior's and the data's,
are made diagonal together. Either way the weights stay symbolic, so their own kernels can be recognised.
With more weights, the QR is done anew at each point of the other variables.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.charts.chart import Chart, Conditional, Factor
from measurekit.charts.gaussian import Gaussian
from measurekit.charts.squares import Square, Squares, by_weights, matrices_of, squares_of
from measurekit.expr import Program, Value, Variable, assembled, implicit, variables_of
from measurekit.expr.structure import MATRIX, build
from measurekit.numerics.least_squares import (
    independent_columns,
    separated,
    singular_values,
    sorted_triangles,
)
from measurekit.pieces.weight import ONE

_MOST_ONE_BY_ONE = 8
"""Up to this many variables that share no square are left to the recognition of scalars."""


def take_normal_block(
    chart: Chart, keep: frozenset[Variable], follows_block: bool
) -> tuple[Chart, Conditional] | None:
    """`follows_block` tells that the weights are an earlier block's, which scalar formulas would swell."""
    found = squares_of(chart, keep, fewest=1 if follows_block else 2)
    free = set(found.free)
    for block in by_weights(found):
        own = _touching(found.squares, block)
        weights = {each.weight for each in own}
        # One weight stays one weight, which keeps the neighbours' block whole.
        partners = free if len(weights) == 1 else set(block)
        is_coupled = any(len(each.variables & partners) > 1 for each in own)
        if len(weights) <= 2 and (is_coupled or len(block) > _MOST_ONE_BY_ONE):
            matrices = matrices_of(own, block)[1]
            if all(np.isfinite(each).all() for each in matrices.values()):
                return _without(chart, found, *_determined(block, matrices))
        if len(weights) > (2 if is_coupled or follows_block else _MOST_ONE_BY_ONE + 1):
            # This factoring hides its squares, so it takes all the variables that share them.
            block = _linked(found, block)
            rows = np.vstack(list(matrices_of(_touching(found.squares, block), block)[1].values()))
            if np.isfinite(rows).all():
                determined = independent_columns(rows[:, : len(block)])[0]
                return _without_at_each_point(chart, found, [block[i] for i in determined])
    return None


def _touching(squares: list[Square], block: list[Variable]) -> list[Square]:
    return [each for each in squares if not each.variables.isdisjoint(block)]


def _linked(found: Squares, block: list[Variable]) -> list[Variable]:
    used = frozenset().union(*[each.variables for each in _touching(found.squares, block)])
    wider = [each for each in found.free if each in used]
    return block if len(wider) == len(block) else _linked(found, wider)


def _determined(
    block: list[Variable], matrices: dict[m.Monomial, np.ndarray]
) -> tuple[list[Variable], m.Monomial]:
    """The most variables that one weight's squares determine, and that weight.

    A variable along a flat direction is left with no square, and the engine reports its infinite mass.
    """
    found = {weight: independent_columns(rows[:, : len(block)]) for weight, rows in matrices.items()}
    best = max(found, key=lambda weight: (len(found[weight][0]), found[weight][1]))
    return [block[i] for i in found[best][0]], best


def _linear(row: np.ndarray, columns: list[m.Monomial]) -> Value:
    return m.expression({column: float(x) for column, x in zip(columns, row, strict=True) if x})


def _without(
    chart: Chart, found: Squares, block: list[Variable], base: m.Monomial
) -> tuple[Chart, Conditional]:
    columns, matrices = matrices_of(_touching(found.squares, block), block)
    parts = {weight: separated(rows, len(block)) for weight, rows in matrices.items()}
    logs = [
        -m.product(weight) * _linear(row, columns) ** 2
        for weight, (_, _, rest) in parts.items()
        for row in rest
        if row.any()
    ]
    square, beside, _ = parts.pop(base)
    root, weight = np.linalg.inv(square), m.product(base)
    centres = tuple(_linear(row, columns) for row in -np.linalg.solve(square, beside))
    log_determinant = -float(np.linalg.slogdet(square)[1])
    law = Gaussian(ONE, centres, root, log_determinant, 0.0, 0.5 / weight, is_spherical=True)
    logs.append(len(block) / 2 * (np.log(np.pi) - np.log(weight)) + log_determinant)
    for other, (own, own_beside, _) in parts.items():
        rank = len(independent_columns(matrices[other][:, : len(block)])[0])
        left, values, right = singular_values(own @ root)
        values[rank:] = 0.0
        residuals = [_linear(row, columns) for row in left.T @ (own_beside - own @ root @ beside)]
        law, more = _with_second_weight(replace(law, root=root @ right), m.product(other), values, residuals)
        logs += more
    return _step(chart, found, block, law, logs)


def _without_at_each_point(chart: Chart, found: Squares, block: list[Variable]) -> tuple[Chart, Conditional]:
    columns, matrices = matrices_of(_touching(found.squares, block), block)
    size, width = len(block), len(block) + len(columns)
    rows = np.vstack([*matrices.values(), np.zeros((width, width))])
    owners = np.repeat(np.arange(len(matrices)), [len(each) for each in matrices.values()])
    weights = assembled([m.product(each) for each in matrices])[np.append(owners, np.zeros(width, int))]
    triangle = build(MATRIX, (np.sqrt(weights)[:, None] * rows,), (width, width), sorted_triangles)
    others = triangle[:, size:] @ assembled([m.product(each) for each in columns])
    root = np.linalg.inv(triangle[:size, :size])
    log_determinant = -np.sum(np.log(np.abs(triangle[np.arange(size), np.arange(size)])))
    centre = -(root @ others[:size])
    law = Gaussian(ONE, tuple(centre[i] for i in range(size)), root, log_determinant, 0.0, 0.5, True)
    log = size / 2 * np.log(np.pi) + log_determinant - np.sum(others[size:] ** 2)
    # As one node, it is not spelt out entry by entry when the next variable is looked at.
    outside = sorted(variables_of(log), key=lambda each: each.serial)
    return _step(chart, found, block, law, [implicit("block", Program([log], outside).first, *outside)])


def _step(
    chart: Chart, found: Squares, block: list[Variable], law: Gaussian, logs: list[Value]
) -> tuple[Chart, Conditional]:
    kept = [
        Factor(-each.number * m.product(each.weight) * m.expression(each.residual) ** 2)
        for each in found.squares
        if each.variables.isdisjoint(block)
    ]
    gone = set(block)
    variables = tuple(each for each in chart.variables if each not in gone)
    rest = replace(chart, variables=variables, factors=(*found.others, *kept)).times(*logs)
    return rest, Conditional(tuple(block), assembled(block), law)


def _with_second_weight(
    law: Gaussian, weight: Value, values: np.ndarray, residuals: list[Value]
) -> tuple[Gaussian, list[Value]]:
    """The law times `exp(-weight * (values * z + residuals)**2)` in its coordinates z, and the terms left."""
    own, other = law.variances, m.tidy(0.5 / weight)
    logs = [len(values) / 2 * np.log(other)]
    for value, residual in zip(values, residuals, strict=True):
        variance = m.tidy(other + value**2 * own)
        logs += [-0.5 * np.log(variance), -0.5 * residual**2 / variance]
    variances = 1 / (1 / own + values**2 / other)
    offsets = -values * assembled(residuals) / (m.tidy(other / own) + values**2)
    return replace(law, offsets=offsets, variances=variances, is_spherical=False), logs
