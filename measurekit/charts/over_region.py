"""A marginal that answers a few questions as averages over the region that gave its chart a mass.

Following its density out to where floats end takes thousands of quadratures. One probability takes one, and
a table of its bulk about as much as two.
"""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from measurekit._threads import cached_property
from measurekit.charts.chart import Chart
from measurekit.charts.dear_marginal import DearMarginal
from measurekit.charts.marginal_table import MarginalTable
from measurekit.charts.marginal_tails import Tail
from measurekit.charts.over_line import law_given_the_rest
from measurekit.charts.solution import MOST_BY_QUADRATURE, dimension_of, origin_of, region_of, solved
from measurekit.charts.variable_laws import parts_with
from measurekit.engines.progress import quadrature
from measurekit.engines.region import Region
from measurekit.engines.steps import row_jumps
from measurekit.errors import MeasureError, NotConvergedError, UndefinedError
from measurekit.expr import Value, Variable, is_traced, substitute, variables_of
from measurekit.numerics.log_panels import Loose
from measurekit.numerics.quadrature.panels import Floats
from measurekit.pieces.piece import Piece
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import ONE
from measurekit.sets import WHOLE_NUMBERS, Window

_PILOT = 2000
_MOST_SEARCHES = 12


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
    tails: dict[int, Tail | None] = field(default_factory=dict)
    given_up: list[int] = field(default_factory=list)
    """The number of searches that `prompt_table` declined, if it did."""
    quantiles: dict[tuple[float, float], float] = field(default_factory=dict)
    """Those that took quadratures of their own, by the logs of the masses below and above."""

    @staticmethod
    def of(chart: Chart, variable: Variable, law: Any) -> Source | None:
        given = law_given_the_rest(chart, variable)
        used = variables_of(*[leaf for leaf, _ in given.leaves]) if given else {variable}
        for region, free in () if origin_of(chart) else solved(chart)[1]:
            if used and used <= free.outputs.keys() and isinstance(region, Region):
                return Source(chart, variable, region, free, given, law, is_dear=len(free.variables) > 1)
        # Where the mass needed no quadrature, the variable's own part gives a region.
        if origin_of(chart) or not (own := _own_region(chart, variable)):
            return None
        return Source(chart, variable, *own, None, law, is_dear=len(own[1].variables) > 1)

    @cached_property
    def has_jumps(self) -> bool:
        return bool(row_jumps(self.free.log_density, self.variable))

    @cached_property
    def _keeping(self) -> Region | None:
        """A region that has the variable itself among its own."""
        if self.variable in set(self.region.variables):
            return self.region
        own = _own_region(self.chart, self.variable)
        return own[0] if own else None

    @property
    def error(self) -> float:
        return self.region.error

    @property
    def accuracy(self) -> float:
        return (self._keeping or self.region).accuracy

    def log_density(self, x: Floats, slack: Floats) -> Floats:
        """By a search at each point, and with no more digits than a table can use."""
        if self._keeping is None or self.has_jumps:
            return self.law.log_density(x)
        logs = np.empty(len(x))
        for each in np.unique(slack):
            own = slack == each
            logs[own] = self._keeping.log_marginal(self.variable, x[own], self.accuracy / 16 * each)
        return logs

    @quadrature
    def _from_slices(self, log_density: Loose) -> MarginalTable | None:
        try:
            slices = self._keeping and self._keeping.slices(self.variable)
            return MarginalTable.of_slices(slices, log_density, self.accuracy) if slices else None
        except MeasureError:
            return None

    @cached_property
    def prompt_table(self) -> MarginalTable | None:
        """Unless many slices in two variables fail, whose searches a small request would not repay."""

        def log_density(x: Floats, slack: Floats) -> Floats:
            if len(x) > _MOST_SEARCHES and dimension_of(self.free) > 2:
                self.given_up.append(len(x))
                raise NotConvergedError("Too many slices of the marginal density failed.")
            return self.log_density(x, slack)

        return self._from_slices(log_density)

    @cached_property
    def sliced_table(self) -> MarginalTable | None:
        return self.prompt_table or (self._from_slices(self.log_density) if self.given_up else None)

    @cached_property
    @quadrature
    def table(self) -> MarginalTable | None:
        """Without slices each of its points is a search of its own, which only a large request repays."""
        if self.sliced_table or self.has_jumps:
            return self.sliced_table
        ends = self.variable.lo, self.variable.hi
        try:
            return MarginalTable.of_draws(self.pilot, *ends, self.log_density, self.accuracy)
        except MeasureError:
            return None

    @cached_property
    def pilot(self) -> Floats:
        return self.law.exact_sample(np.random.default_rng(0), (_PILOT,))

    def average(self, value: Value) -> float:
        return self.region.average([substitute(value, self.free.outputs)])[0]

    def log_share(self, lo: float, hi: float) -> float:
        if self.given is not None:
            log = self.given.between(Window(lo, hi)).log - self.given.total.log
            return self.region.log_average(substitute(log, self.free.outputs))
        return self.region.log_probability(
            substitute((lo < self.variable) & (self.variable < hi), self.free.outputs)
        )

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


def _own_region(chart: Chart, variable: Variable) -> tuple[Region, Chart] | None:
    """Of the part that holds `variable`, which is not integrated out."""
    (part,) = parts_with(chart, [variable])
    if dimension_of(part) > MOST_BY_QUADRATURE:
        return None
    region, free = region_of(part, keeps_density=True)
    return (region, free) if isinstance(region, Region) and variable in set(region.variables) else None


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
    if source.given is not None and source.given.frame is WHOLE_NUMBERS:
        # Variables with one law given the rest, such as the effects of groups with no rows, share their work.
        source = chart.memory.setdefault(("alike", value.lo, value.hi, *_likeness(source.given)), source)
    own = {each.name: getattr(piece, each.name) for each in fields(piece)}
    return [DearMarginal(**own, first=piece.law, source=source)]


def _likeness(law: Stretch) -> tuple[Any, ...]:
    """Equal only for laws that are the same up to their weights."""
    leaves = [leaf for leaf, _ in replace(law, weight=ONE).leaves]
    values = [each if is_traced(each) else np.asarray(each, float).tobytes() for each in leaves]
    return type(law), law.law, law.cut, *values
