"""Cut a range into stretches on which an expression is smooth, monotone, or true."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from measurekit.analysis import switches
from measurekit.analysis.floats import inner_points
from measurekit.analysis.ranges import Enclosure
from measurekit.analysis.roots import MOST_ROOTS
from measurekit.analysis.search import ROUNDING
from measurekit.analysis.signs import breaks, cell_signs, refuse_jumps, sign_chart, with_ends
from measurekit.errors import UnsupportedError
from measurekit.expr import (
    Expr,
    Program,
    Value,
    Variable,
    derivative,
    elements,
    expand_stable,
    lower,
    rewrite,
    spans,
    walk,
)
from measurekit.expr.rewrite import rebuild

_LARGEST_OPENED_ARRAY = 32


class Branch(NamedTuple):
    """On the open stretch (lo, hi) the expression equals `value`."""

    lo: float
    hi: float
    value: Value


class Monotone(NamedTuple):
    """A branch that rises (1), falls (-1), is flat (0) or is undefined (None)."""

    lo: float
    hi: float
    value: Value
    direction: int | None


def branches(value: Value, variable: Variable, lo: float, hi: float) -> list[Branch]:
    """The stretches between the switches of `value`, in order. Those that cannot be located stay inside."""
    found: list[Branch] = []
    for cell in _Cutter(variable).cells(switches.uncovered(value), lo, hi):
        if found and _same(found[-1].value, cell.value):
            found[-1] = found[-1]._replace(hi=cell.hi)
        else:
            found.append(cell)
    return found


def _same(a: Value, b: Value) -> bool:
    return a is b if isinstance(a, Expr) or isinstance(b, Expr) else np.array_equal(a, b, equal_nan=True)


def _replaced(value: Value, forms: dict[Expr, Value]) -> Value:
    oldest = min(at.serial for at in forms)
    return rewrite(value, lambda at, args: forms.get(at), lambda at: at.serial >= oldest)


def _opened(value: Value) -> Value:
    """A scalar with its short arrays spelt out, so that their switches can be told apart."""
    has_arrays = any(at.shape and switches.is_switch(at) for at in walk(value))
    return elements(value, _LARGEST_OPENED_ARRAY)[0] if has_arrays else value


class _Cutter:
    """Resolves switches from the inside out, and remembers the ties and failures it meets."""

    def __init__(self, variable: Variable) -> None:
        self.variable = variable
        self.ties: dict[Expr, set[float]] = {}
        self.failure: UnsupportedError | None = None

    def cells(self, value: Value, lo: float, hi: float) -> list[Branch]:
        done: list[Branch] = []
        pending = [(Branch(float(lo), float(hi), lower(value)), True)] if lo < hi else []
        while pending:
            cell, may_confine = pending.pop()
            parts = self._cut(cell)
            if parts is None and may_confine:
                parts, may_confine = self._confined(cell), False
            if parts is None:
                done.append(cell)
            elif len(done) + len(pending) + len(parts) > 2 * MOST_ROOTS:
                self.failure = UnsupportedError(f"{value} has too many branches. Restrict the range.")
                done.append(cell)
            else:
                pending += [(part, may_confine) for part in reversed(parts)]
        return done

    def _is_switch(self, at: Value) -> bool:
        is_own = isinstance(at, Expr) and not at.shape and at.variables == {self.variable}
        return is_own and switches.is_switch(at)

    def _innermost(self, value: Value) -> list[Expr]:
        found, covering = [], set()
        for at in walk(value):
            if any(arg in covering for arg in at.args):
                covering.add(at)
            elif self._is_switch(at):
                covering.add(at)
                found.append(at)
        return found

    def _cut(self, cell: Branch) -> list[Branch] | None:
        innermost = self._innermost(cell.value)
        # Stairs go last, since the other switches may narrow their range or drop them.
        charts = self._charts([at for at in innermost if not switches.is_stairs(at)], cell)
        charts = charts or self._charts([at for at in innermost if switches.is_stairs(at)], cell)
        if not charts:
            return None
        parts = []
        for lo, hi in pairwise(np.unique(np.concatenate([knots for knots, _ in charts.values()])).tolist()):
            forms = {
                at: switches.form(at, states[np.searchsorted(knots, lo, side="right") - 1])
                for at, (knots, states) in charts.items()
            }
            parts.append(Branch(lo, hi, _replaced(cell.value, forms)))
        return parts

    def _charts(self, candidates: list[Expr], cell: Branch) -> dict[Expr, tuple[np.ndarray, np.ndarray]]:
        charts = {}
        for at in candidates:
            try:
                knots, states, ties = switches.chart(at, self.variable, cell.lo, cell.hi)
            except UnsupportedError as error:
                self.failure = error
            else:
                charts[at] = knots, states
                self.ties.setdefault(at, set()).update(ties.tolist())
        return charts

    def _confined(self, cell: Branch) -> list[Branch] | None:
        parts = [cell]
        for at in walk(cell.value):
            if at.op.boolean and self._is_switch(at) and any(map(switches.is_stairs, walk(at))):
                parts = [
                    Branch(lo, hi, part.value if truth is None else _replaced(part.value, {at: truth}))
                    for part in parts
                    for lo, hi, truth in switches.settled_stretches(at, self.variable, part.lo, part.hi)
                ]
        return None if len(parts) == 1 and parts[0].value is cell.value else parts

    def value_at(self, value: Value, point: float) -> Value:
        def rule(old: Expr, args: list[Value]) -> Value:
            at = rebuild(old, args)
            if not self._is_switch(at):
                return at
            is_tie = point in self.ties.get(at, ())
            return switches.form(at, switches.state_at(at, self.variable, point, is_tie))

        value = rewrite(value, rule)
        return Program([value], [self.variable]).first(point) if isinstance(value, Expr) else value


def where_true(
    condition: Value, variable: Variable, lo: float, hi: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The set in [lo, hi] where a condition holds: `cuts`, whether it holds `at` each, and `between` them.

    `between` covers the whole line, so it has one entry more. No cut is redundant.
    """
    condition = _opened(switches.uncovered(np.all(condition)))
    cutter = _Cutter(variable)
    cells = cutter.cells(condition, lo, hi)
    if any(isinstance(cell.value, Expr) for cell in cells):
        raise cutter.failure or UnsupportedError(
            f"Where {condition} holds cannot be found. Write it with comparisons of single numbers that "
            f"depend on {variable.name} alone."
        )
    knots = np.array([lo] * (lo <= hi) + [cell.hi for cell in cells], dtype=float)
    between = np.array([False] + [bool(cell.value) for cell in cells] + [False] * (lo <= hi))
    is_finite = np.isfinite(knots)
    between = between[int(lo == -math.inf) : between.size - int(hi == math.inf)]
    cuts = knots[is_finite] + 0.0
    at = np.array([bool(cutter.value_at(condition, cut)) for cut in cuts.tolist()], dtype=bool)
    matters = (at != between[:-1]) | (at != between[1:])
    return cuts[matters], at[matters], between[np.r_[True, matters]]


