"""The geometric law."""

from typing import Any

import numpy as np

from measurekit.expr import Value
from measurekit.families.discrete.negative_binomial import SUCCESS, NegativeBinomial
from measurekit.families.discrete.special import (
    log_chance,
    log_trials,
)
from measurekit.families.domains import SPREAD
from measurekit.families.family import Family
from measurekit.families.special import log1mexp
from measurekit.families.whole_moments import count_moment
from measurekit.measures.bases import Counting
from measurekit.sets import Naturals


class Geometric(Family):
    """`Geometric(p)` or `Geometric(mean=)`: the failures before the first success."""

    domains = {"p": SUCCESS, "mean": SPREAD}
    replacements = ("mean",)
    reference = Counting(Naturals)
    example = (0.5, 0.5)

    def __init__(self, p: Any = None, *, mean: Any = None) -> None:
        self._bind({}, p=p, mean=mean)

    @staticmethod
    def to_parameters(**chance: Value) -> tuple[Value, ...]:
        return NegativeBinomial.to_parameters(1.0, **chance)[1:]

    @classmethod
    def spellings(cls, p: Value, q: Value) -> dict[str, Value]:
        return {"p": p, "mean": cls.exact_mean(p, q)}

    @staticmethod
    def point_mass(p: Value, q: Value) -> tuple[Value, Value]:
        return q == 0, 0.0

    @staticmethod
    def canonical(p: Value, q: Value) -> Family:
        return NegativeBinomial.from_parameters(1.0, p, q)

    @staticmethod
    def log_density(k: Value, p: Value, q: Value) -> Value:
        return log_trials(1.0, k, log_chance(p, q), log_chance(q, p))

    @staticmethod
    def exact_logcdf(k: Value, p: Value, q: Value) -> Value:
        return log1mexp((k + 1) * log_chance(q, p))

    @staticmethod
    def exact_logsf(k: Value, p: Value, q: Value) -> Value:
        return (k + 1) * log_chance(q, p)

    @staticmethod
    def exact_cdf(k: Value, p: Value, q: Value) -> Value:
        return -np.expm1((k + 1) * log_chance(q, p))

    @staticmethod
    def exact_sf(k: Value, p: Value, q: Value) -> Value:
        return np.exp((k + 1) * log_chance(q, p))

    @staticmethod
    def exact_mean(p: Value, q: Value) -> Value:
        return np.divide(q, p)

    @staticmethod
    def exact_var(p: Value, q: Value) -> Value:
        return np.divide(q, p) / p

    @staticmethod
    def exact_moment(k: Value, p: Value, q: Value) -> Value:
        return count_moment(k, lambda j: np.divide((1 + j) * q, p))

    @staticmethod
    def exact_mode(p: Value, q: Value) -> Value:
        return 0.0

    @staticmethod
    def exact_entropy(p: Value, q: Value) -> Value:
        return -Geometric.log_density(np.divide(q, p), p, q)

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, p: Value, q: Value) -> Any:
        return np.floor(rng.standard_exponential(size) / -log_chance(q, p))
