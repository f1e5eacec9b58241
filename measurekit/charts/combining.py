"""The law of a sum, product, maximum or minimum of independent terms, from the terms' laws."""

from collections.abc import Callable

from measurekit.arithmetic.products import divided, multiplied
from measurekit.arithmetic.sums import added
from measurekit.expr import Primitive
from measurekit.expr import primitives as p
from measurekit.extremes.pairs import greater, lesser
from measurekit.pieces.piece import Piece, Pieces

_OPERATIONS: dict[Primitive, Callable[[Pieces, Pieces], Pieces]] = {
    p.ADD: added,
    p.MULTIPLY: multiplied,
    p.MAXIMUM: greater,
    p.MINIMUM: lesser,
}


def combined(op: Primitive, laws: list[tuple[list[Piece], bool]]) -> list[Piece]:
    """Each law comes with whether its term is subtracted, or divides."""
    upright, inverted = ([law for law, is_inverted in laws if is_inverted == side] for side in (False, True))
    first = _folded(op, upright)
    if not inverted:
        return list(first)
    second = _folded(op, inverted)
    if op is p.MULTIPLY:
        return list(divided(first, second))
    return list(added(first, [part for piece in second for part in piece.moved(0.0, -1.0)]))


def _folded(op: Primitive, laws: list[list[Piece]]) -> Pieces:
    """In halves, so that errors pass through few steps."""
    if len(laws) == 1:
        return laws[0]
    middle = len(laws) // 2
    return _OPERATIONS[op](_folded(op, laws[:middle]), _folded(op, laws[middle:]))
