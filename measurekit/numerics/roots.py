"""Invert a non-decreasing function exactly, in a bounded number of calls at any scale."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ranks = NDArray[np.int64]

# Bisection alone needs 64 steps. The rest may be spent on steps that turn out to gain little.
_STEPS = 71
_BINADE = 2.0**52


def first_reaching(
    f: Callable[[Floats], Any],
    target: ArrayLike,
    lo: ArrayLike,
    hi: ArrayLike,
    integer: bool = False,
    guess: ArrayLike | None = None,
) -> Floats:
    """Elementwise, the least float (or whole number) x in [lo, hi] with f(x) >= target; else hi.

    `f` is non-decreasing, and may jump, be flat or be infinite. It is always called on arrays of the
    full broadcast shape. A NaN from it is taken for overflow: too high right of 0, too low left of it.
    """
    arrays = (np.asarray(a, dtype=float) for a in (target, lo, hi, np.nan if guess is None else guess))
    target, lo, hi, start = np.broadcast_arrays(*arrays)
    if integer:
        lo, hi, start = np.ceil(lo), np.floor(hi), np.round(start)
    # Aiming half a float below the target finds the near edge of a stretch where f rounds to it.
    bias = np.nan_to_num(target - np.nextafter(target, -np.inf), posinf=0.0) / 2

    def probe(x: Floats) -> tuple[NDArray[np.bool_], Floats]:
        value = np.asarray(f(np.array(x)), dtype=float)
        return (value >= target) | (np.isnan(value) & (x > 0) & (x > lo)), value - target + bias

    (at_lo, low_excess), (at_hi, high_excess) = probe(lo), probe(hi)
    is_valid = ~(np.isnan(target) | np.isnan(lo) | np.isnan(hi))
    high = np.where(at_lo, lo, hi)
    low = np.where((at_hi | np.isnan(high_excess)) & is_valid, lo, high)
    # The end that moved last, the other end, and where the former was before.
    newest, other, oldest = (low, low_excess), (high, high_excess), (low, low_excess)
    for step in range(_STEPS + 2):
        first, last = _inner(low, high, integer)
        is_open = (first <= last) & (low < high)
        if not is_open.any():
            break
        x = _interpolate(newest, other, oldest)
        x = np.where((x >= low) & (x <= high), x, _explore(low, high, start, integer))
        x = _keep_pace(x, low, high, _STEPS - step)
        x = np.where(is_open, np.clip(np.round(x) if integer else x, first, last), high)
        reached, excess = probe(x)
        crossed = reached != (newest[0] == high)
        oldest, other = _choose(crossed, other, newest), _choose(crossed, newest, other)
        newest = x, excess
        low, high = np.where(is_open & ~reached, x, low), np.where(is_open & reached, x, high)
    return np.where(is_valid, high + 0.0, np.nan)


def _choose(which: Any, yes: tuple[Floats, Floats], no: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    return np.where(which, yes[0], no[0]), np.where(which, yes[1], no[1])


def _inner(low: Floats, high: Floats, integer: bool) -> tuple[Floats, Floats]:
    """The first and last candidates strictly inside a bracket."""
    first, last = np.nextafter(low, np.inf), np.nextafter(high, -np.inf)
    return (np.ceil(first), np.floor(last)) if integer else (first, last)


def _interpolate(*points: tuple[Floats, Floats]) -> Floats:
    """Inverse quadratic interpolation where Chandrupatla's test finds it monotone; NaN elsewhere."""
    (x1, f1), (x2, f2), (x3, f3) = points
    position, height = (x1 - x2) / (x3 - x2), (f1 - f2) / (f3 - f2)
    is_safe = (height**2 < position) & ((1 - height) ** 2 < 1 - position)
    x = x1 + (x2 - x1) * (f1 / (f2 - f1) * (f3 / (f2 - f3))) + (x3 - x1) * (f1 / (f3 - f1) * (f2 / (f3 - f2)))
    return np.where(is_safe, x, np.nan)


def _explore(low: Floats, high: Floats, start: Floats, integer: bool) -> Floats:
    """Gallop away from the guess, or else from ±1, and bisect once the root is enclosed."""
    has_guess = np.isfinite(start) & (start != 0)
    home = np.where(has_guess, start, np.where(high > 0, 1.0, -1.0))
    is_above = low >= home
    edge = np.where(is_above, low, high)
    travelled = np.abs(_rank(edge).astype(float) - _rank(home))
    least = np.where(has_guess, np.maximum(_BINADE / 64, integer * _BINADE / np.abs(home) / 2), _BINADE)
    pace = np.where(has_guess & (travelled < _BINADE), 7, 1.5)
    stride = np.minimum(np.maximum(least, pace * travelled), _count(low, high) / 2)
    x = _move(edge, np.where(is_above, stride, -stride))
    x = np.where((low < 0) & (high > 0) & ~(has_guess & (travelled < _BINADE)), 0.0, x)
    return np.where((low < home) & (home < high) & (has_guess | (low >= 0) | (high <= 0)), home, x)


def _keep_pace(x: Floats, low: Floats, high: Floats, steps_left: int) -> Floats:
    """Pull x towards the middle so that, whichever side is kept, bisection could still finish in time."""
    count = _count(low, high)
    # Only half of the steps in hand are staked at once, so that some always remain.
    allowed = np.sqrt(2.0 ** (steps_left - 1) * count / 2)
    if (allowed >= count).all():
        return x
    allowed = np.clip(allowed, count / 2, np.minimum(count, 2.0**63 - 2048))
    return np.where(allowed < count, np.clip(x, _move(high, -allowed), _move(low, allowed)), x)


def _rank(x: Floats) -> Ranks:
    """The place of x in the order of all floats."""
    return np.where(x < 0, -1, 1) * np.asarray(np.abs(x)).view(np.int64)


def _count(low: Floats, high: Floats) -> Floats:
    return np.subtract(_rank(high), _rank(low)).astype(np.uint64).astype(float)


def _move(x: Floats, floats: Floats) -> Floats:
    rank = np.add(_rank(x), floats.astype(np.int64))
    return np.copysign(np.asarray(np.abs(rank)).view(np.float64), rank)
