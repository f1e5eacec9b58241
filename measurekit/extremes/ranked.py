"""The law of an order statistic: a beta law, read through the cdf of one draw."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy import special

from measurekit.analysis.kernel import same
from measurekit.expr import Value, is_traced, shape_of, stable
from measurekit.extremes import segments
from measurekit.extremes.segments import Split, log_beyond, log_product, log_sum
from measurekit.extremes.sources import Group, Sourced, split_of
from measurekit.numerics.special import ranks
from measurekit.pieces.atoms import Atoms, consolidated
from measurekit.pieces.cumulative import total
from measurekit.pieces.piece import Piece, Pieces, batch_shape_of
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch, swapped_unless
from measurekit.pieces.weight import Weight
from measurekit.sets import WHOLE_NUMBERS

_log_density = stable(
    ranks.log_rank_density,
    lambda a, b, below, above: (
        (0.0 if same(a, 1.0) else (a - 1) * below)
        + (0.0 if same(b, 1.0) else (b - 1) * above)
        - special.betaln(a, b)
    ),
)
_log_cdf = stable(ranks.log_rank_cdf)
_log_mass = stable(ranks.log_rank_mass)


@dataclass(frozen=True, eq=False)
class Ranked(Sourced):
    """On one segment. The parameters are the beta law's shapes, and one draw's log masses on its sides."""

    def _one_draw(self, x: Value, parameters: tuple[Value, ...]) -> Split:
        below, at, above = split_of(self.filled(parameters)[0], x)
        return Split(log_sum(parameters[2], below), at, log_sum(parameters[3], above))

    def split(self, x: Value, *parameters: Value) -> Split:
        draw = self._one_draw(x, parameters)
        return Split(
            self._below(draw, *parameters), self._at(draw, *parameters), self._above(draw, *parameters)
        )

    def log_density(self, x: Value, *parameters: Value) -> Value:
        return self._at(self._one_draw(x, parameters), *parameters)

    def exact_logcdf(self, x: Value, *parameters: Value) -> Value:
        below, at, above = self._one_draw(x, parameters)
        return _log_cdf(*parameters[:2], log_sum(below, at) if self.discrete else below, above)

    def exact_logsf(self, x: Value, *parameters: Value) -> Value:
        return self._above(self._one_draw(x, parameters), *parameters)

    def for_moments(self, a: Value, b: Value, *_: Value) -> Ranked:
        """The density of a rank among n draws is at most n times that of one draw."""
        if self._varying or self.discrete:
            return self
        group = tuple(cast("Stretch", each).for_moments(a + b - 1) for each in self.groups[0])
        return self if group == self.groups[0] else replace(self, groups=(group,))

    def _at(self, draw: Split, a: Value, b: Value, *_: Value) -> Value:
        if self.discrete:
            return _log_mass(a, b, *draw)
        return draw.at + _log_density(a, b, draw.below, draw.above)

    def _below(self, draw: Split, a: Value, b: Value, *_: Value) -> Value:
        return _log_cdf(a, b, draw.below, log_sum(draw.at, draw.above) if self.discrete else draw.above)

    def _above(self, draw: Split, a: Value, b: Value, *_: Value) -> Value:
        return self._below(Split(*draw[::-1]), b, a)


def ranked(pieces: Pieces, k: Value, n: Value) -> list[Piece]:
    """The k-th smallest of n draws from a probability measure."""
    segments.require_ordered(pieces)
    shapes = k, n - k + 1
    if len(pieces) == 1 and isinstance(run := pieces[0], Run):
        law = Ranked(((replace(run, frame=WHOLE_NUMBERS),),), True)
        parameters = law.parameters(*swapped_unless(run.frame.rises, *shapes), -np.inf, -np.inf)
        whole = Run.of(law, parameters, run.start, run.stop, Weight(error=law.error))
        return [replace(whole, frame=run.frame, has_gaps=run.has_gaps)]
    atomic = [each for each in pieces if isinstance(each, Atoms | Run)]

    def log_factor(x: Value, slack: Value) -> Value:
        # Pieces that share a point share its mass.
        at = log_sum(*[each.mass_at(x, slack).log for each in atomic])
        below, above = (log_beyond(pieces, x, upper, False, slack) for upper in (False, True))
        log = _log_mass(*shapes, below, at, above)
        return log - at if is_traced(log) else log_product(log, np.where(at > -np.inf, -at, at))

    rank = len(np.broadcast_shapes(batch_shape_of(pieces), shape_of(k), shape_of(n)))
    error = Weight(error=total(pieces).error)
    result = [
        part.weighted(error) for each in atomic for part in segments.atoms_times(each, log_factor, rank)
    ]
    for lo, hi in segments.segments(pieces):
        if group := segments.densities_within(pieces, lo, hi):
            result.append(_on_segment(group, lo, hi, shapes, segments.around(pieces, lo, hi)))
    return list(consolidated(result))


def _on_segment(
    group: list[Stretch], lo: Value, hi: Value, shapes: tuple[Value, Value], sides: tuple[Value, Value]
) -> Stretch:
    if len(group) > 1:
        return _stretch(tuple(group), lo, hi, shapes, sides)
    # One density is ranked in its own coordinate, which keeps the digits next to a pole.
    (piece,) = group
    own = replace(piece, frame=WHOLE_NUMBERS, lo=piece.start, hi=piece.stop, end_errors=(0.0, 0.0))
    shapes, sides = (swapped_unless(piece.frame.rises, *each) for each in (shapes, sides))
    on_own = _stretch((own,), piece.start, piece.stop, shapes, sides)
    return replace(on_own, frame=piece.frame, lo=piece.lo, hi=piece.hi, end_errors=piece.end_errors)


def _stretch(
    group: Group, lo: Value, hi: Value, shapes: tuple[Value, Value], sides: tuple[Value, Value]
) -> Stretch:
    law = Ranked((group,), False)
    cut = not same(sides[0], -np.inf), not same(sides[1], -np.inf)
    ends = -np.inf if cut[0] else lo, np.inf if cut[1] else hi
    whole = Stretch.of(law, law.parameters(*shapes, *sides), lo, hi, Weight(error=law.error))
    return replace(whole, ends=ends, cut=cut, has_gaps=any(each.has_gaps for each in group))
