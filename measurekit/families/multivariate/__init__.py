"""Laws of vectors and matrices."""

from measurekit.families.multivariate.dirichlet import Dirichlet

__all__ = ["Dirichlet"]
