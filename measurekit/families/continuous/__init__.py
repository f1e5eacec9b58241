"""Laws of a number that have a density."""

from measurekit.families.continuous.beta import Beta
from measurekit.families.continuous.beta_prime import BetaPrime
from measurekit.families.continuous.cauchy import Cauchy
from measurekit.families.continuous.chi_squared import ChiSquared
from measurekit.families.continuous.exponential import Exponential
from measurekit.families.continuous.f import F
from measurekit.families.continuous.gamma import Gamma
from measurekit.families.continuous.generalized_extreme_value import GeneralizedExtremeValue
from measurekit.families.continuous.generalized_pareto import GeneralizedPareto
from measurekit.families.continuous.gumbel import Gumbel
from measurekit.families.continuous.half_cauchy import HalfCauchy
from measurekit.families.continuous.half_normal import HalfNormal
from measurekit.families.continuous.inverse_gamma import InverseGamma
from measurekit.families.continuous.inverse_gaussian import InverseGaussian
from measurekit.families.continuous.laplace import Laplace
from measurekit.families.continuous.log_normal import LogNormal
from measurekit.families.continuous.logistic import Logistic
from measurekit.families.continuous.logit_normal import LogitNormal
from measurekit.families.continuous.lomax import Lomax
from measurekit.families.continuous.normal import Normal
from measurekit.families.continuous.pareto import Pareto
from measurekit.families.continuous.scaled_inverse_chi_squared import ScaledInverseChiSquared
from measurekit.families.continuous.student_t import StudentT
from measurekit.families.continuous.triangular import Triangular
from measurekit.families.continuous.uniform import Uniform
from measurekit.families.continuous.weibull import Weibull

__all__ = [
    "Beta",
    "BetaPrime",
    "Cauchy",
    "ChiSquared",
    "Exponential",
    "F",
    "Gamma",
    "GeneralizedExtremeValue",
    "GeneralizedPareto",
    "Gumbel",
    "HalfCauchy",
    "HalfNormal",
    "InverseGamma",
    "InverseGaussian",
    "Laplace",
    "LogNormal",
    "Logistic",
    "LogitNormal",
    "Lomax",
    "Normal",
    "Pareto",
    "ScaledInverseChiSquared",
    "StudentT",
    "Triangular",
    "Uniform",
    "Weibull",
]
