"""The steps behind a measure that holds symbols, read off its parts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from measurekit.bayes.normal_summary import NormalSummary
from measurekit.derivation.formulas import inverse_line
from measurekit.derivation.steps import (
    MOST_LISTED,
    Line,
    Step,
    and_more,
    code,
    counted,
    information_steps,
    joined,
)
from measurekit.derivation.symbolic_lines import (
    density_line,
    equations,
    kernel_line,
    law_lines,
    limit_lines,
    model_lines,
)
from measurekit.derivation.typesetting import EQUALS, GAP, PROPORTIONAL
from measurekit.expr import show
from measurekit.symbolic.conversion import form_of
from measurekit.symbolic.definite import assuming_finite
from measurekit.symbolic.facts import Facts
from measurekit.symbolic.form import Form
from measurekit.symbolic.integration import total, without_one
from measurekit.symbolic.parts import POINT, Part, merged, smooth
from measurekit.symbolic.solving import roots
from measurekit.symbolic.tidying import named, tidy


def with_plain_symbols(steps: Sequence[Step]) -> list[Step]:
    """Each dummy is named so that it differs from all the user's symbols."""

    def lines(steps: Sequence[Step]) -> list[Line]:
        return [line for each in steps for line in (each.words, *each.formulas, *lines(each.within))]

    values = [each for line in lines(steps) for each in line if isinstance(each, sp.Basic)]
    taken = frozenset(x for each in values for x in each.atoms(sp.Symbol) if not isinstance(x, sp.Dummy))

    def shown(line: Line) -> Line:
        places = [i for i, each in enumerate(line) if isinstance(each, sp.Basic)]
        renamed = dict(zip(places, named(sp.Tuple(*[line[i] for i in places]), taken), strict=True))
        return [renamed.get(i, each) for i, each in enumerate(line)]

    def step(each: Step) -> Step:
        return Step(shown(each.words), list(map(shown, each.formulas)), list(map(step, each.within)))

    return list(map(step, steps))


def _eliminations(part: Part, facts: Facts, keep: list[Any]) -> list[Step]:
    """In the order that integration takes them."""
    steps: list[Step] = []
    while (free := [v for v in reversed(part.variables) if v not in keep]) and len(steps) < MOST_LISTED:
        with assuming_finite():
            found = merged(each for way in without_one(part, free, facts) for each in smooth(way, facts))
        if not found or not (gone := [v for v in free if v not in found[0].variables]):
            break
        v, unevaluated = gone[0], sp.Tuple(*[each.density for each in found]).atoms(sp.Integral, sp.Sum)
        new = unevaluated - part.density.atoms(sp.Integral, sp.Sum)
        is_open = any(each.variables[0].name == v.name for each in new)
        kernel = None if is_open else kernel_line(part, v, facts)
        verb = "Sum over " if v.is_integer else "Integrate out "
        reason = ": no closed form is found." if is_open else ": its kernel is recognised." if kernel else "."
        lines = [kernel] if kernel else []
        if len(free) > 1 or keep:
            lines += [density_line(each, facts, ["what is left", EQUALS]) for each in found[:MOST_LISTED]]
        steps.append(Step([verb, v, reason], lines))
        if len(found) > 1:
            return steps + [Step(["Do the same with the other variables in each case."])] * (len(free) > 1)
        part = found[0]
    return steps


def _model(models: list[Any], rows: Any) -> Step:
    if isinstance(rows, NormalSummary):
        summary = code(", ".join(f"{name}={show(getattr(rows, name))}" for name in ("n", "mean", "var")))
        return Step(["The model of normal rows with ", summary, "."], model_lines(models))
    shown = [[each if isinstance(each, sp.Expr) else code(each)] for each in rows[:MOST_LISTED]]
    data = [": ", *joined(shown), *[", ..."] * (len(rows) > MOST_LISTED)] if rows else []
    words = [f"The model of {counted(len(rows), 'row')}, independent given the parameters", *data, "."]
    return Step(words, model_lines(models))


def _explanation(post: Any, part: Part, place: int, names: Any) -> Step:
    facts, dimension = post._form.facts, part.dimension + post._explanations[1]
    fixed = [
        [sp.Dummy(name), EQUALS, value if isinstance(value, sp.Basic) else code(repr(value))]
        for name, value in zip(names, part.outputs.values(), strict=True)
        if not part.own(value)
    ]
    words = [
        f"Explanation {place}, with ",
        *(joined(fixed) or ["no parameter fixed"]),
        f": dimension {dimension}",
    ]
    if dimension != post.evidence_dimension:
        return Step([*words, ", which is not the least, so its weight is 0."])
    with assuming_finite():
        mass = total([part], facts)
    weight: Line = (
        ["weight", EQUALS, sp.S.One] if mass == post._symbolic_evidence else ["weight", PROPORTIONAL, mass]
    )
    lines = [density_line(part, facts, ["prior times model", EQUALS]), weight]
    return Step([*words, "."], lines, _eliminations(part, facts, []))


