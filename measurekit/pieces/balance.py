"""The cdf less a level, where that level is close to the weight of the pieces already passed.

There the summed cdf rounds to the level, and the quantile is decided by the pieces' far tails.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from measurekit.errors import UnsupportedError
from measurekit.numerics.roots import first_reaching
from measurekit.pieces.cumulative import side_of, total
from measurekit.pieces.piece import Pieces
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.sets.matching import EPSILON

# Stands for the log of a tail that is too small for floats, and yet is not empty.
_UNDERFLOW = -np.finfo(float).max


@dataclass(frozen=True)
class Balance:
    """`mass` is the share wanted below the quantile or, if `from_above`, above it. It came from `level`."""

    pieces: Pieces
    mass: np.ndarray
    level: np.ndarray
    from_above: bool

    def terms(self, x: np.ndarray) -> tuple[Any, Any, Any]:
        """`surplus`, `gain` and `loss`, with cdf(x) - level = surplus + exp(gain) - exp(loss)."""
        whole = total(self.pieces)
        counted: Any = 0.0
        gain: Any = -np.inf
        loss: Any = -np.inf
        for piece in self.pieces:
            if not isinstance(piece, Stretch | Run):
                counted += (piece.between(side_of(x, self.from_above)) / whole).value
                continue
            below, above = ((piece.between(side_of(x, upper)) / whole).log for upper in (False, True))
            passed, live = below > above, piece.total.log > -np.inf
            below = np.where(live & (piece.lo == -np.inf), np.maximum(below, _UNDERFLOW), below)
            above = np.where(live & (piece.hi == np.inf), np.maximum(above, _UNDERFLOW), above)
            counted = counted + np.where(passed != self.from_above, (piece.total / whole).value, 0.0)
            gain = np.logaddexp(gain, np.where(passed, -np.inf, below))
            loss = np.logaddexp(loss, np.where(passed, above, -np.inf))
        surplus = self.mass - counted if self.from_above else counted - self.mass
        is_tie = np.abs(surplus) <= np.minimum(2 * EPSILON * self.level, self.mass / 4)
        return np.where(is_tie, 0.0, surplus), gain, loss

    def _log_ratio(self, x: np.ndarray) -> np.ndarray:
        surplus, gain, loss = self.terms(x)
        gain = np.logaddexp(gain, np.log(np.maximum(surplus, 0.0)))
        loss = np.logaddexp(loss, np.log(np.maximum(-surplus, 0.0)))
        return np.where(gain == loss, 0.0, gain - loss)

    def root(self, lo: Any, hi: Any) -> np.ndarray:
        x = first_reaching(self._log_ratio, np.zeros(self.mass.shape), lo, hi)
        surplus, gain, loss = self.terms(x)
        if np.any((surplus == 0) & (gain == _UNDERFLOW) & (loss == _UNDERFLOW)):
            raise UnsupportedError(
                "This quantile lies between parts so far apart that floats cannot compare their tails. "
                "Ask each part for its own quantiles."
            )
        for piece in self.pieces:
            if isinstance(piece, Stretch):
                # A density outweighs a far tail within the first float of its support.
                is_first = (piece.lo < x) & (np.nextafter(x, -np.inf) <= piece.lo + piece.end_errors[0])
                x = np.where(is_first, piece.lo, x)
        return x
