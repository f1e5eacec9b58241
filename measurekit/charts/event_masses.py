"""The mass that a chart gives to an event."""

import numpy as np

from measurekit.charts.cases import in_scalars
from measurekit.charts.chart import Chart
from measurekit.charts.comparisons import resolved
from measurekit.charts.marginals import collapsed, dimension_with, is_reducible, stepped, unit_law
from measurekit.charts.patterns import by_patterns, has_gated_block
from measurekit.charts.separation import (
    as_differences,
)
from measurekit.charts.settling import settled
from measurekit.charts.solution import (
    mass,
    total_mass,
)
from measurekit.charts.weighted_draws import descendants
from measurekit.errors import NotConvergedError
from measurekit.expr import Value, is_traced, variables_of
from measurekit.expr import primitives as p
from measurekit.pieces import cumulative
from measurekit.pieces.user_function import log_of_indicator
from measurekit.pieces.weight import Weight, total_of


def mass_where(chart: Chart, event: Value) -> Weight:
    """The mass of an event, in as few dimensions as independence allows."""
    if (steps := stepped(chart, log_of_indicator(event))) is not None:
        return mass(chart) * total_of(part.total for piece in steps[0] for part in piece.tilted(steps[1]))
    if (share := by_patterns(chart, "share", event)) is not None:
        return mass(chart) * share
    if len(variables_of(event)) > 2 and not has_gated_block(chart):
        event = in_scalars(resolved(chart, event))
        is_large = is_traced(event) and dimension_with(chart, event) > 2 and mass(chart).log < np.inf
        if is_large and event.op is p.OR:
            # Where denying one alternative only narrows ranges, the other is asked on what is left.
            first, second = event.args
            rest = settled(chart.with_outputs({"event": first}).times(where=[np.logical_not(second)]))
            if all(len(each.constraints) <= len(chart.constraints) for each in rest):
                others = [mass_where(each, each.outputs["event"]) for each in rest]
                return total_of([mass_where(chart, second), *others])
        if is_large and (cases := collapsed(chart, event)):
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
    if not is_reducible(chart, difference):
        return None
    return cumulative.share(unit_law(chart, difference), 0.0, is_denied, left_limit=event.op is p.LESS)
