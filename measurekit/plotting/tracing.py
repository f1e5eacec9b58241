"""Following a function closely enough to draw it, without joining across its jumps."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_MOST_ROUGH = 12_000
_FLAT = 2e-3
"""How far a chord may stray from the curve, as a share of its height."""
_ROUNDS = 8


class Trace(NamedTuple):
    """A curve, with NaN wherever the pen is lifted."""

    x: np.ndarray
    y: np.ndarray


def usual_height(trace: Trace, extent: float) -> float:
    """The height that the curve exceeds on a fiftieth of `extent`, which no pole can inflate."""
    heights, steps = np.minimum(trace.y[:-1], trace.y[1:]), np.diff(trace.x)
    heights, steps = heights[heights < np.inf], steps[heights < np.inf]
    if not len(heights):
        return 0.0
    tallest = np.argsort(-heights)
    place = int(np.searchsorted(np.cumsum(steps[tallest]), extent / 50))
    return float(heights[tallest[min(place, len(heights) - 1)]])


def traced(
    function: Callable[[np.ndarray, np.ndarray], np.ndarray],
    cells: list[np.ndarray],
    extent: float,
    may_jump: bool = True,
) -> Trace:
    """Each cell's grid, refined until its chords follow the curve. A chord that never does spans a jump."""
    if not cells:
        return Trace(np.empty(0), np.empty(0))
    x = np.concatenate(cells)
    inside = np.repeat([cell[0] / 2 + cell[-1] / 2 for cell in cells], [len(cell) for cell in cells])
    y = function(x, inside)
    height = usual_height(Trace(x, y), extent)
    within = inside[:-1] == inside[1:]
    rough = np.flatnonzero(within)
    for turn in range(_ROUNDS):
        if not 0 < len(rough) < _MOST_ROUGH:
            break
        shares = np.array([0.25, 0.5, 0.75] if turn else [0.5])
        more = x[rough, None] + shares * (x[rough + 1] - x[rough])[:, None]
        sides = np.repeat(inside[rough], len(shares))
        values = function(more.ravel(), sides).reshape(more.shape)
        chords = y[rough, None] * (1 - shares) + y[rough + 1, None] * shares
        strays = np.any(np.abs(values - chords) > _FLAT * np.maximum(height, values), axis=1)
        firsts = (rough + len(shares) * np.arange(len(rough)))[strays]
        places = np.repeat(rough + 1, len(shares))
        x, y, inside = (
            np.insert(old, places, np.ravel(new)) for old, new in ((x, more), (y, values), (inside, sides))
        )
        rough = (firsts[:, None] + np.arange(len(shares) + 1)).ravel()
    steps = np.abs(y[rough + 1] - y[rough])
    jumps = rough[may_jump & (steps > _FLAT * height) & (steps < np.inf)]
    lifts = 1 + np.union1d(jumps, np.flatnonzero(inside[:-1] != inside[1:]))
    return Trace(np.insert(x, lifts, x[lifts]), np.insert(y, lifts, np.nan))
