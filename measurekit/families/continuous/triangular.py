"""The triangular law."""

from typing import Any

import numpy as np

from measurekit.expr import Value
from measurekit.families.domains import REAL
from measurekit.families.family import Family
from measurekit.families.special import log_share
from measurekit.families.whole_moments import is_short_whole
from measurekit.measures.bases import Lebesgue
from measurekit.pieces.requirements import require, require_span


class Triangular(Family):
    """`Triangular(lo, mode, hi)`, whose density is linear on each side of `mode`, and 0 past the ends."""

    domains = {"lo": REAL, "mode": REAL, "hi": REAL}
    reference = Lebesgue()
    example = (0.0, 0.5, 1.0)

    def __init__(self, lo: Any, mode: Any, hi: Any) -> None:
        self._bind({"lo": lo, "mode": mode, "hi": hi})

    @staticmethod
    def check(lo: Value, mode: Value, hi: Value) -> None:
        require(
            (lo <= mode) & (mode <= hi), mode, "Triangular's mode must lie from its lo to its hi, but is {}."
        )
        require_span(lo, hi)

    @staticmethod
    def ends(lo: Value, mode: Value, hi: Value) -> tuple[Value, Value]:
        return lo, hi

    @staticmethod
    def point_mass(lo: Value, mode: Value, hi: Value) -> tuple[Value, Value]:
        return lo == hi, lo

    @staticmethod
    def log_density(x: Value, lo: Value, mode: Value, hi: Value) -> Value:
        height = np.where(
            (x < mode) | (mode == hi), np.divide(x - lo, mode - lo), np.divide(hi - x, hi - mode)
        )
        return np.log(height) + np.log(2 / (hi - lo))

    @classmethod
    def exact_logcdf(cls, x: Value, lo: Value, mode: Value, hi: Value) -> Value:
        # A sum of logs on the rising side, where the square would underflow next to an end at 0.
        rising = np.log(np.divide(x - lo, mode - lo)) + np.log((x - lo) / (hi - lo))
        below, above = cls.exact_cdf(x, lo, mode, hi), cls.exact_sf(x, lo, mode, hi)
        return np.where((x < mode) & (below < 0.5), rising, log_share(below, above))

    @classmethod
    def exact_logsf(cls, x: Value, lo: Value, mode: Value, hi: Value) -> Value:
        return cls.exact_logcdf(-x, -hi, -mode, -lo)

    @staticmethod
    def exact_cdf(x: Value, lo: Value, mode: Value, hi: Value) -> Value:
        rising = (x - lo) * np.divide(x - lo, mode - lo)
        falling = (mode - lo) + (x - mode) * (1 + np.divide(hi - x, hi - mode))
        return np.where((x < mode) | (mode == hi), rising, falling) / (hi - lo)

    @classmethod
    def exact_sf(cls, x: Value, lo: Value, mode: Value, hi: Value) -> Value:
        return cls.exact_cdf(-x, -hi, -mode, -lo)

    @staticmethod
    def exact_quantile(p: Value, lo: Value, mode: Value, hi: Value) -> Value:
        left, right = (mode - lo) / (hi - lo), (hi - mode) / (hi - lo)
        # The way up to the mode plus the way past it, with no choice, so that it can run in place.
        rising = np.sqrt(np.minimum(p, left)) * (np.sqrt(left) * (hi - lo))
        past = np.maximum(p - left, 0.0) / (np.sqrt(1 - p) + np.maximum(np.sqrt(right), 1e-300))
        return lo + (rising + past * (np.sqrt(right) * (hi - lo)))

    @classmethod
    def exact_isf(cls, p: Value, lo: Value, mode: Value, hi: Value) -> Value:
        return -cls.exact_quantile(p, -hi, -mode, -lo)

    @staticmethod
    def exact_mean(lo: Value, mode: Value, hi: Value) -> Value:
        return (lo + mode + hi) / 3

    @staticmethod
    def exact_var(lo: Value, mode: Value, hi: Value) -> Value:
        return (np.square(mode - lo) + np.square(hi - mode) + np.square(hi - lo)) / 36

    @staticmethod
    def exact_moment(k: Value, lo: Value, mode: Value, hi: Value) -> Value:
        if not is_short_whole(k):
            return None
        # The sums of all products of k factors from the first one, two and three corners.
        one = two = three = 1.0
        for _ in range(int(k)):
            one = one * lo
            two = two * mode + one
            three = three * hi + two
        return 2 * three / ((k + 1) * (k + 2))

    @staticmethod
    def exact_mode(lo: Value, mode: Value, hi: Value) -> Value:
        return mode

    @staticmethod
    def exact_entropy(lo: Value, mode: Value, hi: Value) -> Value:
        return 0.5 + np.log((hi - lo) / 2)

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, lo: Value, mode: Value, hi: Value) -> Any:
        return rng.triangular(lo, mode, hi, size)

    @classmethod
    def exact_affine(cls, shift: Value, scale: Value, lo: Value, mode: Value, hi: Value) -> Family:
        ends = shift + scale * lo, shift + scale * hi
        return cls.from_parameters(np.minimum(*ends), shift + scale * mode, np.maximum(*ends))
