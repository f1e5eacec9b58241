"""A marginal that answers a few questions as averages over the region that gave its chart a mass.

Following its density out to where floats end takes thousands of quadratures. One probability takes one, and
a table of its bulk about as much as two.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy import special

from measurekit._threads import cached_property
from measurekit.charts.chart import Chart
from measurekit.charts.marginal_table import LEAST_SHARE, MarginalTable
from measurekit.charts.over_line import law_given_the_rest
from measurekit.charts.solution import MOST_BY_QUADRATURE, dimension_of, origin_of, region_of, solved
from measurekit.charts.variable_laws import parts_with
from measurekit.engines.progress import quadrature
from measurekit.engines.region import Region
from measurekit.engines.steps import row_jumps
from measurekit.errors import MeasureError, NotConvergedError, UndefinedError
from measurekit.expr import Value, Variable, is_traced, substitute, variables_of
from measurekit.numerics.log_panels import interpolated
from measurekit.numerics.quadrature.panels import Floats
from measurekit.pieces.piece import Piece
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import Weight
from measurekit.sets import Window

_MOST_POINTS = 5
_LEAST_SHARE = 1e-12
_FARTHEST_LEVEL = np.log(1e-3)
_LEAST_KEPT = 1e-3
_PILOT = 2000
_MOST_STEPS = 8
_SETTLED = 1e-5  # in normal scores: Newton's step after one this small is below the quadrature's error


@dataclass(frozen=True, eq=False)
class Source:
    """`variable` is one of the region's, or has the law `given` at each of its points."""

    chart: Chart
    variable: Variable
    region: Region
    free: Chart
    given: Stretch | None
    law: Any
    is_dear: bool
    """Otherwise its density is cheap enough to follow for each question, and only its bulk is tabulated."""

    @staticmethod
    def of(chart: Chart, variable: Variable, law: Any) -> Source | None:
        given = law_given_the_rest(chart, variable)
        used = variables_of(*[leaf for leaf, _ in given.leaves]) if given else {variable}
        for region, free in () if origin_of(chart) else solved(chart)[1]:
            if used and used <= free.outputs.keys() and isinstance(region, Region):
                is_summed = len(free.variables) > len(free.continuous) > 1
                is_dear = len(free.variables) > 1 if given else is_summed or len(free.continuous) > 2
                return Source(chart, variable, region, free, given, law, is_dear)
        return None

    @cached_property
    def has_jumps(self) -> bool:
        return bool(row_jumps(self.free.log_density, self.variable))

    @cached_property
    def _keeping(self) -> Region | None:
        """A region that has the variable itself among its own."""
        if self.variable in set(self.region.variables):
            return self.region
        (part,) = parts_with(self.chart, [self.variable])
        region = region_of(part, keeps_density=True)[0] if dimension_of(part) <= MOST_BY_QUADRATURE else None
        return region if isinstance(region, Region) and self.variable in set(region.variables) else None

    @property
    def accuracy(self) -> float:
        return (self._keeping or self.region).accuracy

    @cached_property
    @quadrature
    def sliced_table(self) -> MarginalTable | None:
        try:
            slices = self._keeping and self._keeping.slices(self.variable)
            return MarginalTable.of_slices(slices, self.law.log_density, self.accuracy) if slices else None
        except MeasureError:
            return None

    @cached_property
    @quadrature
    def table(self) -> MarginalTable | None:
        """Without slices each of its points is a search of its own, which only a large request repays."""
        if self.sliced_table or self.has_jumps:
            return self.sliced_table
        ends = self.variable.lo, self.variable.hi
        try:
            return MarginalTable.of_draws(self.pilot, *ends, self.law.log_density, self.accuracy)
        except MeasureError:
            return None

    @cached_property
    def pilot(self) -> Floats:
        return self.law.exact_sample(np.random.default_rng(0), (_PILOT,))

    def average(self, value: Value) -> float:
        return self.region.average([substitute(value, self.free.outputs)])[0]

    def share(self, lo: float, hi: float) -> float:
        if self.given is None:
            return self.average((lo < self.variable) & (self.variable < hi))
        return self.average(np.exp(self.given.between(Window(lo, hi)).log - self.given.total.log))

    @cached_property
    def moments(self) -> tuple[float, float] | None:
        """The mean and the variance, unless two infinite tails may lie behind a conditional mean."""
        law = self.given
        if law is None:
            return None
        if law.formula("mean") and law.formula("var"):
            average, mean, spread = self.average, law.mean(), law.variance()
        elif dimension_of(part := parts_with(self.chart, [self.variable])[0]) <= MOST_BY_QUADRATURE:
            region, free = region_of(part)
            average, mean, spread = (
                (lambda value: region.average([value])[0]),
                free.outputs[self.variable],
                0.0,
            )
        else:
            return None
        try:
            centre = average(mean)
            variance = average(spread + (mean - centre) ** 2) if np.isfinite(centre) else np.inf
        except (NotConvergedError, UndefinedError):
            return None
        return (centre, variance) if variance < np.inf or self.variable.lo > -np.inf else None


