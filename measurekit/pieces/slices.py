"""A large batch, or many points, taken a slice at a time: in bounded memory, and on several cores."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from measurekit.expr import Value
from measurekit.numerics.blocks import BLOCK, share_out
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.piece import Piece, Pieces, Shape, batch_part, batch_shape_of
from measurekit.pieces.weight import Weight

# The general routes hold some twenty temporaries at once.
_STEP = BLOCK // 2


class Slice(NamedTuple):
    """A `block` of an `axis`, which is counted from the end, as in broadcasting."""

    axis: int
    block: slice

    def _key(self, rank: int) -> tuple[Any, ...]:
        return ..., self.block, *[slice(None)] * (rank - 1 - self.axis)

    def _spans(self, shape: Shape) -> bool:
        return len(shape) >= -self.axis and shape[self.axis] > 1

    def of(self, leaf: Value, rank: int = 0) -> Value:
        """A view of an argument whose last `rank` axes are its own."""
        return leaf[self._key(rank)] if self._spans(batch_part(leaf, rank)) else leaf

    def of_shape(self, shape: Shape) -> Shape:
        lengths = list(shape)
        if self._spans(shape):
            lengths[self.axis] = len(range(shape[self.axis])[self.block])
        return tuple(lengths)

    def of_pieces(self, pieces: Pieces) -> list[Piece]:
        return [self._of_piece(each) if self._spans(each.batch_shape) else each for each in pieces]

    def _of_piece(self, whole: Piece) -> Piece:
        """With the masses that have been worked out for it."""
        piece = whole.each(self.of)
        for name, kept in list(vars(whole).items()):
            if isinstance(kept, Weight) and name not in vars(piece):
                vars(piece)[name] = kept.each(self.of)
        return piece


def is_large(shape: Shape, pieces: Pieces = ()) -> bool:
    """Whether an answer of this shape is worth taking in slices."""
    return math.prod(shape) > BLOCK and not any(piece.is_traced for piece in pieces)


def in_slices(
    query: Callable[[Slice], Value], shape: Shape, pieces: Pieces = (), event_shape: Shape = (), rows: int = 0
) -> np.ndarray:
    """The answers to slices of `shape`, put together. Each has `event_shape` behind, and any `rows` in front.

    `pieces` are those that `query` works on.
    """
    batch = batch_shape_of(pieces)
    # A member's quadrature serves all of its points, so these stay together.
    is_dear = any(each.batch_shape and not getattr(each, "has_tails", True) for each in pieces)
    lengths = batch if is_dear and max(batch) > 1 else shape
    axis = int(np.argmax(lengths)) - len(lengths)
    width = max([math.prod(event_shape) or 1, *[_width(each) for each in pieces]])
    step = max(1, _STEP * shape[axis] // (width * math.prod(shape)))
    result = np.empty((rows,) * bool(rows) + shape + event_shape)

    def write(start: int) -> None:
        part = Slice(axis, slice(start, start + step))
        found, out = query(part), part.of(result, len(event_shape))
        for row, values in zip(out, found, strict=True) if rows else [(out, found)]:
            row[...] = values

    # What the first slice works out and keeps, the threads then share.
    write(0)
    share_out(write, range(step, shape[axis], step))
    return result


def _width(piece: Piece) -> int:
    """How many numbers are worked on for each answer."""
    count = piece.count if isinstance(piece, Atoms) and not piece.is_merged else 1
    return count * math.prod(piece.event_shape)
