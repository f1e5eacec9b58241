"""The entropy of every member of a batch on the line at once."""

from operator import itemgetter
from typing import Any

import numpy as np
from scipy import special

from measurekit.expr import Value
from measurekit.pieces import member_rules
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.cumulative import total
from measurekit.pieces.information import exact_entropy
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Pieces
from measurekit.pieces.weight import Weight, total_of

# Each atom of a batch is looked up among all the others.
_MOST_ATOMS = 256


def entropies(pieces: Pieces) -> Value:
    """Of the pieces scaled to mass 1. NaN for the members that need a quadrature of their own."""
    atoms = [each for each in pieces if isinstance(each, Atoms)]
    others = [each for each in pieces if not isinstance(each, Atoms)]
    runs, stretches = (
        [each for each in others if bool(each.dimension) == spread] for spread in (False, True)
    )
    are_few = sum(each.count for each in atoms) <= _MOST_ATOMS and all(each.are_numbers for each in atoms)
    if not (are_few and member_rules.suits(runs) and member_rules.suits(stretches)):
        return np.nan
    whole = total(pieces)
    layers = [_of_layer(lines, whole) for lines in (runs, stretches) if lines]
    return sum(layers) + sum(_added(each, i, atoms, runs, whole) for each in atoms for i in range(each.count))


def _of_layer(lines: list[Any], whole: Weight) -> Value:
    """What the lines of one dimension contribute, were there no atoms."""
    own, share = exact_entropy(lines[0]) if len(lines) == 1 else None, total(lines) / whole
    if own is None:
        own = member_rules.averages(lines, _surprise if len(lines) == 1 else lambda *nodes: -nodes[-1])
    return np.where(share.value > 0, share.value * (own - share.log), 0.0)


def _surprise(line: Line, u: np.ndarray, shares: np.ndarray, logs: np.ndarray) -> np.ndarray:
    if line.discrete:
        return -logs
    return (
        line.frame.log_slope_at(line.point(u)) if line.is_bent else np.log(np.abs(line.frame.step))
    ) - logs


def _added(piece: Atoms, place: int, atoms: list[Atoms], runs: list[Any], whole: Weight) -> Value:
    """An atom's part of what the atoms at its point add to the entropy of the lattices."""
    x, slack = piece.points[..., place], piece.errors[..., place]
    own = (piece.weight.each(itemgetter((..., place))) / whole).value
    listed, counted = (
        (total_of([each.mass_at(x, slack) for each in group]) / whole).value for group in (atoms, runs)
    )
    return np.where(own > 0, own / listed * (special.entr(listed + counted) - special.entr(counted)), 0.0)
