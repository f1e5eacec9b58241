"""Laws of vectors with a structure: a family on a surface, and a product of independent entries."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from measurekit._threads import cached_property
from measurekit.charts.carriers import Carrier
from measurekit.charts.chart import Chart, Conditional, Factor
from measurekit.charts.charted import POINT, Charted
from measurekit.charts.comparisons import conjuncts
from measurekit.charts.gates import FEWEST_GATES, gated_chart
from measurekit.charts.scalars import scalar_charts
from measurekit.charts.settling import MOST_CHARTS, capped
from measurekit.errors import UndefinedError, UnsupportedError
from measurekit.expr import Value, is_traced, shape_of
from measurekit.pieces import density, moments, sampling
from measurekit.pieces import law as laws
from measurekit.pieces.atoms import Atoms, consolidated
from measurekit.pieces.cumulative import total
from measurekit.pieces.modes import mode
from measurekit.pieces.piece import LeafMap, Piece, Pieces, Shape, batch_part, batch_shape_of
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.user_function import UserFunction
from measurekit.pieces.weight import ONE, Weight
from measurekit.sets import Reals, Set, Surface
from measurekit.sets.flats import Space

_MOST_LISTED = 200_000
_MOST_ENTRIES = 500


def charts_of(pieces: Pieces, name: str, key: Any = POINT) -> list[Chart]:
    """Charts that add up to the pieces, with the point as the output `key`. `name` is for the variables."""
    if shape := batch_shape_of(pieces):
        pieces = [Product(ONE, tuple(pieces), shape)]
    charts = scalar_charts([each for each in pieces if not isinstance(each, Structured | Charted)], name, key)
    for piece in pieces:
        if isinstance(piece, Structured):
            charts += [chart.weighted(piece.weight) for chart in piece.charts(name, key)]
        elif isinstance(piece, Charted):
            chart = piece.chart.refreshed().weighted(piece.weight)
            charts.append(chart if piece.is_named else chart.with_outputs({key: chart.outputs[POINT]}))
    return charts


def gated_charts_of(pieces: Pieces, name: str, fewest: int = FEWEST_GATES) -> list[Chart]:
    """`charts_of`, with gates for the numbers that are an atom or normal, if there are `fewest` of those."""
    if shape := batch_shape_of(pieces):
        pieces = [Product(ONE, tuple(pieces), shape)]
    if fewest <= 1 and (chart := gated_chart(pieces, name, name)):
        return [chart]
    charts = charts_of([each for each in pieces if not isinstance(each, Product)], name, name)
    for piece in pieces:
        if isinstance(piece, Product):
            charts += [chart.weighted(piece.weight) for chart in piece.charts(name, name, fewest)]
    return charts


def each_entry(shape: Shape) -> list[tuple[int, ...]]:
    """The indices of a product, for work whose cost grows with the square of their number."""
    if math.prod(shape) > _MOST_ENTRIES:
        raise UnsupportedError(
            f"This question is limited to products of {_MOST_ENTRIES} entries. Take the marginal of the "
            "entries that matter first, as in m[:3]."
        )
    if 0 in shape:
        raise UndefinedError("This batch has no members. Give its parameters at least one entry.")
    return list(np.ndindex(shape))


class Structured(Piece):
    """A piece that turns into charts for what it has no formula for."""

    def charts(self, name: str, key: Any) -> list[Chart]:
        """Without the piece's weight."""
        raise NotImplementedError

    @cached_property
    def charted(self) -> list[Piece]:
        if self.batch_shape:
            raise UnsupportedError("This needs one law of a vector at a time. Index the batch, as in m[0].")
        return [each for chart in self.charts("x", POINT) for each in Charted.of(chart, weight=self.weight)]

    @property
    def simpler(self) -> list[Piece]:
        """The same measure, in pieces that need no formulas."""
        return self.charted

    def listed(self) -> list[Piece]:
        return [part for piece in self.simpler for part in piece.listed()]

    def restricted(self, region: Set) -> list[Piece]:
        return [part for piece in self.simpler for part in piece.restricted(region)]

    def tilted(self, log_factor: UserFunction) -> list[Piece]:
        return [part for piece in self.simpler for part in piece.tilted(log_factor)]

    def moved(self, shift: Value, scale: Value) -> list[Piece]:
        return [part for piece in self.simpler for part in piece.moved(shift, scale)]

    def integrate(self, function: UserFunction) -> Value:
        if not self.batch_shape:
            return sum(piece.integrate(function) for piece in self.simpler)
        values = [
            self.at(self.batch_shape, index).integrate(function) for index in np.ndindex(self.batch_shape)
        ]
        return np.reshape(values, self.batch_shape + np.shape(values[0]))


