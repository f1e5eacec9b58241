"""The Dirichlet law."""

from typing import Any

import numpy as np
from scipy import special

from measurekit.analysis.kernel import surely
from measurekit.errors import UndefinedError
from measurekit.expr import Value, is_traced
from measurekit.families.continuous.beta import Beta
from measurekit.families.domains import POSITIVE_VECTOR
from measurekit.families.family import Family
from measurekit.measures.bases import Lebesgue
from measurekit.measures.measure import Measure
from measurekit.numerics.log_densities import log_dirichlet
from measurekit.sets import Simplex


def log_normaliser(alpha: Value) -> Value:
    return np.sum(special.gammaln(alpha), axis=-1) - special.gammaln(np.sum(alpha, axis=-1))


def _others(alpha: Value) -> Value:
    """The sum of all entries but each, without the cancellation of a subtraction."""
    return (
        alpha @ (1 - np.eye(alpha.shape[-1]))
        if alpha.shape[-1] <= 256
        else np.sum(alpha, axis=-1, keepdims=True) - alpha
    )


class Dirichlet(Family):
    """`Dirichlet(alpha)`, on the simplex in its first k - 1 coordinates."""

    domains = {"alpha": POSITIVE_VECTOR}

    def __init__(self, alpha: Any) -> None:
        self._bind({"alpha": alpha})

    @staticmethod
    def reference(alpha: Value) -> Measure:
        return Lebesgue(Simplex(alpha.shape[-1]))

    @staticmethod
    def log_density(x: Value, alpha: Value) -> Value:
        if is_traced(x, alpha):
            return np.sum(special.xlogy(alpha - 1, x), axis=-1) - log_normaliser(alpha)
        return log_dirichlet(x, alpha)

    @staticmethod
    def exact_mean(alpha: Value) -> Value:
        return alpha / np.sum(alpha, axis=-1, keepdims=True)

    @staticmethod
    def exact_var(alpha: Value) -> Value:
        return Beta.exact_var(alpha, _others(alpha))

    @classmethod
    def exact_cov(cls, alpha: Value) -> Value:
        mean, total = cls.exact_mean(alpha), np.sum(alpha, axis=-1)[..., None, None]
        apart = -mean[..., :, None] * mean[..., None, :] / (total + 1)
        return np.where(np.eye(alpha.shape[-1], dtype=bool), cls.exact_var(alpha)[..., None], apart)

    @classmethod
    def exact_mode(cls, alpha: Value) -> Value:
        excess = np.maximum(alpha - 1, 0.0)
        if not np.all(np.any(excess > 0, axis=-1)):
            raise UndefinedError("A Dirichlet law with no alpha above 1 has no single mode. Use the mean.")
        return cls.exact_mean(excess)

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, alpha: Value) -> Any:
        shape = (*size, alpha.shape[-1])
        if alpha.min() >= 0.1:
            draws = rng.standard_gamma(alpha, shape)
            return draws / draws.sum(axis=-1, keepdims=True)
        # Gamma draws of a small shape underflow, so they are made in logs.
        return special.softmax(
            np.log(rng.standard_gamma(alpha + 1, shape)) - rng.standard_exponential(shape) / alpha, axis=-1
        )

    @staticmethod
    def exact_marginal(places: np.ndarray, alpha: Value) -> Family | None:
        return None if places.ndim else Beta(alpha[places], _others(alpha)[places])

    @classmethod
    def from_exponents(cls, exponents: Value) -> tuple[Family, Value] | None:
        alpha = exponents + 1
        return (cls.from_parameters(alpha), log_normaliser(alpha)) if surely(alpha > 0) else None
