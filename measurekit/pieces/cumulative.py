"""The mass on one side of a point, for a sum of pieces on the line."""

import numpy as np

from measurekit.expr import Value, is_traced
from measurekit.numerics.special.elementwise import any_true
from measurekit.pieces.piece import Pieces
from measurekit.pieces.weight import Weight, total_of
from measurekit.sets import Window


def total(pieces: Pieces) -> Weight:
    return pieces[0].total if len(pieces) == 1 else total_of([piece.total for piece in pieces])


def side_of(x: Value, upper: bool, left_limit: bool = False) -> Window:
    """The points above `x`, or else at and below it. In the `left_limit`, `x` itself changes sides."""
    return Window(x, np.inf, left_limit, False) if upper else Window(-np.inf, x, False, not left_limit)


def share(pieces: Pieces, x: Value, upper: bool, left_limit: bool = False) -> Weight:
    """The share of the mass on a `side_of` x."""
    window = side_of(x, upper, left_limit)
    return total_of(piece.between(window) for piece in pieces) / total(pieces)


def tail(pieces: Pieces, x: Value, upper: bool) -> Value:
    value = np.minimum(share(pieces, x, upper).value, 1.0)
    if is_traced(value) or not any_true(value > 1 - 1e-9):
        return value
    # Only the other side knows when all the mass is in.
    return np.where(value > 1 - 1e-9, 1 - share(pieces, x, not upper).value, value)


def log_tail(pieces: Pieces, x: Value, upper: bool) -> Value:
    log = share(pieces, x, upper).log
    if is_traced(log) or not any_true(log > -0.5):
        return log
    return np.where(log > -0.5, np.log1p(-share(pieces, x, not upper).value), log)
