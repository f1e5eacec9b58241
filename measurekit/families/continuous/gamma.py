"""The gamma law."""

from typing import Any, Never

import numpy as np
from scipy import special

from measurekit.analysis.kernel import Kernel, same, surely
from measurekit.expr import Value
from measurekit.families.domains import POSITIVE, SPREAD
from measurekit.families.family import Family, agree
from measurekit.families.special import (
    gamma_entropy,
    log_gamma_cdf,
    log_gamma_density,
    log_gamma_sf,
    log_rising,
    reciprocal,
)
from measurekit.measures.bases import Lebesgue
from measurekit.numerics.special.divergence_terms import deviance, rounded_once, shape_divergence
from measurekit.numerics.special.incomplete_gamma import gamma_cdf, gamma_isf, gamma_quantile, gamma_sf
from measurekit.pieces.law import log_between
from measurekit.sets import Positive


class Gamma(Family):
    """`Gamma(shape, rate=)`, with density proportional to `x ** (shape - 1) * exp(-rate * x)`.

    `scale=` gives 1 / rate instead. Exactly one of the two is given, by name.
    """

    domains = {"shape": POSITIVE, "rate": POSITIVE, "scale": SPREAD}
    keywords, replacements = ("rate",), ("scale",)
    reference = Lebesgue(Positive)
    example = (1.0, 1.0)

    def __init__(self, shape: Any, *unnamed: Never, rate: Any = None, scale: Any = None) -> None:
        self._bind({"shape": shape}, unnamed, rate=rate, scale=scale)

    @staticmethod
    def to_parameters(shape: Value, rate: Value = None, scale: Value = None) -> tuple[Value, ...]:
        return shape, reciprocal(scale) if rate is None else rate

    @classmethod
    def spellings(cls, shape: Value, rate: Value) -> dict[str, Value]:
        return {"shape": shape, "rate": rate, "scale": reciprocal(rate)}

    @staticmethod
    def point_mass(shape: Value, rate: Value) -> tuple[Value, Value]:
        return rate == np.inf, 0.0

    @staticmethod
    def log_density(x: Value, shape: Value, rate: Value) -> Value:
        return log_gamma_density(x, shape, rate)

    @staticmethod
    def exact_logcdf(x: Value, shape: Value, rate: Value) -> Value:
        return log_gamma_cdf(shape, rate * x)

    @staticmethod
    def exact_logsf(x: Value, shape: Value, rate: Value) -> Value:
        return log_gamma_sf(shape, rate * x)

    @staticmethod
    def exact_cdf(x: Value, shape: Value, rate: Value) -> Value:
        return gamma_cdf(shape, rate * x)

    @staticmethod
    def exact_sf(x: Value, shape: Value, rate: Value) -> Value:
        return gamma_sf(shape, rate * x)

    @staticmethod
    def exact_quantile(p: Value, shape: Value, rate: Value) -> Value:
        return gamma_quantile(shape, p) / rate

    @staticmethod
    def exact_isf(p: Value, shape: Value, rate: Value) -> Value:
        return gamma_isf(shape, p) / rate

    @staticmethod
    def exact_shortfall(x: Value, shape: Value, rate: Value) -> Value:
        return x * gamma_cdf(shape, rate * x) - shape / rate * gamma_cdf(shape + 1, rate * x)

    @staticmethod
    def exact_mean(shape: Value, rate: Value) -> Value:
        return shape / rate

    @staticmethod
    def exact_var(shape: Value, rate: Value) -> Value:
        return shape / rate / rate

    @classmethod
    def exact_cut_moments(cls, lo: Value, hi: Value, shape: Value, rate: Value) -> tuple[Value, Value]:
        # A power of x times the density is that of a larger shape.
        logs = [log_between(cls, (shape + j, rate), (0.0, np.inf), lo, hi, False) for j in range(3)]
        mean = shape / rate * np.exp(logs[1] - logs[0])
        var = mean * ((shape + 1) / rate * np.exp(logs[2] - logs[1]) - mean)
        is_sound = (logs[0] > -10) & (shape < 100)
        return np.where(is_sound, mean, np.nan), np.where(is_sound & (var > 0.05 * mean**2), var, np.nan)

    @staticmethod
    def exact_moment(k: Value, shape: Value, rate: Value) -> Value:
        return np.where(shape + k > 0, np.exp(log_rising(shape, k) - k * np.log(rate)), np.inf)

    @staticmethod
    def exact_mode(shape: Value, rate: Value) -> Value:
        return np.maximum(shape - 1, 0.0) / rate

    @staticmethod
    def exact_entropy(shape: Value, rate: Value) -> Value:
        return gamma_entropy(shape) - np.log(rate)

    @staticmethod
    def exact_kl(shape: Value, rate: Value, other_shape: Value, other_rate: Value) -> Value:
        excess = rounded_once(lambda a, b, c, d: a * d / (b * c) - 1, shape, rate, other_shape, other_rate)
        log_ratio = np.log(shape) - np.log(other_shape) + (np.log(other_rate) - np.log(rate))
        return other_shape * deviance(excess, log_ratio) + shape_divergence(shape, other_shape)

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, shape: Value, rate: Value) -> Any:
        return rng.gamma(shape, 1 / rate, size)

    @classmethod
    def exact_affine(cls, shift: Value, scale: Value, shape: Value, rate: Value) -> Family | None:
        return cls.from_parameters(shape, rate / scale) if np.all((shift == 0) & (scale > 0)) else None

    @classmethod
    def from_kernel(cls, kernel: Kernel) -> tuple[Any, Value] | None:
        if not kernel.has_only(powers=(1,), logs=1):
            return None
        exponent, origin = kernel.logs[0] if kernel.logs else (0.0, kernel.lo)
        shape, rate = exponent + 1, -kernel.power(1)
        if not (
            surely(shape > 0, rate > 0, origin > -np.inf)
            and (same(origin, kernel.lo) or surely(origin <= kernel.lo))
        ):
            return None
        law = cls.from_parameters(shape, rate)
        return law if same(origin, 0.0) else law.shift(origin), special.gammaln(shape) - shape * np.log(
            rate
        ) - rate * origin

    @classmethod
    def exact_convolve(cls, own: tuple[Value, ...], other: tuple[Value, ...]) -> Family | None:
        return cls.from_parameters(own[0] + other[0], own[1]) if agree(own[1], other[1]) else None
