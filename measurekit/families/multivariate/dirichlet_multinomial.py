"""The Dirichlet-multinomial law."""

from typing import Any

import numpy as np

from measurekit.errors import UnsupportedError
from measurekit.expr import Value, is_traced
from measurekit.families.discrete.beta_binomial import BetaBinomial
from measurekit.families.domains import COUNT
from measurekit.families.multivariate import shares
from measurekit.families.multivariate.dirichlet import CONCENTRATIONS, Dirichlet
from measurekit.families.multivariate.multinomial import log_orderings
from measurekit.families.multivariate.on_surface import SurfaceFamily
from measurekit.families.special import log_rising
from measurekit.measures.bases import Dirac
from measurekit.measures.measure import Measure
from measurekit.numerics.special.log_densities import (
    log_beta_binomial,
    log_negative_binomial,
)
from measurekit.numerics.special.vector_densities import log_dirichlet_multinomial
from measurekit.sets import Surface
from measurekit.sets.counts import Counts

_MOST_TERMS = 10_000_000


def _spread(n: Value, alpha: Value) -> Value:
    """The counts' covariance over that of a single trial."""
    total = np.sum(alpha, axis=-1)
    return np.expand_dims(n * (n + total) / (1 + total), -1)


class DirichletMultinomial(SurfaceFamily):
    """`DirichletMultinomial(n, alpha)`: the counts of `n` trials that share Dirichlet chances."""

    domains = {"n": COUNT, "alpha": CONCENTRATIONS}

    def __init__(self, n: Any, alpha: Any) -> None:
        self._bind({"n": n, "alpha": alpha})

    @staticmethod
    def surface(n: Value, alpha: Value) -> Surface:
        return Counts(n, np.ones(alpha.shape[-1], bool))

    @staticmethod
    def log_density(x: Value, n: Value, alpha: Value) -> Value:
        if is_traced(x, n, alpha):
            urn = np.sum(log_rising(alpha, x), axis=-1) - log_rising(np.sum(alpha, axis=-1), n)
            return urn + log_orderings(x, n)
        return shares.near_certainty(
            log_dirichlet_multinomial(x, alpha),
            x,
            alpha,
            lambda n, own, rest: BetaBinomial.log_density(0 * n, n, rest, own),
        )

    @staticmethod
    def exact_mean(n: Value, alpha: Value) -> Value:
        return np.expand_dims(n, -1) * shares.shares_of(alpha)

    @staticmethod
    def exact_var(n: Value, alpha: Value) -> Value:
        return _spread(n, alpha) * shares.choice_variance(alpha)

    @staticmethod
    def exact_cov(n: Value, alpha: Value) -> Value:
        return _spread(n, alpha)[..., None] * shares.choice_covariance(alpha)

    @staticmethod
    def exact_mode(n: Value, alpha: Value) -> Value:
        # With no alpha above 1 the mass is highest in a corner: that of the last of the largest.
        k = alpha.shape[-1]
        corner = np.arange(k)[::-1] == np.argmax(alpha[..., ::-1], axis=-1)[..., None]
        has_peak = np.any(alpha > 1, axis=-1, keepdims=True)
        return shares.apportioned(n, np.where(has_peak, np.maximum(alpha - 1, 0.0), corner))

    @staticmethod
    def exact_entropy(n: Value, alpha: Value) -> Value:
        """The counts are independent negative binomial variables given their sum."""
        if alpha.shape[-1] == 1:
            return 0.0
        if np.max(n) * np.broadcast(np.expand_dims(n, -1), alpha).size > _MOST_TERMS:
            raise UnsupportedError(
                f"This entropy is a sum of over {_MOST_TERMS} terms. Average -logpdf over a sample instead."
            )
        total = alpha.sum(axis=-1)
        p, q = total / (total + n), n / (total + n)
        k, trials, own = np.arange(np.max(n) + 1), np.expand_dims(n, (-2, -1)), alpha[..., None]
        masses = np.exp(log_beta_binomial(k, trials, own, shares.others(alpha)[..., None]))
        logs = log_negative_binomial(k, own, p[..., None, None], q[..., None, None])
        terms = np.where((k <= trials) & (masses > 0), masses * logs, 0.0)
        return log_negative_binomial(n, total, p, q) - terms.sum(axis=(-2, -1))

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, n: Value, alpha: Value) -> Any:
        return shares.draw_counts(rng, size, n, Dirichlet.exact_sample(rng, size, alpha))

    @classmethod
    def exact_marginal(cls, places: np.ndarray, n: Value, alpha: Value) -> Measure | None:
        if places.ndim:
            return shares.pooled(places, alpha, lambda pooled: cls(n, pooled))
        return BetaBinomial(n, alpha[places], shares.others(alpha)[places]) if alpha.size > 1 else Dirac(n)
