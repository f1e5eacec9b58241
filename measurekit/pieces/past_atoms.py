"""Quantiles of one density with a few atoms: an atom, or the density's own at the level that is left."""

from operator import itemgetter

import numpy as np

from measurekit.expr import Value
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.cumulative import share, total
from measurekit.pieces.piece import Pieces
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import total_of

_MOST_ATOMS = 8
# A level this near the edge of a step is left to a search that knows how it was rounded.
_MARGIN = 1e-10
# What is left of a level has lost too many digits below this share of it.
_FAINT = 1e-5


def quantile_past_atoms(pieces: Pieces, log_below: Value, log_above: Value) -> Value:
    """The points with these shares of the mass on their sides, or NaN."""
    atoms = [each for each in pieces if isinstance(each, Atoms)]
    if len(pieces) != len(atoms) + 1 or sum(each.count for each in atoms) > _MOST_ATOMS:
        return np.nan
    line = next(each for each in pieces if not isinstance(each, Atoms))
    if not (isinstance(line, Stretch) and line.has_tails):
        return np.nan
    whole, level, rest = total(pieces), np.exp(log_below), np.exp(log_above)
    on_atom: Value = np.nan
    below, above, is_clear = level, rest, np.True_
    for piece in atoms:
        for place in range(piece.count):
            x, mass = piece.points[..., place], (piece.weight.each(itemgetter((..., place))) / whole).value
            top = share(pieces, x, upper=False).value
            bottom = top - (total_of([each.mass_at(x) for each in atoms]) / whole).value
            is_past, is_short = level > top + _MARGIN, level < bottom - _MARGIN
            on_atom = np.where((bottom + _MARGIN < level) & (level < top - _MARGIN), x, on_atom)
            below, above = below - mass * is_past, above - mass * is_short
            is_clear = is_clear & (is_past | is_short)
    is_clear = is_clear & (below > _FAINT * level) & (above > _FAINT * rest)
    own = (line.total / whole).log
    logs = [np.where(is_clear, np.minimum(np.log(side) - own, 0.0), np.log(0.5)) for side in (below, above)]
    return np.where(is_clear, line.quantile(*logs), on_atom)
