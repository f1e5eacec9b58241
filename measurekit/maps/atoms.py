"""Move atoms forward through a function, with a bound on the rounding that they gather."""

from typing import Any

import numpy as np

from measurekit.errors import UndefinedError
from measurekit.expr import Value, is_traced, lift, shape_of, show
from measurekit.expr import primitives as p
from measurekit.expr.node import topological
from measurekit.maps.steps import Step
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.formula import Formula
from measurekit.pieces.piece import Piece
from measurekit.pieces.weight import Weight
from measurekit.sets.matching import EPSILON, LARGEST_WHOLE

_EXACT = (p.NEGATIVE, p.ABS, p.MAXIMUM, p.MINIMUM, p.WHERE)
_WHOLE = (p.FLOOR, p.RINT, p.SIGN, p.FLOOR_DIVIDE, p.INDICATOR)


def moved_atoms(atoms: Atoms, steps: list[Step]) -> list[Piece]:
    points, errors = atoms.points, atoms.errors
    for step in steps:
        points, errors = _forward(step, points, errors)
    if not is_traced(points):
        is_lost = ~np.isfinite(points)
        _require_defined(atoms, is_lost)
        points, errors = np.where(is_lost, 0.0, points), np.where(errors < np.inf, errors, 0.0)
    return Atoms.of(points, atoms.weight, errors)


def atom_at(place: Value, mass: Weight, steps: list[Step]) -> list[Piece]:
    """The image of what a flat piece, or one point of a lattice, has gathered."""
    if not is_traced(mass.log) and np.any(mass.log == np.inf):
        raise UndefinedError(
            f"The map takes an infinite mass to the one point {show(place)}, so the result is not σ-finite. "
            "Restrict the measure first."
        )
    place = np.expand_dims(1.0 * place, -1)
    weight = mass.each(lambda part: np.expand_dims(part, -1))
    return [] if mass.is_zero else moved_atoms(Atoms(weight, place, np.zeros(shape_of(place))), steps)


def _require_defined(atoms: Atoms, is_lost: np.ndarray) -> None:
    if np.any(is_lost := is_lost & ~atoms.weight._vanishes):
        place = np.broadcast_to(atoms.points, is_lost.shape)[is_lost][0]
        raise UndefinedError(
            f"The map is infinite or undefined at {show(place)}, where there is an atom. Leave it out with "
            "given or restrict, or give the map a value there with np.where."
        )


def _forward(step: Step, points: Value, errors: Value) -> tuple[Value, Value]:
    t, slots = step.variable, step.slots
    parameters = [np.expand_dims(step.filling[each], -1) for each in slots]
    if is_traced(points, *parameters):
        moved = Formula(t, slots, step.value).at(points, *parameters)
        return moved + np.zeros(shape_of(points)), 0.0
    done: dict[Any, tuple[Any, Any]] = {t: (points, np.maximum(errors, _decimal_error(points)))}
    done |= {slot: (value, _decimal_error(value)) for slot, value in zip(slots, parameters, strict=True)}
    root = lift(step.value)
    for node in topological([root], lambda node: node.op.elementwise):
        if not node.variables:
            done[node] = node.attr, _decimal_error(node.attr)
        elif node.args and node.op.elementwise:
            done[node] = _applied(node.op, *zip(*[done[arg] for arg in node.args], strict=True))
        elif node.args:
            value = Formula(t, slots, node).at(points, *parameters)
            done[node] = value, _decimal_error(value)
    moved, errors, _ = np.broadcast_arrays(*done[root], points)
    return 1.0 * moved, errors


def _decimal_error(value: Any) -> Any:
    """A number that is not whole is taken to be a rounded decimal."""
    value = 1.0 * value
    return np.where(
        (np.floor(value) == value) & (np.abs(value) <= LARGEST_WHOLE), 0.0, EPSILON * np.abs(value)
    )


def _applied(op: Any, values: tuple[Any, ...], errors: tuple[Any, ...]) -> tuple[Any, Any]:
    result = op.function(*values)
    if op.boolean or op in _WHOLE:
        return result, 0.0
    if op is p.WHERE:
        return result, np.where(values[0], errors[1], errors[2])
    if op in (p.MAXIMUM, p.MINIMUM):
        return result, np.where(result == values[0], errors[0], errors[1])
    bound = 0.0 if op in _EXACT else _decimal_error(result)
    for place, error in enumerate(errors):
        if np.any(error):
            changes = [
                np.abs(op.function(*values[:place], values[place] + side, *values[place + 1 :]) - result)
                for side in (-error, error)
            ]
            # The smaller change, since the other side may lie past a jump.
            change = np.fmin(*changes)
            bound = bound + np.where(change < np.inf, change, 0.0) + (error > 0) * np.spacing(np.abs(result))
    return result, bound
