"""The parts of a symbolic measure, as lines of formulas."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import sympy as sp

from measurekit.derivation.formulas import family, interval
from measurekit.derivation.steps import (
    MOST_LISTED,
    Line,
    code,
    joined,
)
from measurekit.derivation.typesetting import EQUALS, FOLLOWS, GAP
from measurekit.symbolic import densities
from measurekit.symbolic.conversion import form_of
from measurekit.symbolic.facts import Facts, is_strict
from measurekit.symbolic.form import Form
from measurekit.symbolic.integration import integrated, total
from measurekit.symbolic.laws import Law, as_answer
from measurekit.symbolic.naming import law_of
from measurekit.symbolic.parts import POINT, Part
from measurekit.symbolic.solving import bound, solved
from measurekit.symbolic.tidying import tidy


def limit_lines(part: Part, facts: Facts) -> list[Line]:
    """Each variable between its ends, and then the other conditions."""
    tests = [each for each in part.conditions if part.own(each) or facts.decide(each) is not sp.true]
    lines = []
    for v in reversed(part.variables):
        ends: dict[int, Any] = {}
        for test in [each for each in tests if each.has(v)]:
            ways = solved(test, v, facts)
            limit = bound(ways[0][0], v) if [len(each) for each in ways] == [1] else None
            if limit is not None and limit[0] not in ends and not (v.is_integer and is_strict(test)):
                ends[limit[0]] = limit[1]
                tests.remove(test)
        lo = ends.get(1, sp.S.Zero if v.is_nonnegative else -sp.oo)
        lines.append(interval(v, lo, ends.get(-1, sp.oo), bool(v.is_integer)))
    return [*filter(None, reversed(lines)), *[[each] for each in tests]]


def spelt(measure: Any) -> Any:
    """A model's text, in which SymPy has marked the parameters as dummies."""
    return code(re.sub(r"(?<![\w'\"])_(?=[^\W\d])", "", str(measure)))


def density_line(part: Part, facts: Facts, lead: Line = ("density", EQUALS)) -> Line:
    value = tidy(part.opened().density, part.known(facts))
    return joined([[*lead, value], *limit_lines(part, facts)], GAP)


def _family(law: Law, facts: Facts) -> Line:
    def argument(x: Any) -> Any:
        if not isinstance(x, sp.Expr):
            return as_answer(x)
        top, bottom = sp.fraction(tidy(x, facts))  # which takes a minus sign into the sum above
        return top / bottom

    wanted = {name: x for name, x in law.arguments.items() if name not in law.family.replacements}
    return family(law.family, {name: argument(x) for name, x in wanted.items()})


def kernel_line(part: Part, v: Any, facts: Facts) -> Line | None:
    """The named law of one variable, given the others."""
    if v.is_integer:
        return None
    own = tuple(each for each in part.conditions if each.has(v))
    known = replace(part, conditions=tuple(each for each in part.conditions if each not in own)).known(facts)
    kernel = part.opened().density.as_independent(v, as_Add=False)[1]
    law = law_of(Form((Part(kernel, (v,), own, {POINT: v}),), known))
    return None if law is None else [v, FOLLOWS, *_family(law, known)]


def equations(outputs: Mapping[Any, Any], letter: str) -> list[Line]:
    return [
        [sp.Dummy(name or letter), EQUALS, x if isinstance(x, sp.Basic) else code(repr(x))]
        for name, x in outputs.items()
    ]


def _image_lines(part: Part, facts: Facts, letter: str) -> list[Line]:
    """The density is that of the variables, so the outputs are spelt in those."""
    outputs = {name: x for name, x in part.outputs.items() if not (x in part.variables and x.name == name)}
    if not outputs:
        return [density_line(part, facts)]
    lead = ["density of ", *joined([v] for v in part.variables)] if part.variables else ["mass"]
    return [joined(equations(outputs, letter), GAP), density_line(part, facts, [*lead, EQUALS])]


def law_lines(form: Form, letter: str) -> list[Line]:
    """The atoms and the density of a measure on numbers, or else the density of each part."""
    values = [each.outputs.get(POINT) for each in form.parts]
    if not all(isinstance(each, sp.Expr | str) for each in values):
        return [line for each in form.parts[:MOST_LISTED] for line in _image_lines(each, form.facts, letter)]
    lines: list[Line] = []
    places: dict[Any, list[Part]] = {}
    for part, value in zip(form.parts, values, strict=True):
        if not densities.is_stretch(part):
            places.setdefault(value, []).append(part)
    for value, parts in places.items():
        if kept := parts[0].own(value):
            parts = [each for part in parts for each in integrated(part, form.facts, kept)]
        if value in kept:
            y = sp.Dummy(letter, **value.assumptions0)
            lines += [
                density_line(each.replaced({value: y}), form.facts, ["mass at ", y, EQUALS]) for each in parts
            ]
        elif kept:
            lines += [[*density_line(each, form.facts, ["mass at ", value, EQUALS])] for each in parts]
        else:
            place = code(repr(value)) if isinstance(value, str) else value
            lines.append(["mass ", total(parts, form.facts), " at ", place])
    for x, value, lo, hi in densities.stretches(form):
        y = sp.Dummy(letter, real=True)
        span = interval(y, lo, hi)
        lines.append(joined([["density", EQUALS, value.xreplace({x: y})], *[span] * bool(span)], GAP))
    return lines[:MOST_LISTED] + [["and further pieces"]] * (len(lines) > MOST_LISTED)


def model_lines(models: list[Any]) -> list[Line]:
    distinct = list({str(each): each for each in models}.values())
    lines: list[Line] = [[sp.Dummy("y"), FOLLOWS, spelt(each)] for each in distinct[:MOST_LISTED]]
    if len(distinct) == 1 and len((form := form_of(distinct[0])).parts) == 1:
        lines += law_lines(form, "y")
    return lines
