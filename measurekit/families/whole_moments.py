"""Moments of a whole order, from those of a standard form or from factorial moments."""

import functools
import math
from collections.abc import Callable

import numpy as np
from scipy import special

from measurekit.expr import Value

_HIGHEST_ORDER = 100


def is_short_whole(k: Value) -> bool:
    """Whether `k` is one whole number, 0 or more, that a sum of k terms can serve."""
    return bool(np.ndim(k) == 0 and 0 <= k <= _HIGHEST_ORDER and k % 1 == 0)


def shifted_moment(k: Value, loc: Value, scale: Value, standard: Callable[[int], Value]) -> Value:
    """E[(loc + scale Z)^k] given E[Z^j], or None where it takes quadrature."""
    if not is_short_whole(k) or (highest := standard(order := int(k))) is None:
        return None
    total = sum(
        float(math.comb(order, j)) * standard(j) * np.power(loc, order - j) * np.power(scale, j)
        for j in range(order + 1)
    )
    # The highest power alone decides whether the moment is infinite or does not exist.
    return np.where(np.isfinite(highest), total, highest)


@functools.lru_cache(maxsize=128)
def _stirling_numbers(order: int) -> list[float]:
    return [float(special.stirling2(order, j, exact=True)) for j in range(order + 1)]


def count_moment(k: Value, ratio: Callable[[int], Value]) -> Value:
    """E[X^k], or None where it takes a sum. `ratio(j)` is factorial moment j + 1 over factorial moment j."""
    if not is_short_whole(k):
        return None
    total: Value = 1.0
    for j in reversed(range(int(k))):
        total = _stirling_numbers(int(k))[j] + ratio(j) * total
    return total
