"""Maps from or to several dimensions, and events of many variables."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from measurekit.charts.charted import Charted
from measurekit.charts.mapping import mapped, mass_of_event
from measurekit.charts.order import is_on_line
from measurekit.charts.vectors import Product
from measurekit.errors import UnsupportedError
from measurekit.expr import Variable, is_traced, shape_of
from measurekit.maps.image import image
from measurekit.maps.wrapping import period_of
from measurekit.measures.core import Event
from measurekit.measures.depths import Depths
from measurekit.pieces.piece import Pieces, Shape
from measurekit.pieces.user_function import UserFunction
from measurekit.pieces.weight import Weight, total_of
from measurekit.sets import Window

if TYPE_CHECKING:
    from measurekit.measures.measure import Measure

JOINT_CONSTRUCTORS: list[Callable[[Pieces, str, dict[str, Shape]], Measure]] = []
"""Filled by `joint`, which lies in a higher layer. It takes the pieces, a text and each name's shape."""


class ChartMaps(Depths):
    def _mass_of(self, event: Event | None) -> tuple[Weight, Shape]:
        is_charted = all(isinstance(each, Charted | Product) and each.is_plain for each in self.pieces)
        if callable(event) and self.pieces and is_charted:
            return mass_of_event(self.pieces, UserFunction(event)), ()
        try:
            return super()._mass_of(event)
        except UnsupportedError:
            if not callable(event) or self._is_traced or self.event_shape or not is_on_line(self.pieces):
                raise
            # A map folds a heavy tail onto one period, where a set would need endless intervals.
            holds = UserFunction(event)(x := Variable("x"))
            if shape_of(holds) or not is_traced(holds) or period_of(holds, x) is None:
                raise
        parts = image(self.pieces, np.where(holds, 1.0, 0.0), x)
        return total_of(part.between(Window(1.0, 1.0)) for part in parts), self.batch_shape

    def _mapped_through_charts(self, function: UserFunction, text: str) -> Measure:
        from measurekit.measures.batches import stacked
        from measurekit.measures.measure import Measure

        if self._is_traced:
            raise UnsupportedError(
                "A map from or to vectors needs known parameters. Make the vector a member of the Joint, and "
                "its image a derived quantity."
            )
        members = self._members(self.batch_shape) if self.batch_shape else [self.pieces]
        images = [mapped(pieces, function) for pieces in members]
        pieces, shape = images[0]
        if isinstance(shape, dict):
            if self.batch_shape:
                raise TypeError("A Joint cannot be a batch. Map one member, or the batch's product().")
            return JOINT_CONSTRUCTORS[0](pieces, text, shape)
        first = Measure(pieces, text, (), shape)
        if not self.batch_shape:
            return first
        return stacked([each.pieces for each in images], self.batch_shape, first, text)
