"""Many rows with a kink each: the few that lie where there is mass, and their sum of distances."""

import math
from collections.abc import Callable

import numpy as np

from measurekit.numerics.quadrature.panels import Flags, Floats

MANY_KINKS = 256


def near_mass(kinks: Floats, matters: Callable[[Floats], Flags]) -> Flags:
    """Which of the kinks, sorted along the last axis, lie beside a point that `matters`.

    A posterior is about sqrt(n) / 2 rows wide, so it is enough to try one kink in a few times fewer.
    """
    count = kinks.shape[-1]
    stride = max(math.isqrt(count) // 8, 1)
    found = matters(kinks[..., np.r_[0:count:stride, count - 1]])
    # A gap that has one high end needs the other too.
    gaps = found[..., 1:] | found[..., :-1]
    return np.repeat(gaps, stride, axis=-1)[..., :count]


class Distances:
    """The sum of `weights * abs(rows - x)` for sorted rows, which is a straight line between each two."""

    def __init__(self, rows: Floats, weights: Floats) -> None:
        self._rows, self._middle = rows, len(rows) // 2
        self._slopes = 2 * np.r_[0.0, np.cumsum(weights)] - np.sum(weights)
        # Outwards from the middle, so that the sums where a posterior has its mass gather no rounding.
        left, right = np.split(self._slopes[1:-1] * np.diff(rows), [self._middle])
        least = np.sum(weights * np.abs(rows - rows[self._middle]))
        self._sums = least + np.r_[-np.cumsum(left[::-1])[::-1], 0.0, np.cumsum(right)]

    def __call__(self, x: Floats) -> Floats:
        below = np.searchsorted(self._rows, x)
        inner = below - (below > self._middle)
        return self._sums[inner] + self._slopes[below] * (x - self._rows[inner])
