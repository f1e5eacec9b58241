"""Reading a user's list of points as numbers, vectors or labels."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from measurekit.errors import InvalidParameterError
from measurekit.expr import Expr, Value, as_value
from measurekit.expr.symbols import SymbolsFound


def _require_hashable(labels: Iterable[Any]) -> None:
    try:
        hash(tuple(labels))
    except TypeError as error:
        raise TypeError(
            f"A point must be a number, a vector or a hashable label, such as text or a tuple ({error})."
        ) from None


def label_array(labels: Iterable[Any]) -> np.ndarray:
    """A vector of objects. `np.array` would open tuples, and turn numbers beside text into text."""
    plain = [label.item() if isinstance(label, np.generic) else label for label in labels]
    _require_hashable(plain)
    return np.fromiter(plain, object, len(plain))


def is_labels(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object


def numbers_among(x: Value) -> Value:
    """Labels as floats, with NaN for those that are no numbers. Anything else is left as it is."""
    if not is_labels(x):
        return x
    numbers = [each if isinstance(each, Real) else np.nan for each in x.flat]
    return np.reshape(np.array(numbers, dtype=float), x.shape)


def read_points(points: Any, name: str = "points") -> Value:
    """Floats or an expression with the points along axis 0, or a vector of labels."""
    if isinstance(points, str | bytes) or not isinstance(points, Iterable) or getattr(points, "ndim", 1) == 0:
        raise TypeError(f"{name} must be a list of points, such as [{points!r}].")
    if not isinstance(points, Expr) and not hasattr(points, "__array__"):
        points = list(points)
        if points and all(type(each) is str for each in points):
            return label_array(points)
    try:
        numbers = as_value(points, name)
    except SymbolsFound:
        raise
    except (TypeError, ValueError):
        return label_array(points)
    if not isinstance(numbers, Expr) and not np.isfinite(numbers).all():
        bad = numbers[~np.isfinite(numbers)][0]
        raise InvalidParameterError(f"{name} must be finite, but one is {bad}. Leave it out.")
    return numbers


def as_labels(x: Any, known: Iterable[Any]) -> np.ndarray:
    """A query as an array of labels. A tuple is one label wherever the known labels include tuples."""
    if isinstance(x, tuple) and any(isinstance(label, tuple) for label in known):
        return label_array([x]).reshape(())
    if isinstance(x, list | tuple):
        return label_array(x)
    labels = np.asarray(x, dtype=object)
    _require_hashable(labels.flat)
    return labels


def label_places(x: Any, labels: np.ndarray) -> np.ndarray:
    """For each label in `x`, its index in `labels`, or -1."""
    place = {label: i for i, label in enumerate(labels)}
    queries = as_labels(x, labels)
    return np.fromiter((place.get(each, -1) for each in queries.flat), int, queries.size).reshape(
        queries.shape
    )
