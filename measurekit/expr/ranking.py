"""NumPy's functions that order a short vector, spelt with comparisons, minima and maxima."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from measurekit.errors import UntraceableError
from measurekit.expr.node import Expr, Value

_LONGEST = 16


def _entries(x: Value, axis: int | None) -> list[Value]:
    rows = np.ravel(x) if axis is None else np.moveaxis(x, axis, 0)
    if len(rows) > _LONGEST:
        raise UntraceableError(
            f"At most {_LONGEST} traced entries can be put in order. Use np.max, np.min or order_statistic."
        )
    return [rows[place] for place in range(len(rows))]


def _ordered(entries: list[Value]) -> list[Value]:
    """By odd-even transposition."""
    for turn in range(len(entries)):
        for place in range(turn % 2, len(entries) - 1, 2):
            pair = entries[place : place + 2]
            entries[place : place + 2] = np.minimum(*pair), np.maximum(*pair)
    return entries


def _sort(x: Expr, axis: int | None = -1) -> Value:
    return np.stack(_ordered(_entries(x, axis)), axis=axis or 0)


def _median(x: Expr, axis: int | None = None) -> Value:
    entries = _ordered(_entries(x, axis))
    half, is_odd = divmod(len(entries), 2)
    return entries[half] if is_odd else (entries[half - 1] + entries[half]) / 2


def _best_place(beats: np.ufunc, x: Expr, axis: int | None = None) -> Value:
    """Of equal entries the first wins, as in NumPy."""
    entries = _entries(x, axis)
    wins = [
        functools.reduce(
            np.logical_and,
            itertools.chain(
                (beats(own, other) for other in entries[:place]),
                (~beats(other, own) for other in entries[place + 1 :]),
            ),
            np.True_,
        )
        for place, own in enumerate(entries)
    ]
    return sum(place * each for place, each in enumerate(wins))


RANKINGS: dict[Any, Callable[..., Value]] = {
    np.sort: _sort,
    np.median: _median,
    np.ptp: lambda x, axis=None: np.max(x, axis=axis) - np.min(x, axis=axis),
    np.argmax: functools.partial(_best_place, np.greater),
    np.argmin: functools.partial(_best_place, np.less),
}
