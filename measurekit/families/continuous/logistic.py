"""The logistic law."""

import math
from typing import Any

import numpy as np
from scipy import special

from measurekit.expr import Value
from measurekit.families.continuous.location_scale import Symmetric
from measurekit.families.domains import REAL, SPREAD
from measurekit.families.special import log_logistic_density


class Logistic(Symmetric):
    """`Logistic(loc, scale)`, with cdf `expit((x - loc) / scale)`."""

    domains = {"loc": REAL, "scale": SPREAD}

    def __init__(self, loc: Any, scale: Any) -> None:
        self._bind({"loc": loc, "scale": scale})

    @staticmethod
    def log_kernel(z: Value) -> Value:
        return log_logistic_density(z)

    @staticmethod
    def standard_logcdf(z: Value) -> Value:
        return special.log_expit(z)

    @staticmethod
    def exact_cdf(x: Value, loc: Value, scale: Value) -> Value:
        return special.expit((x - loc) / scale)

    @staticmethod
    def exact_sf(x: Value, loc: Value, scale: Value) -> Value:
        return special.expit((loc - x) / scale)

    @staticmethod
    def standard_quantile(p: Value) -> Value:
        return special.logit(p)

    @staticmethod
    def standard_var() -> Value:
        return math.pi**2 / 3

    @staticmethod
    def standard_moment(j: int) -> Value:
        return 0.0 if j % 2 else (2 - 2.0 ** (2 - j)) * special.zeta(j) * float(math.factorial(j))

    @staticmethod
    def standard_entropy() -> Value:
        return 2.0

    @staticmethod
    def standard_sample(rng: np.random.Generator, size: Any) -> Any:
        return rng.logistic(size=size)
