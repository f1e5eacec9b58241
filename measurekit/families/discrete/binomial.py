"""The binomial law."""

from typing import Any

import numpy as np

from measurekit.expr import Value, implicit
from measurekit.families.discrete.draws import LARGE, draw_log_concave
from measurekit.families.discrete.special import (
    chances,
    least_peak,
    log_at_least,
    log_binomial_mass,
    up_to,
)
from measurekit.families.domains import COUNT, PROBABILITY, REAL
from measurekit.families.family import Family, agree
from measurekit.families.whole_moments import count_moment
from measurekit.measures.bases import Counting
from measurekit.numerics.special.divergence_terms import count_deviance
from measurekit.numerics.special.incomplete_beta import beta_cdf
from measurekit.sets import Naturals


class Binomial(Family):
    """`Binomial(n, p)` or `Binomial(n, logit=)`: the successes in n independent trials of chance p."""

    domains = {"n": COUNT, "p": PROBABILITY, "logit": REAL}
    replacements = ("logit",)
    reference = Counting(Naturals)
    example = (1.0, *chances(0.5))

    def __init__(self, n: Any, p: Any = None, *, logit: Any = None) -> None:
        self._bind({"n": n}, p=p, logit=logit)

    @staticmethod
    def to_parameters(n: Value, **chance: Value) -> tuple[Value, ...]:
        return n, *chances(**chance)

    @classmethod
    def spellings(cls, n: Value, p: Value, q: Value, log_p: Value, log_q: Value) -> dict[str, Value]:
        return {"n": n, "p": p, "logit": log_p - log_q}

    @staticmethod
    def ends(n: Value, p: Value, q: Value, log_p: Value, log_q: Value) -> tuple[Value, Value]:
        return 0.0, n

    @staticmethod
    def point_mass(n: Value, p: Value, q: Value, log_p: Value, log_q: Value) -> tuple[Value, Value]:
        return (log_p == -np.inf) | (log_q == -np.inf) | (n == 0), n * p

    @staticmethod
    def log_density(k: Value, n: Value, p: Value, q: Value, log_p: Value, log_q: Value) -> Value:
        return log_binomial_mass(k, n, p, q, log_p, log_q)

    @staticmethod
    def exact_logcdf(k: Value, n: Value, p: Value, q: Value, log_p: Value, log_q: Value) -> Value:
        return log_at_least(n - k, k, q, p, log_q, log_p)

    @staticmethod
    def exact_logsf(k: Value, n: Value, p: Value, q: Value, log_p: Value, log_q: Value) -> Value:
        return log_at_least(k + 1, n - k - 1, p, q, log_p, log_q)

    @staticmethod
    def exact_cdf(k: Value, n: Value, p: Value, q: Value, log_p: Value, log_q: Value) -> Value:
        return implicit("beta_cdf", beta_cdf, up_to(n - k - 1), up_to(k), q, p)

    @staticmethod
    def exact_sf(k: Value, n: Value, p: Value, q: Value, log_p: Value, log_q: Value) -> Value:
        return implicit("beta_cdf", beta_cdf, up_to(k), up_to(n - k - 1), p, q)

    @staticmethod
    def exact_mean(n: Value, p: Value, q: Value, log_p: Value, log_q: Value) -> Value:
        return n * p

    @staticmethod
    def exact_var(n: Value, p: Value, q: Value, log_p: Value, log_q: Value) -> Value:
        return n * p * q

    @staticmethod
    def exact_moment(k: Value, n: Value, p: Value, q: Value, log_p: Value, log_q: Value) -> Value:
        return count_moment(k, lambda j: (n - j) * p)

    @staticmethod
    def exact_mode(n: Value, p: Value, q: Value, log_p: Value, log_q: Value) -> Value:
        return np.where((n + 1) * q < 0.5, n, least_peak((n + 1) * p))

    @staticmethod
    def exact_kl(*parameters: Value) -> Value:
        n, p, q, _, _, other_n, other_p, other_q, _, _ = parameters
        if np.any((n != other_n) | (np.minimum(p * q, other_p * other_q) < 1e-300)):
            return None
        gap = np.where(p < q, other_p - p, q - other_q)
        return n * (count_deviance(p, other_p, gap) + count_deviance(q, other_q, -gap))

    @staticmethod
    def exact_sample(
        rng: np.random.Generator, size: Any, n: Value, p: Value, q: Value, log_p: Value, log_q: Value
    ) -> Any:
        # The rarer outcome is counted, since its chance has all its digits.
        rarer = np.minimum(p, q)
        if np.all(n < LARGE):
            count = rng.binomial(np.asarray(n, dtype=np.int64), rarer, size)
        else:
            count = draw_log_concave(Binomial, rng, size, n, *chances(rarer))
        return np.where(p > q, n - count, count) if np.any(p > q) else count

    @classmethod
    def exact_convolve(cls, own: tuple[Value, ...], other: tuple[Value, ...]) -> Family | None:
        if not (agree(own[1], other[1]) and agree(own[2], other[2])):
            return None
        return cls.from_parameters(own[0] + other[0], *own[1:])

    @classmethod
    def exact_thinned(cls, kept: Value, lost: Value, *parameters: Value) -> Family:
        n, p, q, log_p, _ = parameters
        rest = q + p * lost
        log_rest = np.where(rest < 0.5, np.log(rest), np.log1p(-p * kept))[()]
        return cls.from_parameters(n, p * kept, rest, log_p + np.log(kept), log_rest)
