"""The beta law."""

from typing import Any

import numpy as np
from scipy import special

from measurekit.analysis.kernel import Kernel, same, surely
from measurekit.expr import Value
from measurekit.families.continuous.uniform import Uniform
from measurekit.families.domains import POSITIVE
from measurekit.families.family import Family
from measurekit.families.special import gamma_entropy, log_beta, log_beta_cdf, log_beta_density, log_rising
from measurekit.measures.bases import Lebesgue
from measurekit.numerics.special.divergence_terms import count_deviance, rounded_once, shape_divergence
from measurekit.numerics.special.incomplete_beta import beta_cdf, beta_quantile
from measurekit.sets import Interval


class Beta(Family):
    """`Beta(a, b)`, on (0, 1), with density proportional to `x ** (a - 1) * (1 - x) ** (b - 1)`."""

    domains = {"a": POSITIVE, "b": POSITIVE}
    reference = Lebesgue(Interval(0, 1))

    def __init__(self, a: Any, b: Any) -> None:
        self._bind({"a": a, "b": b})

    @staticmethod
    def canonical(a: Value, b: Value) -> Family | None:
        return Uniform.from_parameters(0.0, 1.0) if np.all((a == 1) & (b == 1)) else None

    @staticmethod
    def log_density(x: Value, a: Value, b: Value) -> Value:
        return log_beta_density(x, 1 - x, a, b)

    @staticmethod
    def exact_logcdf(x: Value, a: Value, b: Value) -> Value:
        return log_beta_cdf(a, b, x, 1 - x)

    @staticmethod
    def exact_logsf(x: Value, a: Value, b: Value) -> Value:
        return log_beta_cdf(b, a, 1 - x, x)

    @staticmethod
    def exact_cdf(x: Value, a: Value, b: Value) -> Value:
        return beta_cdf(a, b, x, 1 - x)

    @staticmethod
    def exact_sf(x: Value, a: Value, b: Value) -> Value:
        return beta_cdf(b, a, 1 - x, x)

    @staticmethod
    def exact_quantile(p: Value, a: Value, b: Value) -> Value:
        return beta_quantile(a, b, p)[0]

    @staticmethod
    def exact_isf(p: Value, a: Value, b: Value) -> Value:
        return beta_quantile(b, a, p)[1]

    @staticmethod
    def exact_mean(a: Value, b: Value) -> Value:
        return a / (a + b)

    @staticmethod
    def exact_var(a: Value, b: Value) -> Value:
        return a / (a + b) * b / (a + b) / (a + b + 1)

    @staticmethod
    def exact_moment(k: Value, a: Value, b: Value) -> Value:
        return np.where(a + k > 0, np.exp(log_rising(a, k) - log_rising(a + b, k)), np.inf)

    @staticmethod
    def exact_mode(a: Value, b: Value) -> Value:
        return np.where((a > 1) & (b > 1), np.divide(a - 1, a + b - 2), 1.0 * (a > b))

    @staticmethod
    def exact_entropy(a: Value, b: Value) -> Value:
        # Two gamma variables are their sum and, independent of it, a beta share.
        return gamma_entropy(a) + gamma_entropy(b) - gamma_entropy(a + b) - special.digamma(a + b)

    @staticmethod
    def exact_kl(a: Value, b: Value, other_a: Value, other_b: Value) -> Value:
        size, other_size = a + b, other_a + other_b
        gap = rounded_once(lambda a, b, c, d: (a * d - b * c) / (a + b), a, b, other_a, other_b)
        means = count_deviance(other_a, a / size * other_size, gap)
        means = means + count_deviance(other_b, b / size * other_size, -gap)
        shapes = (
            shape_divergence(a, other_a) + shape_divergence(b, other_b) - shape_divergence(size, other_size)
        )
        return means + shapes

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, a: Value, b: Value) -> Any:
        return rng.beta(a, b, size)

    @classmethod
    def exact_affine(cls, shift: Value, scale: Value, a: Value, b: Value) -> Family | None:
        return cls.from_parameters(b, a) if np.all((shift == 1) & (scale == -1)) else None

    @classmethod
    def from_kernel(cls, kernel: Kernel) -> tuple[Any, Value] | None:
        if not (kernel.logs and kernel.has_only(logs=2)):
            return None
        below = [each for each in kernel.logs if same(each[1], kernel.lo) or surely(each[1] <= kernel.lo)]
        above = [each for each in kernel.logs if same(each[1], kernel.hi) or surely(each[1] >= kernel.hi)]
        if len(below) > 1 or len(above) > 1 or len(below) + len(above) < len(kernel.logs):
            return None
        (a, lo), (b, hi) = (below or [(0.0, kernel.lo)])[0], (above or [(0.0, kernel.hi)])[0]
        if not surely(a > -1, b > -1, lo > -np.inf, hi < np.inf, lo < hi):
            return None
        law = cls.from_parameters(a + 1, b + 1)
        placed = law if same(lo, 0.0) and same(hi, 1.0) else law.scale(hi - lo).shift(lo)
        return placed, log_beta(a + 1, b + 1) + (a + b + 1) * np.log(hi - lo)