def over_region(chart: Chart, value: Value, pieces: list[Piece]) -> list[Piece]:
    """The marginal `pieces` of `value`, with the quick routes where they apply."""
    if not (isinstance(value, Variable) and len(pieces) == 1 and type(piece := pieces[0]) is Stretch):
        return pieces
    if getattr(piece.law, "chart", None) is not chart:
        return pieces
    if (key := ("over region", value)) not in chart.memory:
        chart.memory[key] = Source.of(chart, value, piece.law)
    if (source := chart.memory[key]) is None:
        return pieces
    own = {each.name: getattr(piece, each.name) for each in fields(piece)}
    return [OverRegion(**own, first=piece.law, source=source)]


@dataclass(frozen=True, eq=False)
class OverRegion(Stretch):
    """While it keeps the law `first`, it answers from `source`."""

    first: Any = None
    source: Any = None

    def _is_first(self, *values: Value) -> bool:
        return self.source.is_dear and self.law is self.first and self.is_plain and not is_traced(*values)

    def _is_quick(self, *values: Value) -> bool:
        return self._is_first(*values) and np.broadcast(*values).size <= _MOST_POINTS

    def _table(self, *values: Value) -> MarginalTable | None:
        """Unless the request is small and there is a cheaper route."""
        if not self._is_first(*values):
            return None
        if not self._is_quick(*values):
            return self.source.table
        return self.source.sliced_table if self.source.given is None else None

    def law_density(self, u: Value) -> Value:
        if not self._is_first(u) or np.size(u) <= _MOST_POINTS:
            return super().law_density(u)
        x, table = np.ravel(u).astype(float), self.source.sliced_table
        logs = table.where_sure(x) if table else np.full(len(x), np.nan)
        is_far = np.isnan(logs) & (self.ends[0] < x) & (x < self.ends[1])
        # Where the table has vouched for the mass, no peak can hide between the nodes of a tail.
        if table and not self.source.has_jumps:
            for side in (is_far & (x < table.middle), is_far & (x >= table.middle)):
                if side.any():
                    logs[side] = interpolated(
                        super().law_density, *self.ends, x[side], self.source.accuracy / 8
                    )
        if (rest := np.isnan(logs)).any():
            logs[rest] = super().law_density(x[rest])
        return logs.reshape(np.shape(u))

    def _share_in_table(self) -> float:
        if (
            not (self.law is self.first and self.is_plain)
            or self.is_bent
            or (table := self.source.table) is None
        ):
            return 0.0
        return float(np.exp(table.profile.log_between(self.start, self.stop)))

    def in_bulk(self) -> Stretch:
        if self._share_in_table() < _LEAST_KEPT:
            return self
        own = {each.name: getattr(self, each.name) for each in fields(Stretch)}
        return Stretch(**own | {"law": self.source.table.law})

    def for_moments(self, gain: float = 1.0) -> Stretch:
        if (share := self._share_in_table()) < _LEAST_KEPT:
            return self
        is_light = self.source.table.tail_of_variance * gain < self.source.accuracy * share
        return self.in_bulk() if is_light and self.law.exact_var() < np.inf else self

    def _share(self, lo: float, hi: float) -> float:
        """NaN where the table must answer."""
        if not lo < hi:
            return 0.0
        try:
            share = self.source.share(
                lo if lo > self.ends[0] else -np.inf, hi if hi < self.ends[1] else np.inf
            )
        except NotConvergedError:
            return np.nan
        return min(share, 1.0) if share > _LEAST_SHARE else np.nan

    def law_mass(self, start: Value, stop: Value, cut: tuple[bool, bool] = (True, True)) -> Weight:
        if np.size(start) + np.size(stop) > 2 and (table := self._table(start, stop)):
            lo, hi = np.broadcast_arrays(start, stop)
            logs = np.minimum(table.profile.log_between(lo, hi) - table.profile.log_total, 0.0)
            # The table cannot give so little, and the few such windows are not worth following every tail.
            is_faint = (logs < np.log(LEAST_SHARE)) & (lo < hi)
            if is_faint.any():
                logs[is_faint] = self._beyond_table(lo[is_faint], hi[is_faint], cut).log
            return Weight(1.0, logs, self.source.accuracy / 2)
        return self._beyond_table(start, stop, cut)

    def _beyond_table(self, start: Value, stop: Value, cut: tuple[bool, bool]) -> Weight:
        if self._is_quick(start, stop):
            shares = np.vectorize(self._share, otypes=[float])(start, stop)
            if not np.isnan(shares).any():
                return Weight(1.0, np.log(shares)[()], self.source.region.error)
        return super().law_mass(start, stop, cut)

    def locate(self, log_below: Value, log_above: Value) -> Value:
        if not self._is_first(log_below, log_above) or any(self.cut):
            return super().locate(log_below, log_above)
        least = np.min(np.minimum(log_below, log_above), initial=0.0)
        if least >= np.log(LEAST_SHARE) and (table := self._table(log_below, log_above)):
            return table.profile.locate(*(each + table.profile.log_total for each in (log_below, log_above)))
        # Newton's method would be lost among jumps.
        if self._is_quick(log_below, log_above) and least > _FARTHEST_LEVEL and not self.source.has_jumps:
            starts = np.quantile(self.source.pilot, np.exp(log_below))
            found = np.vectorize(self._by_newton, otypes=[float])(starts, log_below, log_above)
            if not np.isnan(found).any():
                return found[()]
        return super().locate(log_below, log_above)

    def _by_newton(self, x: float, log_below: float, log_above: float) -> float:
        """In normal scores, a tail is nearly a straight line."""
        side, score = 1.0 if log_below < log_above else -1.0, special.ndtri_exp(min(log_below, log_above))
        last = None
        for _ in range(_MOST_STEPS):
            reached = special.ndtri(self._share(-np.inf, x) if side > 0 else self._share(x, np.inf))
            if last is None:
                slope = np.sqrt(2 * np.pi) * np.exp(self.law.log_density(x) + reached**2 / 2)
            else:
                slope = side * (reached - last[1]) / (x - last[0])
            last, x = (x, reached), x + side * (score - reached) / slope
            if not self.start < x < self.stop:
                break
            if abs(score - reached) < _SETTLED:
                return x
        return np.nan

    @property
    def _moments(self) -> tuple[float, float] | None:
        return self.source.moments if self._is_quick(0.0) and not (any(self.cut) or self.is_bent) else None

    def mean(self) -> Value:
        return self.point(found[0]) if (found := self._moments) else super().mean()

    def variance(self) -> Value:
        return self.frame.step**2 * found[1] if (found := self._moments) else super().variance()
