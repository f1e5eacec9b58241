"""The rows of data for a symbolic posterior or likelihood."""

from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from measurekit.bayes.between import Between
from measurekit.bayes.data import read_array
from measurekit.errors import InvalidDataError, UnsupportedError
from measurekit.expr.symbols import is_sympy
from measurekit.symbolic.calling import read
from measurekit.symbolic.facts import above
from measurekit.symbolic.form import Form
from measurekit.symbolic.laws import thawed
from measurekit.symbolic.parts import POINT

MOST_ROWS = 200


class Censored(NamedTuple):
    """A row that is known only to lie between two ends."""

    lo: Any
    hi: Any
    closed: str

    def holds(self, x: Any) -> Any:
        return sp.And(
            self.lo is -sp.oo or above(x, self.lo, self.closed in ("right", "neither")),
            self.hi is sp.oo or above(self.hi, x, self.closed in ("left", "neither")),
        )

    def __repr__(self) -> str:
        return f"between {self.lo} and {self.hi}"


def read_rows(data: Any, model: Form) -> list[Any]:
    points = [each.outputs.get(POINT, sp.S.Zero) for each in model.parts]
    shape = np.shape(thawed(points[0])) if points else ()
    if isinstance(data, Between):
        if shape:
            raise UnsupportedError("In symbols, Between needs a model of single numbers.")
        return [
            _between(*ends, data.closed) for ends in zip(_read(data.lo, ()), _read(data.hi, ()), strict=True)
        ]
    takes_labels = not all(isinstance(each, sp.Basic) for each in points)
    for row, x in enumerate(rows := _read(data, shape)):
        if x is None or (x.has(sp.nan, sp.oo, -sp.oo) if isinstance(x, sp.Basic) else not takes_labels):
            raise InvalidDataError(
                f"Row {row} of the data is missing, infinite or text. Drop or impute it first."
            )
    return rows


def _between(lo: Any, hi: Any, closed: str) -> Any:
    """Ends that differ as expressions are taken to differ."""
    if lo is None or hi is None or sp.nan in (lo, hi) or lo != hi and (lo > hi) is sp.true:
        raise InvalidDataError(f"Between needs lo <= hi, but a row is from {lo} to {hi}.")
    return lo if lo == hi else Censored(lo, hi, closed)


def _read(data: Any, shape: tuple[int, ...]) -> list[Any]:
    array = np.array(read_array(data.tolist() if is_sympy(data) and data.is_Matrix else data, []), object)
    if (
        sum(length > 1 for length in array.shape[: array.ndim - len(shape)]) > 1
        or array.shape[array.ndim - len(shape) :] != shape
        and array.size
    ):
        raise InvalidDataError(
            f"One observation has the shape {shape}, but the data have the shape {array.shape}."
        )
    rows = list(array.reshape(-1, *shape))
    if len(rows) > MOST_ROWS:
        raise UnsupportedError(
            f"A symbolic posterior takes up to {MOST_ROWS} rows. Pass a count or a NormalSummary."
        )
    return [None if each is None else read(each) for each in rows]
