"""Equality of measures, by their normal forms."""

import itertools
from typing import Any

import numpy as np

from measurekit.charts import order
from measurekit.charts.vectors import Block, Product
from measurekit.measures.measure import Measure
from measurekit.measures.naming import is_flat, named
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Piece, Pieces
from measurekit.sets import Points, Set
from measurekit.sets.point_lists import is_labels

_ROUNDING = 1e-12


def close(a: Any, b: Any) -> bool:
    return bool(np.all(np.isclose(a, b, rtol=_ROUNDING, atol=0.0)))


def _close_logs(a: Any, b: Any) -> bool:
    return bool(np.all(np.isclose(a, b, rtol=_ROUNDING, atol=_ROUNDING)))


def are_equal(first: Measure, second: Measure) -> bool:
    if first is second:
        return True
    if (
        first._space != second._space
        or first.batch_shape != second.batch_shape
        or first._is_traced
        or second._is_traced
    ):
        return False
    if first._has_names:
        joint: Any = first.closed_form
        return (
            joint is not None and second.closed_form is not None and joint._same_members(second.closed_form)
        )
    if len(first.pieces) == len(second.pieces) and all(map(_same_fields, first.pieces, second.pieces)):
        return True
    members = zip(first._members(first.batch_shape), second._members(first.batch_shape), strict=True)
    return all(_same_sum(order.live(a), order.live(b)) for a, b in members)


def _same_fields(a: Piece, b: Piece) -> bool:
    if not (isinstance(a, Line | Block) and isinstance(b, Line | Block)):
        return a is b
    if type(a) is not type(b) or a.law is not b.law or len(a.leaves) != len(b.leaves):
        return False
    if isinstance(a, Line) and isinstance(b, Line) and (a.is_bent or b.is_bent) and a.frame is not b.frame:
        return False
    same_place = not (isinstance(a, Block) and isinstance(b, Block)) or a.surface == b.surface
    return same_place and all(close(x, y) for (x, _), (y, _) in zip(a.leaves, b.leaves, strict=True))


def _same_sum(first: Pieces, second: Pieces) -> bool:
    if (
        order.is_on_line([*first, *second])
        and is_flat([*first, *second])
        and any(isinstance(each, Line) for each in (*first, *second))
    ):
        return all(_same_levels(first, second, each) for each in (0, 1))
    unmatched = list(second)
    for piece in first:
        place = next((i for i, other in enumerate(unmatched) if _same_piece(piece, other)), None)
        if place is None:
            return False
        del unmatched[place]
    return not unmatched


def _same_piece(a: Piece, b: Piece) -> bool:
    if _same_fields(a, b):
        return True
    if isinstance(a, Atoms) and isinstance(b, Atoms):
        return (
            a.count == b.count
            and a.carrier() == b.carrier()
            and _close_logs(
                a.weight.log, b.weight.log if not is_labels(a.points) else b.mass_at(a.points).log
            )
        )
    if isinstance(a, Product) and isinstance(b, Product):
        members = (
            _same_sum(order.live(a.member_at(i)), order.live(b.member_at(i))) for i in np.ndindex(a.shape)
        )
        return a.shape == b.shape and _close_logs(a.weight.log, b.weight.log) and all(members)
    if not (a.total.log < np.inf and _close_logs(a.total.log, b.total.log)):
        return False
    own, other = (getattr(named(each), "_normal_form", None) for each in (a, b))
    if own is None or other is None:
        return False
    return own[0] is other[0] and all(map(close, own[1], other[1]))


def _levels(pieces: Pieces, dimension: int) -> list[tuple[float, Set]]:
    """Disjoint sets, each with the constant density that the pieces of one dimension have on it."""
    levels: list[tuple[float, Set]] = []
    for piece in pieces:
        if piece.dimension != dimension:
            continue
        if isinstance(piece, Atoms):
            masses = piece.weight.value
            parts: list[tuple[float, Set]] = [
                (mass, Points(piece.points[masses == mass], errors=piece.errors[masses == mass]))
                for mass in np.unique(masses)
            ]
        else:
            assert isinstance(piece, Line)
            parts = [(piece.weight.value / (abs(piece.frame.step) if dimension else 1), piece.carrier())]
        for height, region in parts:
            rest: Set = region
            split = []
            for old_height, old in levels:
                split += [(old_height + height, old & region), (old_height, old - region)]
                rest = rest - old
            levels = [each for each in (*split, (height, rest)) if not _is_null(each[1], dimension)]
    return levels


def _is_null(region: Set, dimension: int) -> bool:
    return region.cells is not None and (region.cells.is_null if dimension else region.cells.is_empty)


def _same_levels(first: Pieces, second: Pieces, dimension: int) -> bool:
    for own, other in itertools.permutations([_levels(first, dimension), _levels(second, dimension)]):
        for height, region in own:
            for other_height, other_region in other:
                region = region - other_region if close(height, other_height) else region
            if not _is_null(region, dimension):
                return False
    return True
