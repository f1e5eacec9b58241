"""The negative binomial law."""

from typing import Any

import numpy as np
from scipy import special

from measurekit.analysis.kernel import Kernel
from measurekit.expr import Value, implicit
from measurekit.families.discrete.poisson import Poisson
from measurekit.families.discrete.special import (
    least_peak,
    log_negative_binomial,
    up_to,
)
from measurekit.families.domains import POSITIVE, SPREAD, Domain
from measurekit.families.family import Family, agree
from measurekit.families.special import log_beta_cdf
from measurekit.families.whole_moments import count_moment
from measurekit.measures.bases import Counting
from measurekit.numerics.special.incomplete_beta import beta_cdf
from measurekit.sets import Naturals

SUCCESS = Domain("above 0 and at most 1", lo=0.0, hi=1.0, lo_open=True)


class NegativeBinomial(Family):
    """`NegativeBinomial(r, p)` or `NegativeBinomial(r, mean=)`: the failures before the r-th success."""

    domains = {"r": POSITIVE, "p": SUCCESS, "mean": SPREAD}
    replacements = ("mean",)
    reference = Counting(Naturals)
    example = (1.0, 0.5, 0.5)

    def __init__(self, r: Any, p: Any = None, *, mean: Any = None) -> None:
        self._bind({"r": r}, p=p, mean=mean)

    @staticmethod
    def to_parameters(r: Value, p: Value = None, mean: Value = None) -> tuple[Value, ...]:
        return (r, p, 1 - p) if mean is None else (r, r / (r + mean), mean / (r + mean))

    @classmethod
    def spellings(cls, r: Value, p: Value, q: Value) -> dict[str, Value]:
        return {"r": r, "p": p, "mean": cls.exact_mean(r, p, q)}

    @staticmethod
    def point_mass(r: Value, p: Value, q: Value) -> tuple[Value, Value]:
        return q == 0, 0.0

    @staticmethod
    def log_density(k: Value, r: Value, p: Value, q: Value) -> Value:
        return log_negative_binomial(k, r, p, q)

    @staticmethod
    def exact_logcdf(k: Value, r: Value, p: Value, q: Value) -> Value:
        return log_beta_cdf(r, up_to(k), p, q)

    @staticmethod
    def exact_logsf(k: Value, r: Value, p: Value, q: Value) -> Value:
        return log_beta_cdf(up_to(k), r, q, p)

    @staticmethod
    def exact_cdf(k: Value, r: Value, p: Value, q: Value) -> Value:
        return implicit("beta_cdf", beta_cdf, r, up_to(k), p, q)

    @staticmethod
    def exact_sf(k: Value, r: Value, p: Value, q: Value) -> Value:
        return implicit("beta_cdf", beta_cdf, up_to(k), r, q, p)

    @staticmethod
    def exact_mean(r: Value, p: Value, q: Value) -> Value:
        return np.divide(r * q, p)

    @staticmethod
    def exact_var(r: Value, p: Value, q: Value) -> Value:
        return np.divide(r * q, p) / p

    @staticmethod
    def exact_moment(k: Value, r: Value, p: Value, q: Value) -> Value:
        return count_moment(k, lambda j: np.divide((r + j) * q, p))

    @staticmethod
    def exact_mode(r: Value, p: Value, q: Value) -> Value:
        return least_peak(np.divide(np.maximum(r - 1, 0.0) * q, p))

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, r: Value, p: Value, q: Value) -> Any:
        return Poisson.exact_sample(rng, size, rng.standard_gamma(r, size) * q / p)

    @classmethod
    def from_kernel(cls, kernel: Kernel) -> tuple[Family, Value] | None:
        if not kernel.has_only(powers=(1,), gammas=True) or any(sign < 0 for _, sign, _ in kernel.gammas):
            return None
        r, log_q = kernel.rising(1.0, 1.0), kernel.power(1)
        if r is None or not (r > 0 and log_q < 0 and kernel.lo >= 0):
            return None
        p = float(-np.expm1(log_q))
        q = float(np.exp(log_q))
        # A small p has lost digits in q = 1 - p, which the known mass still holds.
        from_mass = float(np.exp((special.gammaln(r) + kernel.constant - kernel.log_total) / r))
        if p < 0.01 and abs(from_mass - p) < 1e-14 and (kernel.lo, kernel.hi) == (0, np.inf):
            p, q = from_mass, 1 - from_mass
        return cls.from_parameters(r, p, q), special.gammaln(r) - r * np.log(p)

    @classmethod
    def exact_convolve(cls, own: tuple[Value, ...], other: tuple[Value, ...]) -> Family | None:
        is_alike = agree(own[1], other[1]) and agree(own[2], other[2])
        return cls.from_parameters(own[0] + other[0], *own[1:]) if is_alike else None

    @classmethod
    def exact_thinned(cls, kept: Value, lost: Value, r: Value, p: Value, q: Value) -> Family:
        return cls.from_parameters(r, p / (p + q * kept), q * kept / (p + q * kept))
