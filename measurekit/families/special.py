"""Stable functions that the families' formulas share, each with its textbook form or its SymPy form."""

from typing import Any

import numpy as np
from scipy import special

from measurekit.analysis import steadying
from measurekit.expr import Value, is_traced, stable
from measurekit.expr.primitives import logged, normal_cdf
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


def beta_cdf(s: Any, a: Any, b: Any, x: Any, rest: Any) -> Any:
    if a == b and x == s.S.Half:
        return s.S.Half
    if a.is_Integer and b.is_Integer and a + b <= 12:
        return sum(s.binomial(a + b - 1, j) * x**j * rest ** (a + b - 1 - j) for j in range(a, a + b))
    return x**a if b == 1 else 1 - rest**b if a == 1 else s.betainc_regularized(a, b, 0, x)


def _odds_cdf(s: Any, a: Any, b: Any, top: Any, bottom: Any) -> Any:
    return beta_cdf(s, a, b, top / (top + bottom), bottom / (top + bottom))


def _student_cdf(s: Any, z: Any, df: Any) -> Any:
    return (1 + s.sign(z) * _odds_cdf(s, s.S.Half, df / 2, z**2, df)) / 2


def _inverse_gaussian_cdf(s: Any, x: Any, mean: Any, shape: Any) -> Any:
    root = s.sqrt(shape / x)
    return normal_cdf(s, root * (x / mean - 1)) + s.exp(2 * shape / mean) * normal_cdf(
        s, -root * (x / mean + 1)
    )


log_gamma_cdf = stable(
    incomplete_gamma.log_gamma_cdf, sympy=logged(lambda s, a, x: s.lowergamma(a, x) / s.gamma(a))
)
log_gamma_sf = stable(
    incomplete_gamma.log_gamma_sf, sympy=logged(lambda s, a, x: s.uppergamma(a, x) / s.gamma(a))
)
log_beta_cdf = stable(incomplete_beta.log_beta_cdf, sympy=logged(beta_cdf))
log_odds_cdf = stable(gamma_ratios.log_odds_cdf, sympy=logged(_odds_cdf))
log_student_cdf = stable(gamma_ratios.log_student_cdf, sympy=logged(_student_cdf))
log_inverse_gaussian_cdf = stable(
    inverse_gaussian.log_inverse_gaussian_cdf, sympy=logged(_inverse_gaussian_cdf)
)
log_inverse_gaussian_sf = stable(
    inverse_gaussian.log_inverse_gaussian_sf,
    sympy=lambda s, *args: s.log(1 - _inverse_gaussian_cdf(s, *args)),
)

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


def _extreme_mean(s: Any, shape: Any) -> Any:
    value = (s.gamma(1 - shape) - 1) / shape
    return s.Piecewise((s.EulerGamma, s.Eq(shape, 0)), (value, shape < 1), (s.oo, True))


def _extreme_variance(s: Any, shape: Any) -> Any:
    value = (s.gamma(1 - 2 * shape) - s.gamma(1 - shape) ** 2) / shape**2
    return s.Piecewise((s.pi**2 / 6, s.Eq(shape, 0)), (value, 2 * shape < 1), (s.oo, True))


extreme_mean = stable(gamma_series.extreme_mean, sympy=_extreme_mean)
extreme_variance = stable(gamma_series.extreme_variance, sympy=_extreme_variance)
scaled_exp1 = stable(gamma_series.scaled_exp1, sympy=lambda s, x: s.exp(x) * s.expint(1, x))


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
