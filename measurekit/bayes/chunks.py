"""Rows that Dask holds, and a reduction over them that never gathers them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from measurekit._extras import optional
from measurekit.errors import InvalidDataError

Result = TypeVar("Result")
Columns = dict[str, Any]

_BLOCK_ENTRIES = 1 << 20  # a chunk is read in blocks, so that the temporaries stay small beside it
_FAN_IN = 8
_SAMPLED_ROWS = 7


def is_chunked(value: Any) -> bool:
    return hasattr(value, "__dask_graph__") and value.__dask_graph__() is not None


@dataclass(frozen=True, eq=False)
class Chunks:
    """Dask arrays that are cut at the same rows: the data, and the covariates that have an entry a row."""

    values: Any
    columns: Columns

    @staticmethod
    def of(data: Any, covariates: Mapping[str, Any]) -> Chunks:
        values = _as_array(data)
        arrays = {name: _as_array(each) for name, each in covariates.items()}
        columns = {name: each for name, each in arrays.items() if each.shape[:1] == values.shape[:1]}
        for name in covariates.keys() - columns.keys():
            if is_chunked(covariates[name]):
                raise InvalidDataError(
                    f"The covariate {name} has the shape {arrays[name].shape}, and the data {values.shape}. "
                    "Give it one entry for each row."
                )
        values = values if values.ndim else values[None]
        cuts = max([values, *columns.values()], key=lambda each: each.numblocks[0]).chunks[0]

        def cut(array: Any) -> Any:
            return array.rechunk((cuts, *array.shape[1:]))

        return Chunks(cut(values), {name: cut(each) for name, each in columns.items()})

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)

    def sample(self) -> tuple[np.ndarray, np.ndarray, Columns]:
        """A few rows, after their numbers. They hold the largest index, which may fix a vector's length."""
        dask, count = optional("dask", "dask"), self.shape[0]
        indices = [each for each in self.columns.values() if each.dtype.kind in "iu" and each.ndim == 1]
        largest = dask.compute(*[each.argmax() for each in indices if count])
        rows = np.unique([*np.linspace(0, count - 1, min(count, _SAMPLED_ROWS)), *largest]).astype(int)
        values, columns = dask.compute(self.values[rows], {k: x[rows] for k, x in self.columns.items()})
        return rows, values, columns

    def reduced(
        self, read: Callable[[np.ndarray, Columns, int], Result], merge: Callable[[list[Result]], Result]
    ) -> Result:
        """`read` takes some rows, their covariates and the first one's number. There must be a row."""
        delayed = optional("dask", "dask").delayed
        task = delayed(_Task(read, merge, list(self.columns)), traverse=False)
        sizes = self.values.chunks[0]
        blocks = [each.to_delayed().ravel() for each in (self.values, *self.columns.values())]
        parts = [
            delayed(_Task.on_chunk)(task, int(end - size), *arrays)
            for size, end, *arrays in zip(sizes, np.cumsum(sizes), *blocks, strict=True)
            if size
        ]
        while len(parts) > 1:
            parts = [delayed(merge)(parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
        return parts[0].compute()


def read_chunks(data: Any, covariates: Mapping[str, Any]) -> Chunks | list[Any]:
    """Or an empty list, for no rows."""
    chunks = Chunks.of(data, covariates)
    return chunks if chunks.values.size else []


class _Task:
    def __init__(self, read: Callable[..., Any], merge: Callable[..., Any], names: list[str]) -> None:
        self.read, self.merge, self.names = read, merge, names

    def on_chunk(self, first_row: int, *arrays: np.ndarray) -> Any:
        count = len(arrays[0])
        step = max(_BLOCK_ENTRIES * count // max(sum(each.size for each in arrays), 1), 1)
        parts = []
        for start in range(0, count, step):
            values, *columns = (each[start : start + step] for each in arrays)
            parts.append(self.read(values, dict(zip(self.names, columns, strict=True)), first_row + start))
        return self.merge(parts)


def _as_array(value: Any) -> Any:
    """With the lengths of its chunks known, which may take a pass."""
    arrays = optional("dask.array", "dask")
    if not is_chunked(value):
        return arrays.from_array(np.asanyarray(value), chunks=-1, name=False, asarray=False)
    if hasattr(value, "to_dask_array"):
        # Dask's own conversion would turn nullable numbers into objects.
        value = value.map_partitions(np.asarray)
    if not hasattr(value, "shape"):
        raise InvalidDataError(f"Pass a Dask array, series or data frame, not a {type(value).__name__}.")
    array = arrays.asanyarray(value)
    return array.copy().compute_chunk_sizes() if np.isnan(array.size) else array
