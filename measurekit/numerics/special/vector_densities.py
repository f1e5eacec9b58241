"""Log-densities of shares and of counts, over the last axis, with the conventions of `log_densities`."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import gammaln

from measurekit.numerics.special.elementwise import MODERATE, Values, any_true, as_floats, short_list
from measurekit.numerics.special.log_densities import (
    has_nan,
    log_gamma_density,
    log_negative_binomial,
    log_poisson,
    vanish,
)
from measurekit.numerics.special.log_gamma import log_beta
from measurekit.numerics.special.logspace import times_log

_ROWS_PER_ENTRY = 8


def log_dirichlet(x: Values, alpha: Values) -> Values:
    """The Dirichlet log-density over the last axis. Where a zero meets a pole, the zero wins."""
    shares, shapes = short_list(x), short_list(alpha)
    if len(shares) == len(shapes) > 0 and min(shares) > 0 and sum(shapes) <= MODERATE:
        terms = [(a - 1) * math.log(share) - math.lgamma(a) for share, a in zip(shares, shapes, strict=True)]
        return sum(terms) + math.lgamma(sum(shapes))
    x, alpha = as_floats(x, alpha)
    total = alpha.sum(axis=-1)
    if any_true(total > MODERATE):
        # Independent gamma variables given that their sum is 1, which this rate makes its peak.
        result = log_gamma_density(x, alpha, total[..., None]).sum(axis=-1)
        result -= log_gamma_density(1.0, total, total)
    else:
        result = times_log(alpha - 1, np.log(x)).sum(axis=-1) + (gammaln(total) - gammaln(alpha).sum(axis=-1))
    return _vanish_rows(result, x, alpha)


def log_multinomial(k: Values, p: Values) -> Values:
    """The multinomial log-mass over the last axis; the number of trials is the sum of k."""
    counts, chances = short_list(k), short_list(p)
    if len(counts) == len(chances) > 0 and min(counts) >= 0 and min(chances) > 0 and sum(counts) <= MODERATE:
        terms = [c * math.log(chance) - math.lgamma(c + 1) for c, chance in zip(counts, chances, strict=True)]
        return sum(terms) + math.lgamma(sum(counts) + 1)
    k, p = as_floats(k, p)
    n = k.sum(axis=-1)
    if trials := _shared_total(k, n, p):
        return _summed_from_table(lambda k: log_poisson(k, trials * p), k, trials) - log_poisson(
            np.array(trials), trials
        )
    if any_true(n > MODERATE):
        # Independent Poisson counts given their sum.
        result = log_poisson(k, n[..., None] * p).sum(axis=-1) - log_poisson(n, n)
    else:
        result = times_log(k, np.log(p)).sum(axis=-1) + (gammaln(n + 1) - gammaln(k + 1).sum(axis=-1))
    return _vanish_rows(result, k, p)


def log_dirichlet_multinomial(k: Values, alpha: Values) -> Values:
    """The Dirichlet-multinomial log-mass over the last axis; the number of trials is the sum of k."""
    counts, shapes = short_list(k), short_list(alpha)
    if len(counts) == len(shapes) > 0 and min(counts) >= 0 and sum(counts) + sum(shapes) <= MODERATE:
        return sum(map(_log_ways, counts, shapes)) - _log_ways(sum(counts), sum(shapes))
    k, alpha = as_floats(k, alpha)
    n, total = k.sum(axis=-1), alpha.sum(axis=-1)
    n = (trials := _shared_total(k, n, alpha)) or n
    # Independent negative binomial counts given their sum, with the p that puts the sum at its peak.
    p, q = total / (total + n), n / (total + n)
    if trials:
        result = _summed_from_table(lambda k: log_negative_binomial(k, alpha, p, q), k, trials)
    else:
        result = log_negative_binomial(k, alpha, p[..., None], q[..., None]).sum(axis=-1)
    return _vanish_rows(result - log_negative_binomial(n, total, p, q), k, alpha)


def _log_ways(k: float, shape: float) -> float:
    """The log of the coefficient in a negative binomial mass."""
    return -log_beta(shape, k) - math.log(k) if k else 0.0


def _vanish_rows(result: Values, points: Values, parameters: Values) -> Values:
    if not has_nan(result):
        return result
    return vanish(result, points.max(axis=-1), parameters.max(axis=-1))


def _shared_total(k: np.ndarray, n: Values, parameters: np.ndarray) -> float | None:
    """The one sum `n` of many rows of whole counts, if a table of all the counts up to it would repay."""
    if k.ndim != 2 or parameters.ndim != 1 or not 0 < n[:1].sum() * _ROWS_PER_ENTRY < len(k):
        return None
    return float(n[0]) if np.all(n == n[0]) and k.min() >= 0 and np.all(np.floor(k) == k) else None


def _summed_from_table(term: Callable[[np.ndarray], np.ndarray], k: np.ndarray, most: float) -> Values:
    """`term(k).sum(axis=-1)`, for whole counts up to `most`."""
    table = term(np.arange(most + 1)[:, None]).T.copy()
    return sum(own.take(counts.astype(np.intp), mode="clip") for own, counts in zip(table, k.T, strict=True))
