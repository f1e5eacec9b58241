"""Refuse to normalise a law that is cut so far out that its log-density and log mass cancel."""

from dataclasses import replace

import numpy as np

from measurekit.errors import UnsupportedError
from measurekit.expr import Value, is_traced
from measurekit.numerics.special.elementwise import any_true
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Pieces
from measurekit.sets.matching import EPSILON

_LARGEST_LOG = 1e-8 / EPSILON
_NEGLIGIBLE_LOG = -40.0


def require_resolved(pieces: Pieces, log_total: Value) -> None:
    """A piece's weight may be as small as it likes, since it cancels exactly."""
    if is_traced(log_total):
        return
    for piece in pieces:
        if isinstance(piece, Line) and any(piece.cut) and any_true(_is_lost(piece, log_total)):
            raise UnsupportedError(
                "Floats cannot resolve a law this far out in its tail. Shift it: write the density of the "
                "distance from the cut, with with_log_density on a base measure."
            )


def _is_lost(piece: Line, log_total: Value) -> Value:
    kept = piece.total.log - piece.weight.log
    if not any_true(is_far := kept < -_LARGEST_LOG):
        return False
    is_far = is_far & piece.is_occupied & (piece.total.log >= log_total + _NEGLIGIBLE_LOG)
    if not any_true(is_far):
        return False
    whole = replace(piece, start=piece.ends[0], stop=piece.ends[1], cut=(False, False))
    # A mass of 0 is an underflow, unless the law has gaps or sits on one point.
    variance = whole.formula("var")
    is_positive = (kept > -np.inf) | (piece.has_tails and (variance is None or variance() != 0))
    return is_far & is_positive & (kept - whole.unweighted_total().log < -_LARGEST_LOG)
