"""What the special functions share: a cheap formula everywhere, a careful one where it is needed."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

# A float or an array of them, which broadcast together. NumPy's stubs cannot follow a value that is either.
Values: TypeAlias = Any

# For `isinstance`: these take the routes written with `math`, which cost a tenth of a NumPy call.
SCALAR = (float, int)

# Up to this shape or count, the terms of a textbook formula are small enough to cancel harmlessly.
MODERATE = 200.0

_ROWS_AT_ONCE = 1024

# A Python loop over this many numbers is quicker than a few NumPy calls.
SHORT = 16


def short_list(vector: Values) -> list[float]:
    """The entries of one short vector of numbers, and no entries for anything else."""
    return vector.tolist() if type(vector) is np.ndarray and vector.ndim == 1 and len(vector) <= SHORT else []


def as_floats(*values: Values) -> list[Values]:
    """Each value as a float64 array, or as a NumPy scalar if it has no axes."""
    return [np.asarray(value, dtype=float)[()] for value in values]


def any_true(mask: Values) -> bool:
    """`np.any`, without its microseconds on a scalar."""
    return bool(np.count_nonzero(mask) if isinstance(mask, np.ndarray) else mask)


def patch(result: Values, mask: Values, function: Callable[..., Values], *arguments: Values) -> Values:
    """`result`, with `function(*arguments)` in its place where `mask` holds.

    `function` sees only the chosen elements. `result` has the full broadcast shape and may be overwritten.
    """
    if not any_true(mask):
        return result
    if not isinstance(result, np.ndarray) or result.ndim == 0:
        return np.float64(function(*arguments))
    shape = result.shape
    chosen = _spread(mask, shape) if _has_axes(mask) else ...
    result[chosen] = function(
        *[_spread(each, shape)[chosen] if _has_axes(each) else each for each in arguments]
    )
    return result


def _has_axes(value: Values) -> bool:
    return not isinstance(value, SCALAR) and np.ndim(value) > 0


def _spread(value: Values, shape: tuple[int, ...]) -> Values:
    return value if type(value) is np.ndarray and value.shape == shape else np.broadcast_to(value, shape)


def branch(
    mask: Values, if_true: Callable[..., Values], if_false: Callable[..., Values], *arguments: Values
) -> Values:
    """One function of the arguments where `mask` holds and another elsewhere, each run only there."""
    return patch(patch(blank(*arguments), mask, if_true, *arguments), ~mask, if_false, *arguments)


def by_rows(function: Callable[..., Values], *arguments: Values) -> Values:
    """Apply an elementwise function that spreads each element over a row of work, in bounded memory.

    `function` gets each argument as a column, and returns one value a row.
    """
    arrays = np.broadcast_arrays(*arguments)
    columns = np.stack(arrays).reshape(len(arrays), -1, 1)
    result = np.empty(columns.shape[1])
    for start in range(0, result.size, _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        result[rows] = function(*columns[:, rows])
    return result.reshape(arrays[0].shape)[()]


def fill(result: Values, mask: Values, value: float) -> Values:
    """`result`, with `value` where `mask` holds."""
    return patch(result, mask, lambda: value)


def select(mask: Values, if_true: Values, if_false: Values) -> Values:
    """`np.where`, except that scalars stay scalars."""
    if isinstance(mask, np.ndarray) or isinstance(if_true, np.ndarray) or isinstance(if_false, np.ndarray):
        return np.where(mask, if_true, if_false)
    return np.float64(if_true if mask else if_false)


def blank(*arguments: Values) -> Values:
    """NaN in the broadcast shape of the arguments, for `patch` to write into."""
    return np.full(np.broadcast(*arguments).shape, np.nan)[()]
