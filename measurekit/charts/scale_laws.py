"""A scale of which some power has a gamma law, as a normal's standard deviation has under conjugacy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from measurekit.analysis.kernel import kernel_of, same, surely
from measurekit.expr import Value, Variable, implicit
from measurekit.numerics.special.gamma_ratios import log_inverse_gamma_density
from measurekit.numerics.special.incomplete_gamma import log_gamma_cdf, log_gamma_sf
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import Weight


def gamma_of_power(log: Value, x: Variable, power: float) -> tuple[Value, Value, Value] | None:
    """The shape and rate, if `x**power` has a gamma law under this log-density, and the constant term."""
    if (kernel := kernel_of(log, x, 0.0, np.inf)) is None or (exponent := kernel.log_at(0.0)) is None:
        return None
    # The square of a variable is a statistic of its own kind.
    is_square = power == 2 and all(same(centre, 0.0) for _, centre in kernel.squares)
    shape, rate = (exponent + 1) / power, -kernel.power(power) - sum(c for c, _ in kernel.squares)
    is_gamma = kernel.has_only(powers=(power,), logs=1, squares=is_square) and surely(shape > 0, rate > 0)
    return (shape, rate, kernel.constant) if is_gamma else None


def recognise_spread(log: Value, x: Variable) -> Stretch | None:
    """The piece with this log-density, if the square of x has an inverse gamma law."""
    if (x.lo, x.hi) != (0, np.inf) or (found := gamma_of_power(log, x, -2.0)) is None:
        return None
    shape, rate, constant = found
    log_total = special.gammaln(shape) - shape * np.log(rate) - np.log(2) + constant
    return Stretch.of(_Spread(), (shape, rate), 0.0, np.inf, Weight(1.0, log_total))


@dataclass(frozen=True)
class _Spread:
    def log_density(self, x: Value, shape: Value, rate: Value) -> Value:
        if isinstance(x, Variable):
            return np.log(2) + shape * np.log(rate) - special.gammaln(shape) + _kernel(x, shape, rate)
        return implicit("spread", _log_density, x, shape, rate)

    def exact_logcdf(self, x: Value, shape: Value, rate: Value) -> Value:
        return implicit("spread_logcdf", log_gamma_sf, shape, rate / x**2)

    def exact_logsf(self, x: Value, shape: Value, rate: Value) -> Value:
        return implicit("spread_logsf", log_gamma_cdf, shape, rate / x**2)

    def exact_mean(self, shape: Value, rate: Value) -> Value:
        return np.where(shape > 0.5, np.sqrt(rate) * implicit("poch", special.poch, shape, -0.5), np.inf)

    def exact_var(self, shape: Value, rate: Value) -> Value:
        return np.where(shape > 1, rate / (shape - 1) - self.exact_mean(shape, rate) ** 2, np.inf)

    def exact_sample(self, rng: np.random.Generator, size: Any, shape: Any, rate: Any) -> Any:
        return np.sqrt(rate / rng.standard_gamma(shape, size))


def _kernel(x: Value, shape: Value, rate: Value) -> Value:
    return -(2 * shape + 1) * np.log(x) - rate / x**2


def _log_density(x: Any, shape: Any, rate: Any) -> Any:
    return np.where(x < np.inf, log_inverse_gamma_density(x**2, shape, rate) + np.log(2 * x), -np.inf)
