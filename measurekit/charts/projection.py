"""The law of some of a chart's outputs, in the simplest pieces that hold it."""

import math
from typing import Any

import numpy as np

from measurekit.charts.chart import Chart
from measurekit.charts.charted import POINT, Charted
from measurekit.charts.choices import choice_law, chosen_mass
from measurekit.charts.counts import count_law
from measurekit.charts.evaluation import is_label
from measurekit.charts.independent_laws import independent_law
from measurekit.charts.marginals import exact_image, marginal
from measurekit.charts.over_region import over_region
from measurekit.charts.solution import mass
from measurekit.charts.variable_laws import with_mass
from measurekit.charts.vectors import Block, Product, Structured
from measurekit.errors import UndefinedError
from measurekit.expr import Value, is_traced, shape_of
from measurekit.expr.structure import places
from measurekit.pieces import law as laws
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.cumulative import total
from measurekit.pieces.piece import Piece, Pieces
from measurekit.pieces.weight import ONE, Weight
from measurekit.sets.point_lists import label_array


def law_of(chart: Chart, value: Value) -> list[Piece]:
    """The pieces of the law of a label, a number or an array."""
    if is_label(value):
        return Atoms.of(label_array([value]), mass(chart))
    if not shape_of(value) and (atoms := choice_law(chart, value)) is not None:
        return atoms
    if (named := count_law(chart, value)) is not None:
        return with_mass(named, mass(chart))
    if not shape_of(value):
        pieces = over_region(chart, value, marginal(chart, value))
        chosen = chosen_mass(chart, value) if pieces else None
        return pieces if chosen is None else with_mass(pieces, chosen)
    if not is_traced(value):
        return Atoms.single(value, mass(chart), np.ndim(value))
    whole = independent_law(chart, value)
    known = [whole] if whole else exact_image(chart, value)
    return with_mass(known, mass(chart)) if known else [Charted(ONE, chart.with_outputs({POINT: value}))]


def entries_at(pieces: Pieces, key: Any) -> list[Piece]:
    """The law of `x[key]`, for the plain law of an array x."""
    return [part for piece in pieces for part in _entries(piece, np.asarray(places(piece.event_shape)[key]))]


def _entries(piece: Piece, at: np.ndarray) -> list[Piece]:
    """The law of the entries at the flat places `at`."""
    if isinstance(piece, Atoms):
        points, errors = (part.reshape(piece.count, -1)[:, at] for part in (piece.points, piece.errors))
        return Atoms.of(points, piece.weight, errors, at.ndim)
    if isinstance(piece, Product) and (found := _of_members(piece, at)) is not None:
        return found
    if (
        isinstance(piece, Block)
        and (exact := laws.formula(piece.law, "marginal"))
        and (law := exact(at, *piece.parameters)) is not None
    ):
        return [each.weighted(piece.weight) for each in law.pieces]
    if isinstance(piece, Structured):
        return [part for each in piece.simpler for part in _entries(each, at)]
    assert isinstance(piece, Charted)
    value = np.ravel(piece.chart.outputs[POINT])[at]
    return [part.weighted(piece.weight) for part in law_of(piece.chart, value)]


def _of_members(piece: Product, at: np.ndarray) -> list[Piece] | None:
    """Where the entries lie within one member, or are whole members that do not repeat."""
    inner = piece.event_shape[len(piece.shape) :]
    owners, within = np.divmod(at, math.prod(inner))
    chosen = np.unique(owners)
    if chosen.size == 1 and (inner or not at.ndim):
        member = piece.member_at(np.unravel_index(chosen[0], piece.shape))
        is_whole = np.array_equal(within, places(inner))
        found = list(member) if is_whole else [part for each in member for part in _entries(each, within)]
    else:
        shape = at.shape[: at.ndim - len(inner)]
        if not shape or shape + inner != at.shape or chosen.size != math.prod(shape) or not at.size:
            return None
        first = owners.reshape(*shape, -1)[..., 0]
        if not np.array_equal(at, places(piece.event_shape).reshape(-1, *inner)[first]):
            return None
        index = np.unravel_index(first, piece.shape)
        found = [Product(ONE, tuple(each.at(piece.shape, index) for each in piece.members), shape)]
    each = total(piece.members)
    dropped = np.delete(np.broadcast_to(each.log, piece.shape), chosen)
    if np.any(dropped == np.inf):
        raise UndefinedError(
            "The other entries have infinite mass, so this marginal is not σ-finite. Restrict them first."
        )
    weight = piece.weight * Weight(1.0, float(dropped.sum()), each.error * dropped.size)
    return [part.weighted(weight) for part in found]
