"""The uniform law on an interval."""

from typing import Any

import numpy as np

from measurekit.analysis.kernel import Kernel, surely
from measurekit.expr import Value
from measurekit.families.domains import REAL
from measurekit.families.family import Family
from measurekit.families.special import log_share
from measurekit.families.whole_moments import shifted_moment
from measurekit.measures.bases import Lebesgue
from measurekit.pieces.requirements import require, require_span


class Uniform(Family):
    """`Uniform(lo, hi)`, with constant density from `lo` to `hi`."""

    domains = {"lo": REAL, "hi": REAL}
    reference = Lebesgue()
    example = (0.0, 1.0)
    is_flat = True

    def __init__(self, lo: Any, hi: Any) -> None:
        self._bind({"lo": lo, "hi": hi})

    @staticmethod
    def check(lo: Value, hi: Value) -> None:
        require(lo <= hi, hi - lo, "Uniform's hi must be at least its lo, but hi - lo is {}.")
        require_span(lo, hi)

    @staticmethod
    def ends(lo: Value, hi: Value) -> tuple[Value, Value]:
        return lo, hi

    @staticmethod
    def point_mass(lo: Value, hi: Value) -> tuple[Value, Value]:
        return lo == hi, lo

    @staticmethod
    def log_density(x: Value, lo: Value, hi: Value) -> Value:
        return np.zeros(np.shape(x)) - np.log(hi - lo)

    @classmethod
    def exact_logcdf(cls, x: Value, lo: Value, hi: Value) -> Value:
        return log_share(cls.exact_cdf(x, lo, hi), cls.exact_sf(x, lo, hi))

    @classmethod
    def exact_logsf(cls, x: Value, lo: Value, hi: Value) -> Value:
        return log_share(cls.exact_sf(x, lo, hi), cls.exact_cdf(x, lo, hi))

    @staticmethod
    def exact_cdf(x: Value, lo: Value, hi: Value) -> Value:
        return (x - lo) / (hi - lo)

    @staticmethod
    def exact_sf(x: Value, lo: Value, hi: Value) -> Value:
        return (hi - x) / (hi - lo)

    @staticmethod
    def exact_quantile(p: Value, lo: Value, hi: Value) -> Value:
        return lo + p * (hi - lo)

    @staticmethod
    def exact_isf(p: Value, lo: Value, hi: Value) -> Value:
        return hi - p * (hi - lo)

    @staticmethod
    def exact_mean(lo: Value, hi: Value) -> Value:
        return lo / 2 + hi / 2

    @staticmethod
    def exact_var(lo: Value, hi: Value) -> Value:
        return np.square(hi - lo) / 12

    @staticmethod
    def exact_moment(k: Value, lo: Value, hi: Value) -> Value:
        return shifted_moment(k, lo / 2 + hi / 2, (hi - lo) / 2, lambda j: 0.0 if j % 2 else 1 / (j + 1))

    @staticmethod
    def exact_mode(lo: Value, hi: Value) -> Value:
        return lo

    @staticmethod
    def exact_entropy(lo: Value, hi: Value) -> Value:
        return np.log(hi - lo)

    @staticmethod
    def exact_kl(lo: Value, hi: Value, other_lo: Value, other_hi: Value) -> Value:
        excess = ((lo - other_lo) + (other_hi - hi)) / (hi - lo)
        log_ratio = np.where(excess < np.inf, np.log1p(excess), np.log(other_hi - other_lo) - np.log(hi - lo))
        return np.where((other_lo <= lo) & (hi <= other_hi), log_ratio, np.inf)

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, lo: Value, hi: Value) -> Any:
        draws = rng.random(size)
        draws *= hi - lo
        draws += lo
        return draws

    @classmethod
    def exact_affine(cls, shift: Value, scale: Value, lo: Value, hi: Value) -> Family:
        ends = shift + scale * lo, shift + scale * hi
        return cls.from_parameters(np.minimum(*ends), np.maximum(*ends))

    @classmethod
    def from_kernel(cls, kernel: Kernel) -> tuple[Family, Value] | None:
        lo, hi = kernel.lo, kernel.hi
        if kernel.has_only() and surely(lo > -np.inf, hi < np.inf, lo < hi):
            return cls.from_parameters(lo, hi), np.log(hi - lo)
        return None
