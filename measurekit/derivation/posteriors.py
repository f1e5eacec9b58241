"""The steps behind a numeric posterior."""

from typing import Any

import numpy as np

from measurekit.bayes.moving import split_moving
from measurekit.bayes.posterior import Posterior
from measurekit.bayes.problem import Problem
from measurekit.charts.chart import Chart
from measurekit.charts.settling import count_of, settled
from measurekit.charts.solution import mass
from measurekit.derivation import charts
from measurekit.derivation.formulas import amount, free_letter, names_for, number, spelt, symbol
from measurekit.derivation.rows import reduction_steps
from measurekit.derivation.steps import MOST_LISTED, Line, Step, and_more, code, counted, joined
from measurekit.derivation.typesetting import EQUALS, FOLLOWS
from measurekit.expr import Variable, is_traced, show


def _models(problem: Problem, place: int) -> Step:
    texts = list(dict.fromkeys(repr(case.models[place][0].measure) for case in problem.cases[:MOST_LISTED]))
    batch = problem.batches[place]
    rows = counted(batch.count // batch.width, "row")
    cases = ", in each case of the prior" * (len(texts) > 1)
    lines = [[symbol(free_letter("y", problem.names)), FOLLOWS, code(text)] for text in texts if text]
    entries = f" Each has {batch.width} independent entries, which count as rows below." * (batch.width > 1)
    return Step(
        [f"The model of {rows}, independent given the parameters{cases}.{entries}"],
        lines,
        reduction_steps(problem, place, bool(_moving_places(problem))),
    )


def _row_index(chart: Chart, names: tuple[str, ...]) -> Variable | None:
    """It picks the row that a moving atom is put on, where one chart stands for all those explanations."""
    return next((each for each in chart.variables if each.name == "row" not in names and each.integer), None)


def _row_by_row(post: Posterior, chart: Chart) -> list[Chart]:
    row = _row_index(chart, post._problem.names)
    if row is None or count_of(row) > MOST_LISTED or post._evidence.is_simulated:
        return [chart]
    parts = [part for i in np.arange(row.lo, row.hi + 1) for part in settled(chart.solved(row, i))]
    return [each for each in parts if not mass(each).is_zero]


def _pinned(chart: Chart, names: tuple[str, ...]) -> Line:
    """The parameters that have no density in this explanation."""
    found: list[Line] = []
    for name in names:
        value = chart.outputs[name]
        if not is_traced(value):
            found.append([symbol(name), EQUALS, spelt(value, {})])
        elif (row := _row_index(chart, names)) is not None and row in value.variables:
            found.append([symbol(name), f" set by one of {counted(int(count_of(row)), 'observed value')}"])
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
        if not any(len(batch.values) for batch in post._problem.batches):
            rule = "No row is exact, so each enters through its probability, which jumps with that place."
        elif not all(getattr(each, "is_Symbol", False) for each in places):
            rule += " To put it on a value is a change of variable, whose Jacobian is in the weight."
        steps.append(Step([*words, rule]))
    elif len(post._charts) == 1:
        (chart,) = post._charts
        where = _pinned(chart, post._problem.names)
        words = ["Multiply the prior by the likelihood", *([", which leaves ", *where] if where else []), "."]
        return [Step(words, charts.density(chart, charts.names_of(chart))), *charts.integration(chart)]
    else:
        steps.append(Step(["Multiply each piece of the prior by the likelihood."]))
    ways = (
        [each for chart in post._charts for each in _row_by_row(post, chart)]
        if len(post._charts) <= MOST_LISTED
        else post._charts
    )
    heaviest = sorted(ways, key=lambda chart: -mass(chart).log)[:MOST_LISTED]
    steps += [_explanation(post, chart, place) for place, chart in enumerate(heaviest, 1)]
    return steps + and_more(len(ways), "lighter explanation") + _passed_over(post)


def _passed_over(post: Posterior) -> list[Step]:
    if not post._passed_over:
        return []
    least = post._passed_over[0]
    return [
        Step([f"Every other explanation is impossible or has dimension {least} or more: its weight is 0."])
    ]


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
