"""Cut the line at every atom and at every end of a density, and weigh what lies on each side of a point."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from measurekit.analysis.kernel import same, surely
from measurekit.errors import UndefinedError, UnsupportedError
from measurekit.expr import Program, Value, implicit, is_traced, variables_of
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.cumulative import total
from measurekit.pieces.density import add_logs
from measurekit.pieces.formula import Formula
from measurekit.pieces.piece import Piece, Pieces
from measurekit.pieces.quantiles import bulk_of_run, span
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import Weight
from measurekit.sets import Window

_MOST_SEGMENTS = 2000
_SHORT_RUN = 64


class Split(NamedTuple):
    """The log masses strictly below and above a point, and the log mass or log-density at it."""

    below: Value
    at: Value
    above: Value


def log_sum(*logs: Value) -> Value:
    return functools.reduce(add_logs, logs, -np.inf)


def log_product(a: Value, b: Value) -> Value:
    """A zero factor wins over a pole."""
    if any(not is_traced(each) and not np.ndim(each) and each == -np.inf for each in (a, b)):
        return -np.inf
    return a + b if is_traced(a, b) else np.where((a == -np.inf) | (b == -np.inf), -np.inf, a + b)[()]


def require_ordered(pieces: Pieces) -> None:
    for piece in pieces:
        piece.between(Window())  # refuses vectors and labels
    log = total(pieces).log
    if not is_traced(log) and np.any(log == np.inf):
        raise UndefinedError("An extreme needs measures of finite mass. Restrict them to a bounded set.")


def log_beyond(pieces: Pieces, x: Value, upper: bool, closed: bool, slack: Value = 0.0) -> Value:
    """The log mass on one side of `x`. Atoms within `slack` of it count as lying at it."""
    logs = []
    for piece in pieces:
        is_exact = isinstance(piece, Stretch) or not is_traced(slack) and not np.any(slack)
        end = x if is_exact else x - slack if upper == closed else x + slack
        window = Window(end, np.inf, closed, False) if upper else Window(-np.inf, end, False, closed)
        logs.append(piece.between(window).log)
    return log_sum(*logs)


def atoms_times(piece: Piece, log_factor: Callable[[Value, Value], Value], rank: int) -> list[Piece]:
    """Atoms or a lattice, reweighted by `log_factor(point, slack)`, whose batch has up to `rank` axes."""
    if isinstance(piece, Run):
        if piece.count <= _SHORT_RUN:
            return [part for atoms in piece.listed() for part in atoms_times(atoms, log_factor, rank)]
        u = piece.variable()
        log = log_factor(piece.point(u), 0.0)
        if variables_of(log) == {u} and not np.shape(log):
            # Kept whole: its steps are no business of the sum's, which visits every point.
            log = implicit("share", Program([log], [u]).first, u)
        law, parameters = Formula.of(piece.law.log_density(u, *piece.parameters) + log, u)
        ends = piece.start, piece.stop
        return [replace(piece, law=law, parameters=parameters, ends=ends, cut=(False, False))]
    assert isinstance(piece, Atoms)
    # Atoms go first, so that they meet no batch axis.
    points, errors = (
        np.moveaxis(part[(None,) * max(rank + 1 - np.ndim(part), 0)], -1, 0)
        for part in (piece.points, piece.errors)
    )
    logs = log_factor(points, errors)
    factor = Weight(1.0, np.moveaxis(logs, 0, -1) if np.ndim(logs) else logs)
    return Atoms.of(piece.points, piece.weight * factor, piece.errors)


def segments(pieces: Pieces) -> list[tuple[Value, Value]]:
    """Intervals in order that cover the densities, with no atom and no end of a density inside."""
    stretches = [piece for piece in pieces if isinstance(piece, Stretch)]
    if not stretches:
        return []
    cuts = [end for each in stretches for end in (each.lo, each.hi)]
    for piece in pieces:
        if not isinstance(piece, Stretch):
            cuts += _places(piece, stretches)
    if len(cuts) > _MOST_SEGMENTS:
        raise UnsupportedError(
            f"More than {_MOST_SEGMENTS:,} atoms lie among the densities. Restrict the measures to a "
            "shorter range."
        )
    return [(lo, hi) for lo, hi in itertools.pairwise(_in_order(cuts)) if not same(lo, hi)]


def _places(piece: Piece, stretches: list[Stretch]) -> list[Value]:
    """Of the atoms that may lie inside a density."""
    lo, hi = (-np.inf, np.inf) if any(each.is_traced for each in stretches) else span(stretches)
    lo, hi = np.min(lo), np.max(hi)
    parts = [piece]
    if isinstance(piece, Run):
        run = piece.narrowed(*piece.frame.indices(lo, hi, False, False))
        if not np.any(run.is_occupied):
            return []
        if run.count > _SHORT_RUN and run.is_traced:
            raise UnsupportedError(
                "In a model, an extreme cannot mix a density with a long lattice. Restrict the lattice."
            )
        parts = run.listed() if run.count <= _SHORT_RUN else bulk_of_run(run)
    places = [each.points[..., i][()] for each in parts if isinstance(each, Atoms) for i in range(each.count)]
    return [x for x in places if is_traced(x) or np.any((lo < x) & (x < hi))]


def _in_order(cuts: list[Value]) -> list[Value]:
    if not is_traced(*cuts):
        rows = np.sort(np.broadcast_arrays(*cuts), axis=0)
        return [row if np.any(row != row.flat[0]) else float(row.flat[0]) for row in rows]
    distinct = [cut for place, cut in enumerate(cuts) if not any(same(cut, each) for each in cuts[:place])]
    ordered: list[Value] = []
    for cut in distinct:
        for place, other in enumerate(ordered):
            if surely(cut <= other):
                ordered[place], cut = cut, other
            elif not surely(other <= cut):
                ordered[place], cut = np.minimum(cut, other), np.maximum(cut, other)
        ordered.append(cut)
    return ordered


def densities_within(pieces: Pieces, lo: Value, hi: Value) -> list[Stretch]:
    return [
        piece.within(lo, hi)
        for piece in pieces
        if isinstance(piece, Stretch) and not surely((piece.hi <= lo) | (hi <= piece.lo) | (hi <= lo))
    ]


def around(pieces: Pieces, lo: Value, hi: Value) -> tuple[Value, Value]:
    """The log masses on the two sides of a segment."""
    return (
        -np.inf if same(lo, -np.inf) else log_beyond(pieces, lo, upper=False, closed=True),
        -np.inf if same(hi, np.inf) else log_beyond(pieces, hi, upper=True, closed=True),
    )
