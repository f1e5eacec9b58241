"""Linear equations and inequalities between whole-number variables."""

from measurekit.analysis.monomials import polynomial, tidy
from measurekit.analysis.solve import affine_in
from measurekit.charts.chart import Chart, in_range
from measurekit.expr import Value, Variable, is_traced
from measurekit.expr import primitives as p


def solved_for_count(chart: Chart, value: Value, target: float) -> Chart | None:
    """Where a function of several whole numbers is `target`, if one of them follows from the others."""
    variables = chart.own(value)
    for variable in reversed(variables if len(variables) > 1 else []):
        line = affine_in(value, variable) if variable.integer else None
        if line is not None and not is_traced(line[1]) and line[1] != 0:
            index = tidy((target - line[0]) / line[1])
            if _is_whole(index):
                return chart.solved(variable, index).times(where=in_range(variable, index))
    return None


def closed(condition: Value) -> Value:
    """`a < b` between whole numbers as `a + 1 <= b`, which is a bound that elimination can take."""
    if condition.op is p.LESS and len(condition.variables) > 1 and not condition.shape:
        below, above = condition.args
        if all(each.integer for each in condition.variables) and _is_whole(above - below):
            return below + 1 <= above
    return condition


def _is_whole(value: Value) -> bool:
    return all(
        number.is_integer()
        and all(isinstance(node, Variable) and node.integer and power == 1 for node, power in monomial)
        for monomial, number in polynomial(value).items()
    )
