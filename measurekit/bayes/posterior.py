"""The posterior: the prior, conditioned on data."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from measurekit.bayes import models
from measurekit.bayes.account import Account
from measurekit.bayes.data import Data
from measurekit.bayes.explaining import explain
from measurekit.bayes.impossible import diagnosis
from measurekit.bayes.models import Model, Signature, Traced
from measurekit.charts.chart import Chart
from measurekit.charts.charted import Charted
from measurekit.charts.settling import settled
from measurekit.charts.solution import divergence, mass, total_mass
from measurekit.engines.simulation.draws import LEAST_ESS, Effort
from measurekit.errors import (
    ImpossibleDataError,
    ImproperPosteriorError,
    InvalidDataError,
    NotConvergedError,
    UndefinedError,
)
from measurekit.expr import as_value
from measurekit.joint.checking import check_requirements
from measurekit.joint.disintegration import Explanation, least
from measurekit.joint.joint import Joint, marginal_pieces
from measurekit.measures.arguments import quiet
from measurekit.measures.measure import Measure
from measurekit.measures.probability import Seed
from measurekit.pieces.piece import Shape
from measurekit.pieces.requirements import require
from measurekit.pieces.weight import ONE, Weight

_LOOSEST_EVIDENCE = 0.15


class Case(NamedTuple):
    """A chart of the prior, with the model of each batch of data on it and the shape of that model's rows."""

    chart: Chart
    models: tuple[tuple[Traced, Shape], ...] = ()


@dataclass(frozen=True, eq=False)
class Problem:
    """A prior with all the batches of data seen so far."""

    prior: Measure
    names: tuple[str, ...]
    cases: list[Case]
    batches: tuple[Data, ...]
    atol: float | None

    def with_batch(self, signature: Signature, data: Any) -> Problem:
        cases = []
        for chart, earlier in self.cases:
            for part, traced in models.trace(chart, signature):
                check_requirements(part, traced.requirements)
                models.check_mass(part, traced.measure)
                cases.append(Case(part, (*earlier, models.unwrapped(traced))))
        batch = models.read_for([case.models[-1] for case in cases], data)
        return replace(self, cases=cases, batches=(*self.batches, batch))

    def with_more_rows(self, data: Any) -> Problem:
        latest = [case.models[-1] for case in self.cases]
        if any(traced.measure.batch_shape for traced, _ in latest) and self.batches[-1].width == 1:
            raise InvalidDataError(
                "The model has one member for each of the old rows, so it does not fit new ones. Pass "
                "model= again, with covariates= for the new rows."
            )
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
            return Explanation(dimension, chart)
        batch, traced = self.batches[place], case.models[place][0]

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

    def fingerprint(self) -> np.ndarray:
        """All the observed values in one order, to float32 so that a change of dtype does not matter."""
        parts = [
            part
            for batch in self.batches
            for part in (batch.values, *[end for each in batch.windows for end in each.window[:2]])
        ]
        values = np.concatenate([np.ravel(part) for part in parts])
        return np.sort(values.astype(str if values.dtype == object else np.float32))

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


class Posterior(Measure):
    """A measure like its prior, which also knows the evidence and can take more data."""

    _problem: Problem
    _evidence: Weight
    evidence_dimension: int
    """The dimension of the data's marginal density: the number of values that are not on an atom."""

    @property
    @quiet
    def log_evidence(self) -> float:
        """The log of the data's marginal density, relative to a base measure of `evidence_dimension`."""
        prior_mass = self._problem.prior.product()._total
        if prior_mass.log == np.inf:
            raise UndefinedError(
                "The prior is improper, so the evidence holds an arbitrary constant. Use a prior of finite "
                "mass."
            )
        if self._evidence.error > _LOOSEST_EVIDENCE:
            raise NotConvergedError(
                f"The simulated evidence has a relative error of {self._evidence.error:.2g}. Raise ess."
            )
        return float((self._evidence / prior_mass).log)

    @quiet
    def update(self, data: Any, model: Model | None = None, covariates: Any = None) -> Posterior:
        """The posterior from the first prior and all the data. `model` is for the new rows."""
        problem = self._problem
        if model is None and covariates is None:
            return _solve(problem.with_more_rows(data))
        if model is None:
            raise TypeError("New covariates need the model too: write update(data, model, covariates).")
        signature = models.signature_for(problem.prior, model, covariates)
        return _solve(problem.with_batch(signature.renamed(problem.names), data))


