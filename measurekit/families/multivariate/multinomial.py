"""The multinomial law."""

from typing import Any

import numpy as np
from scipy import special

from measurekit.expr import Value, is_traced
from measurekit.families.discrete.binomial import Binomial
from measurekit.families.domains import COUNT, SHARES
from measurekit.families.multivariate import shares
from measurekit.families.multivariate.on_surface import SurfaceFamily
from measurekit.measures.measure import Measure
from measurekit.numerics.special.divergence_terms import count_deviance
from measurekit.numerics.special.log_densities import log_binomial, log_poisson
from measurekit.numerics.special.vector_densities import log_multinomial
from measurekit.sets import Surface
from measurekit.sets.counts import Counts

# Strides of an eighth to a sixteenth of a standard deviation sum a smooth bell to rounding error.
_STRIDES = np.arange(-256.0, 257.0)
_STRIDES_PER_SD = 8
# Below this, 1 - p has lost digits that the other chances still hold.
_NEARLY_CERTAIN = 1e-2


def log_orderings(x: Value, n: Value) -> Value:
    return special.gammaln(n + 1) - np.sum(special.gammaln(x + 1), axis=-1)


class Multinomial(SurfaceFamily):
    """`Multinomial(n, p)`: how many of `n` independent trials end in each outcome."""

    domains = {"n": COUNT, "p": SHARES}

    def __init__(self, n: Any, p: Any) -> None:
        self._bind({"n": n, "p": p})

    @staticmethod
    def to_parameters(n: Value, p: Value) -> tuple[Value, ...]:
        return n, p if is_traced(p) else shares.shares_of(p)

    @staticmethod
    def surface(n: Value, p: Value) -> Surface:
        return Counts(n, np.ones(p.shape[-1], bool) if is_traced(p) else p > 0)

    @staticmethod
    def log_density(x: Value, n: Value, p: Value) -> Value:
        if is_traced(x, n, p):
            return np.sum(special.xlogy(x, p), axis=-1) + log_orderings(x, n)
        return shares.near_certainty(
            log_multinomial(x, p), x, p, lambda n, own, rest: -n * np.log1p(rest / own)
        )

    @staticmethod
    def exact_mean(n: Value, p: Value) -> Value:
        return np.expand_dims(n, -1) * p

    @staticmethod
    def exact_var(n: Value, p: Value) -> Value:
        return np.expand_dims(n, -1) * shares.choice_variance(p)

    @staticmethod
    def exact_cov(n: Value, p: Value) -> Value:
        return np.expand_dims(n, (-2, -1)) * shares.choice_covariance(p)

    @staticmethod
    def exact_mode(n: Value, p: Value) -> Value:
        return shares.apportioned(n, p)

    @staticmethod
    def exact_entropy(n: Value, p: Value) -> Value:
        """The counts are independent Poisson variables given their sum, so each adds one binomial average."""
        trials, chance, rest = np.expand_dims(n, (-2, -1)), p[..., None], shares.others(p)[..., None]
        stride = np.maximum(np.floor(np.sqrt(trials * chance * rest) / _STRIDES_PER_SD), 1.0)
        k = np.rint(trials * chance) + stride * _STRIDES
        masses = np.where((k >= 0) & (k <= trials), np.exp(log_binomial(k, trials, chance, rest)), 0.0)
        terms = np.where(masses > 0, masses * log_poisson(k, trials * chance), 0.0)
        return log_poisson(n, n) - np.sum(terms.sum(axis=-1) / masses.sum(axis=-1), axis=-1)

    @staticmethod
    def exact_kl(n: Value, p: Value, other_n: Value, other_p: Value) -> Value:
        each_trial = np.sum(np.where(p > 0, count_deviance(p, other_p, other_p - p), other_p), axis=-1)
        return np.where(n == other_n, np.where(n > 0, n * each_trial, 0.0), np.inf)

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, n: Value, p: Value) -> Any:
        return shares.draw_counts(rng, size, n, p)

    @classmethod
    def exact_marginal(cls, places: np.ndarray, n: Value, p: Value) -> Measure | None:
        if places.ndim:
            return shares.pooled(places, p, lambda pooled: cls.from_parameters(n, pooled))
        own, rest = p[places], shares.others(p)[places]
        return Binomial(n, logit=np.log(own / rest)) if 0 < rest < _NEARLY_CERTAIN else Binomial(n, own)
