"""A set given by disjoint intervals whose ends may be batched or traced."""

import functools

import numpy as np

from measurekit.expr import Value, shape_of, show
from measurekit.sets.algebra import Set
from measurekit.sets.window import Window


class Windowed(Set):
    def __init__(self, windows: list[Window]) -> None:
        self._windows = windows
        self.batch_shape = np.broadcast_shapes(*[shape_of(field) for each in windows for field in each])

    def holds(self, x: Value, error: Value = 0.0) -> Value:
        return functools.reduce(np.logical_or, [each.holds(x, error) for each in self._windows], np.False_)

    def windows(self) -> list[Window]:
        return self._windows

    def __repr__(self) -> str:
        return " | ".join(f"Interval({show(each.lo)}, {show(each.hi)})" for each in self._windows)
