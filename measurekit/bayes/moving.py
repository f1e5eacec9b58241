"""Atoms whose place depends on the parameters, and the observed values that they might be at."""

from typing import Any, NamedTuple

import numpy as np

from measurekit.analysis.monomials import polynomial
from measurekit.bayes.claims import singles
from measurekit.bayes.data import Rows
from measurekit.charts.chart import Chart
from measurekit.errors import UnsupportedError
from measurekit.expr import Value, derivative, elements, is_traced
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.piece import Piece


def split_moving(pieces: list[Piece]) -> tuple[list[Piece], list[Atoms]]:
    """The pieces with known atoms or none, and each moving atom by itself."""
    fixed: list[Piece] = []
    moving: list[Atoms] = []
    for piece in pieces:
        for each in singles(piece) if isinstance(piece, Atoms) and is_traced(piece.points) else [piece]:
            if isinstance(each, Atoms) and is_traced(each.points):
                moving += [] if each.weight.is_zero else [each]
            else:
                fixed.append(each)
    return fixed, moving


def place_of(atom: Atoms) -> Value:
    places = elements(atom.points)
    if atom.rank or any(each is not places[0] for each in places):
        raise UnsupportedError(
            "A moving atom must be one number, the same for every row. Move what differs between rows into "
            "the data."
        )
    return places[0]


def is_stepwise(chart: Chart, place: Value) -> bool:
    """Whether `place` takes only countably many values."""
    slopes = [derivative(place, each) for each in chart.own(place) if not each.integer]
    return all(slope is not None and not polynomial(slope) for slope in slopes)


class Candidates(NamedTuple):
    """Rows at distinct values, each of which `ties` observations match."""

    rows: np.ndarray
    ties: float
    are_exact: bool
    """False where the observations that match are only equal within their slack."""


def tied_values(rows: Rows, chosen: np.ndarray, free: np.ndarray, slack: Any) -> list[Candidates]:
    """The `chosen` rows' values, grouped by how many `free` observations an atom there would take."""
    places = np.flatnonzero(free)
    if rows is not rows.data.distinct:
        places = places[np.argsort(rows.values[places], kind="stable")]
    every = len(places) == len(free) and rows is rows.data.distinct
    y, counts, room, chosen = (
        each if every else each[places] for each in (rows.values, rows.counts, slack, chosen)
    )
    exact = np.ones(len(y), bool)
    if np.any(touching := np.diff(y) <= room[1:]):
        crowded = np.flatnonzero(np.append(touching, False) | np.append(False, touching))
        first, last = (
            np.searchsorted(y, y[crowded] - room[crowded]),
            np.searchsorted(y, y[crowded] + room[crowded], "right"),
        )
        running = np.append(0.0, np.cumsum(counts))
        # Of the values that take the same observations, the commonest stands for them all.
        order = np.argsort(-counts[crowded], kind="stable")
        standing = order[np.unique(np.stack([first, last], axis=1)[order], axis=0, return_index=True)[1]]
        counts, chosen, exact[crowded] = counts.copy(), chosen.copy(), False
        counts[crowded] = running[last] - running[first]
        chosen[np.delete(crowded, standing)] = False
    sizes = np.unique(counts[chosen & (counts > 1)])
    groups = [
        (chosen & (counts == size) & (exact == kind), size, kind)
        for size in (1.0, *sizes)
        for kind in (True, False)
    ]
    return [Candidates(places[mask], size, kind) for mask, size, kind in groups if mask.any()]
