"""The law of an observation, with the parameters averaged out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from measurekit.bayes import models
from measurekit.bayes.models import Model, Signature
from measurekit.charts.chart import Chart
from measurekit.charts.charted import POINT, Charted
from measurekit.charts.checking import check_requirements
from measurekit.charts.projection import law_of
from measurekit.charts.settling import capped, settled
from measurekit.charts.ungating import solvable
from measurekit.charts.vectors import Product, charts_of
from measurekit.errors import UndefinedError
from measurekit.joint.building import traced_on
from measurekit.joint.joint import Joint
from measurekit.measures.arguments import quiet
from measurekit.measures.measure import Measure
from measurekit.measures.origins import noted
from measurekit.measures.probability import MASS_TOLERANCE
from measurekit.pieces.piece import Piece, Pieces, Shape
from measurekit.pieces.weight import ONE, Weight, total_of
from measurekit.sets.matching import EPSILON

_OBSERVATION = ("observation",)  # no parameter can have this name


@quiet
def predictive(prior: Measure, model: Model, covariates: Any = None) -> Measure:
    """The model averaged over the prior.

    A batch, such as the rows of `covariates`, makes one joint law with the parameters drawn once.
    """
    return averaged(prior, models.signature_for(prior, model, covariates), f"predictive({prior!r}, model)")


def averaged(prior: Measure, signature: Signature, text: str) -> Measure:
    """The marginal of the prior's charts times the model's. A posterior serves as a prior."""
    names = prior.names if isinstance(prior, Joint) else tuple(signature.names)
    cases, sources = [], [repr(prior)]
    for chart in models.prior_charts(prior, names):
        for part, measure, requirements in traced_on(chart, signature.names, signature):
            check_requirements(part, requirements)
            models.check_mass(part, measure)
            cases.append((part, measure.pieces, measure.batch_shape, measure.event_shape))
            sources.append(repr(measure))
    return averaged_over(cases, prior.product()._total, text, sources)


def _without_rounding(pieces: list[Piece], log_evidence: float) -> list[Piece]:
    """With mass 1, where it misses that only by the rounding of the huge log-evidence of many rows."""
    rounding = 64 * EPSILON * log_evidence
    if rounding < MASS_TOLERANCE:
        return pieces
    log = total_of([each.total for each in pieces]).log
    return [each.weighted(Weight(1.0, -log)) for each in pieces] if abs(log) < rounding else pieces


def averaged_over(
    cases: Sequence[tuple[Chart, Pieces, Shape, Shape]], whole: Weight, text: str, sources: list[str]
) -> Measure:
    """Each case is a chart, the model's pieces on it, how many are drawn, and the shape of one.

    `sources` are the texts of the prior and of the model in each case.
    """
    if whole.log == np.inf:
        raise UndefinedError(
            "The prior is improper, so the average of the model is no probability measure. Use a prior of "
            "finite mass, or the posterior's predictive."
        )
    if len(shapes := {shape + event_shape for _, _, shape, event_shape in cases}) > 1:
        raise TypeError(f"The model must always have one shape, but has each of {sorted(shapes)}.")
    charts = [
        each
        for chart, pieces, shape, _ in cases
        for case in charts_of([Product(ONE, tuple(pieces), shape)] if shape else pieces, "y", _OBSERVATION)
        for part in settled(chart * case)
        for each in solvable(part)
    ]
    charts = [each.with_outputs({POINT: each.outputs[_OBSERVATION]}) for each in capped(charts, len(cases))]
    pieces = [piece.weighted(ONE / whole) for each in charts for piece in law_of(each, each.outputs[POINT])]
    pieces = _without_rounding(pieces, max(abs(each.log) for each in [whole, *[c.weight for c in charts]]))
    joint = [Charted(ONE / whole, each) for each in charts]
    return noted(Measure(pieces, text, (), shapes.pop()), "predictive", list(dict.fromkeys(sources)), joint)
