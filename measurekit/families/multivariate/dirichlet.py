"""The Dirichlet law."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from measurekit.analysis.kernel import surely
from measurekit.errors import UndefinedError
from measurekit.expr import Value, is_traced
from measurekit.families.continuous.beta import Beta
from measurekit.families.continuous.beta_prime import BetaPrime
from measurekit.families.domains import POSITIVE_VECTOR
from measurekit.families.family import Family
from measurekit.families.multivariate import shares
from measurekit.families.multivariate.on_surface import SurfaceFamily, has_entries
from measurekit.measures.bases import Dirac
from measurekit.measures.measure import Measure
from measurekit.numerics.special.divergence_terms import gamma_divergence
from measurekit.numerics.special.gamma_series import gamma_entropy
from measurekit.numerics.special.vector_densities import log_dirichlet
from measurekit.sets import Simplex, Surface

CONCENTRATIONS = replace(POSITIVE_VECTOR, also=has_entries)
_MANY_DRAWS = 1024


def log_normaliser(alpha: Value) -> Value:
    return np.sum(special.gammaln(alpha), axis=-1) - special.gammaln(np.sum(alpha, axis=-1))


class Dirichlet(SurfaceFamily):
    """`Dirichlet(alpha)`, on the simplex in its first k - 1 coordinates."""

    domains = {"alpha": CONCENTRATIONS}

    def __init__(self, alpha: Any) -> None:
        self._bind({"alpha": alpha})

    @staticmethod
    def surface(alpha: Value) -> Surface:
        return Simplex(alpha.shape[-1])

    @staticmethod
    def log_density(x: Value, alpha: Value) -> Value:
        if is_traced(x, alpha):
            return np.sum(special.xlogy(alpha - 1, x), axis=-1) - log_normaliser(alpha)
        return log_dirichlet(x, alpha)

    @staticmethod
    def exact_mean(alpha: Value) -> Value:
        return shares.shares_of(alpha)

    @staticmethod
    def exact_var(alpha: Value) -> Value:
        return shares.choice_variance(alpha) / (np.sum(alpha, axis=-1, keepdims=True) + 1)

    @staticmethod
    def exact_cov(alpha: Value) -> Value:
        return shares.choice_covariance(alpha) / (np.sum(alpha, axis=-1, keepdims=True)[..., None] + 1)

    @staticmethod
    def exact_mode(alpha: Value) -> Value:
        excess = np.maximum(alpha - 1, 0.0) if alpha.shape[-1] > 1 else alpha
        if not np.all(np.any(excess > 0, axis=-1)):
            raise UndefinedError("A Dirichlet law with no alpha above 1 has no single mode. Use the mean.")
        return shares.shares_of(excess)

    @staticmethod
    def exact_entropy(alpha: Value) -> Value:
        total = np.sum(alpha, axis=-1)
        parts = np.sum(gamma_entropy(alpha), axis=-1) - gamma_entropy(total)
        return parts - (alpha.shape[-1] - 1) * special.digamma(total)

    @staticmethod
    def exact_kl(alpha: Value, other: Value) -> Value:
        parts = gamma_divergence(alpha, other, shares.shares_of(alpha) / shares.shares_of(other))
        return parts.sum(axis=-1) - gamma_divergence(alpha.sum(axis=-1), other.sum(axis=-1), 1.0)

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, alpha: Value) -> Any:
        shape = (*size, alpha.shape[-1])
        if alpha.ndim == 1 and alpha.min() >= 0.1 and math.prod(size) >= _MANY_DRAWS:
            # One shape at a time, both the draws and their sums run in long loops.
            gammas = np.stack([rng.standard_gamma(each, size) for each in alpha])
            return shares.shares_of(np.moveaxis(gammas, 0, -1))
        if alpha.min(initial=np.inf) >= 0.1:
            return shares.shares_of(rng.standard_gamma(alpha, shape))
        # Gamma draws of a small shape underflow, so they are made in logs.
        return special.softmax(
            np.log(rng.standard_gamma(alpha + 1, shape)) - rng.standard_exponential(shape) / alpha, axis=-1
        )

    @classmethod
    def exact_marginal(cls, places: np.ndarray, alpha: Value) -> Measure | None:
        if places.ndim:
            return shares.pooled(places, alpha, cls)
        return Beta(alpha[places], shares.others(alpha)[places]) if alpha.size > 1 else Dirac(1.0)

    @staticmethod
    def exact_ratio(above: np.ndarray, below: np.ndarray, alpha: np.ndarray) -> Measure | None:
        """The law of `(above @ x) / (below @ x)`, where that sets one group of shares against another."""
        kinds = np.unique(np.column_stack([below, above])[(above != 0) | (below != 0)], axis=0)
        if len(kinds) != 2 or kinds[0, 0] not in (0, kinds[1, 0]) or not kinds[1, 0] > 0:
            return None
        first, second = (alpha[(below == each[0]) & (above == each[1])].sum() for each in kinds)
        low, high = kinds[:, 1] / kinds[1, 0]
        if kinds[0, 0]:
            return Beta(second, first).scale(high - low).shift(low)
        return BetaPrime(first, second).scale(low).shift(high)

    @classmethod
    def from_exponents(cls, exponents: Value) -> tuple[Family, Value] | None:
        alpha = exponents + 1
        return (cls.from_parameters(alpha), log_normaliser(alpha)) if surely(alpha > 0) else None
