"""What elimination and the engines made of a chart."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import sympy as sp

from measurekit.charts.chart import Chart, Conditional
from measurekit.charts.elimination import reduced
from measurekit.charts.gated_gaussian import GatedGaussian
from measurekit.charts.gaussian import Gaussian
from measurekit.charts.solution import origin_of, region_mass, solved
from measurekit.derivation.formulas import exponential, family, formula, interval, names_for, number, spelt
from measurekit.derivation.steps import MOST_LISTED, Line, Step, and_more, counted, joined
from measurekit.derivation.typesetting import EQUALS, FOLLOWS, GAP, PROPORTIONAL
from measurekit.engines.listed import Listing
from measurekit.expr import Variable, is_traced
from measurekit.pieces import line
from measurekit.pieces.piece import Piece
from measurekit.pieces.stretch import Stretch
from measurekit.symbolic.translation import Names


def listed(variables: Iterable[Variable], names: Names) -> Line:
    symbols = [names[each] for each in variables]
    if len(symbols) > MOST_LISTED:
        return [*joined([each] for each in symbols[:3]), f" and {len(symbols) - 3:,} more"]
    return joined([each] for each in symbols)


def names_of(chart: Chart) -> dict[Any, Any]:
    """With the variables that elimination brought in."""
    rest, conditionals, _ = reduced(chart)
    later = [each for conditional in conditionals for each in conditional.variables]
    return names_for(dict.fromkeys([*chart.variables, *rest.variables, *later]))


def density(chart: Chart, names: Names, lead: str = "density") -> list[Line]:
    """Up to a constant, with its range. There is no line if the formula is too large."""
    value = exponential([each.log for each in chart.factors], names, up_to_a_constant=True)
    if value is None or not chart.variables:
        return []
    return [joined([[lead, PROPORTIONAL, value], *limits(chart, names)], GAP)]


def limits(chart: Chart, names: Names) -> list[Line]:
    ranges = [interval(names[v], number(v.lo), number(v.hi), v.integer) for v in chart.variables]
    tests = [formula(each, names) for each in chart.constraints[:MOST_LISTED]]
    lines = [each for each in ranges if each] + [[each] for each in tests if each is not None]
    lines += [[sp.Add(*[names[v] for v in group]), EQUALS, sp.S.One] for group in chart.simplices]
    if len(lines) > MOST_LISTED or len(chart.constraints) > sum(each is not None for each in tests):
        return [*lines[:3], ["and further bounds"]]
    return lines


def law_name(piece: Piece, names: Names) -> Line | None:
    """The family behind a piece, before any cut or map."""
    law: Any = getattr(piece, "law", None)
    if not hasattr(law, "from_parameters"):
        return None
    arguments = law.spellings(*piece.parameters)  # type: ignore[attr-defined]
    return family(law, {name: spelt(value, names) for name, value in arguments.items()})


def law_line(law: Piece, point: Any, names: Names) -> Line | None:
    """The family, with how it was moved and cut."""
    if (name := law_name(law, names)) is None or not isinstance(law, line.Line):
        return name
    if law.is_bent:
        return ["an image of ", *name]
    origin, step = spelt(law.frame.origin, names), spelt(law.frame.step, names)
    name = [*name, *[" times ", step] * (step != 1), *[" plus ", origin] * (origin != 0)]
    if not any(law.cut):
        return name
    ends = (law.lo, law.hi) if isinstance(law, Stretch) else (law.point(law.start), law.point(law.stop))
    return [*name, ", cut to ", *interval(point, spelt(ends[0], names), spelt(ends[1], names), law.discrete)]


def conditional_line(conditional: Conditional, names: Names) -> Line | None:
    own = listed(conditional.variables, names)
    if isinstance(conditional.law, Gaussian | GatedGaussian):
        return [*own, FOLLOWS, "jointly normal", *[", or zero"] * isinstance(conditional.law, GatedGaussian)]
    name = law_line(conditional.law, own[0], names)
    return name and [
        *own,
        FOLLOWS,
        *name,
        *[" times ", spelt(conditional.scale, names)] * is_traced(conditional.scale),
    ]


def _conditional(conditional: Conditional, names: Names, was_given: bool) -> Step:
    law, own = conditional.law, listed(conditional.variables, names)
    if isinstance(law, GatedGaussian):
        return Step(["Integrate out ", *own, ": a normal block, factored for all patterns of zeros at once."])
    if isinstance(law, Gaussian):
        return Step(["Integrate out ", *own, ": the log-density is quadratic, so this is a normal block."])
    if (found := conditional_line(conditional, names)) is None:
        return Step(["Integrate out ", *own, ", which no other factor mentions."])
    reason = "it occurs in its own law alone" if was_given else "its kernel is recognised"
    if len(conditional.variables) > 1:
        reason = "they occur in their own law alone" if was_given else "their kernel is recognised"
    given = ", given the variables that are left" * (law.is_traced and not was_given)
    return Step(["Integrate out ", *own, f": {reason}{given}."], [found])


def _engine(engine: Any, part: Chart, names: Names) -> Step:
    before, after = engine.words()
    words = [before, *listed(part.variables, names), after]
    if isinstance(engine, Listing):
        return Step([*words, "."])
    error = region_mass(engine, part).error
    accuracy = f", with a relative error of about {error:.0e} in the mass" if 0 < error < np.inf else ""
    return Step([*words, f"{accuracy}."], density(part, names, "integrand"))


def eliminations(chart: Chart, conditionals: list[Conditional], names: Names) -> list[Step]:
    given = {id(each.conditional.law.parameters) for each in chart.factors if _is_named(each.conditional)}  # type: ignore[union-attr]
    steps = [
        _conditional(each, names, id(getattr(each.law, "parameters", None)) in given)
        for each in conditionals[:MOST_LISTED]
    ]
    return steps + and_more(len(conditionals), "closed-form integral")


def _is_named(conditional: Conditional | None) -> bool:
    return conditional is not None and hasattr(conditional.law, "parameters")


def integration(chart: Chart) -> list[Step]:
    """How its mass was found."""
    if origin_of(chart):
        return [Step(["Reweight the draws of the measure that this one came from."])]
    names, engines = names_of(chart), solved(chart)[1]
    steps = eliminations(chart, reduced(chart).conditionals, names)
    if len(engines) > 1:
        steps.append(Step([f"What is left splits into {counted(len(engines), 'independent part')}."]))
    for engine, part in engines[:MOST_LISTED]:
        steps.append(_engine(engine, part, names_for(part.variables) | names))
    return steps + and_more(len(engines), "part")
