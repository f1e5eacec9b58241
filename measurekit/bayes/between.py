"""Rows that are known only to lie in an interval: censored or rounded data."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from measurekit.bayes.atom_in_window import with_atom_apart
from measurekit.bayes.chunks import is_chunked
from measurekit.bayes.row_sums import summed
from measurekit.bayes.table import Table
from measurekit.errors import InvalidDataError, UnsupportedError
from measurekit.expr import Value, as_value, is_traced, show
from measurekit.expr.symbols import SymbolsFound
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.piece import Piece, Shape
from measurekit.pieces.run import Run
from measurekit.pieces.weight import total_of
from measurekit.sets import Interval, Lattice, Window
from measurekit.sets.matching import ULPS


class Between:
    """Data of which each row lies between `lo` and `hi`. Ends may be infinite, and `lo == hi` is exact."""

    def __init__(
        self, lo: Any, hi: Any, closed: Literal["both", "left", "right", "neither"] = "right"
    ) -> None:
        if is_chunked(lo) or is_chunked(hi):
            raise UnsupportedError(
                "Between cannot take Dask columns. Put censoring at fixed points in the model, with "
                ".censor(), or call .compute() on them if they fit in memory."
            )
        self.closed, self._flags = closed, Interval(0, 1, closed).windows()[0][2:]
        self._has_symbols = False
        try:
            self.lo, self.hi = np.broadcast_arrays(
                *[np.squeeze(as_value(*end)) for end in ((lo, "lo"), (hi, "hi"))]
            )
        except SymbolsFound:
            self.lo, self.hi = np.broadcast_arrays(np.array(lo, object), np.array(hi, object))
            self._has_symbols = True
            return
        except (TypeError, ValueError) as error:
            raise InvalidDataError(f"Between needs numbers, as many for lo as for hi. {error}") from None
        if np.any(wrong := ~(self.lo <= self.hi)):
            row = np.argwhere(np.atleast_1d(wrong))[0][0]
            ends = show(self.lo[wrong][0]), show(self.hi[wrong][0])
            raise InvalidDataError(f"Between needs lo <= hi, but row {row} is from {ends[0]} to {ends[1]}.")
        given = [np.asarray(end).dtype for end in (lo, hi)]
        self._dtype = min(
            (each for each in given if each.kind == "f"), key=lambda each: each.itemsize, default=float
        )

    def __repr__(self) -> str:
        return f"Between({show(self.lo)}, {show(self.hi)}, closed={self.closed!r})"

    def exact_values(self) -> np.ndarray:
        """An array in the data's layout, whose entries count only where `lo == hi`."""
        if self._has_symbols:
            raise SymbolsFound
        return np.where(self.lo == self.hi, self.lo, 0.0).astype(self._dtype, copy=False)

    def windows(self) -> Windows:
        places = np.flatnonzero(self.lo < self.hi)
        return Windows(
            Window(self.lo.ravel()[places], self.hi.ravel()[places], *self._flags),
            places,
            float(np.finfo(self._dtype).eps),
        )


class Windows(NamedTuple):
    """The rows that are not exact, and their places among all the rows."""

    window: Window
    places: np.ndarray
    precision: float

    def matching(self, piece: Piece) -> Piece:
        """With its atoms taken to be on any end that they equal within the data's precision."""
        if isinstance(piece, Atoms) and not is_traced(piece.points):
            return replace(piece, errors=piece.errors + ULPS * self.precision * np.abs(piece.points))
        if isinstance(piece, Run) and isinstance(piece.frame, Lattice) and not is_traced(*piece.frame):
            errors = [
                error + ULPS * self.precision * np.abs(x)
                for x, error in zip(piece.frame[:2], piece.frame[2:], strict=True)
            ]
            return replace(piece, frame=Lattice(*piece.frame[:2], *errors))
        return piece

    def log_likelihood(self, pieces: list[Piece], batch_shape: Shape) -> Value:
        pieces, (lo, hi) = list(map(self.matching, pieces)), self.window[:2]
        counts: np.ndarray = np.ones(len(lo))
        if not batch_shape:
            # Complex numbers sort as pairs do, and many times faster than rows.
            ends, counts = np.unique(np.column_stack([lo, hi]).view(complex), return_counts=True)
            lo, hi = ends.real, ends.imag
        total: Value = 0.0
        # Rows that are open on one side need only one tail.
        for below, above in ((False, False), (False, True), (True, False)):
            rows = np.flatnonzero((np.isinf(lo) == below) & (np.isinf(hi) == above))
            if rows.size:
                index = (
                    np.unravel_index(self.places[rows] % np.prod(batch_shape), batch_shape)
                    if batch_shape
                    else ()
                )
                own = [piece.at(batch_shape, index) if piece.batch_shape else piece for piece in pieces]
                window = self.window._replace(
                    lo=-np.inf if below else lo[rows], hi=np.inf if above else hi[rows]
                )
                if not batch_shape and (apart := with_atom_apart(own, window, counts[rows])) is not None:
                    total = total + apart
                    continue
                masses = [mass for each in own if not (mass := each.between(window)).is_zero]
                table = Table(slice(None), counts[rows])
                total = total + summed(table, table.by_row(total_of(masses).log))
        return total