@dataclass(frozen=True, eq=False)
class Block(Structured):
    """A law relative to the base measure of a surface. A law with `surface(*parameters)` moves its own."""

    law: Any
    parameters: tuple[Value, ...]
    surface: Surface

    @property
    def event_shape(self) -> Shape:
        return self.surface.event_shape

    @property
    def dimension(self) -> int:
        return self.surface.dimension

    def each(self, function: LeafMap) -> Self:
        parameters = tuple(map(function, self.parameters, getattr(self.law, "ranks", ())))
        changed = any(new is not old for new, old in zip(parameters, self.parameters, strict=True))
        surface = self.law.surface(*parameters) if changed and hasattr(self.law, "surface") else self.surface
        return replace(
            self,
            weight=self.weight.each(lambda part: function(part, 0)),
            parameters=parameters,
            surface=surface,
        )

    def unweighted_total(self) -> Weight:
        if laws.formula(self.law, "mean"):
            return ONE
        if self.law is laws.Flat:
            return Weight(1.0, self.surface.log_volume)
        return total(replace(self, weight=ONE).charted)

    def carrier(self) -> Set:
        return self.surface

    def _log_density(self, x: Value) -> Value:
        return 0.0 if self.law is laws.Flat else self.law.log_density(x, *self.parameters)

    def local(self, x: Value) -> tuple[Value, Value]:
        held = self.surface.holds(x) & (is_traced(self.weight.log) or self.weight.log > -np.inf)
        log = np.where(held, self._log_density(x) + self.weight.log, -np.inf)
        return np.where(held if self.dimension else log > -np.inf, float(self.dimension), np.inf), log

    @property
    def is_short(self) -> bool:
        """Whether it is few enough atoms to list."""
        return not self.dimension and self.is_plain and self.surface.log_volume <= math.log(_MOST_LISTED)

    @cached_property
    def simpler(self) -> list[Piece]:
        if not self.is_short:
            return self.charted
        points = self.surface.points()
        return Atoms.of(points, self.weight * Weight(1.0, self._log_density(points)), rank=points.ndim - 1)

    def charts(self, name: str, key: Any) -> list[Chart]:
        variables, point, conditions, is_simplex = self.surface.coordinates(name)
        support = tuple(part for condition in conditions for part in conjuncts(condition))
        law = (
            Conditional(variables, point, replace(self, weight=ONE), support)
            if variables and laws.formula(self.law, "mean")
            else None
        )
        factor = Factor(self._log_density(point), law)
        return [
            Chart(variables, (factor,), support, {key: point}, simplices=(variables,) if is_simplex else ())
        ]

    def moved(self, shift: Value, scale: Value) -> list[Piece]:
        exact = laws.formula(self.law, "affine")
        if exact is None or (law := exact(shift, scale, *self.parameters)) is None:
            return super().moved(shift, scale)
        return [each.weighted(self.weight) for each in law.pieces]

    def _exact(self, name: str, otherwise: Any) -> Value:
        exact = laws.formula(self.law, name)
        return exact(*self.parameters) if exact else otherwise(self.charted)

    def mean(self) -> Value:
        return self._exact("mean", moments.mean)

    def variance(self) -> Value:
        return self._exact("var", moments.variance)

    def covariance(self) -> Value:
        return self._exact("cov", moments.covariance)

    def mode(self) -> Any:
        return self._exact("mode", mode)

    def draw(self, rng: np.random.Generator, size: Shape) -> Any:
        exact = laws.formula(self.law, "sample")
        return exact(rng, size, *self.parameters) if exact else sampling.draw(self.charted, rng, size)


