"""The steps behind a numeric posterior."""

from typing import Any

import numpy as np

from measurekit.bayes.moving import split_moving
from measurekit.bayes.posterior import Posterior
from measurekit.bayes.problem import Problem
from measurekit.charts.chart import Chart
from measurekit.charts.solution import mass
from measurekit.derivation import charts
from measurekit.derivation.formulas import amount, names_for, number, spelt, symbol
from measurekit.derivation.steps import MOST_LISTED, Line, Step, and_more, code, counted, joined
from measurekit.derivation.typesetting import EQUALS, FOLLOWS
from measurekit.expr import is_traced, show


def _models(problem: Problem, place: int) -> Step:
    texts = list(dict.fromkeys(repr(case.models[place][0].measure) for case in problem.cases[:MOST_LISTED]))
    batch = problem.batches[place]
    rows = counted(batch.count // batch.width, "row")
    cases = ", in each case of the prior" * (len(texts) > 1)
    lines = [[symbol("y"), FOLLOWS, code(text)] for text in texts if text]
    return Step([f"The model of {rows}, independent given the parameters{cases}."], lines)


def _pinned(chart: Chart, names: tuple[str, ...]) -> Line:
    """The parameters that have no density in this explanation."""
    found: list[Line] = []
    for name in names:
        value = chart.outputs[name]
        if not is_traced(value):
            found.append([symbol(name), EQUALS, spelt(value, {})])
        elif any(each.name == "row" and each.integer for each in chart.own(value)) and "row" not in names:
            found.append([symbol(name), " set by an observed value"])
    return joined(found)


def _explanation(post: Posterior, chart: Chart, place: int) -> Step:
    where = _pinned(chart, post._problem.names) or ["no parameter fixed"]
    share = amount(mass(chart) / post._evidence)
    return Step(
        [
            f"Explanation {place}, with ",
            *where,
            f": dimension {post.evidence_dimension}, weight ",
            share,
            ".",
        ],
        charts.density(chart, charts.names_of(chart)),
        charts.integration(chart),
    )


def _moving_places(problem: Problem) -> list[Any]:
    found = {}
    for case in problem.cases:
        names = names_for(case.chart.variables)
        for traced, _ in case.models:
            for atom in split_moving(list(traced.measure.pieces))[1]:
                found[show(atom.points)] = spelt(atom.points[..., 0], names)
    return list(found.values())[:MOST_LISTED]


def _product(post: Posterior) -> list[Step]:
    steps = []
    if places := _moving_places(post._problem):
        words = ["An atom at ", *joined([each] for each in places), " moves with the parameters. "]
        rule = (
            "Put it on each observed value in turn, or on none. Each way is an explanation, and only those "
            "of least dimension have weight."
        )
        steps.append(Step([*words, rule]))
    elif len(post._charts) == 1:
        (chart,) = post._charts
        where = _pinned(chart, post._problem.names)
        words = ["Multiply the prior by the likelihood", *([", which leaves ", *where] if where else []), "."]
        return [Step(words, charts.density(chart, charts.names_of(chart))), *charts.integration(chart)]
    else:
        steps.append(Step(["Multiply each piece of the prior by the likelihood."]))
    heaviest = sorted(post._charts, key=lambda chart: -mass(chart).log)[:MOST_LISTED]
    steps += [_explanation(post, chart, place) for place, chart in enumerate(heaviest, 1)]
    return steps + and_more(len(post._charts), "lighter explanation")


def posterior_steps(post: Posterior) -> list[Step]:
    problem = post._problem
    is_proper = problem.prior.product()._total.log < np.inf
    steps = [Step([f"The prior{'' if is_proper else ', which is improper'}."], [[code(problem.prior)]])]
    if not any(batch.count for batch in problem.batches):
        return [*steps, Step(["There are no rows, so the prior stays as it is."])]
    steps += [_models(problem, place) for place in range(len(problem.batches))[:MOST_LISTED]]
    steps += and_more(len(problem.batches), "model") + _product(post)
    if not is_proper:
        return [*steps, Step(["The mass is finite, so divide by it. An improper prior gives no evidence."])]
    log = (post._evidence / problem.prior.product()._total).log
    words = [f"Divide by the evidence, the data's marginal density of dimension {post.evidence_dimension}."]
    return [*steps, Step(words, [["log evidence", EQUALS, number(log)]])]
