"""Cut a region into cells in which the density is smooth, one variable after another."""

import copy
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from measurekit.engines.progress import evaluated
from measurekit.engines.steps import edges_from, row_jumps
from measurekit.engines.switches import distinct, smooth_cases, solved, switches_of
from measurekit.expr import Expr, Program, Value, Variable, derivative, lift, substitute, variables_of, walk
from measurekit.expr import primitives as p
from measurekit.expr.staged import Staged, cheapest
from measurekit.numerics.cubature.unbounded import place
from measurekit.numerics.quadrature.panels import Floats

Columns = list[Floats]
"""Values of the given variables and then of the integrated ones, in order, as arrays that broadcast."""

Point = dict[Variable, float]

_MOST_SWITCHES = 12
_MOST_KINKS = 5000
_MANY_ROWS = 16
_SCAN = np.sinh(np.linspace(-4.2, 4.21, 48))
_FAR = np.geomspace(48, 660, 8)
"""Logarithms of distances at which a pole or a heavy tail may still have mass."""
_BISECTIONS = 56


class Level:
    """One variable, and the places along it where the density jumps or bends, given those before it.

    `inherited` holds the switches that this level passes to the ones before: where its cuts appear or cross.
    """

    def __init__(
        self,
        variable: Variable,
        before: list[Variable],
        scalars: list[Expr],
        arrays: list[Expr],
        steps: Floats,
    ) -> None:
        self.variable, self.before = variable, before
        limits = [limit for limit in (variable.lo, variable.hi) if np.isfinite(limit)]
        unsolved, zeros, passed = [], [], []
        for switch in scalars:
            solution = solved(switch, variable)
            if solution is None:
                unsolved.append(switch)
            else:
                zeros.append((switch, [z for z in solution.zeros if self._may_be_inside(z)]))
                passed += solution.turns
            passed += [substitute(switch, {variable: limit}) for limit in limits]
        for first, second in itertools.combinations(zeros, 2):
            (_, few), (other, _) = sorted((first, second), key=lambda pair: len(pair[1]))
            passed += [substitute(other, {variable: zero}) for zero in few]
        cuts = list(dict.fromkeys(lift(zero) for _, found in zeros for zero in found))
        passed += [substitute(switch, {variable: cut}) for switch in unsolved for cut in cuts]
        self.inherited = [case for switch in passed for case in smooth_cases(switch)]
        self.count, self.steps = len(cuts) + len(steps) + 1, steps
        self.cuts, self._cuts = cuts, Program(cuts, before)
        # Kinks that move with the other variables are met afresh at each of their values.
        kinks = [
            solved(switch, variable)
            for switch in arrays
            if switch.size <= _MOST_KINKS or steps.size or switch.variables == {variable}
        ]
        self._kinks = Program([zero for found in kinks if found for zero in found.zeros], before)
        self.unsolved = [_Crossings(switch, [*before, variable]) for switch in unsolved]

    def _may_be_inside(self, zero: Value) -> bool:
        return isinstance(zero, Expr) or bool(self.variable.lo < zero < self.variable.hi)

    def edges(self, columns: Columns, shape: tuple[int, ...], search: bool = False) -> Floats:
        """The sorted ends of the variable's segments, on a last axis.

        `search` adds the unsolved cuts, and leaves the rows' steps to `kinks`.
        """
        lo, hi = self.variable.lo, self.variable.hi
        cuts = self._cuts(*columns) if self._cuts.outputs else []
        for crossings in self.unsolved if search else []:
            cuts += list(crossings.locate(columns, shape[0]).T)
        steps = self.steps[:0] if search else self.steps
        edges = np.empty((*shape, len(cuts) + len(steps) + 2))
        edges[..., 0], edges[..., len(cuts) + 1 : -1], edges[..., -1] = lo, steps, hi
        for index, cut in enumerate(cuts, 1):
            edges[..., index] = np.maximum(np.fmin(cut, hi), lo)
        return np.sort(edges, axis=-1) if cuts else edges

    def kinks(self, columns: Columns, count: int) -> Floats:
        """For each of `count` points, where the rows of data bend the density along the variable."""
        found = self._kinks(*columns) if self._kinks.outputs else []
        flat = [
            np.broadcast_to(kinks.reshape(len(kinks) if columns else 1, -1), (count, output.size))
            for kinks, output in zip(found, self._kinks.outputs, strict=True)
        ]
        return np.hstack([np.empty((count, 0)), *flat])


class _Crossings:
    """Finds numerically where a switch changes sign along its last variable."""

    def __init__(self, switch: Expr, variables: list[Variable]) -> None:
        self.variable = variables[-1]
        # Two close zeros have a turning point between them, so the slope's zeros are found first.
        values = [derivative(switch, self.variable), switch]
        self.programs = [Program([value], variables) for value in values if value is not None]

    def locate(self, columns: Columns, count: int) -> Floats:
        lo, hi = self.variable.lo, self.variable.hi
        scan = np.r_[-_FAR[::-1], _SCAN, _FAR] if np.isfinite(lo) or np.isfinite(hi) else np.sinh(_SCAN)
        points = np.broadcast_to(place(lo, hi, 0.0, scan)[0], (count, len(scan)))
        for program in self.programs:
            found = self._between(program, columns, points)
            points = np.sort(np.hstack([points, found]), axis=1)
        return found

    @staticmethod
    def _between(program: Program, columns: Columns, points: Floats) -> Floats:
        is_positive = program.first(*[column[:, None] for column in columns], points) > 0
        changes = (is_positive[:, 1:] != is_positive[:, :-1]) & ~np.isnan(points[:, 1:])
        rows, places = np.nonzero(changes)
        left, right, given = points[rows, places], points[rows, places + 1], [c[rows] for c in columns]
        for _ in range(_BISECTIONS if rows.size else 0):
            middle = (left + right) / 2
            is_before = (program.first(*given, middle) > 0) == is_positive[rows, places]
            left, right = np.where(is_before, middle, left), np.where(is_before, right, middle)
        found = np.full((len(points), changes.sum(axis=1).max(initial=0)), np.nan)
        found[rows, np.cumsum(changes, axis=1)[rows, places] - 1] = right
        return found


