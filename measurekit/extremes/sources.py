"""A law whose formulas ask other pieces, with their batched and traced fields drawn out as parameters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from measurekit._threads import cached_property
from measurekit.analysis.kernel import surely
from measurekit.expr import Value, is_traced
from measurekit.extremes.segments import Split, log_beyond, log_sum
from measurekit.pieces.line import Line
from measurekit.pieces.piece import batch_part
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch, swapped_unless

Group = tuple[Line, ...]


@dataclass(frozen=True, eq=False)
class Sourced:
    """Its parameters are `OWN` numbers, and then the fields of `groups` that vary."""

    groups: tuple[Group, ...]
    discrete: bool

    OWN = 4

    @cached_property
    def _varying(self) -> list[tuple[Value, int]]:
        leaves = [
            leaf for group in self.groups for piece in group if not piece.is_plain for leaf in piece.leaves
        ]
        return [(leaf, rank) for leaf, rank in leaves if _varies(leaf, rank)]

    @property
    def ranks(self) -> tuple[int, ...]:
        return (0,) * self.OWN + tuple(rank for _, rank in self._varying)

    @property
    def error(self) -> float:
        return max(piece.total.error for group in self.groups for piece in group)

    def parameters(self, *own: Value) -> tuple[Value, ...]:
        return *own, *[leaf for leaf, _ in self._varying]

    def filled(self, parameters: Sequence[Value]) -> tuple[Group, ...]:
        if not self._varying:
            return self.groups
        supply = iter(parameters[self.OWN :])

        def fill(leaf: Value, rank: int) -> Value:
            return next(supply) if _varies(leaf, rank) else leaf

        return tuple(tuple(piece.each(fill) for piece in group) for group in self.groups)

    def split(self, x: Value, *parameters: Value) -> Split:
        """All three at once, so that a law built on this one asks it once and a chain costs its length."""
        raise NotImplementedError

    def log_density(self, x: Value, *parameters: Value) -> Value:
        return self.split(x, *parameters).at

    def exact_logcdf(self, x: Value, *parameters: Value) -> Value:
        below, at, _ = self.split(x, *parameters)
        return log_sum(below, at) if self.discrete else below

    def exact_logsf(self, x: Value, *parameters: Value) -> Value:
        return self.split(x, *parameters).above


def _varies(leaf: Value, rank: int) -> bool:
    return is_traced(leaf) or bool(batch_part(leaf, rank))


def split_of(group: Group, x: Value) -> Split:
    """For densities on one segment, or lattices on the whole numbers."""
    return Split(*[log_sum(*logs) for logs in zip(*[_split(piece, x) for piece in group], strict=True)])


def _split(piece: Line, x: Value) -> Split:
    if isinstance(piece.law, Sourced) and not any(piece.cut):
        u = piece.frame.position(x)
        if not (piece.discrete or is_traced(u, piece.start, piece.stop)):
            u = np.clip(u, piece.start, piece.stop)
        below, at, above = (log + piece.weight.log for log in piece.law.split(u, *piece.parameters))
        below, above = swapped_unless(piece.frame.rises, below, above)
        at = at - piece.frame.log_slope_at(x)
    else:
        below, above = (log_beyond([piece], x, upper, closed=False) for upper in (False, True))
        assert isinstance(piece, Run | Stretch)
        at = piece.log_mass(x) if isinstance(piece, Run) else piece.log_density(x)
    if isinstance(piece, Stretch) and not surely(is_occupied := piece.lo < piece.hi):
        return Split(*[np.where(is_occupied, log, -np.inf) for log in (below, at, above)])
    return Split(below, at, above)
