"""The law of some of a chart's outputs, in the simplest pieces that hold it."""

from typing import Any

import numpy as np

from measurekit.charts.chart import Chart
from measurekit.charts.charted import POINT, Charted
from measurekit.charts.elimination import reduced
from measurekit.charts.evaluation import is_label
from measurekit.charts.marginals import marginal, parts_with, with_mass
from measurekit.charts.solution import mass
from measurekit.charts.vectors import Block, Product, Structured
from measurekit.expr import Value, elements, is_traced, shape_of
from measurekit.pieces import law as laws
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.piece import Piece, Pieces
from measurekit.pieces.weight import ONE
from measurekit.sets.point_lists import label_array


def law_of(chart: Chart, value: Value) -> list[Piece]:
    """The pieces of the law of a label, a number or an array."""
    if is_label(value):
        return Atoms.of(label_array([value]), mass(chart))
    if not shape_of(value):
        return marginal(chart, value)
    if not is_traced(value):
        return Atoms.single(value, mass(chart), np.ndim(value))
    whole = _whole_block(chart, value)
    return with_mass([whole], mass(chart)) if whole else [Charted(ONE, chart.with_outputs({POINT: value}))]


def _whole_block(chart: Chart, value: Value) -> Piece | None:
    parts = parts_with(chart, chart.own(value))
    if len(parts) != 1 or len(parts[0].variables) != len(chart.own(value)):
        return None
    for conditional in reduced(parts[0]).conditionals:
        entries = elements(conditional.point), elements(value)
        if shape_of(conditional.point) == shape_of(value) and all(
            a is b for a, b in zip(*entries, strict=True)
        ):
            return conditional.law if conditional.law.is_plain else None
    return None


def entries_at(pieces: Pieces, key: Any) -> list[Piece]:
    """The law of `x[key]`, for the plain law of an array x."""
    found: list[Piece] = []
    for piece in pieces:
        places = np.arange(np.prod(piece.event_shape, dtype=int)).reshape(piece.event_shape)[key]
        if isinstance(piece, Atoms):
            points, errors = (
                part.reshape(piece.count, -1)[:, places] for part in (piece.points, piece.errors)
            )
            found += Atoms.of(points, piece.weight, errors, places.ndim)
        elif isinstance(piece, Product) and piece.shape == piece.event_shape and not places.ndim:
            found += with_mass(list(piece.member_at(np.unravel_index(places, piece.shape))), piece.total)
        elif (
            isinstance(piece, Block)
            and (exact := laws.formula(piece.law, "marginal"))
            and (law := exact(places, *piece.parameters)) is not None
        ):
            found += [each.weighted(piece.weight) for each in law.pieces]
        else:
            for each in piece.charted if isinstance(piece, Structured) else [piece]:
                assert isinstance(each, Charted)
                found += [
                    part.weighted(each.weight) for part in law_of(each.chart, each.chart.outputs[POINT][key])
                ]
    return found
