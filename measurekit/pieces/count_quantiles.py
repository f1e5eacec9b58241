"""Quantiles of a law of whole numbers, by a short search from the normal law with its mean and variance."""

from typing import Any

import numpy as np
from scipy import special

from measurekit.pieces import law as laws
from measurekit.sets.matching import LARGEST_WHOLE

_MOST_STEPS = 40
# A level this near the edge of a step, relatively, is left to a search that knows how it was rounded.
_MARGIN = 1e-11
_LEAST_LEVEL = 1e-290
_SHORTEST_TABLE = 32


def is_searchable(law: Any) -> bool:
    has_formulas = all(laws.formula(law, name) for name in ("logcdf", "mean", "var"))
    return has_formulas and hasattr(law, "from_parameters") and not law.ranks


def count_quantile(law: Any, parameters: tuple[Any, ...], lo: Any, hi: Any, level: Any, upper: bool) -> Any:
    """The least k with `cdf(k) >= level` or, if `upper`, `sf(k) <= level`. NaN where that is in doubt.

    The law lives from `lo` to `hi`. Everything may be batched.
    """
    sign = -1.0 if upper else 1.0
    shape = np.broadcast(level, lo, hi, *parameters).shape

    def flat(value: Any) -> Any:
        return np.broadcast_to(value, shape).ravel() if np.ndim(value) else value

    def rising(k: np.ndarray, places: Any) -> np.ndarray:
        return np.full(k.shape, sign) * laws.tail(law, [_at(each, places) for each in parameters], k, upper)

    parameters = tuple(map(flat, parameters))
    target = np.full(shape, sign * level).ravel()
    z, slope = sign * special.ndtri(sign * target), np.sqrt(law.exact_var(*parameters))
    guess = law.exact_mean(*parameters) + slope * z
    # Each answer lies above the first row and not above the second.
    ends, reached = np.empty((2, 2, target.size))
    ends[0], ends[1], reached[0], reached[1] = flat(lo) - 1, flat(hi), -1.0 * upper, 1.0 - upper
    is_sought = np.abs(guess) < LARGEST_WHOLE / 2
    if is_sought.any() and not any(map(np.ndim, (lo, hi, *parameters))):
        table = _table(guess[is_sought], slope, lo, hi)
        tails = np.concatenate([reached[0, :1], rising(table, None), reached[1, :1]])
        if not np.isnan(tails).any():
            rows = np.searchsorted(tails[1:-1], target) + np.arange(2)[:, None]
            ends, reached = np.concatenate([[lo - 1], table, [hi]])[rows], tails[rows]
    places = np.flatnonzero(is_sought & (ends[1] - ends[0] > 1))
    guess, slope = guess[places], _at(slope, places)
    last = np.full((2, places.size), np.nan)
    for _ in range(_MOST_STEPS):
        if not places.size:
            break
        low, high = ends[:, places]
        k = _inside(guess, low, high)
        tail = rising(k, places)
        row = (tail >= target[places]).astype(np.intp)
        ends[row, places], reached[row, places] = k, tail
        # On the scale of normal scores a cdf is nearly straight, so secants close in at once.
        score = sign * special.ndtri(sign * tail)
        secant = (k - last[0]) / (score - last[1])
        slope = np.where((secant > 0) & (secant < np.inf), secant, slope)
        guess = k + slope * (z[places] - score)
        going = np.where(row, k - low, high - k) > 1
        places, guess, slope, last = places[going], guess[going], slope[going], np.stack([k, score])[:, going]
    clearance = np.minimum(target - reached[0], reached[1] - target)
    is_sure = (ends[1] - ends[0] == 1) & (clearance > _MARGIN * sign * target + _LEAST_LEVEL)
    return np.where(is_sure & (np.abs(ends[1]) < LARGEST_WHOLE), ends[1] + 0.0, np.nan).reshape(shape)


def _at(value: Any, places: Any) -> Any:
    return value[places] if np.ndim(value) else value


def _table(guesses: np.ndarray, sd: float, lo: float, hi: float) -> np.ndarray:
    """Whole numbers around the guesses, as close together as their count warrants."""
    first, last = max(lo, np.floor(guesses.min() - sd) - 2), min(hi - 1, np.ceil(guesses.max() + 2 * sd) + 2)
    return np.arange(first, last + 1, max(1.0, np.ceil((last - first) / (_SHORTEST_TABLE + guesses.size))))


def _inside(guess: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A whole number strictly between `low` and `high`: the guess, unless that is far outside."""
    halved = np.where(
        high < np.inf, np.where(low > -np.inf, low / 2 + high / 2, high - np.abs(high)), 2 * low
    )
    k = np.ceil(np.where((low - 1 < guess) & (guess < high + 1), guess, halved))
    return np.minimum(np.maximum(k, low + 1), high - 1)
