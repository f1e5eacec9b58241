"""The inverse Gaussian law: when Brownian motion with drift first reaches a level."""

import math
from typing import Any

import numpy as np

from measurekit.analysis.kernel import same, surely
from measurekit.expr import Value
from measurekit.families.domains import POSITIVE
from measurekit.families.family import Family, agree
from measurekit.families.special import (
    log_inverse_gaussian_cdf,
    log_inverse_gaussian_sf,
    scaled_exp1,
    vanishing,
)
from measurekit.families.whole_moments import is_short_whole
from measurekit.measures.bases import Lebesgue
from measurekit.numerics.special.log_gamma import HALF_LOG_TWO_PI
from measurekit.sets import Positive


class InverseGaussian(Family):
    """`InverseGaussian(mean, shape)`, with variance `mean ** 3 / shape`."""

    domains = {"mean": POSITIVE, "shape": POSITIVE}
    reference = Lebesgue(Positive)

    def __init__(self, mean: Any, shape: Any) -> None:
        self._bind({"mean": mean, "shape": shape})

    @staticmethod
    def log_density(x: Value, mean: Value, shape: Value) -> Value:
        excess = (x - mean) / mean
        log = -0.5 * shape * np.divide(excess, x) * excess - 1.5 * np.log(x)
        return vanishing(log, x) + (0.5 * np.log(shape) - HALF_LOG_TWO_PI)

    @staticmethod
    def exact_logcdf(x: Value, mean: Value, shape: Value) -> Value:
        return log_inverse_gaussian_cdf(x, mean, shape)

    @staticmethod
    def exact_logsf(x: Value, mean: Value, shape: Value) -> Value:
        return log_inverse_gaussian_sf(x, mean, shape)

    @staticmethod
    def exact_mean(mean: Value, shape: Value) -> Value:
        return mean

    @staticmethod
    def exact_var(mean: Value, shape: Value) -> Value:
        return mean / shape * mean * mean

    @staticmethod
    def exact_moment(k: Value, mean: Value, shape: Value) -> Value:
        # The Bessel function of order k - 1/2 is a finite sum, and is the same for k as for 1 - k.
        if not is_short_whole(terms := np.maximum(k, 1 - k)):
            return None
        n, ratio = int(terms) - 1, mean / (2 * shape)
        counts = [float(math.comb(n, j) * math.perm(n + j, j)) for j in range(n + 1)]
        return np.power(mean, k) * sum(count * np.power(ratio, j) for j, count in enumerate(counts))

    @staticmethod
    def exact_mode(mean: Value, shape: Value) -> Value:
        skew = 1.5 * mean / shape
        return mean / (np.hypot(1.0, skew) + skew)

    @staticmethod
    def exact_entropy(mean: Value, shape: Value) -> Value:
        mean_log = np.log(mean) - scaled_exp1(2 * shape / mean)
        return 1.5 * mean_log - 0.5 * np.log(shape) + HALF_LOG_TWO_PI + 0.5

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, mean: Value, shape: Value) -> Any:
        # One of the two roots of a chi-squared draw. NumPy's `wald` cancels when mean / shape is large.
        half = np.square(rng.standard_normal(size)) * (mean / (2 * shape))
        ratio = 1 + half + np.sqrt(half) * np.sqrt(half + 2)
        return np.where(rng.random(size) * (1 + ratio) < 1, mean * ratio, mean / ratio)

    @classmethod
    def exact_affine(cls, shift: Value, scale: Value, mean: Value, shape: Value) -> Family | None:
        return (
            cls.from_parameters(scale * mean, scale * shape)
            if same(shift, 0.0) and surely(scale > 0)
            else None
        )

    @classmethod
    def exact_convolve(cls, own: tuple[Value, ...], other: tuple[Value, ...]) -> Family | None:
        if not agree(own[1] / own[0] / own[0], other[1] / other[0] / other[0]):
            return None
        mean = own[0] + other[0]
        return cls.from_parameters(mean, own[1] * np.square(mean / own[0]))
