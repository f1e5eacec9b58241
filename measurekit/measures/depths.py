"""Ask laws whose tails are worked out on demand for no more depth than each query needs.

A search for a quantile passes through tails far beyond it, and a probability of 1e-400 is just 0.
"""

import contextlib
from typing import Any

import numpy as np

from measurekit._threads import cached_property
from measurekit.expr import is_traced
from measurekit.measures.arguments import quiet, read_level
from measurekit.measures.core import Event
from measurekit.measures.shortcuts import Shortcuts
from measurekit.numerics.convolution.depth import BULK, TAILS, needing
from measurekit.pieces.depths import log_magnification
from measurekit.sets import Set

_LEAST_IN_BULK = np.exp(BULK.trusted + 1)
_FAINTEST_IN_HDI = 5.0  # in logs, from the mass left out to the density at the set's ends


def _least(level: Any) -> float:
    """The log of the smallest tail that these levels name."""
    tails = np.minimum(level, 1 - level)
    return -np.inf if is_traced(tails) else float(np.log(np.min(tails, where=tails > 0, initial=1.0))) - 1


class Depths(Shortcuts):
    @cached_property
    @quiet
    def _log_magnification(self) -> float | None:
        if (gain := log_magnification(self.pieces)) is not None:
            self._total  # noqa: B018  (kept for later queries, so worked out in full)
        return gain

    def _needing(self, log: float) -> contextlib.AbstractContextManager[None]:
        gain = self._log_magnification
        return contextlib.nullcontext() if gain is None else needing(log - gain)

    def _answer(self, query: str, x: Any) -> Any:
        if self._log_magnification is None or query not in ("cdf", "sf", "pdf"):
            return super()._answer(query, x)
        if query != "pdf":
            with self._needing(BULK.trusted):
                value = super()._answer(query, x)
            if is_traced(value) or np.minimum.reduce(value, None, initial=1.0) > _LEAST_IN_BULK:
                return value
        with self._needing(TAILS.trusted):
            return super()._answer(query, x)

    def prob(self, S: Event) -> Any:
        """The probability of a set, or that a predicate holds."""
        with self._needing(TAILS.trusted):
            return super().prob(S)

    @quiet
    def _quantile(self, level: Any, name: str, upper: bool) -> Any:
        with self._needing(_least(read_level(level, name))):
            return super()._quantile(level, name, upper)

    @quiet
    def tail_mean(self, level: Any) -> Any:
        """The average of the quantiles above `level`, which splits an atom that lies on it. It may be
        `inf`.
        """
        with self._needing(_least(read_level(level, "level"))):
            return super().tail_mean(level)

    @quiet
    def hdi(self, level: Any) -> Set:
        """The smallest set with at least `level` of the probability: the heaviest atoms, then the
        highest density.

        Of tied points the least are taken. One interval comes as an `Interval`; `.intervals` lists several.
        """
        with self._needing(_least(read_level(level, "level")) - _FAINTEST_IN_HDI):
            return super().hdi(level)

    def entropy(self) -> Any:
        """The expectation of `-logpdf`, in nats and relative to `base`."""
        with self._needing(BULK.trusted):
            return super().entropy()

    def std(self) -> Any:
        """The standard deviation."""
        variance = self.var()
        if not is_traced(variance) and np.all((variance > 1e-280) & (variance < np.inf)):
            return variance**0.5
        with self._needing(BULK.trusted):
            return super().std()
