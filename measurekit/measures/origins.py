"""Where a measure came from: enough to tell its steps, and to take them again in symbols."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from measurekit.pieces.atoms import Atoms

Result = TypeVar("Result")

MOST_KEPT = 32
"""The most earlier measures that one keeps alive. Past that, a chain starts afresh from their texts."""

_ATOMS_AS_ONE = 256


class Origin(NamedTuple):
    """It holds traces, never a user's function."""

    operation: str
    sources: tuple[Any, ...]
    """Measures, or the texts of those that were not kept."""
    details: tuple[Any, ...]
    size: int


def _size(measure: Any) -> int:
    fields = measure.__dict__
    if measure.batch_shape:
        return MOST_KEPT + 1
    if "_terms" in fields:
        return sum(map(_size, measure._flat[: MOST_KEPT + 1]))
    size = 1 + measure._origin.size if measure._origin else 1
    for piece in fields.get("pieces", ()):
        if type(piece) is Atoms:
            size += piece.count // _ATOMS_AS_ONE
    return size


def noted(result: Result, operation: str, sources: Sequence[Any] = (), *details: Any) -> Result:
    """For a measure that has just been made. A batch remembers nothing, since its arrays may be large."""
    if result.batch_shape:  # type: ignore[attr-defined]
        return result
    kept, size = [], 0
    for each in sources[: MOST_KEPT + 1]:
        if each is result:
            return result
        kept.append(each if type(each) is str else each._as_source())
        size += 0 if type(kept[-1]) is str else _size(kept[-1])
    if size > MOST_KEPT:
        kept, size = [*map(str, kept[:3]), *["..."] * (len(kept) > 3)], 0
    result.__dict__["_origin"] = Origin(operation, tuple(kept), details, size)
    return result
