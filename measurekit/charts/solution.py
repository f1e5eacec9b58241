"""The mass of a chart, draws from it, and whether it has any mass at all."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from measurekit.analysis.probing import PROBES, ordered, probes
from measurekit.charts.chart import Chart, Conditional
from measurekit.charts.effects import hierarchy_of
from measurekit.charts.elimination import Reduction, reduced
from measurekit.charts.known_laws import known_law
from measurekit.charts.listings import has_block, listing_of
from measurekit.charts.odds import in_odds
from measurekit.charts.parts import MOST_BY_QUADRATURE, components, dimension_of
from measurekit.charts.settling import count_of, settled
from measurekit.engines.choice import Engine, Problem, engine_for
from measurekit.engines.simulation.engine import Simulation
from measurekit.engines.simulation.target import Points
from measurekit.expr import Program, Value, Variable, elements, is_traced, substitute, variables_of
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import ONE, SimulationError, Weight, total_of
from measurekit.sets.matching import EPSILON

_QUICK_PROBES = 16


def region_of(part: Chart, keeps_density: bool = False) -> tuple[Engine, Chart]:
    """The engine for one independent part, and the part with all its variables free.

    Unless it `keeps_density`, the free variables may be others, which are easier to integrate over.
    """
    free = part.with_outputs({each: each for each in part.variables})
    if not keeps_density and dimension_of(part) <= MOST_BY_QUADRATURE:
        free = in_odds(free)
    free = free.freed(group[0] for group in free.simplices)
    problem = Problem(
        free.log_density, free.variables, free.constraints, part.effort, lambda: hierarchy_of(free)
    )
    return engine_for(problem), free


def solved(chart: Chart) -> tuple[Weight, list[tuple[Engine, Chart]]]:
    """What elimination leaves: a constant, and an engine for each independent part."""
    if chart.is_point:
        return chart.weight, []
    if "solved" not in chart.memory and has_block((reduction := reduced(chart)).conditionals):
        rest = reduction.chart.with_outputs({each: each for each in reduction.chart.variables})
        if listing := listing_of(reduction):
            chart.memory["solved"] = rest.weight, [(listing, rest)]
    if "solved" not in chart.memory:
        constant, parts = components(reduced(chart).chart)
        chart.memory["solved"] = constant, [region_of(part) for part in parts]
    return chart.memory["solved"]


def origin_of(chart: Chart) -> Any:
    """The `Origin` whose draws a chart reuses, if either it or its parent has to be simulated."""
    origin = chart.memory.get("origin")
    if origin is None or not (_is_simulated(origin.parent) or _has_simulation(chart)):
        return None
    return origin if origin.is_useful else None


def _has_simulation(chart: Chart) -> bool:
    return any(isinstance(region, Simulation) for region, _ in solved(chart)[1])


def _is_simulated(chart: Chart) -> bool:
    return bool(origin_of(chart)) or _has_simulation(chart)


def region_mass(region: Engine, part: Chart) -> Weight:
    if isinstance(region, Simulation):
        return Weight(1.0, region.log_total, SimulationError(region.error))
    is_sum = all(count_of(each) < np.inf for each in part.variables)
    finite = np.isfinite(region.log_total)
    return Weight(1.0, region.log_total, max(region.error, EPSILON) if finite and not is_sum else 0.0)


def mass(chart: Chart) -> Weight:
    if "mass" not in chart.memory and (origin := origin_of(chart)):
        chart.memory["mass"] = origin.mass()
    if "mass" not in chart.memory:
        total, regions = solved(chart)
        for region, part in regions:
            total = total if total.is_zero else total * region_mass(region, part)
        if not (regions or chart.is_point) and _may_have_cancelled(reduced(chart), total):
            total = _mass_from_one_point(chart) or total
        chart.memory["mass"] = total
    return chart.memory["mass"]


def vanishes(chart: Chart) -> bool:
    """Whether the mass is 0. That of a simulated part never is, so none is run."""
    if "mass" in chart.memory or origin_of(chart) or not _has_simulation(chart):
        return mass(chart).is_zero
    constant, regions = solved(chart)
    exact = (region_mass(*each) for each in regions if not isinstance(each[0], Simulation))
    return constant.is_zero or any(each.is_zero for each in exact)


def _may_have_cancelled(reduction: Reduction, total: Weight) -> bool:
    laws = [each.law for each in reduction.conditionals]
    is_small = all(law.is_plain and abs(law.total.log) < 100 * max(1.0, abs(total.log)) for law in laws)
    return reduction.recognised and bool(np.isfinite(total.log)) and not is_small


def _mass_from_one_point(chart: Chart) -> Weight | None:
    """The density over the normalised density, at the centre: both in forms that keep their digits."""
    point: dict[Variable, Value] = {}
    log = 0.0
    for conditional in reversed(reduced(chart).conditionals):
        law = replace(conditional.law.substituted(point), weight=ONE)
        is_whole_family = isinstance(law, Stretch) and law.formula("mean") or law.event_shape
        if is_traced(conditional.scale) or not (is_whole_family and law.dimension):
            return None
        centre = law.mean()
        centre = centre if np.all(np.isfinite(centre)) else law.mode()
        log -= law.local(centre)[1]
        point |= _assigned(conditional, centre)
    log += sum(substitute(factor.log, point) for factor in chart.factors)
    return chart.weight * Weight(1.0, float(log)) if np.isfinite(log) else None


def _assigned(conditional: Conditional, value: Any) -> dict[Variable, Value]:
    shape = np.shape(conditional.point)
    entries = zip(elements(conditional.point), np.ndindex(shape), strict=True)
    return {
        entry: np.asarray(value)[(..., *index)] for entry, index in entries if isinstance(entry, Variable)
    }


def divergence(chart: Chart) -> str | None:
    """Where the mass is infinite."""
    return next((region.divergence for region, _ in solved(chart)[1] if region.divergence), None)


def has_mass(chart: Chart) -> bool:
    return any(
        interior_points(part, _QUICK_PROBES).count or not mass(part).is_zero for part in settled(chart)
    )


@dataclass(frozen=True)
class Sample:
    """Points of a chart, as an array for each variable."""

    at: dict[Variable, np.ndarray]
    count: int

    def points(self, most: int) -> list[dict[Variable, float]]:
        return [{each: values[i] for each, values in self.at.items()} for i in range(min(most, self.count))]


def interior_points(chart: Chart, tries: int = PROBES) -> Sample:
    """Those of some fixed probes at which the density is positive, moderate ones first."""
    at = probes(ordered(variables_of(chart.log_density, *chart.constraints, *chart.variables)), tries)
    for group in chart.simplices:
        whole = sum(at[share] for share in group)
        at |= {share: at[share] / whole for share in group}
    inside = functools.reduce(np.logical_and, chart.constraints, chart.log_density > -np.inf)
    held = evaluate([inside], at)[0]
    return Sample({each: values[held] for each, values in at.items()}, int(np.sum(held)))


def total_mass(charts: list[Chart]) -> Weight:
    return total_of(mass(chart) for chart in charts)


def draw_variables(chart: Chart, rng: np.random.Generator, count: int) -> dict[Variable, np.ndarray]:
    """What the engine is left with first, then each eliminated variable given those."""
    if origin := origin_of(chart):
        return origin.sample(chart, rng, count)
    draws: Points = {}
    for region, part in solved(chart)[1]:
        draws |= outputs_at(part, region.sample(count, rng))
    return with_eliminated(chart, draws, rng, count)


def outputs_at(part: Chart, at: Points) -> Points:
    """All the variables of a part, from the free ones."""
    variables: list[Any] = list(part.outputs)
    return dict(zip(variables, evaluate(list(part.outputs.values()), at), strict=True))


def with_eliminated(chart: Chart, draws: Points, rng: np.random.Generator, count: int) -> Points:
    for conditional in reversed(reduced(chart).conditionals):
        law = conditional.law.each(functools.partial(values_at, draws))
        value = law.draw(rng, (count,))
        if is_traced(conditional.scale):
            value = value * draws[conditional.scale][:, None]
        draws |= _assigned(conditional, value)
    return draws


def values_at(draws: dict[Variable, np.ndarray], leaf: Value, rank: int) -> Value:
    """For `Piece.each`: gives a traced piece a member for each draw."""
    return evaluate([leaf], draws)[0] if is_traced(leaf) else leaf


def evaluate(values: list[Value], at: dict[Variable, np.ndarray]) -> list[np.ndarray]:
    if len(values) == 1 and isinstance(values[0], Variable):
        return [np.array(at[values[0]], dtype=float)]
    variables = variables_of(*values)
    used = [each for each in at if each in variables] or list(at)[:1]
    return Program(values, used)(*[at[each] for each in used])


def mode_of(part: Chart) -> dict[Variable, Any]:
    """The highest point of one independent part."""
    if (law := known_law(list(part.factors), list(part.constraints))) is not None:
        return _assigned(part.factors[0].conditional, law.mode())  # type: ignore[arg-type]
    reduction = reduced(part)
    if not reduction.chart.variables and len(reduction.conditionals) == 1:
        return _assigned(reduction.conditionals[0], reduction.conditionals[0].law.mode())
    region, free = region_of(part, keeps_density=True)
    peak = region.mode()[0]
    return {variable: substitute(value, peak) for variable, value in free.outputs.items()}  # type: ignore[misc]
