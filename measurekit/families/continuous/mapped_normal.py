"""Families that are the image of a normal law under a rising function."""

from typing import Any, ClassVar

import numpy as np

from measurekit.expr import Value
from measurekit.families.continuous.normal import Normal
from measurekit.families.domains import REAL, SPREAD
from measurekit.families.family import Family


class MappedNormal(Family):
    """The law of `from_normal(X)` for X ~ Normal(mu, sigma)."""

    domains = {"mu": REAL, "sigma": SPREAD}
    example = (0.0, 1.0)

    from_normal: ClassVar[np.ufunc]
    to_normal: ClassVar[np.ufunc]

    def __init__(self, mu: Any, sigma: Any) -> None:
        self._bind({"mu": mu, "sigma": sigma})

    @classmethod
    def point_mass(cls, mu: Value, sigma: Value) -> tuple[Value, Value]:
        return sigma == 0, cls.from_normal(mu)

    @classmethod
    def exact_logcdf(cls, x: Value, mu: Value, sigma: Value) -> Value:
        return Normal.exact_logcdf(cls.to_normal(x), mu, sigma)

    @classmethod
    def exact_logsf(cls, x: Value, mu: Value, sigma: Value) -> Value:
        return Normal.exact_logsf(cls.to_normal(x), mu, sigma)

    @classmethod
    def exact_cdf(cls, x: Value, mu: Value, sigma: Value) -> Value:
        return Normal.exact_cdf(cls.to_normal(x), mu, sigma)

    @classmethod
    def exact_sf(cls, x: Value, mu: Value, sigma: Value) -> Value:
        return Normal.exact_sf(cls.to_normal(x), mu, sigma)

    @classmethod
    def exact_quantile(cls, p: Value, mu: Value, sigma: Value) -> Value:
        return cls.from_normal(Normal.exact_quantile(p, mu, sigma))

    @classmethod
    def exact_isf(cls, p: Value, mu: Value, sigma: Value) -> Value:
        return cls.from_normal(Normal.exact_isf(p, mu, sigma))

    exact_kl = staticmethod(Normal.exact_kl)

    @classmethod
    def exact_sample(cls, rng: np.random.Generator, size: Any, mu: Value, sigma: Value) -> Any:
        return cls.from_normal(rng.normal(mu, sigma, size))
