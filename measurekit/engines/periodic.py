"""Tests that recur without end, such as `k % 7 == 0`, which a scan could step over every time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from measurekit.analysis.branches import branches
from measurekit.analysis.ranges import bounds
from measurekit.analysis.switches import is_switch
from measurekit.engines.envelope import STAIRS, upper_envelope
from measurekit.errors import UnsupportedError
from measurekit.expr import Expr, Value, Variable, walk
from measurekit.expr import primitives as p

MOST_TERMS = 12_000_000
# In logs, the share of the envelope that a window may leave out: from past all floats to past rounding.
_DEPTHS = (740.0, 120.0, 45.0)
_ACCURACY = 21.0
_FEW_STEPS = 16


def periodic_tests(*values: Value, sawteeth: bool = False) -> list[Expr]:
    """The scalar switches on something periodic, and if `sawteeth` the likes of x % 1 themselves."""
    periodic: set[Expr] = set()
    tests = []
    for node in walk(*values):
        is_sawtooth = node.op in (p.REMAINDER, p.FMOD) or _is_fraction(node)
        if is_sawtooth or node.op.period or not periodic.isdisjoint(node.args):
            periodic.add(node)
            if node.variables and not node.shape and (sawteeth and is_sawtooth or _may_hide_mass(node)):
                tests.append(node)
    return tests


def _may_hide_mass(node: Expr) -> bool:
    """An equation on a continuum holds on a null set, and abs is flat on neither side of its kink."""
    if node.op is p.SUBTRACT:
        return _is_fraction(node) and all(map(_stairs_in, node.args))
    if node.op is p.EQUAL:
        return all(x.integer for x in node.variables) or all(map(_stairs_in, node.args))
    return node.op in STAIRS or is_switch(node) and node.op is not p.ABS


def _is_fraction(node: Expr) -> bool:
    """Whether it sets floor(x) against something like x, or against other stairs."""
    if node.op not in (p.SUBTRACT, p.EQUAL, p.LESS, p.LESS_EQUAL):
        return False
    left, right = node.args
    if left.variables.isdisjoint(right.variables) or _stairs_in(left) == _stairs_in(right):
        return False
    return node.op is p.SUBTRACT or _may_hide_mass(node)


def _stairs_in(value: Expr) -> set[Expr]:
    """Its roundings, but for those of what is plainly a whole number already."""
    # Most formulas have none, and their data need then not be read.
    if not any(node.op in STAIRS for node in walk(value)):
        return set()
    whole: set[Expr] = set()
    stairs = set()
    for node in walk(value):
        if node.op in STAIRS:
            whole.add(node)
            if node.op is p.FLOOR_DIVIDE or node.args[0] not in whole:
                stairs.add(node)
        elif node.args:
            if node.op in (p.ADD, p.SUBTRACT, p.MULTIPLY, p.NEGATIVE) and whole.issuperset(node.args):
                whole.add(node)
        elif node.integer if isinstance(node, Variable) else np.all(np.rint(node.attr) == node.attr):
            whole.add(node)
    return stairs


def recurs(test: Expr) -> bool:
    """False if its variables reach only a few steps of its stairs, and under a quarter of each period."""
    for node in walk(test):
        if node.op in (p.REMAINDER, p.FMOD):
            return True
        if node.op.period and not np.all(np.ptp(bounds(node.args[0]), axis=0) < node.op.period / 4):
            return True
    return not all(np.all(np.ptp(bounds(each), axis=0) <= _FEW_STEPS) for each in _stairs_in(test))


def refusal(test: Expr) -> UnsupportedError:
    return UnsupportedError(
        f"{test} switches too often over the range that has mass, so the places where it holds cannot all be "
        "found. Restrict the range, or give the set itself."
    )


class Sieve(NamedTuple):
    """A window in which every switch of `test` is known, and a bound on the log mass outside it."""

    test: Expr
    lo: float
    hi: float
    marks: np.ndarray
    log_outside: float

    def doubts(self, logs: Any) -> Any:
        """Whether what lies outside the window could matter to these log masses."""
        return logs < self.log_outside + _ACCURACY

    def trusted(self, log: float) -> float:
        if self.doubts(log):
            raise refusal(self.test)
        return log


def sieve_of(
    log: Value, x: Variable, lo: float, hi: float, discrete: bool, line: Callable[..., Any]
) -> Sieve | None:
    """None if the log-density has no periodic test. `line` makes the engine for its envelope."""
    if not (tests := periodic_tests(log, sawteeth=True)):
        return None
    if (marks := _switches(tests, x, lo, hi, discrete)) is not None:
        return Sieve(tests[0], lo, hi, marks, -np.inf)
    bound = upper_envelope(log, tests, {x: (lo, hi)})
    if bound is None or periodic_tests(bound, sawteeth=True):
        # A bare sawtooth hides no mass: a scan sees its teeth, and settles them or refuses.
        if not periodic_tests(log):
            return None
    elif (envelope := line(bound, x, lo, hi, discrete)).log_total < np.inf:
        total = envelope.log_total
        for outside in (total - depth for depth in _DEPTHS):
            first, last = float(envelope.locate(outside, total)), float(envelope.locate(total, outside))
            if (marks := _switches(tests, x, first, last, discrete)) is not None:
                return Sieve(tests[0], first, last, marks, outside)
    raise refusal(tests[0])


def _switches(tests: list[Expr], x: Variable, lo: float, hi: float, discrete: bool) -> np.ndarray | None:
    """On a lattice none need be found, if every term can be added."""
    if discrete:
        return np.empty(0) if hi - lo < MOST_TERMS else None
    marks = [np.empty(0)]
    for test in tests:
        cells = branches(test, x, lo, hi)
        if any(map(is_switch, walk(*[cell.value for cell in cells]))):
            return None
        marks.append(np.array([cell.lo for cell in cells[1:]]))
    return np.unique(np.concatenate(marks))
