"""Tests that recur without end, such as `k % 7 == 0`, which a scan could step over every time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from measurekit.analysis.branches import where_true
from measurekit.errors import UnsupportedError
from measurekit.expr import Expr, Value, Variable, rewrite, walk
from measurekit.expr import primitives as p

MOST_TERMS = 12_000_000
# In logs, the share of the envelope that a window may leave out: from past all floats to past rounding.
_DEPTHS = (740.0, 120.0, 45.0)
_ACCURACY = 21.0


def periodic_tests(*values: Value) -> list[Expr]:
    """The scalar comparisons of something periodic, but for equations that hold on a null set."""
    periodic: set[Expr] = set()
    for node in walk(*values):
        is_source = node.op.period or node.op in (p.REMAINDER, p.FMOD) or _is_fraction(node)
        if is_source or not periodic.isdisjoint(node.args):
            periodic.add(node)
    tests = [node for node in walk(*periodic) if node in periodic and not node.shape]
    return [
        node
        for node in tests
        if node.op in (p.LESS, p.LESS_EQUAL) or node.op is p.EQUAL and all(x.integer for x in node.variables)
    ]


def _is_fraction(node: Expr) -> bool:
    """Whether it sets something like x against floor(x)."""
    if node.op not in (p.SUBTRACT, p.EQUAL) or node.args[0].variables.isdisjoint(node.args[1].variables):
        return False
    stairs = (p.FLOOR, p.RINT) if node.op is p.SUBTRACT else (p.FLOOR,)
    return sum(any(each.op in stairs for each in walk(arg)) for arg in node.args) == 1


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
    if not (tests := periodic_tests(log)):
        return None
    if (marks := _switches(tests, x, lo, hi, discrete)) is not None:
        return Sieve(tests[0], lo, hi, marks, -np.inf)
    bound = rewrite(log, lambda node, args: np.maximum(*args[1:]) if _selects(node) else None)
    if not periodic_tests(bound) and (envelope := line(bound, x, lo, hi, discrete)).log_total < np.inf:
        total = envelope.log_total
        for outside in (total - depth for depth in _DEPTHS):
            first, last = float(envelope.locate(outside, total)), float(envelope.locate(total, outside))
            if (marks := _switches(tests, x, first, last, discrete)) is not None:
                return Sieve(tests[0], first, last, marks, outside)
    raise refusal(tests[0])


def _selects(node: Expr) -> bool:
    return node.op is p.WHERE and bool(periodic_tests(node.args[0]))


def _switches(tests: list[Expr], x: Variable, lo: float, hi: float, discrete: bool) -> np.ndarray | None:
    """On a lattice none need be found, if every term can be added."""
    if discrete:
        return np.empty(0) if hi - lo < MOST_TERMS else None
    try:
        return np.unique(np.concatenate([where_true(test, x, lo, hi)[0] for test in tests]))
    except UnsupportedError:
        return None
