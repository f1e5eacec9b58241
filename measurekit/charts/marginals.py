"""The law of one number that a chart puts out, and averages over a chart."""

import functools
import math
from collections.abc import Callable

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.analysis.kernel import same, surely
from measurekit.charts.block_moments import mean_over_block
from measurekit.charts.by_events import by_events
from measurekit.charts.cases import in_scalars, tight_bounds
from measurekit.charts.chart import Chart
from measurekit.charts.combining import combined
from measurekit.charts.comparisons import has_switches, resolved
from measurekit.charts.definedness import is_infinite_on_counts
from measurekit.charts.elimination import independent_law, reduced
from measurekit.charts.gated_queries import gated_average, gated_marginal
from measurekit.charts.gaussian import Gaussian
from measurekit.charts.over_line import Mixture
from measurekit.charts.patterns import by_patterns, has_gated_block
from measurekit.charts.pinning import pinnings, smooth_parts
from measurekit.charts.scalars import scalar_charts
from measurekit.charts.separation import (
    as_differences,
    bottlenecks,
    independent_terms,
    regrouped,
    stepped_inner,
)
from measurekit.charts.settling import MOST_ENUMERATED, count_of, settled
from measurekit.charts.shares import share_image
from measurekit.charts.simulated import infinite_mean, needs_simulation, simulated_average, simulated_marginal
from measurekit.charts.solution import (
    MOST_BY_QUADRATURE,
    mass,
    origin_of,
    region_of,
    solved,
    total_mass,
)
from measurekit.charts.variable_laws import (
    grid_of,
    law_of_variable,
    log_marginal,
    parts_with,
    tabulated,
    with_mass,
)
from measurekit.charts.weighted_draws import descendants
from measurekit.errors import NotConvergedError, UndefinedError, UnsupportedError
from measurekit.expr import Value, Variable, derivative, is_traced, substitute, variables_of
from measurekit.expr import primitives as p
from measurekit.maps.image import image
from measurekit.pieces import cumulative, moments
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.piece import Piece
from measurekit.pieces.quantiles import LEAST_SHARE, quantile
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.user_function import UserFunction, log_of_indicator
from measurekit.pieces.weight import Weight, total_of

__all__ = [
    "EXACT_IMAGES",
    "average",
    "exact_image",
    "grid_of",
    "log_marginal",
    "marginal",
    "mass_where",
    "parts_with",
    "with_mass",
]

_MOST_DIMENSIONS = 3
_SHORT_TABLE = 100_000

EXACT_IMAGES: list[Callable[[Chart, Value], list[Piece] | None]] = [share_image]
"""A layer that knows the families adds to it. Each gives the named law of a value, where it sees one."""


def marginal(chart: Chart, value: Value) -> list[Piece]:
    """The pieces of the law of a scalar `value`."""
    if not is_traced(value):
        return Atoms.single(value, mass(chart))
    whole = mass(chart)
    if whole.is_zero:
        return []
    value = in_scalars(value)
    if (pieces := gated_marginal(chart, value)) is not None:
        return pieces
    variables = chart.own(value)
    is_entry = len(variables) == 1 and len(chart.continuous) > 2
    if is_entry and (pieces := exact_image(chart, value)) and not independent_law(chart, variables[0]):
        return with_mass(pieces, whole)
    if len(variables) == 1 and _is_out_of_reach(chart, variables[0]):
        return simulated_marginal(chart, value)
    if isinstance(value, Variable):
        return with_mass(law_of_variable(chart, value), whole)
    if not is_traced(value):
        return Atoms.single(value, whole)
    combinations = math.prod(count_of(each) for each in variables)
    if combinations <= _SHORT_TABLE:
        return with_mass(tabulated(chart, variables, value), whole)
    if len(variables) == 1:
        return with_mass(image(law_of_variable(chart, variables[0]), value, variables[0]), whole)
    if (pieces := exact_image(chart, value) or _separated(chart, value)) is not None:
        return with_mass(pieces, whole)
    if endless := [each for each in variables if each.integer and count_of(each) == np.inf]:
        return with_mass(marginal(*_in_bulk(chart, endless, value)), whole)
    if all(each.integer for each in variables):
        return with_mass(tabulated(chart, variables, value), whole)
    if value.op is p.INDICATOR or value.op.boolean:
        return _of_event(chart, value > 0 if value.op is p.INDICATOR else value)
    if _dimension(chart, value) > 2 and (cases := _collapsed(chart, value)) is not None:
        return with_mass([piece for case in cases for piece in marginal(*case)], whole)
    if needs_simulation(chart, value):
        return simulated_marginal(chart, value)
    return by_events(chart, value, _through_change_of_variable, average)


def exact_image(chart: Chart, value: Value) -> list[Piece] | None:
    return next((pieces for rule in EXACT_IMAGES if (pieces := rule(chart, value))), None)


def _law(chart: Chart, value: Value) -> list[Piece]:
    return with_mass(marginal(chart, value), Weight())


