"""What the laws that split a whole into shares or counts have in common."""

from collections.abc import Callable

import numpy as np

from measurekit.errors import UnsupportedError
from measurekit.expr import Value
from measurekit.measures.measure import Measure
from measurekit.numerics.special.elementwise import any_true, short_list


def others(weights: Value) -> Value:
    """The sum of all entries but each, without the cancellation of a subtraction."""
    zero = np.zeros((*weights.shape[:-1], 1))
    before = np.cumsum(np.concatenate([zero, weights[..., :-1]], axis=-1), axis=-1)
    after = np.cumsum(np.concatenate([zero, weights[..., :0:-1]], axis=-1), axis=-1)
    return before + after[..., ::-1]


def shares_of(weights: Value) -> Value:
    return weights / (sum(short_list(weights)) or np.sum(weights, axis=-1, keepdims=True))


def near_certainty(logs: Value, counts: Value, weights: Value, all_in_one: Callable[..., Value]) -> Value:
    """`logs`, with those near 0 from `all_in_one(trials, weight, other weights)`, which does not cancel.

    Only counts that all fall on the heaviest outcome have more than half of the mass.
    """
    if not any_true(is_near := logs > -0.5):
        return logs
    own, rest = np.max(weights, axis=-1), np.min(others(np.asarray(weights)), axis=-1)
    mended: Value = np.where(is_near & (rest > 0), all_in_one(np.sum(counts, axis=-1), own, rest) + 0.0, logs)
    return mended[()]


def choice_variance(weights: Value) -> Value:
    """Of the indicators of one choice, made in proportion to the weights."""
    return shares_of(weights) * (others(weights) / np.sum(weights, axis=-1, keepdims=True))


def choice_covariance(weights: Value) -> Value:
    shares = shares_of(weights)
    apart = -shares[..., :, None] * shares[..., None, :]
    return np.where(np.eye(weights.shape[-1], dtype=bool), choice_variance(weights)[..., None], apart)


def pooled(places: np.ndarray, weights: np.ndarray, law: Callable[[np.ndarray], Measure]) -> Measure | None:
    """The law of some entries, through the smaller `law` in which all the others are one last entry."""
    if places.ndim != 1 or np.unique(places).size != places.size:
        return None
    rest = np.delete(weights, places)
    if not rest.size:
        return law(weights[places])
    return law(np.append(weights[places], rest.sum()))[:-1] if rest.size > 1 else None


def apportioned(n: Value, weights: np.ndarray) -> np.ndarray:
    """The least counts that maximise the product of `weights ** counts / counts!` (D'Hondt's rule)."""
    counts = np.floor(np.expand_dims(n, -1) * shares_of(weights))
    last_first = np.arange(weights.shape[-1])[::-1]
    while np.any(short := counts.sum(axis=-1) < n):
        gains = (weights / (counts + 1))[..., ::-1]
        best = np.argmax(gains >= gains.max(axis=-1, keepdims=True) * (1 - 1e-15), axis=-1)
        counts += (last_first == best[..., None]) & short[..., None]
    return counts


def draw_counts(rng: np.random.Generator, size: tuple[int, ...], n: Value, p: np.ndarray) -> np.ndarray:
    """Multinomial draws. Chances are ratios to the sum of the later ones, which keeps tiny ones."""
    if np.any(n >= 2.0**63):
        raise UnsupportedError("Draws of count vectors are limited to 9e18 trials. Use a normal law.")
    later = np.cumsum(p[..., ::-1], axis=-1)[..., ::-1]
    chances = np.where(later > 0, p / later, 0.0)
    counts, left = np.empty((*size, p.shape[-1]), np.int64), np.asarray(n, dtype=np.int64)
    for i in range(p.shape[-1] - 1):
        counts[..., i] = drawn = rng.binomial(left, chances[..., i], size)
        left = left - drawn
    counts[..., -1] = left
    return counts
