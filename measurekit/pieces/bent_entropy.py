"""The entropy of densities on curves, in each law's own coordinate, where a turning point is no pole."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from measurekit.analysis.growth import growth
from measurekit.expr import derivative, expand_stable, implicit, log_of
from measurekit.pieces.by_quadrature import average_of
from measurekit.pieces.named_averages import broad_average
from measurekit.pieces.stretch import Stretch

_ROOM = 1e-12
_FLOOR = 100.0


def own_part(piece: Stretch) -> float | None:
    """The integral of minus its own log-density, or None if its slope cannot be traced."""
    u = piece.engine.variable
    if (slope := derivative(expand_stable(piece.point(u)), u)) is None:
        return None
    value = log_of(slope) - piece.engine.formula.value
    # The log of a gentle slope is steep only at a zero, and that shows from afar.
    quick = None if growth(slope, u, u.lo >= 0) is None else broad_average(piece, value)
    average = average_of(piece, value) if quick is None else quick
    return float(piece.total.value * (average - piece.weight.log))


def overlap(pieces: list[Stretch]) -> float:
    """By how much the own parts of pieces on one interval exceed the entropy of their sum."""
    if len(pieces) < 2:
        return 0.0
    first = pieces[0]
    inner = inner_ends(first.lo, first.hi)
    # Branches of one law have their peaks in common, where another law could have a narrow one of its own.
    is_broad = all(
        each.law is first.law and all(map(np.array_equal, each.parameters, first.parameters))
        for each in pieces
    )
    gains = [(each, functools.partial(_log_gain, each, pieces, inner)) for each in pieces]
    return sum(integral(each, gain, _FLOOR, is_broad) for each, gain in gains)


def integral(piece: Stretch, function: Callable[[Any], Any], floor: float, is_broad: bool = False) -> float:
    """Of a numerical function of the point.

    The `floor` is added and taken off again, so that quadrature does not chase the rounding of an inverse.
    """
    value = floor + implicit("of_point", function, piece.point(piece.engine.variable))
    quick = broad_average(piece, value) if is_broad else None
    return float(piece.total.value) * ((piece.engine.average(value) if quick is None else quick) - floor)


def inner_ends(lo: float, hi: float) -> np.ndarray:
    """Without the very ends, where the poles of a turning point meet and their ratio has no digits."""
    ends = np.clip([lo, hi], -1e300, 1e300)
    return ends + [1, -1] * (np.minimum(_ROOM * np.abs(ends), 1e-6 * np.ptp(ends)) + 1e-300)


def _log_gain(piece: Stretch, pieces: list[Stretch], inner: np.ndarray, x: Any) -> Any:
    """The log of the sum's density over the piece's."""
    x = np.clip(x, *inner)
    logs = {each: each.log_density(x) for each in pieces}
    return np.nan_to_num(functools.reduce(np.logaddexp, logs.values()) - logs[piece], nan=0.0, posinf=0.0)
