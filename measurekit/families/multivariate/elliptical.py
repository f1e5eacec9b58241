"""What the normal and t laws of a vector share: a centre, and a matrix of spreads that may be singular."""

from typing import Any, ClassVar

import numpy as np

from measurekit._threads import cached_property
from measurekit.analysis.matrices import as_multiple, form
from measurekit.errors import InvalidParameterError
from measurekit.expr import ShapeError, Value, is_traced, show
from measurekit.families.family import Family
from measurekit.families.multivariate.on_surface import SurfaceFamily
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.piece import Piece, Shape
from measurekit.pieces.weight import ONE
from measurekit.sets import Surface
from measurekit.sets.factors import applied, diagonal, root_of
from measurekit.sets.flats import AffineFlat, Space


class Elliptical(SurfaceFamily):
    """Its last two parameters are the centre and the matrix."""

    entry: ClassVar[Any]
    """Static: the law of one entry, from the same parameters with a centre and a scale for the last two."""

    @classmethod
    def check(cls, *parameters: Value) -> None:
        *_, centre, matrix = parameters
        *_, centre_name, matrix_name = cls.domains
        if (k := matrix.shape[-1]) != centre.shape[-1]:
            message = (
                f"{cls.__name__}'s {centre_name} must be a vector of length {k}, since {matrix_name} is "
                f"{k} by {k}, but is {show(centre)}."
            )
            raise ShapeError(message, centre, k) if is_traced(centre) else InvalidParameterError(message)

    @cached_property
    def event_shape(self) -> Shape:  # type: ignore[override]
        return tuple(self.parameters[-1].shape[-1:])

    @property
    def _is_one_block(self) -> bool:
        return not is_traced(*self.parameters) and root_of(self.parameters[-1]).rank > 0

    @staticmethod
    def surface(*parameters: Value) -> Surface:
        *_, centre, matrix = parameters
        if is_traced(matrix) or (root := root_of(matrix)).is_full:
            return Space(matrix.shape[-1])
        return AffineFlat(centre, root.slopes)

    @classmethod
    def spread_pieces(cls, *parameters: Value) -> list[Piece]:
        """A piece for each rank in the batch."""
        *others, centre, matrix = parameters
        if is_traced(matrix):
            return super().spread_pieces(*parameters)
        ranks, pieces = np.asarray(root_of(matrix).rank), []
        for rank in np.unique(ranks):
            chosen = ranks == rank
            own = matrix if chosen.all() else np.where(chosen[..., None, None], matrix, matrix[chosen][0])
            parts = super().spread_pieces(*others, centre, own) if rank else Atoms.single(centre, ONE, 1)
            # An atom takes its batch shape from the weight.
            shape = () if rank else cls.from_parameters(*parameters).batch_shape
            weight = ONE if rank and chosen.all() else ONE.where(chosen & np.ones(shape, bool))
            pieces += [each if weight is ONE else each.weighted(weight) for each in parts]
        return pieces

    @staticmethod
    def exact_mode(*parameters: Value) -> Value:
        return parameters[-2]

    @classmethod
    def exact_affine(cls, shift: Value, scale: Value, *parameters: Value) -> Family | None:
        *others, centre, matrix = parameters
        scale = scale * np.ones(matrix.shape[-1])
        moved = matrix * (scale[..., :, None] * scale[..., None, :])
        if not is_traced(moved):
            # A variance leaves the floats long before the entry itself does.
            is_held = (diagonal(moved) >= np.finfo(float).tiny) & (diagonal(moved) < np.inf)
            if not np.all(is_held | (diagonal(matrix) == 0) | (scale == 0)):
                return None
        return cls.from_parameters(*others, shift + scale * centre, moved)

    @classmethod
    def exact_marginal(cls, places: np.ndarray, *parameters: Value) -> Family | None:
        *others, centre, matrix = parameters
        if not places.ndim:
            return cls.entry(*others, centre[places], np.sqrt(matrix[places, places]))
        if places.ndim > 1 or not places.size:
            return None
        return cls.from_parameters(*others, centre[places], matrix[np.ix_(places, places)])


def squared_distance(offset: Value, matrix: Value) -> tuple[Value, Value, Value]:
    """The Mahalanobis square, with the rank and half the log-determinant, all in the free coordinates."""
    if is_traced(matrix) and (multiple := as_multiple(matrix)) and root_of(multiple[1]).is_full:
        # The traced number stays apart, so that its kernel can be recognised.
        square, rank, log_spread = squared_distance(offset, multiple[1])
        return square / multiple[0], rank, log_spread + rank / 2 * np.log(multiple[0])
    if is_traced(matrix):
        return form(offset, matrix), matrix.shape[-1], 0.5 * np.linalg.slogdet(matrix)[1]
    root = root_of(matrix)
    white = applied(root.whitener, offset)
    if is_traced(white):
        square = np.sum(white**2, axis=-1)
    else:
        square = white.dot(white) if white.ndim == 1 else np.einsum("...i,...i->...", white, white)
    return square, root.rank, root.log_determinant


def draw_about(centre: Value, matrix: Value, white: np.ndarray) -> Any:
    """Spherical draws moved to a centre and a matrix."""
    root = root_of(matrix)
    offset = applied(root.lower, white)
    # Taking the other coordinates from the free ones keeps each draw on the flat.
    return centre + (offset if root.is_full else applied(root.slopes, offset))
