"""The half-normal law."""

import math
from typing import Any

import numpy as np
from scipy import special

from measurekit.expr import Value
from measurekit.families.continuous.normal import Normal
from measurekit.families.continuous.scaled import Scaled
from measurekit.families.domains import SPREAD
from measurekit.families.special import log_rising, log_share


class HalfNormal(Scaled):
    """`HalfNormal(scale)`: the law of abs(X) for X ~ Normal(0, scale)."""

    domains = {"scale": SPREAD}
    example = (1.0,)

    def __init__(self, scale: Any) -> None:
        self._bind({"scale": scale})

    @staticmethod
    def log_density(x: Value, scale: Value) -> Value:
        return -0.5 * np.square(x / scale) - (np.log(scale) + 0.5 * math.log(math.pi / 2))

    @classmethod
    def exact_logcdf(cls, x: Value, scale: Value) -> Value:
        return log_share(cls.exact_cdf(x, scale), cls.exact_sf(x, scale))

    @classmethod
    def exact_logsf(cls, x: Value, scale: Value) -> Value:
        return np.where(
            x < scale, np.log1p(-cls.exact_cdf(x, scale)), special.log_ndtr(-x / scale) + math.log(2)
        )

    @staticmethod
    def exact_cdf(x: Value, scale: Value) -> Value:
        return special.erf(x / (math.sqrt(2) * scale))

    @staticmethod
    def exact_sf(x: Value, scale: Value) -> Value:
        return special.erfc(x / (math.sqrt(2) * scale))

    @staticmethod
    def exact_quantile(p: Value, scale: Value) -> Value:
        return math.sqrt(2) * scale * special.erfinv(p)

    @staticmethod
    def exact_isf(p: Value, scale: Value) -> Value:
        return -scale * special.ndtri(p / 2)

    @staticmethod
    def exact_mean(scale: Value) -> Value:
        return math.sqrt(2 / math.pi) * scale

    @staticmethod
    def exact_var(scale: Value) -> Value:
        return (1 - 2 / math.pi) * np.square(scale)

    @staticmethod
    def exact_moment(k: Value, scale: Value) -> Value:
        return np.where(k > -1, np.exp(k * np.log(math.sqrt(2) * scale) + log_rising(0.5, k / 2)), np.inf)

    @staticmethod
    def exact_mode(scale: Value) -> Value:
        return 0.0

    @staticmethod
    def exact_entropy(scale: Value) -> Value:
        return np.log(scale) + 0.5 * math.log(math.pi * math.e / 2)

    @staticmethod
    def exact_kl(scale: Value, other_scale: Value) -> Value:
        return Normal.exact_kl(0.0, scale, 0.0, other_scale)

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, scale: Value) -> Any:
        return np.abs(rng.standard_normal(size)) * scale
