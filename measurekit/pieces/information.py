"""Entropy, relative entropy and total variation of sums of plain pieces on the line, or of atoms anywhere."""

import math
from typing import cast

import numpy as np

from measurekit.expr import Value, is_traced
from measurekit.pieces import bent_divergence, bent_entropy, named_averages
from measurekit.pieces.by_quadrature import average_of
from measurekit.pieces.curve import uneven
from measurekit.pieces.line import Line
from measurekit.pieces.overlay import Overlay, Segment, as_probability, overlay
from measurekit.pieces.piece import Piece, Pieces
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.variation import variation

# Added to an integrand and taken off again, so that quadrature never chases mere rounding.
_FLOOR = 1e-14
# Below this, the parts of the plain integral for a relative entropy have cancelled.
_CLOSE = 1e-2


def exp_excess(x: Value) -> Value:
    """exp(x) - 1 - x, with its digits near 0."""
    series: Value = 0.0
    for power in range(11, 1, -1):
        series = series * x + 1 / math.factorial(power)
    return np.where(np.abs(x) < 0.1, series * x * x, np.expm1(x) - x)


def exact_entropy(piece: Piece) -> Value:
    """Of a piece on the line scaled to mass 1, if its law has a formula; else None."""
    if not isinstance(piece, Line) or not (exact := piece.formula("entropy")):
        return None
    value = exact()
    return value if piece.discrete or value is None else value + np.log(np.abs(piece.frame.step))


def entropy(pieces: Pieces) -> float:
    pieces = as_probability(pieces)
    return sum(_layer_entropy([each for each in pieces if each.dimension == size]) for size in (0, 1))


def _own_entropy(piece: Piece) -> Value:
    """Of a piece scaled to mass 1, in its law's own coordinate; None if it has to be laid out on the line."""
    if (exact := exact_entropy(piece)) is not None or type(piece) not in (Stretch, Run):
        return exact
    line = cast(Line, piece)
    if line.is_bent or not is_traced(log := line.engine.formula.value):
        return None
    stretching = 0.0 if line.discrete else np.log(np.abs(line.frame.step))
    return line.unweighted_total().log - average_of(line, log) + stretching


def _layer_entropy(pieces: Pieces) -> float:
    if not pieces:
        return 0.0
    if len(pieces) == 1 and (own := _own_entropy(pieces[0])) is not None:
        return float(pieces[0].total.value * (own - pieces[0].total.log))
    if (quick := named_averages.mixture_entropy(pieces)) is not None:
        return quick
    _, _, (logs,), segments = overlay(pieces)
    if (bent := _bent_entropy(pieces, segments)) is not None:
        return bent
    logs = logs[logs > -np.inf]
    value = -float(np.sum(np.exp(logs) * logs))
    for segment in segments:
        log = segment.log_density()
        value -= segment.engine(log).average(log, divide=False) if is_traced(log) else segment.mass() * log
    return value


def _bent_entropy(pieces: Pieces, segments: list[Segment]) -> float | None:
    if not any(isinstance(each, Stretch) and each.is_bent for each in pieces):
        return None
    parts = [bent_entropy.own_part(each) for each in pieces if isinstance(each, Stretch) and each.total.value]
    if None in parts:
        return None
    shared = [[each for each in segment.sides[0] if each.total.value > _FLOOR] for segment in segments]
    return sum(filter(None, parts)) - sum(map(bent_entropy.overlap, shared))


def relative_entropy(first: Pieces, second: Pieces) -> float:
    parts = overlay(as_probability(first), as_probability(second))
    if _escapes(parts):
        if any(isinstance(each, Run) and each.is_bent for each in second):
            raise uneven()
        return np.inf
    own, other = parts.logs
    terms = np.where(own > -np.inf, np.exp(_log_divergence(own, other, 0.0)), np.exp(other))
    return float(np.sum(terms)) + sum(map(_segment_divergence, parts.segments))


def _escapes(parts: Overlay) -> bool:
    """Whether the first sum has mass where the second has none."""
    own, other = parts.logs
    alone = [segment for segment in parts.segments if not segment.sides[1]]
    return bool(alone) or bool(np.any((own > -np.inf) & (other == -np.inf)))


def _log_divergence(own: Value, other: Value, floor: float) -> Value:
    """The log of f log(f / g) - f + g + floor f.

    It has the integral sought, and no negative part to cancel.
    """
    gap = other - own
    near = own + np.log(exp_excess(gap) + floor)
    return np.where(gap > 30, other + np.log1p((floor - 1 - gap) * np.exp(-gap)), near)


def _segment_divergence(segment: Segment) -> float:
    if not bent_divergence.has_turns(segment):
        return _divergence_in_points(segment)
    return sum(
        _divergence_in_points(part) if (found := _bent_divergence(part)) is None else found
        for part in bent_divergence.bounded_apart(segment)
    )


def _bent_divergence(segment: Segment) -> float | None:
    if np.isinf(segment.hi - segment.lo):
        return None
    own_mass, other_mass = segment.mass(0), segment.mass(1)
    if not any(each.is_bent for each in segment.sides[1]):
        entropy = _bent_entropy(segment.sides[0], [segment])
        plain = (
            0.0
            if entropy is None
            else bent_divergence.cross_entropy(segment) - entropy - own_mass + other_mass
        )
        if plain > _CLOSE * max(own_mass, other_mass):
            return float(plain)
    excess = exp_excess(segment.log_density(1) - segment.log_density(0))
    value = bent_divergence.integral(segment, excess, _FLOOR)
    return value if value is None or value > 1e-9 * _FLOOR * own_mass else 0.0


def _divergence_in_points(segment: Segment) -> float:
    own_mass, other_mass = segment.mass(0), segment.mass(1)
    if not segment.sides[0]:
        return float(other_mass)
    own, other = segment.log_density(0), segment.log_density(1)
    if not is_traced(own - other):
        return float(own_mass * exp_excess(other - own))
    engine = segment.engine(own)
    plain = engine.average(1 + (own - other), divide=False) - 2 * own_mass + other_mass
    if plain > _CLOSE * max(own_mass, other_mass):
        return float(plain)
    value = np.exp(segment.engine(_log_divergence(own, other, _FLOOR)).log_total) - _FLOOR * own_mass
    return float(value) if value > 1e-9 * _FLOOR * own_mass else 0.0


def total_variation(first: Pieces, second: Pieces) -> float:
    parts = overlay(as_probability(first), as_probability(second))
    larger, smaller = np.max(parts.logs, axis=0), np.min(parts.logs, axis=0)
    distance = float(np.sum(np.where(larger > -np.inf, -np.exp(larger) * np.expm1(smaller - larger), 0.0)))
    distance += sum(map(variation, parts.segments))
    return min(distance / 2, 1.0)
