"""The whole space of vectors, and the lines, planes and other flats in it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from measurekit.expr import Value, Variable, is_traced, shape_of, show
from measurekit.numerics.special.elementwise import short_list
from measurekit.sets.factors import applied, diagonal
from measurekit.sets.matching import EPSILON
from measurekit.sets.surfaces import SURFACE_TOLERANCE, Coordinates, Sized, Surface


class Space(Sized):
    """All vectors of `k` numbers."""

    def __init__(self, k: int) -> None:
        super().__init__(k)
        self.event_shape, self.dimension = (self.k,), self.k
        self.coordinates_text = "all its coordinates"

    def holds_shaped(self, x: Value) -> Value:
        if entries := short_list(x):
            return np.bool_(all(map(math.isfinite, entries)))
        if is_traced(x) or np.isfinite(np.sum(x)):
            return np.ones(shape_of(x)[:-1], bool)[()]
        return np.isfinite(x).all(axis=-1)

    def coordinates(self, name: str) -> Coordinates:
        entries: tuple[Value, ...] = tuple(Variable(f"{name}[{i}]") for i in range(self.k))
        return Coordinates(entries, np.stack(entries))


def are_parallel(slopes: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.isclose(slopes, others, rtol=SURFACE_TOLERANCE, atol=0.0).all(axis=(-2, -1))


class AffineFlat(Surface):
    """The points with `x - origin == slopes @ (x - origin)`. The flats in a batch have one dimension.

    A free coordinate has a 1 on the diagonal of `slopes`. Each other one follows from free ones before it.
    """

    def __init__(self, origin: Value, slopes: np.ndarray) -> None:
        self.origin, self.slopes, self.free = origin, slopes, diagonal(slopes) != 0
        self.event_shape, self.dimension = slopes.shape[-1:], int(self.free.sum(axis=-1).max())
        self.batch_shape = np.broadcast_shapes(shape_of(origin)[:-1], slopes.shape[:-2])
        self._bound = np.flatnonzero(~self.free.reshape(-1, *self.event_shape).all(axis=0))

    @property
    def coordinates_text(self) -> str:  # type: ignore[override]
        if self.free.ndim > 1:
            return "the first coordinates that parametrise it"
        return f"the coordinate{'s' * (self.dimension > 1)} " + ", ".join(
            f"x[{i}]" for i in np.flatnonzero(self.free)
        )

    def holds_shaped(self, x: Value) -> Value:
        equations = (np.eye(self.event_shape[0]) - self.slopes)[..., self._bound, :]
        offset = x - self.origin
        misses = applied(equations, offset)
        if is_traced(misses):
            return np.all(misses == 0, axis=-1)
        slack = SURFACE_TOLERANCE * np.abs(offset) + 4 * EPSILON * np.abs(self.origin)
        return np.all(np.abs(misses) <= applied(np.abs(equations), slack), axis=-1) & np.isfinite(x).all(-1)

    def coordinates(self, name: str) -> Coordinates:
        entries: dict[Any, Value] = {i: Variable(f"{name}[{i}]") for i in np.flatnonzero(self.free)}
        point = [
            entries[i]
            if self.free[i]
            else self.origin[i] + sum(row[j] * (entries[j] - self.origin[j]) for j in np.flatnonzero(row))
            for i, row in enumerate(self.slopes)
        ]
        return Coordinates(tuple(entries.values()), np.stack(point))

    def _same(self, other: Any) -> bool:
        if is_traced(self.origin, other.origin) or self.event_shape != other.event_shape:
            return False
        return bool(np.all(are_parallel(self.slopes, other.slopes) & self.holds(other.origin)))

    def __repr__(self) -> str:
        directions = self.slopes.T[self.free] if self.free.ndim == 1 else np.swapaxes(self.slopes, -1, -2)
        return f"<the flat through {show(self.origin)} along {show(directions)}>"
