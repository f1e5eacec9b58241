"""Rows of which only the number, the mean and the variance are known."""

from typing import Any

import numpy as np

from measurekit.analysis.kernel import kernel_of, same
from measurekit.bayes.data import Data
from measurekit.errors import InvalidDataError
from measurekit.expr import Variable, as_value, show
from measurekit.expr.symbols import SymbolsFound, is_sympy
from measurekit.measures.measure import Measure
from measurekit.pieces.piece import Shape
from measurekit.pieces.stretch import Stretch
from measurekit.sets.matching import EPSILON


class NormalSummary:
    """`n` rows with this mean and variance (divisor n - 1), as data for a normal model."""

    def __init__(self, *, n: Any, mean: Any, var: Any) -> None:
        self._has_symbols = any(map(is_sympy, (n, mean, var)))
        if self._has_symbols:
            self.n, self.mean, self.var = n, mean, var
            return
        for name, value in (("n", n), ("mean", mean), ("var", var)):
            if np.ndim(value := as_value(value, name)) or not np.isfinite(value):
                raise InvalidDataError(
                    f"NormalSummary's {name} must be one finite number, but is {show(value)}."
                )
        self.n, self.mean, self.var = float(n), float(mean), float(var)
        if self.n < 0 or self.n % 1:
            raise InvalidDataError(f"NormalSummary's n must be a whole number, 0 or more, but is {show(n)}.")
        if self.var < 0:
            raise InvalidDataError(f"NormalSummary's var cannot be negative, but is {show(var)}.")

    def __repr__(self) -> str:
        return f"NormalSummary(n={show(self.n)}, mean={show(self.mean)}, var={show(self.var)})"

    def rows_for(self, models: list[Measure], shapes: list[Shape]) -> Data:
        """Two values that count n / 2 times each have the same sum and the same sum of squares."""
        if self._has_symbols:
            raise SymbolsFound
        if any(shapes) or not all(map(_is_normal, models)):
            raise InvalidDataError(
                "A mean and a variance sum up the rows only where each has the same normal law. Pass the "
                "rows themselves."
            )
        spread = (self.var * (self.n - 1) / self.n) ** 0.5 if self.n else 0.0
        if 0 < spread < 1e-7 * abs(self.mean):
            raise InvalidDataError(
                "The mean dwarfs the spread. Subtract a constant from it and from the model."
            )
        values = np.unique([self.mean - spread, self.mean + spread] if self.n else [])
        return Data(values, EPSILON, repeats=np.full(values.size, self.n / max(values.size, 1)))


def _is_normal(model: Measure) -> bool:
    piece, y = model.pieces[0], Variable("y")
    if len(model.pieces) > 1 or not isinstance(piece, Stretch):
        return False
    kernel = kernel_of(piece.log_density(y), y, -np.inf, np.inf)
    is_whole = same(piece.lo, -np.inf) and same(piece.hi, np.inf)
    return is_whole and kernel is not None and kernel.has_only(powers=(1,), squares=True)
