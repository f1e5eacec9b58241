"""Averages over a chart, in as few dimensions as its structure allows."""

import functools

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.analysis.kernel import same, surely
from measurekit.charts.block_moments import mean_over_block
from measurekit.charts.cases import in_scalars
from measurekit.charts.chart import Chart
from measurekit.charts.comparisons import has_switches, resolved
from measurekit.charts.definedness import is_infinite_on_counts
from measurekit.charts.elimination import reduced
from measurekit.charts.gated_queries import gated_average
from measurekit.charts.gaussian import Gaussian
from measurekit.charts.marginals import (
    collapsed,
    dimension_with,
    is_out_of_reach,
    stepped,
    unit_law,
)
from measurekit.charts.separation import (
    independent_terms,
)
from measurekit.charts.simulated import infinite_mean, needs_simulation, simulated_average
from measurekit.charts.solution import (
    mass,
    region_of,
    solved,
)
from measurekit.charts.variable_laws import (
    law_of_variable,
    parts_with,
    with_mass,
)
from measurekit.errors import UndefinedError
from measurekit.expr import Value, Variable, derivative, is_traced, lift, substitute, variables_of, walk
from measurekit.expr import primitives as p
from measurekit.pieces import moments
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.user_function import UserFunction
from measurekit.pieces.weight import Weight, total_of

_MOST_DIMENSIONS = 3


def average(chart: Chart, value: Value) -> float:
    """The mean of a scalar `value` under the chart scaled to mass 1. NaN where it is inf - inf."""
    value = resolved(chart, value)
    if not is_traced(value):
        return float(value)
    if (gated := gated_average(chart, value)) is not None:
        return gated
    if (steps := stepped(chart, value)) is not None:
        return float(sum(piece.integrate(steps[1]) for piece in steps[0]))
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
    if len(variables) == 1 and is_out_of_reach(chart, variables[0]):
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


def _reduced_average(chart: Chart, value: Value) -> float | None:
    """Through the law of an inner quantity, for what is no polynomial of moments."""
    if not is_traced(value) or all(
        isinstance(node, Variable) and power > 0 and power.is_integer()
        for term in m.multiplied_through(value)
        for node, power in term
    ):
        return None
    if dimension_with(chart, value) <= 2:
        return None
    terms, parts = m.polynomial(value), parts_with(chart, chart.own(value))
    if len(terms) == 1 and len(parts) > 1 and (split := _by_independence(chart, parts, terms)) is not None:
        return split
    if (found := independent_terms(value, parts)) is not None and found[0] is p.ADD:
        return sum(average(chart, term) * (-1 if is_inverted else 1) for term, is_inverted in found[1])
    if (cases := collapsed(chart, value)) is not None:
        masses = [mass(case) for case, _ in cases]
        shares = [float((each / total_of(masses)).value) for each in masses]
        return sum(share * average(*case) for share, case in zip(shares, cases, strict=True) if share)
    if found is not None and found[0] is not p.MULTIPLY:
        return float(moments.mean(unit_law(chart, value)))
    return None


def _given_the_rest(chart: Chart, value: Value) -> Value | None:
    """The mean of `value` given what elimination leaves, where means and variances settle it."""
    asked = value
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
            # An ancestor's law costs less than that of what was asked about.
            return average(chart, value) if value is not asked and len(value.variables) == 1 else None
        mean, variance = law.mean(), law.variance()
        if not surely(np.abs(mean) < np.inf, variance < np.inf):
            # Bounded on one side, a linear value may be averaged in either order, poles of its mean and all.
            is_one_sided = any(is_traced(end) or np.isfinite(end) for end in (law.lo, law.hi))
            is_linear = same(curvature, 0.0) and not is_traced(slope)
            if is_one_sided and is_linear and _is_rational(mean):
                return average(chart, substitute(value, {point: mean}))
            return None
        # A conditional mean can exist where the overall one does not, as in a scale mixture that is Cauchy.
        spread = np.abs(m.tidy(substitute(slope, {point: mean}))) * variance**0.5
        if not surely(value >= 0) and not _is_integrable(chart, spread):
            return np.nan if same(curvature, 0.0) and same(law.lo, -np.inf) and same(law.hi, np.inf) else None
        value = substitute(value, {point: mean}) + (
            curvature / 2 * variance if not same(curvature, 0.0) else 0.0
        )
    return value


def _is_integrable(chart: Chart, value: Value) -> bool:
    """The entries of a vector often ask this of one spread."""
    key = "integrable", lift(value)
    if key not in chart.memory:
        chart.memory[key] = average(chart, value) < np.inf
    return chart.memory[key]


def _is_rational(value: Value) -> bool:
    """Such a value is finite but for its poles."""
    steps = p.ADD, p.SUBTRACT, p.MULTIPLY, p.DIVIDE
    return is_traced(value) and all(
        node.op in steps if node.args else node.variables or np.isfinite(node.attr).all()
        for node in walk(value)
    )


def _by_independence(chart: Chart, parts: list[Chart], terms: m.Polynomial) -> float | None:
    ((monomial, result),) = terms.items()
    groups = [[each for each in monomial if variables_of(each[0]) <= set(part.variables)] for part in parts]
    if sum(map(len, groups)) < len(monomial):
        return None
    for group in groups:
        result *= average(chart, m.product(group))
    return result
