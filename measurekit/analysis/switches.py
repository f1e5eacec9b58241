"""The primitives that switch from one smooth expression to another, and where they do."""

import math
from typing import Any

import numpy as np

from measurekit.analysis import floats
from measurekit.analysis.ranges import Enclosure
from measurekit.analysis.roots import MOST_ROOTS, Solver, VanishesError
from measurekit.analysis.search import ROUNDING
from measurekit.analysis.signs import breaks, refuse_jumps, sign_chart, with_ends
from measurekit.errors import UnsupportedError
from measurekit.expr import (
    Expr,
    Program,
    Value,
    Variable,
    expand_stable,
    lower,
    rewrite,
    spans,
    structure,
    walk,
)
from measurekit.expr import primitives as p

_BY_SIGN = (p.ABS, p.SIGN, p.MAXIMUM, p.MINIMUM, p.LESS, p.LESS_EQUAL, p.EQUAL)
_STEP_OFFSETS = {p.FLOOR: 0.0, p.RINT: 0.5, structure.TAKE: 0.0}
_MOST_BOXES = 512


def is_switch(at: Expr) -> bool:
    return at.op in _BY_SIGN or is_stairs(at)


def is_stairs(at: Expr) -> bool:
    return at.op in _STEP_OFFSETS and bool(at.args[-1].variables)


def uncovered(value: Value) -> Value:
    """`value` with the stable forms that hide a switch spelt as in the textbook. The others stay."""

    def rule(old: Expr, args: list[Value]) -> Value:
        if old.op.textbook is None:
            return None
        spelling = expand_stable(old.op.textbook(*[Variable("argument") for _ in args]))
        return uncovered(old.op.textbook(*args)) if any(map(is_switch, walk(spelling))) else None

    return rewrite(value, rule)


def trigger(at: Expr) -> Value:
    """The value on whose sign, or for stairs on whose whole part, the switch depends."""
    if is_stairs(at) or len(at.args) == 1:
        return at.args[-1]
    return lower(at.args[0]) - lower(at.args[1])


def step_levels(at: Expr, variable: Variable, lo: float, hi: float) -> np.ndarray:
    """The values of the trigger at which stairs step, over [lo, hi]."""
    span = Enclosure(trigger(at))({variable: (lo, hi)})
    least, most = np.min(span.lo), np.max(span.hi)
    if at.op is structure.TAKE:
        least, most = max(least, 1), min(most, at.args[0].size - 1)
    if not most - least <= MOST_ROOTS:
        raise UnsupportedError(f"{at} may take more than {MOST_ROOTS:,} steps. Restrict the range.")
    return np.arange(math.floor(least) - 1, math.ceil(most) + 1) + _STEP_OFFSETS[at.op]


def form(at: Expr, state: float) -> Value:
    """What the switch equals, given its trigger's sign or, for stairs, its trigger's value."""
    op, args = at.op, [lower(arg) for arg in at.args]
    if op.boolean:
        return op.function(state, 0.0)
    if math.isnan(state):
        return math.nan
    if op is structure.TAKE:
        return args[0][int(np.clip(state, 0, len(args[0]) - 1))]
    if op is p.ABS:
        return -args[0] if state < 0 else args[0] if state > 0 else 0.0
    if op in (p.MAXIMUM, p.MINIMUM):
        return args[0] if (state > 0) == (op is p.MAXIMUM) else args[1]
    return op.function(state) + 0.0


def chart(at: Expr, variable: Variable, lo: float, hi: float) -> tuple[np.ndarray, ...]:
    """The knots from lo to hi at which a scalar switch may switch, its state between them, and its ties."""
    value = trigger(at)
    if not is_stairs(at):
        return sign_chart(value, variable, lo, hi)
    refuse_jumps(value, variable)
    try:
        steps = Solver(variable, lo, hi).solve(value, step_levels(at, variable, lo, hi))
    except VanishesError:
        steps = np.empty(0)
    knots = with_ends(np.concatenate([steps, breaks(value, variable, lo, hi)]), lo, hi)
    return knots, Program([value], [variable]).first(floats.inner_points(knots[:-1], knots[1:])[0]), steps


def state_at(at: Expr, variable: Variable, point: float, is_tie: bool) -> float:
    """The state at one point. The float nearest a tie counts as the tie."""
    if is_tie and not is_stairs(at):
        return 0.0
    value = trigger(at)
    points = np.array([np.nextafter(point, -math.inf), point, np.nextafter(point, math.inf)])
    before, here, after = np.broadcast_to(Program([value], [variable]).first(points), 3)
    offset = _STEP_OFFSETS.get(at.op, 0.0)
    level = np.rint(here - offset) + offset if is_stairs(at) else 0.0
    if is_tie:
        return float(level)
    if not np.isfinite(here):
        return float(here if is_stairs(at) else np.sign(here))
    span = Enclosure(value - level, ROUNDING).at(variable, point)
    if span.sign == 0 or abs(here - level) < min(abs(here - before), abs(after - here)) / 2 < math.inf:
        return float(level)
    return float(here if is_stairs(at) else span.sign)


def settled_stretches(at: Expr, variable: Variable, lo: float, hi: float) -> list[tuple[float, float, Any]]:
    """Stretches that cover (lo, hi), with the comparison's truth where ranges alone show it, else None.

    This confines the steps of stairs that matter, on a range that holds too many.
    """
    enclosure = Enclosure(at, 0.0)
    starts, ends = floats.first_boxes(lo, hi)
    true_starts, true_ends = [], []
    for _ in range(12):
        span = enclosure({variable: (starts, ends)})
        is_true, is_open = span.lo > 0, span.flaw != spans.CONTINUOUS
        true_starts.append(starts[is_true])
        true_ends.append(ends[is_true])
        starts, ends = starts[is_open], ends[is_open]
        if not 0 < starts.size <= _MOST_BOXES // 16:
            break
        starts, ends = floats.split(starts, ends, 16)
    marked: list[tuple[float, float, Any]] = [(a, b, None) for a, b in floats.merged(starts, ends)]
    marked += [(a, b, True) for a, b in floats.merged(np.hstack(true_starts), np.hstack(true_ends))]
    stretches, reached = [], lo
    for start, end, truth in sorted(marked, key=lambda each: each[0]):
        start, end = (math.inf * x if abs(x) == floats.LARGEST else x for x in (start, end))
        stretches += [(reached, start, False), (start, end, truth)]
        reached = end
    return [each for each in [*stretches, (reached, hi, False)] if each[0] < each[1]]
