"""Put measures that were worked out member by member back into one batch."""

from typing import Any

import numpy as np

from measurekit.errors import UnsupportedError
from measurekit.expr import Value
from measurekit.measures.measure import Measure
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Piece, Pieces, Shape
from measurekit.pieces.weight import Weight
from measurekit.sets import WHOLE_NUMBERS


def stacked(members: list[Pieces], shape: Shape, like: Measure, text: str) -> Measure:
    """Pieces of the same make share one batched piece, which has weight 0 in the members that lack it."""
    groups: dict[Any, dict[int, Piece]] = {}
    for place, pieces in enumerate(members):
        for piece in pieces:
            rank = 0
            while place in groups.setdefault((_make(piece), rank), {}):
                rank += 1
            groups[_make(piece), rank][place] = piece
    return Measure([_batched(group, shape) for group in groups.values()], text, shape, like.event_shape)


def _make(piece: Piece) -> Any:
    if isinstance(piece, Line):
        placing = piece.frame if piece.is_bent else piece.frame is WHOLE_NUMBERS
        return type(piece), id(piece.law), piece.cut, piece.has_gaps, placing
    if isinstance(piece, Atoms):
        return (Atoms, piece.count) if piece.points.dtype != object else tuple(piece.points)
    raise UnsupportedError("This needs one law of a vector at a time. Index the batch, as in m[0].")


def _batched(group: dict[int, Piece], shape: Shape) -> Piece:
    first = next(iter(group.values()))
    rows = [group.get(place, first).leaves for place in range(int(np.prod(shape)))]
    columns = iter(zip(*rows, strict=True))

    def stack(leaf: Value, rank: int) -> Value:
        column = [value for value, _ in next(columns)]
        return (
            leaf
            if all(np.array_equal(each, leaf) for each in column)
            else np.reshape(column, shape + np.shape(leaf))
        )

    present = np.isin(np.arange(len(rows)), list(group)).reshape(shape)
    return first.each(stack).weighted(Weight(1.0 * present))
