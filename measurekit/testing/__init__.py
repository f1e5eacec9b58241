"""Checks of measures, samplers and posteriors, and Hypothesis strategies that reach the hard cases."""

import typing as _typing

from measurekit.testing.laws import check_measure as check_measure
from measurekit.testing.posteriors import check_posterior as check_posterior
from measurekit.testing.samplers import check_sampler as check_sampler

_STRATEGIES = "bayes_problems", "maps", "measures", "probability_measures", "sets"

# These load at their first use, so that the checks work without Hypothesis.
if _typing.TYPE_CHECKING:
    from measurekit.testing.strategies import bayes_problems as bayes_problems
    from measurekit.testing.strategies import maps as maps
    from measurekit.testing.strategies import measures as measures
    from measurekit.testing.strategies import probability_measures as probability_measures
    from measurekit.testing.strategies import sets as sets
else:
    __all__ = ["check_measure", "check_posterior", "check_sampler", *_STRATEGIES]

    def __getattr__(name):
        if name not in _STRATEGIES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from measurekit.testing import strategies

        return getattr(strategies, name)

    def __dir__():
        return __all__
