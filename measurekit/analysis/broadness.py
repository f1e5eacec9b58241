"""Log-densities on the positive numbers whose spelling shows that they have no narrow peak."""

import math
from typing import NamedTuple

from measurekit.expr import Expr, Variable, walk
from measurekit.expr import primitives as p

_STEEPEST = 100.0
"""Per unit of log x."""
PLAIN_SIZES = 1e-7, 1e7
"""Other constants could put features so far out that a scan is too sparse for them."""


class _Pace(NamedTuple):
    """Bounds on a value, on its slope in log x, and on the slope of its logarithm."""

    lo: float
    hi: float
    slope: float
    log_slope: float

    @property
    def size(self) -> float:
        return max(-self.lo, self.hi)

    def tightened(self) -> "_Pace":
        least = max(self.lo, -self.hi)
        log_slope = min(self.log_slope, self.slope / least) if least > 0 else self.log_slope
        return _Pace(self.lo, self.hi, min(self.slope, _times(log_slope, self.size)), log_slope)


def is_broad(log_density: Expr, variable: Variable) -> bool:
    """Whether it changes only slowly with log x, for x > 0."""
    paces: dict[Expr, _Pace] = {variable: _Pace(0.0, math.inf, math.inf, 1.0)}
    for node in walk(log_density):
        if node.shape:
            return False
        if not node.variables:
            value = float(node.attr)
            if value and not PLAIN_SIZES[0] < abs(value) < PLAIN_SIZES[1]:
                return False
            paces[node] = _Pace(value, value, 0.0, 0.0)
        elif node.args:
            if (pace := _step(node, *[paces[arg] for arg in node.args])) is None:
                return False
            paces[node] = pace.tightened()
    return paces[log_density].slope <= _STEEPEST


def _times(a: float, b: float) -> float:
    return a * b if a and b else 0.0


def _step(node: Expr, a: _Pace, *rest: _Pace) -> _Pace | None:
    op = node.op
    if op is p.NEGATIVE:
        return _negated(a)
    if op is p.ADD or op is p.SUBTRACT:
        return _sum(a, rest[0] if op is p.ADD else _negated(rest[0]))
    if op is p.MULTIPLY or op is p.DIVIDE:
        b = rest[0] if op is p.MULTIPLY else _power(rest[0], -1.0)
        return b and _product(a, b)
    if op is p.POWER and not node.args[1].variables:
        return _power(a, rest[0].lo)
    if op is p.LOG or op is p.LOG1P:
        a = a if op is p.LOG else _sum(a, _Pace(1.0, 1.0, 0.0, 0.0))
        if a.lo >= 0 and a.hi > 0:
            return _Pace(math.log(a.lo) if a.lo else -math.inf, math.log(a.hi), a.log_slope, math.inf)
    return None


def _negated(a: _Pace) -> _Pace:
    return _Pace(-a.hi, -a.lo, a.slope, a.log_slope)


def _sum(a: _Pace, b: _Pace) -> _Pace:
    may_cancel = min(a.lo, b.lo) < 0 < max(a.hi, b.hi)
    log_slope = math.inf if may_cancel else max(a.log_slope, b.log_slope)
    return _Pace(a.lo + b.lo, a.hi + b.hi, a.slope + b.slope, log_slope)


def _product(a: _Pace, b: _Pace) -> _Pace:
    ends = [_times(x, y) for x in a[:2] for y in b[:2]]
    slope = _times(a.slope, b.size) + _times(b.slope, a.size)
    return _Pace(min(ends), max(ends), slope, a.log_slope + b.log_slope)


def _power(a: _Pace, exponent: float) -> _Pace | None:
    if exponent == 2 and a.lo < 0:
        return _product(a, a)._replace(lo=0.0)
    if a.lo < 0 or abs(exponent) > 4:
        return None
    try:
        lo, hi = sorted(end**exponent if end or exponent > 0 else math.inf for end in a[:2])
    except OverflowError:
        return None
    return _Pace(lo, hi, math.inf, _times(abs(exponent), a.log_slope))
