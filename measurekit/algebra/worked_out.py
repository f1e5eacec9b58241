"""A measure whose tails are worked out on demand, and no deeper than each query needs."""

from typing import Any

import numpy as np

from measurekit.expr import is_traced
from measurekit.measures.arguments import quiet, read_level
from measurekit.measures.core import Event
from measurekit.measures.measure import Measure
from measurekit.numerics.convolution.depth import BULK, TAILS, needing


def _least(level: Any) -> float:
    """The log of the smallest tail that these levels name."""
    tails = np.minimum(level, 1 - level)
    return -np.inf if is_traced(tails) else float(np.log(np.min(tails, where=tails > 0, initial=1.0))) - 1


class WorkedOut(Measure):
    """A search for a quantile passes through tails far beyond it, and a probability of 1e-400 is just 0."""

    def _answer(self, query: str, x: Any) -> Any:
        if query not in ("cdf", "sf", "pdf"):
            return super()._answer(query, x)
        if query != "pdf":
            with needing(BULK.trusted):
                value = super()._answer(query, x)
            if is_traced(value) or np.all(value > np.exp(BULK.trusted + 1)):
                return value
        with needing(TAILS.trusted):
            return super()._answer(query, x)

    def prob(self, S: Event) -> Any:
        with needing(TAILS.trusted):
            return super().prob(S)

    def _quantile(self, level: Any, name: str, upper: bool) -> Any:
        with needing(_least(read_level(level, name))):
            return super()._quantile(level, name, upper)

    @quiet
    def tail_mean(self, level: Any) -> Any:
        with needing(_least(read_level(level, "level"))):
            return super().tail_mean(level)

    def std(self) -> Any:
        with needing(BULK.trusted):
            return super().std()
