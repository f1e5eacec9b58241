"""Sums of plain pieces laid over one another, and cut so that each has one formula on each part."""

from __future__ import annotations

import functools
import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from measurekit._threads import cached_property
from measurekit.engines.line import LineDensity
from measurekit.expr import Value, Variable
from measurekit.pieces import density
from measurekit.pieces.atoms import Atoms, consolidated
from measurekit.pieces.cumulative import total
from measurekit.pieces.piece import Piece, Pieces
from measurekit.pieces.quantiles import bulk_of_run
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.user_function import MOST_BY_VALUE
from measurekit.pieces.weight import ONE, total_of
from measurekit.sets import Lattice, Window
from measurekit.sets.lattice import separate


@dataclass(frozen=True, eq=False)
class Segment:
    """The points `frame.point(u)` for u from `lo` to `hi`, whole if `discrete`.

    Each of the `sides` lists the pieces, as measures of u, that one of the sums has all along it.
    """

    frame: Lattice
    lo: float
    hi: float
    discrete: bool
    sides: tuple[list[Any], ...]

    @cached_property
    def variable(self) -> Variable:
        return Variable("x", lo=self.lo, hi=self.hi, integer=self.discrete)

    def log_density(self, side: int = 0) -> Value:
        logs = [piece.log_density(self.variable) for piece in self.sides[side]]
        return functools.reduce(density.add_logs, logs, -np.inf)

    def engine(self, log_density: Value) -> LineDensity:
        return LineDensity(log_density, self.variable, self.lo, self.hi, self.discrete)

    def mass(self, side: int = 0, lo: Any = -np.inf, hi: Any = np.inf) -> Any:
        return total_of(piece.between(Window(lo, hi)) for piece in self.sides[side]).value


class Overlay(NamedTuple):
    """Disjoint parts: `points`, at which each sum has the log masses in its row of `logs`, and `segments`."""

    points: Any
    errors: Any
    logs: np.ndarray
    segments: list[Segment]


def as_probability(pieces: Pieces) -> list[Piece]:
    """The plain pieces that have mass, scaled to a total of 1."""
    kept = [piece for piece in consolidated(pieces) if not piece.total.is_zero]
    scale = ONE / total(kept)
    return [piece.weighted(scale) for piece in kept]


def overlay(*sums: Pieces) -> Overlay:
    """For sums of atoms, lattices and densities on the line, or of atoms alone anywhere."""
    sums = tuple(consolidated([part for piece in pieces for part in _evened(piece)]) for pieces in sums)
    atomic = [[piece for piece in pieces if not isinstance(piece, Stretch)] for pieces in sums]
    runs = [[piece for piece in pieces if isinstance(piece, Run)] for pieces in sums]
    listed: list[Piece] = [
        Atoms.of(piece.points, ONE, piece.errors, piece.rank)[0]
        for pieces in atomic
        for piece in pieces
        if isinstance(piece, Atoms)
    ]
    lattices, crossings = separate(list(dict.fromkeys(run.lattice for side in runs for run in side)))
    listed = list(consolidated(listed + Atoms.of(crossings[:, 0], ONE, crossings[:, 1])))
    segments = _intervals([[piece for piece in pieces if isinstance(piece, Stretch)] for pieces in sums])
    short: list[Piece] = []
    for lattice in lattices:
        long, indices = _on_lattice(lattice, runs, listed)
        points, errors = lattice.point(indices)
        segments, short = segments + long, short + Atoms.of(points, ONE, errors)
    for atoms in consolidated(listed + short):
        assert isinstance(atoms, Atoms)
        logs = np.array([_log_masses(pieces, atoms) for pieces in atomic])
        return Overlay(atoms.points, atoms.errors, logs, segments)
    return Overlay(np.empty(0), np.empty(0), np.empty((len(sums), 0)), segments)


def _evened(piece: Piece) -> list[Piece]:
    """Unevenly spaced atoms as a list, without tails of a mass that no float holds."""
    return bulk_of_run(piece) if isinstance(piece, Run) and piece.is_bent else [piece]


def _log_masses(pieces: Pieces, places: Atoms) -> np.ndarray:
    logs = np.full(places.count, -np.inf)
    for piece in pieces:
        assert isinstance(piece, Atoms | Run)
        logs = np.logaddexp(logs, piece.mass_at(places.points, places.errors).log)
    return logs


def _intervals(sums: list[list[Stretch]]) -> list[Segment]:
    everything = [piece for pieces in sums for piece in pieces]
    segments = []
    for lo, hi in itertools.pairwise(_distinct_ends(everything)):
        sides = [[piece for piece in pieces if piece.lo < hi <= piece.hi] for pieces in sums]
        if not any(sides):
            continue
        # Measured from the origin nearest an end, a pole there keeps its digits.
        origins = [0.0 if piece.is_bent else float(piece.frame.origin) for side in sides for piece in side]
        origin = min(origins, key=lambda each: min(abs(each - lo), abs(each - hi)))
        moved = tuple([piece.within(lo, hi).seen_from(origin) for piece in side] for side in sides)
        start = max(float(piece.lo) for side in moved for piece in side)
        stop = min(float(piece.hi) for side in moved for piece in side)
        segments.append(Segment(Lattice(origin), start, stop, False, moved))
    return segments


def _distinct_ends(stretches: list[Stretch]) -> list[float]:
    """In order, with the least standing for ends that differ by their rounding alone."""
    ends = [end for piece in stretches for end in zip((piece.lo, piece.hi), piece.end_errors, strict=True)]
    kept: list[tuple[float, float]] = []
    for end, error in sorted((float(end), float(error)) for end, error in ends):
        if not kept or end > kept[-1][0] + kept[-1][1] + error:
            kept.append((end, error))
    return [end for end, _ in kept]


def _on_lattice(lattice: Lattice, sums: list[list[Run]], listed: Pieces) -> tuple[list[Segment], np.ndarray]:
    """The long segments of a lattice that avoid the listed atoms, and the indices of all its other points."""
    sides = [[run.indexed_by(lattice) for run in runs if run.lattice.covers(lattice)] for runs in sums]
    cuts = [np.array([run.lo, run.hi + 1]) for side in sides for run in side]
    taken = np.empty(0)
    for atoms in listed:
        if isinstance(atoms, Atoms) and atoms.are_numbers:
            index, on = lattice.nearest(atoms.points, atoms.errors)
            taken = index[on]
    edges = np.unique(np.concatenate([*cuts, taken, taken + 1]))
    firsts, lasts = edges[:-1], edges[1:] - 1
    covered = [(run.lo <= firsts) & (lasts <= run.hi) for side in sides for run in side]
    wanted = np.any(covered, axis=0) & ~np.isin(firsts, taken)
    segments, indices = [], [np.empty(0)]
    for lo, hi in zip(firsts[wanted].tolist(), lasts[wanted].tolist(), strict=True):
        if hi - lo < MOST_BY_VALUE:
            indices.append(np.arange(lo, hi + 1))
        else:
            parts = tuple(
                [_cut(run, lo, hi) for run in side if run.lo <= lo <= hi <= run.hi] for side in sides
            )
            segments.append(Segment(lattice, lo, hi, True, parts))
    return segments, np.concatenate(indices)


def _cut(run: Run, lo: float, hi: float) -> Run:
    return run.narrowed(*run.frame.indices(lo, hi, True, True))
