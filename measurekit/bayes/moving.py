"""Atoms whose place depends on the parameters, and the observed values that they might be at."""

from typing import Any, NamedTuple

import numpy as np

from measurekit.analysis.monomials import polynomial
from measurekit.bayes.claims import singles
from measurekit.bayes.data import Rows
from measurekit.charts.chart import Chart
from measurekit.errors import UnsupportedError
from measurekit.expr import Value, derivative, elements, is_traced, shape_of
from measurekit.expr.structure import GATHER
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.piece import Piece

MOST_PLACINGS = 5000
"""The most placings of several moving atoms, or of one in a batch, that are tried one at a time."""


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
    """The one place that it has for all rows, or None if it has one for each."""
    if atom.rank:
        raise UnsupportedError("A moving atom must be a number, not a vector. Model the entries as a batch.")
    places = atom.points
    while places.op is GATHER and not np.ptp(places.attr) and places.args[0].size == 1:
        places = places.args[0]
    first, *others = elements(places)
    return first if all(each is first for each in others) else None


def too_many_placings() -> UnsupportedError:
    return UnsupportedError(
        f"The moving atoms can be placed on the data in more than {MOST_PLACINGS:,} ways. Narrow the priors "
        "of their places, or fix all but one."
    )


def is_stepwise(chart: Chart, place: Value) -> bool:
    """Whether `place` takes only countably many values."""
    slopes = [derivative(place, each) for each in chart.own(place) if not each.integer]
    return all(slope is not None and not shape_of(slope) and not polynomial(slope) for slope in slopes)


class Candidates(NamedTuple):
    """Rows at distinct values, each of which `ties` observations match."""

    rows: np.ndarray
    ties: float
    are_exact: bool
    """False where the observations that match are only equal within their slack."""


def tied_values(rows: Rows, chosen: np.ndarray, free: np.ndarray, slack: Any) -> list[Candidates]:
    """The `chosen` rows' values, grouped by how many `free` observations an atom there would take."""
    every = rows is rows.data.distinct and free.all()
    places: Any = slice(None) if every else np.flatnonzero(free)
    if rows is not rows.data.distinct:
        places = places[np.argsort(rows.values[places], kind="stable")]
    y, counts, room, chosen = (each[places] for each in (rows.values, rows.counts, slack, chosen))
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
    return [
        Candidates(np.flatnonzero(mask) if every else places[mask], size, kind)
        for mask, size, kind in groups
        if mask.any()
    ]
