"""The number of terms in a random sum."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import special

from measurekit.arithmetic.atoms import trimmed
from measurekit.arithmetic.lattices import Listed, listing, summed_over, unit
from measurekit.errors import UnsupportedError
from measurekit.numerics.convolution.depth import BULK, TAILS, Depth, OutOfReachError
from measurekit.numerics.special.logspace import log_sum_exp
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.quantiles import span
from measurekit.pieces.run import Run
from measurekit.pieces.weight import Weight
from measurekit.sets import WHOLE_NUMBERS, Interval

_MOST_SPLITS = 30_000_000


def too_far() -> OutOfReachError:
    return OutOfReachError(
        "This point is so far in the tail of a random sum that its probability is below 1e-325, and its "
        "logarithm is not worked out. Ask at a nearer point."
    )


def splits(counts: Atoms, kept: float, lost: float) -> np.ndarray:
    """The log chance of each count (a row) with each number of its items kept (a column)."""
    n, m = counts.points[:, None], np.arange(counts.points[-1] + 1)
    if n.size * m.size > _MOST_SPLITS:
        raise UnsupportedError(
            f"The count reaches {m[-1]:,.0f}, too far to split its terms by kind. Use a Poisson count, "
            "restrict the count, or use sample."
        )
    rest, factorials = np.maximum(n - m, 0), special.gammaln(m + 1)
    ways = special.gammaln(n + 1) - factorials - factorials[rest.astype(int)]
    logs = ways + special.xlogy(m, kept) + special.xlogy(rest, lost) + counts.weight.log[:, None]
    return np.where(m <= n, logs, -np.inf)


def log_of_none(count: Atoms | Run, lost: float) -> float:
    """The log chance that every item is lost."""
    if isinstance(getattr(count, "law", None), Listed):
        for depth in (BULK, TAILS):
            atoms = listing(count, depth)
            if (
                log := float(log_sum_exp(atoms.weight.log + special.xlogy(atoms.points, lost)))
            ) > depth.trusted:
                break
        return log
    return float(
        summed_over(unit(count), lambda rest: special.xlogy(-rest, lost), np.zeros(1), np.zeros(1))[0]
    )


class Thinned(Listed):
    """A count whose items are each kept with one chance."""

    def __init__(self, count: Atoms | Run, kept: float, lost: float) -> None:
        super().__init__(0.0, span([count])[1])
        self.count, self.kept, self.lost = count, kept, lost

    def masses(self, depth: Depth) -> Any:
        counts = trimmed(listing(self.count, depth), depth.dropped - 15)
        logs = np.asarray(log_sum_exp(splits(counts, self.kept, self.lost), axis=0))
        return Atoms.of(np.arange(logs.size, dtype=float), Weight(1.0, logs))[0]

    def beyond(self, upper: bool | None, k: np.ndarray) -> np.ndarray:
        if upper or np.any(k):
            raise too_far()
        return np.full(k.size, log_of_none(self.count, self.lost))

    def exact_mean(self) -> float:
        return self.kept * self.count.mean()

    def exact_var(self) -> float:
        return self.kept * (self.kept * self.count.variance() + self.lost * self.count.mean())

    def exact_sample(self, rng: np.random.Generator, size: Any) -> Any:
        return rng.binomial(np.asarray(self.count.draw(rng, size), dtype=np.int64), self.kept)


def is_whole_family(count: Any) -> bool:
    return isinstance(count, Run) and not any(count.cut) and count.frame is WHOLE_NUMBERS


def poisson_rate(count: Any) -> float | None:
    is_poisson = is_whole_family(count) and getattr(count.law, "is_poisson", False)
    return float(count.parameters[0]) if is_poisson else None


def thinned(count: Any, kept: float, lost: float) -> Any:
    if is_whole_family(count) and hasattr(count.law, "exact_thinned"):
        return count.law.exact_thinned(kept, lost, *count.parameters).pieces[0].weighted(count.weight)
    return Thinned(count, kept, lost).piece(count.total, WHOLE_NUMBERS, has_gaps=False)


def tilted(count: Atoms | Run, chance: float) -> Any:
    """The count, given that each of its items passes a test with this chance."""
    if isinstance(count, Run) and isinstance(law := count.law, Thinned):
        passing = law.lost + law.kept * chance
        return thinned(tilted(law.count, passing), law.kept * chance / passing, law.lost / passing)
    atoms = listing(count, TAILS)
    return unit(Atoms.of(atoms.points, atoms.weight * Weight(1.0, atoms.points * np.log(chance)))[0])


def positive(count: Atoms | Run) -> Any:
    """The part from 1 up, or None."""
    parts = count.restricted(Interval(0.5, np.inf))
    return parts[0] if parts and not parts[0].total.is_zero else None


def positive_moments(count: Atoms | Run) -> tuple[float, float]:
    """The mean and the variance, given a count of at least 1."""
    share = (positive(count).total / count.total).value
    mean = count.mean() / share
    if share < 1e-3 and mean < 100:
        atoms = listing(positive(count), BULK)
        return mean, atoms.variance()
    variance = count.variance() / share - mean**2 * (count.mass_at(0.0) / count.total).value
    return mean, max(variance, 0.0) if mean < np.inf else np.inf
