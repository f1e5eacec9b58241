"""Kullback-Leibler divergences between laws of vectors, reduced to short sums and integrals."""

from typing import Any

import numpy as np
from scipy import special

from measurekit.families.multivariate.dirichlet_multinomial import DirichletMultinomial
from measurekit.families.multivariate.elliptical import Elliptical
from measurekit.families.multivariate.multinomial import Multinomial
from measurekit.families.multivariate.student_t import MultivariateT
from measurekit.numerics.special.log_densities import log_negative_binomial, log_poisson
from measurekit.sets.factors import root_of

_MOST_TERMS = 10_000_000
_LEAST_DF = 0.25
# The trapezoid rule in logs is exact to rounding at this step, over all but e ** -_REACH of a law.
_STEP, _REACH = 0.25, 40.0


def reduced_kl(own: Any, other: Any) -> float | None:
    """Between two single laws, to about 1e-13 absolutely. None if the pair has no such reduction."""
    if type(own) is type(other) and all(map(np.array_equal, own.parameters, other.parameters)):
        return 0.0
    if all(isinstance(each, Multinomial | DirichletMultinomial) for each in (own, other)):
        return _between_counts(own, other)
    if all(isinstance(each, Elliptical) and root_of(each.parameters[-1]).is_full for each in (own, other)):
        return _between_ellipses(own, other)
    return None


def _log_terms(law: Any, k: np.ndarray) -> tuple[np.ndarray, float]:
    """The counts are independent given their sum: each one's log-mass at `k`, and that of the sum."""
    n, weights = law.parameters
    if isinstance(law, Multinomial):
        return log_poisson(k, n * weights[:, None]), log_poisson(n, n)
    total = weights.sum()
    p, q = total / (total + n), n / (total + n)
    return log_negative_binomial(k, weights[:, None], p, q), log_negative_binomial(n, total, p, q)


def _between_counts(own: Any, other: Any) -> float | None:
    n, weights = own.parameters
    if n != other.parameters[0] or n and np.any((weights > 0) & (other.parameters[1] == 0)):
        return np.inf
    if not 0 < n * weights.size <= _MOST_TERMS:
        return None
    k = np.arange(n + 1)
    masses = np.stack([own.exact_marginal(np.array(i), n, weights).pdf(k) for i in range(weights.size)])
    (terms, whole), (other_terms, other_whole) = _log_terms(own, k), _log_terms(other, k)
    return max(float(np.sum(masses * (terms - other_terms), where=masses > 0) - (whole - other_whole)), 0.0)


def _between_ellipses(own: Elliptical, other: Elliptical) -> float | None:
    (*_, centre, matrix), (*_, other_centre, other_matrix) = own.parameters, other.parameters
    df, other_df = (
        each.parameters[0] if isinstance(each, MultivariateT) else np.inf for each in (own, other)
    )
    # Along these axes, the other law's Mahalanobis square is a sum of independent terms given the precision.
    whitener = root_of(other_matrix).whitener
    axes, spreads, _ = np.linalg.svd(whitener @ root_of(matrix).lower)
    offsets = axes.T @ whitener @ (centre - other_centre)
    if other_df == np.inf:
        fall = (spreads @ spreads / (1 - 2 / df) + offsets @ offsets) / 2 if df > 2 else np.inf
    elif df < _LEAST_DF or not np.isfinite(spreads @ spreads + offsets @ offsets):
        return None
    else:
        fall = (other_df + centre.size) / 2 * _mean_log1p(df, spreads**2 / other_df, offsets**2 / other_df)
    return max(float(fall - other.logpdf(other_centre) - own.entropy()), 0.0)


def _mean_log1p(df: float, variances: np.ndarray, squares: np.ndarray) -> float:
    """E log(1 + |Y|²) for a t vector Y, as Frullani's integral of the Laplace transform of |Y|²."""
    logs, weights = _log_precisions(df)
    largest = np.logaddexp(np.log(variances.sum()) - logs[0], np.log1p(squares.sum()))
    log_s = np.arange(np.log(_REACH), -largest - _REACH, -_STEP)[:, None]
    log_transform = np.zeros((log_s.size, logs.size))
    for variance, square in zip(variances, squares, strict=True):
        widening = np.logaddexp(0.0, np.log(2 * variance) + log_s - logs)
        log_transform -= widening / 2 + square * np.exp(log_s - widening)
    return float(-_STEP * np.exp(-np.exp(log_s[:, 0])) @ np.expm1(log_transform) @ weights)


def _log_precisions(df: float) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights for the log of a chi-squared variable over its `df`."""
    if df == np.inf:
        return np.zeros(1), np.ones(1)
    shape = df / 2
    bell = np.sqrt(2 * _REACH / shape)
    logs = np.arange(-bell - _REACH / shape, min(bell, 8.0), min(_STEP, 0.5 / np.sqrt(shape)))
    return logs, special.softmax(shape * (logs - np.expm1(logs)))
