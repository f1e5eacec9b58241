"""Quick routes for a batch: straight to a family's formulas, and a slice of the members at a time."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from measurekit.expr import Value, as_value, shape_of
from measurekit.measures.arguments import broadcast, read_rng
from measurekit.measures.core import Event
from measurekit.measures.entropy import entropy
from measurekit.measures.probability import Probabilities, Seed
from measurekit.pieces import moments, sampling
from measurekit.pieces.direct import Direct, direct_of_batch
from measurekit.pieces.law import formula
from measurekit.pieces.piece import Pieces, Shape
from measurekit.pieces.slices import Slice, in_slices, is_large
from measurekit.sets import Interval, Set

Query = Callable[..., Any]

_FORMULAS: dict[Query, str] = {moments.mean: "mean", moments.variance: "var", entropy: "entropy"}


class BatchRoutes(Probabilities):
    def _direct_of_batch(self) -> Direct | None:
        return direct_of_batch(self.pieces)

    def _part(self, pieces: Pieces, batch_shape: Shape) -> BatchRoutes:
        part = BatchRoutes()
        part.__dict__.update(pieces=tuple(pieces), batch_shape=batch_shape, event_shape=self.event_shape)
        return part

    def _slice(self, part: Slice) -> BatchRoutes:
        return self._part(part.of_pieces(self.pieces), part.of_shape(self.batch_shape))

    def _on_batch(self, query: str, x: Any) -> Any:
        """A query at points or at levels."""
        general = getattr(Probabilities, query)
        direct = self._direct_of_batch()
        if x is None or direct is None and self._labels:
            return general(self, x)
        x = as_value(x, "p" if query in ("quantile", "isf") else "x", copy=False)
        rank = len(self.event_shape)
        if not isinstance(x, float | np.ndarray) or rank and shape_of(x)[-rank:] != self.event_shape:
            return general(self, x)
        shape = broadcast(shape_of(x)[: -rank or None], self.batch_shape, what="the points and the batch")
        if direct is not None and direct.answers(query):
            return self._directly(direct, lambda law, x: law.at_points(query, x), general, shape, x)
        return self._sliced(general, shape, x, rank=rank)

    def _prob_of_batch(self, S: Event) -> Any:
        if not isinstance(S, Set) or S.has_symbols:
            return Probabilities.prob(self, S)
        shape = broadcast(self.batch_shape, S.batch_shape, what="the measure and the set")
        if not (type(S) is Interval and all(isinstance(end, float | np.ndarray) for end in (S.lo, S.hi))):
            if S.cells is None:
                return Probabilities.prob(self, S)
            return self._sliced(lambda part: Probabilities.prob(part, S), shape)

        def general(part: Probabilities, lo: Value, hi: Value) -> Any:
            return Probabilities.prob(part, Interval(lo, hi, S.closed))

        if (direct := self._direct_of_batch()) is None:
            return self._sliced(general, shape, S.lo, S.hi)
        (window,) = S.windows()
        return self._directly(
            direct, lambda law, lo, hi: law.masses(window._replace(lo=lo, hi=hi)), general, shape, S.lo, S.hi
        )

    def _directly(self, direct: Direct, quick: Query, general: Query, shape: Shape, *args: Value) -> Any:
        """`quick(direct, *args)`, and `general(members, *args)` wherever that is not finite."""
        if is_large(shape):
            values = in_slices(lambda part: quick(direct.each(part.of), *map(part.of, args)), shape)
        else:
            values = quick(direct, *args)
        if values.shape != shape:
            values = np.broadcast_to(values, shape).copy()
        if not math.isfinite(np.add.reduce(values, None)):
            places = np.nonzero(~np.isfinite(values))
            pieces = [each.at(shape, places) if each.batch_shape else each for each in self.pieces]
            chosen = [np.broadcast_to(each, shape)[places] if np.ndim(each) else each for each in args]
            values[places] = self._part(pieces, places[0].shape)._sliced(general, places[0].shape, *chosen)
        return values

    def _sliced(self, query: Query, shape: Shape, *args: Value, rank: int = 0) -> Any:
        """`query(self, *args)`, which has this shape. The last `rank` axes of `args` make one point."""
        if not is_large(shape, self.pieces):
            return query(self, *args)

        def of_slice(part: Slice) -> Any:
            return query(self._slice(part), *[part.of(each, rank) for each in args])

        return in_slices(of_slice, shape, self.pieces)

    def _of_members(self, query: Callable[[Pieces], Value], event_shape: Shape = ()) -> Value:
        if not self.batch_shape:
            return super()._of_members(query)
        direct = self._direct_of_batch()
        exact = direct and formula(direct.law, _FORMULAS[query])
        if direct and exact and (found := exact(*direct.parameters)) is not None:
            return found
        if not is_large(self.batch_shape, self.pieces):
            return super()._of_members(query)
        return in_slices(
            lambda part: query(self._slice(part)._law), self.batch_shape, self.pieces, event_shape
        )

    def _draws_of_batch(self, shape: Shape, rng: Seed) -> Any:
        seed = read_rng(rng).integers(1 << 63, size=2).tolist()

        def of_slice(part: Slice) -> Any:
            generator = np.random.Generator(np.random.SFC64([*seed, part.block.start]))
            return sampling.draw(self._slice(part)._law, generator, part.of_shape(shape))

        return self._delivered(in_slices(of_slice, shape, self.pieces, self.event_shape))
