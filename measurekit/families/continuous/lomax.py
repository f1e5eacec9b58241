"""The Lomax law: a Pareto law moved to start at 0."""

from typing import Any

import numpy as np
from scipy import special

from measurekit.analysis.kernel import Kernel, surely
from measurekit.expr import Value
from measurekit.families.continuous.scaled import ShapeAndScale
from measurekit.families.family import Family
from measurekit.families.special import log1mexp, log1p_ratio, log_rising


class Lomax(ShapeAndScale):
    """`Lomax(shape, scale=)`, with survival function `(1 + x / scale) ** -shape`."""

    @staticmethod
    def log_density(x: Value, shape: Value, scale: Value) -> Value:
        return np.log(shape / scale) - (shape + 1) * log1p_ratio(x, scale)

    @staticmethod
    def exact_logcdf(x: Value, shape: Value, scale: Value) -> Value:
        return log1mexp(-shape * log1p_ratio(x, scale))

    @staticmethod
    def exact_logsf(x: Value, shape: Value, scale: Value) -> Value:
        return -shape * log1p_ratio(x, scale)

    @staticmethod
    def exact_cdf(x: Value, shape: Value, scale: Value) -> Value:
        return -np.expm1(-shape * log1p_ratio(x, scale))

    @staticmethod
    def exact_quantile(p: Value, shape: Value, scale: Value) -> Value:
        return scale * np.expm1(np.log1p(-p) / -shape)

    @staticmethod
    def exact_isf(p: Value, shape: Value, scale: Value) -> Value:
        return scale * np.expm1(np.log(p) / -shape)

    @staticmethod
    def exact_mean(shape: Value, scale: Value) -> Value:
        return np.where(shape > 1, np.divide(scale, shape - 1), np.inf)

    @staticmethod
    def exact_var(shape: Value, scale: Value) -> Value:
        return np.where(shape > 2, np.square(np.divide(scale, shape - 1)) * shape / (shape - 2), np.inf)

    @staticmethod
    def exact_moment(k: Value, shape: Value, scale: Value) -> Value:
        log = k * np.log(scale) + special.gammaln(k + 1) + log_rising(shape, -k)
        return np.where((k > -1) & (k < shape), np.exp(log), np.inf)

    @staticmethod
    def exact_mode(shape: Value, scale: Value) -> Value:
        return 0.0

    @staticmethod
    def exact_entropy(shape: Value, scale: Value) -> Value:
        return np.log(scale / shape) + 1 / shape + 1

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, shape: Value, scale: Value) -> Any:
        return scale * np.expm1(rng.standard_exponential(size) / shape)

    @classmethod
    def from_kernel(cls, kernel: Kernel) -> tuple[Family, Value] | None:
        if not (kernel.logs and kernel.has_only(logs=1)):
            return None
        shape, scale = -1 - kernel.logs[0][0], -kernel.logs[0][1]
        if not surely(shape > 0, scale > 0, kernel.lo >= 0):
            return None
        return cls.from_parameters(shape, scale), -np.log(shape) - shape * np.log(scale)
