"""The likelihood of rounded rows under one moving atom, which lies in only a few of their windows."""

from dataclasses import replace

import numpy as np

from measurekit.expr import Value, is_traced, shape_of
from measurekit.expr.forms import TIMES_LOG
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.piece import Piece
from measurekit.pieces.weight import ONE, total_of
from measurekit.sets import Window

_FEWEST_ROWS, _MOST_LAYERS = 16, 12


def with_atom_apart(pieces: list[Piece], window: Window, counts: np.ndarray) -> Value | None:
    """The sum over distinct, sorted windows, written so that the atom's mass meets no array of rows.

    None unless the pieces are one moving atom and some others.
    """
    moving = [each for each in pieces if isinstance(each, Atoms) and is_traced(each.points)]
    others = [each for each in pieces if not any(each is atom for atom in moving)]
    if len(moving) != 1 or shape_of(moving[0].points) != (1,) or not others or len(counts) < _FEWEST_ROWS:
        return None
    if not (layers := _layers(window)):
        return None
    (atom,), shared = moving, ONE
    if len(others) == 1:
        shared, others = others[0].weight, [replace(others[0], weight=ONE)]
    is_hit = window.holds(atom.points[0])
    logs = total_of(each.between(window) for each in others).log
    missed = np.where(is_hit, 0.0, counts)
    total = np.sum(counts * np.where(is_hit, 0.0, logs)) + TIMES_LOG(np.sum(missed), shared.log)
    for rows in layers:
        count, log = (np.sum(np.where(is_hit, each, 0.0)[rows]) for each in (counts, logs))
        total = total + TIMES_LOG(count, np.logaddexp(atom.weight.each(_only).log, shared.log + log))
    return total


def _only(value: Value) -> Value:
    return value[0] if shape_of(value) else value


def _layers(window: Window) -> list[slice]:
    """Groups of rows whose windows share no point; none if it would take many."""
    lo, hi = np.broadcast_arrays(window.lo, window.hi)
    is_apart = np.less if all(window[2:4]) else np.less_equal
    for step in range(1, _MOST_LAYERS + 1):
        if is_apart(hi[:-step], lo[step:]).all():
            return [slice(start, None, step) for start in range(step)]
    return []
