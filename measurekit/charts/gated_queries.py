"""Laws, averages and masses on a chart with many gates. None leaves a question to the general routes."""

from measurekit.charts.chart import Chart
from measurekit.charts.patterns import by_patterns, has_gated_block
from measurekit.charts.simulated import simulated_average, simulated_marginal
from measurekit.charts.solution import mass
from measurekit.expr import Value, Variable
from measurekit.maps.image import image
from measurekit.pieces.piece import Piece


def gated_marginal(chart: Chart, value: Value) -> list[Piece] | None:
    if (pieces := by_patterns(chart, "law", value)) is None and has_gated_block(chart):
        if (way := by_patterns(chart, "through_one", value)) is None:
            return simulated_marginal(chart, value)
        x = Variable("value")
        pieces = image(way[0], way[1](x), x)
    return pieces and [each.weighted(mass(chart)) for each in pieces]


def gated_average(chart: Chart, value: Value) -> float | None:
    found = by_patterns(chart, "average", value)
    return simulated_average(chart, value) if found is None and has_gated_block(chart) else found
