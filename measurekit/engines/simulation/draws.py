"""Weighted draws: gathering enough of them, judging their weights, and averaging over them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from measurekit._threads import cached_property
from measurekit.analysis.ranges import bounds
from measurekit.engines.progress import Progress
from measurekit.engines.simulation.target import Points
from measurekit.errors import NotConvergedError, UndefinedError
from measurekit.expr import Program, Value, variables_of
from measurekit.numerics.quadrature.panels import Floats

HEAVIEST_TAIL = 0.7
LEAST_ESS = 400
"""With fewer draws the diagnostics mean little."""
_MOST_DRAWS_EACH = 300
_LARGEST_BATCH = 1 << 16
_CLIPPED_MASS = 2e-4
_EXTREME = 25.0
"""In mean absolute deviations."""


class Effort(NamedTuple):
    """The effective sample that a simulation must reach, and its seed."""

    ess: int = 4000
    seed: int = 0

    def generator(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream])


@dataclass(frozen=True, eq=False)
class Draws:
    """The mean of the weights over `count` tries estimates a mass. Tries of weight 0 are not kept."""

    at: Points
    log_weights: Floats
    count: int
    dependence: float = 1.0
    """How many of the draws are worth one independent draw, apart from their weights."""

    @staticmethod
    def of(at: Points, log_weights: Floats, count: int, dependence: float = 1.0) -> Draws:
        kept = log_weights > -np.inf
        if not kept.all():
            at, log_weights = {each: column[kept] for each, column in at.items()}, log_weights[kept]
        return Draws(at, log_weights, count, dependence)

    @staticmethod
    def joined(parts: Sequence[Draws]) -> Draws:
        at = {each: np.concatenate([part.at[each] for part in parts]) for each in parts[0].at}
        logs = np.concatenate([part.log_weights for part in parts])
        return Draws(at, logs, sum(part.count for part in parts), parts[0].dependence)

    @cached_property
    def _log_sum(self) -> float:
        top = np.max(self.log_weights, initial=-np.inf)
        return float(top + np.log(np.sum(np.exp(self.log_weights - top)))) if top > -np.inf else -math.inf

    @property
    def log_total(self) -> float:
        return self._log_sum - math.log(self.count)

    @cached_property
    def shares(self) -> Floats:
        return np.exp(self.log_weights - self._log_sum)

    @cached_property
    def ess(self) -> float:
        return 1 / float(self.shares @ self.shares) / self.dependence if self.shares.size else 0.0

    @property
    def error(self) -> float:
        """The relative standard error of the mass. Stratified draws do better than this says."""
        return math.sqrt(max(1 / self.ess - self.dependence / self.count, self.count**-2.0))

    def values(self, value: Value) -> Floats:
        used = [each for each in self.at if each in variables_of(value)] or list(self.at)[:1]
        values = Program([value], used).first(*[self.at[each] for each in used]) * 1.0
        if np.isnan(values).any():
            raise UndefinedError(
                f"{value} is undefined on a part of the measure. Restrict the measure first."
            )
        return values

    def estimate(self, value: Value) -> tuple[float, float]:
        """The average of a value that has one, and its standard error."""
        values = self.values(value)
        mean = float(self.shares @ values)
        terms = self.shares * np.abs(values - mean)
        # A large term with an ordinary value comes from its weight, and the error allows for that.
        is_extreme = abs(values[terms.argmax()] - mean) > _EXTREME * terms.sum()
        is_doubtful = is_extreme and is_heavy(terms, 0.05) and not np.isfinite(bounds(value)).all()
        if is_doubtful or not math.isfinite(mean):
            raise NotConvergedError(
                f"A few extreme draws decide the average of {value!r:.80}, so it may not exist. Ask for a "
                "quantile, or for the average of a bounded function."
            )
        return mean, math.sqrt(self.dependence * float(terms @ terms))


Source = Callable[[np.random.Generator, int], Draws]


def pareto_shape(terms: Floats) -> float:
    """The shape k of the largest terms' tail, by Zhang and Stephens' estimate. Moments below 1/k exist."""
    size = int(min(len(terms) / 5, 3 * math.sqrt(len(terms))))
    if size < 10:
        return math.inf
    tail = np.sort(np.partition(terms, -size - 1)[-size - 1 :])
    excess = tail[1:] - tail[0]
    if not excess[size // 4] > 1e-9 * tail[-1]:
        return 0.0 if tail[-size // 8] > tail[-1] / 100 else math.inf
    excess = excess / excess[-1]
    rates = 1 + (1 - np.sqrt(40 / (np.arange(40) + 0.5))) / (3 * excess[size // 4])
    shapes = np.log1p(-rates[:, None] * excess).mean(axis=1)
    fits = size * (np.log(-rates / shapes) - shapes - 1)
    shares = np.exp(fits - fits.max())
    return float(np.log1p(-(shares @ rates) / shares.sum() * excess).mean())


def is_heavy(terms: Floats, harmless_share: float) -> bool:
    """Whether a sum cannot be trusted. Terms that are all small can show any shape, to no effect."""
    if terms.max() <= harmless_share * terms.sum():
        return False
    return int(np.count_nonzero(terms)) > 50 and pareto_shape(terms[terms > 0]) > HEAVIEST_TAIL


def gathered(source: Source, rng: np.random.Generator, ess: int, first: Draws | None = None) -> Draws:
    """Enough draws for an effective sample of `ess`, with weights whose tail is light enough."""
    draws = first or source(rng, min(ess, _LARGEST_BATCH))
    most = _MOST_DRAWS_EACH * max(ess, 1000)
    with Progress("effective draws", ess) as progress:
        while draws.ess < ess or is_heavy(draws.shares, 10 / ess):
            progress.reach(draws.ess)
            needed = draws.count * ess / max(draws.ess, 1.0)
            if draws.count >= most or needed > 2 * most and draws.count > most / 20:
                raise NotConvergedError(
                    f"Importance sampling reached an effective sample of {draws.ess:.0f} of {ess} in "
                    f"{draws.count:,} draws, with Pareto k = {pareto_shape(draws.shares):.2f}. "
                    "Reparametrise the model, so that no parameter sets the scale of others."
                )
            more = 1.03 * needed - draws.count + 64 if draws.ess < ess else draws.count
            draws = Draws.joined([draws, source(rng, int(min(more, 8 * draws.count, _LARGEST_BATCH)))])
    return draws


def unweighted(source: Source, pilot: Draws, rng: np.random.Generator, size: int) -> Points:
    """Fresh independent draws by rejection, under a ceiling that clips a sliver of the pilot's mass."""
    shares = np.sort(pilot.shares)[::-1]
    clipped = np.cumsum(shares) - shares * np.arange(1, len(shares) + 1)
    ceiling = shares[np.searchsorted(clipped, _CLIPPED_MASS, side="right") - 1] * pilot.count
    parts, missing = [{each: column[:0] for each, column in pilot.at.items()}], size
    with Progress("draws", size) as progress:
        while missing > 0:
            draws = source(rng, int(min(1.1 * missing * ceiling + 32, _LARGEST_BATCH)))
            kept = rng.random(len(draws.log_weights)) * ceiling < np.exp(draws.log_weights - pilot.log_total)
            parts.append({each: column[kept] for each, column in draws.at.items()})
            missing -= int(kept.sum())
            progress.reach(size - missing)
    return {each: np.concatenate([part[each] for part in parts])[:size] for each in pilot.at}