class JointPosterior(Posterior, Joint):
    """The posterior of several named parameters."""


@quiet
def posterior(
    prior: Measure,
    model: Model,
    data: Any,
    covariates: Any = None,
    atol: float | None = None,
    ess: int = 4000,
    rng: Seed = None,
) -> Posterior:
    """The prior conditioned on rows of `data` that are independent given the parameters.

    The model need not be dominated. `atol` is how far a row may lie from an atom and still be that atom.
    `ess` and `rng` govern simulation alone, and have no effect on a closed form or a quadrature.
    """
    signature = models.signature_for(prior, model, covariates)
    names = prior.names if isinstance(prior, Joint) else tuple(signature.names)
    effort = _read_effort(ess, rng)
    cases = [Case(replace(chart, effort=effort)) for chart in models.prior_charts(prior, names)]
    return _solve(Problem(prior, names, cases, (), read_atol(atol)).with_batch(signature, data))


def _read_effort(ess: Any, rng: Seed) -> Effort:
    ess = as_value(ess, "ess")
    require(
        np.ndim(ess) == 0 and 1 <= ess < np.inf, ess, "ess must be one finite number, 1 or more, but is {}."
    )
    seed = 0 if rng is None else int(np.random.default_rng(rng).integers(2**63))
    return Effort(max(math.ceil(ess), LEAST_ESS), seed)


def read_atol(atol: Any) -> float | None:
    if atol is None:
        return None
    atol = as_value(atol, "atol")
    require(
        np.ndim(atol) == 0 and 0 <= atol < np.inf,
        atol,
        "atol must be one finite number, 0 or more, but is {}.",
    )
    return float(atol)


def _solve(problem: Problem) -> Posterior:
    rows = sum(batch.count // batch.width for batch in problem.batches)
    if rows:
        dimension, charts = least(problem.explained(case, 0, case.chart, 0) for case in problem.cases)
        if not charts:
            raise problem.impossible()
        evidence = total_mass(charts)
        if not evidence.log < np.inf:
            where = next(
                (text for chart in charts if mass(chart).log == np.inf and (text := divergence(chart))), ""
            )
            raise ImproperPosteriorError(
                f"The posterior cannot be normalised: its mass is infinite {where}. Use a proper prior, or "
                "more data."
            )
        kept = [chart.with_outputs({name: chart.outputs[name] for name in problem.names}) for chart in charts]
        charted = [Charted(ONE / evidence, chart, True) for chart in kept]
        pieces: Any = (
            charted if isinstance(problem.prior, Joint) else marginal_pieces(charted, problem.names[0])
        )
    else:
        dimension, evidence = 0, problem.prior.product()._total
        pieces = (
            problem.prior.product().normalize() if evidence.log < np.inf else problem.prior.product()
        ).pieces
    text = f"posterior({problem.prior!r}, model, <{rows:,} row{'s' * (rows != 1)}>)"
    result: Posterior
    if isinstance(problem.prior, Joint):
        result = object.__new__(JointPosterior)
        result._fill(pieces, text, problem.prior._layout)
    else:
        result = Posterior(pieces, text, (), problem.prior.batch_shape + problem.prior.event_shape)
    result.__dict__.update(_problem=problem, _evidence=evidence, evidence_dimension=dimension)
    return result


def log_bayes_factor(p: Posterior, q: Posterior) -> float:
    """The log of the evidence for `p` over that for `q`: ±inf where one explains more rows by atoms."""
    if not (isinstance(p, Posterior) and isinstance(q, Posterior)):
        raise TypeError("log_bayes_factor compares two posteriors from the same data.")
    if not np.array_equal(p._problem.fingerprint(), q._problem.fingerprint()):
        raise InvalidDataError(
            "The two posteriors come from different data, so their evidences cannot be compared."
        )
    difference = p.log_evidence - q.log_evidence
    if p.evidence_dimension != q.evidence_dimension:
        return np.inf if p.evidence_dimension < q.evidence_dimension else -np.inf
    return difference
