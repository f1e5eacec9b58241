"""What the tables share: a look at where the queries lie, and the exact route for those a table lacks."""

import numpy as np

from measurekit.numerics.blocks import Elementwise, blockwise

# A table over the range of this many queries misses about one in two thousand of the rest.
SURVEYED = 4096

# Multiples of the golden ratio spread evenly, yet fall in step with no period of the array.
_PLACES = np.sort(np.arange(SURVEYED) * ((5**0.5 - 1) / 2) % 1)


def survey(x: np.ndarray) -> np.ndarray:
    """`SURVEYED` elements from all over `x`, sorted."""
    return np.sort(x.flat[(_PLACES * x.size).astype(np.intp)])


def completed(table: Elementwise, function: Elementwise, x: np.ndarray) -> np.ndarray:
    """`table(x)`, and `function` wherever that is NaN."""
    result = blockwise(table, x)
    if not result.flags.c_contiguous:
        return _complete(result.T, function, x.T).T
    return _complete(result, function, x)


def _complete(result: np.ndarray, function: Elementwise, x: np.ndarray) -> np.ndarray:
    missing = np.flatnonzero(np.isnan(result))
    if missing.size:
        result.put(missing, blockwise(function, x.take(missing)))
    return result