@dataclass(frozen=True, eq=False)
class Product(Structured):
    """Independent entries. `shape` is the end of the batch shape of `members`, which joins the event."""

    members: tuple[Piece, ...]
    shape: Shape

    @staticmethod
    def repeated(pieces: Pieces, count: int) -> Product:
        def with_axis(leaf: Value, rank: int) -> Value:
            return np.expand_dims(leaf, -1 - rank) if batch_part(leaf, rank) else leaf

        return Product(
            ONE, tuple(each.each(with_axis) if each.batch_shape else each for each in pieces), (count,)
        )

    @property
    def _inner_shape(self) -> Shape:
        return self.members[0].event_shape

    @property
    def event_shape(self) -> Shape:
        return self.shape + self._inner_shape

    @property
    def dimension(self) -> int | None:
        first, *others = {each.dimension for each in self.members}
        return None if others or first is None else first * math.prod(self.shape)

    def each(self, function: LeafMap) -> Self:
        members = tuple(
            each.each(lambda leaf, rank: function(leaf, rank + len(self.shape))) for each in self.members
        )
        return replace(self, weight=self.weight.each(lambda part: function(part, 0)), members=members)

    def summed(self, value: Value) -> Value:
        full = np.broadcast_to(value, np.broadcast_shapes(shape_of(value), self.shape))
        return np.sum(full, axis=tuple(range(-len(self.shape), 0)))

    def _log_product(self, logs: Value) -> Value:
        """A zero factor wins over an infinite one."""
        log = self.summed(logs)
        return log if is_traced(log) else np.where(np.isnan(log), -np.inf, log)[()]

    def unweighted_total(self) -> Weight:
        each = total(self.members)
        return Weight(1.0, self._log_product(each.log), each.error * math.prod(self.shape))

    def carrier(self) -> Set:
        lines = [each for each in self.members if isinstance(each, Stretch) and each.is_plain]
        if len(self.shape) == 1 and any(not each.has_gaps and each.carrier() == Reals for each in lines):
            return Space(self.shape[0])
        return Carrier(self, f"<a product of {math.prod(self.shape)} supports>")

    def local(self, x: Value) -> tuple[Value, Value]:
        dimensions, logs = density.local_in_slices(self.members, x)
        dimension = self.summed(dimensions)
        held = (dimension < np.inf) & (is_traced(self.weight.log) or self.weight.log > -np.inf)
        log = self._log_product(logs) + self.weight.log
        return np.where(held, dimension, np.inf), np.where(held, log, -np.inf)

    def member_at(self, index: tuple[int, ...]) -> tuple[Piece, ...]:
        return consolidated(
            [each.at(self.shape, index) if each.batch_shape else each for each in self.members]
        )

    def charts(self, name: str, key: Any, fewest_gates: float = math.inf) -> list[Chart]:
        indices = each_entry(self.shape)
        entries = [(self.member_at(index), f"{name}{list(index)}", index) for index in indices]
        gated = [gated_chart(*each) if len(entries) >= fewest_gates else None for each in entries]
        is_worthwhile = sum(map(bool, gated)) >= fewest_gates
        cases = [
            [chart] if chart and is_worthwhile else charts_of(*each)
            for chart, each in zip(gated, entries, strict=True)
        ]
        combinations = itertools.islice(itertools.product(*cases), MOST_CHARTS + 1)
        charts = []
        for chart in capped([math.prod(parts, start=Chart()) for parts in combinations]):
            point = np.reshape(np.stack([chart.outputs[index] for index in indices]), self.event_shape)
            charts.append(chart.with_outputs({key: point}))
        return charts

    def moved(self, shift: Value, scale: Value) -> list[Piece]:
        members, flat = list(self.members), np.False_ if is_traced(scale) else np.equal(scale, 0)
        if flat.any() and self._inner_shape:
            return super().moved(shift, scale)
        if flat.any():
            members = [each.weighted(ONE.where(~flat)) for each in members]
            members += Atoms.single(0.0, total(self.members).where(flat))
            scale = np.where(flat, 1.0, scale)
        return [replace(self, members=tuple(part for each in members for part in each.moved(shift, scale)))]

    def _filled(self, value: Value) -> Value:
        return np.broadcast_to(value, self.batch_shape + self.event_shape)

    def mean(self) -> Value:
        return self._filled(moments.mean(self.members))

    def variance(self) -> Value:
        return self._filled(moments.variance(self.members))

    def covariance(self) -> Value:
        return np.where(np.eye(self.shape[-1], dtype=bool), self.variance()[..., None], 0.0)

    def mode(self) -> Any:
        shape = self.shape if batch_shape_of(self.members) else (1,) * len(self.shape)
        modes = [mode(self.member_at(index)) for index in np.ndindex(shape)]
        return self._filled(np.reshape(modes, shape + self._inner_shape)).copy()

    def draw(self, rng: np.random.Generator, size: Shape) -> Any:
        return sampling.draw(self.members, rng, size + self.shape)
