"""The worst error of each scalar family against mpmath. Run as a module, it prints the table for the docs.

An error is relative, and is divided by a thousandth of the condition number (in the point and the real
parameters) where that is over 1,000; a log-density between -1 and 1 is judged absolutely.
"""

import functools
import importlib
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import mpmath
import numpy as np

TOLERANCE = 1e-12
QUERIES = ("logpdf", "pdf", "cdf", "sf", "logcdf", "logsf", "quantile", "isf")

_DIGITS = 60
_NUDGE = TOLERANCE / 1000
_LOG_LEVELS = np.array([-0.8, -2.5, -9.0, -40.0, -250.0, -680.0, -1500.0, -1e4])
_LEVELS = np.array([0.5, 0.3, 0.02, 1e-6, 1e-25, 1e-120, 1e-299])
_TINY, _HUGE = sys.float_info.min, sys.float_info.max


class Reference(NamedTuple):
    """Keyword arguments for the constructor, and three mpmath functions `(x, **case)`.

    Whole parameters, and the points of a discrete law, arrive as `int`; other numbers as `mpf`. Points lie
    between the ends of the support. At an atom `logpdf` is the log mass.
    """

    cases: list[dict]
    logpdf: Callable
    cdf: Callable
    sf: Callable


class Miss(NamedTuple):
    error: float
    where: str


def references():
    """Every family's reference, from the modules `references_*.py` beside this one."""
    found = {}
    for path in sorted(Path(__file__).parent.glob("references_*.py")):
        found |= importlib.import_module(f"tests.families.{path.stem}").REFERENCES
    return found


class _Case:
    """One law beside its exact values."""

    def __init__(self, family, reference, case):
        self.law, self.reference = family(**case), reference
        self.discrete = all(piece.dimension == 0 for piece in self.law.pieces)
        self.lo, self.hi = self.law.quantile([0.0, 1.0]).tolist()
        self.case = {name: _exactly(value, family._domains[name].integer) for name, value in case.items()}
        self.real = [name for name, value in self.case.items() if isinstance(value, mpmath.mpf)]
        self.exact = functools.cache(self._exact)

    def _exact(self, query, x, nudged=None):
        """The exact answer, with the input named by `nudged` moved a little."""
        if query == "pdf":
            return mpmath.exp(self.exact("logpdf", x, nudged))
        if query in ("logcdf", "logsf"):
            tail = self.exact(query[3:], x, nudged)
            other = "sf" if query == "logcdf" else "cdf"
            return mpmath.log(tail) if tail < 0.5 else mpmath.log1p(-self.exact(other, x, nudged))
        if query != "logpdf" and not self.lo <= x < self.hi:
            return mpmath.mpf((x < self.lo) == (query == "sf"))
        inputs = {"x": _exactly(x, self.discrete), **self.case}
        if nudged:
            inputs[nudged] *= 1 - mpmath.mpf(_NUDGE)
        return mpmath.mpmathify(getattr(self.reference, query)(inputs.pop("x"), **inputs))

    def sensitivity(self, query, x, names):
        """A thousandth of the condition number, times the size of the answer."""
        moved = [self.exact(query, x, name) for name in names]
        changes = [abs(each - self.exact(query, x)) for each in moved if mpmath.isfinite(each)]
        return sum(changes) / TOLERANCE

    def points(self):
        """From the centre out to both far tails, or as far as floats reach."""
        below = _crossings(self.law.logcdf, _LOG_LEVELS)
        above = _crossings(lambda x: -self.law.logsf(x), -_LOG_LEVELS)
        x = np.concatenate([below, above])
        if self.discrete:
            x = np.rint(x[abs(x) < 2.0**53])
            return np.unique(np.clip(np.concatenate([x, x[:1] + 1, x[-1:] - 1]), self.lo, self.hi))
        x = np.where(abs(x) < 1e-300, 1e-300, x)
        # Any closer to an end, and a nudge would leave the support.
        first, last = (
            end + side * np.clip(1e-14 * abs(end), 1e-300, _HUGE)
            for end, side in ((self.lo, 1), (self.hi, -1))
        )
        atoms = [self.lo] if self.law.cdf(self.lo) > 0 else []
        return np.unique([*atoms, *np.clip(x, first, last)])

    def value_error(self, query, x, actual):
        expected = self.exact(query, x)
        if actual == float(expected):
            return 0.0
        gap, size = abs(actual - expected), max(abs(expected), 1 if query == "logpdf" else _TINY / TOLERANCE)
        if gap > size * TOLERANCE / 10:  # otherwise not worth the references that it takes
            size = max(size, self.sensitivity(query, x, self.real + ([] if self.discrete else ["x"])))
        return float(gap / size)

    def quantile_error(self, query, p, actual):
        tail, sign = ("cdf", 1) if query == "quantile" else ("sf", -1)
        if math.isnan(actual):
            return math.inf
        x = min(max(actual, -_HUGE), _HUGE)
        step = max(_NUDGE * abs(x), _TINY)
        before = x - max(step, 1.0) if self.discrete else x - step
        after = x if self.discrete and step < 1 else x + step
        if not self.discrete and self.lo < before and after < self.hi:
            density = self.exact("pdf", x)
            gap, size = abs(self.exact(tail, x) - p), max(abs(x) * density, p / 1000)
            if gap > size * TOLERANCE / 10:
                size = max(size, self.sensitivity(tail, x, self.real))
            return float(gap / size)
        # At a step or an end there is no slope to go by: the level must be passed between the neighbours.
        gap = max(sign * (self.exact(tail, before) - p), sign * (p - self.exact(tail, after)), 0)
        return float(gap / p)

    def misses(self):
        """Each query's errors, asked both with an array and one number at a time."""
        points = self.points()
        for query in QUERIES:
            inverse = query in ("quantile", "isf")
            inputs, judge = (_LEVELS, self.quantile_error) if inverse else (points, self.value_error)
            ask = getattr(self.law, query)
            for place, (x, together) in enumerate(zip(inputs.tolist(), ask(inputs).tolist(), strict=True)):
                for actual in {together, float(ask(x))} if place % 2 or not inverse else {together}:
                    error = judge(query, x, actual)
                    where = f"{self.law!r}.{query}({x!r}) = {actual!r}"
                    yield query, Miss(math.inf if math.isnan(error) else error, where)


