"""Distributions as measures: a density always says what it is relative to."""

import typing as _typing

from measurekit import _loading
from measurekit.errors import *  # noqa: F403

# These load at their first use.
if _typing.TYPE_CHECKING:
    from measurekit.algebra.compound import compound as compound
    from measurekit.algebra.order_statistic import order_statistic as order_statistic
    from measurekit.algebra.sums import convolve as convolve
    from measurekit.bayes.between import Between as Between
    from measurekit.bayes.domination import Dominated as Dominated
    from measurekit.bayes.domination import Undominated as Undominated
    from measurekit.bayes.domination import domination as domination
    from measurekit.bayes.fitting import Fit as Fit
    from measurekit.bayes.information import fisher_information as fisher_information
    from measurekit.bayes.jeffreys import jeffreys as jeffreys
    from measurekit.bayes.likelihood import Likelihood as Likelihood
    from measurekit.bayes.likelihood import likelihood as likelihood
    from measurekit.bayes.normal_summary import NormalSummary as NormalSummary
    from measurekit.bayes.posterior import JointPosterior as JointPosterior
    from measurekit.bayes.posterior import Posterior as Posterior
    from measurekit.bayes.posterior import log_bayes_factor as log_bayes_factor
    from measurekit.bayes.posterior import posterior as posterior
    from measurekit.bayes.predictive import predictive as predictive
    from measurekit.bayes.summary import Summary as Summary
    from measurekit.derivation.derive import derive as derive
    from measurekit.derivation.steps import Derivation as Derivation
    from measurekit.families.continuous import *  # noqa: F403
    from measurekit.families.discrete import *  # noqa: F403
    from measurekit.families.family import Family as Family
    from measurekit.families.multivariate import *  # noqa: F403
    from measurekit.families.tweedie import Tweedie as Tweedie
    from measurekit.interop.from_scipy import from_scipy as from_scipy
    from measurekit.interop.to_scipy import to_scipy as to_scipy
    from measurekit.joint.joint import Joint as Joint
    from measurekit.measures.bases import Counting as Counting
    from measurekit.measures.bases import Dirac as Dirac
    from measurekit.measures.bases import Discrete as Discrete
    from measurekit.measures.bases import Lebesgue as Lebesgue
    from measurekit.measures.distances import kl as kl
    from measurekit.measures.distances import total_variation as total_variation
    from measurekit.measures.distances import wasserstein as wasserstein
    from measurekit.measures.labelling import MonteCarloWarning as MonteCarloWarning
    from measurekit.measures.measure import Measure as Measure
    from measurekit.measures.relations import singular as singular
    from measurekit.measures.sums import Mixture as Mixture
    from measurekit.plotting.plot import plot as plot
    from measurekit.sets import Integers as Integers
    from measurekit.sets import Interval as Interval
    from measurekit.sets import Naturals as Naturals
    from measurekit.sets import Points as Points
    from measurekit.sets import Positive as Positive
    from measurekit.sets import PositiveDefinite as PositiveDefinite
    from measurekit.sets import Reals as Reals
    from measurekit.sets import Set as Set
    from measurekit.sets import Simplex as Simplex
else:
    __getattr__, __dir__ = _loading.on_demand(
        globals(),
        {
            "algebra.compound": ["compound"],
            "algebra.order_statistic": ["order_statistic"],
            "algebra.sums": ["convolve"],
            "bayes.between": ["Between"],
            "bayes.domination": ["Dominated", "Undominated", "domination"],
            "bayes.fitting": ["Fit"],
            "bayes.information": ["fisher_information"],
            "bayes.jeffreys": ["jeffreys"],
            "bayes.likelihood": ["Likelihood", "likelihood"],
            "bayes.normal_summary": ["NormalSummary"],
            "bayes.posterior": ["JointPosterior", "Posterior", "log_bayes_factor", "posterior"],
            "bayes.predictive": ["predictive"],
            "bayes.summary": ["Summary"],
            "derivation.derive": ["derive"],
            "derivation.steps": ["Derivation"],
            "families.family": ["Family"],
            "interop.from_scipy": ["from_scipy"],
            "interop.to_scipy": ["to_scipy"],
            "joint.joint": ["Joint"],
            "measures.bases": ["Counting", "Dirac", "Discrete", "Lebesgue"],
            "measures.labelling": ["MonteCarloWarning"],
            "measures.measure": ["Measure"],
            "measures.relations": ["singular"],
            "measures.sums": ["Mixture"],
            "sets": [
                "Integers",
                "Interval",
                "Naturals",
                "Points",
                "Positive",
                "PositiveDefinite",
                "Reals",
                "Set",
                "Simplex",
            ],
            "measures.distances": ["kl", "total_variation", "wasserstein"],
            "plotting.plot": ["plot"],
        },
    )
