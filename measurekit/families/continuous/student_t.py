"""Student's t law."""

import math
from typing import Any

import numpy as np

from measurekit.analysis.kernel import Kernel, surely
from measurekit.expr import Value
from measurekit.families.continuous.location_scale import Symmetric
from measurekit.families.domains import POSITIVE, REAL, SPREAD
from measurekit.families.special import digamma_gap, log1p_square, log_beta, log_student_cdf
from measurekit.numerics.special.gamma_ratios import draw_student, odds_quantile


class StudentT(Symmetric):
    """`StudentT(df, loc=0, scale=1)`: the law of loc + scale * T, for T with df degrees of freedom.

    `scale` is not the standard deviation: the variance is `scale**2 * df / (df - 2)` for df > 2.
    """

    domains = {"df": POSITIVE, "loc": REAL, "scale": SPREAD}
    example = (3.0, 0.0, 1.0)

    def __init__(self, df: Any, loc: Any = 0, scale: Any = 1) -> None:
        self._bind({"df": df, "loc": loc, "scale": scale})

    @staticmethod
    def log_kernel(z: Value, df: Value) -> Value:
        return -(df + 1) / 2 * log1p_square(z / df**0.5)

    @staticmethod
    def log_normaliser(df: Value) -> Value:
        return log_beta(df / 2, 0.5) + 0.5 * np.log(df)

    @staticmethod
    def standard_logcdf(z: Value, df: Value) -> Value:
        return log_student_cdf(z, df)

    @staticmethod
    def standard_quantile(p: Value, df: Value) -> Value:
        return -odds_quantile(df / 2, 0.5, 2 * p, df**0.5, -0.5)

    @staticmethod
    def standard_mean(df: Value) -> Value:
        return np.where(df > 1, 0.0, np.nan)

    @staticmethod
    def standard_var(df: Value) -> Value:
        return np.where(df > 2, np.divide(df, df - 2), np.where(df > 1, np.inf, np.nan))

    @staticmethod
    def standard_moment(j: int, df: Value) -> Value:
        if j % 2:
            return np.where(df > j, 0.0, np.nan)
        return np.where(
            df > j, math.prod(np.divide((i - 1) * df, df - i) for i in range(2, j + 1, 2)), np.inf
        )

    @classmethod
    def standard_entropy(cls, df: Value) -> Value:
        digamma_step = np.log1p(1 / df) + digamma_gap(df / 2) - digamma_gap((df + 1) / 2)
        return (df + 1) / 2 * digamma_step + cls.log_normaliser(df)

    @staticmethod
    def standard_sample(rng: np.random.Generator, size: Any, df: Value) -> Any:
        return draw_student(rng, size, df)

    @classmethod
    def from_kernel(cls, kernel: Kernel) -> tuple[Any, Value] | None:
        if not (kernel.log_quadratics and kernel.has_only(log_quadratics=1)):
            return None
        exponent, centre, width = kernel.log_quadratics[0]
        df = -2 * exponent - 1
        if not surely(df > 0):
            return None
        law = cls.from_parameters(df, centre, (width / df) ** 0.5)
        return law, log_beta(df / 2, 0.5) + 0.5 * np.log(width)
