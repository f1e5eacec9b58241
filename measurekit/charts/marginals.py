"""The law of one number that a chart puts out."""

import functools
import math
from collections.abc import Callable

import numpy as np

from measurekit.charts.by_events import by_events
from measurekit.charts.cases import in_scalars, tight_bounds
from measurekit.charts.chart import Chart
from measurekit.charts.combining import combined
from measurekit.charts.gated_queries import gated_marginal
from measurekit.charts.independent_laws import independent_law
from measurekit.charts.over_line import Mixture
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
from measurekit.charts.simulated import needs_simulation, simulated_marginal
from measurekit.charts.solution import (
    MOST_BY_QUADRATURE,
    mass,
    origin_of,
)
from measurekit.charts.variable_laws import (
    law_of_variable,
    parts_with,
    tabulated,
    with_mass,
)
from measurekit.errors import UnsupportedError
from measurekit.expr import Value, Variable, is_traced, substitute, variables_of
from measurekit.expr import primitives as p
from measurekit.maps.image import image
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.piece import Piece
from measurekit.pieces.quantiles import LEAST_SHARE, quantile
from measurekit.pieces.user_function import UserFunction
from measurekit.pieces.weight import Weight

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
    if len(variables) == 1 and is_out_of_reach(chart, variables[0]):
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
    if dimension_with(chart, value) > 2 and (cases := collapsed(chart, value)) is not None:
        return with_mass([piece for case in cases for piece in marginal(*case)], whole)
    if needs_simulation(chart, value):
        return simulated_marginal(chart, value)
    from measurekit.charts.averages import average

    return by_events(chart, value, _through_change_of_variable, average)


def exact_image(chart: Chart, value: Value) -> list[Piece] | None:
    return next((pieces for rule in EXACT_IMAGES if (pieces := rule(chart, value))), None)


def unit_law(chart: Chart, value: Value) -> list[Piece]:
    return with_mass(marginal(chart, value), Weight())


def is_out_of_reach(chart: Chart, variable: Variable) -> bool:
    if len(chart.continuous) <= MOST_BY_QUADRATURE:
        return False
    is_known = not origin_of(chart) and (Mixture.of(chart, variable) or independent_law(chart, variable))
    return not is_known and needs_simulation(chart, variable)


def dimension_with(chart: Chart, value: Value) -> int:
    return sum(len(part.continuous) - len(part.simplices) for part in parts_with(chart, chart.own(value)))


def _separated(chart: Chart, value: Value) -> list[Piece] | None:
    """The law of a function of one inner quantity, or of an operation on independent ones."""
    value = as_differences(value)
    whole = [each for each in bottlenecks(value) if variables_of(each[2]) <= {each[1]}]
    if whole and not (value.op is p.INDICATOR and dimension_with(chart, value) <= 2):
        inner, stand_in, outer = whole[-1]
        return image(unit_law(chart, inner), outer, stand_in)
    found = independent_terms(value, parts_with(chart, chart.own(value)))
    if found is None:
        return None
    return combined(found[0], [(unit_law(chart, term), is_inverted) for term, is_inverted in found[1]])


def collapsed(chart: Chart, value: Value) -> list[tuple[Chart, Value]] | None:
    """Cases of fewer variables, in which one stands for an inner quantity that is independent of the rest."""
    parts = parts_with(chart, chart.own(value))
    for inner, stand_in, outer in bottlenecks(regrouped(as_differences(value))):
        others = [part for part in parts if inner.variables.isdisjoint(part.variables)]
        if inner.op.boolean or inner.op is p.INDICATOR or not is_reducible(chart, inner):
            continue
        if variables_of(outer) <= {stand_in}.union(*[part.variables for part in others]):
            rest = functools.reduce(Chart.__mul__, others, Chart())
            cases = scalar_charts(unit_law(chart, inner), "value", stand_in)
            return [(rest * case, substitute(outer, {stand_in: case.outputs[stand_in]})) for case in cases]
    return None


def is_reducible(chart: Chart, value: Value) -> bool:
    if exact_image(chart, value):
        return True
    return independent_terms(value, parts_with(chart, chart.own(value))) is not None


def _of_event(chart: Chart, event: Value) -> list[Piece]:
    from measurekit.charts.event_masses import mass_where

    sides = {1.0: event, 0.0: np.logical_not(event)}
    masses = {point: mass_where(chart, side) for point, side in sides.items()}
    return [atom for point, weight in masses.items() for atom in Atoms.single(point, weight)]


def _in_bulk(chart: Chart, variables: list[Variable], value: Value) -> tuple[Chart, Value]:
    """With each count cut to the range outside which no float holds its mass."""
    narrow = {}
    for each in variables:
        law = unit_law(chart, each)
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


def stepped(chart: Chart, value: Value) -> tuple[list[Piece], UserFunction] | None:
    """The law of a sum or the like that `value` rounds, and `value` as a function of it.

    On a line all the steps can be found, and over a region they cannot.
    """
    if (found := stepped_inner(value)) is None or not -np.inf < mass(chart).log < np.inf:
        return None
    inner, stand_in, outer = found
    if not is_reducible(chart, inner):
        return None
    return unit_law(chart, inner), UserFunction(lambda x: substitute(outer, {stand_in: x}))
