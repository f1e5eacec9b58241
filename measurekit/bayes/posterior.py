"""The posterior: the prior, conditioned on data."""

from __future__ import annotations

import math
from typing import Any, Self, cast, overload

import numpy as np

from measurekit.bayes import models
from measurekit.bayes.models import Model
from measurekit.bayes.predictive import averaged, averaged_over
from measurekit.bayes.problem import CASE, Case, Problem
from measurekit.bayes.summary import Summary
from measurekit.bayes.to_arviz import inference_data
from measurekit.charts.chart import Chart
from measurekit.charts.charted import Charted
from measurekit.charts.plateaus import plateau
from measurekit.charts.solution import divergence, mass, solved, total_mass
from measurekit.engines.simulation.draws import LEAST_ESS, Effort
from measurekit.errors import (
    ImproperPosteriorError,
    InvalidDataError,
    NotConvergedError,
    UndefinedError,
)
from measurekit.expr import as_value
from measurekit.joint.disintegration import least
from measurekit.joint.joint import Joint, marginal_pieces
from measurekit.measures.arguments import in_symbols, quiet, read_rng, read_size
from measurekit.measures.measure import Measure
from measurekit.measures.probability import Seed
from measurekit.pieces.requirements import require
from measurekit.pieces.weight import ONE, Weight

_LOOSEST_EVIDENCE = 0.15


class Posterior(Measure):
    """A measure like its prior, which also knows the evidence and can take more data."""

    _problem: Problem
    _evidence: Weight
    _charts: list[Chart]
    """With the outputs that say what became of the prior's variables."""
    _passed_over: list[int]
    evidence_dimension: int
    """The dimension of the data's marginal density: the number of values that are not on an atom."""

    def _as_source(self) -> Measure:
        """Without the data and the model."""
        return self._like(self.pieces, repr(self))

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
    def update(self, data: Any, model: Model | None = None, covariates: Any = None) -> Self:
        """The posterior from the first prior and all the data. `model` is for the new rows."""
        problem = self._problem
        if model is None and covariates is None:
            return cast(Self, _solve(problem.with_more_rows(data)))
        return cast(Self, _solve(problem.with_batch(problem.signature(model, covariates), data)))

    @quiet
    def predictive(self, model: Model | None = None, covariates: Any = None) -> Measure:
        """The law of a new observation. The rows of `covariates` make one joint law, and `[i]` is a
        marginal.
        """
        problem, text = self._problem, f"{self!r}.predictive()"
        if model is not None or covariates is not None:
            return averaged(self, problem.signature(model, covariates), text)
        problem.require_alike_rows()
        cases = [(chart, *problem.cases[chart.outputs[CASE]].models[-1]) for chart in self._charts]
        return averaged_over(
            [(chart, traced.on(chart), shape, traced.measure.event_shape) for chart, traced, shape in cases],
            self._evidence,
            text,
            [repr(self), *(repr(traced.measure) for _, traced, _ in cases)],
        )

    @quiet
    def summary(self) -> Summary:
        """A table of each marginal's mean, standard deviation, quantiles, mass on atoms and error."""
        return Summary.of(self, self._problem.names[0])

    @quiet
    def to_arviz(self, draws: int = 1000, chains: int = 4, rng: Seed = 0, log_likelihood: bool = True) -> Any:
        """`draws` draws in each chain, and each row's log-likelihood at them, for ArviZ.

        The result is a `DataTree`, or before ArviZ 1 an `InferenceData`.
        Where rows have no likelihood, as in an undominated model, that group is left out with a warning.
        """
        self._law  # noqa: B018
        shape = read_size([chains, draws])
        require(min(shape) > 0, shape, "chains and draws must be 1 or more, but are {}.")
        generator, attrs = read_rng(rng), {"method": self.method}
        return inference_data(self._problem, self._charts, shape, generator, log_likelihood, attrs)


class JointPosterior(Posterior, Joint):
    """The posterior of several named parameters."""


