"""Stable functions behind the laws of counts, each with its textbook form for analysis."""

import math

import numpy as np
from scipy import special

from measurekit.expr import Value, is_traced, log_of, lower, stable
from measurekit.expr.primitives import EXPIT, NDTR
from measurekit.families.special import beta_cdf
from measurekit.numerics.special import incomplete_beta, log_densities, log_gamma, logspace
from measurekit.numerics.special.bounded_counts import BETA_BINOMIAL, HYPERGEOMETRIC
from measurekit.numerics.special.elementwise import patch
from measurekit.sets.matching import EPSILON

# A smaller chance is known by its log alone.
_FAINT = 1e-300


def chances(p: Value = None, logit: Value = None) -> tuple[Value, Value, Value, Value]:
    """Of success and of failure, and their logs. All are kept, so that either chance may underflow."""
    if logit is not None:
        if is_traced(logit):
            return chances(special.expit(logit))
        log_p, log_q = special.log_expit(logit), special.log_expit(-logit)
        return special.expit(logit), special.expit(-logit), log_p, log_q
    if type(p) is float and 0 < p < 1:
        return p, 1 - p, math.log(p), math.log1p(-p)
    if is_traced(p) and p.op in (EXPIT, NDTR):
        q = p.op(-lower(p.args[0]))
        return p, q, log_of(p), log_of(q)
    return p, 1 - p, log_chance(p, 1 - p), log_chance(1 - p, p)


def up_to(k: Value) -> Value:
    """k + 1 as a shape. It is kept positive below the support, where the answer is known without it."""
    return np.maximum(k + 1, 1.0)


def least_peak(rises_until: Value) -> Value:
    """The mode of masses that exceed the one before at each k < `rises_until`. Rounding breaks no tie."""
    nearest = np.rint(rises_until)
    is_tie = np.abs(rises_until - nearest) <= 4 * EPSILON * nearest
    return np.maximum(np.where(is_tie, nearest - 1, np.floor(rises_until)), 0.0)


def _log_chance(p: Value, q: Value) -> Value:
    """log p, from the smaller of p and q = 1 - p."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return logspace.log_pair(p, q)[0]


def _log_choose(n: Value, k: Value) -> Value:
    return special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)


def _log_trials(successes: Value, failures: Value, log_p: Value, log_q: Value) -> Value:
    return logspace.times_log(successes, log_p) + logspace.times_log(failures, log_q)


def _log_faint_binomial(k: Value, n: Value, log_p: Value, log_q: Value) -> Value:
    return log_gamma.log_choose(n, k) + _log_trials(k, n - k, log_p, log_q)


def _log_binomial_mass(k: Value, n: Value, p: Value, q: Value, log_p: Value, log_q: Value) -> Value:
    faint = ((p < _FAINT) | (q < _FAINT)) & (k >= 0) & (k <= n)
    return patch(log_densities.log_binomial(k, n, p, q), faint, _log_faint_binomial, k, n, log_p, log_q)


def _log_at_least(successes: Value, failures: Value, p: Value, q: Value, log_p: Value, log_q: Value) -> Value:
    """The log chance of at least `successes`, one or more, in `successes + failures` trials."""
    successes, failures = np.maximum(successes, 1.0), np.maximum(failures, 0.0)
    result = incomplete_beta.log_beta_cdf(successes, failures + 1, p, q)
    # With a faint chance, the tail is its first term.
    return patch(result, p < _FAINT, _log_faint_binomial, successes, successes + failures, log_p, log_q)


def _log_beta_binomial_mass(k: Value, n: Value, a: Value, b: Value) -> Value:
    return BETA_BINOMIAL.log_mass(k, n, a, b)


def _log_hypergeometric_mass(k: Value, good: Value, bad: Value, draws: Value) -> Value:
    return HYPERGEOMETRIC.log_mass(k, good, bad, draws)


log_chance = stable(_log_chance, lambda p, q: np.log(p))
log_trials = stable(
    _log_trials, lambda successes, failures, log_p, log_q: successes * log_p + failures * log_q
)
log_binomial_mass = stable(
    _log_binomial_mass, lambda k, n, p, q, log_p, log_q: k * log_p + (n - k) * log_q + _log_choose(n, k)
)
log_at_least = stable(
    _log_at_least, sympy=lambda s, wins, losses, p, q, *logs: s.log(beta_cdf(s, wins, losses + 1, p, q))
)
log_negative_binomial = stable(
    log_densities.log_negative_binomial,
    lambda k, r, p, q: (
        r * np.log(p)
        + special.xlogy(k, q)
        + special.gammaln(k + r)
        - special.gammaln(r)
        - special.gammaln(k + 1)
    ),
)
log_beta_binomial_mass = stable(
    _log_beta_binomial_mass,
    lambda k, n, a, b: _log_choose(n, k) + special.betaln(k + a, n - k + b) - special.betaln(a, b),
)
log_hypergeometric_mass = stable(
    _log_hypergeometric_mass,
    lambda k, good, bad, draws: (
        _log_choose(good, k) + _log_choose(bad, draws - k) - _log_choose(good + bad, draws)
    ),
)
