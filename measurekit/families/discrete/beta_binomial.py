"""The beta-binomial law."""

from typing import Any

import numpy as np
from scipy import special

from measurekit.analysis.kernel import Kernel
from measurekit.expr import Value, implicit
from measurekit.families.discrete.binomial import Binomial
from measurekit.families.discrete.special import (
    chances,
    least_peak,
    log_beta_binomial_mass,
)
from measurekit.families.domains import COUNT, POSITIVE
from measurekit.families.family import Family
from measurekit.measures.bases import Counting
from measurekit.numerics.special.bounded_counts import BETA_BINOMIAL
from measurekit.sets import Naturals


class BetaBinomial(Family):
    """`BetaBinomial(n, a, b)`: the successes in n trials that share one Beta(a, b) chance."""

    domains = {"n": COUNT, "a": POSITIVE, "b": POSITIVE}
    reference = Counting(Naturals)
    example = (1.0, 1.0, 1.0)

    def __init__(self, n: Any, a: Any, b: Any) -> None:
        self._bind({"n": n, "a": a, "b": b})

    @staticmethod
    def ends(n: Value, a: Value, b: Value) -> tuple[Value, Value]:
        return 0.0, n

    @staticmethod
    def point_mass(n: Value, a: Value, b: Value) -> tuple[Value, Value]:
        return n == 0, 0.0

    @staticmethod
    def log_density(k: Value, n: Value, a: Value, b: Value) -> Value:
        return log_beta_binomial_mass(k, n, a, b)

    @staticmethod
    def exact_logcdf(k: Value, n: Value, a: Value, b: Value) -> Value:
        return implicit("log_beta_binomial_cdf", BETA_BINOMIAL.log_cdf, k, n, a, b)

    @staticmethod
    def exact_logsf(k: Value, n: Value, a: Value, b: Value) -> Value:
        return implicit("log_beta_binomial_sf", BETA_BINOMIAL.log_sf, k, n, a, b)

    @staticmethod
    def exact_mean(n: Value, a: Value, b: Value) -> Value:
        return n * (a / (a + b))

    @staticmethod
    def exact_var(n: Value, a: Value, b: Value) -> Value:
        return n * (a / (a + b)) * (b / (a + b)) * ((a + b + n) / (a + b + 1))

    @staticmethod
    def exact_mode(n: Value, a: Value, b: Value) -> Value:
        is_bell = (a > 1) & (b > 1)
        inner = least_peak((n + 1) * (a - 1) / np.where(is_bell, (a - 1) + (b - 1), 1.0))
        return np.where(is_bell, inner, n * (a > b))

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, n: Value, a: Value, b: Value) -> Any:
        # Gamma draws of a small shape underflow, so they are made in logs.
        first, second = (
            np.log(rng.standard_gamma(shape + 1, size)) - rng.standard_exponential(size) / shape
            for shape in (a, b)
        )
        return Binomial.exact_sample(rng, size, n, *chances(logit=first - second))

    @classmethod
    def from_kernel(cls, kernel: Kernel) -> tuple[Family, Value] | None:
        if not (kernel.has_only(gammas=True) and kernel.lo >= 0):
            return None
        n = next((at - 1 for c, sign, at in kernel.gammas if c == sign == -1), float(kernel.hi))
        a, top = kernel.rising(1.0, 1.0), kernel.rising(-1.0, n + 1)
        if a is None or top is None or not (kernel.hi <= n < top and a > 0 and n.is_integer() and n > 0):
            return None
        log_sum = special.betaln(a, top - n) + special.gammaln(top + a) - special.gammaln(n + 1)
        return cls.from_parameters(n, a, top - n), log_sum
