"""Jeffreys' prior: the root of the determinant of the Fisher information."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from measurekit.analysis.factoring import factored_log
from measurekit.analysis.kernel import same
from measurekit.analysis.monomials import tidy
from measurekit.bayes import models
from measurekit.bayes.gram import log_gram
from measurekit.bayes.information import information, outer_products
from measurekit.bayes.models import Model, Signature, Traced
from measurekit.bayes.parameters import domain_of, free_parameters, on_simplices
from measurekit.bayes.regularity import require_full_rank, require_regular
from measurekit.bayes.smooth_averages import is_between_cuts
from measurekit.charts.chart import Chart
from measurekit.charts.charted import POINT, Charted
from measurekit.charts.plateaus import plateau
from measurekit.charts.settling import settled
from measurekit.charts.solution import interior_points
from measurekit.errors import NotConvergedError, NotRegularError, UnsupportedError
from measurekit.expr import Value, Variable, elements, implicit, is_traced, shape_of, substitute
from measurekit.joint.joint import Joint, Layout, as_pieces
from measurekit.measures.arguments import quiet
from measurekit.measures.measure import Measure
from measurekit.measures.origins import noted
from measurekit.pieces.piece import Piece
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import Weight

_LARGEST_EXPANDED = 3


@quiet
def jeffreys(model: Model, over: Mapping[str, Any] | None = None) -> Measure:
    """Jeffreys' prior, as a `Joint` for several parameters. It is normalised where its mass is finite.

    Its density is the root of the determinant of `fisher_information`. `over` narrows a parameter's domain.
    """
    signature = Signature(model, None)
    (chart, traced), *others = free_parameters(signature, over)
    if others or not all(is_traced(chart.outputs[name]) for name in signature.names):
        raise NotRegularError("A parameter with listed values has no score. Give over= an interval for it.")
    parts = settled(on_simplices(domain_of(chart, traced), traced))
    found = [_with_density(part, traced, signature.names) for part in parts]
    charts = [chart for chart, _ in found]
    for part in charts:
        # Each point may be several integrals, and an engine would visit millions to see the mass diverge.
        if len(part.continuous) > 1 and plateau(part, on_lines=True):
            part.memory["mass"] = Weight(1.0, np.inf)
    shapes = {name: shape_of(chart.outputs[name]) for name in signature.names}
    text = f"jeffreys({getattr(model, '__name__', 'model')})".replace("<lambda>", "model")
    if len(shapes) > 1:
        prior: Measure = object.__new__(Joint)
        prior._fill(as_pieces(charts), text, Layout(shapes, frozenset()))  # type: ignore[attr-defined]
    else:
        prior = Measure([each for part in charts for each in _unnamed(part)], text, (), *shapes.values())
    try:
        is_finite = prior._total.log < np.inf
    except (NotConvergedError, UnsupportedError):
        # The prior is defined up to a constant, so it serves all the same.
        is_finite = False
    mass = prior._total if is_finite else None
    if is_finite:
        prior = prior._normalized(text, "The model has no information about its parameters.")
    return noted(prior, "jeffreys", [repr(traced.measure)], found, mass)


def _unnamed(chart: Chart) -> list[Piece]:
    (point,) = chart.outputs.values()
    if isinstance(point, Variable) and not chart.constraints:
        return [Stretch.of_density(chart.log_density, point, point.lo, point.hi)]
    return Charted.of(chart.with_outputs({POINT: point}))


def _with_density(chart: Chart, traced: Traced, names: list[str]) -> tuple[Chart, list[list[Value]]]:
    """With the information that the density comes from."""
    measure = Measure(traced.on(chart), "", traced.measure.batch_shape, traced.measure.event_shape)
    models.check_mass(chart, measure)
    flat, shape = models.unwrapped(Traced(measure, []))
    parameters = [entry for name in names for entry in elements(chart.outputs[name])]
    points = interior_points(chart).points(3)
    if not points:
        raise UnsupportedError("The model's domain could not be found. Give it in over=.")
    require_regular(flat.measure.pieces, parameters, dict(points[0]))
    matrix = information(flat.measure, shape, parameters)
    _require_full_rank_somewhere(matrix, parameters, points)
    is_coupled = len(_blocks(matrix)) < len(parameters)
    outers = outer_products(flat.measure, parameters) if is_coupled else None
    log = log_gram(outers, shape) if outers else _log_determinant(matrix)
    for group in chart.simplices:
        log = log + _log_hyperplane_factor(matrix, parameters, group, len(chart.simplices))
    return chart.with_outputs({name: chart.outputs[name] for name in names}).times(tidy(log / 2)), matrix


def _require_full_rank_somewhere(matrix: list[list[Value]], parameters: list[Variable], points: Any) -> None:
    for point in points:
        try:
            return require_full_rank(
                np.array([[substitute(x, point) for x in row] for row in matrix]), parameters
            )
        except NotRegularError:
            if point is points[-1]:
                raise
    return None


def _blocks(matrix: list[list[Value]]) -> list[list[int]]:
    """The groups of parameters between which the information is zero."""
    group_of = {i: {i} for i in range(len(matrix))}
    for i, j in itertools.combinations(group_of, 2):
        if not same(tidy(matrix[i][j]), 0.0):
            joined = group_of[i] | group_of[j]
            group_of.update(dict.fromkeys(joined, joined))
    return [sorted(group) for first, group in group_of.items() if first == min(group)]


def _log_determinant(matrix: list[list[Value]]) -> Value:
    log: Value = 0.0
    for block in _blocks(matrix):
        part = [[matrix[i][j] for j in block] for i in block]
        entries = [entry for row in part for entry in row]
        if is_between_cuts(*entries):
            log = log + implicit("log_determinant", _scaled_log_determinant, *entries)
        elif len(block) <= _LARGEST_EXPANDED:
            log = log + factored_log(_determinant(part))
        else:
            log = log + np.linalg.slogdet(np.stack([np.stack(row) for row in part]))[1]
    return log


def _scaled_log_determinant(*entries: Any) -> Any:
    """NaN where an entry has overflowed, which an engine would otherwise take for an infinite density."""
    size = math.isqrt(len(entries))
    matrix = np.stack(np.broadcast_arrays(*entries), axis=-1)
    matrix = matrix.reshape(*matrix.shape[:-1], size, size)
    roots = np.sqrt(np.abs(np.diagonal(matrix, axis1=-2, axis2=-1)))
    scaled = np.nan_to_num(matrix / roots[..., None] / roots[..., None, :])
    log = np.linalg.slogdet(scaled)[1] + 2 * np.log(roots).sum(axis=-1)
    return np.where(np.isfinite(matrix).all(axis=(-2, -1)), log, np.nan)[()]


def _determinant(matrix: list[list[Value]]) -> Value:
    if len(matrix) == 1:
        return matrix[0][0]
    minors = ([row[:j] + row[j + 1 :] for row in matrix[1:]] for j in range(len(matrix)))
    return sum((-1) ** j * matrix[0][j] * _determinant(minor) for j, minor in enumerate(minors))


def _log_hyperplane_factor(
    matrix: list[list[Value]], parameters: list[Variable], group: tuple[Variable, ...], count: int
) -> Value:
    """On the plane where shares add up to 1, the determinant gains the factor 1ᵀ I⁻¹ 1."""
    places = [place for place, each in enumerate(parameters) if each in set(group)]
    if all([place] in _blocks(matrix) for place in places):
        total = tidy(sum(1 / matrix[place][place] for place in places))
        return factored_log(substitute(total, {group[-1]: 1 - sum(group[:-1])}))
    if count > 1:
        raise UnsupportedError("Jeffreys' prior takes one vector of shares that is tied to other parameters.")
    inverse = np.linalg.inv(np.stack([np.stack(row) for row in matrix]))
    return np.log(np.sum(inverse[np.ix_(places, places)]))
