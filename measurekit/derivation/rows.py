"""What the rows of data were reduced to."""

from typing import Any

import numpy as np

from measurekit.bayes.assignment import UNCLAIMED, Group, groups_of
from measurekit.bayes.data import Rows
from measurekit.bayes.problem import Problem
from measurekit.bayes.row_sums import sufficient
from measurekit.derivation.formulas import formula, number, spelt, symbol
from measurekit.derivation.steps import MOST_LISTED, Line, Step, counted
from measurekit.derivation.typesetting import EQUALS, SUM
from measurekit.expr import is_traced, variables_of


def _column_names(group: Group, rows: Rows) -> dict[Any, Any]:
    """The observation and its deviation from the mean. Covariates have no names by now."""
    table, y = group.table, rows.values[group.table.chosen]
    names: dict[Any, Any] = {}
    if y.ndim > 1 or y.dtype == object:
        return names
    mean = np.average(y, weights=table.counts)
    for variable, values in table.columns.items():
        if not is_traced(values) and np.array_equal(values, y):
            names[variable] = symbol("y_i")
        elif not is_traced(values) and np.allclose(values, y - mean, rtol=0, atol=1e-9 * np.ptp(y)):
            names[variable] = symbol("y_i") - symbol("ybar")
    return names


def _group(group: Group, rows: Rows, dimension: int, is_open: bool) -> Step:
    count = counted(round(group.table.counts.sum()), "row")
    if dimension == UNCLAIMED:
        return Step([f"{count} that only a moving atom can explain."])
    holder = "on fixed atoms" if dimension == 0 else "under a density"
    words = f"{count} {holder}{', unless a moving atom is there' * (is_open and dimension > 0)}"
    if len(values := rows.values[group.table.chosen]) == 1:
        return Step([f"{words}, at ", spelt(values[0], {}), "."])
    if len(group.terms) > 1:
        return Step([f"{words}. Several pieces overlap there, so their densities are added row by row."])
    if not is_traced(group.terms[0].log):
        return Step([f"{words}. Their density is the same for all parameters that allow them."])
    statistics, are_enough = sufficient(group.table, group.terms[0].log)
    names = _column_names(group, rows)
    lines: list[Line] = []
    for each, total in statistics[:MOST_LISTED]:
        shown = formula(each, names) if names.keys() >= variables_of(each) else None
        if shown == symbol("y_i") - symbol("ybar"):
            mean = np.average(rows.values[group.table.chosen], weights=group.table.counts)
            lines.append([symbol("ybar"), EQUALS, number(mean)])
        elif shown is not None and not is_traced(total):
            lines.append([SUM, shown, EQUALS, number(total)])
    through = ["their number"] + [counted(len(statistics), "sum")] * bool(statistics)
    if not are_enough:
        return Step(
            [f"{words}. Not every term of the log-density splits into plain sums of the data."], lines
        )
    edges = ", and the extreme rows bound the parameters" * bool(group.terms[0].limits)
    unnamed = ", not all shown" * (len(lines) < len(statistics))
    return Step([f"{words}. They enter through {' and '.join(through)}{unnamed}{edges}."], lines)


def reduction_steps(problem: Problem, place: int, has_moving_atoms: bool) -> list[Step]:
    batch, case = problem.batches[place], problem.cases[0]
    steps = []
    if place in case.outcomes:
        steps.append(Step(["They were reduced chunk by chunk to statistics, which were then merged."]))
    if windows := sum(len(each.places) for each in batch.windows):
        steps.append(Step([f"{counted(windows, 'row')} known to an interval, whose probability enters."]))
    if len(batch.values) and len(problem.cases) == 1:
        account = problem.account(case, place, case.chart, 0)
        for group in groups_of(account.claims, account.rows, account.dimensions)[:MOST_LISTED]:
            dimension = int(account.dimensions[group.table.chosen][0])
            steps.append(_group(group, account.rows, dimension, has_moving_atoms))
    return steps
