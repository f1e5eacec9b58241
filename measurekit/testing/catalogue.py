"""The maps and models that the strategies choose from. Each prints as the code that it runs."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from typing import Any

import numpy as np

import measurekit as mk


class Spelled:
    """A function that prints as a lambda."""

    def __init__(self, function: Callable[..., Any], body: str) -> None:
        self._function, self._body = function, body
        self.__signature__ = inspect.signature(function)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"lambda {', '.join(self.__signature__.parameters)}: {self._body}"

    def then(self, outer: Spelled) -> Spelled:
        inner = self._body if re.fullmatch(r"np\.[\w.]+\(.*\)", self._body) else f"({self._body})"
        return Spelled(lambda x: outer(self(x)), re.sub(r"\bx\b", inner, outer._body))


MAPS = [
    Spelled(lambda x: 0.5 - 1.5 * x, "0.5 - 1.5 * x"),
    Spelled(lambda x: np.abs(x), "np.abs(x)"),
    Spelled(lambda x: x**2, "x**2"),
    Spelled(lambda x: np.maximum(x, 0), "np.maximum(x, 0)"),
    Spelled(lambda x: np.clip(x, -1, 1.5), "np.clip(x, -1, 1.5)"),
    Spelled(lambda x: np.floor(x), "np.floor(x)"),
    Spelled(lambda x: np.arctan(x), "np.arctan(x)"),
    Spelled(lambda x: np.logaddexp(0, x), "np.logaddexp(0, x)"),
    Spelled(lambda x: np.sqrt(np.abs(x)), "np.sqrt(np.abs(x))"),
    Spelled(lambda x: x / (1 + x**2), "x / (1 + x**2)"),
    Spelled(lambda x: np.where(x < 0.7, x**3, 2 - x), "np.where(x < 0.7, x**3, 2 - x)"),
]


def _locations() -> list[mk.Measure]:
    spike_and_slab = 0.5 * mk.Dirac(0) + 0.5 * mk.Normal(0, 2)
    return [
        mk.Normal(0, 1),
        mk.Uniform(-1, 2),
        mk.Discrete([-1, 0, 2], [0.25, 0.5, 0.25]),
        spike_and_slab,
        mk.Cauchy(0, 1),
    ]


def _rates() -> list[mk.Measure]:
    edge_atom = 0.25 * mk.Dirac(1) + 0.75 * mk.Pareto(3, scale=1)
    return [mk.Gamma(2, rate=1), mk.Uniform(0.5, 3), mk.LogNormal(0, 0.5), edge_atom]


def _shares() -> list[mk.Measure]:
    return [mk.Beta(1, 1), mk.Beta(2, 3), mk.Beta(0.5, 0.5), 0.5 * mk.Dirac(0.5) + 0.5 * mk.Uniform(0, 1)]


PROBLEMS: list[tuple[Callable[[], list[mk.Measure]], Spelled]] = [
    (_shares, Spelled(lambda p: mk.Bernoulli(p), "Bernoulli(p)")),
    (_rates, Spelled(lambda t: mk.Poisson(t), "Poisson(t)")),
    (_locations, Spelled(lambda t: mk.Normal(t, 1), "Normal(t, 1)")),
    (_locations, Spelled(lambda t: mk.StudentT(2, t), "StudentT(2, t)")),
    (_rates, Spelled(lambda t: mk.Uniform(0, t), "Uniform(0, t)")),
    (_locations, Spelled(lambda t: mk.Normal(t, 1).censor(lower=0), "Normal(t, 1).censor(lower=0)")),
    (
        _shares,
        Spelled(
            lambda p: p * mk.Dirac(0) + (1 - p) * mk.Gamma(0.5, rate=1),
            "p * Dirac(0) + (1 - p) * Gamma(0.5, rate=1)",
        ),
    ),
    (
        _rates,
        Spelled(lambda t: mk.Exponential(rate=1).censor(upper=t), "Exponential(rate=1).censor(upper=t)"),
    ),
    (
        _locations,
        Spelled(lambda t: 0.5 * mk.Dirac(t) + 0.5 * mk.Normal(0, 2), "0.5 * Dirac(t) + 0.5 * Normal(0, 2)"),
    ),
    (
        lambda: [mk.Joint(v=mk.InverseGamma(3, scale=2), t=lambda v: mk.Normal(0, var=v))],
        Spelled(lambda t, v: mk.Normal(t, var=v), "Normal(t, var=v)"),
    ),
    (
        lambda: [mk.Joint(w=mk.Gamma(2, rate=1), a=mk.Gamma(3, rate=2))],
        Spelled(
            lambda w, a: 0.3 * mk.Dirac(w) + 0.7 * mk.Exponential(rate=a).shift(w),
            "0.3 * Dirac(w) + 0.7 * Exponential(rate=a).shift(w)",
        ),
    ),
]
