"""A batch of sets that were worked out one by one."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from measurekit.expr import Value
from measurekit.sets.algebra import Interval, Set
from measurekit.sets.window import Window

_NOTHING = Window(0.0, 0.0, False, False)


def batch_of(members: list[Set], shape: tuple[int, ...]) -> Set:
    """The sets, given in flat order, as a batch: an `Interval` if each is a closed interval."""
    ends = [_closed_ends(member) for member in members]
    if members and all(ends):
        lo, hi = np.transpose(np.array(ends))
        return Interval(lo.reshape(shape)[()], hi.reshape(shape)[()])
    return _Batch(members, shape) if shape else members[0]


def _closed_ends(region: Set) -> tuple[float, float] | None:
    stretches = [] if region.cells is None else region.cells.stretches()
    return stretches[0] if len(stretches) == 1 and region == Interval(*stretches[0]) else None


class _Batch(Set):
    def __init__(self, members: list[Set], shape: tuple[int, ...]) -> None:
        self._members, self.batch_shape = members, shape
        self._places = np.arange(len(members)).reshape(shape)
        self.event_shape = max((member.event_shape for member in members), default=())

    def __getitem__(self, key: Any) -> Set:
        places = self._places[key]
        return batch_of([self._members[place] for place in np.ravel(places)], places.shape)

    def holds(self, x: Value, error: Value = 0.0) -> Value:
        held: Value = np.zeros(self.batch_shape, bool)
        for place, member in enumerate(self._members):
            held = held | member.holds(x, error) & (self._places == place)
        return held

    def windows(self) -> list[Window]:
        rows = itertools.zip_longest(*[member.windows() for member in self._members], fillvalue=_NOTHING)
        return [
            Window(*[np.reshape(part, self.batch_shape) for part in zip(*row, strict=True)]) for row in rows
        ]

    def _same(self, other: _Batch) -> bool:
        return self.batch_shape == other.batch_shape and self._members == other._members

    def __repr__(self) -> str:
        return f"<a batch of sets: {self._members!r:.2000}>"
