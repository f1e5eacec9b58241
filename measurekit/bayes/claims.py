"""Which rows each piece of a model could explain, and its log-density on them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from measurekit.analysis.matrices import form_parts
from measurekit.analysis.monomials import tidy
from measurekit.analysis.ranges import bounds
from measurekit.bayes.data import Rows
from measurekit.bayes.table import Table
from measurekit.charts.chart import Chart
from measurekit.charts.solution import evaluate, interior_points
from measurekit.charts.vectors import Block
from measurekit.errors import InvalidDataError, UnsupportedError
from measurekit.expr import Value, assembled, elements, is_traced, shape_of, walk
from measurekit.joint.disintegration import near
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.density import holds_right
from measurekit.pieces.piece import Piece
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.sets.matching import ULPS, cluster, find
from measurekit.sets.point_lists import is_labels, label_places

_EDGE_PROBES = 32


class Term(NamedTuple):
    """A row's log-density, which applies where each `(low, high)` of `limits` is in order."""

    log: Value
    limits: list[tuple[Value, Value]]


class Claim(NamedTuple):
    """`rows` marks those that the piece holds for some parameters, as far as the data alone tell."""

    dimension: int
    rows: np.ndarray
    term: Callable[[Table], Term]


def singles(atoms: Atoms) -> list[Atoms]:
    """Each atom as a piece of its own, with a known place as a number again."""

    def pick(place: int, leaf: Value, rank: int) -> Value:
        own = leaf[(..., slice(place, place + 1), *[slice(None)] * (rank - 1))]
        return (
            assembled(list(map(tidy, elements(own))), own.shape) if is_traced(own) and own.size <= 64 else own
        )

    return (
        [atoms] if atoms.count == 1 else [atoms.each(functools.partial(pick, i)) for i in range(atoms.count)]
    )


def claims_of(pieces: list[Piece], rows: Rows, atol: float | None, chart: Chart) -> list[Claim]:
    found: list[Claim] = []
    stretches = [each for each in pieces if isinstance(each, Stretch)]
    extent = _Extent.of(rows) if stretches else _Extent()
    y = _on_edges(rows, [end for each in stretches for end in (each.lo, each.hi) if extent.may_meet(end)])
    for piece in pieces:
        if isinstance(piece, Atoms):
            found += _of_atoms(piece, rows, rows.slack(atol))
        elif rows.values.dtype == object:
            raise UnsupportedError(
                "A model of labels must be made of atoms alone. Code the labels as numbers."
            )
        elif isinstance(piece, Stretch):
            found.append(_of_stretch(piece, pieces, y, rows, extent, chart))
        elif isinstance(piece, Run):
            found.append(_of_run(piece, rows, rows.slack(atol)))
        else:
            found.append(_of_vector_law(piece, rows))
    return found


def _possible(held: np.ndarray, log: Value) -> np.ndarray:
    """Those rows that are `held` with a weight that may be positive."""
    return held if is_traced(log) or isinstance(log, float) and log > -np.inf else held & (log > -np.inf)


def _of_atoms(atoms: Atoms, rows: Rows, slack: Any) -> list[Claim]:
    points, logs = atoms.points, atoms.weight.log
    if is_labels(points):
        place = label_places(rows.values, points)
    elif atoms.is_merged and points.ndim == 1 and rows.values.dtype != object:
        place = find(rows.values, points, atoms.errors, slack)
    elif (
        not is_traced(points)
        and points.ndim == 1
        and len((merged := cluster(points, atoms.errors))[0]) == len(points)
        and rows.values.dtype != object
    ):
        place = np.append(np.argsort(merged[2]), -1)[find(rows.values, merged[0], merged[1], slack)]
    elif rows.values.dtype == object:
        place = label_places(rows.values, points)
    else:
        return [_of_atom(each, rows, slack) for each in singles(atoms)]
    if atoms.count == 1:
        log = logs[0] if len(shape_of(logs)) == 1 else logs[..., 0]
    else:
        log = logs[place] if len(shape_of(logs)) == 1 else logs[np.arange(len(place)), place]
    return [Claim(0, _possible(place >= 0, log), lambda table: Term(table.by_row(log), []))]


def _of_atom(atom: Atoms, rows: Rows, slack: Any) -> Claim:
    first = (..., 0, *[slice(None)] * atom.rank)
    point, log = atom.points[first], atom.weight.log[..., 0]
    hits = near(point, rows.values, slack + (0.0 if is_traced(atom.errors) else atom.errors[first]))
    hits = np.all(hits, axis=tuple(range(-atom.rank, 0))) if atom.rank else hits
    if is_traced(hits):
        return Claim(
            0,
            np.ones(len(rows.values), bool),
            lambda table: Term(table.by_row(np.where(hits, log, -np.inf)), []),
        )
    return Claim(0, _possible(hits, log), lambda table: Term(table.by_row(log), []))


def _limits(table: Table, lo: Value, x: Value, hi: Value) -> list[tuple[Value, Value]]:
    return (
        [(table.by_row(lo), x)] * is_traced(lo) + [(x, table.by_row(hi))] * is_traced(hi)
        if is_traced(lo, hi)
        else []
    )


def _is_rounded(end: Any) -> bool:
    """Whether an end, in any member, is a number that rounding could miss."""
    return 0 < abs(end) < np.inf if isinstance(end, float) else bool(np.any(np.isfinite(end) & (end != 0)))


