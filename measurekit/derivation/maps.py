"""A numeric pushforward on the line: the branches of the map, and what became of the mass."""

from typing import Any

import numpy as np

from measurekit.analysis.asymptotics import limit
from measurekit.analysis.branches import Monotone, monotone_pieces
from measurekit.analysis.floats import inner_points
from measurekit.analysis.solve import invert
from measurekit.derivation.formulas import (
    exponential,
    formula,
    free_letter,
    interval,
    inverse_line,
    number,
    spelt,
    symbol,
    tidied,
)
from measurekit.derivation.pieces import has_formula
from measurekit.derivation.steps import MOST_LISTED, Line, Step, and_more, joined
from measurekit.derivation.typesetting import EQUALS, GAP
from measurekit.errors import UnsupportedError
from measurekit.expr import Value, Variable, derivative, expand_stable, is_traced, substitute
from measurekit.maps.wrapping import period_of
from measurekit.measures.measure import Measure
from measurekit.pieces.stretch import Stretch


def _branch(cell: Monotone, x: Variable, image: str, stretches: list[Stretch]) -> Step:
    y = Variable(image)
    names = {x: symbol(x.name, cell.lo), y: symbol(image)}
    where = interval(names[x], number(cell.lo), number(cell.hi))
    lead = [
        *(["Where ", *where] if where else ["Everywhere"]),
        ", ",
        names[y],
        EQUALS,
        spelt(cell.value, names),
    ]
    if cell.direction == 0:
        return Step([*lead, " is flat, so the mass there becomes an atom."])
    verb = " rises" if cell.direction == 1 else " falls"
    inverse = _inverse(cell, x, y)
    if inverse is None or (shown := formula(inverse, names)) is None:
        return Step(
            [*lead, f"{verb}. Its inverse has no short formula. Divide the density by the slope there."]
        )
    slope = derivative(expand_stable(inverse), y)
    jacobian = None if slope is None else formula(slope * (cell.direction or 1), names)
    lines = [inverse_line(names[x], names[y], shown, None if jacobian is None else tidied(jacobian))]
    if jacobian is not None and len(stretches) == 1 and has_formula(stretches[0]):
        own = Variable(x.name, (), cell.lo, cell.hi)
        density = exponential([stretches[0].log_density(own)], {own: names[x]})
        if density is not None:
            moved = ["density", EQUALS, tidied(density.xreplace({names[x]: shown}) * jacobian)]
            lines.append(joined(filter(None, [moved, _image(cell, x, names[y])]), GAP))
    return Step([*lead, f"{verb}. Invert it, and multiply the density by the Jacobian."], lines)


def _image(cell: Monotone, x: Variable, y: Any) -> Line:
    """The range on which a branch's density holds."""
    ends = [limit(cell.value, x, end, side) for end, side in ((cell.lo, 1), (cell.hi, -1))]
    known = sorted(each for each in ends if each is not None and not np.isnan(each))
    return interval(y, number(known[0]), number(known[1])) if len(known) == 2 else []


def _inverse(cell: Monotone, x: Variable, y: Variable) -> Value | None:
    """The formula must know which side of a turning point the branch is on, so it is tried at a point."""
    own = Variable(x.name, (), cell.lo, cell.hi)
    inverse = invert(substitute(cell.value, {x: own}), own, y)
    if inverse is None:
        return None
    at = inner_points(np.array([cell.lo]), np.array([cell.hi]))[0, 0]
    back = substitute(inverse, {y: substitute(cell.value, {x: at})})
    return inverse if np.isclose(back, at, rtol=1e-6) else None


def _branches(source: Measure, x: Variable, value: Value, image: str) -> list[Step]:
    stretches = [each for each in source.pieces if isinstance(each, Stretch)]
    if not stretches or not is_traced(value):
        return []
    lo, hi = min(float(each.lo) for each in stretches), max(float(each.hi) for each in stretches)
    if (period := period_of(value, x)) and hi - lo > MOST_LISTED * period:
        return [Step(["The map has the period ", number(period), ", so the periods' densities are added."])]
    try:
        cells = [each for each in monotone_pieces(value, x, lo, hi) if each.direction is not None]
    except UnsupportedError:  # as for the endless steps of a floor, which are summed as a lattice
        return []
    steps = [_branch(each, x, image, stretches) for each in cells[:MOST_LISTED]] + and_more(
        len(cells), "piece"
    )
    if sum(bool(each.direction) for each in cells) > 1:
        steps.append(Step(["Add the densities of the branches where they overlap."]))
    return steps


def map_steps(source: Any, x: Variable, value: Value) -> list[Step]:
    image = free_letter("y", [x.name])
    names = {x: symbol(x.name)}
    steps = [Step(["Push it through the map."], [[symbol(image), EQUALS, spelt(value, names)]])]
    if isinstance(source, Measure):
        steps += _branches(source, x, value, image)
        if any(each.dimension == 0 for each in source.pieces):
            steps.append(Step(["Its atoms move with their masses, and get no Jacobian."]))
    return steps
