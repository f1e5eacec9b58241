"""The generalised Pareto law of excesses over a threshold."""

import math
from typing import Any

import numpy as np

from measurekit.analysis.kernel import same, surely
from measurekit.expr import Value
from measurekit.families.continuous.exponential import Exponential
from measurekit.families.continuous.location_scale import LocationScale
from measurekit.families.continuous.lomax import Lomax
from measurekit.families.continuous.uniform import Uniform
from measurekit.families.domains import REAL, SPREAD
from measurekit.families.family import Family
from measurekit.families.special import log1mexp, log_power, reciprocal, unbent
from measurekit.numerics.special.tail_forms import bent


class GeneralizedPareto(LocationScale):
    """`GeneralizedPareto(shape, loc=0, scale=1)`, from `loc` up. A positive shape gives a heavy tail."""

    domains = {"shape": REAL, "loc": REAL, "scale": SPREAD}
    example = (0.0, 0.0, 1.0)

    def __init__(self, shape: Any, loc: Any = 0, scale: Any = 1) -> None:
        self._bind({"shape": shape, "loc": loc, "scale": scale})

    @staticmethod
    def ends(shape: Value, loc: Value, scale: Value) -> tuple[Value, Value]:
        return loc, np.where(shape < 0, loc - np.divide(scale, shape), np.inf)[()]

    @staticmethod
    def canonical(shape: Value, loc: Value, scale: Value) -> Family | None:
        if same(shape, -1.0):
            return Uniform.from_parameters(loc, loc + scale)
        if same(loc, 0.0) and same(shape, 0.0):
            return Exponential.from_parameters(reciprocal(scale))
        return (
            Lomax.from_parameters(1 / shape, scale / shape) if same(loc, 0.0) and surely(shape > 0) else None
        )

    @staticmethod
    def log_density(x: Value, shape: Value, loc: Value, scale: Value) -> Value:
        return log_power(-1 - shape, unbent(x, shape, loc, scale)) - np.log(scale)

    @staticmethod
    def exact_logcdf(x: Value, shape: Value, loc: Value, scale: Value) -> Value:
        return log1mexp(-unbent(x, shape, loc, scale))

    @staticmethod
    def exact_logsf(x: Value, shape: Value, loc: Value, scale: Value) -> Value:
        return -unbent(x, shape, loc, scale)

    @staticmethod
    def exact_cdf(x: Value, shape: Value, loc: Value, scale: Value) -> Value:
        return -np.expm1(-unbent(x, shape, loc, scale))

    @staticmethod
    def standard_quantile(p: Value, shape: Value) -> Value:
        return bent(-np.log1p(-p), shape)

    @staticmethod
    def standard_isf(p: Value, shape: Value) -> Value:
        return bent(-np.log(p), shape)

    @staticmethod
    def standard_mean(shape: Value) -> Value:
        return np.where(shape < 1, np.divide(1, 1 - shape), np.inf)

    @staticmethod
    def standard_var(shape: Value) -> Value:
        return np.where(shape < 0.5, 1 / (np.square(1 - shape) * (1 - 2 * shape)), np.inf)

    @staticmethod
    def standard_moment(j: int, shape: Value) -> Value:
        return np.where(
            j * shape < 1, math.prod(np.divide(i, 1 - i * shape) for i in range(1, j + 1)), np.inf
        )

    @staticmethod
    def exact_mode(shape: Value, loc: Value, scale: Value) -> Value:
        return np.where(shape < -1, loc - np.divide(scale, shape), loc)

    @staticmethod
    def standard_entropy(shape: Value) -> Value:
        return 1 + shape

    @staticmethod
    def standard_sample(rng: np.random.Generator, size: Any, shape: Value) -> Any:
        return bent(rng.standard_exponential(size), shape)
