"""The lognormal law."""

import numpy as np

from measurekit.analysis.kernel import Kernel, completed_square, surely
from measurekit.expr import Value
from measurekit.families.continuous.mapped_normal import MappedNormal
from measurekit.families.continuous.normal import Normal
from measurekit.families.family import Family
from measurekit.families.special import vanishing
from measurekit.measures.bases import Lebesgue
from measurekit.numerics.special.log_gamma import HALF_LOG_TWO_PI
from measurekit.sets import Positive


class LogNormal(MappedNormal):
    """`LogNormal(mu, sigma)`: the law of exp(X) for X ~ Normal(mu, sigma)."""

    reference = Lebesgue(Positive)
    from_normal = np.exp
    to_normal = np.log

    @staticmethod
    def log_density(x: Value, mu: Value, sigma: Value) -> Value:
        log = np.log(x)
        return vanishing(Normal.log_density(log, mu, sigma) - log, x)

    @staticmethod
    def exact_shortfall(x: Value, mu: Value, sigma: Value) -> Value:
        log, mean = np.log(x), np.exp(mu + sigma**2 / 2)
        return x * Normal.exact_cdf(log, mu, sigma) - mean * Normal.exact_cdf(log, mu + sigma**2, sigma)

    @staticmethod
    def exact_mean(mu: Value, sigma: Value) -> Value:
        return np.exp(mu + np.square(sigma) / 2)

    @staticmethod
    def exact_var(mu: Value, sigma: Value) -> Value:
        return -np.expm1(-np.square(sigma)) * np.exp(2 * (mu + np.square(sigma)))

    @staticmethod
    def exact_moment(k: Value, mu: Value, sigma: Value) -> Value:
        return np.exp(k * mu + np.square(k * sigma) / 2)

    @staticmethod
    def exact_mode(mu: Value, sigma: Value) -> Value:
        return np.exp(mu - np.square(sigma))

    @staticmethod
    def exact_entropy(mu: Value, sigma: Value) -> Value:
        return Normal.exact_entropy(mu, sigma) + mu

    @classmethod
    def exact_affine(cls, shift: Value, scale: Value, mu: Value, sigma: Value) -> Family | None:
        return cls.from_parameters(mu + np.log(scale), sigma) if np.all((shift == 0) & (scale > 0)) else None

    @classmethod
    def from_kernel(cls, kernel: Kernel) -> tuple[Family, Value] | None:
        exponent = kernel.log_at(0.0)
        if not (kernel.log_squares and kernel.has_only(logs=1, log_squares=True)) or exponent is None:
            return None
        curvature, centre, height = completed_square(kernel.log_squares, exponent + 1)
        if not surely(curvature < 0, kernel.lo >= 0):
            return None
        sigma = (-2 * curvature) ** -0.5
        return cls.from_parameters(centre, sigma), height + np.log(sigma) + HALF_LOG_TWO_PI

    @classmethod
    def exact_product(cls, own: tuple[Value, ...], other: tuple[Value, ...], power: float) -> Family:
        return cls.from_parameters(own[0] + power * other[0], np.hypot(own[1], other[1]))
