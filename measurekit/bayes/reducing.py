"""Reduce Dask data against a model, each chunk with the checks and the sums of data in memory."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from measurekit.analysis.kernel import surely
from measurekit.bayes import models, rounding
from measurekit.bayes.account import Account
from measurekit.bayes.assignment import UNCLAIMED, Group, groups_of, lowest_dimensions, row_log
from measurekit.bayes.between import Between
from measurekit.bayes.chunks import Chunks, Columns, is_chunked, read_chunks
from measurekit.bayes.data import Data
from measurekit.bayes.impossible import diagnosis
from measurekit.bayes.models import Signature, Traced
from measurekit.bayes.moving import split_moving
from measurekit.bayes.normal_summary import NormalSummary
from measurekit.bayes.totals import Totals, not_reducible
from measurekit.charts.chart import Chart
from measurekit.charts.checking import check_requirements
from measurekit.charts.settling import settled
from measurekit.charts.solution import evaluate, has_mass, interior_points
from measurekit.errors import InvalidDataError
from measurekit.expr import Value, substitute
from measurekit.pieces.piece import Shape

Entry = tuple[Chart, Traced]

_PROBES = 16


class Sorted(NamedTuple):
    """Rows by the pieces that explain them in one case; no `groups` if some row has none."""

    groups: list[Group] | None
    dimension: int = 0
    is_doubtful: bool = False
    """Whether some are on an atom whose weight may vanish, and would then fall to a density."""


class Outcome(NamedTuple):
    totals: Totals
    dimension: int
    is_doubtful: bool

    def on(self, chart: Chart) -> list[Chart]:
        """The parts of a chart of the prior, times the likelihood."""
        now = {each: chart.outputs[each] for each in self.totals.variables if chart.outputs[each] is not each}
        log, *conditions = (substitute(each, now) for each in (self.totals.log, *self.totals.conditions))
        parts = settled(chart.times(log, where=conditions))
        if self.is_doubtful and not any(map(has_mass, parts)):
            raise not_reducible("rows on an atom of weight 0 would have to be read again, for a density")
        return parts


@dataclass(frozen=True, eq=False)
class Reduced(Data):
    """Rows of which nothing is kept but their number, their checksum and an outcome for each case."""

    total: int = 0
    digest: int = 0
    outcomes: list[Outcome] = field(default_factory=list)

    @property
    def count(self) -> int:
        return self.total

    @property
    def checksum(self) -> int:
        return self.digest


def in_chunks(signature: Signature, data: Any) -> tuple[Signature, Any]:
    """If Dask holds any rows, their `Chunks`, and the model with the covariates of just a few of them."""
    if not any(map(is_chunked, [data, *signature.fixed.values()])):
        return signature, data
    if isinstance(data, Between | NormalSummary):
        raise not_reducible(f"a {type(data).__name__} cannot go with Dask covariates")
    chunks = read_chunks(data, signature.fixed)
    if not isinstance(chunks, Chunks):
        return signature.with_columns({k: np.asarray(x) for k, x in signature.fixed.items()}), chunks
    if not chunks.columns:
        return signature, chunks
    rows, _, columns = chunks.sample()
    for place, row in enumerate(rows):
        # One at a time, so that an error gives the row's own number.
        signature.with_columns({name: each[place : place + 1] for name, each in columns.items()}, row)
    return signature.with_columns(columns), chunks


def by_lowest_dimension(entries: list[Entry], data: Data, atol: float | None) -> list[Sorted]:
    """As a posterior explains rows: in each case by itself."""
    accounts, found = [], []
    for chart, traced in entries:
        pieces, rows = models.against(traced.on(chart), traced.measure.batch_shape, data)
        accounts.append(account := Account(chart, pieces, rows, atol, 0, NotImplemented))
        dimensions = account.dimensions
        if atol is None:
            rounding.check_missed_atoms(pieces, rows, dimensions > 0)
        if np.any(dimensions == UNCLAIMED):
            found.append(Sorted(None))
            continue
        groups = groups_of(account.claims, rows, dimensions)
        has_fallback = lowest_dimensions(account.claims, len(dimensions), above=dimensions) != UNCLAIMED
        is_doubtful = any(
            has_fallback[table.chosen].any() and not surely(table.spread(row_log(terms)) > -np.inf)
            for table, terms in groups
        )
        found.append(Sorted(groups, account.size(dimensions), is_doubtful))
    if all(each.groups is None for each in found) and (error := diagnosis(accounts)):
        raise error
    return found


@dataclass(frozen=True, eq=False)
class Reduction:
    """A model on each of its charts. `sort` assigns rows to its pieces."""

    signature: Signature | None
    """Needed only with covariates."""
    cases: list[tuple[Chart, Traced, Shape]]
    atol: float | None
    sort: Callable[[list[Entry], Data, float | None], list[Sorted]]
    is_on_prior: bool

    def of(self, chunks: Chunks) -> Reduced:
        if any(split_moving(list(traced.measure.pieces))[1] for _, traced, _ in self.cases):
            raise not_reducible("an atom that moves with the parameters needs the ties among all the rows")
        if not chunks.columns:
            self._require_one_law(chunks.shape)
        whole = chunks.reduced(self.read, merged)
        if chunks.columns:
            self._require_row_by_row(*chunks.sample()[1:])
        outcomes = [
            each._replace(totals=Totals.merged([each.totals], chart.variables))
            for each, (chart, _, _) in zip(whole.outcomes, self.cases, strict=True)
        ]
        width = max(whole.total // chunks.shape[0], 1)
        return Reduced(
            np.empty(0), 0.0, width=width, total=whole.total, digest=whole.digest, outcomes=outcomes
        )

    @np.errstate(all="ignore")
    def read(self, values: np.ndarray, columns: Columns, first_row: int) -> Reduced:
        cases = (
            self._traced(self.signature.with_columns(columns, first_row))
            if self.signature and columns
            else self.cases
        )
        data = models.read_for([case[1:] for case in cases], values, first_row)
        outcomes = []
        for (chart, _, _), (groups, *rest) in zip(
            cases, self.sort([case[:2] for case in cases], data, self.atol), strict=True
        ):
            totals = (
                Totals(chart.variables, -np.inf) if groups is None else Totals.of(groups, chart.variables)
            )
            outcomes.append(Outcome(totals, *rest))  # type: ignore[arg-type]
        return Reduced(np.empty(0), 0.0, total=data.count, digest=data.checksum, outcomes=outcomes)

    def _traced(self, signature: Signature) -> list[tuple[Chart, Traced, Shape]]:
        cases = []
        for chart, _, _ in self.cases:
            (part, traced), *others = models.trace(chart, signature)
            if others or list(map(id, part.variables)) != list(map(id, chart.variables)):
                raise not_reducible("this model splits the prior into cases that differ between chunks")
            if self.is_on_prior:
                check_requirements(part, traced.requirements)
                models.check_mass(part, traced.measure)
            cases.append((part, *models.unwrapped(traced)))
        return cases

    def _require_one_law(self, shape: Shape) -> None:
        for _, traced, own in self.cases:
            row = tuple(n for n in own + traced.measure.event_shape if n != 1)
            if row != tuple(n for n in shape[1:] if n != 1):
                raise InvalidDataError(
                    f"The Dask data have the shape {shape}, but the model gives each row the shape {row}. "
                    "Put the rows along axis 0, and pass what differs between them in covariates=."
                )

    def _require_row_by_row(self, values: np.ndarray, columns: Columns) -> None:
        """A model sees one chunk's covariates at a time, so `x - x.mean()` would differ between chunks."""
        if len(values) < 2:
            return
        whole, *parts = (
            self.read(values[rows], {name: each[rows] for name, each in columns.items()}, 0)
            for rows in (slice(None), slice(len(values) // 2), slice(len(values) // 2, None))
        )
        for (chart, _, _), *pair in zip(self.cases, whole.outcomes, merged(parts).outcomes, strict=True):
            logs: list[Value] = [each.totals.log for each in pair]
            together, apart = evaluate(logs, interior_points(chart, _PROBES).at)
            if np.any(np.abs(together - apart) > 1e-6 * (1 + np.abs(together))):
                raise not_reducible(
                    "this model mixes the covariates of different rows, as x - x.mean() does, which must be "
                    "done beforehand"
                )


@np.errstate(all="ignore")
def merged(parts: list[Reduced]) -> Reduced:
    outcomes = [
        Outcome(
            Totals.merged([each.totals for each in case]),
            sum(each.dimension for each in case),
            any(each.is_doubtful for each in case),
        )
        for case in zip(*[part.outcomes for part in parts], strict=True)
    ]
    total, digest = (sum(getattr(part, name) for part in parts) for name in ("total", "digest"))
    return Reduced(np.empty(0), 0.0, total=total, digest=digest, outcomes=outcomes)
