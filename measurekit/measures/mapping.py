"""Choose the route by which a measure goes through a user's function."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from measurekit.charts import order
from measurekit.charts.vectors import Product
from measurekit.errors import UnsupportedError, UntraceableError
from measurekit.expr import Value, Variable, as_value, call_traced, is_traced, shape_of, show
from measurekit.expr import primitives as p
from measurekit.expr.labels import Chosen, choosing_labels
from measurekit.expr.node import topological
from measurekit.maps.bends import NeedsNumbersError
from measurekit.maps.image import image
from measurekit.measures.arguments import broadcast
from measurekit.measures.batches import stacked
from measurekit.measures.measure import Measure
from measurekit.measures.origins import noted
from measurekit.pieces.atoms import Atoms, consolidated
from measurekit.pieces.formula import Formula
from measurekit.pieces.levels import in_a_map
from measurekit.pieces.piece import Piece, Pieces
from measurekit.pieces.requirements import require
from measurekit.pieces.run import Run
from measurekit.pieces.user_function import MOST_BY_VALUE, UserFunction, by_value
from measurekit.sets.point_lists import read_points

_MOST_MEMBERS = 1000


def mapped(measure: Measure, function: UserFunction) -> Measure:
    spelt = measure._function_text(function)
    result = _by_any_route(measure, function, f"{measure._operand}.map({spelt})")
    return result if result._origin else noted(result, "map", [measure], spelt)


def _by_any_route(measure: Measure, function: UserFunction, text: str) -> Measure:
    try:
        return _mapped(measure, function, text)
    except UntraceableError:
        if (found := _to_labels(measure, function, text)) is None:
            raise
        return found


def _to_labels(measure: Measure, function: UserFunction, text: str) -> Measure | None:
    """Through the places of the labels, if the function chooses among some."""
    with choosing_labels() as labels:

        @functools.wraps(function.function)
        def place(*args: Any, **kwargs: Any) -> Value:
            result = function.function(*args, **kwargs)
            if not isinstance(result, Chosen) or shape_of(result.place):
                raise UntraceableError("The result is not one label.")
            return result.place

        try:
            places = _mapped(measure, UserFunction(place), text)
        except UntraceableError:
            return None
    return _by_value(places, UserFunction(lambda place: labels[place]), text)


def _mapped(measure: Measure, function: UserFunction, text: str) -> Measure:
    if measure._has_names:
        return measure._mapped_through_charts(function, text)
    if measure._labels:
        return _by_value(measure, function, text)
    if measure.event_shape or not order.is_on_line(measure.pieces):
        return measure._mapped_through_charts(function, text)
    x = Variable(function.argument)
    try:
        with in_a_map():
            result = call_traced(function.function, x)
    except UntraceableError:
        if not _is_few(measure):
            raise
        return _by_value(measure, function, text)
    if isinstance(result, str):
        return _by_value(measure, function, text, result)
    if isinstance(result, Mapping | list | tuple) or _is_vector(result := as_value(result, "f's result"), x):
        return measure._mapped_through_charts(function, text)
    return _on_line(measure, result, x, text)


def _is_vector(value: Value, x: Variable) -> bool:
    """An array reached through elementwise steps alone is a batch, and any other is one point."""
    if not is_traced(value):
        return False
    nodes = topological([value], lambda node: node.op.elementwise and bool(node.shape))
    return any(x in node.variables and node.shape and not node.op.elementwise for node in nodes)


def _on_line(measure: Measure, value: Value, x: Variable, text: str) -> Measure:
    shape = broadcast(measure.batch_shape, shape_of(value), what="the measure and the function's arrays")
    try:
        return noted(Measure(image(measure.pieces, value, x), text, shape), "map", [measure], x, value)
    except NeedsNumbersError:
        formula, parts = Formula.of(value, x)
        if measure._is_traced or is_traced(*parts):
            raise
        if np.prod(shape) > _MOST_MEMBERS:
            raise UnsupportedError(
                f"This map has another shape for each member, so the batch is limited to {_MOST_MEMBERS:,}. "
                "Split the batch."
            ) from None
    columns = [np.broadcast_to(part, shape).ravel() for part in parts]
    members: list[Pieces] = [
        consolidated(image(pieces, formula.at(x, *[column[place] for column in columns]), x))
        for place, pieces in enumerate(measure._members(shape))
    ]
    return stacked(members, shape, measure, text)


def _is_few(measure: Measure) -> bool:
    return all(isinstance(piece, Atoms | Run) and piece.count <= MOST_BY_VALUE for piece in measure.pieces)


def _by_value(measure: Measure, function: UserFunction, text: str, constant: str | None = None) -> Measure:
    """For labels, and for functions that cannot be traced."""
    if constant is not None:
        total = measure._total.each(lambda part: np.expand_dims(part, -1))
        return Measure(Atoms.of(read_points([constant]), total), text, measure.batch_shape)
    pieces: list[Piece] = []
    for atoms in (part for piece in measure.pieces for part in piece.listed()):
        assert isinstance(atoms, Atoms)
        if is_traced(atoms.points) or np.ndim(atoms.points) > 1:
            raise UntraceableError("This function cannot be traced, so it needs atoms at fixed places.")
        results = [call_traced(function.function, by_value(point)) for point in atoms.points]
        if any(isinstance(result, Mapping) for result in results):
            return measure._mapped_through_charts(function, text)
        points = read_points(results)
        pieces += Atoms.of(points, atoms.weight, rank=points.ndim - 1)
    return Measure(pieces, text, measure.batch_shape, pieces[0].event_shape if pieces else ())


def censored(measure: Measure, lower: Any, upper: Any) -> Measure:
    given = {
        name: as_value(end, name) for name, end in (("lower", lower), ("upper", upper)) if end is not None
    }
    lo, hi = given.get("lower", -np.inf), given.get("upper", np.inf)
    broadcast(shape_of(lo), shape_of(hi), what="lower and upper")
    for name, holds in (("lower", lambda end: end < np.inf), ("upper", lambda end: end > -np.inf)):
        if name in given and not is_traced(end := given[name]):
            require(holds(end), end, f"censor's {name} must be a number, or infinite outwards, but is {{}}.")
    if len(given) == 2:
        require(lo <= hi, lo, "censor's lower must not exceed upper, but is {}.")
    bounds = ", ".join(f"{name}={show(end)}" for name, end in given.items())
    text, x = f"{measure._operand}.censor({bounds})", Variable("x")
    if measure._labels or measure._has_names:
        raise TypeError("censor needs a measure on numbers or arrays.")
    clipped: Value = x.clip(lo, hi)
    if is_traced(lo, hi) and len(given) == 2:
        # Each bound is then an atom's place as it stands, and not the lesser of the two.
        clipped = p.WHERE(x <= lo, lo, p.WHERE(x >= hi, hi, x))
    if not measure.event_shape:
        return _on_line(measure, clipped, x, text)
    products = [
        each for each in measure.pieces if isinstance(each, Product) and order.is_on_line(each.members)
    ]
    if len(products) < len(measure.pieces):
        return measure._mapped_through_charts(UserFunction(lambda x: np.clip(x, lo, hi)), text)
    pieces = [replace(each, members=consolidated(image(each.members, clipped, x))) for each in products]
    return measure._like(pieces, text)
