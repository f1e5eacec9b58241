"""The law and the average of one number that a chart puts out, by simulation."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from measurekit.analysis.ranges import bounds
from measurekit.analysis.solve import affine_in
from measurekit.charts import solution
from measurekit.charts.chart import Chart
from measurekit.charts.comparisons import has_switches
from measurekit.charts.elimination import hangs_on_simulation, reduced
from measurekit.charts.patterns import by_patterns, has_gated_block
from measurekit.charts.weighted_draws import draws_of, more_of
from measurekit.engines.simulation import record
from measurekit.engines.simulation.draws import Draws
from measurekit.engines.simulation.engine import estimate, tails_of
from measurekit.engines.simulation.tails import Tails
from measurekit.errors import NotConvergedError
from measurekit.expr import Value, derivative, elements, is_traced, shape_of, substitute, variables_of, walk
from measurekit.expr import primitives as p
from measurekit.numerics.smooth_cdf import SmoothCdf
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.piece import Piece
from measurekit.pieces.smoothed import Smoothed
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.user_function import UserFunction
from measurekit.pieces.weight import SimulationError, Weight

_FEW_DRAWS = 8


def needs_simulation(chart: Chart, value: Value) -> bool:
    """Whether the law of `value` is tied to more continuous variables than quadrature takes."""
    variables = frozenset(chart.own(value))
    if not variables or len(chart.continuous) <= solution.MOST_BY_QUADRATURE:
        return False
    if solution.origin_of(chart):
        return True
    if by_patterns(chart, "average", value) is not None:
        return False
    if has_gated_block(chart) or hangs_on_simulation(chart, value):
        return True
    rest = reduced(chart).chart
    rest = rest if variables <= set(rest.variables) else reduced(chart, variables).chart
    parts = [part for part in solution.components(rest)[1] if not variables.isdisjoint(part.variables)]
    return sum(map(solution.dimension_of, parts)) > solution.MOST_BY_QUADRATURE


def simulated_estimate(chart: Chart, value: Value) -> tuple[float, float]:
    """`simulated_average`, and its standard error."""
    draws = draws_of(chart)
    if (given := _given_the_rest(chart, value)) is not None:
        tails, spelt = _tails(given[0], draws)
        with np.errstate(all="ignore"):
            infinite = tails.infinite_average(substitute(given[1], spelt))
        if infinite is not None and np.isinf(infinite):
            record.note()
            return infinite, 0.0
    tails, spelt = _tails(chart, draws)
    try:
        return estimate(draws, tails, value, spelt)
    except NotConvergedError:
        # A few draws stop deciding an average that exists once there are more of them.
        return estimate(more_of(chart), tails, value, spelt)


def infinite_mean(chart: Chart, value: Value) -> float | None:
    """inf or -inf, where a new observation's mean given the parameters outgrows their density.

    A marginal density cannot show that, since it may happen only far beyond the floats.
    """
    given = _given_the_rest(chart, value)
    if given is None or chart.simplices or not any(node.op is p.EXP for node in walk(given[1])):
        return None
    rest, mean = given
    at = solution.draw_variables(chart, np.random.default_rng(0), _FEW_DRAWS)
    draws = Draws.of({each: at[each] for each in rest.variables}, np.zeros(_FEW_DRAWS), _FEW_DRAWS)
    with np.errstate(all="ignore"):
        infinite = tails_of(rest.log_density, rest.constraints, draws).infinite_average(mean)
    return infinite if infinite is not None and np.isinf(infinite) else None


def _tails(chart: Chart, draws: Draws) -> tuple[Tails, dict[Any, Value]]:
    """With the chart's variables in terms of those that the tails follow."""
    if "tails" not in chart.memory:
        free = chart.freed(group[0] for group in chart.simplices)
        shares = chart.with_outputs({each: each for each in chart.variables})
        spelt = shares.freed(group[0] for group in chart.simplices).outputs
        own = replace(draws, at={each: draws.at[each] for each in free.variables})
        chart.memory["tails"] = tails_of(free.log_density, free.constraints, own), spelt
    return chart.memory["tails"]


