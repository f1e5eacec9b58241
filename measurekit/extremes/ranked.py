"""The pieces of an order statistic."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from measurekit.analysis.kernel import same
from measurekit.expr import Value, is_traced, shape_of
from measurekit.extremes import segments
from measurekit.extremes.rank_laws import DirectRank, Ranked, WholeRank, log_rank_mass
from measurekit.extremes.segments import log_beyond, log_product, log_sum
from measurekit.extremes.sources import Group
from measurekit.pieces.atoms import Atoms, consolidated
from measurekit.pieces.cumulative import total
from measurekit.pieces.piece import Piece, Pieces, batch_shape_of
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch, swapped_unless
from measurekit.pieces.weight import Weight
from measurekit.sets import WHOLE_NUMBERS


def ranked(pieces: Pieces, k: Value, n: Value) -> list[Piece]:
    """The k-th smallest of n draws from a probability measure."""
    shapes = k, n - k + 1
    if len(pieces) == 1 and isinstance(only := pieces[0], Stretch) and only.is_plain:
        return [_on_segment([only], only.lo, only.hi, shapes, (-np.inf, -np.inf))]
    segments.require_ordered(pieces)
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
        log = log_rank_mass(*shapes, below, at, above)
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
    if piece.frame is WHOLE_NUMBERS:
        whole = _stretch((piece,), piece.start, piece.stop, shapes, sides)
        return whole.placed(piece.frame, whole.lo, whole.hi, piece.end_errors)
    own = replace(piece, frame=WHOLE_NUMBERS, lo=piece.start, hi=piece.stop, end_errors=(0.0, 0.0))
    shapes, sides = (swapped_unless(piece.frame.rises, *each) for each in (shapes, sides))
    on_own = _stretch((own,), piece.start, piece.stop, shapes, sides)
    return on_own.placed(piece.frame, piece.lo, piece.hi, piece.end_errors)


def _stretch(
    group: Group, lo: Value, hi: Value, shapes: tuple[Value, Value], sides: tuple[Value, Value]
) -> Stretch:
    cut = not same(sides[0], -np.inf), not same(sides[1], -np.inf)
    kind = Ranked if any(cut) else DirectRank if DirectRank.fits(group, shapes) else WholeRank
    law = kind((group,), False)
    ends = -np.inf if cut[0] else lo, np.inf if cut[1] else hi
    whole = Stretch.of(law, law.parameters(*shapes, *sides), lo, hi, Weight(error=law.error))
    has_gaps = any(each.has_gaps for each in group)
    return whole.changed(ends=ends, cut=cut, has_gaps=has_gaps) if has_gaps or any(cut) else whole
