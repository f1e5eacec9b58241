"""The entropy of densities on curves, in each law's own coordinate, where a turning point is no pole."""

import functools
from typing import Any

import numpy as np

from measurekit.expr import derivative, expand_stable, implicit, log_of
from measurekit.pieces.by_quadrature import average_of
from measurekit.pieces.stretch import Stretch

_ROOM = 1e-12
# Added to an integrand and taken off again, so that quadrature does not chase the rounding of an inverse.
_FLOOR = 100.0


def own_part(piece: Stretch) -> float | None:
    """The integral of minus its own log-density, or None if its slope cannot be traced."""
    u = piece.engine.variable
    if (slope := derivative(expand_stable(piece.point(u)), u)) is None:
        return None
    average = average_of(piece, log_of(slope) - piece.engine.formula.value)
    return float(piece.total.value * (average - piece.weight.log))


def overlap(pieces: list[Stretch]) -> float:
    """By how much the own parts of pieces on one interval exceed the entropy of their sum."""
    if len(pieces) < 2:
        return 0.0
    total, inner = 0.0, _inner_ends(pieces[0])
    for piece in pieces:
        gain = functools.partial(_log_gain, piece, pieces, inner)
        average = piece.engine.average(_FLOOR + implicit("gain", gain, piece.point(piece.engine.variable)))
        total += float(piece.total.value) * (average - _FLOOR)
    return total


def _inner_ends(piece: Stretch) -> np.ndarray:
    """Without its very ends, where the poles of a turning point meet and their ratio has no digits."""
    ends = np.clip([piece.lo, piece.hi], -1e300, 1e300)
    return ends + [1, -1] * (np.minimum(_ROOM * np.abs(ends), 1e-6 * np.ptp(ends)) + 1e-300)


def _log_gain(piece: Stretch, pieces: list[Stretch], inner: np.ndarray, x: Any) -> Any:
    """The log of the sum's density over the piece's."""
    x = np.clip(x, *inner)
    logs = {each: each.log_density(x) for each in pieces}
    return np.nan_to_num(functools.reduce(np.logaddexp, logs.values()) - logs[piece], nan=0.0, posinf=0.0)
