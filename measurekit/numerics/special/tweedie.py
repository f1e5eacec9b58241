"""The continuous part of the Tweedie law with 1 < power < 2: a Poisson number, one or more, of gamma terms.

The series is log-concave in the number of terms, so it is summed outwards from near its peak. A wide peak
is smooth, and every h-th term times h gives its sum to rounding error, so the cost stays bounded.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from measurekit.numerics.special.elementwise import Values, as_floats, blank, by_rows, fill, patch
from measurekit.numerics.special.incomplete_gamma import log_gamma_cdf, log_gamma_sf
from measurekit.numerics.special.log_densities import log_gamma_density, log_poisson
from measurekit.numerics.special.log_gamma import log_rising
from measurekit.numerics.special.logspace import log1mexp, log_sum_exp

# From this index up, the peak is clear of the series' start, so that a stride may be used.
_CLEAR_OF_START = 100.0
_NEGLIGIBLE = 38.0
_FIRST_BLOCK = 12
_LARGEST_BLOCK = 256

_LogFactor = Callable[[Values, Values, Values], Values]


def log_tweedie_density(x: Values, mean: Values, dispersion: Values, power: Values) -> Values:
    """The log-density at x > 0, with its limit from inside at 0."""
    x, mean, dispersion, power = as_floats(x, mean, dispersion, power)
    count, shape, rate = compound(mean, dispersion, power)
    centre = expected_count(x, dispersion, power)
    result = _series(log_gamma_density, x, count, shape, rate, centre)
    result = patch(result, x == 0, _first_term, x, count, shape, rate)
    return fill(result, ((x < 0) | (x == np.inf)) & (count >= 0), -np.inf)


def log_tweedie_cdf(x: Values, mean: Values, dispersion: Values, power: Values) -> Values:
    """log of the mass in (0, x], which leaves out the atom at 0."""
    return _log_tail(x, mean, dispersion, power, upper=False)


def log_tweedie_sf(x: Values, mean: Values, dispersion: Values, power: Values) -> Values:
    """log of the mass in (x, inf), which leaves out the atom at 0 also for a negative x."""
    return _log_tail(x, mean, dispersion, power, upper=True)


def expected_count(mean: Values, dispersion: Values, power: Values) -> Values:
    return mean ** (2 - power) / (dispersion * (2 - power))


def compound(mean: Values, dispersion: Values, power: Values) -> tuple[Values, Values, Values]:
    """The Poisson rate, and the shape and rate of one gamma term."""
    count, shape = expected_count(mean, dispersion, power), (2 - power) / (power - 1)
    return count, shape, count * shape / mean


def _first_term(x: Values, count: Values, shape: Values, rate: Values) -> Values:
    return log_poisson(1.0, count) + log_gamma_density(x, shape, rate)


def _log_tail(x: Values, mean: Values, dispersion: Values, power: Values, upper: bool) -> Values:
    def from_other_tail(x: Values, mean: Values, dispersion: Values, power: Values) -> Values:
        other = _summed_tail(x, mean, dispersion, power, not upper)
        return log1mexp(np.logaddexp(other, -expected_count(mean, dispersion, power)))

    x, mean, dispersion, power = as_floats(x, mean, dispersion, power)
    result = _summed_tail(x, mean, dispersion, power, upper)
    return patch(result, result > -0.05, from_other_tail, x, mean, dispersion, power)


def _summed_tail(x: Values, mean: Values, dispersion: Values, power: Values, upper: bool) -> Values:
    count, shape, rate = compound(mean, dispersion, power)
    # A far tail peaks where the density's series does; otherwise the Poisson weights decide.
    centre = expected_count((np.maximum if upper else np.minimum)(x, mean), dispersion, power)
    result = _series(_log_sf_factor if upper else _log_cdf_factor, x, count, shape, rate, centre)
    empty, whole = (x == np.inf, x <= 0) if upper else (x <= 0, x == np.inf)
    return patch(fill(result, empty & (count >= 0), -np.inf), whole, log1mexp, -count)


def _log_cdf_factor(x: Values, shape: Values, rate: Values) -> Values:
    z = x * rate
    return patch(log_gamma_cdf(shape, z), z < 1e-300, _log_power_law, x, shape, rate)


def _log_sf_factor(x: Values, shape: Values, rate: Values) -> Values:
    z = x * rate
    return patch(
        log_gamma_sf(shape, z), z < 1e-300, lambda *at: log1mexp(_log_power_law(*at)), x, shape, rate
    )


def _log_power_law(x: Values, shape: Values, rate: Values) -> Values:
    """The gamma log-cdf where x * rate underflows."""
    return shape * (np.log(x) + np.log(rate)) - log_rising(1.0, shape)


def _series(
    factor: _LogFactor, x: Values, count: Values, shape: Values, rate: Values, centre: Values
) -> Values:
    """log of the sum over j >= 1 of Poisson(j; count) e^factor(x, j shape, rate); NaN unless 0 < x < inf."""
    result = fill(blank(x, count), (centre == np.inf) & (count >= 0), -np.inf)
    summed = partial(by_rows, partial(_sum_outwards, factor))
    return patch(result, (x > 0) & (x < np.inf) & (centre < np.inf), summed, x, count, shape, rate, centre)


def _sum_outwards(
    factor: _LogFactor, x: Values, count: Values, shape: Values, rate: Values, centre: Values
) -> Values:
    """The series for columns of arguments, one block of terms at a time until the last is negligible."""
    # A stride of half the peak's deviation leaves a relative error of about exp(-8 pi^2).
    stride = np.where(centre < _CLEAR_OF_START, 1.0, np.floor(np.sqrt(centre / (1 + shape)) / 2))
    stride = np.maximum(stride, np.maximum(1.0, np.spacing(centre)))
    centre = np.maximum(np.rint(centre), 1.0)
    total = np.full(len(x), -np.inf)
    for direction, first in ((1, 0), (-1, 1)):
        rows, steps = np.flatnonzero(centre > first), np.arange(first, first + _FIRST_BLOCK)
        while rows.size:
            index = centre[rows] + direction * steps * stride[rows]
            valid = np.maximum(index, 1.0)
            terms = log_poisson(valid, count[rows]) + factor(x[rows], valid * shape[rows], rate[rows])
            terms[index < 1] = -np.inf
            total[rows] = so_far = np.logaddexp(total[rows], log_sum_exp(terms, axis=1))
            # The last part stops a sum whose terms are so large that rounding hides their fall.
            rows = rows[terms[:, -1] > so_far - _NEGLIGIBLE + 1e-14 * abs(so_far)]
            steps = steps[-1] + 1 + np.arange(min(steps.size + 4, _LARGEST_BLOCK))
    return total + np.log(stride[:, 0])