class Cells:
    """A constrained log-density, with its continuous `variables` put in the order that solves best.

    `is_exact` says that every scalar cut is in closed form, and `is_smooth` that no others remain.
    `leftover` holds the switches in the `given` variables alone. `hints` are points near known peaks.
    """

    def __init__(
        self,
        log_density: Value,
        constraints: Sequence[Value],
        given: Sequence[Variable],
        variables: Sequence[Variable],
        hints: Sequence[Point] = (),
    ) -> None:
        self.given, self.log_density, self.constraints = list(given), log_density, constraints
        scalars, arrays, has_others = switches_of([log_density, *constraints], [*given, *variables])
        arrays = [switch for switch in arrays if not switch.variables.isdisjoint(variables)]
        self._steps, rough = _steps(log_density, variables, arrays)
        scalars += _extremes([log_density, *constraints], rough)
        attempts = []
        # Bounded variables are often scales, and a location is simple given its scale but not the reverse.
        preferred = sorted(variables, key=lambda variable: np.isinf([variable.lo, variable.hi]).all())
        last = cheapest(log_density, variables)
        preferred.sort(key=lambda variable: variable is last)
        for order in itertools.permutations(preferred):
            attempts.append(self._stack(list(order), scalars, arrays))
            if not attempts[-1][0]:
                break
        misses, self.levels, self.leftover = min(attempts, key=lambda attempt: attempt[0])
        self.variables = [level.variable for level in self.levels]
        self.hints = np.array([[hint[variable] for variable in self.variables] for hint in hints])
        self.is_exact = not misses
        self.is_smooth = not (
            rough or has_others and switches_of([log_density, *constraints], self.variables)[2]
        )
        self.has_rows = any(each.size >= _MANY_ROWS for each in walk(log_density))
        inputs = [*given, *self.variables]
        is_staged = last is not None and inputs[-1] is last
        self._density = Staged(log_density, inputs) if is_staged else Program([log_density], inputs)
        self._constraints = Program(constraints, inputs)

    def _stack(
        self, order: list[Variable], scalars: list[Expr], arrays: list[Expr]
    ) -> tuple[int, list[Level], list[Expr]]:
        """The levels for one order, after a count of the switches that it leaves unsolved."""
        misses = 0
        levels: list[Level] = []
        for index, variable in reversed(list(enumerate(order))):
            own = distinct([switch for switch in scalars if variable in switch.variables])
            rows = [switch for switch in arrays if variable in switch.variables]
            level = Level(
                variable,
                self.given + order[:index],
                own[:_MOST_SWITCHES],
                rows,
                self._steps.get(variable, np.empty(0)),
            )
            misses += (len(level.unsolved) + len(own[_MOST_SWITCHES:])) * (1 + index)
            scalars = [switch for switch in scalars if variable not in switch.variables] + level.inherited
            arrays = [switch for switch in arrays if variable not in switch.variables]
            levels.insert(0, level)
        return misses, levels, scalars

    def uncut(self, hints: Floats) -> "Cells":
        """As one cell, with the (k, d) values at known peaks."""
        whole = copy.copy(self)
        whole.levels = [Level(each.variable, each.before, [], [], np.empty(0)) for each in self.levels]
        whole.is_exact, whole.hints = True, hints
        return whole

    def log_at(self, columns: Columns) -> Floats:
        """The log-density, which is -inf outside the constraints and NaN where it cannot be computed."""
        evaluated(columns[-1].size if columns else 1)
        if not self._constraints.outputs:
            return self._density.first(*columns).astype(float, copy=False)
        holds: Any = np.logical_and.reduce(self._constraints(*columns))
        logs = np.full(holds.shape, -np.inf)
        if holds.any():
            logs[holds] = self._density.first(*[np.broadcast_to(c, holds.shape)[holds] for c in columns])
        return logs


def _steps(
    log_density: Value, variables: Sequence[Variable], arrays: list[Expr]
) -> tuple[dict[Variable, Floats], list[Expr]]:
    """Fixed cuts for the variable along which the rows jump, and the switches that those leave.

    A rule that spanned the jumps could step over a narrow spike between two of them.
    """
    for variable in variables if arrays and len(variables) > 1 else ():
        own = {each: solved(each, variable) for each in arrays if each.variables == {variable}}
        if row_jumps(log_density, variable) and own and all(own.values()):
            places = [np.ravel(zeros) for found in own.values() if found for zeros in found.zeros]
            rest, edges = [each for each in arrays if each not in own], edges_from(places, variable)
            if edges.size <= _MOST_KINKS and (len(variables) > 2 or not rest):
                return {variable: edges[1:-1]}, rest
    return {}, arrays


def _extremes(values: list[Value], arrays: list[Expr]) -> list[Expr]:
    """Where one variable is compared with many rows, the first and last of them may end the support."""
    found: list[Expr] = []
    if any(each.op in (p.LESS, p.LESS_EQUAL) and each.shape for each in walk(*values)):
        for switch in arrays:
            variable, *others = switch.variables
            solution = None if others else solved(switch, variable)
            for zeros in solution.zeros if solution else []:
                if not variables_of(zeros):
                    found += [variable - extreme.reduce(np.ravel(zeros)) for extreme in (np.fmin, np.fmax)]
    return found
