"""Laws of a number that have a density. A line here shows a family to type checkers."""

from measurekit.families.continuous.beta import Beta as Beta
from measurekit.families.continuous.beta_prime import BetaPrime as BetaPrime
from measurekit.families.continuous.cauchy import Cauchy as Cauchy
from measurekit.families.continuous.chi_squared import ChiSquared as ChiSquared
from measurekit.families.continuous.exponential import Exponential as Exponential
from measurekit.families.continuous.f import F as F
from measurekit.families.continuous.gamma import Gamma as Gamma
from measurekit.families.continuous.generalized_extreme_value import (
    GeneralizedExtremeValue as GeneralizedExtremeValue,
)
from measurekit.families.continuous.generalized_pareto import GeneralizedPareto as GeneralizedPareto
from measurekit.families.continuous.gumbel import Gumbel as Gumbel
from measurekit.families.continuous.half_cauchy import HalfCauchy as HalfCauchy
from measurekit.families.continuous.half_normal import HalfNormal as HalfNormal
from measurekit.families.continuous.inverse_gamma import InverseGamma as InverseGamma
from measurekit.families.continuous.inverse_gaussian import InverseGaussian as InverseGaussian
from measurekit.families.continuous.laplace import Laplace as Laplace
from measurekit.families.continuous.log_normal import LogNormal as LogNormal
from measurekit.families.continuous.logistic import Logistic as Logistic
from measurekit.families.continuous.logit_normal import LogitNormal as LogitNormal
from measurekit.families.continuous.lomax import Lomax as Lomax
from measurekit.families.continuous.normal import Normal as Normal
from measurekit.families.continuous.pareto import Pareto as Pareto
from measurekit.families.continuous.scaled_inverse_chi_squared import (
    ScaledInverseChiSquared as ScaledInverseChiSquared,
)
from measurekit.families.continuous.student_t import StudentT as StudentT
from measurekit.families.continuous.triangular import Triangular as Triangular
from measurekit.families.continuous.uniform import Uniform as Uniform
from measurekit.families.continuous.weibull import Weibull as Weibull
