"""Sums of smooth terms over long runs of whole numbers, at a cost that grows with the log of the length.

A run is cut into panels that double in length away from its ends, so the terms may change fast next to
either end but must not have a narrow peak in between. Each panel is summed from a few of its own terms.
"""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from measurekit.numerics.special.elementwise import Values, by_rows

_NODES = 24
# Shorter panels are added term by term.
_SHORTEST = 64


def log_smooth_sum(
    log_term: Callable[..., Values], first: Values, last: Values, *parameters: Values
) -> Values:
    """log of the sum of e^log_term(k, *parameters) from k = `first` to `last`; -inf where there is no k."""
    return by_rows(partial(_sum_columns, log_term), first, last, *parameters)


def _sum_columns(log_term: Callable[..., Values], first: Values, last: Values, *parameters: Values) -> Values:
    offsets, weights = _layout(np.maximum(last - first + 1, 0.0))
    logs = np.where(weights != 0, log_term(np.clip(first + offsets, first, last), *parameters), -np.inf)
    top = logs.max(axis=1, keepdims=True)
    top[top == -np.inf] = 0.0
    return top[:, 0] + np.log(np.sum(weights * np.exp(logs - top), axis=1))


def _layout(count: Values) -> tuple[Values, Values]:
    """For a column of runs, the places of the terms to take and their weights, padded with weights of 0.

    The doubling panels cover `reach` terms from each end. The rest is cut by its length's binary digits.
    """
    reach = np.maximum(2.0 ** (np.frexp(count)[1] - 2), _SHORTEST)
    singles = np.minimum(count, 2 * _SHORTEST + count % _SHORTEST)
    i = np.arange(max(singles.max(), 1))
    inner = np.where(i < singles - _SHORTEST, reach - _SHORTEST, count - singles)
    offsets, weights = i + (i >= _SHORTEST) * inner, 1.0 * (i < singles)
    if np.all(count == singles):
        return offsets, weights
    lengths = 2.0 ** np.arange(np.log2(_SHORTEST), np.log2(reach.max()) + 0.5)
    rest = np.maximum(count - 2 * reach, 0.0)
    starts = np.stack(np.broadcast_arrays(lengths, count - 2 * lengths, reach + rest % lengths), axis=1)
    is_used = np.stack([lengths < reach, lengths < reach, rest // lengths % 2 == 1], axis=1)
    nodes, shares = np.stack([_rule(length) for length in lengths.tolist()], axis=1)
    panels = (starts[..., None] + nodes).reshape(len(count), -1)
    shares = (is_used[..., None] * shares).reshape(panels.shape)
    return np.hstack([offsets, panels]), np.hstack([weights, shares])


@lru_cache(maxsize=128)
def _rule(length: float) -> tuple[Values, Values]:
    """Gauss's rule for a sum of `length` terms, moved to whole nodes, which floats hold exactly."""
    j = np.arange(1.0, _NODES)
    # The recurrence of Gram's orthonormal polynomials, on the panel scaled to (-1, 1).
    links = j * np.sqrt((1 - (j / length) ** 2) / (4 * j * j - 1))
    middle = (length - 1) / 2
    nodes = np.rint(middle + length / 2 * np.linalg.eigvalsh(np.diag(links, -1)))
    x = (nodes - middle) / (length / 2)
    values = [np.ones(_NODES), x / links[0]]
    for before, link in zip(links, links[1:], strict=False):
        values.append((x * values[-1] - before * values[-2]) / link)
    return nodes, length * np.linalg.solve(values, np.eye(_NODES)[0])
