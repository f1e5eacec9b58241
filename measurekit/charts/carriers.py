"""The set on which a piece of several variables lives."""

from typing import Any

import numpy as np

from measurekit.expr import Value
from measurekit.pieces.piece import Piece
from measurekit.sets import Set


class Carrier(Set):
    """A set known by membership alone."""

    def __init__(self, piece: Piece, text: str = "<the support of a measure of several variables>") -> None:
        self.piece, self.text, self.event_shape = piece, text, piece.event_shape

    def contains(self, x: Any) -> Any:
        with np.errstate(all="ignore"):
            return self.holds(x)[()] if isinstance(x, dict) else super().contains(x)

    def holds(self, x: Value, error: Value = 0.0) -> Value:
        return self.piece.local(x)[0] < np.inf

    def __repr__(self) -> str:
        return self.text
