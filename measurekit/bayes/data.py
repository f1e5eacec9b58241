"""Reading data as people bring them."""

from __future__ import annotations

import collections
import math
import zlib
from collections.abc import Iterator, Mapping, ValuesView
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from measurekit._threads import cached_property
from measurekit.bayes.between import Between, Windows
from measurekit.errors import InvalidDataError
from measurekit.expr import as_value, show
from measurekit.expr.node import frozen, frozen_as
from measurekit.expr.tracing import is_missing, refuse_symbols
from measurekit.pieces.piece import Shape
from measurekit.sets.matching import EPSILON, ULPS
from measurekit.sets.point_lists import as_labels, label_array

_ROWS_SHOWN = 5
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Data:
    """Observations along axis 0 of `values`, `width` of them to each row that the user gave."""

    values: np.ndarray
    precision: Any
    """The relative spacing of the numbers' own dtype, for all of them or for each."""
    is_whole: bool = False
    """Whether their dtype holds whole numbers only."""
    width: int = 1
    places: np.ndarray | None = None
    """Where the observations stand among all, if some of those are in `windows`."""
    windows: tuple[Windows, ...] = ()
    repeats: np.ndarray | None = None
    """How many times each counts, where the values stand in for rows that were summarised."""
    first_row: int = 0
    """Its number among all the rows, where these are one chunk of them."""

    @property
    def count(self) -> int:
        """Of observations, exact or not."""
        exact = len(self.values) if self.repeats is None else round(self.repeats.sum())
        return exact + sum(len(each.places) for each in self.windows)

    @property
    def checksum(self) -> int:
        """Of the observed values in any order, to float32 so that a change of dtype does not matter."""
        total = 0
        for part in (self.values, *[end for each in self.windows for end in each.window[:2]]):
            if part.dtype == object:
                total += sum(zlib.crc32(str(label).encode()) for label in part)
            else:
                bits = (np.ravel(part).astype(np.float32) + np.float32(0)).view(np.uint32).astype(np.uint64)
                bits *= _MIXER
                total += int(np.sum((bits ^ bits >> 32) * _MIXER >> 32))
        return total

    @property
    def _places(self) -> np.ndarray:
        return np.arange(len(self.values)) if self.places is None else self.places

    def only_exact(self, between: Between) -> Data:
        places = np.flatnonzero(between.lo == between.hi)
        return replace(self, values=self.values[places], places=places, windows=(between.windows(),))

    def __add__(self, other: Data) -> Data:
        precision = self.precision
        if np.ndim(precision) or precision != other.precision:
            precision = np.concatenate(
                [np.broadcast_to(each.precision, len(each.values)) for each in (self, other)]
            )
        values = np.concatenate([self.values, other.values])
        windows = self.windows + tuple(
            each._replace(places=each.places + self.count) for each in other.windows
        )
        places = np.concatenate([self._places, other._places + self.count]) if windows else None
        is_summary = self.repeats is not None or other.repeats is not None
        repeats = np.concatenate([self.one_by_one.counts, other.one_by_one.counts]) if is_summary else None
        return Data(values, precision, self.is_whole and other.is_whole, self.width, places, windows, repeats)

    def listed(self, chosen: np.ndarray) -> str:
        """The first rows among the `chosen` observations."""
        places, rows = np.flatnonzero(chosen), range(len(chosen)) if self.places is None else self.places
        shown = ", ".join(
            f"row {self.first_row + rows[i] // self.width} ({show(self.values[i])})"
            for i in places[:_ROWS_SHOWN]
        )
        return shown + (f" and {places.size - _ROWS_SHOWN:,} more" if places.size > _ROWS_SHOWN else "")

    @cached_property
    def one_by_one(self) -> Rows:
        counts = np.broadcast_to(1.0, len(self.values)) if self.repeats is None else self.repeats
        return Rows(self, self.values, counts, self.precision)

    @cached_property
    def distinct(self) -> Rows:
        """Equal observations as one, in order if they are numbers."""
        if self.values.dtype == object:
            counted = collections.Counter(self.values)
            return Rows(self, label_array(counted), np.array(list(counted.values()), dtype=float), 0.0)
        if self.values.ndim > 1 or self.repeats is not None:
            return self.one_by_one
        ordered = np.sort(self.values)
        is_new = ordered[1:] != ordered[:-1]
        if np.count_nonzero(is_new) == is_new.size:
            values, counts = ordered, np.broadcast_to(1.0, ordered.shape)
        else:
            ends = np.flatnonzero(np.append(is_new, True))
            values = ordered[ends]
            del ordered
            counts = ends + 1.0
            np.subtract(ends[1:], ends[:-1], out=counts[1:])
        precision = self.precision
        if np.ndim(precision):
            precision = np.zeros(values.size)
            np.maximum.at(precision, np.searchsorted(values, self.values), self.precision)
        return Rows(self, frozen(values), frozen(counts), precision)


