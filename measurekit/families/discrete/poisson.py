"""The Poisson law."""

from typing import Any

import numpy as np

from measurekit.expr import Value, implicit
from measurekit.families.discrete.draws import LARGE, draw_log_concave
from measurekit.families.discrete.special import up_to
from measurekit.families.domains import SPREAD
from measurekit.families.family import Family
from measurekit.families.special import log_gamma_cdf, log_gamma_sf, log_poisson
from measurekit.families.whole_moments import count_moment
from measurekit.measures.bases import Counting
from measurekit.numerics.special.divergence_terms import count_deviance
from measurekit.numerics.special.incomplete_gamma import gamma_cdf, gamma_sf
from measurekit.sets import Naturals


class Poisson(Family):
    """`Poisson(rate)`, with mass `exp(-rate) * rate**k / k!` on k = 0, 1, ..., and mean `rate`."""

    domains = {"rate": SPREAD}
    reference = Counting(Naturals)
    example = (1.0,)
    is_poisson = True
    """Tells `compound` that a count splits into independent counts of the same family."""

    def __init__(self, rate: Any) -> None:
        self._bind({"rate": rate})

    @staticmethod
    def point_mass(rate: Value) -> tuple[Value, Value]:
        return rate == 0, 0.0

    @staticmethod
    def log_density(k: Value, rate: Value) -> Value:
        return log_poisson(k, rate)

    @staticmethod
    def exact_logcdf(k: Value, rate: Value) -> Value:
        return log_gamma_sf(up_to(k), rate)

    @staticmethod
    def exact_logsf(k: Value, rate: Value) -> Value:
        return log_gamma_cdf(up_to(k), rate)

    @staticmethod
    def exact_cdf(k: Value, rate: Value) -> Value:
        return implicit("gamma_sf", gamma_sf, up_to(k), rate)

    @staticmethod
    def exact_sf(k: Value, rate: Value) -> Value:
        return implicit("gamma_cdf", gamma_cdf, up_to(k), rate)

    @staticmethod
    def exact_mean(rate: Value) -> Value:
        return rate

    exact_var = exact_mean

    @staticmethod
    def exact_moment(k: Value, rate: Value) -> Value:
        return count_moment(k, lambda j: rate)

    @staticmethod
    def exact_mode(rate: Value) -> Value:
        return np.maximum(np.ceil(rate) - 1, 0.0)

    @staticmethod
    def exact_kl(rate: Value, other_rate: Value) -> Value:
        return count_deviance(rate, other_rate, other_rate - rate)

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, rate: Value) -> Any:
        return rng.poisson(rate, size) if np.all(rate < LARGE) else draw_log_concave(Poisson, rng, size, rate)

    @classmethod
    def exact_convolve(cls, own: tuple[Value, ...], other: tuple[Value, ...]) -> Family | None:
        return cls.from_parameters(own[0] + other[0])

    @classmethod
    def exact_thinned(cls, kept: Value, lost: Value, *parameters: Value) -> Family:
        return cls.from_parameters(kept * parameters[0])
