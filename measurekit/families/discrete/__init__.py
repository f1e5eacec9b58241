"""Laws of a whole number."""

from measurekit.families.discrete.bernoulli import Bernoulli
from measurekit.families.discrete.binomial import Binomial
from measurekit.families.discrete.poisson import Poisson

__all__ = ["Bernoulli", "Binomial", "Poisson"]
