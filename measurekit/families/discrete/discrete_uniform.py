"""The uniform law on consecutive whole numbers."""

from typing import Any

import numpy as np

from measurekit.expr import Value, shape_of
from measurekit.families.discrete.special import (
    log_chance,
)
from measurekit.families.domains import WHOLE
from measurekit.families.family import Family
from measurekit.measures.bases import Counting
from measurekit.pieces.requirements import require, require_span
from measurekit.sets import Integers
from measurekit.sets.matching import LARGEST_WHOLE


class DiscreteUniform(Family):
    """`DiscreteUniform(lo, hi)`, with both ends included."""

    domains = {"lo": WHOLE, "hi": WHOLE}
    reference = Counting(Integers)
    example = (0.0, 1.0)

    def __init__(self, lo: Any, hi: Any) -> None:
        self._bind({"lo": lo, "hi": hi})

    @staticmethod
    def check(lo: Value, hi: Value) -> None:
        require(lo <= hi, hi, "DiscreteUniform's hi must be at least lo, but is {}.")
        require_span(lo, hi)

    @staticmethod
    def ends(lo: Value, hi: Value) -> tuple[Value, Value]:
        return lo, hi

    @staticmethod
    def point_mass(lo: Value, hi: Value) -> tuple[Value, Value]:
        return lo == hi, lo

    @staticmethod
    def log_density(k: Value, lo: Value, hi: Value) -> Value:
        return np.zeros(shape_of(k)) - np.log(hi - lo + 1)

    @staticmethod
    def exact_logcdf(k: Value, lo: Value, hi: Value) -> Value:
        return log_chance(DiscreteUniform.exact_cdf(k, lo, hi), DiscreteUniform.exact_sf(k, lo, hi))

    @staticmethod
    def exact_logsf(k: Value, lo: Value, hi: Value) -> Value:
        return log_chance(DiscreteUniform.exact_sf(k, lo, hi), DiscreteUniform.exact_cdf(k, lo, hi))

    @staticmethod
    def exact_cdf(k: Value, lo: Value, hi: Value) -> Value:
        return (k - lo + 1) / (hi - lo + 1)

    @staticmethod
    def exact_sf(k: Value, lo: Value, hi: Value) -> Value:
        return (hi - k) / (hi - lo + 1)

    @staticmethod
    def exact_mean(lo: Value, hi: Value) -> Value:
        return lo / 2 + hi / 2

    @staticmethod
    def exact_var(lo: Value, hi: Value) -> Value:
        return (hi - lo) * (hi - lo + 2) / 12

    @staticmethod
    def exact_mode(lo: Value, hi: Value) -> Value:
        return lo

    @staticmethod
    def exact_entropy(lo: Value, hi: Value) -> Value:
        return np.log(hi - lo + 1)

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, lo: Value, hi: Value) -> Any:
        if np.any(np.maximum(-lo, hi) > LARGEST_WHOLE):
            return np.minimum(lo + np.floor(rng.random(size) * (hi - lo + 1)), hi)
        return rng.integers(np.asarray(lo, dtype=np.int64), np.asarray(hi, dtype=np.int64) + 1, size)
