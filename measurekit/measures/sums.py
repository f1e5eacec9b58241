"""Sums of measures, and mixtures."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from measurekit._threads import cached_property
from measurekit.errors import InvalidParameterError
from measurekit.expr import ShapeError, as_value, is_traced, shape_of, show
from measurekit.measures.arguments import broadcast, quiet
from measurekit.measures.measure import Measure
from measurekit.measures.origins import noted
from measurekit.measures.probability import MASS_TOLERANCE, require_unit_mass
from measurekit.pieces.atoms import consolidated
from measurekit.pieces.piece import Piece
from measurekit.pieces.requirements import require
from measurekit.pieces.weight import Weight

_MOST_TERMS_SHOWN = 24


class Sum(Measure):
    """The two terms are joined only when needed, so that a sum built in a loop costs linear time."""

    _terms: tuple[Measure, ...]

    def __init__(self, *terms: Measure) -> None:
        shape = broadcast(*{term.batch_shape for term in terms}, what="the measures in a sum")
        self.__dict__.update(_terms=terms, batch_shape=shape, event_shape=terms[0].event_shape)

    @cached_property
    def _flat(self) -> list[Measure]:
        pending, found = list(reversed(self._terms)), []
        while pending:
            term = pending.pop()
            if isinstance(term, Sum):
                pending += reversed(term._terms)
            else:
                found.append(term)
        return found

    @cached_property
    @quiet
    def pieces(self) -> tuple[Piece, ...]:  # type: ignore[override]
        return Measure([piece for term in self._flat for piece in term.pieces], "", self.batch_shape).pieces

    def __repr__(self) -> str:
        terms: list[Any] = (
            self._flat if len(self._flat) <= _MOST_TERMS_SHOWN else [*self._flat[:3], ..., self._flat[-1]]
        )
        return " + ".join("..." if term is ... else repr(term) for term in terms)

    def _as_source(self) -> Measure:
        terms = [each._as_source() for each in self._flat]
        return self if all(map(operator.is_, terms, self._flat)) else Sum(*terms)

    def __reduce__(self) -> tuple[Any, ...]:
        return Sum, tuple(self._flat)


def summed(first: Measure, second: Measure) -> Measure:
    first._check_space(second)
    if first._has_names:
        return first._like(consolidated([*first.pieces, *second.pieces]), f"{first!r} + {second!r}")
    return Sum(first, second)


class Mixture(Measure):
    """The weighted sum of probability measures. The weights lie along their last axis and add up to 1."""

    components: tuple[Measure, ...]
    weights: Any

    @quiet
    def __init__(self, components: Iterable[Measure], weights: Any) -> None:
        parts = tuple(components) if np.iterable(components) else ()
        weights = as_value(weights, "weights")
        if not parts or not all(isinstance(part, Measure) and not part._has_names for part in parts):
            raise TypeError(
                "components must be a list of measures. Mix Joints by adding them: 0.3 * j + 0.7 * k."
            )
        check_length(weights, len(parts), "components")
        require(weights >= 0, weights, "A mixture's weights cannot be negative, but one is {}.")
        total = np.sum(weights, axis=-1)
        message = (
            "A mixture's weights must add up to 1, but add up to {}. Divide them by their sum, "
            "or use + and *."
        )
        require(np.abs(total - 1) <= MASS_TOLERANCE, total, message)
        for place, part in enumerate(parts):
            parts[0]._check_space(part)
            require_unit_mass(
                part._total, f"Component {place} of the mixture has mass {{}}, not 1. Normalize it."
            )
        pieces = [
            each.weighted(Weight(weights[..., i])) for i, part in enumerate(parts) for each in part.pieces
        ]
        shape = broadcast(
            shape_of(weights)[:-1], *{part.batch_shape for part in parts}, what="the mixture's parts"
        )
        super().__init__(pieces, f"Mixture({list(parts)!r}, {show(weights)})", shape, parts[0].event_shape)
        self.__dict__.update(components=parts, weights=weights)
        noted(self, "mixture", parts, weights)

    def _as_source(self) -> Measure:
        """Without the components, of which the origin keeps a bounded share."""
        bare = self._like(self.pieces, repr(self))
        bare.__dict__["_origin"] = self._origin
        return bare


def check_length(weights: Any, count: int, of: str) -> None:
    if shape_of(weights)[-1:] != (count,):
        message = (
            f"There are {count} {of}, but the weights have the shape {shape_of(weights)}. Give one for each."
        )
        raise ShapeError(message, weights, count) if is_traced(weights) else InvalidParameterError(message)
