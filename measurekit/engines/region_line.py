"""A region of one variable: a line density on each stretch where the constraints hold."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from measurekit.analysis.branches import where_true
from measurekit.engines.line import LineDensity
from measurekit.expr import Value, Variable
from measurekit.numerics.lookup.tables import tabulated
from measurekit.numerics.quadrature.panels import Floats
from measurekit.numerics.special.logspace import log_pair, log_sum_exp

_COST = 300.0
"""Of a quantile, in nanoseconds."""


class LineRegion:
    """Answers for `Region`, which checks that the mass is finite and positive before asking for more."""

    def __init__(self, log_density: Value, variable: Variable, constraints: Sequence[Value]) -> None:
        self.variable = variable
        lines = [
            LineDensity(log_density, variable, *ends, variable.integer)
            for ends in _stretches(variable, constraints)
        ]
        self.lines = [line for line in lines if line.log_total > -math.inf]
        logs = np.array([line.log_total for line in self.lines])
        self.log_total = float(log_sum_exp(logs))
        self._shares = np.nan_to_num(np.exp(logs - self.log_total))
        self.error = float(self._shares @ [line.error for line in self.lines])

    def divergence(self) -> str:
        return approaching(self.variable.name, next(end for line in self.lines for end in line.divergences))

    def peaks(self) -> list[dict[Variable, float]]:
        """None are needed: a line density finds its own."""
        return []

    def averages(self, fs: Sequence[Value]) -> list[float | None]:
        found = np.array([[line.average(f) for line in self.lines] for f in fs]).reshape(
            len(fs), len(self.lines)
        )
        return list(np.where(np.isinf(found), found, found * self._shares).sum(axis=1))

    def sample(self, size: int, rng: np.random.Generator) -> dict[Variable, Floats]:
        chosen = rng.choice(len(self.lines), size, p=self._shares / self._shares.sum())
        draws = np.empty(size)
        for index, line in enumerate(self.lines):
            below = rng.random(np.count_nonzero(chosen == index)) + 2.0**-54
            quantile = functools.partial(_quantile, line)
            draws[chosen == index] = (
                quantile(below) if line.discrete else tabulated(quantile, below, 0, 1, _COST)
            )
        return {self.variable: draws}

    def mode(self) -> tuple[dict[Variable, float], float]:
        point, height = max((line.mode() for line in self.lines), key=lambda found: found[1])
        return {self.variable: point}, height


def approaching(name: str, end: float) -> str:
    return f"as {name} → " + f"{end + 0.0:.6g}".replace("inf", "∞")


def _quantile(line: LineDensity, below: Floats) -> Floats:
    return line.locate(*[line.log_total + log for log in log_pair(below, 1 - below)])


def _stretches(variable: Variable, constraints: Sequence[Value]) -> list[tuple[float, float]]:
    lo, hi = variable.lo, variable.hi
    if not constraints:
        return [(lo, hi)]
    cuts, at, between = where_true(functools.reduce(np.logical_and, constraints), variable, lo, hi)
    starts, stops = np.r_[-np.inf, cuts], np.r_[cuts, np.inf]
    if variable.integer:
        is_member = at & (cuts == np.round(cuts))
        starts, stops = np.r_[np.floor(starts) + 1, cuts], np.r_[np.ceil(stops) - 1, cuts]
        between = np.r_[between, is_member]
    return list(zip(np.maximum(starts[between], lo), np.minimum(stops[between], hi), strict=True))
