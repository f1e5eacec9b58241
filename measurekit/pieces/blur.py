"""Refuse an answer that the rounding of a map's intermediate values has spoilt.

Each rounding acts as a move of the point itself. One that is far larger than the point's own rounding
is the map's fault, and matters if it moves the answer by more than the stated accuracy.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from measurekit.expr import Value, is_traced
from measurekit.numerics.quadrature.mesh import ERROR_LIMIT
from measurekit.pieces.curve import Curve
from measurekit.pieces.piece import Pieces
from measurekit.pieces.squeezed import is_squeezed, lost_digits
from measurekit.pieces.stretch import Stretch

_HARMLESS_FLOATS = 1000.0


def chains(pieces: Pieces) -> list[Stretch]:
    """The densities that went through several steps."""
    return [
        each
        for each in pieces
        if isinstance(each, Stretch)
        and isinstance(each.frame, Curve)
        and len(each.frame.stages) > 1
        and not each.is_traced
    ]


def _blurs(pieces: Pieces, x: Value) -> Iterator[tuple[Stretch, Any]]:
    """Each piece that blurs some of the points, and by how far: 0 where it does not."""
    for piece in () if is_traced(x) else chains(pieces):
        assert isinstance(piece.frame, Curve)
        t, log_slope, blur = x, 0.0, 0.0
        for stage in reversed(piece.frame.stages):
            log_slope = log_slope + Curve((stage,)).log_slope_at(t)
            t = stage.reach(t)
            blur = np.fmax(blur, np.exp(np.log(np.spacing(np.abs(t))) + log_slope) / 2)
        is_blurred = (blur > _HARMLESS_FLOATS * np.spacing(np.abs(x))) & (piece.lo < x) & (x < piece.hi)
        # A squeezed point is worked out without the steps.
        if np.any(is_blurred) and np.any(
            is_blurred := is_blurred & ~is_squeezed(piece, np.clip(t, piece.start, piece.stop))
        ):
            yield piece, np.where(is_blurred, blur, 0.0)


def _refuse(x: Any, is_spoilt: Any) -> None:
    if np.any(is_spoilt):
        point = np.broadcast_to(x, np.shape(is_spoilt))[is_spoilt].flat[0]
        raise lost_digits(f"Near {point:g}")


def _log_density(piece: Stretch, x: Any, blur: Any) -> Any:
    return piece.log_density(np.where(blur > 0, x, np.nan))


def require_sharp_mass(pieces: Pieces, x: Value, log_mass: Value) -> None:
    """For a mass that ends at `x`."""
    for piece, blur in () if is_traced(log_mass) else _blurs(pieces, x):
        _refuse(x, _log_density(piece, x, blur) + np.log(blur / ERROR_LIMIT) > log_mass)


def require_sharp_density(pieces: Pieces, x: Value, log_density: Value) -> None:
    for piece, blur in () if is_traced(log_density) else _blurs(pieces, x):
        own = _log_density(piece, x, blur)
        # Towards the side with more room, so as not to meet the end.
        beside = _log_density(piece, x + np.where(x - piece.lo < piece.hi - x, 2, -2) * blur, blur)
        change = np.abs(beside - own) / 2 * np.exp(own - log_density)
        _refuse(x, change > ERROR_LIMIT * np.maximum(np.abs(log_density) / 700, 1))


def require_sharp_quantile(pieces: Pieces, x: Value, level: Value) -> None:
    """One that lies at 0 is judged on the scale of its tail."""
    for piece, blur in _blurs(pieces, x):
        spread = np.minimum(level, 1 - level) / np.exp(_log_density(piece, x, blur))
        _refuse(x, blur > ERROR_LIMIT * np.maximum(np.abs(x), spread))
