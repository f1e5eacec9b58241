"""A law that is worked out from another piece, whose batched and traced fields are its parameters."""

from dataclasses import dataclass, replace
from typing import Any

from measurekit._threads import cached_property
from measurekit.expr import Value, is_traced
from measurekit.pieces.line import Line
from measurekit.pieces.piece import batch_part
from measurekit.pieces.weight import ONE


def _varies(leaf: Value, rank: int) -> bool:
    return is_traced(leaf) or bool(batch_part(leaf, rank))


@dataclass(frozen=True, eq=False)
class Derived:
    source: Line

    @cached_property
    def _unweighted(self) -> Line:
        return replace(self.source, weight=ONE)

    @cached_property
    def parameters(self) -> tuple[Value, ...]:
        return tuple(leaf for leaf, rank in self._unweighted.leaves if _varies(leaf, rank))

    @cached_property
    def ranks(self) -> tuple[int, ...]:
        return tuple(rank for leaf, rank in self._unweighted.leaves if _varies(leaf, rank))

    def filled(self, parameters: tuple[Value, ...]) -> Any:
        """The source, without its weight, at these parameters."""
        if all(new is old for new, old in zip(parameters, self.parameters, strict=True)):
            return self._unweighted
        supply = iter(parameters)
        return self._unweighted.each(lambda leaf, rank: next(supply) if _varies(leaf, rank) else leaf)
