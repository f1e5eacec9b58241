"""The law of one of a chart's variables, and tables over its whole-number variables."""

import functools
import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from measurekit._threads import cached_property
from measurekit.analysis import monomials as m
from measurekit.analysis.kernel import is_foreign
from measurekit.analysis.probing import inside
from measurekit.charts.chart import Chart
from measurekit.charts.elimination import reduced
from measurekit.charts.independent_laws import independent_law
from measurekit.charts.known_laws import known_law
from measurekit.charts.mixed_counts import MixedCount
from measurekit.charts.odds import in_odds
from measurekit.charts.over_line import Mixture, OverLine, line_of
from measurekit.charts.settling import MOST_ENUMERATED, count_of, values_of
from measurekit.charts.simulated import needs_simulation
from measurekit.charts.slicing import cells_of, row_jumps
from measurekit.charts.solution import (
    components,
    draw_variables,
    evaluate,
    mass,
)
from measurekit.engines.region import log_integral, outer_landmarks
from measurekit.engines.summed import occupied
from measurekit.errors import UndefinedError, UnsupportedError
from measurekit.expr import Value, Variable, implicit, is_traced, substitute
from measurekit.expr import primitives as p
from measurekit.expr.structure import take
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.cumulative import total
from measurekit.pieces.formula import Formula
from measurekit.pieces.piece import Piece
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import Weight
from measurekit.sets.matching import EPSILON

_HORIZON = 1e100
_LEAST_RISE = 1e-3
_BY_QUADRATURE = Weight(error=1e-10)


def _keeping(chart: Chart, variables: list[Variable]) -> Chart:
    rest = reduced(chart).chart
    return rest if set(variables) <= set(rest.variables) else reduced(chart, frozenset(variables)).chart


def parts_with(chart: Chart, variables: list[Variable]) -> list[Chart]:
    """The independent parts that hold the variables, with all else integrated out that can be."""
    parts = components(_keeping(chart, variables))[1]
    return [part for part in parts if not set(part.variables).isdisjoint(variables)]


def log_marginal(part: Chart, kept: list[Variable]) -> Value:
    """The log-density of some variables of a chart, the others integrated out."""
    hidden = [each for each in part.variables if each not in set(kept)]
    if hidden:
        return log_integral(part.log_density, hidden, part.constraints)
    return np.where(functools.reduce(np.logical_and, part.constraints, True), part.log_density, -np.inf)[()]


def with_mass(pieces: list[Piece], whole: Weight) -> list[Piece]:
    """Pieces that are right up to a constant, given their mass."""
    own = total(pieces)
    if whole.log == np.inf:
        raise UnsupportedError(
            "A marginal needs a finite mass, and this measure's is infinite. Restrict it to a bounded set "
            "first."
        )
    return [piece.weighted(Weight() / own).weighted(whole) for piece in pieces]


def law_of_variable(chart: Chart, variable: Variable) -> list[Piece]:
    if (law := independent_law(chart, variable)) is not None:
        return [law]
    if mixture := Mixture.of(chart, variable):
        piece = Stretch.of(_Deferred(chart, variable, mixture), (), variable.lo, variable.hi, _BY_QUADRATURE)
        return [OverLine.sharing(piece, mixture)]
    return _by_elimination(chart, variable)


def _by_elimination(chart: Chart, variable: Variable) -> list[Piece]:
    if (cells := cells_of(chart, variable)) is not None:
        return [_over_cells(variable, *cells)]
    (part,) = parts_with(chart, [variable])
    if (
        len(part.variables) == 1
        and (law := known_law(list(part.factors), list(part.constraints))) is not None
        and not law.event_shape
    ):
        return [law]
    part = in_odds(part, {variable})
    part = part.freed([variable, *[group[0] for group in part.simplices]])
    if not variable.integer and len(part.variables) > 1:
        return [_by_quadrature(chart, part, variable, _log_mass(chart, variable))]
    log = log_marginal(part, [variable])
    if variable.integer:
        if count_of(variable) <= MOST_ENUMERATED:
            return tabulated(chart, [variable], variable)
        if len(part.variables) > 2 and (
            run := MixedCount.run(chart, variable, log - _log_mass(chart, variable))
        ):
            return [run]
        if len(part.variables) > 1 and any(variable in each.variables for each in part.constraints):
            # The comparisons mark where the mass is, which a scan of islands would miss.
            marks = occupied(part.log_density, part.variables, part.constraints, variable)
            log = implicit("marginal", _first, log, *[variable < each for each in marks])
        run = Run.of(*Formula.of(log, variable), variable.lo, variable.hi)
        return [replace(run, has_gaps=bool(part.constraints))]
    is_gathered = reduced(chart).recognised and variable in set(reduced(chart).chart.variables)
    terms = (m.polynomial(each.log) for each in reversed(part.factors))
    if is_gathered and any(is_foreign(each, variable) for each in terms):
        stretch = Stretch.of(*Formula.of(log, variable), variable.lo, variable.hi)
    else:
        stretch = Stretch.of_density(log, variable, variable.lo, variable.hi)
    if isinstance(stretch.law, Formula) and (line := line_of(chart, variable)) and line.formula.value is log:
        return [OverLine.sharing(stretch, line)]
    return [replace(stretch, has_gaps=bool(part.constraints))]