def _exactly(value, whole):
    if np.ndim(value):
        return [_exactly(each, whole) for each in value]
    return int(value) if whole else mpmath.mpf(value)


def _crossings(rising, levels):
    """About the least floats at which `rising` reaches `levels`, up to 1e300, by a search on their ranks."""

    def value(rank):
        return np.copysign(abs(rank).view(float), rank)

    ways, width = 16, 2**64
    start = np.full(len(levels), -(2**63) + 1)
    last = np.float64(1e300).view(np.int64)
    while width > 1:
        width //= ways
        ranks = (start[:, None].view(np.uint64) + np.arange(ways, dtype=np.uint64) * np.uint64(width)).view(
            int
        )
        short = rising(value(np.clip(ranks, -last, last))) < levels[:, None]
        start = ranks[np.arange(len(levels)), np.maximum(short.sum(axis=1) - 1, 0)]
    return value(np.clip(start, -last, last - 1) + 1)


def worst_misses(family, reference):
    """The worst miss of each query, over all of a family's cases."""
    worst = dict.fromkeys(QUERIES, Miss(0.0, ""))
    with mpmath.workdps(_DIGITS):
        for case in reference.cases:
            for query, miss in _Case(family, reference, case).misses():
                worst[query] = max(worst[query], miss)
    return worst


def table():
    """A Markdown table, a family a row."""
    rows = [["Family", *(f"`{query}`" for query in QUERIES)], ["---"] * (len(QUERIES) + 1)]
    for family, reference in sorted(references().items(), key=lambda item: item[0].__name__):
        errors = [
            f"{miss.error:.0e}" if miss.error else "0" for miss in worst_misses(family, reference).values()
        ]
        rows.append([f"`{family.__name__}`", *errors])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    print(table())
