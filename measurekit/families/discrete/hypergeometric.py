"""The hypergeometric law."""

from typing import Any

import numpy as np

from measurekit.expr import Value, implicit
from measurekit.families.discrete.draws import LARGE, draw_log_concave
from measurekit.families.discrete.special import (
    least_peak,
    log_hypergeometric_mass,
)
from measurekit.families.domains import COUNT
from measurekit.families.family import Family
from measurekit.measures.bases import Counting
from measurekit.numerics.special.bounded_counts import HYPERGEOMETRIC
from measurekit.pieces.requirements import require
from measurekit.sets import Naturals


class Hypergeometric(Family):
    """`Hypergeometric(good, bad, draws)`: the good items among those drawn without replacement."""

    domains = {"good": COUNT, "bad": COUNT, "draws": COUNT}
    reference = Counting(Naturals)
    example = (1.0, 1.0, 1.0)

    def __init__(self, good: Any, bad: Any, draws: Any) -> None:
        self._bind({"good": good, "bad": bad, "draws": draws})

    @staticmethod
    def check(good: Value, bad: Value, draws: Value) -> None:
        require(draws <= good + bad, draws, "Hypergeometric's draws must be at most good + bad, but is {}.")

    @staticmethod
    def ends(good: Value, bad: Value, draws: Value) -> tuple[Value, Value]:
        return np.maximum(draws - bad, 0.0), np.minimum(good, draws)

    @staticmethod
    def point_mass(good: Value, bad: Value, draws: Value) -> tuple[Value, Value]:
        lo, hi = Hypergeometric.ends(good, bad, draws)
        return lo == hi, lo

    @staticmethod
    def log_density(k: Value, good: Value, bad: Value, draws: Value) -> Value:
        return log_hypergeometric_mass(k, good, bad, draws)

    @staticmethod
    def exact_logcdf(k: Value, good: Value, bad: Value, draws: Value) -> Value:
        return implicit("log_hypergeometric_cdf", HYPERGEOMETRIC.log_cdf, k, good, bad, draws)

    @staticmethod
    def exact_logsf(k: Value, good: Value, bad: Value, draws: Value) -> Value:
        return implicit("log_hypergeometric_sf", HYPERGEOMETRIC.log_sf, k, good, bad, draws)

    @staticmethod
    def exact_mean(good: Value, bad: Value, draws: Value) -> Value:
        return draws * good / np.maximum(good + bad, 1.0)

    @staticmethod
    def exact_var(good: Value, bad: Value, draws: Value) -> Value:
        total = np.maximum(good + bad, 2.0)
        return draws * (good / total) * (bad / total) * ((total - draws) / (total - 1))

    @staticmethod
    def exact_mode(good: Value, bad: Value, draws: Value) -> Value:
        peak = least_peak((draws + 1) * (good + 1) / (good + bad + 2))
        return np.clip(peak, *Hypergeometric.ends(good, bad, draws))

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, good: Value, bad: Value, draws: Value) -> Any:
        if np.any(good + bad >= LARGE):
            return draw_log_concave(Hypergeometric, rng, size, good, bad, draws)
        good, bad, draws = (np.asarray(count, dtype=np.int64) for count in (good, bad, draws))
        return rng.hypergeometric(good, bad, draws, size)
