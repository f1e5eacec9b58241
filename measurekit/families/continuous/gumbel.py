"""The Gumbel law of maxima."""

import math
from typing import Any

import numpy as np
from scipy import special

from measurekit.expr import Value
from measurekit.families.continuous.location_scale import LocationScale
from measurekit.families.domains import REAL, SPREAD
from measurekit.families.special import log_gumbel_sf, vanishing


class Gumbel(LocationScale):
    """`Gumbel(loc, scale)`, with cdf `exp(-exp(-(x - loc) / scale))`."""

    domains = {"loc": REAL, "scale": SPREAD}

    def __init__(self, loc: Any, scale: Any) -> None:
        self._bind({"loc": loc, "scale": scale})

    @staticmethod
    def log_kernel(z: Value) -> Value:
        return vanishing(-z - np.exp(-z), z)

    @staticmethod
    def standard_logcdf(z: Value) -> Value:
        return -np.exp(-z)

    @staticmethod
    def standard_logsf(z: Value) -> Value:
        return log_gumbel_sf(z)

    @staticmethod
    def exact_sf(x: Value, loc: Value, scale: Value) -> Value:
        return -np.expm1(-np.exp((loc - x) / scale))

    @staticmethod
    def standard_quantile(p: Value) -> Value:
        return -np.log(-np.log(p))

    @staticmethod
    def standard_isf(p: Value) -> Value:
        return -np.log(-np.log1p(-p))

    @staticmethod
    def standard_mean() -> Value:
        return np.euler_gamma

    @staticmethod
    def standard_var() -> Value:
        return math.pi**2 / 6

    @staticmethod
    def standard_moment(j: int) -> Value:
        # The Taylor coefficients of Gamma(1 - t), from those of its logarithm's derivative.
        slopes, series = np.append(np.euler_gamma, special.zeta(np.arange(2.0, j + 1))), [1.0]
        for n in range(1, j + 1):
            series.append(slopes[:n] @ series[::-1] / n)
        return series[j] * float(math.factorial(j))

    @staticmethod
    def standard_entropy() -> Value:
        return 1 + np.euler_gamma

    @staticmethod
    def standard_sample(rng: np.random.Generator, size: Any) -> Any:
        return -np.log(rng.standard_exponential(size))

    @classmethod
    def exact_maximum(cls, n: Value, loc: Value, scale: Value) -> Any:
        return cls.from_parameters(loc + scale * np.log(n), scale)
