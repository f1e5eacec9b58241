"""Laws of vectors and matrices. A line here shows a family to type checkers."""

from measurekit.families.continuous.gamma import Gamma
from measurekit.families.multivariate.dirichlet import Dirichlet as Dirichlet
from measurekit.families.multivariate.dirichlet_multinomial import (
    DirichletMultinomial as DirichletMultinomial,
)
from measurekit.families.multivariate.inverse_wishart import InverseWishart as InverseWishart
from measurekit.families.multivariate.multinomial import Multinomial as Multinomial
from measurekit.families.multivariate.normal import MultivariateNormal as MultivariateNormal
from measurekit.families.multivariate.student_t import MultivariateT as MultivariateT
from measurekit.families.multivariate.wishart import Wishart as Wishart
from measurekit.pieces.recognition import NAMED

NAMED.update(
    gamma=Gamma,
    normal=MultivariateNormal,
    t=MultivariateT,
    wishart=Wishart,
    inverse_wishart=InverseWishart,
    urn=DirichletMultinomial,
)
