"""What the tables share: a look at where the queries lie, and the exact route for those a table lacks."""

import numpy as np

from measurekit.numerics.blocks import Elementwise, flat_view, in_blocks

# A table over the range of this many queries misses about one in two thousand of the rest.
SURVEYED = 4096

# Multiples of the golden ratio spread evenly, yet fall in step with no period of the array.
_PLACES = np.sort(np.arange(SURVEYED) * ((5**0.5 - 1) / 2) % 1)


def survey(x: np.ndarray) -> np.ndarray:
    """`SURVEYED` elements from all over `x`, sorted."""
    return np.sort(flat_view(x)[(_PLACES * x.size).astype(np.intp)])


def completed(table: Elementwise, function: Elementwise, x: np.ndarray) -> np.ndarray:
    """`table(x)`, and `function` wherever that is NaN, in one call."""
    if x.flags.f_contiguous and not x.flags.c_contiguous:
        return completed(table, function, x.T).T
    flat, missed = flat_view(x), {}

    def write(block: slice, out: np.ndarray) -> None:
        out[:] = values = table(flat[block])
        missed[block.start] = block.start + np.flatnonzero(np.isnan(values))

    result = in_blocks(write, x.size)
    if (missing := np.concatenate([missed[start] for start in sorted(missed)])).size:
        result[missing] = function(flat[missing])
    return result.reshape(x.shape)
