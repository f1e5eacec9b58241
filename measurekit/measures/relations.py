"""Absolute continuity, singularity, Lebesgue's decomposition, and densities of one measure relative
to another.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from measurekit.analysis.asymptotics import limit
from measurekit.analysis.monomials import tidy
from measurekit.charts import order
from measurekit.errors import NotAbsolutelyContinuousError, UndefinedError
from measurekit.expr import Value, Variable, expand_stable, is_traced, show
from measurekit.measures.arguments import answer, broadcast, quiet
from measurekit.measures.batches import stacked
from measurekit.measures.measure import Measure
from measurekit.pieces import density
from measurekit.pieces.piece import Piece, Pieces, Shape, by_member
from measurekit.pieces.slices import in_slices
from measurekit.pieces.stretch import Stretch


def _pairs(first: Any, second: Any) -> tuple[Shape, list[tuple[Pieces, Pieces]]]:
    if not isinstance(first, Measure):
        raise TypeError(f"Expected a measure, not {first!r:.80}.")
    first._check_space(second)
    for each in (first, second):
        if each._is_traced:
            each._known("The relation between two measures")
    shape = broadcast(first.batch_shape, second.batch_shape, what="the two measures")
    return shape, list(zip(first._members(shape), second._members(shape), strict=True))


def _verdicts(first: Measure, second: Measure, test: Callable[[list[Piece], list[Piece]], bool]) -> Any:
    if (
        isinstance(first, Measure)
        and isinstance(second, Measure)
        and all(map(order.has_one_support, (*first.pieces, *second.pieces)))
    ):
        shape = broadcast(first.batch_shape, second.batch_shape, what="the two measures")
        first, second = (
            each[(0,) * len(each.batch_shape)] if each.batch_shape else each for each in (first, second)
        )
        return answer(test(*order.decompose(*_pairs(first, second)[1][0])), shape)
    shape, pairs = _pairs(first, second)
    return answer(np.reshape([test(*order.decompose(*pair)) for pair in pairs], shape))


def is_dominated(measure: Measure, reference: Measure) -> Any:
    return _verdicts(measure, reference, lambda dominated, singular: not order.live(singular))


@quiet
def singular(m: Measure, n: Measure) -> Any:
    """Whether `m` and `n` live on disjoint sets."""
    return _verdicts(m, n, lambda dominated, singular: not order.live(dominated))


def decompose(measure: Measure, reference: Measure) -> tuple[Measure, Measure]:
    shape, pairs = _pairs(measure, reference)
    parts = [order.decompose(*pair) for pair in pairs]

    def side(place: int) -> Measure:
        text = f"{measure._operand}.decompose({reference!r})[{place}]"
        members: list[Pieces] = [order.live(each[place]) for each in parts]
        return stacked(members, shape, measure, text) if shape else measure._like(members[0], text)

    return side(0), side(1)


def log_relative_density(measure: Any, reference: Measure, x: Any) -> Value:
    if not np.all(is_dominated(measure, reference)):
        left = next(
            rest for pair in _pairs(measure, reference)[1] if (rest := order.live(order.decompose(*pair)[1]))
        )
        where = (
            repr(order.carrier(left))
            if not any(getattr(each, "has_gaps", False) for each in left)
            else "a set"
        )
        raise NotAbsolutelyContinuousError(
            f"{measure!r} has no density relative to {reference!r}, "
            f"which gives no mass to {where:.200} where it has "
            "some. Use wrt=m.base, add the missing part to the reference, or take m.decompose(reference)[0]."
        )
    own, other = measure.pieces, measure._aligned(reference).pieces
    if (shape := density.large_shape([*own, *other], x)) is None:
        ratio = _log_ratio(own, other, x)
    else:
        ratio = in_slices(
            lambda part: _log_ratio(part.of_pieces(own), part.of_pieces(other), part.of(x)),
            shape,
            own + other,
        )
    if is_traced(ratio) or not order.is_on_line(measure.pieces) or measure._labels:
        return ratio
    if (open_ := np.isnan(ratio) & ~np.isnan(x)).any():
        limits = functools.partial(_limits, len(measure.pieces))
        ratio = np.where(
            open_, by_member(limits, [*measure.pieces, *reference.pieces], np.where(open_, x, np.nan)), ratio
        )
    return ratio


def _log_ratio(pieces: Pieces, reference: Pieces, x: Any) -> Value:
    dimension, log = density.local(pieces, x)
    # At the upper edge of a support, both densities are read from the left.
    side = density.holds_right(pieces, x) if any(isinstance(each, Stretch) for each in pieces) else None
    reference_dimension, reference_log = density.local(reference, x, side)
    return np.where((dimension == reference_dimension) & (dimension < np.inf), log - reference_log, -np.inf)


def _limits(count: int, pieces: Pieces, x: np.ndarray) -> np.ndarray:
    """Where both densities vanish, or both have a pole, the limit of their ratio from inside."""
    own, reference = pieces[:count], pieces[count:]
    result = np.full(np.shape(x), np.nan)
    for point in np.unique(np.asarray(x)[~np.isnan(x)]):
        rightward, t = int(density.holds_right(own, point)), Variable("x")
        near = [
            [each for each in group if isinstance(each, Stretch) and each.sides(point)[rightward]]
            for group in (own, reference)
        ]
        above, below = (
            functools.reduce(density.add_logs, [each.log_density(t) for each in group]) for group in near
        )
        value = limit(tidy(expand_stable(above - below)), t, point, 1 if rightward else -1)
        if value is None:
            raise UndefinedError(
                f"Both densities are 0 or infinite at {show(point)}, and their ratio has no known limit."
            )
        result[x == point] = value
    return result
