"""An interval whose ends, and whether they are closed, may differ across a batch or be traced."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from measurekit.expr import Value, is_traced


class Window(NamedTuple):
    """Empty where `lo > hi`."""

    lo: Value = -np.inf
    hi: Value = np.inf
    lo_closed: Value = True
    hi_closed: Value = True

    def holds(self, x: Value, error: Value = 0.0) -> Value:
        """Whether `x` lies inside. Within `error` of an end it counts as on that end."""
        error = 0.0 if is_traced(x, self.lo, self.hi) else error
        above = np.where(self.lo_closed, self.lo <= x + error, self.lo < x - error)
        below = np.where(self.hi_closed, x - error <= self.hi, x + error < self.hi)
        return above & below

    def __and__(self, other: Window) -> Window:
        lo, hi = np.maximum(self.lo, other.lo), np.minimum(self.hi, other.hi)
        lo_closed = ((self.lo < other.lo) | self.lo_closed) & ((other.lo < self.lo) | other.lo_closed)
        hi_closed = ((self.hi > other.hi) | self.hi_closed) & ((other.hi > self.hi) | other.hi_closed)
        return Window(lo, hi, lo_closed, hi_closed)

    def outside(self) -> list[Window]:
        """The two disjoint windows that make up the rest of the line."""
        empty = np.logical_not(
            (self.lo < self.hi) | (self.lo == self.hi) & self.lo_closed & self.hi_closed,
        )
        below = Window(-np.inf, self.lo, False, np.logical_not(self.lo_closed) | empty)
        above = Window(np.maximum(self.lo, self.hi), np.inf, np.logical_not(self.hi_closed | empty), False)
        return [below, above]
