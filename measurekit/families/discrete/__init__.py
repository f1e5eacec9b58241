"""Laws of a whole number. A line here shows a family to type checkers."""

from measurekit.families.discrete.bernoulli import Bernoulli as Bernoulli
from measurekit.families.discrete.beta_binomial import BetaBinomial as BetaBinomial
from measurekit.families.discrete.binomial import Binomial as Binomial
from measurekit.families.discrete.categorical import Categorical as Categorical
from measurekit.families.discrete.discrete_uniform import DiscreteUniform as DiscreteUniform
from measurekit.families.discrete.geometric import Geometric as Geometric
from measurekit.families.discrete.hypergeometric import Hypergeometric as Hypergeometric
from measurekit.families.discrete.negative_binomial import NegativeBinomial as NegativeBinomial
from measurekit.families.discrete.poisson import Poisson as Poisson
