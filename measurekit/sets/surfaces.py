"""Sets of vectors and matrices that carry a base measure of their own."""

from __future__ import annotations

import functools
import operator
from typing import Any, NamedTuple

import numpy as np

from measurekit.errors import InvalidParameterError
from measurekit.expr import Value, Variable, is_traced, shape_of
from measurekit.sets.algebra import Set

# Shares typed to nine digits, or summed in another order, still count as on a surface.
SURFACE_TOLERANCE = 1e-9


class Coordinates(NamedTuple):
    """A surface as the image `point` of scalar `variables`, where all the `constraints` hold."""

    variables: tuple[Variable, ...]
    point: Value
    constraints: tuple[Value, ...] = ()
    is_simplex: bool = False
    """Whether the variables add up to 1, so that the last is not free."""


class Surface(Set):
    """A set whose base measure is Lebesgue measure in stated coordinates, or counting if `dimension` is 0."""

    dimension: int
    coordinates_text: str

    def coordinates(self, name: str) -> Coordinates:
        raise NotImplementedError

    def holds(self, x: Value, error: Value = 0.0) -> Value:
        if shape_of(x)[-len(self.event_shape) :] != self.event_shape:
            return np.False_
        return self.holds_shaped(x)

    def holds_shaped(self, x: Value) -> Value:
        """Membership of points that have the right shape."""
        raise NotImplementedError


class _Sized(Surface):
    def __init__(self, k: int) -> None:
        if operator.index(k) < 1:
            raise InvalidParameterError(f"{type(self).__name__} needs a size of at least 1, not {k}.")
        self.k = int(k)

    def _same(self, other: Any) -> bool:
        return bool(self.k == other.k)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.k})"


class Simplex(_Sized):
    """The vectors of `k` non-negative shares that add up to 1."""

    def __init__(self, k: int) -> None:
        super().__init__(k)
        self.event_shape, self.dimension = (self.k,), self.k - 1
        self.coordinates_text = f"its first {self.k - 1} coordinates"

    def holds_shaped(self, x: Value) -> Value:
        total = np.sum(x, axis=-1)
        return np.all(x >= 0, axis=-1) & (
            total == 1 if is_traced(x) else np.abs(total - 1) <= SURFACE_TOLERANCE
        )

    def coordinates(self, name: str) -> Coordinates:
        shares = tuple(Variable(f"{name}[{i}]", lo=0.0, hi=1.0) for i in range(self.k))
        return Coordinates(shares, np.stack(shares), is_simplex=True)


def least_eigenvalue(matrices: np.ndarray) -> np.ndarray:
    """Of symmetric matrices scaled to a unit diagonal, so that units play no part; -1 if not finite."""
    scale = np.sqrt(np.diagonal(matrices, axis1=-2, axis2=-1))
    scaled = matrices / scale[..., :, None] / scale[..., None, :]
    usable = np.isfinite(scaled).all(axis=(-2, -1))
    return np.where(usable, np.linalg.eigvalsh(np.where(usable[..., None, None], scaled, 0.0))[..., 0], -1.0)


class PositiveDefinite(_Sized):
    """The symmetric positive-definite `k` by `k` matrices."""

    def __init__(self, k: int) -> None:
        super().__init__(k)
        self.event_shape, self.dimension = (self.k, self.k), self.k * (self.k + 1) // 2
        self.coordinates_text = "its lower triangle"

    def holds_shaped(self, x: Value) -> Value:
        mirrored = np.swapaxes(x, -1, -2)
        if is_traced(x):
            return np.all(x == mirrored, axis=(-2, -1)) & functools.reduce(np.logical_and, self._minors(x))
        scale = np.sqrt(np.abs(np.diagonal(x, axis1=-2, axis2=-1)))
        close = np.abs(x - mirrored) <= SURFACE_TOLERANCE * scale[..., :, None] * scale[..., None, :]
        return close.all(axis=(-2, -1)) & (least_eigenvalue(x) > 0)

    def _minors(self, x: Value) -> list[Value]:
        return [x[..., 0, 0] > 0, *[np.linalg.det(x[..., :size, :size]) > 0 for size in range(2, self.k + 1)]]

    def coordinates(self, name: str) -> Coordinates:
        rows, columns = np.tril_indices(self.k)
        entries = tuple(
            Variable(f"{name}[{i}, {j}]", lo=0.0 if i == j else -np.inf)
            for i, j in zip(rows, columns, strict=True)
        )
        place = np.empty(self.event_shape, int)
        place[rows, columns] = place[columns, rows] = np.arange(len(entries))
        matrix = np.stack(entries)[place]
        return Coordinates(entries, matrix, tuple(self._minors(matrix)[1:]))
