"""Densities of a sum of pieces: the lowest dimension wins, and equal dimensions add."""

import functools

import numpy as np

from measurekit.expr import Value, is_traced
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Pieces, Shape, batch_shape_of, common_shape
from measurekit.pieces.slices import in_slices, is_large
from measurekit.pieces.stretch import Stretch
from measurekit.sets.point_lists import numbers_among

Local = tuple[Value, Value]


def add_logs(a: Value, b: Value) -> Value:
    """logaddexp, without a traced step for a term that is known to be absent."""
    for one, other in ((a, b), (b, a)):
        if not is_traced(one) and not np.ndim(one) and one == -np.inf:
            return other
    return np.logaddexp(a, b)


def _add(a: Local, b: Local) -> Local:
    dimension = np.minimum(a[0], b[0])
    return dimension, add_logs(*[np.where(own == dimension, log, -np.inf) for own, log in (a, b)])


def lowest(parts: list[Local]) -> Local:
    return functools.reduce(_add, parts) if parts else (np.inf, -np.inf)


def holds_right(pieces: Pieces, x: Value) -> Value:
    """Whether a density continues to the right of `x`."""
    sides = (piece.sides(x)[1] for piece in pieces if isinstance(piece, Stretch))
    return functools.reduce(np.logical_or, sides, np.False_)


def _past_starts(stretches: list[Stretch], x: Value) -> Value:
    """A point within the rounding of a start is moved past it, so that a density that ends there is over."""
    past = x
    if is_traced(x) or not all(each.is_plain for each in stretches):
        return x
    for each in stretches:
        if (error := each.end_errors[0]) and np.count_nonzero(is_near := np.abs(x - each.lo) <= error):
            past = np.where(is_near, np.maximum(past, min(each.lo + error, each.lo / 2 + each.hi / 2)), past)
    return past


def continuous_local(stretches: list[Stretch], x: Value, from_right: Value = None) -> Local:
    """The limit from the right where a density continues there, and from the left otherwise."""
    if len(stretches) == 1 and from_right is None:
        return stretches[0].local(x)
    past = _past_starts(stretches, x)
    from_right = holds_right(stretches, x) if from_right is None else from_right
    past = x if past is x else np.where(from_right, past, x)
    held_by_any: Value = np.False_
    total: Value = -np.inf
    for stretch in stretches:
        left, right = stretch.sides(past)
        held = np.where(from_right, right, left)
        held_by_any = held_by_any | held
        if is_traced(held) or np.any(held):
            own = x if past is x else np.where(past > x, np.maximum(x, stretch.lo), x)
            total = add_logs(total, np.where(held, stretch.log_density(own), -np.inf))
    return np.where(held_by_any, 1.0, np.inf), total


def large_shape(pieces: Pieces, x: Value) -> Shape | None:
    """The shape of the densities at `x`, if they are densities of numbers and worth taking in slices."""
    if type(x) is not np.ndarray or x.dtype != float or not pieces:
        return None
    if not all(isinstance(piece, Line | Atoms) and not piece.event_shape for piece in pieces):
        return None
    shape = common_shape([x.shape, batch_shape_of(pieces)])
    return shape if is_large(shape, pieces) else None


def local_in_slices(pieces: Pieces, x: Value) -> Local:
    """`local`, in bounded memory."""
    if (shape := large_shape(pieces, x)) is None:
        return local(pieces, x)
    dimension, log = in_slices(lambda part: local(part.of_pieces(pieces), part.of(x)), shape, pieces, rows=2)
    return dimension, log


def local(pieces: Pieces, x: Value, from_right: Value = None) -> Local:
    """The dimension and log-density at `x`. `from_right` fixes the side on which densities are read."""
    parts = [piece.local(x) for piece in pieces if not isinstance(piece, Stretch)]
    if stretches := [piece for piece in pieces if isinstance(piece, Stretch)]:
        parts.append(continuous_local(stretches, numbers_among(x), from_right))
    return lowest(parts)
