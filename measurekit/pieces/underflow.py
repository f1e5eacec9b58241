"""Refuse the log of a tail in which a law's own log-density has underflowed."""

import functools
from typing import Any

import numpy as np

from measurekit.errors import NotConvergedError
from measurekit.expr import Value, is_traced
from measurekit.pieces.cumulative import log_tail
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Pieces, by_member
from measurekit.pieces.quantiles import quantile

# The logs of the smallest floats, which have too few digits; and the same with room for a scale or a weight.
_SUBNORMAL = -746.0, -730.0
_NEAR_UNDERFLOW = -800.0, -690.0
_HALVINGS = 200


def require_seen_tail(pieces: Pieces, x: Value, upper: bool, log: Value) -> None:
    """`log` is the tail of all the pieces, in which a lost one matters only if the others are as small."""
    for piece in pieces:
        may_underflow = isinstance(piece, Line) and getattr(piece.law, "may_underflow", False)
        if may_underflow and not is_traced(log) and np.any(is_far := log < _NEAR_UNDERFLOW[1]):
            by_member(functools.partial(_require_seen, upper=upper), [piece], np.where(is_far, x, np.nan))


def _require_seen(pieces: Any, x: Any, upper: bool) -> Any:
    piece, logs = pieces[0], log_tail(pieces, x, upper)
    is_lost = (logs == -np.inf) | (_SUBNORMAL[0] < logs) & (logs < _SUBNORMAL[1])
    lost = np.asarray(x)[is_lost & (piece.lo < x) & (x < piece.hi)]
    if lost.size and _underflows_before(piece, point := float(lost.max() if upper else lost.min())):
        raise NotConvergedError(
            f"SciPy's density underflows at {point:g}, so the log of the tail there is unknown. Use cdf or "
            "sf, which round to 0, or give the distribution a _logpdf that works in logs."
        )
    return logs


def _underflows_before(piece: Any, outer: float) -> bool:
    """Whether the density fades through the smallest floats, and neither stops short nor passes them."""
    inner = float(quantile([piece], np.float64(0.5)))
    for _ in range(_HALVINGS):
        middle = float(np.sinh(np.arcsinh(inner) / 2 + np.arcsinh(outer) / 2))
        middle = float(np.rint(middle)) if piece.discrete else middle
        if middle in (inner, outer):
            break
        inner, outer = (middle, outer) if piece.log_density(np.float64(middle)) > -np.inf else (inner, middle)
    return bool(_NEAR_UNDERFLOW[0] < piece.log_density(np.float64(inner)) < _NEAR_UNDERFLOW[1])
