"""The binomial law."""

from typing import Any

import numpy as np
from scipy import special

from measurekit.expr import Value
from measurekit.families.domains import COUNT, PROBABILITY, REAL
from measurekit.families.family import Family
from measurekit.families.special import log_beta_cdf, log_binomial
from measurekit.measures.bases import Counting
from measurekit.sets import Naturals


def chances(p: Value = None, logit: Value = None) -> tuple[Value, Value]:
    """Of success and of failure. Both are kept, so that either may be tiny."""
    return (p, 1 - p) if logit is None else (special.expit(logit), special.expit(-logit))


class Binomial(Family):
    """`Binomial(n, p)` or `Binomial(n, logit=)`."""

    domains = {"n": COUNT, "p": PROBABILITY, "logit": REAL}
    replacements = ("logit",)
    reference = Counting(Naturals)
    example = (1.0, 0.5, 0.5)

    def __init__(self, n: Any, p: Any = None, *, logit: Any = None) -> None:
        self._bind({"n": n}, p=p, logit=logit)

    @staticmethod
    def to_parameters(n: Value, **chance: Value) -> tuple[Value, ...]:
        return n, *chances(**chance)

    @classmethod
    def spellings(cls, n: Value, p: Value, q: Value) -> dict[str, Value]:
        return {"n": n, "p": p, "logit": np.log(p) - np.log(q)}

    @staticmethod
    def ends(n: Value, p: Value, q: Value) -> tuple[Value, Value]:
        return 0.0, n

    @staticmethod
    def point_mass(n: Value, p: Value, q: Value) -> tuple[Value, Value]:
        return (p == 0) | (q == 0), n * p

    @staticmethod
    def log_density(k: Value, n: Value, p: Value, q: Value) -> Value:
        return log_binomial(k, n, p, q)

    @staticmethod
    def exact_logcdf(k: Value, n: Value, p: Value, q: Value) -> Value:
        return log_beta_cdf(n - k, k + 1, q, p)

    @staticmethod
    def exact_logsf(k: Value, n: Value, p: Value, q: Value) -> Value:
        return log_beta_cdf(k + 1, n - k, p, q)

    @staticmethod
    def exact_mean(n: Value, p: Value, q: Value) -> Value:
        return n * p

    @staticmethod
    def exact_var(n: Value, p: Value, q: Value) -> Value:
        return n * p * q

    @staticmethod
    def exact_mode(n: Value, p: Value, q: Value) -> Value:
        return np.clip(np.ceil((n + 1) * p) - 1, 0.0, n)

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, n: Value, p: Value, q: Value) -> Any:
        return rng.binomial(np.asarray(n, dtype=np.int64), p, size)
