"""Laws of a number that have a density."""

from measurekit.families.continuous.beta import Beta
from measurekit.families.continuous.exponential import Exponential
from measurekit.families.continuous.gamma import Gamma
from measurekit.families.continuous.log_normal import LogNormal
from measurekit.families.continuous.lomax import Lomax
from measurekit.families.continuous.normal import Normal
from measurekit.families.continuous.uniform import Uniform

__all__ = ["Beta", "Exponential", "Gamma", "LogNormal", "Lomax", "Normal", "Uniform"]
