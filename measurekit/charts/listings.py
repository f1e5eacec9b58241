"""The engine for what a gated block leaves: its gates, and perhaps one continuous variable."""

from measurekit.charts.chart import Chart, Conditional
from measurekit.charts.elimination import Reduction
from measurekit.charts.gated_gaussian import GatedGaussian
from measurekit.charts.gates import MOST_GATES, every_pattern, is_binary
from measurekit.engines.listed import Listing
from measurekit.engines.listed_line import ListedLine
from measurekit.expr import variables_of


def has_block(conditionals: list[Conditional]) -> bool:
    return any(isinstance(each.law, GatedGaussian) for each in conditionals)


def listing_of(reduction: Reduction) -> Listing | None:
    if "listing" not in reduction.chart.memory:
        reduction.chart.memory["listing"] = _listing(reduction.chart, has_block(reduction.conditionals))
    return reduction.chart.memory["listing"]


def _listing(rest: Chart, follows_block: bool) -> Listing | None:
    gates = list(filter(is_binary, rest.variables))
    others = variables_of(rest.log_density, *rest.constraints, *rest.variables).difference(gates)
    if not 0 < len(gates) <= MOST_GATES or len(others) > follows_block or others != set(rest.continuous):
        return None
    if not others:
        return Listing(rest.log_density, every_pattern(gates), rest.constraints)
    line = ListedLine(rest.log_density, every_pattern(gates), rest.constraints, *others)
    return line if line.has_converged else None
