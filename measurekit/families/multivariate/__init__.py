"""Laws of vectors and matrices."""

from measurekit.families.continuous.gamma import Gamma
from measurekit.families.multivariate.dirichlet import Dirichlet
from measurekit.families.multivariate.dirichlet_multinomial import DirichletMultinomial
from measurekit.families.multivariate.inverse_wishart import InverseWishart
from measurekit.families.multivariate.multinomial import Multinomial
from measurekit.families.multivariate.normal import MultivariateNormal
from measurekit.families.multivariate.student_t import MultivariateT
from measurekit.families.multivariate.wishart import Wishart
from measurekit.pieces.recognition import NAMED

NAMED.update(
    gamma=Gamma,
    normal=MultivariateNormal,
    t=MultivariateT,
    wishart=Wishart,
    inverse_wishart=InverseWishart,
    urn=DirichletMultinomial,
)

__all__ = [
    "Dirichlet",
    "DirichletMultinomial",
    "InverseWishart",
    "Multinomial",
    "MultivariateNormal",
    "MultivariateT",
    "Wishart",
]
