"""The Pareto law."""

from typing import Any

import numpy as np

from measurekit.analysis.kernel import Kernel, surely
from measurekit.expr import Value
from measurekit.families.continuous.lomax import Lomax
from measurekit.families.continuous.scaled import ShapeAndScale
from measurekit.families.family import Family
from measurekit.families.special import log1mexp, log_ratio


class Pareto(ShapeAndScale):
    """`Pareto(shape, scale=)`, from `scale` up, with survival function `(x / scale) ** -shape`."""

    @staticmethod
    def ends(shape: Value, scale: Value) -> tuple[Value, Value]:
        return scale, np.inf

    @staticmethod
    def log_density(x: Value, shape: Value, scale: Value) -> Value:
        return np.log(shape / scale) - (shape + 1) * log_ratio(x, scale)

    @staticmethod
    def exact_logcdf(x: Value, shape: Value, scale: Value) -> Value:
        return log1mexp(-shape * log_ratio(x, scale))

    @staticmethod
    def exact_logsf(x: Value, shape: Value, scale: Value) -> Value:
        return -shape * log_ratio(x, scale)

    @staticmethod
    def exact_cdf(x: Value, shape: Value, scale: Value) -> Value:
        return -np.expm1(-shape * log_ratio(x, scale))

    @staticmethod
    def exact_quantile(p: Value, shape: Value, scale: Value) -> Value:
        return scale * np.exp(np.log1p(-p) / -shape)

    @staticmethod
    def exact_isf(p: Value, shape: Value, scale: Value) -> Value:
        return scale * np.power(p, -1 / shape)

    @classmethod
    def exact_mean(cls, shape: Value, scale: Value) -> Value:
        return cls.exact_moment(1.0, shape, scale)

    @staticmethod
    def exact_var(shape: Value, scale: Value) -> Value:
        return Lomax.exact_var(shape, scale)

    @staticmethod
    def exact_moment(k: Value, shape: Value, scale: Value) -> Value:
        return np.where(k < shape, np.power(scale, k) * np.divide(shape, shape - k), np.inf)

    @staticmethod
    def exact_mode(shape: Value, scale: Value) -> Value:
        return scale

    @staticmethod
    def exact_entropy(shape: Value, scale: Value) -> Value:
        return Lomax.exact_entropy(shape, scale)

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, shape: Value, scale: Value) -> Any:
        return np.exp(rng.standard_exponential(size) / shape) * scale

    @classmethod
    def from_kernel(cls, kernel: Kernel) -> tuple[Family, Value] | None:
        exponent = kernel.log_at(0.0)
        if not kernel.has_only(logs=1) or exponent is None or not surely(exponent < -1, kernel.lo > 0):
            return None
        shape = -1 - exponent
        return cls.from_parameters(shape, kernel.lo), -np.log(shape) - shape * np.log(kernel.lo)
