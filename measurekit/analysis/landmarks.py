"""The places that quadrature must be told of, since it could step over them."""

import contextlib
from collections.abc import Iterator

import numpy as np

from measurekit.analysis import switches
from measurekit.analysis.broadness import is_broad
from measurekit.analysis.plainness import is_plain
from measurekit.analysis.ranges import decide
from measurekit.analysis.roots import Solver, some_roots
from measurekit.analysis.signs import edges_of
from measurekit.analysis.solve import depends, invert
from measurekit.analysis.terms import terms_of
from measurekit.errors import UnsupportedError
from measurekit.expr import (
    Expr,
    Program,
    Value,
    Variable,
    derivative,
    elements,
    expand_stable,
    log_of,
    structure,
    walk,
)
from measurekit.expr import primitives as p
from measurekit.numerics.kinks import MANY_KINKS, near_mass

_MOST_POINTS = 5_000
_MOST_KINKS = 50_000
_LARGEST_ARRAY = 100_000
_MOST_NODES = 2_000
_DEPTH = 45.0
_LARGEST_SEARCHED_ARRAY = 64
# The work allowed to equations that have no closed form, in nodes of their expressions.
_WORK = 1_500


def landmarks(
    log_density: Value, variable: Variable, lo: float, hi: float, is_scanned: bool = False
) -> np.ndarray:
    """Kinks, jumps, poles and peaks in [lo, hi], in order: as many as a little work finds.

    If the density `is_scanned` at every scale, broad and lone peaks may be left to that.
    """
    if not depends(log_density, variable) or log_density.variables != {variable}:
        return np.empty(0)
    value = expand_stable(log_density)
    if is_scanned and lo >= 0 and is_broad(value, variable):
        return np.empty(0)
    finder, nodes = _Finder(variable, lo, hi), _steps_of(value)
    rows = [each for each in walk(value) if is_scanned and each.op is p.ABS and each.size > MANY_KINKS]
    finder.add_kinks_that_matter(rows, log_density)
    finder.add_breaks(nodes)
    for at in nodes:
        if at.op is p.POWER and not at.shape:
            finder.add_roots(at.args[0])
    is_climbed = is_scanned and is_plain(value)
    for summand in dict.fromkeys(_log_summands(nodes)):
        if not (is_climbed and summand.op is p.LOGADDEXP):
            finder.add_peaks(summand)
    if not is_climbed:
        finder.add_peaks(value)
    return finder.points()


def rough_places(value: Value, variable: Variable, lo: float, hi: float) -> np.ndarray:
    """The kinks, jumps and poles among the `landmarks`."""
    finder = _Finder(variable, lo, hi)
    finder.add_breaks(_steps_of(expand_stable(value)))
    return finder.points()


def _steps_of(value: Value) -> list[Expr]:
    return [each for each in walk(value) if each.args and each.size <= _LARGEST_ARRAY][:_MOST_NODES]


def _log_summands(nodes: list[Expr]) -> Iterator[Expr]:
    """The logs of the parts of mixtures."""
    for at in nodes:
        parts: list[Value] = []
        if at.op is p.LOGADDEXP or at.op is structure.REDUCE and at.attr is np.logaddexp:
            parts = list(at.args)
        elif at.op is p.EXP:
            parts = [at.args[0]]
        elif at.op in (p.LOG, p.LOG1P):
            terms = terms_of(at.args[0].args[0] if at.args[0].op is p.ABS else at.args[0])
            parts = [log_of(term) for term in terms] if len(terms) > 1 else []
        yield from (part for part in parts if isinstance(part, Expr) and part.args)


class _Finder:
    def __init__(self, variable: Variable, lo: float, hi: float) -> None:
        self.variable, self.lo, self.hi = variable, lo, hi
        self.found = [np.empty(0)]
        self._seen: set[Expr] = set()
        self._work = _WORK

    def points(self) -> np.ndarray:
        return np.unique(np.concatenate(self.found)) + 0.0

    def add_breaks(self, nodes: list[Expr]) -> None:
        for at in nodes:
            for edge in edges_of(at):
                self.add_roots(edge)
            if switches.is_stairs(at):
                self.add_steps(at)
            elif switches.is_switch(at):
                self.add_roots(switches.trigger(at))

    def add_kinks_that_matter(self, nodes: list[Expr], log_density: Value) -> None:
        def matters(points: np.ndarray) -> np.ndarray:
            logs = Program([log_density], [self.variable]).first(points)
            return ~(logs < np.max(logs, initial=-np.inf, where=logs < np.inf) - _DEPTH)

        for at in nodes:
            if (solved := invert(trigger := at.args[0], self.variable, 0.0)) is not None:
                self._seen.add(trigger)
                if (points := self._within(solved)).size:
                    self._add(points[near_mass(points, matters)], _MOST_KINKS)

    def add_roots(self, value: Value) -> None:
        if not isinstance(value, Expr) or not value.variables or value in self._seen:
            return
        self._seen.add(value)
        if value.size > _LARGEST_ARRAY:
            return
        solved = invert(value, self.variable, 0.0)
        if solved is not None:
            self._add(solved)
        elif not value.shape:
            if value.op is p.WHERE and decide(value.args[0], {self.variable: (self.lo, self.hi)}) is False:
                self.add_roots(value.args[2])
            elif self._affords(value):
                self._add(some_roots(value, self.variable, self.lo, self.hi))
        elif value.size <= _LARGEST_SEARCHED_ARRAY:
            for entry in elements(value, _LARGEST_SEARCHED_ARRAY):
                self.add_roots(entry)
        elif value.op in (p.ADD, p.SUBTRACT):
            self._add_folded(value)

    def _add_folded(self, value: Expr) -> None:
        """The roots of abs(u) - c and its like, as in a robust loss."""
        for inner in (each for each in value.args if each.op is p.ABS):
            for side in (inner.args[0], -inner.args[0]):
                self.add_roots(value.op(*[side if arg is inner else arg for arg in value.args]))

    def add_steps(self, at: Expr) -> None:
        value = switches.trigger(at)
        with contextlib.suppress(UnsupportedError):
            levels = switches.step_levels(at, self.variable, self.lo, self.hi)
            if value.size * levels.size > _LARGEST_ARRAY:
                return
            solved = invert(value, self.variable, levels.reshape(-1, *[1] * value.ndim))
            if solved is not None:
                self._add(solved)
            elif not value.shape and levels.size <= 16 and self._affords(value):
                self._add(Solver(self.variable, self.lo, self.hi, certain=False).solve(value, levels))

    def add_peaks(self, value: Value) -> None:
        if not isinstance(value, Expr):
            return
        if value.shape:
            # The parts of a mixture kept in one array peak where their squares vanish.
            for each in walk(value):
                if each.op is p.POWER:
                    self.add_roots(each.args[0])
        elif self._affords(value):
            self.add_roots(derivative(value, self.variable))

    def _affords(self, value: Expr) -> bool:
        nodes = list(walk(value))
        if len(nodes) > self._work or max(each.size for each in nodes) > _LARGEST_SEARCHED_ARRAY:
            return False
        self._work -= len(nodes)
        return True

    def _within(self, points: Value) -> np.ndarray:
        points = np.ravel(points)
        return np.unique(points[np.isfinite(points) & (self.lo <= points) & (points <= self.hi)])

    def _add(self, points: Value, most: int = _MOST_POINTS) -> None:
        if (points := self._within(points)).size <= most:
            self.found.append(points)
