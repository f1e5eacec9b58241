"""Stable functions that the families' formulas share, each with its textbook form for analysis."""

import numpy as np
from scipy import special

from measurekit.expr import Value, stable
from measurekit.numerics import incomplete_beta, incomplete_gamma, log_densities, log_gamma, logspace

log_beta = stable(log_gamma.log_beta, special.betaln)
log_rising = stable(log_gamma.log_rising, lambda a, n: special.gammaln(a + n) - special.gammaln(a))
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
log_binomial = stable(
    log_densities.log_binomial,
    lambda k, n, p, q: (
        special.xlogy(k, p)
        + special.xlogy(n - k, q)
        + special.gammaln(n + 1)
        - special.gammaln(k + 1)
        - special.gammaln(n - k + 1)
    ),
)

log_gamma_cdf = stable(incomplete_gamma.log_gamma_cdf)
log_gamma_sf = stable(incomplete_gamma.log_gamma_sf)
log_beta_cdf = stable(incomplete_beta.log_beta_cdf)


def reciprocal(value: Value) -> Value:
    """1 / value, and inf at 0."""
    if type(value) is float:
        return 1 / value if value else np.inf
    with np.errstate(divide="ignore"):
        return 1 / value
