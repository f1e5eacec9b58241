"""Stable functions that the families' formulas share, each with its textbook form for analysis."""

import numpy as np
from scipy import special

from measurekit.analysis import steadying
from measurekit.expr import Value, is_traced, stable
from measurekit.numerics.special import (
    gamma_ratios,
    gamma_series,
    incomplete_beta,
    incomplete_gamma,
    inverse_gaussian,
    log_densities,
    log_gamma,
    logspace,
    tail_forms,
)

log_beta = stable(log_gamma.log_beta, special.betaln)
log_rising = steadying.log_rising
log1mexp = stable(logspace.log1mexp, lambda x: np.log(-np.expm1(x)))

log_poisson = stable(
    log_densities.log_poisson, lambda k, rate: special.xlogy(k, rate) - rate - special.gammaln(k + 1)
)
log_gamma_density = stable(
    log_densities.log_gamma_density,
    lambda x, shape, rate: (
        special.xlogy(shape - 1, x) - rate * x + shape * np.log(rate) - special.gammaln(shape)
    ),
)
log_beta_density = stable(
    log_densities.log_beta_density,
    lambda x, y, a, b: special.xlogy(a - 1, x) + special.xlogy(b - 1, y) - special.betaln(a, b),
)

log_gamma_cdf = stable(incomplete_gamma.log_gamma_cdf)
log_gamma_sf = stable(incomplete_gamma.log_gamma_sf)
log_beta_cdf = stable(incomplete_beta.log_beta_cdf)
log_odds_cdf = stable(gamma_ratios.log_odds_cdf)
log_student_cdf = stable(gamma_ratios.log_student_cdf)
log_inverse_gaussian_cdf = stable(inverse_gaussian.log_inverse_gaussian_cdf)
log_inverse_gaussian_sf = stable(inverse_gaussian.log_inverse_gaussian_sf)

log_odds_density = stable(
    gamma_ratios.log_odds_density,
    lambda x, a, b, scale: (
        special.xlogy(a - 1, x) - (a + b) * np.log1p(x / scale) - a * np.log(scale) - special.betaln(a, b)
    ),
)
log_inverse_gamma_density = stable(
    gamma_ratios.log_inverse_gamma_density,
    lambda x, shape, scale: (
        shape * np.log(scale) - (shape + 1) * np.log(x) - scale / x - special.gammaln(shape)
    ),
)
log_logistic_density = stable(
    tail_forms.log_logistic_density, lambda z: special.log_expit(z) + special.log_expit(-z)
)

vanishing = stable(tail_forms.vanishing, lambda log, x: log)
log_power = stable(tail_forms.log_power, lambda exponent, log: exponent * log)
log_share = stable(tail_forms.log_share, lambda share, rest: np.log(share))
log1p_square = stable(tail_forms.log1p_square, lambda x: np.log1p(np.square(x)))
log1p_ratio = stable(tail_forms.log1p_ratio, lambda top, bottom: np.log1p(top / bottom))
log_ratio = stable(tail_forms.log_ratio, lambda top, bottom: np.log(top) - np.log(bottom))
cauchy_cdf = stable(tail_forms.cauchy_cdf, lambda z: 0.5 + np.arctan(z) / np.pi)
log_gumbel_sf = stable(tail_forms.log_gumbel_sf, lambda z: np.log(-np.expm1(-np.exp(-z))))

digamma_gap = stable(gamma_series.digamma_gap, lambda a: np.log(a) - special.digamma(a))
gamma_entropy = stable(
    gamma_series.gamma_entropy, lambda a: a + special.gammaln(a) + (1 - a) * special.digamma(a)
)
extreme_mean = stable(gamma_series.extreme_mean)
extreme_variance = stable(gamma_series.extreme_variance)
scaled_exp1 = stable(gamma_series.scaled_exp1)


def _textbook_unbent(x: Value, shape: Value, loc: Value, scale: Value) -> Value:
    z = (x - loc) / scale
    if not is_traced(shape) and not np.any(shape):
        return z
    # The series keeps two derivatives in the shape right at 0.
    return np.where(shape == 0, z - shape * z**2 / 2 + shape**2 * z**3 / 3, np.log1p(shape * z) / shape)


unbent = stable(tail_forms.unbent, _textbook_unbent)


def reciprocal(value: Value) -> Value:
    """1 / value, and inf at 0."""
    if type(value) is float:
        return 1 / value if value else np.inf
    with np.errstate(divide="ignore"):
        return 1 / value
