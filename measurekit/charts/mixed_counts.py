"""A count with a named law given several other variables, such as the predictive of a count model.

Each of its masses is an integral over those variables, and so is each of its tails: no tail is summed.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from measurekit._threads import cached_property
from measurekit.charts.chart import Chart
from measurekit.charts.elimination import reduced
from measurekit.charts.parts import components
from measurekit.charts.solution import draw_variables, origin_of, region_of, solved
from measurekit.engines.choice import Engine
from measurekit.engines.region import Region
from measurekit.expr import Value, Variable, implicit, substitute, variables_of
from measurekit.pieces.cumulative import side_of
from measurekit.pieces.formula import Formula
from measurekit.pieces.run import Run
from measurekit.pieces.weight import Weight


@dataclass(frozen=True, eq=False)
class MixedCount(Formula):
    """`given` is the count's law at each point of `region`, whose variables `free` puts out."""

    chart: Chart
    given: Run
    region: Region
    free: Chart
    tails: dict[tuple[float, bool], float] = field(default_factory=dict)

    @staticmethod
    def run(chart: Chart, variable: Variable, log_mass: Value) -> Run | None:
        """`log_mass` is the normalised formula. None unless the region has more than one variable."""
        laws = (each.law for each in reduced(chart).conditionals if variable in set(each.variables))
        given = next(laws, None)
        if origin_of(chart) or not (isinstance(given, Run) and given.has_tails and given.formula("var")):
            return None
        used = variables_of(*[leaf for leaf, _ in given.leaves])
        for region, free in _regions(chart, used):
            is_own = used and used <= free.outputs.keys()
            if is_own and isinstance(region, Region) and len(free.continuous) > 1:
                formula = Formula.of(log_mass, variable)[0]
                law = MixedCount(formula.variable, (), formula.body, chart, given, region, free)
                return Run.of(law, (), variable.lo, variable.hi, Weight(error=region.error))
        return None

    def _average(self, value: Value) -> float:
        return self.region.average([substitute(value, self.free.outputs)])[0]

    def _log_tail(self, count: float, upper: bool) -> float:
        if np.isnan(count):
            return np.nan
        if not self.variable.lo <= count < self.variable.hi:
            return 0.0 if (count < self.variable.lo) == upper else -np.inf
        if (count, upper) not in self.tails:
            log = self.given.between(side_of(count, upper)).log - self.given.total.log
            self.tails[count, upper] = min(self.region.log_average(substitute(log, self.free.outputs)), 0.0)
        return self.tails[count, upper]

    def _log_tails(self, x: Value, upper: bool) -> Value:
        counts, places = np.unique(np.floor(x), return_inverse=True)
        return np.array([self._log_tail(each, upper) for each in counts.tolist()])[places].reshape(
            np.shape(x)
        )[()]

    def exact_logcdf(self, x: Value) -> Value:
        return implicit("logcdf", functools.partial(self._log_tails, upper=False), x)

    def exact_logsf(self, x: Value) -> Value:
        return implicit("logsf", functools.partial(self._log_tails, upper=True), x)

    @cached_property
    def _mean(self) -> float:
        return self._average(self.given.mean())

    def exact_mean(self) -> float:
        return self._mean

    def exact_var(self) -> float:
        if self._mean == np.inf:
            return np.inf
        return self._average(self.given.variance() + (self.given.mean() - self._mean) ** 2)

    def exact_sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> np.ndarray:
        return draw_variables(self.chart, rng, int(np.prod(size)))[self.variable].reshape(size)


def _regions(chart: Chart, used: frozenset[Variable]) -> Iterator[tuple[Engine, Chart]]:
    """Those that the mass needs. Then one for all of `used`, which in a prior have laws of their own."""
    yield from solved(chart)[1]
    if used and used <= set(chart.variables):
        parts = components(reduced(chart, used).chart)[1]
        yield region_of(
            functools.reduce(Chart.__mul__, [each for each in parts if used & set(each.variables)])
        )