def _by_quadrature(chart: Chart, part: Chart, variable: Variable, log_mass: float) -> Stretch:
    """The normalised law of one of several variables of `part`, which has the mass exp(log_mass)."""
    log = log_marginal(part, [variable])
    is_polygon = len(part.variables) == 2 and all(_is_linear(each) for each in part.constraints)
    lo, hi = _extent(part, variable, log) if is_polygon and part.constraints else (variable.lo, variable.hi)
    log = substitute(log, {variable: implicit("near", _up_to_horizon, variable)})
    # The comparisons mark the density's kinks, for the quadrature of its cdf.
    kinks = [variable < x for x in _corners(part, variable) if lo < x < hi]
    kinks += [node.sum() for node in row_jumps(part.log_density, variable)]
    log = implicit("marginal", _within_horizon, variable, log, *kinks)
    formula, _ = Formula.of(log - log_mass, variable)
    density = _Marginal(formula.variable, (), formula.body, chart)
    stretch = Stretch.of(density, (), lo, hi, _BY_QUADRATURE)
    return replace(stretch, has_gaps=bool(part.constraints) and not is_polygon)


def _over_cells(variable: Variable, cell: Variable, edges: np.ndarray, untied: Chart) -> Stretch:
    """Its own density, times a step function that is worked out once for each cell."""
    parts = {each: part for part in components(untied)[1] for each in part.variables}
    grid, weight = grid_of(parts[cell], [cell])
    steps = np.full(edges.size, -np.inf)
    steps[grid[cell].astype(int)] = weight.log - np.max(weight.log)
    log = log_marginal(parts[variable], [variable]) + take(steps, np.sum(edges[1:] <= variable))
    stretch = Stretch.of(*Formula.of(log, variable), variable.lo, variable.hi, Weight(error=weight.error))
    return replace(stretch, has_gaps=bool(np.any(steps == -np.inf)))


class _FromChart:
    """The moments and draws of a variable's law, which come quicker from the chart than from its density."""

    chart: Chart
    variable: Variable

    def _average(self, value: Value) -> float:
        from measurekit.charts.averages import average

        return average(self.chart, value)

    def exact_mean(self) -> float:
        return self._mean

    @cached_property
    def _mean(self) -> float:
        try:
            return self._average(self.variable)
        except UndefinedError:
            return np.nan

    def exact_var(self) -> float:
        mean = self.exact_mean()
        return self._average((self.variable - mean) ** 2) if np.isfinite(mean) else abs(mean)

    def exact_sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> np.ndarray:
        return draw_variables(self.chart, rng, math.prod(size))[self.variable].reshape(size)


@dataclass(frozen=True, eq=False)
class _Marginal(Formula, _FromChart):
    """A density that needs a quadrature at each point."""

    chart: Chart

    def log_density(self, x: Value) -> Value:
        """On a pole the whole integrand is infinite, which the engines read as no mass."""
        logs = self.at(x)
        for end, side in () if is_traced(x) else ((self.variable.lo, 1), (self.variable.hi, -1)):
            if np.isfinite(end) and np.any(lost := (x == end) & (logs == -np.inf)):
                steps = abs(end) * np.array([1e-3, 1e-6, 1e-9]) if end else np.array([1e-30, 1e-60, 1e-90])
                logs = np.where(lost & _rises_for_ever(*self.at(end + side * steps)), np.inf, logs)[()]
        return logs


