"""The generalised extreme value law of maxima."""

from typing import Any

import numpy as np

from measurekit.analysis.kernel import same, surely
from measurekit.expr import Value
from measurekit.families.continuous.gumbel import Gumbel
from measurekit.families.continuous.location_scale import LocationScale
from measurekit.families.domains import REAL, SPREAD
from measurekit.families.family import Family
from measurekit.families.special import extreme_mean, extreme_variance, log_power, unbent, vanishing
from measurekit.numerics.special.tail_forms import bent


class GeneralizedExtremeValue(LocationScale):
    """`GeneralizedExtremeValue(shape, loc=0, scale=1)`. A positive shape gives a heavy tail."""

    domains = {"shape": REAL, "loc": REAL, "scale": SPREAD}
    example = (0.0, 0.0, 1.0)

    def __init__(self, shape: Any, loc: Any = 0, scale: Any = 1) -> None:
        self._bind({"shape": shape, "loc": loc, "scale": scale})

    @staticmethod
    def ends(shape: Value, loc: Value, scale: Value) -> tuple[Value, Value]:
        end = loc - np.divide(scale, shape)
        return np.where(shape > 0, end, -np.inf)[()], np.where(shape < 0, end, np.inf)[()]

    @staticmethod
    def canonical(shape: Value, loc: Value, scale: Value) -> Family | None:
        return Gumbel.from_parameters(loc, scale) if same(shape, 0.0) else None

    @staticmethod
    def log_density(x: Value, shape: Value, loc: Value, scale: Value) -> Value:
        y = unbent(x, shape, loc, scale)
        return vanishing(log_power(-1 - shape, y) - np.exp(-y), y) - np.log(scale)

    @staticmethod
    def exact_logcdf(x: Value, shape: Value, loc: Value, scale: Value) -> Value:
        return Gumbel.standard_logcdf(unbent(x, shape, loc, scale))

    @staticmethod
    def exact_logsf(x: Value, shape: Value, loc: Value, scale: Value) -> Value:
        return Gumbel.standard_logsf(unbent(x, shape, loc, scale))

    @staticmethod
    def exact_sf(x: Value, shape: Value, loc: Value, scale: Value) -> Value:
        return -np.expm1(-np.exp(-unbent(x, shape, loc, scale)))

    @staticmethod
    def standard_quantile(p: Value, shape: Value) -> Value:
        return bent(Gumbel.standard_quantile(p), shape)

    @staticmethod
    def standard_isf(p: Value, shape: Value) -> Value:
        return bent(Gumbel.standard_isf(p), shape)

    @staticmethod
    def standard_mean(shape: Value) -> Value:
        return extreme_mean(shape)

    @staticmethod
    def standard_var(shape: Value) -> Value:
        return extreme_variance(shape)

    @staticmethod
    def standard_moment(j: int, shape: Value) -> Value:
        # Past the second, the closed form is an alternating sum that cancels for all but large shapes.
        if j > 2:
            return np.inf if surely(j * shape >= 1) else None
        mean = extreme_mean(shape)
        return (1.0, mean, extreme_variance(shape) + np.square(mean))[j]

    @staticmethod
    def exact_mode(shape: Value, loc: Value, scale: Value) -> Value:
        return loc + np.where(shape > -1, scale * bent(-np.log1p(shape), shape), -np.divide(scale, shape))

    @staticmethod
    def standard_entropy(shape: Value) -> Value:
        return 1 + np.euler_gamma * (1 + shape)

    @staticmethod
    def standard_sample(rng: np.random.Generator, size: Any, shape: Value) -> Any:
        return bent(Gumbel.standard_sample(rng, size), shape)
