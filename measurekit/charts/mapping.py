"""The image of a measure of several variables under a user's function, or in several dimensions."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from measurekit.charts.calling import called
from measurekit.charts.chart import Chart
from measurekit.charts.charted import POINT, Charted
from measurekit.charts.definedness import require_defined
from measurekit.charts.evaluation import is_label
from measurekit.charts.event_masses import mass_where
from measurekit.charts.projection import law_of
from measurekit.charts.solution import evaluate, mass
from measurekit.charts.vectors import Block, charts_of
from measurekit.errors import NotConvergedError, UntraceableError
from measurekit.expr import Value, Variable, as_value, call_traced, is_traced, shape_of
from measurekit.expr import primitives as p
from measurekit.expr.dispatch import is_boolean
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.piece import Piece, Pieces, Shape
from measurekit.pieces.user_function import UserFunction
from measurekit.pieces.weight import ONE, Weight, total_of


class Image(NamedTuple):
    """The pieces of an image, and the shape of its points or, if they have names, of each name."""

    pieces: list[Piece]
    shape: Shape | dict[str, Shape]


def mapped(pieces: Pieces, function: UserFunction) -> Image:
    """For one measure. The function gives a number, a label, an array, a sequence or a dict."""
    found: list[Piece] = []
    shapes: list[Any] = []
    for piece in (part for each in pieces for part in (_listed(each))):
        if (moved := _moved_atoms(piece, function)) is not None:
            found += moved.pieces
            shapes.append(moved.shape)
            continue
        for chart, result in results_on(piece, function):
            named = isinstance(result, dict)
            if named and shapes and isinstance(shapes[0], dict) and shapes[0].keys() == result.keys():
                # The order of the names fixes the coordinates on a flat surface.
                result = {name: result[name] for name in shapes[0]}
            for value in result.values() if named else [result]:
                require_defined(chart, value)
            parts = [Charted(ONE, chart.with_outputs(result), True)] if named else law_of(chart, result)
            found += [each.weighted(_weight_of(piece)) for each in parts]
            shapes.append({name: _shape(each) for name, each in result.items()} if named else _shape(result))
    if (other := next((each for each in shapes if each != shapes[0]), None)) is not None:
        raise TypeError(f"The function must always give one shape, but gives {shapes[0]} and {other}.")
    return Image(found, shapes[0] if shapes else ())


def _listed(piece: Piece) -> list[Piece]:
    return piece.simpler if isinstance(piece, Block) and piece.is_short else [piece]


def _shape(value: Value) -> Shape:
    return () if is_label(value) else shape_of(value)


def _moved_atoms(piece: Piece, function: UserFunction) -> Image | None:
    """All the atoms at once, where the function can be traced."""
    if not (isinstance(piece, Atoms) and piece.rank and piece.is_plain):
        return None
    x = Variable(function.argument, piece.event_shape)
    try:
        result = _read(call_traced(function.function, x))
    except UntraceableError:
        return None
    if not is_traced(result) or result.variables != {x}:
        return None
    points = 1.0 * evaluate([result], {x: piece.points})[0]
    if not np.all(np.isfinite(points[piece.weight.log > -np.inf])):
        return None
    errors = np.where(points == np.rint(points), 0.0, 2 * np.spacing(np.abs(points)))
    return Image(Atoms.of(points, piece.weight, errors, result.ndim), result.shape)


def _weight_of(piece: Piece) -> Weight:
    """What `results_on` leaves out, so that a chart keeps what is known about it."""
    return piece.weight if isinstance(piece, Charted) else ONE


def results_on(piece: Piece, function: UserFunction) -> Iterator[tuple[Chart, Any]]:
    """Charts that add up to the piece, each with the function's result there."""
    if isinstance(piece, Charted) and piece.is_named:
        names = function.names_among(list(piece.chart.outputs))

        def by_name(*values: Any) -> Any:
            return _read(call_traced(function.function, **dict(zip(names, values, strict=True))))

        yield from called(piece.chart, names, by_name)
        return
    charts = [piece.chart] if isinstance(piece, Charted) else charts_of([piece], function.argument)
    for chart in charts:
        yield from called(chart, [POINT], lambda x: _read(call_traced(function.function, x)))


def mass_of_event(pieces: Pieces, predicate: UserFunction) -> Weight:
    masses = []
    outcomes = [(_weight_of(piece), *each) for piece in pieces for each in results_on(piece, predicate)]
    for weight, chart, holds in outcomes:
        if isinstance(holds, dict | str) or shape_of(holds):
            raise TypeError("The predicate must give one truth value for each point. Use np.all or np.any.")
        if is_traced(holds):
            event = holds if is_boolean(holds) else holds.args[0] if holds.op is p.INDICATOR else holds != 0
            masses.append(_mass_within(chart, event) * weight)
        elif holds:
            masses.append(mass(chart) * weight)
    return total_of(masses)


def _mass_within(chart: Chart, event: Value) -> Weight:
    found = mass_where(chart, event)
    if not is_traced(found.log) and found.log == np.inf and mass(chart).log < np.inf:
        raise NotConvergedError(
            f"The integral over {event} could not be followed to the edge of the region. Write the event "
            "with simpler comparisons, or ask for the cdf of the quantity."
        )
    return found


def _read(result: Any) -> Any:
    if not isinstance(result, Mapping):
        return _read_value(result, "The function's result")
    if not result or not all(isinstance(name, str) for name in result):
        raise TypeError("A dict that the function returns needs one or more keys, all of them strings.")
    return {name: _read_value(value, name) for name, value in result.items()}


def _read_value(value: Any, name: str) -> Value:
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple) and value:
        entries = [_read_value(each, name) for each in value]
        if any(map(is_label, entries)) or len({shape_of(each) for each in entries}) > 1:
            raise TypeError(f"{name} mixes labels or shapes, so it is no array. Return a dict of its parts.")
        return np.stack(entries)
    value = as_value(value, name)
    return 1.0 * value if is_traced(value) and value.op.boolean else value