def assumptions(before: Form, after: Form) -> list[Step]:
    """What normalising took for granted about the symbols."""
    added = sorted(set(after.facts.conditions) - set(before.facts.conditions), key=str)
    words = ["The mass is taken to be finite and positive, which assumes:"]
    return [Step(words, [[each] for each in added])] if added else []


def posterior_steps(post: Any) -> list[Step]:
    form, facts, prior = post._explanations[0], post._form.facts, form_of(post._prior)
    names = post._latest.names if form.names == (POINT,) else form.names
    lines = law_lines(prior, names[0]) if len(prior.parts) <= MOST_LISTED else []
    steps = [Step(["The prior."], [[code(post._prior)], *lines])]
    steps += [_model(*each) for each in post._models[:MOST_LISTED]] + and_more(len(post._models), "model")
    ways = merged(each for part in form.parts for each in smooth(part, form.facts))
    ways.sort(key=lambda each: each.dimension)
    if len(ways) == 1 and all(ways[0].own(each) for each in ways[0].outputs.values()):
        line = density_line(ways[0], facts, ["prior times model", EQUALS])
        steps += [Step(["Multiply the prior by the likelihood."], [line]), *_eliminations(ways[0], facts, [])]
    else:
        rule = (
            "Assign each row to an atom or a density. Only the explanations of least dimension have weight."
        )
        steps += [
            Step([rule]),
            *[_explanation(post, w, i, names) for i, w in enumerate(ways[:MOST_LISTED], 1)],
        ]
        steps += and_more(len(ways), "explanation")
    if post._symbolic_evidence is sp.oo:
        return steps
    words = f"Divide by the total mass, which has the dimension {post.evidence_dimension}."
    return [
        *steps,
        Step([words], [["normaliser", EQUALS, post._symbolic_evidence]]),
        *assumptions(form, post._form),
    ]


def _branch(part: Part, facts: Facts) -> Step:
    y = sp.Dummy("y", real=True)
    value = part.outputs.get(POINT)
    limits = limit_lines(part, facts)
    where = ["Where ", *joined(limits), ", "] if limits else ["Everywhere, "]
    if not isinstance(value, sp.Expr):
        return Step([*where, *joined(equations(part.outputs, "y")), "."])
    lead = [*where, y, EQUALS, value]
    if not part.is_spread(value):
        is_flat = any(not each.is_integer for each in part.variables)
        verdict = " is flat, so the mass there becomes an atom." if is_flat else ": atoms get no Jacobian."
        return Step([*lead, verdict])
    for v in reversed([each for each in part.own(value) if not each.is_integer]):
        if (found := [(y, [])] if value == v else roots(value, y, v, part.known(facts))) is not None:
            lines = []
            for root, tests in found[:MOST_LISTED]:
                slope = tidy(sp.Abs(sp.together(root.diff(y))), facts | tests)
                lines.append(joined([inverse_line(v, y, root, slope), *[[t] for t in tests]], GAP))
            action = (
                "Invert each branch, and add up each one's" if len(found) > 1 else "Invert it, and take the"
            )
            others = [[each] for each in part.variables if each != v]
            rest = [" Integrate out ", *joined(others), "."] if others else []
            return Step([*lead, f". {action} density times the Jacobian.", *rest], lines)
    return Step([*lead, ". No inverse is found, so the density stays an integral."])


def map_steps(result: Any) -> list[Step]:
    form = result._form
    return [_branch(each, form.facts) for each in form.parts[:MOST_LISTED]] + and_more(
        len(form.parts), "case"
    )


def projection_steps(joint: Form) -> list[Step]:
    """`joint` has the wanted outputs, and still all its variables."""
    found = []
    for part in joint.parts[:MOST_LISTED]:
        kept = [v for value in part.outputs.values() for v in part.own(value)]
        constant, own = part.density.as_independent(*part.variables, as_Add=False)
        words = "The joint density."
        if part.variables and constant.has(sp.Integral, sp.Sum):
            part, words = replace(part, density=own), "The joint density, but for its constant."
        found.append(
            [
                Step([words], [density_line(part, joint.facts)]),
                *_eliminations(part, joint.facts, kept),
            ]
        )
    if len(found) == 1:
        return found[0]
    steps = [Step([f"On piece {place} of the joint law:"], (), each) for place, each in enumerate(found, 1)]
    return steps + and_more(len(joint.parts), "piece")


def jeffreys_steps(matrix: Any, root: Any, mass: Any) -> list[Step]:
    return information_steps(matrix, [["root", EQUALS, root]], mass)
