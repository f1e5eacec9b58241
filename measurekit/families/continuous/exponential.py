"""The exponential law."""

from typing import Any, Never

import numpy as np

from measurekit.expr import Value
from measurekit.families.continuous.gamma import Gamma
from measurekit.families.domains import POSITIVE, SPREAD
from measurekit.families.family import Family
from measurekit.families.special import log1mexp, reciprocal
from measurekit.measures.bases import Lebesgue
from measurekit.numerics.special.divergence_terms import ratio_deviance
from measurekit.sets import Positive


class Exponential(Family):
    """`Exponential(rate=)`, with survival function `exp(-rate * x)`. `scale=` is the mean, 1 / rate."""

    domains = {"rate": POSITIVE, "scale": SPREAD}
    keywords, replacements = ("rate",), ("scale",)
    reference = Lebesgue(Positive)
    example = (1.0,)

    def __init__(self, *unnamed: Never, rate: Any = None, scale: Any = None) -> None:
        self._bind({}, unnamed, rate=rate, scale=scale)

    @staticmethod
    def to_parameters(rate: Value = None, scale: Value = None) -> tuple[Value, ...]:
        return (reciprocal(scale) if rate is None else rate,)

    @classmethod
    def spellings(cls, rate: Value) -> dict[str, Value]:
        return {"rate": rate, "scale": reciprocal(rate)}

    @staticmethod
    def point_mass(rate: Value) -> tuple[Value, Value]:
        return rate == np.inf, 0.0

    @staticmethod
    def canonical(rate: Value) -> Family:
        return Gamma.from_parameters(1.0, rate)

    @staticmethod
    def log_density(x: Value, rate: Value) -> Value:
        return np.log(rate) - rate * x

    @staticmethod
    def exact_logcdf(x: Value, rate: Value) -> Value:
        return log1mexp(-rate * x)

    @staticmethod
    def exact_logsf(x: Value, rate: Value) -> Value:
        return -rate * x

    @staticmethod
    def exact_cdf(x: Value, rate: Value) -> Value:
        return -np.expm1(-rate * x)

    @staticmethod
    def exact_quantile(p: Value, rate: Value) -> Value:
        return np.log1p(-p) / -rate

    @staticmethod
    def exact_isf(p: Value, rate: Value) -> Value:
        return np.log(p) / -rate

    @staticmethod
    def exact_shortfall(x: Value, rate: Value) -> Value:
        return x + np.expm1(-rate * x) / rate

    @staticmethod
    def exact_mean(rate: Value) -> Value:
        return 1 / rate

    @staticmethod
    def exact_var(rate: Value) -> Value:
        return 1 / rate / rate

    @staticmethod
    def exact_moment(k: Value, rate: Value) -> Value:
        return Gamma.exact_moment(k, 1.0, rate)

    @staticmethod
    def exact_mode(rate: Value) -> Value:
        return 0.0

    @staticmethod
    def exact_entropy(rate: Value) -> Value:
        return 1 - np.log(rate)

    @staticmethod
    def exact_kl(rate: Value, other_rate: Value) -> Value:
        return ratio_deviance(other_rate, rate)

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, rate: Value) -> Any:
        return rng.exponential(1 / rate, size)

    @classmethod
    def exact_affine(cls, shift: Value, scale: Value, rate: Value) -> Family | None:
        return cls.from_parameters(rate / scale) if np.all((shift == 0) & (scale > 0)) else None
