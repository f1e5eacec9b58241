"""Sums of measures, and mixtures."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from measurekit._threads import cached_property
from measurekit.errors import InvalidParameterError, UnsupportedError
from measurekit.expr import ShapeError, as_value, is_traced, shape_of, show
from measurekit.measures.arguments import broadcast, quiet
from measurekit.measures.measure import Measure, shortened
from measurekit.measures.origins import noted
from measurekit.measures.probability import MASS_TOLERANCE, require_unit_mass
from measurekit.pieces.piece import Piece
from measurekit.pieces.requirements import require
from measurekit.pieces.weight import ONE, Weight

MOST_TERMS = 1_000_000
_MOST_TERMS_SHOWN = 24
_DEEPEST_PICKLED = 16
_MOST_WEIGHTED_AT_ONCE = 64


class Sum(Measure):
    """The two terms are joined only when needed, so that a sum built in a loop costs linear time."""

    _terms: tuple[Measure, ...]
    _count: int

    def __init__(self, *terms: Measure) -> None:
        shape = broadcast(*{term.batch_shape for term in terms}, what="the measures in a sum")
        count = sum(map(_count_of, terms))
        if count > MOST_TERMS:
            raise UnsupportedError(
                f"A sum is limited to {MOST_TERMS:,} terms. Write c * m for equal ones, or use Discrete."
            )
        self.__dict__.update(_terms=terms, _count=count, batch_shape=shape, event_shape=terms[0].event_shape)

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
        return _joined(self)

    def _weighted(self, weight: Weight, text: str) -> Measure:
        is_put_off = self._count > _MOST_WEIGHTED_AT_ONCE and weight.is_number and not self._has_names
        return Scaled(self, weight, text) if is_put_off else super()._weighted(weight, text)

    def __repr__(self) -> str:
        terms: list[Any] = (
            self._flat if len(self._flat) <= _MOST_TERMS_SHOWN else [*self._flat[:3], ..., self._flat[-1]]
        )
        return " + ".join("..." if term is ... else repr(term) for term in terms)

    def _as_source(self) -> Any:
        terms = [each._as_source() for each in self._flat]
        if any(isinstance(each, str) for each in terms):
            return repr(self)
        return self if all(map(operator.is_, terms, self._flat)) else type(self)(*terms)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self._flat)


class Scaled(Measure):
    """A multiple of a long sum, worked out only when needed, so that a running average costs linear time."""

    _inner: Measure
    _factor: Weight

    def __init__(self, inner: Measure, factor: Weight, text: str) -> None:
        self.__dict__.update(_inner=inner, _factor=factor, _text=shortened(text), _count=_count_of(inner))
        self.__dict__.update(batch_shape=inner.batch_shape, event_shape=inner.event_shape)

    @cached_property
    @quiet
    def pieces(self) -> tuple[Piece, ...]:  # type: ignore[override]
        return _joined(self)

    def _weighted(self, weight: Weight, text: str) -> Measure:
        return Scaled(self, weight, text) if weight.is_number else super()._weighted(weight, text)

    def _as_source(self) -> Any:
        return repr(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Measure, (self.pieces, self._text, self.batch_shape, self.event_shape)


def _count_of(measure: Measure) -> int:
    """A bound on its pieces, found without building them."""
    return measure.__dict__.get("_count") or len(measure.__dict__.get("pieces", ())) or 1


def _joined(whole: Measure) -> tuple[Piece, ...]:
    pending, pieces = [(whole, ONE)], []
    while pending:
        term, weight = pending.pop()
        if isinstance(term, Sum):
            pending += [(each, weight) for each in reversed(term._terms)]
        elif isinstance(term, Scaled):
            pending.append((term._inner, weight * term._factor))
        else:
            pieces += [piece if weight is ONE else piece.weighted(weight) for piece in term.pieces]
    return Measure(pieces, "", whole.batch_shape).pieces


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
        is_list = type(weights) is np.ndarray and weights.ndim == 1
        shares = weights.tolist() if is_list else [weights[..., i] for i in range(len(parts))]
        pieces = [
            each.weighted(Weight(share))
            for share, part in zip(shares, parts, strict=True)
            for each in part.pieces
        ]
        shape = broadcast(
            shape_of(weights)[:-1], *{part.batch_shape for part in parts}, what="the mixture's parts"
        )
        super().__init__(pieces, f"Mixture({list(parts)!r}, {show(weights)})", shape, parts[0].event_shape)
        nesting = 1 + max(part.__dict__.get("_nesting", 0) for part in parts)
        self.__dict__.update(components=parts, weights=weights, _nesting=nesting)
        noted(self, "mixture", parts, weights)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle recurses into each mixture of a mixture, so a deep one's components go as plain measures."""
        if self.__dict__["_nesting"] <= _DEEPEST_PICKLED:
            return self.__dict__
        parts = [each._as_source() if isinstance(each, Mixture) else each for each in self.components]
        return self.__dict__ | {"components": tuple(parts)}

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
