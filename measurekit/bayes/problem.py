"""A prior with its batches of data, and the explanations of them all."""

from __future__ import annotations

import functools
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from measurekit.bayes import models
from measurekit.bayes.account import Account
from measurekit.bayes.chunks import Chunks, is_chunked, read_chunks
from measurekit.bayes.data import Data
from measurekit.bayes.explaining import explain
from measurekit.bayes.impossible import diagnosis
from measurekit.bayes.models import Model, Signature, Traced
from measurekit.bayes.reducing import Outcome, Reduced, Reduction, by_lowest_dimension, in_chunks
from measurekit.charts.chart import Chart
from measurekit.charts.checking import check_requirements
from measurekit.charts.settling import settled
from measurekit.charts.slicing import sliced
from measurekit.charts.ungating import solvable
from measurekit.errors import ImpossibleDataError, InvalidDataError
from measurekit.joint.disintegration import Explanation
from measurekit.measures.measure import Measure
from measurekit.pieces.piece import Record, Shape

CASE = ("case",)
"""The output that says which case a chart came from."""


@dataclass(frozen=True)
class Latest:
    """The last model as a function, for new covariates. One that holds a file or a lock is not pickled."""

    model: Model | None = None
    has_covariates: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        try:
            return _unpickled, (cloudpickle.dumps(self.model), self.has_covariates)
        except (pickle.PicklingError, TypeError):
            return Latest, (None, self.has_covariates)


def _unpickled(model: bytes, has_covariates: bool) -> Latest:
    return Latest(pickle.loads(model), has_covariates)


class Case(NamedTuple):
    """A chart of the prior, with the model of each batch of data on it and the shape of that model's rows."""

    chart: Chart
    models: tuple[tuple[Traced, Shape], ...] = ()
    outcomes: dict[int, Outcome] = {}
    """Of the batches that were reduced chunk by chunk, by their places."""


@dataclass(frozen=True, eq=False)
class Problem(Record):
    """A prior with all the batches of data seen so far."""

    prior: Measure
    names: tuple[str, ...]
    cases: list[Case]
    batches: tuple[Data, ...]
    atol: float | None
    latest: Latest = Latest()

    def __getstate__(self) -> dict[str, Any]:
        """A prior that is a posterior goes without its own problem, or pickle would recurse down a chain."""
        is_posterior = "_problem" in self.prior.__dict__
        return self.__dict__ | {"prior": self.prior._as_source()} if is_posterior else self.__dict__

    def signature(self, model: Model | None, covariates: Any) -> Signature:
        """For new rows."""
        if model is None and self.latest.model is None:
            raise TypeError("This posterior lost its model, which could not be pickled. Pass model= again.")
        model = self.latest.model if model is None else model
        return models.signature_for(self.prior, model, covariates).renamed(self.names)  # type: ignore[arg-type]

    def require_alike_rows(self) -> None:
        is_by_row = any(case.models[-1][0].measure.batch_shape for case in self.cases)
        if self.latest.has_covariates or is_by_row and self.batches[-1].width == 1:
            raise InvalidDataError(
                "The model was fitted to the old rows one by one, so it does not fit new ones. Pass "
                "covariates= for the new rows, or model= again."
            )

    def with_batch(self, signature: Signature, data: Any) -> Problem:
        signature, data = in_chunks(signature, data)
        cases = []
        for chart, earlier, outcomes in self.cases:
            for part, traced in models.trace(chart, signature):
                check_requirements(part, traced.requirements)
                models.check_mass(part, traced.measure)
                cases.append(Case(part, (*earlier, models.unwrapped(traced)), outcomes))
        latest = Latest(signature.model, bool(signature.fixed))
        return self.changed(latest=latest)._with_rows(cases, data, signature)

    def _with_rows(self, cases: list[Case], data: Any, signature: Signature | None = None) -> Problem:
        """With one more batch, whose model is the last in each case."""
        if isinstance(data, Chunks):
            entries = [(case.chart, *case.models[-1]) for case in cases]
            reduced = Reduction(signature, entries, self.atol, by_lowest_dimension, True).of(data)
            cases = [
                case._replace(outcomes=case.outcomes | {len(self.batches): outcome})
                for case, outcome in zip(cases, reduced.outcomes, strict=True)
            ]
            batch: Data = replace(reduced, outcomes=[])
        else:
            batch = models.read_for([case.models[-1] for case in cases], data)
        return self.changed(cases=cases, batches=(*self.batches, batch))

    def with_more_rows(self, data: Any) -> Problem:
        self.require_alike_rows()
        if is_chunked(data) or isinstance(self.batches[-1], Reduced):
            cases = [case._replace(models=(*case.models, case.models[-1])) for case in self.cases]
            return self._with_rows(cases, read_chunks(data, {}) if is_chunked(data) else data)
        latest = [case.models[-1] for case in self.cases]
        return replace(self, batches=(*self.batches[:-1], self.batches[-1] + models.read_for(latest, data)))

    def account(self, case: Case, place: int, chart: Chart, dimension: int) -> Account:
        traced = case.models[place][0]
        pieces, rows = models.against(traced.on(chart), traced.measure.batch_shape, self.batches[place])
        return Account(
            chart, pieces, rows, self.atol, dimension, functools.partial(self.explained, case, place + 1)
        )

    def explained(self, case: Case, place: int, chart: Chart, dimension: int) -> Explanation:
        """The explanations of the batches from `place` on."""
        if place == len(self.batches):
            parts = [Explanation(dimension, sliced(part)) for part in solvable(chart)]
            return parts[0] if len(parts) == 1 else Explanation(dimension, expand=lambda: parts)
        batch, traced = self.batches[place], case.models[place][0]
        if outcome := case.outcomes.get(place):
            size = dimension + outcome.dimension
            return Explanation(
                size,
                expand=lambda: [self.explained(case, place + 1, part, size) for part in outcome.on(chart)],
            )

        def expand() -> Iterator[Explanation]:
            logs = [
                each.log_likelihood(traced.on(chart), traced.measure.batch_shape) for each in batch.windows
            ]
            for part in settled(chart.times(*logs)) if logs else [chart]:
                if len(batch.values):
                    yield from explain(self.account(case, place, part, dimension))
                else:
                    yield self.explained(case, place + 1, part, dimension)

        return Explanation(dimension, expand=expand)

    def explanations(self) -> Iterator[Explanation]:
        for place, case in enumerate(self.cases):
            yield self.explained(case, 0, case.chart.with_outputs(case.chart.outputs | {CASE: place}), 0)

    def fingerprint(self) -> int:
        """The same for the same observed values, in any order and any batches."""
        return sum(batch.checksum for batch in self.batches)

    def impossible(self) -> ImpossibleDataError:
        for place, batch in enumerate(self.batches):
            accounts = (
                [self.account(case, place, case.chart, 0) for case in self.cases] if len(batch.values) else []
            )
            if accounts and (error := diagnosis(accounts)):
                return error
        return ImpossibleDataError(
            "No parameters that the prior allows can explain all the rows together. Widen the model or the "
            "prior."
        )
