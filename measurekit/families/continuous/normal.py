"""The normal law."""

import math
from typing import Any

import numpy as np
from scipy import special

from measurekit.analysis.kernel import Kernel, completed_square, surely
from measurekit.expr import Value
from measurekit.families.continuous.location_scale import Symmetric
from measurekit.families.domains import POSITIVE, REAL, SPREAD
from measurekit.families.family import Family
from measurekit.numerics.special.divergence_terms import ratio_deviance
from measurekit.numerics.special.log_gamma import HALF_LOG_TWO_PI


class Normal(Symmetric):
    """`Normal(mean, sd)`, or with `var=` or `precision=` (1 / var) in place of `sd`."""

    domains = {"mean": REAL, "sd": SPREAD, "var": SPREAD, "precision": POSITIVE}
    replacements = ("var", "precision")

    def __init__(self, mean: Any, sd: Any = None, *, var: Any = None, precision: Any = None) -> None:
        self._bind({"mean": mean}, sd=sd, var=var, precision=precision)

    @staticmethod
    def to_parameters(
        mean: Value, sd: Value = None, var: Value = None, precision: Value = None
    ) -> tuple[Value, ...]:
        return mean, sd if sd is not None else var**0.5 if var is not None else precision**-0.5

    @classmethod
    def spellings(cls, mean: Value, sd: Value) -> dict[str, Value]:
        return {"mean": mean, "sd": sd, "var": np.square(sd), "precision": 1 / np.square(sd)}

    @staticmethod
    def log_kernel(z: Value) -> Value:
        return -0.5 * np.square(z)

    @staticmethod
    def log_normaliser() -> Value:
        return HALF_LOG_TWO_PI

    @staticmethod
    def standard_logcdf(z: Value) -> Value:
        return special.log_ndtr(z)

    @staticmethod
    def exact_cdf(x: Value, mean: Value, sd: Value) -> Value:
        return special.ndtr((x - mean) / sd)

    @staticmethod
    def exact_sf(x: Value, mean: Value, sd: Value) -> Value:
        return special.ndtr((mean - x) / sd)

    @staticmethod
    def standard_quantile(p: Value) -> Value:
        return special.ndtri(p)

    @staticmethod
    def exact_shortfall(x: Value, mean: Value, sd: Value) -> Value:
        gap = x - mean
        # The tail and the density share one exponential.
        r = np.abs(gap) * (0.5**0.5 / sd)
        beyond = np.exp(-r * r) * (np.pi**-0.5 - r * special.erfcx(r))
        return np.maximum(gap, 0.0) + sd * 0.5**0.5 * beyond

    @staticmethod
    def exact_mean(mean: Value, sd: Value) -> Value:
        return mean

    @staticmethod
    def exact_var(mean: Value, sd: Value) -> Value:
        return np.square(sd)

    @staticmethod
    def exact_cut_moments(lo: Value, hi: Value, mean: Value, sd: Value) -> tuple[Value, Value]:
        # Mirrored so that the density is higher at the first end, and cut where it has underflowed.
        sign = np.where(lo - mean < mean - hi, -1.0, 1.0)
        ends = sign * (lo - mean) / sd, sign * (hi - mean) / sd
        a = np.maximum(np.minimum(*ends), -40.0)
        b = np.minimum(np.maximum(*ends), np.maximum(a, 0.0) + 40)
        fall = (a - b) * (a + b) / 2
        beyond_a, beyond_b = special.erfcx(a * 0.5**0.5), np.exp(fall) * special.erfcx(b * 0.5**0.5)
        height = (2 / np.pi) ** 0.5 / (beyond_a - beyond_b)
        shift = -np.expm1(fall) * height
        var = 1 + (a - b * np.exp(fall)) * height - shift**2
        noise = (1 + (np.abs(a) + shift) * height) / (1 - beyond_b / beyond_a)
        is_sound = (noise < 500 * var) & (a < b)
        return np.where(is_sound, mean + sign * sd * shift, np.nan), np.where(
            is_sound, sd * (sd * var), np.nan
        )

    @staticmethod
    def standard_moment(j: int) -> Value:
        return 0.0 if j % 2 else float(math.prod(range(1, j, 2)))

    @staticmethod
    def standard_entropy() -> Value:
        return HALF_LOG_TWO_PI + 0.5

    @staticmethod
    def exact_kl(mean: Value, sd: Value, other_mean: Value, other_sd: Value) -> Value:
        squares = np.square((sd - other_sd) / other_sd) + np.square((mean - other_mean) / other_sd)
        return ratio_deviance(sd, other_sd) + squares / 2

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, mean: Value, sd: Value) -> Any:
        return mean + sd * rng.standard_normal(size)

    @classmethod
    def from_kernel(cls, kernel: Kernel) -> tuple[Family, Value] | None:
        if not (kernel.squares and kernel.has_only(powers=(1,), squares=True)):
            return None
        curvature, centre, height = completed_square(kernel.squares, kernel.power(1))
        if not surely(curvature < 0):
            return None
        sd = (-2 * curvature) ** -0.5
        return cls.from_parameters(centre, sd), height + np.log(sd) + HALF_LOG_TWO_PI

    @classmethod
    def exact_convolve(cls, own: tuple[Value, ...], other: tuple[Value, ...]) -> Family | None:
        return cls.from_parameters(own[0] + other[0], np.hypot(own[1], other[1]))