class _Extent(NamedTuple):
    """The least and the greatest value, moved apart by more than their rounding."""

    lo: float = -np.inf
    hi: float = np.inf

    @staticmethod
    def of(rows: Rows) -> _Extent:
        if rows.values.dtype == object or not (len(rows.values) and isinstance(rows.precision, float)):
            return _Extent()
        lo, hi, room = float(rows.values.min()), float(rows.values.max()), 4 * ULPS * rows.precision
        return _Extent(lo - room * abs(lo), hi + room * abs(hi))

    def may_meet(self, end: Value) -> bool:
        """False for an end that is traced, or that no row can lie on."""
        return self.lo <= end <= self.hi if isinstance(end, float) else not is_traced(end)

    def lies_within(self, lo: Value, hi: Value) -> bool:
        return isinstance(lo, float) and isinstance(hi, float) and lo < self.lo and self.hi < hi


def _on_edges(rows: Rows, ends: list[Value]) -> np.ndarray:
    """The values, with those that are a fixed edge of the support but for rounding put on it."""
    y = rows.values
    for end in ends:
        if y.dtype != object and _is_rounded(end):
            reach = 2 * ULPS * np.max(rows.precision) * np.abs(end)
            if np.any((end - reach <= y) & (y <= end + reach) & (y != end)):
                y = np.where(near(end, y, rows.slack(None)), end, y)
    return y


def _of_stretch(
    stretch: Stretch, pieces: list[Piece], y: np.ndarray, rows: Rows, extent: _Extent, chart: Chart
) -> Claim:
    if is_traced(stretch.lo, stretch.hi):
        held = (bounds(stretch.lo)[0] <= y) & (y <= bounds(stretch.hi)[1])
    elif extent.lies_within(stretch.lo, stretch.hi):
        held = np.ones(len(y), bool)
    else:
        held = np.logical_or(*stretch.sides(y))
    held = _possible(held, stretch.weight.log)
    if extent.may_meet(stretch.hi) and np.count_nonzero(at_top := held & (y == stretch.hi)):
        fixed = [each for each in pieces if isinstance(each, Stretch) and not is_traced(each.lo, each.hi)]
        held &= ~(at_top & holds_right(fixed, y))
    at_pole = np.zeros(len(y), bool)
    for end in (stretch.lo, stretch.hi):
        if extent.may_meet(end) and np.count_nonzero(on_edge := held & (y == end)):
            logs = _at_probes(stretch, end, chart)
            held &= ~(on_edge & np.all(logs == -np.inf, axis=0) & bool(len(logs)))
            at_pole |= on_edge & np.any(logs == np.inf, axis=0)

    def term(table: Table) -> Term:
        if np.count_nonzero(at_pole[table.chosen]):
            raise InvalidDataError(
                f"The model's density is infinite, for some parameters at least, at {rows.listed(at_pole)}. "
                "If such values are exact, give the model an atom there; if they are rounded, use Between."
            )
        x = table.column(y, "y")
        return Term(table.by_row(stretch.log_density(x)), _limits(table, stretch.lo, x, stretch.hi))

    return Claim(1, held, term)


def _at_probes(stretch: Stretch, end: Value, chart: Chart) -> np.ndarray:
    """The log-density at a fixed end, along axis 0 for some parameters."""
    log = stretch.log_density(end)
    if not is_traced(log):
        return np.asarray(log)[None]
    sample = interior_points(chart, _EDGE_PROBES)
    logs = evaluate([log], sample.at)[0]
    if not np.isnan(logs).any():
        return logs
    # Only a piece with known numbers takes the limit where its formula gives NaN.
    return np.array([stretch.substituted(point).log_density(end) for point in sample.points(_EDGE_PROBES)])


def _of_run(run: Run, rows: Rows, slack: Any) -> Claim:
    if is_traced(*run.frame):
        raise UnsupportedError(
            "The model has a whole lattice of atoms that moves with the parameters. Give its shift or scale "
            "a short finite prior."
        )
    k, on = run.frame.nearest(rows.values, slack)
    held = _possible(on & (bounds(run.start)[0] <= k) & (k <= bounds(run.stop)[1]), run.weight.log)
    if not run.is_traced:
        held &= run.log_mass(k) > -np.inf

    def term(table: Table) -> Term:
        x = table.column(k, "k")
        return Term(table.by_row(run.law_density(x) + run.weight.log), _limits(table, run.start, x, run.stop))

    return Claim(0, held, term)


def _of_vector_law(piece: Piece, rows: Rows) -> Claim:
    y = rows.values
    held = piece.surface.holds(y) if isinstance(piece, Block) else np.True_
    if piece.dimension is None or is_traced(held) and piece.dimension:
        raise UnsupportedError(
            "This law of a vector has atoms or a surface that the data alone do not place. Model its entries "
            "as a batch, or fix the surface."
        )

    def log_at(x: Value) -> Value:
        if isinstance(piece, Block) and not is_traced(held):
            return piece.law.log_density(x, *piece.parameters) + piece.weight.log
        return piece.local(x)[1]

    def term(table: Table) -> Term:
        if piece.batch_shape:
            return Term(table.by_row(log_at(y)), [])
        entries = [table.column(column, "y") for column in y.reshape(len(y), -1).T]
        log = log_at(assembled(entries, y.shape[1:]))
        return Term(log if any(map(form_parts, walk(log))) else table.by_row(log), [])

    return Claim(piece.dimension, np.broadcast_to(True if is_traced(held) else held, len(y)), term)
