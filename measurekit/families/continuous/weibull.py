"""The Weibull law."""

from typing import Any

import numpy as np
from scipy import special

from measurekit.analysis.kernel import same
from measurekit.expr import Value
from measurekit.families.continuous.exponential import Exponential
from measurekit.families.continuous.scaled import ShapeAndScale
from measurekit.families.family import Family
from measurekit.families.special import extreme_variance, log_gumbel_sf, log_power, reciprocal, vanishing


class Weibull(ShapeAndScale):
    """`Weibull(shape, scale=)`, with survival function `exp(-(x / scale) ** shape)`."""

    @staticmethod
    def canonical(shape: Value, scale: Value) -> Family | None:
        return Exponential.from_parameters(reciprocal(scale)) if same(shape, 1.0) else None

    @staticmethod
    def log_density(x: Value, shape: Value, scale: Value) -> Value:
        z = x / scale
        return vanishing(log_power(shape - 1, np.log(z)) - np.power(z, shape), x) + np.log(shape / scale)

    @staticmethod
    def exact_logcdf(x: Value, shape: Value, scale: Value) -> Value:
        return log_gumbel_sf(-shape * np.log(x / scale))

    @staticmethod
    def exact_logsf(x: Value, shape: Value, scale: Value) -> Value:
        return -np.power(x / scale, shape)

    @staticmethod
    def exact_cdf(x: Value, shape: Value, scale: Value) -> Value:
        return -np.expm1(-np.power(x / scale, shape))

    @staticmethod
    def exact_quantile(p: Value, shape: Value, scale: Value) -> Value:
        return scale * np.power(-np.log1p(-p), 1 / shape)

    @staticmethod
    def exact_isf(p: Value, shape: Value, scale: Value) -> Value:
        return scale * np.power(-np.log(p), 1 / shape)

    @staticmethod
    def exact_mean(shape: Value, scale: Value) -> Value:
        return scale * special.gamma(1 + 1 / shape)

    @staticmethod
    def exact_var(shape: Value, scale: Value) -> Value:
        return scale / shape * (scale / shape * extreme_variance(-1 / shape))

    @staticmethod
    def exact_moment(k: Value, shape: Value, scale: Value) -> Value:
        return np.where(k > -shape, np.exp(k * np.log(scale) + special.gammaln(1 + k / shape)), np.inf)

    @staticmethod
    def exact_mode(shape: Value, scale: Value) -> Value:
        return scale * np.power(np.maximum(shape - 1, 0.0) / shape, 1 / shape)

    @staticmethod
    def exact_entropy(shape: Value, scale: Value) -> Value:
        return np.euler_gamma * (1 - 1 / shape) + np.log(scale / shape) + 1

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, shape: Value, scale: Value) -> Any:
        return np.power(rng.standard_exponential(size), 1 / shape) * scale

    @classmethod
    def exact_minimum(cls, n: Value, shape: Value, scale: Value) -> Family:
        return cls.from_parameters(shape, scale * n ** (-1 / shape))
