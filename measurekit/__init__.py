"""Distributions as measures: a density always says what it is relative to."""

from measurekit.errors import *  # noqa: F403
from measurekit.families.continuous import *  # noqa: F403
from measurekit.families.discrete import *  # noqa: F403
from measurekit.families.family import Family as Family
from measurekit.families.multivariate import *  # noqa: F403
from measurekit.measures.bases import Counting as Counting
from measurekit.measures.bases import Dirac as Dirac
from measurekit.measures.bases import Discrete as Discrete
from measurekit.measures.bases import Lebesgue as Lebesgue
from measurekit.measures.measure import Measure as Measure
from measurekit.measures.relations import singular as singular
from measurekit.measures.sums import Mixture as Mixture
from measurekit.sets import Integers as Integers
from measurekit.sets import Interval as Interval
from measurekit.sets import Naturals as Naturals
from measurekit.sets import Points as Points
from measurekit.sets import Positive as Positive
from measurekit.sets import PositiveDefinite as PositiveDefinite
from measurekit.sets import Reals as Reals
from measurekit.sets import Set as Set
from measurekit.sets import Simplex as Simplex