def _is_out_of_reach(chart: Chart, variable: Variable) -> bool:
    if len(chart.continuous) <= MOST_BY_QUADRATURE:
        return False
    is_known = not origin_of(chart) and (Mixture.of(chart, variable) or independent_law(chart, variable))
    return not is_known and needs_simulation(chart, variable)


def _dimension(chart: Chart, value: Value) -> int:
    return sum(len(part.continuous) - len(part.simplices) for part in parts_with(chart, chart.own(value)))


def _separated(chart: Chart, value: Value) -> list[Piece] | None:
    """The law of a function of one inner quantity, or of an operation on independent ones."""
    value = as_differences(value)
    whole = [each for each in bottlenecks(value) if variables_of(each[2]) <= {each[1]}]
    if whole and not (value.op is p.INDICATOR and _dimension(chart, value) <= 2):
        inner, stand_in, outer = whole[-1]
        return image(_law(chart, inner), outer, stand_in)
    found = independent_terms(value, parts_with(chart, chart.own(value)))
    if found is None:
        return None
    return combined(found[0], [(_law(chart, term), is_inverted) for term, is_inverted in found[1]])


def _collapsed(chart: Chart, value: Value) -> list[tuple[Chart, Value]] | None:
    """Cases of fewer variables, in which one stands for an inner quantity that is independent of the rest."""
    parts = parts_with(chart, chart.own(value))
    for inner, stand_in, outer in bottlenecks(regrouped(as_differences(value))):
        others = [part for part in parts if inner.variables.isdisjoint(part.variables)]
        if inner.op.boolean or inner.op is p.INDICATOR or not _is_reducible(chart, inner):
            continue
        if variables_of(outer) <= {stand_in}.union(*[part.variables for part in others]):
            rest = functools.reduce(Chart.__mul__, others, Chart())
            cases = scalar_charts(_law(chart, inner), "value", stand_in)
            return [(rest * case, substitute(outer, {stand_in: case.outputs[stand_in]})) for case in cases]
    return None


def _is_reducible(chart: Chart, value: Value) -> bool:
    if exact_image(chart, value):
        return True
    return independent_terms(value, parts_with(chart, chart.own(value))) is not None


def _of_event(chart: Chart, event: Value) -> list[Piece]:
    sides = {1.0: event, 0.0: np.logical_not(event)}
    masses = {point: mass_where(chart, side) for point, side in sides.items()}
    return [atom for point, weight in masses.items() for atom in Atoms.single(point, weight)]


def _in_bulk(chart: Chart, variables: list[Variable], value: Value) -> tuple[Chart, Value]:
    """With each count cut to the range outside which no float holds its mass."""
    narrow = {}
    for each in variables:
        law = _law(chart, each)
        ends = float(quantile(law, LEAST_SHARE)), float(quantile(law, LEAST_SHARE, upper=True))
        if not ends[1] - ends[0] < MOST_ENUMERATED:
            raise UnsupportedError(f"{each} has too long a tail to list. Restrict it to a finite range.")
        narrow[each] = Variable(each.name, (), *ends, integer=True)
    return chart.substituted(narrow), substitute(value, narrow)


def _through_change_of_variable(chart: Chart, value: Value) -> list[Piece]:
    pieces: list[Piece] = []
    for part in smooth_parts(chart.with_outputs({"value": value}), "value"):
        for each in settled(part):
            branch = each.outputs["value"]
            if all(variable.integer for variable in each.own(branch)) or len(branch.variables) == 1:
                pieces += marginal(each, branch)
                continue
            target = Variable("value", (), *tight_bounds(branch))
            roots = [root * Chart((target,)) for root in pinnings(each, "value", target)]
            changed = [case for root in roots for case in settled(root)]
            if len(changed) == 1:
                # The old variables give the mass with less work, and often in closed form.
                changed[0].memory["mass"] = mass(each)
            pieces += [piece for case in changed for piece in marginal(case, case.outputs["value"])]
    return pieces


def average(chart: Chart, value: Value) -> float:
    """The mean of a scalar `value` under the chart scaled to mass 1. NaN where it is inf - inf."""
    value = resolved(chart, value)
    if not is_traced(value):
        return float(value)
    if (gated := gated_average(chart, value)) is not None:
        return gated
    if (stepped := _stepped(chart, value)) is not None:
        return float(sum(piece.integrate(stepped[1]) for piece in stepped[0]))
    if len(value.variables) > 2 and (reduced_mean := _reduced_average(chart, in_scalars(value))) is not None:
        return reduced_mean
    if (inner := _given_the_rest(chart, value)) is not None:
        if not is_traced(inner):
            return float(inner)
        for region, free in solved(chart)[1]:
            if inner.variables <= free.outputs.keys() and free.continuous:
                return region.average([substitute(inner, free.outputs)])[0]
        if inner is not value:
            return average(reduced(chart).chart, inner)
    variables = chart.own(value)
    if len(variables) == 1 and _is_out_of_reach(chart, variables[0]):
        return simulated_average(chart, value)
    if len(variables) == 1:
        if (infinite := infinite_mean(chart, value)) is not None:
            return infinite
        pieces = with_mass(law_of_variable(chart, variables[0]), Weight())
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
    if joined.continuous and is_infinite_on_counts(chart, value):
        # The engines would take an infinite slice for overflow, and leave it out.
        if len(terms) > 1:
            return float(sum(average(chart, m.product(*term)) for term in terms.items()))
        raise UndefinedError(f"{value} is infinite at a count that has mass. Restrict the measure first.")
    if needs_simulation(chart, value):
        return simulated_average(chart, value)
    region, free = region_of(joined)
    return region.average([substitute(value, free.outputs)])[0]


