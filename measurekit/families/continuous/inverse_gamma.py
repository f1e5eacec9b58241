"""The inverse gamma law."""

from typing import Any

import numpy as np
from scipy import special

from measurekit.analysis.kernel import Kernel, surely
from measurekit.expr import Value
from measurekit.families.continuous.gamma import Gamma
from measurekit.families.continuous.scaled import ShapeAndScale
from measurekit.families.family import Family
from measurekit.families.special import gamma_entropy, log_gamma_cdf, log_gamma_sf, log_inverse_gamma_density
from measurekit.numerics.special.incomplete_gamma import gamma_cdf, gamma_isf, gamma_quantile, gamma_sf


class InverseGamma(ShapeAndScale):
    """`InverseGamma(shape, scale=)`: the law of 1 / X for X ~ Gamma(shape, rate=scale)."""

    @staticmethod
    def log_density(x: Value, shape: Value, scale: Value) -> Value:
        return log_inverse_gamma_density(x, shape, scale)

    @staticmethod
    def exact_logcdf(x: Value, shape: Value, scale: Value) -> Value:
        return log_gamma_sf(shape, np.divide(scale, x))

    @staticmethod
    def exact_logsf(x: Value, shape: Value, scale: Value) -> Value:
        return log_gamma_cdf(shape, np.divide(scale, x))

    @staticmethod
    def exact_cdf(x: Value, shape: Value, scale: Value) -> Value:
        return gamma_sf(shape, np.divide(scale, x))

    @staticmethod
    def exact_sf(x: Value, shape: Value, scale: Value) -> Value:
        return gamma_cdf(shape, np.divide(scale, x))

    @staticmethod
    def exact_quantile(p: Value, shape: Value, scale: Value) -> Value:
        return np.divide(scale, gamma_isf(shape, p))

    @staticmethod
    def exact_isf(p: Value, shape: Value, scale: Value) -> Value:
        return np.divide(scale, gamma_quantile(shape, p))

    @staticmethod
    def exact_mean(shape: Value, scale: Value) -> Value:
        return np.where(shape > 1, np.divide(scale, shape - 1), np.inf)

    @staticmethod
    def exact_var(shape: Value, scale: Value) -> Value:
        return np.where(shape > 2, np.square(np.divide(scale, shape - 1)) / (shape - 2), np.inf)

    @staticmethod
    def exact_moment(k: Value, shape: Value, scale: Value) -> Value:
        return Gamma.exact_moment(-k, shape, scale)

    @staticmethod
    def exact_mode(shape: Value, scale: Value) -> Value:
        return scale / (shape + 1)

    @staticmethod
    def exact_entropy(shape: Value, scale: Value) -> Value:
        return gamma_entropy(shape) - 2 * special.digamma(shape) + np.log(scale)

    @staticmethod
    def exact_kl(*parameters: Value) -> Value:
        return Gamma.exact_kl(*parameters)

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, shape: Value, scale: Value) -> Any:
        return scale / rng.standard_gamma(shape, size)

    @classmethod
    def from_kernel(cls, kernel: Kernel) -> tuple[Family, Value] | None:
        exponent = kernel.log_at(0.0)
        if not kernel.has_only(powers=(-1,), logs=1) or exponent is None:
            return None
        shape, scale = -1 - exponent, -kernel.power(-1)
        if not surely(shape > 0, scale > 0, kernel.lo >= 0):
            return None
        return cls.from_parameters(shape, scale), special.gammaln(shape) - shape * np.log(scale)
