"""The vectors of counts with a given total."""

from __future__ import annotations

from typing import Any

import numpy as np

from measurekit.expr import Value, Variable, is_traced, shape_of, show
from measurekit.numerics.special.elementwise import short_list
from measurekit.numerics.special.log_gamma import log_choose
from measurekit.sets.surfaces import Coordinates, Surface


class Counts(Surface):
    """The vectors of whole numbers from 0 that add up to `n`, and are 0 wherever `allowed` is false."""

    dimension = 0
    coordinates_text = "counts"

    def __init__(self, n: Value, allowed: np.ndarray) -> None:
        self.n, self.allowed, self.event_shape = n, allowed, allowed.shape[-1:]
        self.batch_shape = allowed.shape[:-1]
        if shape_of(n):
            self.batch_shape = np.broadcast_shapes(shape_of(n), self.batch_shape)

    def holds_shaped(self, x: Value) -> Value:
        if (counts := short_list(x)) and isinstance(self.n, float) and (allowed := short_list(self.allowed)):
            pairs = zip(counts, allowed, strict=True)
            are_counts = all(k == 0 or may and k > 0 and k % 1 == 0 for k, may in pairs)
            return np.bool_(are_counts and sum(counts) == self.n)
        is_count = (x >= 0) & (np.floor(x) == x)
        if not self.allowed.all():
            is_count = is_count & (self.allowed | (x == 0))
        return np.all(is_count, axis=-1) & (np.sum(x, axis=-1) == self.n)

    @property
    def log_volume(self) -> Value:
        bars = self.allowed.sum(axis=-1) - 1.0
        return log_choose(self.n + bars, bars)

    def coordinates(self, name: str) -> Coordinates:
        *first, last = np.flatnonzero(self.allowed)
        most = np.inf if is_traced(self.n) else float(self.n)
        counts: dict[Any, Value] = {
            i: Variable(f"{name}[{i}]", (), 0.0, most, integer=True) for i in first if most
        }
        rest = self.n - sum(counts.values())
        point = np.stack([rest if i == last else counts.get(i, 0.0) for i in range(self.allowed.size)])
        return Coordinates(tuple(counts.values()), point, (rest >= 0,) if is_traced(rest) else ())

    def points(self) -> np.ndarray:
        columns: list[np.ndarray] = []
        left = np.array([int(self.n)])
        for _ in range(self.allowed.sum() - 1):
            parent = np.repeat(np.arange(left.size), left + 1)
            count = np.arange(parent.size) - (np.cumsum(left + 1) - left - 1)[parent]
            columns, left = [*[each[parent] for each in columns], count], left[parent] - count
        points = np.zeros((left.size, self.allowed.size))
        points[:, self.allowed] = np.stack([*columns, left], axis=-1)
        return points

    def covers(self, other: Surface) -> bool | None:
        if not isinstance(other, Counts):
            return super().covers(other)
        if self.n != other.n or self.n and not np.any(self.allowed & other.allowed):
            return False
        return True if not self.n or np.all(self.allowed >= other.allowed) else None

    def _same(self, other: Any) -> bool:
        if is_traced(self.n, other.n) or self.event_shape != other.event_shape:
            return False
        return bool(np.all((self.n == other.n) & ((self.allowed == other.allowed).all(-1) | (self.n == 0))))

    def __repr__(self) -> str:
        zeros = "" if self.allowed.all() else f", in the entries {show(1.0 * self.allowed)}"
        return f"<the vectors of {self.event_shape[0]} counts that add up to {show(self.n)}{zeros}>"
