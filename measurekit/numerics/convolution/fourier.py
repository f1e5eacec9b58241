"""The middle of the cdf of a sum, from the product of its terms' characteristic functions.

One Fourier series serves any number of terms, with no table in between. Its error is absolute, so it gives
nothing in the tails, and nothing at all for a sum that is too rough or too heavy-tailed for a short series.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

LEFT_OUT = 1e-17
"""The mass that a term may have beyond each of its ends."""

RELATIVE_ERROR = 1e-10
"""The most that a value may have. One that could have more is left to the tables."""

_TRUNCATION = 1e-14
_ROUNDING = 1e-15
_LARGEST_ERROR = 1e-12
_COARSE_ERROR = 1e-8  # of a rule with half the nodes, which the whole rule about squares
_WAVES_FOR_EACH_TERM = 200  # a longer series costs more than the tables that it saves
_MOST_WAVES = 2048
_MOST_NODES = 8192
_DEGREE = 9


class Term(NamedTuple):
    """`copies` independent variables with one density, whose `spread` is like a standard deviation."""

    log_density: Callable[[np.ndarray], np.ndarray]
    lo: float
    hi: float
    spread: float
    copies: int = 1


class Middle(NamedTuple):
    """A Taylor polynomial of the cdf about each point of a grid, and the least tail that keeps its digits."""

    start: float
    step: float
    powers: np.ndarray
    least: float

    def tail(self, x: np.ndarray, upper: bool) -> np.ndarray:
        """The mass on one side of each point, or NaN where either side has too little."""
        place = np.fmin(np.fmax((x - self.start) / self.step, 0.0), self.powers.shape[1] - 1)
        nearest = np.rint(place)
        rows, offset = self.powers.take(nearest.astype(np.intp), axis=1), place - nearest
        below = rows[-1]
        for row in rows[-2::-1]:
            below *= offset
            below += row
        return np.where(np.abs(below - 0.5) < 0.5 - self.least, 1 - below if upper else below, np.nan)


@functools.lru_cache(maxsize=128)
def _rule(count: int) -> tuple[np.ndarray, np.ndarray]:
    """The tanh-sinh rule on (0, 1), which bears poles at 0. Each of the two rows is a rule of its own."""
    s = (np.arange(count).reshape(-1, 2).T - count / 2) * (7.5 / count) - 0.4
    z = np.pi * np.sinh(s)
    return 1 / (1 + np.exp(-z)), 15 * np.pi / count * np.cosh(s) / (2 + 2 * np.cosh(z))


def _geometric(first: np.ndarray | float, ratio: np.ndarray, count: int) -> np.ndarray:
    rows = np.empty((count, *ratio.shape), complex)
    rows[0] = first
    for k in range(1, count):
        np.multiply(rows[k - 1], ratio, out=rows[k])
    return rows


def _characteristic(term: Term, period: float, side: int) -> tuple[np.ndarray, float] | None:
    """Of the distance from `lo`, at the first `side**2` multiples of 2π / `period`, and its error."""
    width = term.hi - term.lo
    needed = 80 + width * (13 * side**2 / period + 8 / term.spread)
    count = 2 * round(
        2 ** (math.ceil(4 * math.log2(needed)) / 4) / 2
    )  # one of a few sizes, so that rules are kept
    for nodes in (count, 2 * count):
        if nodes > _MOST_NODES:
            break
        shares, weights = _rule(nodes)
        masses = np.exp(term.log_density(term.lo + width * shares)) * (width * weights)
        # Wave a * side + b is a product of two, so that all the sums are one product of matrices.
        turn = np.exp(shares * (-2j * np.pi * width / period))
        low = _geometric(1.0, turn, side)
        high = _geometric(masses, low[-1] * turn, side)
        even, odd = (high.transpose(1, 0, 2) @ low.transpose(1, 2, 0)).reshape(2, -1)
        waves = even + odd
        error = abs(waves[0] / 2 - 1)
        if not error < 1e-6:
            break
        if error < _LARGEST_ERROR and np.abs(even - odd).max() < _COARSE_ERROR:
            return waves / waves[0], error
    return None


def _series(terms: Sequence[Term], period: float) -> tuple[np.ndarray, float] | None:
    """The characteristic function of the sum, as far as it matters, and the error that it gives the cdf."""
    most = min(_WAVES_FOR_EACH_TERM * sum(term.copies for term in terms), _MOST_WAVES)
    length = max(2.5 * period / math.hypot(*[term.spread * term.copies**0.5 for term in terms]), 36)
    while length <= most:
        side = math.ceil(length**0.5)
        waves, error, length = np.ones(side**2, complex), 0.0, side**2
        for term in terms:
            if (found := _characteristic(term, period, side)) is None:
                return None
            waves *= found[0] ** term.copies
            error += term.copies * (found[1] + _ROUNDING)
        # The last quarter of the series bounds what follows it, and its fall shows how much more is needed.
        sizes = np.abs(waves[1:]) / np.arange(1, length)
        last, earlier = sizes[3 * length // 4 :].sum(), sizes[3 * length // 8 : length // 2].sum()
        if last < _TRUNCATION:
            return waves, error + last
        doublings = math.log(last / _TRUNCATION) / math.log(max(earlier / last, 1.1))
        if length >= most or doublings > math.log2(most / length) + 2:
            break
        length = min(length * 2 ** min(doublings + 0.1, 1.5), most)
    return None


def middle_of_sum(terms: Sequence[Term], shift: float = 0.0, size: float = 0.0) -> Middle | None:
    """Of `shift` plus the terms, where a short series is accurate.

    The sum is known only to the rounding of numbers of this `size`.
    """
    starts = [shift, *[term.copies * term.lo for term in terms]]
    period = sum(term.copies * (term.hi - term.lo) for term in terms)
    if not (1e-200 < period < 1e200 and all(term.spread > 0 and term.lo < term.hi for term in terms)):
        return None
    if (found := _series(terms, period)) is None:
        return None
    waves, error = found
    cells = 1 << math.ceil(math.log2(4 * waves.size))
    # Row d holds the waves of the d-th derivative over d!, with a cell as the unit of length.
    turns = np.arange(1, waves.size) * (2j * np.pi / cells)
    rows = np.zeros((_DEGREE + 2, waves.size), complex)
    rows[0, 1:], rows[1:, 1:] = waves[1:] / turns, turns / np.arange(1, _DEGREE + 2)[:, None]
    rows = rows.cumprod(axis=0)
    powers = np.fft.irfft(rows[:-1], cells)
    powers[0] += np.arange(cells) / cells - powers[0, 0]
    powers[1] += 1 / cells
    powers[:, 0], powers[:, -1] = 0.0, 0.0  # points off the grid come here, and are left to the tables
    error += np.abs(rows[-1]).sum() / cells / 2**_DEGREE
    # Rounding moves the start, and each point within the period.
    slip = np.finfo(float).eps * (size + sum(map(abs, starts[1:])) + period)
    error += slip * powers[1].max() * cells / period
    if not error < _LARGEST_ERROR:
        return None
    return Middle(math.fsum(starts), period / cells, powers, error / RELATIVE_ERROR)
