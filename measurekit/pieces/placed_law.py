"""The formulas of a density that is moved or bent, from those of its law in its own coordinate."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from measurekit.expr import is_traced
from measurekit.pieces.curve import undone
from measurekit.pieces.moved_end import NEAR
from measurekit.pieces.squeezed import is_squeezed

if TYPE_CHECKING:
    from measurekit.pieces.direct import Direct
    from measurekit.pieces.stretch import Stretch


@dataclass(frozen=True, eq=False)
class PlacedLaw:
    """The law of a piece's point, scaled to mass 1, where `own` is that of its u.

    Its formulas give NaN within the rounding of an end, and where u has lost digits that the point has.
    """

    piece: Stretch
    own: Direct

    def log_density(self, x: Any) -> Any:
        piece = self.piece
        # Respelt for speed, a formula could cancel next to any other end.
        if is_traced(x) and piece.is_bent and {abs(piece.lo), abs(piece.hi)} <= {0.0, np.inf}:
            return piece.log_density(x) - piece.total.log
        u, log_slope = undone(piece.frame, self._inside(x))
        return self._own("logpdf", u) - log_slope

    def exact_cdf(self, x: Any) -> Any:
        return self._tail("cdf", "sf", x)

    def exact_sf(self, x: Any) -> Any:
        return self._tail("sf", "cdf", x)

    def exact_logcdf(self, x: Any) -> Any:
        return self._tail("logcdf", "logsf", x)

    def exact_logsf(self, x: Any) -> Any:
        return self._tail("logsf", "logcdf", x)

    def exact_quantile(self, p: Any) -> Any:
        return self._point("quantile", "isf", p)

    def exact_isf(self, p: Any) -> Any:
        return self._point("isf", "quantile", p)

    def _inside(self, x: Any) -> Any:
        piece, (below, above) = self.piece, self.piece.end_errors
        if 0 in (piece.lo, piece.hi) and not piece.is_bent:
            near = NEAR * abs(piece.frame.origin)
            below, above = (max(below, near), above) if piece.lo == 0 else (below, max(above, near))
        return _unless((x <= piece.lo + below) | (x >= piece.hi - above), x)

    def _resolved(self, u: Any) -> Any:
        return _unless(is_squeezed(self.piece, u), u) if self.piece.is_bent else u

    def _own(self, query: str, u: Any) -> Any:
        return self.own.at_points(query, self._resolved(u))

    def _tail(self, rising: str, falling: str, x: Any) -> Any:
        frame = self.piece.frame
        return self._own(rising if frame.rises else falling, frame.reach(self._inside(x)))

    def _point(self, rising: str, falling: str, p: Any) -> Any:
        piece = self.piece
        u = self.own.at_points(rising if piece.frame.rises else falling, p)
        return self._inside(piece.point(self._resolved(u)))


def _unless(is_lost: Any, values: Any) -> Any:
    return np.where(is_lost, np.nan, values)[()] if np.count_nonzero(is_lost) else values