@dataclass(frozen=True, eq=False)
class Rows:
    """The observations of `data`, each with the number of times that it counts."""

    data: Data
    values: np.ndarray
    counts: np.ndarray
    precision: Any

    def slack(self, atol: float | None) -> Any:
        """How far each may lie from an atom and still be that atom."""
        if self.values.dtype == object:
            return 0.0
        return self._rounding + atol if atol else self._rounding

    @cached_property
    def _rounding(self) -> np.ndarray:
        slack = np.abs(self.values).T
        slack *= ULPS * self.precision
        slack.flags.writeable = False
        return slack.T

    def listed(self, chosen: np.ndarray) -> str:
        if self.values is not self.data.values:
            wanted = set(self.values[chosen])
            chosen = (
                np.fromiter((each in wanted for each in self.data.values), bool)
                if self.values.dtype == object
                else np.isin(self.data.values, self.values[chosen])
            )
        return self.data.listed(chosen)


def read_array(data: Any, labels: list[Any], first_row: int = 0) -> np.ndarray:
    """The data in their own dtype. `labels` are those that the model knows, if it is about labels."""
    if isinstance(data, np.ndarray) and np.ma.is_masked(data):
        row = first_row + np.argwhere(np.atleast_1d(np.ma.getmaskarray(data)))[0][0]
        raise InvalidDataError(
            f"Row {row} of the data is masked. Drop such rows first, as with data.compressed()."
        )
    if isinstance(data, Mapping | set | frozenset):
        raise InvalidDataError(f"The data must be a list, an array or a column, not a {type(data).__name__}.")
    if isinstance(data, Iterator | ValuesView):
        data = list(data)
    if labels:
        return as_labels(data, labels)
    try:
        return np.asarray(data)
    except ValueError:
        raise InvalidDataError(
            "The rows of the data have different lengths. Give each the model's shape."
        ) from None


def read_data(
    array: np.ndarray, event_shape: Shape, as_labels: bool, first_row: int = 0
) -> tuple[Data, Shape]:
    """The observations, and the shape in which they were laid out, without its axes of length 1."""
    while (
        array.ndim > len(event_shape) > 0
        and array.shape[-len(event_shape) :] != event_shape
        and array.shape[-1] == 1
    ):
        array = array[..., 0]
    layout = array.shape[: max(array.ndim - len(event_shape), 0)] if array.size else (0,)
    if array.size and layout + event_shape != array.shape:
        raise InvalidDataError(
            f"One observation of this model has the shape {event_shape}, but the data have the shape "
            f"{array.shape}. Put the rows along axis 0."
        )
    layout = tuple(length for length in layout if length != 1)
    flat, width = array.reshape(-1 if array.size else 0, *event_shape), math.prod(layout[1:])
    if as_labels:
        data = Data(label_array(flat), 0.0, width=width, first_row=first_row)
        _refuse(
            data, np.fromiter(map(is_missing, data.values), bool), "missing", "Drop or impute them first."
        )
        return data, layout
    if flat.size and flat.dtype.kind not in "biuf":
        refuse_symbols(flat)
        flat = _numbers(Data(flat.astype(object), 0.0, width=width, first_row=first_row), flat.dtype.kind)
    precision = max(float(np.finfo(flat.dtype).eps), EPSILON) if flat.dtype.kind == "f" else EPSILON
    data = Data(frozen_as(flat, float), precision, flat.dtype.kind != "f", width, first_row=first_row)
    if not math.isfinite(data.values.sum()):
        _refuse(data, np.isnan(data.values), "missing", "Drop or impute them first.")
        _refuse(
            data, np.isinf(data.values), "infinite", "Drop them, or check the transformation that made them."
        )
    return data, layout


def _numbers(data: Data, kind: str) -> np.ndarray:
    """An array of objects or text as numbers, in the narrowest dtype that they came in."""
    _refuse(
        data, np.vectorize(is_missing, otypes=[bool])(data.values), "missing", "Drop or impute them first."
    )
    is_real = np.vectorize(
        lambda entry: (
            kind == "O" and hasattr(entry, "__float__") and not isinstance(entry, str | complex | np.ndarray)
        ),
        otypes=[bool],
    )
    _refuse(
        data, ~is_real(data.values), "not numbers", "Convert the column first, as with pandas.to_numeric."
    )
    numbers = np.array(data.values.tolist())
    return numbers if numbers.dtype.kind in "biuf" else np.array(as_value(numbers, "data"))


def _refuse(data: Data, bad: np.ndarray, what: str, advice: str) -> None:
    if bad.any():
        rows = np.asarray(bad.reshape(len(bad), -1).any(axis=1))
        raise InvalidDataError(f"Some data are {what}: {data.listed(rows)}. {advice}")