def _given_the_rest(chart: Chart, value: Value) -> tuple[Chart, Value] | None:
    """For a new observation, the chart without it and its mean there.

    That mean may outgrow every power of the parameters, as a lognormal's does, and no box would show it.
    """
    used = variables_of(value)
    factor = next(
        (each for each in chart.factors if each.conditional and used == set(each.conditional.variables)), None
    )
    own = factor.conditional if factor else None
    if not (own and isinstance(own.law, Stretch) and own.law.formula("mean") and own.law.is_traced):
        return None
    rest = Chart(
        tuple(each for each in chart.variables if each is not own.point),
        tuple(each for each in chart.factors if each is not factor),
        chart.constraints,
        simplices=chart.simplices,
    ).times(own.law.total.log)
    if own.point in variables_of(rest.log_density, *rest.constraints) or used != {own.point}:
        return None
    if line := affine_in(value, own.point):
        return rest, line[0] + line[1] * own.law.mean()
    slope = None if has_switches(value) or not own.law.formula("var") else derivative(value, own.point)
    line = affine_in(slope, own.point) if is_traced(slope) else None
    # The variance's share of a square is enough to show that it diverges.
    return line and (rest, line[1] / 2 * own.law.variance())


def simulated_average(chart: Chart, value: Value) -> float:
    """The mean of a scalar `value` under the chart scaled to mass 1. NaN where it is inf - inf."""
    return simulated_estimate(chart, value)[0]


def simulated_marginal(chart: Chart, value: Value) -> list[Piece]:
    """The pieces of the law of a scalar `value`: atoms where it is flat, and a density elsewhere."""
    draws = draws_of(chart)
    record.note()
    whole = solution.mass(chart)
    whole = Weight(whole.factor, whole.exponent, SimulationError(max(whole.error, draws.ess**-0.5)))
    values, flat = draws.values(value), _is_flat(draws, value)
    pieces: list[Piece] = []
    if flat.any():
        points, owners = np.unique(values[flat], return_inverse=True)
        pieces += Atoms.of(points, whole * Weight(np.bincount(owners, draws.shares[flat])))
    if not flat.all():
        lo, hi = map(float, bounds(value))
        curve = SmoothCdf.fitted(values[~flat], draws.shares[~flat], lo, hi)
        if flat.any():
            share = Weight(float(draws.shares[~flat].sum()))
            pieces.append(Stretch.of(Smoothed(curve), (), lo, hi, whole * share))
        else:
            law = _Drawn(curve, chart, value)
            pieces.append(_DrawnStretch(whole, law, (), (lo, hi), lo, hi, lo=lo, hi=hi))
    return pieces


def _is_flat(draws: Draws, value: Value) -> np.ndarray:
    """Whether `value` stays as it is when the continuous variables move a little, draw by draw."""
    used = variables_of(value)
    if not has_switches(value) and not any(each.integer for each in used):
        return np.zeros(len(draws.shares), dtype=bool)
    values, flat = draws.values(value), np.ones(len(draws.shares), dtype=bool)
    for each in used:
        if not each.integer:
            column = draws.at[each]
            moved = replace(
                draws, at=draws.at | {each: column + 1e-7 * (np.median(column) - column) + 1e-15 * column}
            )
            flat &= moved.values(value) == values
    return flat


@dataclass(frozen=True, eq=False)
class _Drawn(Smoothed):
    """A smoothed law whose draws come from the chart itself."""

    chart: Chart
    value: Value

    def exact_sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> np.ndarray:
        at = solution.draw_variables(self.chart, rng, math.prod(size))
        return solution.evaluate([self.value], at)[0].reshape(size)


@dataclass(frozen=True, eq=False)
class _DrawnStretch(Stretch):
    """Averages come from the chart, which knows the tails that a smoothed law only guesses."""

    @property
    def _has_draws(self) -> bool:
        is_whole = isinstance(self.law, _Drawn) and self.is_plain and not self.total.is_zero
        return is_whole and self.unweighted_total().log > math.log(0.1)

    def _average(self, value: Value) -> float:
        law = self.law
        if not any(self.cut):
            return simulated_average(law.chart, value)
        inside = (self.start <= law.value) & (law.value <= self.stop)
        return simulated_average(law.chart, np.where(inside, value, 0.0)) / simulated_average(
            law.chart, inside
        )

    def integrate(self, function: UserFunction) -> Value:
        if not self._has_draws:
            return super().integrate(function)
        values = function(self.point(self.law.value))
        if not variables_of(values) <= set(self.law.chart.variables):
            return super().integrate(function)
        averages = np.reshape([self._average(each) for each in elements(values)], shape_of(values))
        return np.where(np.isinf(averages), averages, self.total.value * averages)[()]

    def mean(self) -> Value:
        return self._average(self.point(self.law.value)) if self._has_draws else super().mean()

    def variance(self) -> Value:
        if not self._has_draws:
            return super().variance()
        mean: Any = self.mean()
        return self._average((self.point(self.law.value) - mean) ** 2) if np.isfinite(mean) else abs(mean)
