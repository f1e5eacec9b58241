"""The normal law of a vector."""

from typing import Any

import numpy as np
from scipy import special

from measurekit.expr import Value
from measurekit.families.continuous.normal import Normal
from measurekit.families.multivariate.elliptical import Elliptical, draw_about, squared_distance
from measurekit.families.multivariate.on_surface import SEMIDEFINITE, VECTOR
from measurekit.numerics.special.divergence_terms import ratio_deviance
from measurekit.numerics.special.log_gamma import HALF_LOG_TWO_PI
from measurekit.sets.factors import diagonal, root_of
from measurekit.sets.flats import AffineFlat, are_parallel


class MultivariateNormal(Elliptical):
    """`MultivariateNormal(mean, cov)`. With a singular `cov` it lives on a flat, which `base` names."""

    domains = {"mean": VECTOR, "cov": SEMIDEFINITE}
    entry = staticmethod(Normal)

    def __init__(self, mean: Any, cov: Any) -> None:
        self._bind({"mean": mean, "cov": cov})

    @staticmethod
    def log_density(x: Value, mean: Value, cov: Value) -> Value:
        square, rank, log_spread = squared_distance(x - mean, cov)
        return -0.5 * square - (log_spread + rank * HALF_LOG_TWO_PI)

    @staticmethod
    def exact_mean(mean: Value, cov: Value) -> Value:
        return mean

    @staticmethod
    def exact_var(mean: Value, cov: Value) -> Value:
        return diagonal(cov)

    @staticmethod
    def exact_cov(mean: Value, cov: Value) -> Value:
        return cov

    @staticmethod
    def exact_entropy(mean: Value, cov: Value) -> Value:
        _, rank, log_spread = squared_distance(np.zeros(cov.shape[-1]), cov)
        return log_spread + rank * (HALF_LOG_TWO_PI + 0.5)

    @staticmethod
    def exact_kl(mean: Value, cov: Value, other_mean: Value, other_cov: Value) -> Value:
        root, other = root_of(cov), root_of(other_cov)
        shares_flat = are_parallel(root.slopes, other.slopes) & AffineFlat(other_mean, other.slopes).holds(
            mean
        )
        ratio = other.whitener @ root.lower
        spreads = ratio_deviance(np.where(root.free, diagonal(ratio) ** 2, 1.0)).sum(axis=-1)
        shears = np.sum(np.tril(ratio, -1) ** 2, axis=(-2, -1))
        apart = squared_distance(mean - other_mean, other_cov)[0]
        return np.where(shares_flat, 0.5 * (spreads + shears + apart), np.inf)

    @staticmethod
    def exact_total_variation(mean: Value, cov: Value, other_mean: Value, other_cov: Value) -> Value:
        if not (np.all(cov == other_cov) and root_of(cov).is_full):
            return None
        return special.erf(np.sqrt(squared_distance(mean - other_mean, cov)[0] / 8))

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, mean: Value, cov: Value) -> Any:
        return draw_about(mean, cov, rng.standard_normal((*size, cov.shape[-1])))

    @classmethod
    def exact_convolve(cls, own: tuple[Value, ...], other: tuple[Value, ...]) -> Elliptical:
        return cls.from_parameters(own[0] + other[0], own[1] + other[1])
