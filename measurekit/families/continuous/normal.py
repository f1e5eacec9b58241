"""The normal law."""

from typing import Any

import numpy as np
from scipy import special

from measurekit.analysis.kernel import Kernel, completed_square, surely
from measurekit.expr import Value
from measurekit.families.domains import POSITIVE, REAL, SPREAD
from measurekit.families.family import Family
from measurekit.measures.bases import Lebesgue
from measurekit.numerics.log_gamma import HALF_LOG_TWO_PI


class Normal(Family):
    """`Normal(mean, sd)`, or with `var=` or `precision=` in place of `sd`."""

    domains = {"mean": REAL, "sd": SPREAD, "var": SPREAD, "precision": POSITIVE}
    replacements = ("var", "precision")
    reference = Lebesgue()
    example = (0.0, 1.0)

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
    def point_mass(mean: Value, sd: Value) -> tuple[Value, Value]:
        return sd == 0, mean

    @staticmethod
    def log_density(x: Value, mean: Value, sd: Value) -> Value:
        return -0.5 * np.square((x - mean) / sd) - (np.log(sd) + HALF_LOG_TWO_PI)

    @staticmethod
    def exact_logcdf(x: Value, mean: Value, sd: Value) -> Value:
        return special.log_ndtr((x - mean) / sd)

    @staticmethod
    def exact_logsf(x: Value, mean: Value, sd: Value) -> Value:
        return special.log_ndtr((mean - x) / sd)

    @staticmethod
    def exact_quantile(p: Value, mean: Value, sd: Value) -> Value:
        return mean + sd * special.ndtri(p)

    @staticmethod
    def exact_isf(p: Value, mean: Value, sd: Value) -> Value:
        return mean - sd * special.ndtri(p)

    @staticmethod
    def exact_mean(mean: Value, sd: Value) -> Value:
        return mean

    @staticmethod
    def exact_var(mean: Value, sd: Value) -> Value:
        return np.square(sd)

    exact_mode = exact_mean

    @staticmethod
    def exact_entropy(mean: Value, sd: Value) -> Value:
        return np.log(sd) + (HALF_LOG_TWO_PI + 0.5)

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, mean: Value, sd: Value) -> Any:
        return rng.normal(mean, sd, size)

    @classmethod
    def exact_affine(cls, shift: Value, scale: Value, mean: Value, sd: Value) -> Family:
        return cls.from_parameters(shift + scale * mean, np.abs(scale) * sd)

    @classmethod
    def from_kernel(cls, kernel: Kernel) -> tuple[Family, Value] | None:
        if not (kernel.squares and kernel.has_only(powers=(1,), squares=True)):
            return None
        curvature, centre, height = completed_square(kernel.squares, kernel.power(1))
        if not surely(curvature < 0):
            return None
        sd = (-2 * curvature) ** -0.5
        return cls.from_parameters(centre, sd), height + np.log(sd) + HALF_LOG_TWO_PI
