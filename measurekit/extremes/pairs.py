"""The laws of the greater and the lesser of two independent numbers."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace

import numpy as np

from measurekit.expr import Value, is_traced
from measurekit.extremes import segments
from measurekit.extremes.segments import Split, log_beyond, log_product, log_sum
from measurekit.extremes.sources import Group, Sourced, split_of
from measurekit.pieces.atoms import consolidated
from measurekit.pieces.cumulative import total
from measurekit.pieces.piece import Piece, Pieces, batch_shape_of
from measurekit.pieces.quantiles import span
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import Weight
from measurekit.sets import WHOLE_NUMBERS


def greater(first: Pieces, second: Pieces) -> list[Piece]:
    """The image of the product of two finite measures under the maximum."""
    return _extreme(first, second, is_greater=True)


def lesser(first: Pieces, second: Pieces) -> list[Piece]:
    """The image of the product of two finite measures under the minimum."""
    return _extreme(first, second, is_greater=False)


@dataclass(frozen=True, eq=False)
class Pair(Sourced):
    """The extreme on one segment. Every formula is a sum of positive terms.

    The parameters are the log mass of each number that loses to the whole segment, the second number's log
    mass on the segment, and the law's own log mass.
    """

    is_greater: bool

    def split(self, x: Value, *parameters: Value) -> Split:
        first_behind, second_behind, second_inside, whole = parameters[: self.OWN]
        order = slice(None, None, 1 if self.is_greater else -1)
        first, second = (Split(*split_of(group, x)[order]) for group in self.filled(parameters))
        first_beaten, second_beaten = log_sum(first_behind, first.below), log_sum(second_behind, second.below)
        first_reached = log_sum(first_beaten, first.at) if self.discrete else first_beaten
        below = log_sum(log_product(first.below, second_beaten), log_product(first_behind, second.below))
        at = log_sum(log_product(first.at, second_beaten), log_product(second.at, first_reached))
        above = log_sum(first.above + log_sum(second_behind, second_inside), first_reached + second.above)
        if not (self.discrete or is_traced(at)):
            # A pole times a vanishing tail has a limit, which the piece finds from NaN.
            is_open = (np.maximum(first.at, second.at) == np.inf) & (at == -np.inf)
            at = np.where(is_open, np.nan, at)[()]
        return Split(*[log - whole for log in (below, at, above)[order]])


def _pair(
    groups: tuple[Group, Group], behind: tuple[Value, Value], is_greater: bool
) -> tuple[Pair, tuple[Value, ...], Weight]:
    """The law, its parameters and its mass."""
    law = Pair(groups, groups[0][0].discrete, is_greater)
    first, second = (total(group).log for group in groups)
    whole = log_sum(log_product(first, log_sum(behind[1], second)), log_product(behind[0], second))
    divisor = np.where(whole > -np.inf, whole, 0.0)[()]
    return law, law.parameters(*behind, second, divisor), Weight(1.0, whole, law.error)


@np.errstate(all="ignore")
def _extreme(first: Pieces, second: Pieces, is_greater: bool) -> list[Piece]:
    sides = consolidated(first), consolidated(second)
    if not all(sides):
        return []
    for side in sides:
        segments.require_ordered(side)
    both = [*sides[0], *sides[1]]
    if all(isinstance(each, Run) and each.frame is WHOLE_NUMBERS for each in both):
        return [_on_whole_numbers(sides, is_greater)]  # type: ignore[arg-type]
    pieces: list[Piece] = []
    for own, other, wins_ties in ((*sides, True), (*sides[::-1], False)):
        for piece in own:
            if not isinstance(piece, Stretch):
                pieces += _winning_atoms(piece, other, is_greater, wins_ties, len(batch_shape_of(both)))
    for lo, hi in segments.segments(both):
        pieces += _on_segment(sides, lo, hi, is_greater)
    return list(consolidated(pieces))


def _on_whole_numbers(sides: tuple[Group, Group], is_greater: bool) -> Run:
    law, parameters, weight = _pair(sides, (-np.inf, -np.inf), is_greater)
    starts = [functools.reduce(np.minimum, [each.start for each in side]) for side in sides]
    stops = [functools.reduce(np.maximum, [each.stop for each in side]) for side in sides]
    pick = np.maximum if is_greater else np.minimum
    return Run.of(law, parameters, pick(*starts), pick(*stops), weight)


def _winning_atoms(piece: Piece, other: Pieces, is_greater: bool, wins_ties: bool, rank: int) -> list[Piece]:
    def log_beaten(x: Value, slack: Value) -> Value:
        return log_beyond(other, x, not is_greater, wins_ties, slack)

    if isinstance(piece, Run) and not any(each.is_traced for each in other):
        piece = _where_it_can_win(piece, other, is_greater, wins_ties)
        if not np.any(piece.is_occupied):
            return []
    return segments.atoms_times(piece, log_beaten, rank)


def _where_it_can_win(run: Run, other: Pieces, is_greater: bool, wins_ties: bool) -> Run:
    end = span(other)[0 if is_greater else 1]
    closed = wins_ties and log_beyond(other, end, not is_greater, True) > -np.inf
    window = (end, np.inf, closed, False) if is_greater else (-np.inf, end, False, closed)
    return run.narrowed(*run.frame.indices(*window))


def _on_segment(sides: tuple[Pieces, Pieces], lo: Value, hi: Value, is_greater: bool) -> list[Piece]:
    first, second = (tuple(map(_uncut, segments.densities_within(side, lo, hi))) for side in sides)
    if not (first or second):
        return []
    behind = [segments.around(side, lo, hi)[0 if is_greater else 1] for side in sides]
    if not (first and second):
        error = max(total(side).error for side in sides)
        return [each.weighted(Weight(1.0, behind[1 if first else 0], error)) for each in first or second]
    law, parameters, weight = _pair((first, second), (behind[0], behind[1]), is_greater)
    has_gaps = any(each.has_gaps for each in first + second)
    return [replace(Stretch.of(law, parameters, lo, hi, weight), has_gaps=has_gaps)]


def _uncut(piece: Stretch) -> Stretch:
    """An extreme that is cut to a window, as the extreme of its cut sources, which needs no differences."""
    old = piece.law
    if not (isinstance(old, Pair) and any(piece.cut)):
        return piece
    groups, behind = [], []
    for group, log in zip(old.filled(piece.parameters), piece.parameters, strict=False):
        lost = segments.around(group, piece.start, piece.stop)[0 if old.is_greater else 1]
        behind.append(log_sum(log, lost))
        groups.append(tuple(map(_uncut, segments.densities_within(group, piece.start, piece.stop))))
    if not all(groups):
        return piece
    law, parameters, mass = _pair((groups[0], groups[1]), (behind[0], behind[1]), old.is_greater)
    weight = piece.weight * Weight(1.0, mass.log - piece.parameters[old.OWN - 1])
    ends = piece.start, piece.stop
    return replace(piece, weight=weight, law=law, parameters=parameters, ends=ends, cut=(False, False))
