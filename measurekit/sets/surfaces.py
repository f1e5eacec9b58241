"""Sets of vectors and matrices that carry a base measure of their own."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from measurekit.errors import InvalidParameterError
from measurekit.expr import Value, Variable, is_traced, shape_of
from measurekit.numerics.special.elementwise import short_list
from measurekit.sets.algebra import Set
from measurekit.sets.factors import below_diagonal, cholesky, diagonal, transposed
from measurekit.sets.point_lists import is_labels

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

    @property
    def log_volume(self) -> Value:
        """The log of its base measure's total mass."""
        return np.inf

    def points(self) -> np.ndarray:
        """All its points, if its dimension is 0."""
        return np.asarray(self.coordinates("x").point)[None]

    def covers(self, other: Surface) -> bool | None:
        """True if it holds all of a surface of its own dimension, False if a null part, or else None."""
        return self == other if type(self) is type(other) else None

    def coordinates(self, name: str) -> Coordinates:
        raise NotImplementedError

    def holds(self, x: Value, error: Value = 0.0) -> Value:
        if shape_of(x)[-len(self.event_shape) :] != self.event_shape or is_labels(x):
            return np.False_
        return self.holds_shaped(x)

    def holds_shaped(self, x: Value) -> Value:
        """Membership of points that have the right shape."""
        raise NotImplementedError


class Sized(Surface):
    """A surface that one size determines."""

    def __init__(self, k: int) -> None:
        if not isinstance(k, int | np.integer):
            raise TypeError(f"{type(self).__name__}'s size k must be a whole number, not {k!r:.80}.")
        if k < 1:
            raise InvalidParameterError(f"{type(self).__name__} needs a size of at least 1, not {k}.")
        self.k = int(k)

    def _same(self, other: Any) -> bool:
        return bool(self.k == other.k)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.k})"


class Simplex(Sized):
    """The vectors of `k` non-negative shares that add up to 1."""

    def __init__(self, k: int) -> None:
        super().__init__(k)
        self.event_shape, self.dimension = (self.k,), self.k - 1
        self.coordinates_text = f"its first {self.k - 1} coordinates"

    def holds_shaped(self, x: Value) -> Value:
        if entries := short_list(x):
            return np.bool_(min(entries) >= 0 and abs(sum(entries) - 1) <= SURFACE_TOLERANCE)
        total = np.sum(x, axis=-1)
        return np.all(x >= 0, axis=-1) & (
            total == 1 if is_traced(x) else np.abs(total - 1) <= SURFACE_TOLERANCE
        )

    @property
    def log_volume(self) -> Value:
        return -math.lgamma(self.k)

    def coordinates(self, name: str) -> Coordinates:
        if self.k == 1:
            return Coordinates((), np.ones(1))
        shares: tuple[Value, ...] = tuple(Variable(f"{name}[{i}]", lo=0.0, hi=1.0) for i in range(self.k))
        return Coordinates(shares, np.stack(shares), is_simplex=True)


def is_symmetric(x: Value) -> Value:
    """Up to rounding, in any units."""
    if isinstance(x, np.ndarray) and x.ndim == 2 and x.tobytes() == x.T.tobytes():
        return np.True_
    rows, columns = below_diagonal(x.shape[-1])
    scale = np.sqrt(np.abs(diagonal(x)))
    gaps = np.abs(x[..., rows, columns] - x[..., columns, rows])
    return np.all(gaps <= SURFACE_TOLERANCE * scale[..., rows] * scale[..., columns], axis=-1)


def leading_minors(x: Value) -> list[Value]:
    minors = [x[..., 0, 0]]
    if x.shape[-1] > 1:
        # Spelt out, so that quadrature over 2 by 2 matrices can solve for the edge of the cone.
        minors.append(x[..., 0, 0] * x[..., 1, 1] - x[..., 1, 0] ** 2)
    return minors + [np.linalg.det(x[..., :size, :size]) for size in range(3, x.shape[-1] + 1)]


def is_definite(x: Value) -> Value:
    """Whether symmetric matrices are positive definite."""
    if is_traced(x):
        return functools.reduce(np.logical_and, [minor > 0 for minor in leading_minors(x)])
    if x.ndim == 2:
        return np.bool_(math.isfinite(sum(cholesky(x).diagonal().tolist())))
    return np.isfinite(diagonal(cholesky(x))).all(axis=-1)


class PositiveDefinite(Sized):
    """The symmetric positive-definite `k` by `k` matrices."""

    def __init__(self, k: int) -> None:
        super().__init__(k)
        self.event_shape, self.dimension = (self.k, self.k), self.k * (self.k + 1) // 2
        self.coordinates_text = "its lower triangle"

    def holds_shaped(self, x: Value) -> Value:
        return (np.all(x == transposed(x), axis=(-2, -1)) if is_traced(x) else is_symmetric(x)) & is_definite(
            x
        )

    def coordinates(self, name: str) -> Coordinates:
        rows, columns = np.tril_indices(self.k)
        entries: tuple[Value, ...] = tuple(
            Variable(f"{name}[{i}, {j}]", lo=0.0 if i == j else -np.inf)
            for i, j in zip(rows, columns, strict=True)
        )
        place = np.empty(self.event_shape, int)
        place[rows, columns] = place[columns, rows] = np.arange(len(entries))
        matrix: Value = np.stack(entries)[place]
        return Coordinates(entries, matrix, tuple(minor > 0 for minor in leading_minors(matrix)[1:]))
