"""The mass of a window so narrow that the rounding of its ends' preimages would show."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from measurekit.numerics.special.elementwise import any_true, patch

if TYPE_CHECKING:
    from measurekit.pieces.stretch import Stretch

_NARROW = 1e-4
# The most that the log-density may rise and bend across a window, for Simpson's rule to be exact.
_RISE, _BEND = 3e-3, 1e-9


def log_narrow_mass(piece: Stretch, part: Stretch) -> Any:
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
