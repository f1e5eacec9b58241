"""Draws of any measure, as one column for each number or label in a point."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from measurekit.errors import InvalidDataError, InvalidParameterError
from measurekit.joint.joint import Joint
from measurekit.measures.measure import Measure
from measurekit.pieces.piece import Shape
from measurekit.testing.counts import LARGEST, fail

Key = tuple[str, tuple[int, ...]]
"""A name, and an index into its value."""
Columns = dict[Key, np.ndarray]
UNNAMED = "x"


def require_measure(m: Any, name: str) -> None:
    if not isinstance(m, Measure):
        raise TypeError(f"{name} must be a measure, not {m!r:.60}. For a SciPy law write from_scipy(d).")


def read_rate(false_alarm: Any) -> float:
    if not isinstance(false_alarm, int | float | np.number):
        raise TypeError(f"false_alarm must be a number, not {false_alarm!r:.60}.")
    if not 0 < false_alarm < 1:
        raise InvalidParameterError(f"false_alarm must lie strictly between 0 and 1, but is {false_alarm}.")
    return float(false_alarm)


def shapes_of(m: Measure) -> dict[str, Shape]:
    return m._shapes if isinstance(m, Joint) else {UNNAMED: m.batch_shape + m.event_shape}


def title(key: Key) -> str:
    return f"{key[0]}{list(key[1]) or ''}"


def _by_name(draws: Any, m: Measure) -> dict[str, Any]:
    names = list(shapes_of(m))
    if not isinstance(draws, Mapping) and not (isinstance(m, Joint) and hasattr(draws, "columns")):
        if len(names) > 1:
            raise TypeError(f"The draws must be a dict with an array for each of {', '.join(names)}.")
        return {names[0]: draws}
    given = {name: draws[name] for name in getattr(draws, "columns", draws)}
    if not isinstance(m, Joint):
        if len(given) != 1:
            raise TypeError("The draws must be one array, since the measure is not a Joint.")
        return {UNNAMED: given.popitem()[1]}
    if missing := [name for name in names if name not in given and name not in m._layout.derived]:
        raise TypeError(f"The draws lack {', '.join(missing)}. For some names alone, take their marginal.")
    return {name: given[name] for name in names if name in given}


def columns_of(draws: Any, m: Measure) -> Columns:
    """Labels come as objects, and numbers in a float type that shows their precision."""
    columns: Columns = {}
    for name, values in _by_name(draws, m).items():
        shape, array = shapes_of(m)[name], np.asarray(values)
        if array.dtype.kind in "US":
            array = np.asarray(values, dtype=object)
        if array.shape[1:] != shape or not array.ndim or not len(array):
            wanted = ", ".join(["n", *map(str, shape)]) if shape else "n,"
            raise InvalidDataError(
                f"The draws must have the shape ({wanted}) with n > 0, but {name} has {array.shape}."
            )
        if array.dtype.kind in "biu" or all(isinstance(x, int | float | np.number) for x in _objects(array)):
            array = array if array.dtype.kind == "f" else array.astype(float)
        if array.dtype.kind == "f" and np.isnan(array).any():
            fail("draws lie in the support", f"{np.isnan(array).sum():,} draws of {name} are NaN.")
        columns |= {(name, index): array[(slice(None), *index)] for index in np.ndindex(shape)}
    if len({len(each) for each in columns.values()}) > 1:
        raise InvalidDataError("The draws must have one length for all names.")
    return columns


def _objects(array: np.ndarray) -> Any:
    return array.flat if array.dtype == object else ()


def precision(column: np.ndarray) -> float:
    """How far, relative to its size, the arithmetic of a right sampler may move a draw."""
    return max(1e-13, 4 * float(np.finfo(column.dtype).eps) if column.dtype.kind == "f" else 0.0)


def as_numbers(*columns: np.ndarray) -> list[np.ndarray]:
    """Finite floats. Labels get codes that all the columns share, whatever the order of the draws."""
    if all(each.dtype != object for each in columns):
        return [np.clip(each.astype(float), -LARGEST, LARGEST) for each in columns]
    labels = sorted({label for each in columns for label in each.tolist()}, key=repr)
    codes = {label: float(code) for code, label in enumerate(labels)}
    return [np.array([codes[label] for label in each.tolist()]) for each in columns]


def pairs_among(count: int, most: int = 60) -> list[tuple[int, int]]:
    """Pairs of columns: all of them if they are few, and otherwise the nearest neighbours."""
    pairs: list[tuple[int, int]] = []
    for gap in range(1, count):
        pairs += [(i, i + gap) for i in range(count - gap)]
        if len(pairs) >= most:
            break
    return pairs[:most]
