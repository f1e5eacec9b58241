"""Averages and entropies of plain pieces of named laws, whose known mass spares the search for it."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from measurekit.analysis.growth import growth
from measurekit.analysis.landmarks import rough_places
from measurekit.analysis.plainness import is_line, is_mild
from measurekit.analysis.tails import converges
from measurekit.engines.line import LineDensity
from measurekit.expr import Expr, Program, Value, lift
from measurekit.expr import primitives as p
from measurekit.numerics.quadrature.known_mass import KnownMass
from measurekit.pieces import law as laws
from measurekit.pieces.piece import Piece, Pieces

if TYPE_CHECKING:
    from measurekit.pieces.line import Line


def _is_named(piece: Piece) -> bool:
    """A law with all these formulas is taken to have no faint peak far from its bulk."""
    law = getattr(piece, "law", None)
    return all(laws.formula(law, name) for name in ("logcdf", "mean", "var", "mode"))


def _in_own_coordinate(line: Line) -> KnownMass:
    law, parameters = line.law, line.parameters
    return KnownMass(
        lambda u: law.log_density(u, *parameters),
        float(line.unweighted_total().log),
        float(line.start),
        float(line.stop),
        float(law.exact_mean(*parameters)),
        float(np.sqrt(law.exact_var(*parameters))),
        line.discrete,
    )


def average(line: Line, value: Value) -> float | None:
    """Of an expression of the variable of the line's engine, if it is smooth and the rule is sure."""
    if not _is_named(line):
        return None
    if value is line.engine.formula.value:
        known = _in_own_coordinate(line)
        found = known.average(lambda _, logs: logs - known.log_mass)
        return None if found is None else found + known.log_mass
    return broad_average(line, value) if _is_smooth(lift(value), line.engine) else None


def broad_average(line: Line, value: Value) -> float | None:
    """`average`, for an expression that is known to have no narrow feature and no hidden divergence."""
    if not _is_named(line):
        return None
    program = Program([value], [line.engine.variable])
    return _in_own_coordinate(line).average(lambda x, _: program.first(x))


def _is_smooth(value: Expr, engine: LineDensity) -> bool:
    """Whether it has no narrow feature, and no divergence that would not show at the rule's far nodes."""
    u, log_density = engine.variable, engine.formula.value
    if growth(value, u, u.lo >= 0) is not None:
        return True
    if value.op is p.EXP and is_line(value.args[0]):
        ends = [(end, side) for end, side in ((u.lo, 1), (u.hi, -1)) if math.isinf(end)]
        return all(converges(log_density + value.args[0], u, *end) for end in ends)
    if not is_mild(value, lift(log_density)):
        return False
    places = rough_places(value, u, u.lo, u.hi)
    return not places.size or not (engine.discrete or places.any() or u.lo < 0 < u.hi)


def mixture_entropy(pieces: Pieces) -> float | None:
    """The integral of -f log f, for densities on one interval, if the rule is sure."""
    lines = cast("list[Any]", pieces)
    if not all(map(_is_named, pieces)):
        return None
    if any(
        each.discrete or each.is_bent or (each.lo, each.hi) != (lines[0].lo, lines[0].hi) for each in lines
    ):
        return None
    masses, parts = np.array([each.total.value for each in lines]), list(map(_in_own_coordinate, lines))
    means = np.array([each.point(part.centre) for each, part in zip(lines, parts, strict=True)])
    spreads = np.array([each.frame.step * part.spread for each, part in zip(lines, parts, strict=True)])
    centre = np.average(means, weights=masses)
    found = KnownMass(
        lambda x: functools.reduce(np.logaddexp, [each.log_density(x) for each in lines]),
        float(np.log(masses.sum())),
        float(lines[0].lo),
        float(lines[0].hi),
        float(centre),
        float(np.sqrt(np.average(spreads**2 + (means - centre) ** 2, weights=masses))),
        False,
    ).average(lambda _, logs: -logs)
    return found and float(masses.sum() * found)
