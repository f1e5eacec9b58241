"""The logit-normal law, whose moments have no closed form."""

import numpy as np
from scipy import special

from measurekit.analysis.kernel import same
from measurekit.expr import Value
from measurekit.families.continuous.mapped_normal import MappedNormal
from measurekit.families.continuous.normal import Normal
from measurekit.families.family import Family
from measurekit.families.special import vanishing
from measurekit.measures.bases import Lebesgue
from measurekit.sets import Interval


class LogitNormal(MappedNormal):
    """`LogitNormal(mu, sigma)`: the law of expit(X) for X ~ Normal(mu, sigma)."""

    reference = Lebesgue(Interval(0, 1))
    from_normal = special.expit
    to_normal = special.logit

    @staticmethod
    def log_density(x: Value, mu: Value, sigma: Value) -> Value:
        return vanishing(Normal.log_density(special.logit(x), mu, sigma) - np.log(x) - np.log1p(-x), x)

    @classmethod
    def exact_affine(cls, shift: Value, scale: Value, mu: Value, sigma: Value) -> Family | None:
        return cls.from_parameters(-mu, sigma) if same(shift, 1.0) and same(scale, -1.0) else None
