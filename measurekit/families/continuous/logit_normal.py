"""The logit-normal law, whose moments have no closed form."""

from typing import Any

import numpy as np
from scipy import special

from measurekit.analysis.kernel import same
from measurekit.expr import Value
from measurekit.families.continuous.normal import Normal
from measurekit.families.domains import REAL, SPREAD
from measurekit.families.family import Family
from measurekit.families.special import vanishing
from measurekit.measures.bases import Lebesgue
from measurekit.sets import Interval


class LogitNormal(Family):
    """`LogitNormal(mu, sigma)`: the law of expit(X) for X ~ Normal(mu, sigma)."""

    domains = {"mu": REAL, "sigma": SPREAD}
    reference = Lebesgue(Interval(0, 1))
    example = (0.0, 1.0)

    def __init__(self, mu: Any, sigma: Any) -> None:
        self._bind({"mu": mu, "sigma": sigma})

    @staticmethod
    def point_mass(mu: Value, sigma: Value) -> tuple[Value, Value]:
        return sigma == 0, special.expit(mu)

    @staticmethod
    def log_density(x: Value, mu: Value, sigma: Value) -> Value:
        return vanishing(Normal.log_density(special.logit(x), mu, sigma) - np.log(x) - np.log1p(-x), x)

    @staticmethod
    def exact_logcdf(x: Value, mu: Value, sigma: Value) -> Value:
        return Normal.exact_logcdf(special.logit(x), mu, sigma)

    @staticmethod
    def exact_logsf(x: Value, mu: Value, sigma: Value) -> Value:
        return Normal.exact_logsf(special.logit(x), mu, sigma)

    @staticmethod
    def exact_cdf(x: Value, mu: Value, sigma: Value) -> Value:
        return Normal.exact_cdf(special.logit(x), mu, sigma)

    @staticmethod
    def exact_sf(x: Value, mu: Value, sigma: Value) -> Value:
        return Normal.exact_sf(special.logit(x), mu, sigma)

    @staticmethod
    def exact_quantile(p: Value, mu: Value, sigma: Value) -> Value:
        return special.expit(Normal.exact_quantile(p, mu, sigma))

    @staticmethod
    def exact_isf(p: Value, mu: Value, sigma: Value) -> Value:
        return special.expit(Normal.exact_isf(p, mu, sigma))

    @staticmethod
    def exact_kl(*parameters: Value) -> Value:
        return Normal.exact_kl(*parameters)

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, mu: Value, sigma: Value) -> Any:
        return special.expit(rng.normal(mu, sigma, size))

    @classmethod
    def exact_affine(cls, shift: Value, scale: Value, mu: Value, sigma: Value) -> Family | None:
        return cls.from_parameters(-mu, sigma) if same(shift, 1.0) and same(scale, -1.0) else None
