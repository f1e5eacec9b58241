"""Numeric marginals, predictives and Jeffreys priors."""

from typing import Any

import numpy as np
import sympy as sp

from measurekit.charts.chart import Chart
from measurekit.charts.charted import POINT, Charted
from measurekit.charts.choices import choice_law
from measurekit.charts.elimination import reduced
from measurekit.charts.independent_laws import independent_law
from measurekit.charts.solution import origin_of
from measurekit.derivation import charts
from measurekit.derivation.formulas import amount, exponential, formula, names_for, spelt
from measurekit.derivation.steps import MOST_LISTED, Step, and_more, information_steps, joined
from measurekit.derivation.typesetting import EQUALS, FOLLOWS, GAP
from measurekit.expr import Value, Variable, is_traced
from measurekit.expr.structure import TAKE
from measurekit.measures.measure import Measure
from measurekit.pieces.weight import Weight

_LARGEST_MATRIX = 4


def _projection(chart: Chart, method: str) -> list[Step]:
    value, names = chart.outputs[POINT], charts.names_of(chart)
    if not is_traced(value):
        return [Step(["It is fixed at ", spelt(value, names), ", which makes an atom there."])]
    steps = [Step(["The joint density."], lines)] if (lines := charts.density(chart, names)) else []
    if steps and value.op is TAKE and isinstance(place := value.args[1], Variable):
        words = ["The joint density, where ", names[place], " numbers the values from 0."]
        steps = [Step(words, lines)]
    kept = chart.own(value)
    if not np.shape(value) and choice_law(chart, value) is not None:
        return [
            *steps,
            Step(["The chance of each value is linear in the parameters, so put in their means."]),
        ]
    if (
        origin_of(chart) is None
        and (law := independent_law(chart, value))
        and (name := charts.law_line(law, spelt(value, names), names))
    ):
        conditionals = reduced(chart).conditionals[:MOST_LISTED][::-1]
        factors = [line for each in conditionals if (line := charts.conditional_line(each, names))]
        if len(conditionals) > 1 or not isinstance(value, Variable):
            steps.append(Step(["Elimination finds these laws in it, each given those before it."], factors))
        words = [
            "Integrate out the rest, in closed form." if len(chart.variables) > 1 else "Its law is known."
        ]
        return [*steps, Step(words, [[spelt(value, names), FOLLOWS, *name]])]
    if np.shape(value):
        later = "Any other variables stay in the law, and are integrated out when a question is asked."
        return [*steps, Step(["Keep ", spelt(value, names), f". {later}"])]
    rest, conditionals, _ = reduced(chart, frozenset(kept))
    names = names_for(rest.variables) | names
    steps += charts.eliminations(chart, conditionals, names)
    if hidden := [each for each in rest.variables if each not in set(kept)]:
        how = {"closed form": "by a finite sum or a family's own formula", "monte carlo": "by simulation"}
        steps.append(
            Step(["Average over ", *charts.listed(hidden, names), f" {how.get(method, 'by quadrature')}."])
        )
    elif conditionals and (lines := charts.density(rest, names)):
        steps.append(Step(["This leaves the density of ", *charts.listed(kept, names), "."], lines))
    if not isinstance(value, Variable):
        steps.append(Step(["Take the law of ", spelt(value, names), "."]))
    return steps


def projection_steps(result: Measure, pieces: list[Charted]) -> list[Step]:
    """Each piece has the wanted quantity as its one output."""
    found = [_projection(each.chart, result.method) for each in pieces[:MOST_LISTED]]
    if len(found) == 1:
        return found[0]
    steps = [Step([f"On piece {place} of the joint law:"], (), each) for place, each in enumerate(found, 1)]
    return steps + and_more(len(pieces), "piece")


def jeffreys_steps(found: list[tuple[Chart, list[list[Value]]]], mass: Weight | None) -> list[Step]:
    chart, matrix = found[0]
    names = names_for(chart.variables)
    shown: Any = None
    if len(matrix) <= _LARGEST_MATRIX:
        entries = [[formula(each, names) for each in row] for row in matrix]
        if not any(each is None for row in entries for each in row):
            shown = sp.ImmutableMatrix(entries).applyfunc(lambda x: sp.factor_terms(sp.together(x)))
    root = exponential([*[each.log for each in chart.factors], chart.weight.log], names)
    lines = [] if root is None else [joined([["root", EQUALS, root], *charts.limits(chart, names)], GAP)]
    return information_steps(shown, lines, None if mass is None else amount(mass))
