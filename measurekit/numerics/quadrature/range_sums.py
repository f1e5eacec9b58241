"""Sums over any run of a sequence of positive terms, in logs and without cancellation."""

import numpy as np

from measurekit.numerics.quadrature.panels import Floats, Indices
from measurekit.numerics.special.logspace import log_diff_exp

_BLOCK = 1024


class RangeSums:
    """`below[i]` is the log sum of the terms before i, and `above[i]` of those from i on."""

    def __init__(self, log_terms: Floats) -> None:
        self.log_terms = log_terms
        self.below = _running(log_terms)
        self.above = _running(log_terms[::-1])[::-1]

    def between(self, start: Indices, stop: Indices) -> Floats:
        """The log sum of the terms from `start` up to, but not including, `stop`."""
        sums = np.where(start == 0, self.below[stop], self.above[start])
        sums[stop <= start] = -np.inf
        inner = np.flatnonzero((start > 0) & (stop < len(self.log_terms)) & (stop > start))
        start, stop = start[inner], stop[inner]
        whole = np.minimum(self.below[stop], self.above[start])
        excess = np.where(self.below[stop] <= self.above[start], self.below[start], self.above[stop])
        differences = log_diff_exp(whole, np.minimum(excess, whole))
        cancels = ~(differences > whole - 4)
        differences[cancels] = self._by_halves(start[cancels], stop[cancels])
        sums[inner] = differences
        return sums

    def find(self, target: Floats, from_above: bool, slack: float | Floats) -> tuple[Indices, Floats]:
        """The first term by whose end the sum below reaches `target`, or the sum above falls to it.

        A sum within `slack` of the target counts, so that rounding never carries it across a run of
        zeros. Also returns the log of the part of the target that lies in that term.
        """
        last = len(self.log_terms) - 1
        if from_above:
            rows = np.minimum(np.searchsorted(-self.above[1:], -(target + slack)), last)
            passed = self.above[rows + 1]
        else:
            rows = np.minimum(np.searchsorted(self.below[1:], target - slack), last)
            passed = self.below[rows]
        return rows, log_diff_exp(target, np.minimum(passed, target))

    def _by_halves(self, start: Indices, stop: Indices) -> Floats:
        """Sum each run from aligned blocks of 1, 2, 4, ... terms."""
        sums = np.full(len(start), -np.inf)
        blocks = self.log_terms
        while (start < stop).any():
            odd = (start < stop) & (start % 2 == 1)
            sums[odd] = np.logaddexp(sums[odd], blocks[start[odd]])
            odd = (start < stop) & (stop % 2 == 1)
            sums[odd] = np.logaddexp(sums[odd], blocks[stop[odd] - 1])
            start, stop = (start + 1) // 2, stop // 2
            blocks = np.logaddexp(blocks[:-1:2], blocks[1::2])
        return sums


def _running(log_terms: Floats) -> Floats:
    """Running log sums from the empty one on; in blocks, so that rounding does not pile up."""
    if len(log_terms) <= _BLOCK:
        return np.append(-np.inf, np.logaddexp.accumulate(log_terms))
    padded = np.append(log_terms, np.full(-len(log_terms) % _BLOCK, -np.inf))
    within = np.logaddexp.accumulate(padded.reshape(-1, _BLOCK), axis=1)
    sums = np.logaddexp(within, _running(within[:, -1])[:-1, None]).ravel()
    return np.append(-np.inf, np.maximum.accumulate(sums[: len(log_terms)]))
