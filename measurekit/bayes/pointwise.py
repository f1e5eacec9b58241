"""Draws from a posterior, with the log-likelihood of each row at each draw."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from measurekit.bayes import models
from measurekit.bayes.assignment import UNCLAIMED, row_log
from measurekit.bayes.between import Windows
from measurekit.bayes.claims import claims_of
from measurekit.bayes.data import Data
from measurekit.bayes.domination import Undominated, verdict
from measurekit.bayes.models import Traced
from measurekit.bayes.problem import CASE, Problem
from measurekit.bayes.reducing import Reduced
from measurekit.bayes.table import Table
from measurekit.charts.chart import Chart
from measurekit.charts.charted import Charted
from measurekit.charts.solution import evaluate, mass, total_mass
from measurekit.errors import UndefinedError
from measurekit.expr import Value, Variable, is_traced
from measurekit.pieces.weight import ONE, total_of

Points = dict[Variable, np.ndarray]


def drawn(charts: list[Chart], count: int, rng: np.random.Generator) -> Iterator[tuple[int, dict[Any, Any]]]:
    """For each chart that gets some of the draws, its case and all its outputs at them."""
    whole = total_mass(charts)
    shares = np.array([(mass(chart) / whole).value for chart in charts])
    for chart, size in zip(charts, rng.multinomial(count, shares / shares.sum()), strict=True):
        if size:
            yield chart.outputs[CASE], Charted(ONE, chart, True).draw(rng, (size,))


def require_rows(problem: Problem) -> None:
    """Raise `UndefinedError` unless each row has a likelihood of its own."""
    for place, batch in enumerate(problem.batches):
        if isinstance(batch, Reduced) or batch.repeats is not None:
            raise UndefinedError("The rows were reduced to statistics, and are not kept one by one.")
        entries = [(case.chart, case.models[place][0]) for case in problem.cases]
        if len(batch.values) and isinstance(found := verdict(problem, entries), Undominated):
            raise UndefinedError(f"No likelihood function exists. {found!r}.")


def log_likelihoods(problem: Problem, draws: list[tuple[int, dict[Any, Any]]]) -> np.ndarray:
    """By draw and row, each row relative to counting measure at an atom and to Lebesgue measure elsewhere."""
    columns = []
    for place, batch in enumerate(problem.batches):
        parts = []
        for index, outputs in draws:
            chart, traced = problem.cases[index].chart, problem.cases[index].models[place][0]
            at = {each: np.asarray(outputs[each], float) for each in chart.variables}
            parts.append(_of_batch(batch, traced, chart, problem.atol, at, len(outputs[CASE])))
        dimensions, logs = (np.concatenate(each) for each in zip(*parts, strict=True))
        if np.any(dimensions != dimensions[0]):
            raise UndefinedError(
                "Some rows are on an atom in some draws and under a density in others, so their likelihoods "
                "have no common base measure."
            )
        columns.append(logs.reshape(len(logs), batch.count // batch.width, batch.width).sum(axis=-1))
    return np.concatenate(columns, axis=1)


def _of_batch(
    batch: Data, traced: Traced, chart: Chart, atol: float | None, at: Points, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The dimension and the log-density of each observation, at each draw."""

    def at_draws(value: Value, size: int) -> np.ndarray:
        found = evaluate([value], at)[0].reshape(count, -1) if is_traced(value) else value
        return np.broadcast_to(found, (count, size))

    dimensions, logs = np.zeros((count, batch.count), np.int16), np.empty((count, batch.count))
    pieces, shape = traced.on(chart), traced.measure.batch_shape
    for windows in batch.windows:
        if windows.places.size:
            logs[:, windows.places] = at_draws(_of_windows(windows, pieces, shape), windows.places.size)
    if size := len(batch.values):
        rows = batch.one_by_one
        claims = claims_of(models.aligned(pieces, shape, batch), rows, atol, chart)
        lowest, own = np.full((count, size), UNCLAIMED, np.int16), np.full((count, size), -np.inf)
        for claim in sorted(claims, key=lambda claim: claim.dimension):
            if (chosen := np.flatnonzero(claim.rows & np.any(lowest >= claim.dimension, axis=0))).size:
                table = Table(chosen, rows.counts)
                log = row_log([claim.term(table)])
                log = at_draws(table.spread(log) if is_traced(log) else log, chosen.size)
                counts = (lowest[:, chosen] >= claim.dimension) & (log > -np.inf)
                own[:, chosen] = np.logaddexp(own[:, chosen], np.where(counts, log, -np.inf))
                lowest[:, chosen] = np.where(counts, claim.dimension, lowest[:, chosen])
        places = slice(None) if batch.places is None else batch.places
        dimensions[:, places], logs[:, places] = lowest, own
    return dimensions, logs


def _of_windows(windows: Windows, pieces: list[Any], shape: tuple[int, ...]) -> Value:
    index = np.unravel_index(windows.places % np.prod(shape), shape) if shape else ()
    own = [piece.at(shape, index) if piece.batch_shape else piece for piece in map(windows.matching, pieces)]
    return total_of([each.between(windows.window) for each in own]).log
