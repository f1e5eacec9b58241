"""A variable that rows of data see only through comparisons, such as a threshold, as an index of cells.

Between two neighbouring rows the likelihood does not depend on it. So it is integrated within each cell
in closed form, and the cells are summed, where quadrature would have to find every jump at every point.
"""

from dataclasses import replace

import numpy as np

from measurekit.charts.chart import Chart, Factor
from measurekit.engines.steps import edges_from, has_windows, row_jumps
from measurekit.errors import UnsupportedError
from measurekit.expr import Expr, Value, Variable, rewrite, substitute, variables_of, walk
from measurekit.expr import primitives as p
from measurekit.expr.structure import TAKE, take

_FEWEST_CELLS, _MOST_CELLS = 8, 5000


def sliced(chart: Chart) -> Chart:
    """The same measure."""
    if len(chart.continuous) < 2:
        return chart
    compared = variables_of(*filter(_compares_rows, walk(chart.log_density)))
    for variable in chart.continuous:
        chart = variable in compared and _sliced_along(chart, variable) or chart
    return chart


def _compares_rows(node: Expr) -> bool:
    return node.op in (p.LESS, p.LESS_EQUAL) and bool(node.shape)


def _sliced_along(chart: Chart, variable: Variable) -> Chart | None:
    if not (jumps := row_jumps(chart.log_density, variable)):
        return None
    edges = edges_from(list(jumps.values()), variable)
    if edges.size > _MOST_CELLS and has_windows(jumps):
        raise UnsupportedError(
            f"The rows cut the range of {variable.name} into {edges.size - 1:,} cells, and the limit is "
            f"{_MOST_CELLS:,}. Narrow its prior, or round the data more coarsely."
        )
    if not _FEWEST_CELLS < edges.size <= _MOST_CELLS:
        return None
    cell = Variable(f"cell of {variable.name}", (), 0.0, edges.size - 2.0, integer=True)
    ends = np.clip(edges, edges[1] - 1 - abs(edges[1]), edges[-2] + 1 + abs(edges[-2]))
    middle = take(ends[:-1] / 2 + ends[1:] / 2, cell)

    def at_middle(node: Expr, args: list[Value]) -> Value:
        return substitute(node, {variable: middle}) if node in jumps else None

    factors = [each if each.conditional else Factor(rewrite(each.log, at_middle)) for each in chart.factors]
    users = [variables_of(each.log) for each in factors] + [each.variables for each in chart.constraints]
    if any(variable in used and used != {variable} for used in users):
        return None
    bounds = take(edges[:-1], cell) <= variable, variable <= take(edges[1:], cell)
    return replace(
        chart,
        variables=(*chart.variables, cell),
        factors=tuple(factors),
        constraints=chart.constraints + bounds,
    )


def cells_of(chart: Chart, variable: Variable) -> tuple[Variable, np.ndarray, Chart] | None:
    """If the variable was sliced and is tied to nothing since: its index, the lower edges, and the chart
    untied.
    """
    ties = [each for each in chart.constraints if variable in each.variables and len(each.variables) > 1]
    is_alone = all(
        variables_of(each.log) == {variable} for each in chart.factors if variable in variables_of(each.log)
    )
    if len(ties) != 2 or not is_alone or ties[0].args[1] is not variable or ties[1].args[0] is not variable:
        return None
    lower = ties[0].args[0]
    if lower.op is not TAKE or not getattr(cell := lower.args[1], "name", "").startswith("cell of"):
        return None
    rest = tuple(each for each in chart.constraints if not any(each is tie for tie in ties))
    return cell, lower.args[0].attr, replace(chart, constraints=rest)
