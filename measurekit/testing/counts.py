"""Exact tests of how many draws fall in intervals that were fixed without looking at them.

A count is binomial, or hypergeometric given its total with a second sample. Each interval has a share of the
false-alarm rate, so the union bound holds that rate at any sample size. Rounding may carry a draw across an
end, so too many draws are held against a slightly wider interval, and too few against a narrower one.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np
from scipy import stats

LARGEST = 1e300
"""Draws beyond this, which may have overflowed, count as lying here."""
_RELATIVE_ERROR, _ABSOLUTE_ERROR = 2e-6, 1e-9
_BODY_CUTS, _MOST_ATOMS, _SUSPECTS = 32, 100, 6


def fail(law: str, evidence: str) -> NoReturn:
    raise AssertionError(f"Broken law: {law}. {evidence}")


def at_most(probability: Any) -> Any:
    """The most that a computed probability can be, at the library's stated accuracy."""
    return np.clip(probability * (1 + _RELATIVE_ERROR) + _ABSOLUTE_ERROR, 0, 1)


def at_least(probability: Any) -> Any:
    return np.clip(probability * (1 - _RELATIVE_ERROR) - _ABSOLUTE_ERROR, 0, 1)


def binomial_tail(size: int, found: np.ndarray, shares: np.ndarray, is_excess: bool) -> np.ndarray:
    """The most that the chance can be of `found` or more among `size` draws, or of that many or fewer."""
    if is_excess:
        return stats.binom.sf(found - 1, size, at_most(shares))
    return stats.binom.cdf(found, size, at_least(shares))


def cuts_of(pilot: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Places spread over the body and the tails of a sample, and which of them it repeats."""
    ordered = np.sort(pilot)
    tail = 2 ** np.arange(max(int(np.log2(len(pilot) / _BODY_CUTS)), 0) + 1) - 1
    body = np.arange(1, _BODY_CUTS) * len(pilot) // _BODY_CUTS
    values, repeats = np.unique(ordered, return_counts=True)
    repeated = values[repeats > 1][np.argsort(-repeats[repeats > 1], kind="stable")[:_MOST_ATOMS]]
    cuts = np.union1d(ordered[np.concatenate([tail, body, -1 - tail])], repeated)
    return np.clip(cuts, -LARGEST / 2, LARGEST / 2), np.isin(cuts, repeated)


class Count(NamedTuple):
    """The draws in one interval, beside the share that the law gives it."""

    lo: float
    hi: float
    found: int
    size: int
    share: float
    chance: float


class Intervals:
    """Half-lines, stretches between cuts, and a sliver about each atom. `room` bounds the rounding."""

    def __init__(self, cuts: np.ndarray, is_atom: np.ndarray, room: Any) -> None:
        room = np.broadcast_to(room, cuts.shape)
        self._places = np.concatenate([cuts, cuts[is_atom], [-np.inf, np.inf]])
        self._room = np.concatenate([room, room[is_atom], [0, 0]])
        # An end lies just beside its cut, so that an atom is well inside or well outside.
        self._ends = self._places + 2 * np.where(np.arange(len(self._room)) < len(cuts), 1, -1) * self._room
        above, below = np.arange(len(cuts)), len(cuts) + np.arange(is_atom.sum())
        self._kinds = [
            (below, above[is_atom]),
            (np.full(len(cuts), -2), above),
            np.triu_indices(len(cuts), 1),
        ]

    def _worst(
        self, draws: np.ndarray, shares_below: Callable[..., Any], chances: Callable[..., Any], rate: float
    ) -> Count | None:
        size, counts = len(draws), np.searchsorted(np.sort(draws), self._ends, "right")
        least, most = shares_below(np.stack([self._ends - self._room, self._ends + self._room]))
        kinds = [kind for kind in self._kinds if len(kind[0])]
        for lo, hi in kinds:
            found, allowed = np.maximum(counts[hi] - counts[lo], 0), rate / (2 * len(kinds) * len(lo))
            for sign, shares in (1, most[hi] - least[lo]), (-1, least[hi] - most[lo]):
                shares = np.clip(shares, 0, 1)
                # Leaving tests out cannot raise the rate, and only the largest gaps can fail.
                gaps = sign * (np.arcsin(np.sqrt(found / size)) - np.arcsin(np.sqrt(shares)))
                suspects = np.argsort(-gaps)[:_SUSPECTS]
                suspects = suspects[gaps[suspects] * np.sqrt(size) > 1]
                chance = chances(found[suspects], shares[suspects], sign > 0) if len(suspects) else [1.0]
                if np.min(chance) <= allowed:
                    k = suspects[np.argmin(chance)]
                    ends = self._places[lo[k]], self._places[hi[k]]
                    return Count(*ends, int(found[k]), size, shares[k], np.min(chance))
        return None

    def against_cdf(self, draws: np.ndarray, cdf: Callable[..., Any], rate: float) -> Count | None:
        """An interval whose count the cdf rules out. Right draws give one with a chance below `rate`."""
        return self._worst(draws, cdf, functools.partial(binomial_tail, len(draws)), rate)

    def against_sample(self, draws: np.ndarray, reference: np.ndarray, rate: float) -> Count | None:
        """The same for a law that is known through other draws: Fisher's exact test."""
        ordered, size = np.sort(reference), len(reference)

        def chances(found: np.ndarray, shares: np.ndarray, is_excess: bool) -> np.ndarray:
            urn = size + len(draws), found + np.rint(shares * size).astype(int), len(draws)
            return stats.hypergeom.sf(found - 1, *urn) if is_excess else stats.hypergeom.cdf(found, *urn)

        return self._worst(draws, lambda x: np.searchsorted(ordered, x, "right") / size, chances, rate)


def evidence(count: Count, subject: str) -> str:
    place = f"at {count.hi:.10g}" if count.lo == count.hi else f"in ({count.lo:.6g}, {count.hi:.6g}]"
    return (
        f"{count.found:,} of {count.size:,} {subject} lie {place}, where about "
        f"{count.share * count.size:,.1f} are expected (p = {count.chance:.1g})."
    )
