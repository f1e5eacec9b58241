"""The Cauchy law."""

import math
from typing import Any

import numpy as np

from measurekit.expr import Value
from measurekit.families.continuous.location_scale import Symmetric
from measurekit.families.continuous.student_t import StudentT
from measurekit.families.domains import REAL, SPREAD
from measurekit.families.family import Family
from measurekit.families.special import cauchy_cdf, log1p_square, log_share


class Cauchy(Symmetric):
    """`Cauchy(loc, scale)`, which has no mean."""

    domains = {"loc": REAL, "scale": SPREAD}

    def __init__(self, loc: Any, scale: Any) -> None:
        self._bind({"loc": loc, "scale": scale})

    @staticmethod
    def canonical(loc: Value, scale: Value) -> Family:
        return StudentT.from_parameters(1.0, loc, scale)

    @staticmethod
    def log_kernel(z: Value) -> Value:
        return -log1p_square(z)

    @staticmethod
    def log_normaliser() -> Value:
        return math.log(math.pi)

    @staticmethod
    def standard_logcdf(z: Value) -> Value:
        return log_share(cauchy_cdf(z), cauchy_cdf(-z))

    @staticmethod
    def exact_cdf(x: Value, loc: Value, scale: Value) -> Value:
        return cauchy_cdf((x - loc) / scale)

    @staticmethod
    def exact_sf(x: Value, loc: Value, scale: Value) -> Value:
        return cauchy_cdf((loc - x) / scale)

    @staticmethod
    def standard_quantile(p: Value) -> Value:
        return np.where(p < 0.25, -1 / np.tan(np.pi * p), np.tan(np.pi * (p - 0.5)))

    @staticmethod
    def standard_mean() -> Value:
        return np.nan

    @staticmethod
    def standard_var() -> Value:
        return np.nan

    @staticmethod
    def standard_moment(j: int) -> Value:
        return StudentT.standard_moment(j, 1.0)

    @staticmethod
    def standard_entropy() -> Value:
        return math.log(4 * math.pi)

    @staticmethod
    def exact_kl(loc: Value, scale: Value, other_loc: Value, other_scale: Value) -> Value:
        distance = np.hypot(loc - other_loc, scale - other_scale) / (
            2 * np.sqrt(scale) * np.sqrt(other_scale)
        )
        return np.where(distance < 1e100, np.log1p(np.square(distance)), 2 * np.log(distance))

    @staticmethod
    def standard_sample(rng: np.random.Generator, size: Any) -> Any:
        return rng.standard_cauchy(size)

    @classmethod
    def exact_convolve(cls, own: tuple[Value, ...], other: tuple[Value, ...]) -> Family | None:
        return cls.from_parameters(own[0] + other[0], own[1] + other[1])
