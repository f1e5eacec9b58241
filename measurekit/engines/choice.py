"""What an engine answers, and which one takes a problem."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from measurekit._loading import modules_of
from measurekit.expr import Value, Variable

MOST_BY_QUADRATURE = 3


class Problem(NamedTuple):
    """The unnormalised density exp(log_density) where all the `constraints` hold."""

    log_density: Value
    variables: tuple[Variable, ...]
    constraints: tuple[Value, ...]
    effort: Any
    hierarchy: Callable[[], Any]
    """Gives its random effects, for an engine that can use them."""

    @property
    def dimension(self) -> int:
        return sum(not each.integer for each in self.variables)


class Engine:
    """A subclass in any file of this package is offered each problem, if it states a `rank`."""

    rank: ClassVar[float]
    """The engines are asked from the least rank up."""

    log_total: Any
    """The log of the mass."""
    error: Any
    """The relative error of the mass."""
    divergence: Any
    """Where the mass is infinite, in words, or None."""

    @classmethod
    def taking(cls, problem: Problem) -> Engine | None:
        """An engine for the problem, or None to pass it on."""
        return None

    def average(self, fs: Sequence[Value]) -> list[float]:
        raise NotImplementedError

    def sample(self, size: int, rng: np.random.Generator) -> dict[Variable, np.ndarray]:
        raise NotImplementedError

    def mode(self) -> tuple[dict[Variable, float], float]:
        raise NotImplementedError

    def words(self) -> tuple[str, str]:
        """What a derivation says before the names of its variables, and after them."""
        return "Integrate over ", " numerically"


@functools.lru_cache(maxsize=1)
def _engines() -> list[type[Engine]]:
    found = {
        value
        for module in modules_of("engines") + modules_of("engines.simulation")
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Engine) and "rank" in vars(value)
    }
    return sorted(found, key=lambda each: each.rank)


def engine_for(problem: Problem) -> Engine:
    return next(engine for kind in _engines() if (engine := kind.taking(problem)) is not None)
