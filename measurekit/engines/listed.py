"""Sum, average and sample a log-density by listing every value of its whole-number variables."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from measurekit._threads import cached_property
from measurekit.engines.cells import Point
from measurekit.engines.choice import Engine
from measurekit.errors import UndefinedError
from measurekit.expr import Program, Value, Variable
from measurekit.numerics.lookup.lattice_tables import draw_indices
from measurekit.numerics.special.logspace import log_sum_exp
from measurekit.numerics.subsets import mean_of


class Rows(NamedTuple):
    """Points with their log shares. `is_last` marks the nodes at which a quadrature rule is cut off."""

    at: dict[Variable, np.ndarray]
    logs: np.ndarray
    is_last: np.ndarray


class Listing(Engine):
    """A sum over listed points. `at` has a column for each variable."""

    error = 0.0

    def __init__(self, log_density: Value, at: dict[Variable, np.ndarray], constraints: Sequence[Value]):
        self.at = at
        self.logs = self.values([self.constrained(log_density, constraints)])[0]
        self.log_total = float(log_sum_exp(self.logs))

    @staticmethod
    def constrained(log_density: Value, constraints: Sequence[Value]) -> Value:
        return np.where(functools.reduce(np.logical_and, constraints, True), log_density, -np.inf)

    def words(self) -> tuple[str, str]:
        return "Sum over every value of ", ""

    def rows(self) -> Rows:
        live = self.logs > -np.inf
        at = {each: column[live] for each, column in self.at.items()}
        return Rows(at, self._log_shares[live], np.zeros(live.sum(), bool))

    def values(self, fs: Sequence[Value]) -> list[np.ndarray]:
        return Program(fs, list(self.at))(*self.at.values())

    @property
    def divergence(self) -> str | None:
        if self.log_total != np.inf:
            return None
        where = ", ".join(f"{each.name} = {x:g}" for each, x in self.mode()[0].items())
        return f"along a flat direction at {where}"

    @cached_property
    def _log_shares(self) -> np.ndarray:
        if not np.isfinite(self.log_total):
            raise UndefinedError(
                f"The mass is {np.exp(self.log_total):g}, so there are no averages or draws. Restrict the "
                "measure to a set of finite, positive mass."
            )
        return self.logs - self.log_total

    def average(self, fs: Sequence[Value]) -> list[float]:
        return [mean_of(each, self._log_shares) for each in self.values(fs)]

    def sample(self, size: int, rng: np.random.Generator) -> dict[Variable, np.ndarray]:
        rows = draw_indices(np.exp(self._log_shares), (size,), rng).astype(np.intp)
        return {each: column[rows] for each, column in self.at.items()}

    def mode(self) -> tuple[Point, float]:
        row = int(np.argmax(self.logs))
        return {each: float(column[row]) for each, column in self.at.items()}, float(self.logs[row])
