"""Laws of a whole number."""

from measurekit.families.discrete.bernoulli import Bernoulli
from measurekit.families.discrete.beta_binomial import BetaBinomial
from measurekit.families.discrete.binomial import Binomial
from measurekit.families.discrete.categorical import Categorical
from measurekit.families.discrete.discrete_uniform import DiscreteUniform
from measurekit.families.discrete.geometric import Geometric
from measurekit.families.discrete.hypergeometric import Hypergeometric
from measurekit.families.discrete.negative_binomial import NegativeBinomial
from measurekit.families.discrete.poisson import Poisson

__all__ = [
    "Bernoulli",
    "BetaBinomial",
    "Binomial",
    "Categorical",
    "DiscreteUniform",
    "Geometric",
    "Hypergeometric",
    "NegativeBinomial",
    "Poisson",
]
