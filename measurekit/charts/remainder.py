"""What is left of a product when a smaller product is taken out of it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from measurekit._threads import cached_property
from measurekit.charts.carriers import Carrier
from measurekit.charts.chart import Chart
from measurekit.charts.vectors import Product, Structured, each_entry
from measurekit.expr import Value, is_traced
from measurekit.pieces import density, moments, sampling
from measurekit.pieces.cumulative import total
from measurekit.pieces.modes import mode
from measurekit.pieces.piece import LeafMap, Piece, Shape
from measurekit.pieces.weight import ONE, Weight
from measurekit.sets import Set


@dataclass(frozen=True, eq=False)
class Remainder(Structured):
    """The part of the product of `kept + left` in which some entry lies in `left`.

    It is a sum of one product for each place of the first such entry. Those are built only when needed.
    """

    kept: tuple[Piece, ...]
    left: tuple[Piece, ...]
    shape: Shape

    @cached_property
    def _whole(self) -> Product:
        return Product(self.weight, self.kept + self.left, self.shape)

    @property
    def event_shape(self) -> Shape:
        return self._whole.event_shape

    @property
    def dimension(self) -> int | None:
        return self._whole.dimension

    def each(self, function: LeafMap) -> Self:
        whole, count = self._whole.each(function), len(self.kept)
        return replace(self, weight=whole.weight, kept=whole.members[:count], left=whole.members[count:])

    def _product(self, first: int) -> Product:
        places = np.arange(math.prod(self.shape)).reshape(self.shape)
        kept = [each.weighted(ONE.where(places != first)) for each in self.kept]
        left = [each.weighted(ONE.where(places >= first)) for each in self.left]
        return Product(ONE, (*kept, *left), self.shape)

    @cached_property
    def _products(self) -> list[Product]:
        return [self._product(first) for first in range(len(each_entry(self.shape)))]

    def unweighted_total(self) -> Weight:
        whole = self._whole.unweighted_total()
        kept, left = total(self.kept), total(self.left)
        log_kept = Product(ONE, self.kept, self.shape).summed(-np.logaddexp(0.0, left.log - kept.log))
        # An infinite mass stays infinite, whatever share of it is kept.
        return whole * Weight(np.where(whole.log < np.inf, -np.expm1(log_kept), np.any(left.log > -np.inf)))

    def carrier(self) -> Set:
        return Carrier(self)

    def local(self, x: Value) -> tuple[Value, Value]:
        if is_traced(x) or not self.is_plain:
            dimension, log = density.lowest([each.local(x) for each in self._products])
            return dimension, log + self.weight.log
        leading = np.shape(x)[: -len(self.event_shape)]
        kept, left, either = (
            np.reshape(np.broadcast_arrays(*density.local(members, x)), (2, *leading, -1))
            for members in (self.kept, self.left, self._whole.members)
        )
        # Running sums give every product's dimension and log-density at once.
        left[..., 1:] += np.cumsum(kept[..., :-1], axis=-1)
        left[..., :-1] += np.cumsum(either[..., :0:-1], axis=-1)[..., ::-1]
        dimension = left[0].min(axis=-1)
        counts = (left[0] == dimension[..., None]) & ~np.isnan(left[1])
        return dimension, np.logaddexp.reduce(np.where(counts, left[1], -np.inf), axis=-1) + self.weight.log

    def charts(self, name: str, key: Any) -> list[Chart]:
        return [chart for each in self._products for chart in each.charts(name, key)]

    def mean(self) -> Value:
        return moments.mean(self._products)

    def variance(self) -> Value:
        return moments.variance(self._products)

    def covariance(self) -> Value:
        return moments.covariance(self._products)

    def mode(self) -> Any:
        return mode(self._products)

    def draw(self, rng: np.random.Generator, size: Shape) -> Any:
        return sampling.draw(self._products, rng, size)
