"""Name the law of a count, or of a vector of counts, from the kernel that elimination leaves."""

import numpy as np
from scipy import special

from measurekit.analysis import monomials as m
from measurekit.analysis.kernel import in_gammas
from measurekit.analysis.solve import affine_in
from measurekit.charts.chart import Chart
from measurekit.charts.elimination import hangs_on_simulation, reduced
from measurekit.charts.parts import components
from measurekit.charts.solution import mass
from measurekit.expr import Expr, Value, Variable, elements, is_traced
from measurekit.pieces.piece import Piece
from measurekit.pieces.recognition import NAMED, recognise_count


def count_law(chart: Chart, value: Value) -> list[Piece] | None:
    """Pieces that are the law of `value` up to a constant, where it has a name."""
    variables = chart.own(value) if is_traced(value) else []
    if not variables or not all(each.integer for each in variables) or hangs_on_simulation(chart, value):
        return None
    constant, every = components(reduced(chart, frozenset(variables)).chart)
    parts = [part for part in every if not set(part.variables).isdisjoint(variables)]
    if len(parts) > 1 or set(parts[0].variables) != set(variables):
        return None
    if value.shape:
        return _urn(chart, parts[0], value) if value.ndim == 1 else None
    line = affine_in(value, variables[0]) if len(variables) == 1 else None
    if line is None or parts[0].constraints or line[1] == 0:
        return None
    if len(parts[0].factors) == 1 and parts[0].factors[0].conditional:
        return None
    log_total = float((mass(chart) / constant).log) if len(every) == 1 and not mass(chart).error else np.nan
    law = recognise_count(parts[0].log_density, variables[0], log_total)
    return None if law is None else [law] if line == (0, 1) else law.moved(*line)


def _urn(chart: Chart, part: Chart, value: Value) -> list[Piece] | None:
    """Counts with a fixed sum, whose only statistics are `log(gamma(count + alpha) / count!)`."""
    laws = [each for factor in chart.factors if (each := factor.conditional) and each.point is value]
    if not laws or not set(laws[0].support).issuperset(part.constraints):
        return None
    counts = elements(value)
    size = m.tidy(sum(counts))
    if is_traced(size):
        return None

    def spelling(node: Expr) -> Value:
        other = in_gammas(node)
        return elements(node)[0] if other is node else other

    offsets: list[dict[float, float]] = [{1.0: 1.0} for _ in counts]
    for monomial, number in m.polynomial(part.log_density, spelling).items():
        if not monomial:
            continue
        node, power = monomial[0]
        if len(monomial) > 1 or power != 1 or isinstance(node, Variable):
            return None
        gaps = [m.tidy(node.args[0] - count) for count in counts]
        if not is_traced(m.tidy(node.args[0])):
            continue
        place = next((i for i, gap in enumerate(gaps) if not is_traced(gap)), None)
        if place is None or node is not special.gammaln(node.args[0]):
            return None
        offsets[place][gaps[place]] = offsets[place].get(gaps[place], 0.0) + number
    left = [[each for each in found.items() if each[1]] for found in offsets]
    if any(len(each) != 1 or each[0][1] != 1 or each[0][0] <= 0 for each in left):
        return None
    alpha = np.array([each[0][0] for each in left])
    return list(NAMED["urn"].from_parameters(float(size), alpha).pieces)
