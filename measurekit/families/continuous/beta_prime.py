"""The beta prime law."""

from typing import Any

import numpy as np
from scipy import special

from measurekit.analysis.kernel import Kernel, same, surely
from measurekit.analysis.monomials import tidy
from measurekit.expr import Value
from measurekit.families.continuous.beta import Beta
from measurekit.families.continuous.lomax import Lomax
from measurekit.families.domains import POSITIVE
from measurekit.families.family import Family
from measurekit.families.special import log_beta, log_odds_cdf, log_odds_density, log_rising
from measurekit.measures.bases import Lebesgue
from measurekit.numerics.special.gamma_ratios import draw_odds, odds_quantile
from measurekit.sets import Positive


class BetaPrime(Family):
    """`BetaPrime(a, b)`: the law of the odds U / (1 - U) for U ~ Beta(a, b).

    Its formulas take an optional scale, which makes them those of `F` too.
    """

    domains = {"a": POSITIVE, "b": POSITIVE}
    reference = Lebesgue(Positive)

    def __init__(self, a: Any, b: Any) -> None:
        self._bind({"a": a, "b": b})

    @staticmethod
    def canonical(a: Value, b: Value) -> Family | None:
        return Lomax.from_parameters(b, 1.0) if same(a, 1.0) else None

    @staticmethod
    def log_density(x: Value, a: Value, b: Value, scale: Value = 1.0) -> Value:
        return log_odds_density(x, a, b, scale)

    @staticmethod
    def exact_logcdf(x: Value, a: Value, b: Value, scale: Value = 1.0) -> Value:
        return log_odds_cdf(a, b, x, scale)

    @staticmethod
    def exact_logsf(x: Value, a: Value, b: Value, scale: Value = 1.0) -> Value:
        return log_odds_cdf(b, a, scale, x)

    @staticmethod
    def exact_quantile(p: Value, a: Value, b: Value, scale: Value = 1.0) -> Value:
        return odds_quantile(a, b, p, scale, 1.0)

    @staticmethod
    def exact_isf(p: Value, a: Value, b: Value, scale: Value = 1.0) -> Value:
        return odds_quantile(b, a, p, scale, -1.0)

    @staticmethod
    def exact_mean(a: Value, b: Value, scale: Value = 1.0) -> Value:
        return np.where(b > 1, np.divide(scale * a, b - 1), np.inf)

    @staticmethod
    def exact_var(a: Value, b: Value, scale: Value = 1.0) -> Value:
        return np.where(b > 2, np.square(np.divide(scale, b - 1)) * a * (a + (b - 1)) / (b - 2), np.inf)

    @staticmethod
    def exact_moment(k: Value, a: Value, b: Value, scale: Value = 1.0) -> Value:
        log = k * np.log(scale) + log_rising(a, k) + log_rising(b, -k)
        return np.where((k > -a) & (k < b), np.exp(log), np.inf)

    @staticmethod
    def exact_mode(a: Value, b: Value, scale: Value = 1.0) -> Value:
        return scale * np.maximum(a - 1, 0.0) / (b + 1)

    @staticmethod
    def exact_entropy(a: Value, b: Value, scale: Value = 1.0) -> Value:
        return Beta.exact_entropy(a, b) + 2 * (special.digamma(a + b) - special.digamma(b)) + np.log(scale)

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, a: Value, b: Value, scale: Value = 1.0) -> Any:
        return draw_odds(rng, size, a, b) * scale

    @classmethod
    def from_kernel(cls, kernel: Kernel) -> tuple[Any, Value] | None:
        if not (len(kernel.logs) == 2 and kernel.has_only(logs=2)):
            return None
        (near, origin), (far, root) = kernel.logs if same(kernel.logs[0][1], 0.0) else kernel.logs[::-1]
        a, b, scale = near + 1, tidy(-1 - near - far), -root
        if not (same(origin, 0.0) and surely(a > 0, b > 0, scale > 0, kernel.lo >= 0)):
            return None
        law = cls.from_parameters(a, b)
        return law if same(scale, 1.0) else law.scale(scale), log_beta(a, b) - b * np.log(scale)
