"""Windows whose ends have digits that their preimages lack: very narrow ones, and those near a moved 0."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from measurekit.errors import UnsupportedError
from measurekit.expr import Value, Variable, is_traced
from measurekit.numerics.special.elementwise import any_true, patch
from measurekit.pieces import law as laws
from measurekit.pieces.formula import Formula
from measurekit.pieces.moved_end import NEAR, MovedEnd
from measurekit.pieces.piece import by_member
from measurekit.pieces.squeezed import mended_mass
from measurekit.pieces.weight import Weight
from measurekit.sets import WHOLE_NUMBERS, Window

if TYPE_CHECKING:
    from measurekit.pieces.stretch import Stretch

_NARROW = 1e-4
# The most that the log-density may rise and bend across a window, for Simpson's rule to be exact.
_RISE, _BEND = 3e-3, 1e-9


def _log_narrow_mass(piece: Stretch, part: Stretch) -> Any:
    """The log mass of a `part` of the piece, from the density of the point. NaN where that is no better."""
    lo, hi = part.lo, part.hi
    is_narrow = part.stop - part.start < _NARROW * abs(part.start)
    if piece.is_bent:
        is_narrow = is_narrow | (hi - lo < _NARROW * abs(lo))
    # The piece's own ends are exact in u, and rounded as points.
    if not any_true(is_narrow := is_narrow & (piece.lo < lo) & (lo < hi) & (hi < piece.hi)):
        return np.nan

    def by_simpson(lo: Any, hi: Any) -> Any:
        first, middle, last = (piece.log_density(x) for x in (lo, lo / 2 + hi / 2, hi))
        is_flat = (np.abs(last - first) < _RISE) & (np.abs(first + last - 2 * middle) < _BEND)
        mean = (np.exp(first - middle) + 4 + np.exp(last - middle)) / 6
        return np.where(is_flat, middle + np.log(mean) + np.log(hi - lo), np.nan)

    if piece.is_plain:
        return patch(np.full(np.shape(is_narrow), np.nan), is_narrow, by_simpson, lo, hi)
    return np.where(is_narrow, by_simpson(lo, hi), np.nan)


def mass_in_points(piece: Stretch, window: Window, part: Stretch, mass: Weight) -> Weight:
    if piece.frame is WHOLE_NUMBERS or (logs := _log_mass_in_points(piece, window, part)) is None:
        return mass
    kept = np.isnan(logs)
    return Weight(np.where(kept, mass.factor, 1.0), np.where(kept, mass.exponent, logs), mass.error)


def _log_mass_in_points(piece: Stretch, window: Window, part: Stretch) -> Any:
    """For the windows whose ends have digits that those of their `part` lack in u, and NaN for others."""
    lo, hi = window.lo, window.hi
    if piece.is_traced or is_traced(lo, hi):
        return None
    logs = _log_narrow_mass(piece, part)
    if piece.is_bent and (mended := mended_mass(piece, lo, hi)) is not None:
        logs = np.where(np.isnan(logs) & mended[0], mended[1], logs)
    elif end := MovedEnd.of(piece, lo, hi):
        logs = np.where(np.isnan(logs), end.log_mass(lo, hi) + piece.weight.log, logs)
    return logs if any_true(logs == logs) else None


def resolved(piece: Stretch, lo: Value, hi: Value) -> Stretch:
    """The piece's part, with the mass that the window has as points, where u has too few digits for it."""
    part = piece.within(lo, hi)
    if piece.frame is WHOLE_NUMBERS or is_traced(part.lo, part.hi):
        return part
    logs = _log_mass_in_points(piece, Window(lo, hi), part)
    if logs is None:
        return _near_zero(part)
    if any_true((part.stop - part.start <= NEAR**2 * abs(part.start)) & (logs > -np.inf)):
        x, ends = Variable("x"), (np.maximum(lo, piece.lo), np.minimum(hi, piece.hi))
        law = Formula.of(by_member(_log_density, [piece], x), x)
        return replace(piece.of(*law, *ends), has_gaps=piece.has_gaps)
    gap = logs - part.total.log
    # The missing mass lies at one end. A single law is split there, but a batch's members cannot be.
    is_wide = part.stop - part.start > NEAR * abs(part.start)
    if np.ndim(gap) and not piece.is_bent and any_true(is_wide & np.isfinite(gap) & (abs(gap) > 1e-9)):
        raise UnsupportedError(
            "This batch is cut nearer to a shifted end than floats resolve. Index it, as in m[0]."
        )
    return part.weighted(Weight(1.0, np.where(np.isfinite(gap), gap, 0.0)[()]))


def _near_zero(piece: Stretch) -> Stretch:
    """As a law of the point itself, where the window lies so near 0 that u has too few digits for it."""
    if piece.is_bent or is_traced(piece.frame.origin):
        return piece
    extent = np.maximum(np.abs(piece.lo), np.abs(piece.hi))
    if not np.any((extent < NEAR * np.abs(piece.frame.origin)) & (piece.lo < piece.hi)):
        return piece
    x = Variable("x")
    log_density = piece.law.log_density(piece.frame.position(x), *piece.parameters)
    law, parameters = (laws.Flat, ()) if piece.law is laws.Flat else Formula.of(log_density, x)
    weight = piece.weight / Weight(np.abs(piece.frame.step))
    return replace(piece.of(law, parameters, piece.lo, piece.hi, weight), has_gaps=piece.has_gaps)


def _log_density(pieces: Any, x: Value) -> Value:
    return pieces[0].log_density(x)
