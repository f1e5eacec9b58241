"""The determinant of a weighted sum of outer products, as the information of a regression is."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from measurekit.expr import Value, is_traced
from measurekit.expr.node import Primitive, register
from measurekit.pieces.piece import Shape

_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class Outer:
    """The matrix `weight * slopes[i] * slopes[j]`, for each member of a batch."""

    weight: Value
    slopes: list[Value]

    def __call__(self, i: int, j: int) -> Value:
        return times(times(self.slopes[i], self.slopes[j]), self.weight)


def times(a: Value, b: Value) -> Value:
    """A product that stays a plain zero where a factor is one."""
    return 0.0 if any(not is_traced(each) and not np.any(each) for each in (a, b)) else a * b


def _residual(a: Any, b: Any) -> Any:
    return np.where(np.abs(a - b) < _ROUNDING * np.abs(a), 0.0, a - b)


_RESIDUAL = register(Primitive("residual", _residual, lambda y, a, b: (1.0, -1.0)))


def log_gram(parts: list[Outer], shape: Shape) -> Value:
    """The log-determinant of the sum over `parts` and a batch, by Gram-Schmidt.

    Far out a few rows outweigh the rest by any factor, and the determinant is that of the light ones.
    So the heavy rows must leave exact zeros, not their rounding.
    """

    def rows(values: list[Value]) -> Value:
        return np.concatenate([np.ravel(np.broadcast_to(each, shape)) for each in values])

    weights = rows([part.weight for part in parts])
    columns = [rows(list(each)) for each in zip(*[part.slopes for part in parts], strict=True)]
    log: Value = 0.0
    while columns:
        first, *others = columns
        weighted = weights * first
        size = np.sum(weighted * first)
        log = log + np.log(size)
        columns = [_RESIDUAL(each, np.sum(weighted * each) / size * first) for each in others]
    return log
