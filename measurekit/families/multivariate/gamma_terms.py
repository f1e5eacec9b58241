"""Entropies and divergences of gamma variables, written so that large shapes cancel on paper.

The Dirichlet and Wishart laws are made of independent gamma variables, and add these terms up.
"""

import numpy as np
from scipy import special

from measurekit.numerics.elementwise import Values
from measurekit.numerics.log_gamma import HALF_LOG_TWO_PI, stirling_remainder
from measurekit.numerics.logspace import log1pmx

# B(2j) / 2j, highest first. The series reaches rounding error from _SERIES_FROM up.
_SERIES = (-3617 / 8160, 1 / 12, -691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12, 0.0)
_SERIES_FROM = 10


def digamma_gap(a: Values) -> Values:
    """log(a) - digamma(a)."""
    return np.where(
        a < _SERIES_FROM, np.log(a) - special.digamma(a), 0.5 / a + np.polyval(_SERIES, 1 / a / a)
    )


def gamma_entropy(a: Values) -> Values:
    """At rate 1."""
    return stirling_remainder(a) + 0.5 * np.log(a) + HALF_LOG_TWO_PI + (a - 1) * digamma_gap(a)


def ratio_divergence(ratio: Values) -> Values:
    """ratio - 1 - log(ratio)."""
    return np.where(ratio < 0.5, ratio - 1 - np.log(ratio), -log1pmx(ratio - 1))


def gamma_divergence(a: Values, b: Values, mean_ratio: Values) -> Values:
    """KL between gamma laws of shapes `a` and `b`, whose means are in the ratio `mean_ratio` to 1."""
    remainders = stirling_remainder(b) - stirling_remainder(a) + (b - a) * (digamma_gap(a) - 0.5 / a)
    return b * ratio_divergence(mean_ratio) + 0.5 * ratio_divergence(b / a) + remainders
