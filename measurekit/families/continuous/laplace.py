"""The Laplace law."""

import math
from typing import Any

import numpy as np

from measurekit.expr import Value
from measurekit.families.continuous.location_scale import Symmetric
from measurekit.families.domains import REAL, SPREAD
from measurekit.numerics.special.divergence_terms import ratio_deviance
from measurekit.pieces.information import exp_excess


class Laplace(Symmetric):
    """`Laplace(loc, scale)`, with density proportional to `exp(-abs(x - loc) / scale)`."""

    domains = {"loc": REAL, "scale": SPREAD}

    def __init__(self, loc: Any, scale: Any) -> None:
        self._bind({"loc": loc, "scale": scale})

    @staticmethod
    def log_kernel(z: Value) -> Value:
        return -np.abs(z)

    @staticmethod
    def log_normaliser() -> Value:
        return math.log(2)

    @staticmethod
    def standard_logcdf(z: Value) -> Value:
        return np.where(z < 0, z - math.log(2), np.log1p(-0.5 * np.exp(-z)))

    @staticmethod
    def standard_quantile(p: Value) -> Value:
        return np.log(2 * p)

    @staticmethod
    def standard_var() -> Value:
        return 2.0

    @staticmethod
    def standard_moment(j: int) -> Value:
        return 0.0 if j % 2 else float(math.factorial(j))

    @staticmethod
    def standard_entropy() -> Value:
        return 1 + math.log(2)

    @staticmethod
    def exact_kl(loc: Value, scale: Value, other_loc: Value, other_scale: Value) -> Value:
        apart = exp_excess(-np.abs(loc - other_loc) / scale)
        return ratio_deviance(scale, other_scale) + scale / other_scale * apart

    @staticmethod
    def standard_sample(rng: np.random.Generator, size: Any) -> Any:
        return rng.laplace(size=size)
