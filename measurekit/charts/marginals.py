"""The law of one number that a chart puts out, and averages over a chart."""

import functools
import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.analysis.kernel import same, surely
from measurekit.analysis.probing import inside
from measurekit.analysis.ranges import bounds
from measurekit.analysis.solve import affine_in
from measurekit.charts.chart import Chart
from measurekit.charts.comparisons import has_switches, resolved
from measurekit.charts.elimination import independent_law, known_law, reduced
from measurekit.charts.pinning import pinned, smooth_parts
from measurekit.charts.settling import MOST_ENUMERATED, count_of, settled, values_of
from measurekit.charts.solution import components, draw_variables, evaluate, mass, region_of, solved
from measurekit.engines.region import log_integral, outer_landmarks
from measurekit.errors import UndefinedError, UnsupportedError
from measurekit.expr import Value, Variable, derivative, implicit, is_traced, substitute, variables_of
from measurekit.expr import primitives as p
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.cumulative import total
from measurekit.pieces.formula import Formula
from measurekit.pieces.piece import Piece
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.user_function import UserFunction
from measurekit.pieces.weight import Weight
from measurekit.sets.matching import EPSILON

_MOST_DIMENSIONS = 3
_HORIZON = 1e100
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


def marginal(chart: Chart, value: Value) -> list[Piece]:
    """The pieces of the law of a scalar `value`."""
    if not is_traced(value):
        return Atoms.single(value, mass(chart))
    whole = mass(chart)
    if whole.is_zero:
        return []
    variables = chart.own(value)
    line = affine_in(value, variables[0]) if len(variables) == 1 else None
    if line is not None and line[1] != 0:
        pieces = [moved for each in _of_variable(chart, variables[0]) for moved in _moved(each, *line)]
    elif all(each.integer for each in variables):
        pieces = _tabulated(chart, variables, value)
    else:
        return _through_change_of_variable(chart, value)
    return with_mass(pieces, whole)


def _moved(piece: Piece, shift: float, scale: float) -> list[Piece]:
    return [piece] if (shift, scale) == (0, 1) else piece.moved(shift, scale)


def with_mass(pieces: list[Piece], whole: Weight) -> list[Piece]:
    """Pieces that are right up to a constant, given their mass."""
    own = total(pieces)
    if whole.log == np.inf:
        raise UnsupportedError(
            "A marginal needs a finite mass, and this measure's is infinite. Restrict it to a bounded set "
            "first."
        )
    return [piece.weighted(Weight() / own).weighted(whole) for piece in pieces]


def _of_variable(chart: Chart, variable: Variable) -> list[Piece]:
    if (law := independent_law(chart, variable)) is not None:
        return [law]
    (part,) = parts_with(chart, [variable])
    if (
        len(part.variables) == 1
        and (law := known_law(list(part.factors), list(part.constraints))) is not None
    ):
        return [law]
    part = part.freed([variable, *[group[0] for group in part.simplices]])
    log = log_marginal(part, [variable])
    if variable.integer:
        if count_of(variable) <= MOST_ENUMERATED:
            return _tabulated(chart, [variable], variable)
        run = Run.of(*Formula.of(log, variable), variable.lo, variable.hi)
        return [replace(run, has_gaps=bool(part.constraints))]
    if len(part.variables) == 1:
        stretch = Stretch.of_density(log, variable, variable.lo, variable.hi)
        return [replace(stretch, has_gaps=bool(part.constraints))]
    is_polygon = len(part.variables) == 2 and all(_is_linear(each) for each in part.constraints)
    lo, hi = _extent(part, variable, log) if is_polygon and part.constraints else (variable.lo, variable.hi)
    log = implicit("marginal", _within_horizon, variable, log)
    formula, _ = Formula.of(log - _log_mass(chart, variable), variable)
    density = _Marginal(formula.variable, (), formula.body, chart)
    return [
        replace(
            Stretch.of(density, (), lo, hi, _BY_QUADRATURE),
            has_gaps=bool(part.constraints) and not is_polygon,
        )
    ]


@dataclass(frozen=True, eq=False)
class _Marginal(Formula):
    """A density that needs a quadrature at each point. Its moments and draws come quicker from the chart."""

    chart: Chart

    def exact_mean(self) -> float:
        try:
            return average(self.chart, self.variable)
        except UndefinedError:
            return np.nan

    def exact_var(self) -> float:
        mean = self.exact_mean()
        return average(self.chart, (self.variable - mean) ** 2) if np.isfinite(mean) else abs(mean)

    def exact_sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> np.ndarray:
        return draw_variables(self.chart, rng, math.prod(size))[self.variable].reshape(size)


def _within_horizon(x: Value, log: Value) -> Value:
    """Further out the inner variables overflow. NaN makes the engine extend the tail, not trust that."""
    return np.where(np.abs(x) < _HORIZON, log, np.nan)


