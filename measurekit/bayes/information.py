"""Fisher information: the covariance of the score, as an expression of the parameters."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from measurekit.analysis.kernel import same
from measurekit.analysis.monomials import expression, polynomial, textbook, tidy
from measurekit.analysis.switches import is_switch
from measurekit.bayes import models
from measurekit.bayes.gram import Outer, times
from measurekit.bayes.models import Model, Signature
from measurekit.bayes.parameters import free_parameters
from measurekit.bayes.regularity import require_full_rank, require_regular
from measurekit.bayes.smooth_averages import smooth_integral
from measurekit.charts.vectors import Block
from measurekit.errors import NotConvergedError, UnsupportedError
from measurekit.expr import (
    Value,
    Variable,
    as_value,
    assembled,
    derivative,
    elements,
    expand_stable,
    implicit,
    is_traced,
    shape_of,
    substitute,
    variables_of,
    walk,
)
from measurekit.maps.steps import range_of
from measurekit.measures.arguments import quiet
from measurekit.measures.measure import Measure
from measurekit.pieces import density
from measurekit.pieces import law as laws
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.formula import Formula
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Piece, Pieces, Shape
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.sets.point_lists import is_labels

_MOST_LISTED = 64
_LOOSEST = 1e-8

Entry = Callable[[int, int], Value]
"""One entry of a symmetric matrix, for each member of a batch."""


@quiet
def fisher_information(model: Model, /, **params: Any) -> np.ndarray:
    """The matrix E[score scoreᵀ] at `params`, in the order of the model's arguments and summed over a
    batch.

    Atoms count. `NotRegularError` is raised where an edge, a jump or an atom moves with a parameter.
    """
    signature = Signature(model, None, tuple(params))
    if unknown := [name for name in params if name not in signature.names]:
        raise TypeError(f"The model takes {', '.join(signature.names)}, and not {unknown[0]}.")
    values = {name: as_value(params[name], name) for name in signature.names}
    models.require_mass_one(signature(**values).mass(), lambda: " at these parameters")
    ((chart, traced),) = free_parameters(signature, None, {name: shape_of(x) for name, x in values.items()})
    variables = [entry for name in values for entry in elements(chart.outputs[name])]
    at = dict(zip(variables, np.concatenate([np.ravel(x) for x in values.values()]), strict=True))
    measure, shape = models.unwrapped(traced)
    require_regular(measure.measure.pieces, variables, at)
    entries = information(measure.measure, shape, variables)
    matrix = _evaluated(entries, at)
    require_full_rank(matrix, variables)
    _require_digits(entries, at, matrix)
    return matrix


def _evaluated(entries: list[list[Value]], at: dict[Variable, float]) -> np.ndarray:
    return np.array([[float(substitute(entry, at)) for entry in row] for row in entries]) + 0.0


def _require_digits(entries: list[list[Value]], at: dict[Variable, float], matrix: np.ndarray) -> None:
    """A second difference over a few floats shows the rounding of a score whose terms cancel."""
    diagonal = [[row[i] for i, row in enumerate(entries)]]
    sides = [_evaluated(diagonal, {v: x + way * np.spacing(x) for v, x in at.items()}) for way in (-5, 5)]
    if np.any(np.abs(sum(sides) / (2 * matrix.diagonal()) - 1) > _LOOSEST):
        raise NotConvergedError(
            "The terms of the score cancel at these parameters, so the information has too few digits. Use "
            "less extreme values, or SymPy numbers."
        )


def information(measure: Measure, shape: Shape, parameters: list[Variable]) -> list[list[Value]]:
    """For a regular model, of which `shape` independent members are observed."""
    if measure.event_shape and measure.batch_shape:
        members = [Measure(pieces, "", (), measure.event_shape) for pieces in measure._members(shape)]
        matrices = [information(each, (), parameters) for each in members]
        return [[sum(column) for column in zip(*rows, strict=True)] for rows in zip(*matrices, strict=True)]
    parts = _parts(measure, parameters)
    matrix: list[list[Value]] = [[0.0] * len(parameters) for _ in parameters]
    for i, j in itertools.combinations_with_replacement(range(len(parameters)), 2):
        entry = sum(part(i, j) for part in parts)
        total = np.sum(np.broadcast_to(entry, shape)) if shape_of(entry) else entry * float(np.prod(shape))
        matrix[i][j] = matrix[j][i] = total
    return matrix


def outer_products(measure: Measure, parameters: list[Variable]) -> list[Outer] | None:
    """The information of each member of a batch of numbers, if it is a sum of such terms."""
    if measure.event_shape or not measure.batch_shape:
        return None
    parts = _parts(measure, parameters)
    if len(outers := [each for each in parts if isinstance(each, Outer)]) < len(parts):
        return None
    return [each for each in outers if any(is_traced(slope) or np.any(slope) for slope in each.slopes)]


def _parts(measure: Measure, parameters: list[Variable]) -> list[Entry]:
    parts = [part for group in _groups(measure.pieces) for part in _of_group(group, parameters)]
    is_cut = any(isinstance(each, Stretch) and any(each.cut) for each in measure.pieces)
    return [_guarded(each) if is_cut and isinstance(each, Outer) else each for each in parts]


def _guarded(outer: Outer) -> Outer:
    """Where the mass beyond a cut has underflowed, the slope of its logarithm may overflow."""
    slopes = [implicit("slope", _unless_void, outer.weight, x) if is_traced(x) else x for x in outer.slopes]
    return Outer(outer.weight, slopes)


def _unless_void(weight: Any, slope: Any) -> Any:
    return np.where(weight == 0, 0.0, slope)[()]


def _groups(pieces: Pieces) -> list[list[Piece]]:
    """The pieces by dimension, since only those of one dimension share a density."""
    groups: dict[Any, list[Piece]] = {}
    for piece in pieces:
        groups.setdefault(piece.dimension, []).append(piece)
    return list(groups.values())


def _slopes(value: Value, variables: list[Variable]) -> list[Value]:
    slopes = [derivative(value, each, numerically=True) for each in variables]
    if any(slope is None for slope in slopes):
        raise UnsupportedError("The model has no derivative that can be traced. Use elementary functions.")
    return slopes


def _of_group(group: list[Piece], parameters: list[Variable]) -> list[Entry]:
    first = group[0]
    if len(group) == 1 and isinstance(first, Atoms) and first.count == 1:
        return [_of_mass(first.weight.log[..., 0], parameters)]
    if len(group) == 1 and (inner := _from_moments(first, parameters)) is not None:
        mass = first.weight.value
        if isinstance(inner, Outer):
            return [_of_mass(first.weight.log, parameters), Outer(mass * inner.weight, inner.slopes)]
        return [_of_mass(first.weight.log, parameters), lambda i, j: times(mass, inner(i, j))]
    if len(group) == 1 and isinstance(first, Run) and first.count <= _MOST_LISTED:
        group = first.listed()
    return [_by_integration(group, parameters)]


def _of_mass(log: Value, parameters: list[Variable]) -> Entry:
    log = log if shape_of(log) else tidy(elements(expand_stable(log))[0])
    return Outer(np.exp(log), _slopes(log, parameters))


def _point(piece: Piece) -> tuple[Value, list[Variable]]:
    lo, hi = (
        (range_of(piece.lo)[0], range_of(piece.hi)[1]) if isinstance(piece, Stretch) else (-np.inf, np.inf)
    )
    entries = [Variable("y", (), lo, hi) for _ in np.ndindex(piece.event_shape)]
    return assembled(entries, piece.event_shape) if piece.event_shape else entries[0], entries


def _has_switch(value: Value, *groups: list[Variable]) -> bool:
    """Whether a kink or a jump depends on a variable of each group."""
    return any(
        is_switch(node) and not any(node.variables.isdisjoint(group) for group in groups)
        for node in walk(value)
    )


def _from_moments(piece: Piece, parameters: list[Variable]) -> Entry | None:
    """For a whole family whose score is linear in the point, or whose Hessian is quadratic."""
    if not (isinstance(piece, Line | Block) and laws.formula(piece.law, "mean")):
        return None
    y, entries = _point(piece)
    if isinstance(piece, Block):
        log = piece.law.log_density(y, *piece.parameters)
    elif piece.formula("var"):
        log = piece.law.log_density(piece.frame.position(y), *piece.parameters)
        log = log - (0.0 if piece.discrete else piece.frame.log_slope_at(y))
    else:
        return None
    log = expand_stable(log)
    log = log if shape_of(log) else expression(polynomial(elements(log)[0], textbook))
    if len(y.shape) > 1 or _has_switch(log, entries, parameters):
        return None
    scores, mean = _slopes(log, parameters), piece.mean()
    pairs = list(itertools.product(range(len(entries)), repeat=2))
    lines = [_slopes(score, entries)[0] for score in scores]
    if (
        not y.shape
        and y not in variables_of(*lines)
        and not any(_has_switch(each, entries) for each in scores)
    ):
        return Outer(piece.variance(), lines)

    def bend(curvature: Value, a: int, b: int) -> Value:
        if same(curvature, 0.0):
            return 0.0
        return curvature * (elements(piece.covariance()[a, b])[0] if y.shape else piece.variance())

    centre = dict(zip(entries, elements(mean) if piece.event_shape else [mean], strict=True))
    averages = {}
    for i, j in itertools.combinations_with_replacement(range(len(parameters)), 2):
        (second,) = _slopes(scores[i], [parameters[j]])
        curvatures = [_slopes(slope, entries) for slope in _slopes(second, entries)]
        if _has_switch(second, entries) or not variables_of(*itertools.chain(*curvatures)).isdisjoint(
            entries
        ):
            return None
        bends = sum(bend(curvatures[a][b], a, b) for a, b in pairs)
        averages[i, j] = -(substitute(second, centre) + bends / 2)
    return lambda i, j: averages[i, j]


def _by_integration(group: list[Piece], parameters: list[Variable]) -> Entry:
    first = group[0]
    if isinstance(first, Atoms) and (len(group) == 1 or is_labels(first.points)):
        return _of_listed(group, parameters)
    if first.event_shape:
        raise UnsupportedError(
            "The information of a law of vectors is limited to a family whose Hessian is quadratic in the "
            "point."
        )
    if len(group) == 1 and isinstance(first, Stretch | Run):
        y = _point(first)[0]
        log = first.log_density(y)
    else:
        log = density.local(group, y := Variable("y"))[1]
    if shape_of(log):
        # A batch sees its many parameters through a few numbers, which take fewer integrals.
        formula, parts = Formula.of(log, y)
        moving = [place for place, part in enumerate(parts) if is_traced(part)]
        filling = dict(zip(formula.slots, parts, strict=True))
        basis = [
            substitute(each, filling) for each in _slopes(formula.body, [formula.slots[a] for a in moving])
        ]
        loadings = [_slopes(parts[a], parameters) for a in moving]
    else:
        basis, loadings = _slopes(log, parameters), np.eye(len(parameters)).tolist()

    @functools.cache
    def moment(a: int, b: int) -> Value:
        product = times(basis[a], basis[b])
        return sum(smooth_integral(piece, product, y) for piece in group)

    def entry(i: int, j: int) -> Value:
        weights = {
            (a, b): times(loadings[a][i], loadings[b][j]) for a, b in np.ndindex(len(basis), len(basis))
        }
        used = {pair: weight for pair, weight in weights.items() if is_traced(weight) or np.any(weight)}
        return sum(weight * moment(*sorted(pair)) for pair, weight in used.items())

    return entry


def _of_listed(group: list[Piece], parameters: list[Variable]) -> Entry:
    (atoms, *others) = group
    if others or not isinstance(atoms, Atoms):
        raise UnsupportedError("The information of this model needs its atoms in one Discrete.")
    parts = [_of_mass(atoms.weight.log[..., place], parameters) for place in range(atoms.count)]
    return lambda i, j: sum(part(i, j) for part in parts)
