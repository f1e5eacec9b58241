"""A marginal that answers a few questions as averages over the region that gave its chart a mass.

Tabulating its density takes hundreds of quadratures, out to where floats end. One probability takes one.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy import special

from measurekit._threads import cached_property
from measurekit.charts.chart import Chart
from measurekit.charts.over_line import law_given_the_rest
from measurekit.charts.solution import MOST_BY_QUADRATURE, dimension_of, origin_of, region_of, solved
from measurekit.charts.variable_laws import parts_with
from measurekit.engines.region import Region
from measurekit.engines.steps import row_jumps
from measurekit.errors import NotConvergedError, UndefinedError
from measurekit.expr import Value, Variable, is_traced, substitute, variables_of
from measurekit.pieces.piece import Piece
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import Weight
from measurekit.sets import Window

_MOST_POINTS = 5
_LEAST_SHARE = 1e-12
_FARTHEST_LEVEL = np.log(1e-3)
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

    @staticmethod
    def of(chart: Chart, variable: Variable) -> Source | None:
        given = law_given_the_rest(chart, variable)
        used = variables_of(*[leaf for leaf, _ in given.leaves]) if given else {variable}
        for region, free in () if origin_of(chart) else solved(chart)[1]:
            if used and used <= free.outputs.keys() and isinstance(region, Region):
                is_summed = len(free.variables) > len(free.continuous) > 1
                is_dear = len(free.variables) > 1 if given else is_summed or len(free.continuous) > 2
                # Newton's method would be lost among the jumps, which the table knows.
                is_dear = is_dear and not row_jumps(free.log_density, variable)
                return Source(chart, variable, region, free, given) if is_dear else None
        return None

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
    if getattr(piece.law, "chart", None) is not chart or (source := Source.of(chart, value)) is None:
        return pieces
    own = {each.name: getattr(piece, each.name) for each in fields(piece)}
    return [OverRegion(**own, first=piece.law, source=source)]


@dataclass(frozen=True, eq=False)
class OverRegion(Stretch):
    """While it keeps the law `first`, it answers from `source`."""

    first: Any = None
    source: Any = None

    def _is_quick(self, *values: Value) -> bool:
        is_plain = self.law is self.first and self.is_plain and not is_traced(*values)
        return is_plain and np.broadcast(*values).size <= _MOST_POINTS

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
        if self._is_quick(start, stop):
            shares = np.vectorize(self._share, otypes=[float])(start, stop)
            if not np.isnan(shares).any():
                return Weight(1.0, np.log(shares)[()], self.source.region.error)
        return super().law_mass(start, stop, cut)

    def locate(self, log_below: Value, log_above: Value) -> Value:
        is_whole = self._is_quick(log_below, log_above) and not any(self.cut)
        if is_whole and np.all(np.minimum(log_below, log_above) > _FARTHEST_LEVEL):
            pilot = self.law.exact_sample(np.random.default_rng(0), (_PILOT,))
            starts = np.quantile(pilot, np.exp(log_below))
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
