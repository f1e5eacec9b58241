"""The Bernoulli law."""

from typing import Any

import numpy as np

from measurekit.expr import Value
from measurekit.families.discrete.binomial import Binomial
from measurekit.families.discrete.special import (
    chances,
    log_trials,
)
from measurekit.families.domains import PROBABILITY, REAL
from measurekit.families.family import Family
from measurekit.measures.bases import Counting
from measurekit.sets import Naturals


class Bernoulli(Family):
    """`Bernoulli(p)`: 1 with probability p, and otherwise 0. `logit=` gives the log-odds in place of p."""

    domains = {"p": PROBABILITY, "logit": REAL}
    replacements = ("logit",)
    reference = Counting(Naturals)
    example = chances(0.5)

    def __init__(self, p: Any = None, *, logit: Any = None) -> None:
        self._bind({}, p=p, logit=logit)

    to_parameters = staticmethod(chances)

    @classmethod
    def spellings(cls, p: Value, q: Value, log_p: Value, log_q: Value) -> dict[str, Value]:
        return {"p": p, "logit": log_p - log_q}

    @staticmethod
    def ends(p: Value, q: Value, log_p: Value, log_q: Value) -> tuple[Value, Value]:
        return 0.0, 1.0

    @staticmethod
    def point_mass(p: Value, q: Value, log_p: Value, log_q: Value) -> tuple[Value, Value]:
        return Binomial.point_mass(1.0, p, q, log_p, log_q)

    @staticmethod
    def canonical(p: Value, q: Value, log_p: Value, log_q: Value) -> Family:
        return Binomial.from_parameters(1.0, p, q, log_p, log_q)

    @staticmethod
    def log_density(k: Value, p: Value, q: Value, log_p: Value, log_q: Value) -> Value:
        return log_trials(k, 1 - k, log_p, log_q)

    @staticmethod
    def exact_logcdf(k: Value, p: Value, q: Value, log_p: Value, log_q: Value) -> Value:
        return log_q

    @staticmethod
    def exact_logsf(k: Value, p: Value, q: Value, log_p: Value, log_q: Value) -> Value:
        return log_p

    @staticmethod
    def exact_cdf(k: Value, p: Value, q: Value, log_p: Value, log_q: Value) -> Value:
        return q

    @staticmethod
    def exact_sf(k: Value, p: Value, q: Value, log_p: Value, log_q: Value) -> Value:
        return p

    @staticmethod
    def exact_mean(p: Value, q: Value, log_p: Value, log_q: Value) -> Value:
        return p

    @staticmethod
    def exact_var(p: Value, q: Value, log_p: Value, log_q: Value) -> Value:
        return p * q

    @staticmethod
    def exact_mode(p: Value, q: Value, log_p: Value, log_q: Value) -> Value:
        return 1.0 * (p > q)

    @staticmethod
    def exact_entropy(p: Value, q: Value, log_p: Value, log_q: Value) -> Value:
        return -log_trials(p, q, log_p, log_q)

    @staticmethod
    def exact_sample(
        rng: np.random.Generator, size: Any, p: Value, q: Value, log_p: Value, log_q: Value
    ) -> Any:
        return np.less(rng.random(size), p).astype(np.int64)
