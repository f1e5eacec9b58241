"""The base of the named laws of vectors and matrices, and the domains of their matrix parameters."""

from typing import Any, ClassVar

import numpy as np

from measurekit._threads import cached_property
from measurekit.analysis.matrices import as_multiple
from measurekit.charts.vectors import Block
from measurekit.expr import Value, as_value, is_traced
from measurekit.families.domains import Domain
from measurekit.families.family import Family
from measurekit.measures.bases import Counting, Lebesgue
from measurekit.measures.measure import Measure
from measurekit.pieces.piece import Piece, Shape
from measurekit.pieces.weight import ONE
from measurekit.sets.factors import is_semidefinite, root_of
from measurekit.sets.surfaces import is_definite, is_symmetric


class SurfaceFamily(Family):
    """A family whose density is relative to the base measure of `surface(*parameters)`."""

    surface: ClassVar[Any]

    @classmethod
    def reference(cls, *parameters: Value) -> Measure:
        surface = cls.surface(*parameters)
        return Lebesgue(surface) if surface.dimension else Counting(surface)

    @cached_property
    def event_shape(self) -> Shape:  # type: ignore[override]
        """That of one value of the last parameter."""
        return tuple(self.parameters[-1].shape[-self.ranks[-1] :])

    def _at_vectors(self, query: str, x: Any) -> Any:
        """Points on the surface go straight to the formula: the pieces would cost more than one query."""
        if self._is_one_block and type(x := as_value(x, "x", copy=False)) is np.ndarray:
            surface, shape = self.surface(*self.parameters), self.event_shape
            if x.shape[-len(shape) :] == shape and x.size and _always(surface.holds_shaped(x)):
                log = self.log_density(x, *self.parameters)
                value = log if query == "logpdf" else np.exp(log)
                return value if x.ndim > len(shape) else float(value)
        return super()._at_vectors(query, x)

    def _reduced_kl(self, other: Any) -> float | None:
        from measurekit.families.multivariate.divergences import reduced_kl

        return reduced_kl(self, other)

    @property
    def _is_one_block(self) -> bool:
        return not is_traced(*self.parameters)

    @classmethod
    def spread_pieces(cls, *parameters: Value) -> list[Piece]:
        return [Block(ONE, cls, parameters, cls.surface(*parameters))]


def _always(held: Value) -> bool:
    return bool(held.all() if isinstance(held, np.ndarray) else held)


def _is_square(matrix: Value) -> bool:
    return bool(matrix.shape[-1] == matrix.shape[-2] > 0)


def _is_scale(matrix: Value) -> Value:
    # The minors of a traced multiple of a known matrix would be searched for roots, one by one.
    if is_traced(matrix) and (multiple := as_multiple(matrix)) and _is_scale(multiple[1]):
        return multiple[0] > 0
    if not _is_square(matrix):
        return False
    # The densities need this root anyway.
    is_full = not is_traced(matrix) and matrix.ndim == 2 and root_of(matrix).is_full
    return is_symmetric(matrix) if is_full else is_symmetric(matrix) & is_definite(matrix)


def _is_covariance(matrix: Value) -> Value:
    if is_traced(matrix):
        return _is_scale(matrix)
    return _is_square(matrix) and is_symmetric(matrix) & is_semidefinite(matrix)


def has_entries(vector: Value) -> Value:
    return np.bool_(vector.shape[-1] > 0)


VECTOR = Domain("a vector of finite numbers", rank=1, also=has_entries)
DEFINITE = Domain("a symmetric positive-definite matrix", rank=2, also=_is_scale)
SEMIDEFINITE = Domain("a symmetric positive-semidefinite matrix", rank=2, also=_is_covariance)
"""A traced one must be definite, since its rank decides the surface."""