def monotone_pieces(value: Value, variable: Variable, lo: float, hi: float) -> list[Monotone]:
    """The branches, cut further at turning points, poles and the edges of where they are defined."""
    pieces: list[Monotone] = []
    for branch in branches(_opened(value), variable, lo, hi):
        if not isinstance(branch.value, Expr):
            pieces.append(Monotone(*branch, None if np.isnan(branch.value) else 0))
            continue
        refuse_jumps(branch.value, variable)
        knots = with_ends(breaks(branch.value, variable, branch.lo, branch.hi), branch.lo, branch.hi)
        signs = cell_signs(branch.value, variable, knots)
        for (start, end), sign in zip(pairwise(knots.tolist()), signs, strict=True):
            if not np.isnan(sign):
                pieces += _runs(Branch(start, end, branch.value), variable)
            elif pieces and pieces[-1].direction is None:
                pieces[-1] = pieces[-1]._replace(hi=end)
            else:
                pieces.append(Monotone(start, end, branch.value, None))
    return pieces


def _runs(branch: Branch, variable: Variable) -> list[Monotone]:
    """The monotone pieces of a branch that is continuous."""
    slope = derivative(expand_stable(branch.value), variable)
    if slope is None:
        raise UnsupportedError(
            f"Where {branch.value} rises and falls is unknown, since its derivative cannot be traced. "
            "Write it with NumPy's elementary functions."
        )
    runs: list[Monotone] = []
    for part in branches(slope, variable, branch.lo, branch.hi):
        knots, signs = _slope_chart(part, variable)
        if np.isnan(signs).any():
            raise UnsupportedError(f"The slope of {branch.value} overflows. Restrict the range.")
        for (start, end), sign in zip(pairwise(knots.tolist()), signs, strict=True):
            if runs and runs[-1].direction == sign:
                runs[-1] = runs[-1]._replace(hi=end)
            else:
                runs.append(Monotone(start, end, branch.value, int(sign)))
    return [run if run.direction else run._replace(value=_level(run, variable)) for run in runs]


def _slope_chart(slope: Branch, variable: Variable) -> tuple[np.ndarray, np.ndarray]:
    # A slope that only touches 0, even infinitely often, needs none of its roots.
    span = Enclosure(slope.value, 0.0)({variable: (slope.lo, slope.hi)})
    if span.flaw == spans.CONTINUOUS and (span.lo >= 0) != (span.hi <= 0):
        knots = np.array([slope.lo, slope.hi])
        sample = Enclosure(slope.value, ROUNDING).at(variable, inner_points(knots[:1], knots[1:]))
        if sample.sign.any():
            return knots, np.sign([sample.sign.sum()])
    knots, signs, _ = sign_chart(slope.value, variable, slope.lo, slope.hi)
    return knots, signs


def _level(run: Monotone, variable: Variable) -> Value:
    return Program([run.value], [variable]).first(inner_points(np.array([run.lo]), np.array([run.hi]))[0, 0])[
        ()
    ]
