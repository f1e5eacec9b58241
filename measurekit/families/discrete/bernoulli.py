"""The Bernoulli law."""

from typing import Any

import numpy as np
from scipy import special

from measurekit.expr import Value
from measurekit.families.discrete.binomial import Binomial, chances
from measurekit.families.domains import PROBABILITY, REAL
from measurekit.families.family import Family
from measurekit.measures.bases import Counting
from measurekit.sets import Naturals


class Bernoulli(Family):
    """`Bernoulli(p)` or `Bernoulli(logit=)`."""

    domains = {"p": PROBABILITY, "logit": REAL}
    replacements = ("logit",)
    reference = Counting(Naturals)
    example = (0.5, 0.5)

    def __init__(self, p: Any = None, *, logit: Any = None) -> None:
        self._bind({}, p=p, logit=logit)

    to_parameters = staticmethod(chances)

    @classmethod
    def spellings(cls, p: Value, q: Value) -> dict[str, Value]:
        return {"p": p, "logit": np.log(p) - np.log(q)}

    @staticmethod
    def ends(p: Value, q: Value) -> tuple[Value, Value]:
        return 0.0, 1.0

    @staticmethod
    def point_mass(p: Value, q: Value) -> tuple[Value, Value]:
        return (p == 0) | (q == 0), p

    @staticmethod
    def canonical(p: Value, q: Value) -> Family:
        return Binomial.from_parameters(1.0, p, q)

    @staticmethod
    def log_density(k: Value, p: Value, q: Value) -> Value:
        return special.xlogy(k, p) + special.xlogy(1 - k, q)

    @staticmethod
    def exact_logcdf(k: Value, p: Value, q: Value) -> Value:
        return np.log(q)

    @staticmethod
    def exact_logsf(k: Value, p: Value, q: Value) -> Value:
        return np.log(p)

    @staticmethod
    def exact_mean(p: Value, q: Value) -> Value:
        return p

    @staticmethod
    def exact_var(p: Value, q: Value) -> Value:
        return p * q

    @staticmethod
    def exact_mode(p: Value, q: Value) -> Value:
        return 1.0 * (p > q)

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, p: Value, q: Value) -> Any:
        return np.less(rng.random(size), p).astype(np.int64)
