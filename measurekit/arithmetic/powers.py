"""The law of a sum of a random number of like terms, in few convolutions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from measurekit.arithmetic.atoms import paired, trimmed
from measurekit.arithmetic.lattices import unit
from measurekit.errors import UnsupportedError
from measurekit.numerics.convolution.convolved import Convolved
from measurekit.numerics.convolution.densities import Density, Mixed
from measurekit.numerics.convolution.depth import Depth
from measurekit.numerics.convolution.table import Table
from measurekit.numerics.special.logspace import log1mexp, log_sum_exp
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.weight import Weight

MOST_COUNTS = 20_000


class Powers:
    """Works on laws of mass 1, of the kind that a subclass can add and mix."""

    def __init__(self, depth: Depth) -> None:
        self.depth = depth

    def plus(self, first: Any, second: Any) -> Any:
        raise NotImplementedError

    def mixed(self, parts: Sequence[Any], logs: Any) -> Any:
        """The mixture with shares in proportion to exp(`logs`)."""
        raise NotImplementedError

    def held(self, law: Any) -> Any:
        """In the form that is quick to use again."""
        return law

    def times(self, law: Any, count: int) -> Any:
        if count == 1:
            return law
        half = self.times(law, count // 2)
        double = self.held(self.plus(half, half))
        return self.held(self.plus(double, law)) if count % 2 else double

    def series(self, law: Any, counts: np.ndarray, logs: np.ndarray) -> Any:
        """For sorted counts from 1 up. Blocks of them share the first powers, and meet in Horner's way."""
        counts = counts.astype(int)
        if counts.size < 3 or counts.size * math.log2(counts[-1]) < math.sqrt(np.ptp(counts)):
            return self.held(self.mixed([self.times(law, count) for count in counts], logs))
        skipped, width = counts[0] - 1, np.ptp(counts) + 1
        if width > MOST_COUNTS:
            raise UnsupportedError(
                f"The count ranges over {width:,} values that matter, and at most {MOST_COUNTS:,} are "
                "summed unless it is Poisson. Restrict the count, or use sample."
            )
        size, powers = math.isqrt(width - 1) + 1, [law]
        for count in range(2, size + 1):
            powers.append(self.held(self.plus(powers[count // 2 - 1], powers[(count - 1) // 2])))
        blocks = np.full(-(-width // size) * size, -np.inf)
        blocks[counts - counts[0]] = logs
        rest, rest_log = None, -np.inf
        for block in blocks.reshape(-1, size)[::-1]:
            parts, shares = [*powers, rest and self.plus(powers[-1], rest)], np.append(block, rest_log)
            rest_log = float(log_sum_exp(shares))
            kept = np.flatnonzero(shares > rest_log + self.depth.dropped - 20)
            rest = self.held(self.mixed([parts[i] for i in kept], shares[kept]))
        return self.held(self.plus(self.times(law, skipped), rest)) if skipped else rest

    def poisson(self, law: Any, rate: float) -> Any:
        """Given a count of at least 1: a short series for a small rate, which is then doubled."""
        doublings = max(math.ceil(math.log2(rate)) + 2, 0)
        rate, counts = rate / 2**doublings, np.arange(1.0, 400)
        logs = (counts - 1) * math.log(rate) - special.gammaln(counts + 1)
        kept = logs > self.depth.dropped - doublings
        total = self.series(law, counts[kept], logs[kept])
        for _ in range(doublings):
            # One of the two halves has terms, or both have.
            double, logs = self.plus(total, total), np.array([math.log(2) - rate, log1mexp(-rate)])
            is_both = logs[0] < self.depth.dropped - 20
            total, rate = self.held(double if is_both else self.mixed([total, double], logs)), 2 * rate
        return total


class DensityPowers(Powers):
    def plus(self, first: Density, second: Density) -> Density:
        return Convolved(first, second)

    def mixed(self, parts: Sequence[Density], logs: Any) -> Density:
        return parts[0] if len(parts) == 1 else Mixed(parts, logs - log_sum_exp(logs))

    def held(self, law: Density) -> Density:
        return law if isinstance(law, Table) else Table(law, self.depth)


class AtomPowers(Powers):
    def plus(self, first: Atoms, second: Atoms) -> Any:
        return self.held(paired(first, second, np.add)[0])

    def mixed(self, parts: Sequence[Atoms], logs: Any) -> Atoms:
        return Atoms.gathered(
            [part.weighted(Weight(1.0, log)) for part, log in zip(parts, logs, strict=True)]
        )

    def held(self, law: Any) -> Any:
        return unit(trimmed(law, self.depth.dropped - 15))