def _log_mass(chart: Chart, variable: Variable) -> float:
    """Of the independent part that holds `variable`, from the whole chart's, which is known already."""
    constant, parts = components(_keeping(chart, [variable]))
    others = [mass(part).log for part in parts if variable not in set(part.variables)]
    return float(mass(chart).log - constant.log - sum(others))


def _extent(polygon: Chart, variable: Variable, log: Value) -> tuple[float, float]:
    others = [each for each in polygon.variables if each is not variable]
    corners = [
        x for x in outer_landmarks(polygon.constraints, others, variable) if variable.lo < x < variable.hi
    ]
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
    parts = [part.freed(group[0] for group in part.simplices) for part in parts_with(chart, variables)]
    log = evaluate([sum(log_marginal(part, variables) for part in parts), *variables], grid)[0]
    return grid, Weight(1.0, log, _BY_QUADRATURE.error if any(part.continuous for part in parts) else 0.0)


def _tabulated(chart: Chart, variables: list[Variable], value: Value) -> list[Piece]:
    grid, weight = grid_of(chart, variables)
    points = evaluate([value], grid)[0] * 1.0
    looked_up = isinstance(value, Variable) or not value.op.elementwise
    return Atoms.of(
        points,
        weight,
        0.0 if looked_up else np.where(points == np.rint(points), 0.0, 2 * EPSILON * np.abs(points)),
    )


def _through_change_of_variable(chart: Chart, value: Value) -> list[Piece]:
    pieces: list[Piece] = []
    for part in smooth_parts(chart.with_outputs({"value": value}), "value"):
        for each in settled(part):
            branch = each.outputs["value"]
            if not is_traced(branch):
                pieces += marginal(each, branch)
                continue
            lo, hi = bounds(branch)
            image = Variable("value", (), float(lo), float(hi))
            for changed in settled(pinned(each, "value", image) * Chart((image,))):
                pieces += marginal(changed, changed.outputs["value"])
    return pieces


def average(chart: Chart, value: Value) -> float:
    """The mean of a scalar `value` under the chart scaled to mass 1. NaN where it is inf - inf."""
    value = resolved(chart, value)
    if not is_traced(value):
        return float(value)
    if (inner := _given_the_rest(chart, value)) is not None:
        if not is_traced(inner):
            return float(inner)
        for region, free in solved(chart)[1]:
            if inner.variables <= free.outputs.keys() and free.continuous:
                return region.average([substitute(inner, free.outputs)])[0]
        if inner is not value:
            return average(reduced(chart).chart, inner)
    variables = chart.own(value)
    if len(variables) == 1:
        pieces = with_mass(_of_variable(chart, variables[0]), Weight())
        function = UserFunction(lambda x: substitute(value, {variables[0]: x}))
        return float(sum(piece.integrate(function) for piece in pieces))
    parts = parts_with(chart, variables)
    terms = m.polynomial(value)
    if len(parts) > 1 and len(terms) == 1 and (split := _by_independence(chart, parts, terms)) is not None:
        return split
    joined = functools.reduce(Chart.__mul__, parts)
    if len(joined.continuous) - len(joined.simplices) > _MOST_DIMENSIONS:
        terms = terms if len(terms) > 1 else m.multiplied_through(value)
        if len(terms) > 1:
            return float(sum(average(chart, m.product(*term)) for term in terms.items()))
    region, free = region_of(joined)
    return region.average([substitute(value, free.outputs)])[0]


def _given_the_rest(chart: Chart, value: Value) -> Value | None:
    """The mean of `value` given what elimination leaves, where means and variances settle it."""
    for variables, point, law, _, _ in reduced(chart).conditionals:
        if variables_of(value).isdisjoint(variables):
            continue
        if not (isinstance(law, Stretch) and law.formula("mean") and law.formula("var")) or has_switches(
            value
        ):
            return None
        slope = derivative(value, point)
        curvature = None if slope is None else derivative(slope, point)
        if curvature is None or point in variables_of(curvature) or value.op.boolean:
            return None
        mean, variance = law.mean(), law.variance()
        if not surely(np.abs(mean) < np.inf, variance < np.inf):
            return None
        # A conditional mean can exist where the overall one does not, as in a scale mixture that is Cauchy.
        spread = np.abs(substitute(slope, {point: mean})) * variance**0.5
        if not surely(value >= 0) and not average(chart, spread) < np.inf:
            return np.nan if same(curvature, 0.0) and same(law.lo, -np.inf) and same(law.hi, np.inf) else None
        value = substitute(value, {point: mean}) + (
            curvature / 2 * variance if not same(curvature, 0.0) else 0.0
        )
    return value


def _by_independence(chart: Chart, parts: list[Chart], terms: m.Polynomial) -> float | None:
    ((monomial, result),) = terms.items()
    groups = [[each for each in monomial if variables_of(each[0]) <= set(part.variables)] for part in parts]
    if sum(map(len, groups)) < len(monomial):
        return None
    for group in groups:
        result *= average(chart, m.product(group))
    return result
