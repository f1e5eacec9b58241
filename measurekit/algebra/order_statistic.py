"""The k-th smallest of n independent draws."""

from dataclasses import replace
from typing import Any

import numpy as np

from measurekit.analysis.kernel import same
from measurekit.expr import Value, as_value, is_traced, shape_of, show
from measurekit.extremes.ranked import ranked
from measurekit.families.continuous import Beta
from measurekit.measures.arguments import broadcast, quiet
from measurekit.measures.measure import Measure
from measurekit.pieces.piece import Piece, Pieces
from measurekit.pieces.recognition import recognise
from measurekit.pieces.requirements import require
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import ONE
from measurekit.sets import WHOLE_NUMBERS


@quiet
def order_statistic(m: Measure, k: Any, n: Any) -> Measure:
    """The law of the k-th smallest of n independent draws from `m`: the minimum for k = 1."""
    if not isinstance(m, Measure) or m._has_names or m.event_shape:
        raise TypeError(f"order_statistic needs a measure on numbers, not {m!r:.80}. Take a marginal first.")
    k, n = as_value(k, "k"), as_value(n, "n")
    shape = broadcast(m.batch_shape, shape_of(k), shape_of(n), what="the measure, k and n")
    require((n >= 1) & (n < np.inf) & _is_whole(n), n, "n must be a whole number, 1 or more, but is {}.")
    require((k >= 1) & (k <= n) & _is_whole(k), k, "k must be a whole number from 1 to n, but is {}.")
    pieces = m._law
    if not same(n, 1.0):
        named = _closed_form(pieces, k, n)
        pieces = ranked(pieces, k, n) if named is None else named
    return Measure(pieces, f"order_statistic({m!r}, {show(k)}, {show(n)})", shape)


def _is_whole(value: Value) -> Value:
    return True if is_traced(value) and getattr(value, "integer", False) else value == np.floor(value)


def _closed_form(pieces: Pieces, k: Value, n: Value) -> Pieces | None:
    """A flat density gives a beta law, and an extreme may be a named law."""
    if len(pieces) > 1 or not isinstance(piece := pieces[0], Stretch) or piece.is_bent:
        return None
    if _is_flat(piece):
        law = Beta.from_parameters(k + 0.0, n - k + 1.0)
        is_unit = same(piece.lo, 0.0) and same(piece.hi, 1.0)
        return (law if is_unit else law.scale(piece.hi - piece.lo).shift(piece.lo)).pieces
    if is_traced(piece.frame.rises) or np.ndim(piece.frame.rises) or not (same(k, 1.0) or same(k, n)):
        return None
    own = _extreme(piece, n, is_least=same(k, 1.0) == bool(piece.frame.rises))
    if own is None or piece.frame is WHOLE_NUMBERS:
        return None if own is None else [own]
    return own.moved(piece.frame.origin, piece.frame.step)


def _extreme(piece: Stretch, n: Value, is_least: bool) -> Piece | None:
    """In the law's own coordinate: from the family's formula, or else from the kernel."""
    if exact := piece.formula("minimum" if is_least else "maximum"):
        return exact(n).pieces[0]
    if not (log_tail := piece.formula("logsf" if is_least else "logcdf")):
        return None
    u = piece.variable()
    found = recognise(piece.law_density(u) + (n - 1) * log_tail(u), u, piece.start, piece.stop)
    return None if found is None or any(found.cut) else replace(found, weight=ONE)


def _is_flat(piece: Stretch) -> bool:
    if piece.is_plain and piece.stop - piece.start == np.inf:
        return False
    u = piece.variable()
    log = piece.law.log_density(u, *piece.parameters)
    return not is_traced(log) or u not in log.variables