def mass_where(chart: Chart, event: Value) -> Weight:
    """The mass of an event, in as few dimensions as independence allows."""
    if (stepped := _stepped(chart, log_of_indicator(event))) is not None:
        return mass(chart) * total_of(part.total for piece in stepped[0] for part in piece.tilted(stepped[1]))
    if (share := by_patterns(chart, "share", event)) is not None:
        return mass(chart) * share
    if len(variables_of(event)) > 2 and not has_gated_block(chart):
        event = in_scalars(resolved(chart, event))
        is_large = is_traced(event) and _dimension(chart, event) > 2 and mass(chart).log < np.inf
        if is_large and event.op is p.OR:
            # Where denying one alternative only narrows ranges, the other is asked on what is left.
            first, second = event.args
            rest = settled(chart.with_outputs({"event": first}).times(where=[np.logical_not(second)]))
            if all(len(each.constraints) <= len(chart.constraints) for each in rest):
                others = [mass_where(each, each.outputs["event"]) for each in rest]
                return total_of([mass_where(chart, second), *others])
        if is_large and (cases := _collapsed(chart, event)):
            whole = total_of(mass(case) for case, _ in cases)
            return mass(chart) * (total_of(mass_where(*case) for case in cases) / whole)
    try:
        return total_mass(descendants(chart, chart.times(where=[event]), log_of_indicator(event)))
    except NotConvergedError:
        if (share := _share_by_difference(chart, event)) is None:
            raise
        return mass(chart) * share


def _share_by_difference(chart: Chart, event: Value) -> Weight | None:
    """Of a comparison of independent terms. Their convolution keeps the digits where two poles meet."""
    if is_denied := is_traced(event) and event.op is p.NOT:
        event = event.args[0]
    if not (is_traced(event) and event.op in (p.LESS, p.LESS_EQUAL) and mass(chart).log < np.inf):
        return None
    difference = as_differences(in_scalars(event.args[0] - event.args[1]))
    if not _is_reducible(chart, difference):
        return None
    return cumulative.share(_law(chart, difference), 0.0, is_denied, left_limit=event.op is p.LESS)


def _stepped(chart: Chart, value: Value) -> tuple[list[Piece], UserFunction] | None:
    """The law of a sum or the like that `value` rounds, and `value` as a function of it.

    On a line all the steps can be found, and over a region they cannot.
    """
    if (found := stepped_inner(value)) is None or not -np.inf < mass(chart).log < np.inf:
        return None
    inner, stand_in, outer = found
    if not _is_reducible(chart, inner):
        return None
    return _law(chart, inner), UserFunction(lambda x: substitute(outer, {stand_in: x}))


def _reduced_average(chart: Chart, value: Value) -> float | None:
    """Through the law of an inner quantity, for what is no polynomial of moments."""
    if not is_traced(value) or all(
        isinstance(node, Variable) and power > 0 and power.is_integer()
        for term in m.multiplied_through(value)
        for node, power in term
    ):
        return None
    if _dimension(chart, value) <= 2:
        return None
    terms, parts = m.polynomial(value), parts_with(chart, chart.own(value))
    if len(terms) == 1 and len(parts) > 1 and (split := _by_independence(chart, parts, terms)) is not None:
        return split
    if (found := independent_terms(value, parts)) is not None and found[0] is p.ADD:
        return sum(average(chart, term) * (-1 if is_inverted else 1) for term, is_inverted in found[1])
    if (cases := _collapsed(chart, value)) is not None:
        masses = [mass(case) for case, _ in cases]
        shares = [float((each / total_of(masses)).value) for each in masses]
        return sum(share * average(*case) for share, case in zip(shares, cases, strict=True) if share)
    if found is not None and found[0] is not p.MULTIPLY:
        return float(moments.mean(_law(chart, value)))
    return None


def _given_the_rest(chart: Chart, value: Value) -> Value | None:
    """The mean of `value` given what elimination leaves, where means and variances settle it."""
    for variables, point, law, _, _ in reduced(chart).conditionals:
        if variables_of(value).isdisjoint(variables):
            continue
        if isinstance(law, Gaussian):
            if (value := mean_over_block(chart, law, variables, value, average)) is None:
                return None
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
        spread = np.abs(m.tidy(substitute(slope, {point: mean}))) * variance**0.5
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