@overload
def posterior(
    prior: Joint,
    model: Model,
    data: Any,
    covariates: Any = None,
    atol: float | None = None,
    ess: int = 4000,
    rng: Seed = None,
) -> JointPosterior: ...
@overload
def posterior(
    prior: Measure,
    model: Model,
    data: Any,
    covariates: Any = None,
    atol: float | None = None,
    ess: int = 4000,
    rng: Seed = None,
) -> Posterior: ...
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

    `model` maps parameters to the probability measure of one row, and need not be dominated. `prior` is a
    `Joint` of its arguments or, for one parameter, any measure. `data` is an array (Dask's too), a
    `Between` or a `NormalSummary`, and `covariates` fills the model's other arguments by name.

    `atol` is how far a row may lie from an atom and still be that atom. `ess` and `rng` govern simulation
    alone, and have no effect on a closed form or a quadrature.

    >>> mk.posterior(mk.Beta(1, 1), lambda p: mk.Bernoulli(p), [1, 1, 0]).closed_form
    Beta(3, 2)
    """
    signature = models.signature_for(prior, model, covariates)
    names = prior.names if isinstance(prior, Joint) else tuple(signature.names)
    effort = _read_effort(ess, rng)
    cases = [Case(chart.changed(effort=effort)) for chart in models.prior_charts(prior, names)]
    return _solve(Problem(prior, names, cases, (), read_atol(atol)).with_batch(signature, data))


def _read_effort(ess: Any, rng: Seed) -> Effort:
    ess = as_value(ess, "ess")
    require(
        np.ndim(ess) == 0 and 1 <= ess < np.inf, ess, "ess must be one finite number, 1 or more, but is {}."
    )
    seed = 0 if rng is None else int(read_rng(rng).integers(2**63))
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


def _divergence(charts: list[Chart]) -> str | None:
    """Where the mass is infinite; None if it is finite."""
    level = next((text for chart in charts if solved(chart)[1] and (text := plateau(chart))), None)
    if level or total_mass(charts).log < np.inf:
        return level
    return next((text for chart in charts if mass(chart).log == np.inf and (text := divergence(chart))), "")


def _solve(problem: Problem) -> Posterior:
    rows = sum(batch.count // batch.width for batch in problem.batches)
    if rows:
        dimension, charts, passed_over = least(problem.explanations())
        if not charts:
            raise problem.impossible()
        if (where := _divergence(charts)) is not None:
            raise ImproperPosteriorError(
                f"The posterior cannot be normalised: its mass is infinite {where}. Use a proper prior, or "
                "more data."
            )
        evidence = total_mass(charts)
        kept = [chart.with_outputs({name: chart.outputs[name] for name in problem.names}) for chart in charts]
        charted = [Charted(ONE / evidence, chart, True) for chart in kept]
        pieces: Any = (
            charted if isinstance(problem.prior, Joint) else marginal_pieces(charted, problem.names[0])
        )
    else:
        dimension, passed_over, evidence = 0, [], problem.prior.product()._total
        charts = [
            case.chart.with_outputs(case.chart.outputs | {CASE: i}) for i, case in enumerate(problem.cases)
        ]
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
    result.__dict__.update(
        _problem=problem,
        _evidence=evidence,
        _charts=charts,
        _passed_over=passed_over,
        evidence_dimension=dimension,
    )
    return result


def log_bayes_factor(p: Posterior, q: Posterior) -> float:
    """The log of the evidence for `p` over that for `q`: ±inf where one explains more rows by atoms."""
    if not (isinstance(p, Posterior) and isinstance(q, Posterior)):
        raise TypeError("log_bayes_factor compares two posteriors from the same data.")
    if p._is_symbolic or q._is_symbolic:
        return in_symbols("log_bayes_factor", p, q)
    if p._problem.fingerprint() != q._problem.fingerprint():
        raise InvalidDataError(
            "The two posteriors come from different data, so their evidences cannot be compared."
        )
    difference = p.log_evidence - q.log_evidence
    if p.evidence_dimension != q.evidence_dimension:
        return np.inf if p.evidence_dimension < q.evidence_dimension else -np.inf
    return difference
