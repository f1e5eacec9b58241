"""What every piece of a measure can do, and how a batch of pieces is taken apart."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from measurekit._threads import cached_property
from measurekit.errors import MeasureError, UnsupportedError
from measurekit.expr import Value, implicit, is_traced, shape_of, substitute
from measurekit.pieces.weight import Weight
from measurekit.sets import Set, Window

if TYPE_CHECKING:
    from measurekit.pieces.user_function import UserFunction

Shape = tuple[int, ...]
LeafMap = Callable[[Value, int], Value]
"""Takes one numeric argument of a piece, and how many of its trailing axes are not batch axes."""

_PLAIN = {"batch_shape": (), "is_traced": False}
_FLOATS = frozenset([float, np.float64])


@dataclasses.dataclass(frozen=True, eq=False)
class Record:
    """A frozen dataclass that is copied often."""

    def changed(self, **fields: Any) -> Self:
        """`dataclasses.replace`, at a fraction of its cost."""
        record, own = object.__new__(type(self)), self.__dict__ | fields
        for _ in range(len(own) - len(self.__match_args__)):
            own.popitem()  # cached values come after the fields
        object.__setattr__(record, "__dict__", own)
        return record


@dataclasses.dataclass(frozen=True, eq=False)
class Piece(Record):
    """A carrier with a dimension and a log-density. Any numeric field may be batched or traced."""

    weight: Weight

    @property
    def event_shape(self) -> Shape:
        return ()

    @property
    def dimension(self) -> int | None:
        """None where it differs from point to point."""
        raise NotImplementedError

    @property
    def has_dear_tails(self) -> bool:
        """Whether the mass on one side of each point takes a quadrature in several variables."""
        return False

    def each(self, function: LeafMap) -> Self:
        """The piece with `function` applied to each of its numeric fields, always in one order."""
        raise NotImplementedError

    @cached_property
    def total(self) -> Weight:
        return self.weight * self.unweighted_total()

    def unweighted_total(self) -> Weight:
        raise NotImplementedError

    def carrier(self) -> Set:
        """The closed set on which it lives."""
        raise NotImplementedError

    def local(self, x: Value) -> tuple[Value, Value]:
        """The dimension and log-density at `x`: `(inf, -inf)` off the carrier."""
        raise NotImplementedError

    def restricted(self, region: Set) -> list[Piece]:
        raise NotImplementedError

    def tilted(self, log_factor: UserFunction) -> list[Piece]:
        raise NotImplementedError

    def moved(self, shift: Value, scale: Value) -> list[Piece]:
        """The image under `shift + scale * x`, for a `scale` that is nowhere zero."""
        raise NotImplementedError

    def integrate(self, function: UserFunction) -> Value:
        raise NotImplementedError

    def mean(self) -> Value:
        """Of the piece scaled to mass 1, like `variance`, `mode` and `draw`. NaN where there is none."""
        raise NotImplementedError

    def variance(self) -> Value:
        """Entry by entry."""
        raise NotImplementedError

    def covariance(self) -> Value:
        raise NotImplementedError

    def mode(self) -> Any:
        raise NotImplementedError

    def draw(self, rng: np.random.Generator, size: Shape) -> Any:
        """`size` ends with the batch shape."""
        raise NotImplementedError

    def listed(self) -> list[Piece]:
        """A piece of dimension 0 as finitely many atoms."""
        raise UnsupportedError(
            "These atoms cannot be listed. Take a marginal, or ask pdf at the points you need."
        )

    def between(self, window: Window) -> Weight:
        """The mass of an interval."""
        raise UnsupportedError(
            "Only a measure on numbers has a cdf and quantiles. Take a marginal, or use prob."
        )

    def weighted(self, weight: Weight) -> Self:
        piece = self.changed(weight=self.weight * weight)
        if weight.is_number:
            for name in _PLAIN:
                if name in self.__dict__:
                    piece.__dict__[name] = self.__dict__[name]
        return piece

    def noting_if_plain(self, *fields: Value) -> Self:
        """Where these, all its numeric fields, are floats, it saves the walk that would find that out."""
        if _FLOATS.issuperset(map(type, fields)):
            self.__dict__.update(_PLAIN)
        return self

    @cached_property
    def leaves(self) -> list[tuple[Value, int]]:
        found: list[tuple[Value, int]] = []

        def note(leaf: Value, rank: int) -> Value:
            found.append((leaf, rank))
            return leaf

        self.each(note)
        return found

    @cached_property
    def batch_shape(self) -> Shape:
        shapes = [batch_part(leaf, rank) for leaf, rank in self.leaves if not isinstance(leaf, float)]
        return common_shape(shapes)

    @cached_property
    def is_traced(self) -> bool:
        return is_traced(*[leaf for leaf, _ in self.leaves if type(leaf) is not float])

    @property
    def is_plain(self) -> bool:
        """Whether it is one piece with known numbers."""
        return not (self.batch_shape or self.is_traced)

    def member(self, batch_shape: Shape, key: Any) -> Self:
        """The members at `key` of the piece broadcast to `batch_shape`."""
        places = np.arange(np.prod(batch_shape, dtype=int)).reshape(batch_shape)[key]
        return self.at(batch_shape, np.unravel_index(places, batch_shape) if batch_shape else ())

    def at(self, batch_shape: Shape, index: tuple[Any, ...]) -> Self:
        def pick(leaf: Value, rank: int) -> Value:
            own = batch_part(leaf, rank)
            return np.broadcast_to(leaf, batch_shape + shape_of(leaf)[len(own) :])[index] if own else leaf

        return self.each(pick)

    def substituted(self, replacements: dict[Any, Value]) -> Self:
        return self.each(lambda leaf, _: substitute(leaf, replacements)) if self.is_traced else self


Pieces = Sequence[Piece]


def batch_part(leaf: Value, rank: int) -> Shape:
    shape = shape_of(leaf)
    return shape[: max(len(shape) - rank, 0)]


def common_shape(shapes: Sequence[Shape]) -> Shape:
    """`np.broadcast_shapes`, which is slow to find that there is nothing to do."""
    if not any(shapes):
        return ()
    distinct = set(filter(None, shapes))
    return np.broadcast_shapes(*distinct) if len(distinct) > 1 else distinct.pop()


def batch_shape_of(pieces: Pieces) -> Shape:
    return common_shape([piece.batch_shape for piece in pieces])


def by_member(query: Callable[..., Any], pieces: Pieces, *args: Value) -> Value:
    """`query(plain_pieces, *args)` for each member of a batch, put off where anything is traced.

    `query` is a picklable function that gives a number for each element of its `args`.
    """
    if all(piece.is_plain for piece in pieces) and not is_traced(*args):
        return query(pieces, *args)
    scalars = [
        leaf[(..., *index)] if index else leaf
        for piece in pieces
        for leaf, rank in piece.leaves
        if _varies(leaf, rank)
        for index in np.ndindex(_own_shape(leaf, rank))
    ]
    return implicit(
        getattr(query, "__name__", "query"), _ByMember(query, pieces, len(scalars)), *scalars, *args
    )


def completed(found: Value, pieces: Pieces, otherwise: Callable[[Pieces], Value]) -> Value:
    """`found`, with the answers of `otherwise` for the members at which it is NaN."""
    if not (shape := batch_shape_of(pieces)):
        return otherwise(pieces) if np.isnan(found) else found[()]
    found = np.array(np.broadcast_to(found, shape))
    if (places := np.isnan(found).nonzero())[0].size:
        found[places] = otherwise([each.at(shape, places) if each.batch_shape else each for each in pieces])
    return found


def _varies(leaf: Value, rank: int) -> bool:
    return is_traced(leaf) or bool(batch_part(leaf, rank))


def _own_shape(leaf: Value, rank: int) -> Shape:
    return shape_of(leaf)[len(batch_part(leaf, rank)) :]


@dataclasses.dataclass(frozen=True)
class _ByMember:
    query: Callable[..., Any]
    pieces: Pieces
    count: int

    def __call__(self, *values: Any) -> Any:
        columns = np.broadcast_arrays(*values[: self.count])
        batch = columns[0].shape if columns else ()
        shape = np.broadcast_shapes(batch, *[np.shape(arg) for arg in values[self.count :]])
        args = [np.broadcast_to(arg, shape) for arg in values[self.count :]]
        if not columns:
            return self.query(self.pieces, *args)
        # Equal members share one query, and with it one quadrature.
        members, which = np.unique(
            np.stack(columns, axis=-1).reshape(-1, self.count), axis=0, return_inverse=True
        )
        which = np.broadcast_to(which.reshape(batch), shape).ravel()
        groups = np.split(np.argsort(which, kind="stable"), np.cumsum(np.bincount(which))[:-1])
        flat, result = [arg.ravel() for arg in args], np.empty(which.size)
        for numbers, places in zip(members, groups, strict=False):
            try:
                result[places] = self.query(self._member(list(numbers)), *[arg[places] for arg in flat])
            except MeasureError:
                # An engine scans absurd parameters too, and takes NaN there for overflow.
                size = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
                if not (any(each.is_traced for each in self.pieces) and np.any(np.abs(np.log10(size)) > 6)):
                    raise
                result[places] = np.nan
        return result.reshape(shape)[()]

    def _member(self, numbers: list[Any]) -> Pieces:
        supply = iter(numbers)

        def fill(leaf: Value, rank: int) -> Value:
            if not _varies(leaf, rank):
                return leaf
            own = _own_shape(leaf, rank)
            return np.reshape([next(supply) for _ in np.ndindex(own)], own)[()]

        return [piece.each(fill) for piece in self.pieces]
