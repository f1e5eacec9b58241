"""The half-Cauchy law."""

import math
from typing import Any

import numpy as np

from measurekit.expr import Value
from measurekit.families.continuous.scaled import Scaled
from measurekit.families.domains import SPREAD
from measurekit.families.special import cauchy_cdf, log1p_square, log_share


class HalfCauchy(Scaled):
    """`HalfCauchy(scale)`: the law of abs(X) for X ~ Cauchy(0, scale)."""

    domains = {"scale": SPREAD}
    example = (1.0,)

    def __init__(self, scale: Any) -> None:
        self._bind({"scale": scale})

    @staticmethod
    def log_density(x: Value, scale: Value) -> Value:
        return -np.log(math.pi / 2 * scale) - log1p_square(x / scale)

    @classmethod
    def exact_logcdf(cls, x: Value, scale: Value) -> Value:
        return log_share(cls.exact_cdf(x, scale), cls.exact_sf(x, scale))

    @classmethod
    def exact_logsf(cls, x: Value, scale: Value) -> Value:
        return log_share(cls.exact_sf(x, scale), cls.exact_cdf(x, scale))

    @staticmethod
    def exact_cdf(x: Value, scale: Value) -> Value:
        return np.arctan(x / scale) * (2 / math.pi)

    @staticmethod
    def exact_sf(x: Value, scale: Value) -> Value:
        return 2 * cauchy_cdf(x / -scale)

    @staticmethod
    def exact_quantile(p: Value, scale: Value) -> Value:
        return scale * np.tan(math.pi / 2 * p)

    @staticmethod
    def exact_isf(p: Value, scale: Value) -> Value:
        return scale / np.tan(math.pi / 2 * p)

    @staticmethod
    def exact_mean(scale: Value) -> Value:
        return np.inf

    @staticmethod
    def exact_var(scale: Value) -> Value:
        return np.inf

    @staticmethod
    def exact_moment(k: Value, scale: Value) -> Value:
        return np.where(np.abs(k) < 1, np.power(scale, k) / np.sin(math.pi / 2 * (1 - np.abs(k))), np.inf)

    @staticmethod
    def exact_mode(scale: Value) -> Value:
        return 0.0

    @staticmethod
    def exact_entropy(scale: Value) -> Value:
        return np.log(2 * math.pi * scale)

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, scale: Value) -> Any:
        return np.tan(math.pi / 2 * rng.random(size)) * scale
