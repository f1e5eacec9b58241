"""The one rule for when a float is an atom: each atom carries a bound on its rounding error."""

from typing import Any

import numpy as np

from measurekit.expr import Value, is_traced

EPSILON = float(np.finfo(float).eps)
ULPS = 2
"""How many times its dtype's relative spacing a datum may lie from an atom or an edge and be on it."""
LARGEST_WHOLE = 2.0**53
_LONG = 2048


def matches(x: Value, location: Value, error: Value) -> Value:
    """Whether `x` is the atom at `location`. Between expressions this is plain equality."""
    if is_traced(x, location, error):
        return np.equal(x, location)
    return np.abs(x - location) <= error


def move(location: Value, error: Value, shift: Value, scale: Value) -> tuple[Value, Value]:
    """`shift + scale * location` and its error bound.

    Every input is taken to be a rounded decimal, so that 0.1 moved by 0.2 is also found at 0.3.
    """
    stays = is_traced(scale) and not is_traced(location) and not np.any(location)
    product = (np.zeros(scale.shape) if stays else scale) * location
    moved = shift + product
    if is_traced(moved):
        return moved, 0.0
    whole = (np.floor(location) == location) & (np.floor(scale) == scale) & (np.floor(shift) == shift)
    exact = whole & (np.abs(product) + np.abs(shift) <= LARGEST_WHOLE) | np.isinf(moved)
    exact = exact | (shift == 0) & (np.abs(scale) == 1)
    rounding = EPSILON * (1.5 * np.abs(product) + 0.5 * np.abs(shift) + np.abs(moved))
    return moved, np.abs(scale) * error + np.where(exact, 0.0, rounding)


def find(x: Any, locations: np.ndarray, errors: np.ndarray, slack: Any = 0.0) -> np.ndarray:
    """For each `x`, the index of the atom that it is among sorted `locations`, or -1."""
    if not locations.size:
        return np.full(np.shape(x), -1)
    if locations.size == 1:
        return np.where(matches(x, locations[0], errors[0] + slack), 0, -1)
    if not _is_long_and_sorted(x, locations.size):
        return _find_nearest(x, locations, errors, slack)
    # Only the values next to an atom need be looked at.
    reach = 2 * (errors.max() + np.max(slack))
    starts, stops = x.searchsorted(locations - reach), x.searchsorted(locations + reach, "right")
    counts = stops - np.maximum(starts, np.append(0, stops[:-1]))
    near = np.arange(counts.sum()) + np.repeat(stops - counts.cumsum(), counts)
    found = np.full(x.size, -1)
    found[near] = _find_nearest(x[near], locations, errors, np.broadcast_to(slack, x.shape)[near])
    return found


def _is_long_and_sorted(x: Any, atoms: int) -> bool:
    is_long = isinstance(x, np.ndarray) and x.ndim == 1 and x.size > max(_LONG, 8 * atoms)
    return is_long and bool((x[:-1] <= x[1:]).all())


def _find_nearest(x: Any, locations: np.ndarray, errors: np.ndarray, slack: Any) -> np.ndarray:
    nearest = np.searchsorted(0.5 * locations[:-1] + 0.5 * locations[1:], x)
    # The midpoint of two neighbouring floats is one of them.
    after = np.minimum(nearest + 1, locations.size - 1)
    nearest = np.where(locations[after] == x, after, nearest)
    return np.where(matches(x, locations[nearest], errors[nearest] + slack), nearest, -1)


def cluster(locations: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge atoms that match. Returns the sorted locations, their errors, and where each input went."""
    order = np.argsort(locations, kind="stable")
    ordered, slack = locations[order], errors[order]
    is_first = np.ones(order.size, dtype=bool)
    is_first[1:] = ~matches(ordered[1:], ordered[:-1], slack[1:] + slack[:-1])
    group = np.cumsum(is_first) - 1
    went = np.empty_like(order)
    went[order] = group
    if is_first.all():
        return ordered, slack, went
    starts = np.flatnonzero(is_first)
    best = ordered[np.lexsort((slack, group))[starts]]
    return best, np.maximum.reduceat(slack + np.abs(ordered - best[group]), starts), went
