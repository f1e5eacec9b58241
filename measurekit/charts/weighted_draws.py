"""The weighted draws behind every simulated answer about a chart."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np

from measurekit._threads import cached_property
from measurekit.analysis.ranges import bounds
from measurekit.charts import solution
from measurekit.charts.chart import Chart, in_range
from measurekit.charts.patterns import has_gated_block
from measurekit.charts.settling import settled
from measurekit.charts.ungating import solvable
from measurekit.engines.simulation.draws import Draws, Effort, gathered, unweighted
from measurekit.engines.simulation.engine import Simulation
from measurekit.engines.simulation.target import Points
from measurekit.errors import UndefinedError
from measurekit.expr import Value, Variable, is_traced
from measurekit.pieces.weight import SimulationError, Weight

_FEWEST = 10
_MORE = 8
_RAREST = 0.02
"""The least share of a parent's effective draws that is worth keeping by rejection."""


def _effort(chart: Chart) -> Effort:
    return chart.effort or Effort()


def _rejecting(chart: Chart) -> Origin | None:
    """The origin, if enough of the parent's draws fall in the chart to draw it by rejection."""
    origin = solution.origin_of(chart)
    return origin if origin and origin.inherited.ess >= _RAREST * draws_of(origin.parent).ess else None


def _completed(chart: Chart, rng: np.random.Generator, count: int, first: bool) -> Draws:
    """Weighted draws of the parts that are simulated, with exact draws of all the rest."""
    at: Points = {}
    logs, dependence = np.zeros(count), 1.0
    regions = solution.solved(chart)[1]
    simulated = [region for region, _ in regions if isinstance(region, Simulation)]
    weighted = simulated[0] if len(simulated) == 1 else None
    if weighted is not None:
        draws = weighted.sampler.draws if first else weighted.sampler.more(rng, count)
        logs, count, dependence = (
            draws.log_weights - weighted.sampler.draws.log_total,
            draws.count,
            draws.dependence,
        )
    for region, part in regions:
        at |= solution.outputs_at(part, draws.at if region is weighted else region.sample(len(logs), rng))
    return Draws(solution.with_eliminated(chart, at, rng, len(logs)), logs, count, dependence)


def more_draws(chart: Chart, rng: np.random.Generator, count: int) -> Draws:
    """Fresh draws, with weights on the scale of `draws_of`. A chart of conditional laws is run forwards."""
    if origin := _rejecting(chart):
        return origin.reweighted(more_draws(origin.parent, rng, count))
    return _completed(chart, rng, count, first=False)


def draws_of(chart: Chart) -> Draws:
    if "draws" not in chart.memory:
        if not np.isfinite(log := solution.mass(chart).log):
            raise UndefinedError(
                f"The mass is {np.exp(log):g}, so there are no averages or draws. Restrict the measure to a "
                "set of finite, positive mass."
            )
        effort, origin = _effort(chart), _rejecting(chart)
        rng = effort.generator(100 + (origin.depth if origin else 0))
        if origin:
            draws = gathered(functools.partial(more_draws, chart), rng, effort.ess, origin.inherited)
        else:
            draws = _completed(chart, rng, effort.ess, first=True)
        chart.memory["draws"] = draws
    return chart.memory["draws"]


def more_of(chart: Chart) -> Draws:
    """`draws_of`, and several times as many again."""
    if "more draws" not in chart.memory:
        draws, effort = draws_of(chart), _effort(chart)
        source = functools.partial(more_draws, chart)
        chart.memory["more draws"] = gathered(source, effort.generator(99), _MORE * effort.ess, draws)
    return chart.memory["more draws"]


@dataclass(frozen=True, eq=False)
class Origin:
    """A chart as `parent` times exp(log), so that the events of one measure share one set of draws."""

    parent: Chart
    log: Value
    renamed: dict[Variable, Variable]
    """The parent's variable behind each of the chart's."""

    @property
    def depth(self) -> int:
        return 1 + (origin.depth if (origin := solution.origin_of(self.parent)) else 0)

    def reweighted(self, draws: Draws) -> Draws:
        at = {new: draws.at[old] for new, old in self.renamed.items()}
        return Draws.of(at, draws.log_weights + draws.values(self.log), draws.count, draws.dependence)

    @cached_property
    def inherited(self) -> Draws:
        return self.reweighted(draws_of(self.parent))

    @cached_property
    def is_useful(self) -> bool:
        """Whether the parent's draws can tell the mass. A rarer event is simulated on its own."""
        if not np.isfinite(solution.mass(self.parent).log):
            return False
        return self.inherited.ess >= _FEWEST

    def mass(self) -> Weight:
        before, after = draws_of(self.parent), self.inherited
        share = np.exp(after.log_total - before.log_total)
        terms = before.shares * (np.exp(before.values(self.log)) / share - 1)
        error = max(float(np.sqrt(before.dependence * (terms @ terms))), 1 / before.ess)
        return solution.mass(self.parent) * Weight(float(share), 0.0, SimulationError(error))

    def sample(self, chart: Chart, rng: np.random.Generator, count: int) -> Points:
        return unweighted(functools.partial(more_draws, chart), draws_of(chart), rng, count)


def descendants(parent: Chart, tilted: Chart, log: Value) -> list[Chart]:
    """`settled(tilted)`, which is `parent` times exp(log), with each part told where it came from."""
    parts = _descendants(parent, tilted, log)
    if not has_gated_block(parent):
        return parts
    # What the parent's draws cannot tell is split by pattern, since gates are hard on a simulation.
    return [each for part in parts for each in ([part] if solution.origin_of(part) else solvable(part))]


def _descendants(parent: Chart, tilted: Chart, log: Value) -> list[Chart]:
    if len(parent.continuous) <= solution.MOST_BY_QUADRATURE or not _is_bounded(log, parent):
        return settled(tilted)
    parts = []
    for traced in settled(tilted.with_outputs(tilted.outputs | {each: each for each in parent.variables})):
        images = {each: traced.outputs[each] for each in parent.variables}
        own = log
        for old, new in images.items():
            for condition in [] if new is old else in_range(new, old) if is_traced(new) else [old == new]:
                own = np.where(condition, own, -np.inf)
        part = traced.with_outputs({name: traced.outputs[name] for name in tilted.outputs})
        part.memory["origin"] = Origin(
            parent, own, {new: old for old, new in images.items() if is_traced(new)}
        )
        parts.append(part)
    return parts


def _is_bounded(log: Value, parent: Chart) -> bool:
    """An unbounded factor may move the mass to where the parent has no draws."""
    is_own = is_traced(log) and log.variables <= set(parent.variables)
    return is_own and not is_traced(parent.weight.log) and bool(bounds(log)[1] < np.inf)
