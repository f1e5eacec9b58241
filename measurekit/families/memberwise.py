"""A batch of laws of a vector that have no closed forms, asked one member at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from measurekit.charts.vectors import Block
from measurekit.expr import Value
from measurekit.pieces.piece import Shape
from measurekit.pieces.weight import Weight


class MemberwiseBlock(Block):
    """Quadrature over a surface takes a single law, so a batch stacks its members' answers."""

    def _stacked(self, query: Callable[[Block], Value]) -> Value:
        if not self.batch_shape:
            return query(self)
        values = [query(self.at(self.batch_shape, index)) for index in np.ndindex(self.batch_shape)]
        return np.reshape(np.stack(values), self.batch_shape + np.shape(values[0]))

    def unweighted_total(self) -> Weight:
        if not self.batch_shape:
            return super().unweighted_total()
        totals = [self.at(self.batch_shape, each).unweighted_total() for each in np.ndindex(self.batch_shape)]
        logs = np.reshape(np.stack([each.log for each in totals]), self.batch_shape)
        return Weight(1.0, logs, max(each.error for each in totals))

    def mean(self) -> Value:
        return self._stacked(Block.mean)

    def variance(self) -> Value:
        return self._stacked(Block.variance)

    def covariance(self) -> Value:
        return self._stacked(Block.covariance)

    def draw(self, rng: np.random.Generator, size: Shape) -> Any:
        if not self.batch_shape:
            return super().draw(rng, size)
        batch = size[len(size) - len(self.batch_shape) :]
        draws = np.empty(size + self.event_shape)
        for index in np.ndindex(batch):
            places = (..., *index, *[slice(None)] * len(self.event_shape))
            draws[places] = self.at(batch, index).draw(rng, size[: -len(batch)])
        return draws