@dataclass(frozen=True, eq=False)
class _Deferred(_FromChart):
    """A density that is worked out only if it is asked for."""

    chart: Chart
    variable: Variable
    mixture: Mixture

    @cached_property
    def _piece(self) -> Stretch:
        if self.mixture.is_blunt or needs_simulation(self.chart, self.variable):
            return _by_quadrature(self.chart, self.mixture.joint, self.variable, self.mixture.line.log_total)
        (piece,) = with_mass(_by_elimination(self.chart, self.variable), Weight())
        assert isinstance(piece, Stretch)
        return piece

    def log_density(self, x: Value) -> Value:
        return self._piece.log_density(x)

    @cached_property
    def _moments(self) -> tuple[float, float] | None:
        return self.mixture.moments()

    def exact_mean(self) -> float:
        return self._moments[0] if self._moments else super().exact_mean()

    def exact_var(self) -> float:
        return self._moments[1] if self._moments else super().exact_var()


def _rises_for_ever(far: float, middle: float, near: float) -> bool:
    """From log-densities at distances in equal ratios. Towards a finite limit the gains die away."""
    first, second = -np.expm1(far - middle), np.expm1(near - middle)
    return bool(second > max(_LEAST_RISE, 0.9 * first))


def _within_horizon(x: Value, log: Value, *kinks: Value) -> Value:
    """Further out the inner variables overflow. NaN makes the engine extend the tail, not trust that."""
    return np.where((np.abs(x) < _HORIZON) | (log == -np.inf), log, np.nan)


def _first(log: Value, *marks: Value) -> Value:
    return log


def _up_to_horizon(x: Value) -> Value:
    return np.clip(x, -_HORIZON, _HORIZON)


def _log_mass(chart: Chart, variable: Variable) -> float:
    """Of the independent part that holds `variable`, from the whole chart's, which is known already."""
    constant, parts = components(_keeping(chart, [variable]))
    others = [mass(part).log for part in parts if variable not in set(part.variables)]
    return float(mass(chart).log - constant.log - sum(others))


def _corners(part: Chart, variable: Variable) -> list[float]:
    others = [each for each in part.continuous if each is not variable]
    if not part.constraints or len(others) < len(part.variables) - 1:
        return []
    return [x for x in outer_landmarks(part.constraints, others, variable) if variable.lo < x < variable.hi]


def _extent(polygon: Chart, variable: Variable, log: Value) -> tuple[float, float]:
    corners = _corners(polygon, variable)
    cells = list(itertools.pairwise([variable.lo, *corners, variable.hi]))
    held = [cell for cell in cells if substitute(log, {variable: inside(*cell)}) != -np.inf] or cells
    return float(held[0][0]), float(held[-1][1])


def _is_linear(condition: Value) -> bool:
    if condition.op not in (p.LESS, p.LESS_EQUAL):
        return False
    terms = m.polynomial(condition.args[0] - condition.args[1])
    return all(
        not term or len(term) == 1 and isinstance(term[0][0], Variable) and term[0][1] == 1 for term in terms
    )


def grid_of(chart: Chart, variables: list[Variable]) -> tuple[dict[Variable, np.ndarray], Weight]:
    """Every combination of values of whole-number variables, with masses that are right up to a constant."""
    if np.prod([count_of(each) for each in variables]) > MOST_ENUMERATED:
        raise UnsupportedError(
            f"A function of {variables} takes more than {MOST_ENUMERATED:,} values. Restrict them to a "
            "finite range."
        )
    columns = np.meshgrid(*map(values_of, variables), indexing="ij")
    grid = {each: column.ravel() for each, column in zip(variables, columns, strict=True)}
    parts = [in_odds(part) for part in parts_with(chart, variables)]
    parts = [part.freed(group[0] for group in part.simplices) for part in parts]
    log = evaluate([sum(log_marginal(part, variables) for part in parts), *variables], grid)[0]
    return grid, Weight(1.0, log, _BY_QUADRATURE.error if any(part.continuous for part in parts) else 0.0)


def tabulated(chart: Chart, variables: list[Variable], value: Value) -> list[Piece]:
    return atoms_on_grid(*grid_of(chart, variables), value)


def atoms_on_grid(grid: dict[Variable, np.ndarray], weight: Weight, value: Value) -> list[Piece]:
    points = evaluate([value], grid)[0] * 1.0
    looked_up = isinstance(value, Variable) or not value.op.elementwise
    return Atoms.of(
        points,
        weight,
        0.0 if looked_up else np.where(points == np.rint(points), 0.0, 2 * EPSILON * np.abs(points)),
    )
