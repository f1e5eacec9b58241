"""Log-masses and log-tails of the beta-binomial and hypergeometric laws, whose tails are sums."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from measurekit.numerics.special.elementwise import Values, as_floats, blank, branch, fill, patch, select
from measurekit.numerics.special.log_densities import log_beta_binomial, log_hypergeometric
from measurekit.numerics.special.logspace import log1mexp
from measurekit.numerics.special.smooth_sums import log_smooth_sum

# A log-probability above this is taken from its complement, which keeps its relative accuracy.
_LIKELY = -0.25


@dataclass(frozen=True)
class BoundedCount:
    """A law whose masses have one peak, near the mean, or else peak at the ends."""

    log_term: Callable[..., Values]
    landmarks: Callable[..., tuple[Values, Values, Values]]
    """The least point, the mean and the greatest point."""

    def log_mass(self, k: Values, *parameters: Values) -> Values:
        result = self.log_term(k, *parameters)
        lo, _, hi = self.landmarks(*parameters)
        return patch(result, (result > _LIKELY) & ((k == lo) | (k == hi)), self._log_end, k, *parameters)

    def _log_end(self, k: Values, *parameters: Values) -> Values:
        return _once_each(self._from_the_rest, k, *parameters)

    def _from_the_rest(self, k: Values, *parameters: Values) -> Values:
        lo, _, hi = self.landmarks(*parameters)
        return log1mexp(log_smooth_sum(self.log_term, lo + (k == lo), hi - (k == hi), *parameters))

    def log_cdf(self, k: Values, *parameters: Values) -> Values:
        return self._log_tail(False, k, *parameters)

    def log_sf(self, k: Values, *parameters: Values) -> Values:
        return self._log_tail(True, k, *parameters)

    def _log_tail(self, upper: bool, k: Values, *parameters: Values) -> Values:
        k, *numbers = as_floats(k, *parameters)
        lo, _, hi = self.landmarks(*numbers)
        result = fill(blank(k, *numbers), k < lo, 0.0 if upper else -np.inf)
        result = fill(result, k >= hi, -np.inf if upper else 0.0)
        inner = partial(_once_each, partial(self._inner_tail, upper))
        return patch(result, (lo <= k) & (k < hi), inner, k, *numbers)

    def _inner_tail(self, upper: bool, k: Values, *parameters: Values) -> Values:
        # The side without the mean has no peak far from k. Where it is the larger, neither has the other.
        above = k + 0.5 > self.landmarks(*parameters)[1]
        log = self._side(above, k, *parameters)
        is_larger = log > _LIKELY
        log = patch(log, is_larger, self._side, ~above, k, *parameters)
        return branch((above ^ is_larger) == upper, np.positive, log1mexp, log)

    def _side(self, above: Values, k: Values, *parameters: Values) -> Values:
        lo, _, hi = self.landmarks(*parameters)
        return log_smooth_sum(self.log_term, select(above, k + 1, lo), select(above, hi, k), *parameters)


def _once_each(function: Callable[..., Values], k: Values, *parameters: Values) -> Values:
    """`function(k, *parameters)`, without repeating its work on a long array of counts from one law."""
    if not np.ndim(k) or any(map(np.ndim, parameters)):
        return function(k, *parameters)
    distinct, places = np.unique(k, return_inverse=True)
    return function(distinct, *parameters)[places]


def _beta_binomial_landmarks(n: Values, a: Values, b: Values) -> tuple[Values, Values, Values]:
    return 0.0, n * (a / (a + b)), n


def _hypergeometric_landmarks(good: Values, bad: Values, draws: Values) -> tuple[Values, Values, Values]:
    return np.maximum(draws - bad, 0.0), draws * (good / np.maximum(good + bad, 1.0)), np.minimum(good, draws)


BETA_BINOMIAL = BoundedCount(log_beta_binomial, _beta_binomial_landmarks)
HYPERGEOMETRIC = BoundedCount(log_hypergeometric, _hypergeometric_landmarks)
