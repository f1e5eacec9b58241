"""Sums of smooth terms over long runs of whole numbers, at a cost that grows with the log of the length.

A run is cut into panels that double in length away from its ends, so the terms may change fast next to
either end but must not have a narrow peak in between. Each panel is summed from a few of its own terms.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from measurekit.numerics.elementwise import Values, by_rows

_NODES = 24
# Shorter panels are added term by term.
_SHORTEST_POWER = 6


def log_smooth_sum(
    log_term: Callable[..., Values], first: Values, last: Values, *parameters: Values
) -> Values:
    """log of the sum of e^log_term(k, *parameters) from k = `first` to `last`; -inf where there is no k."""
    return by_rows(partial(_sum_columns, log_term), first, last, *parameters)


def _sum_columns(log_term: Callable[..., Values], first: Values, last: Values, *parameters: Values) -> Values:
    offsets, weights = _layout(np.maximum(last - first + 1, 0.0)[:, 0])
    logs = np.where(weights != 0, log_term(np.minimum(first + offsets, last), *parameters), -np.inf)
    top = logs.max(axis=1, keepdims=True)
    top[top == -np.inf] = 0.0
    return top[:, 0] + np.log(np.sum(weights * np.exp(logs - top), axis=1))


def _layout(count: Values) -> tuple[Values, Values]:
    """For each run, the places of the terms to take and their weights, padded with weights of 0."""
    done, left = np.zeros(len(count)), count
    offsets, weights = [], []
    while not offsets or np.any(left > 0):
        powers = np.frexp(np.minimum(done, left / 2))[1] - 1
        powers[powers < _SHORTEST_POWER] = 0
        distinct, which = np.unique(powers, return_inverse=True)
        nodes, own = np.array([_rule(power) for power in distinct.tolist()]).swapaxes(0, 1)[:, which]
        offsets.append(done[:, None] + nodes)
        weights.append(np.where(nodes < left[:, None], own, 0.0))
        length = np.where(powers > 0, 2.0**powers, _NODES)
        done, left = done + length, left - length
    return np.hstack(offsets), np.hstack(weights)


@cache
def _rule(power: int) -> tuple[Values, Values]:
    """Gauss's rule for a sum of 2**power terms, moved to whole nodes, which floats hold exactly."""
    if not power:
        return np.arange(float(_NODES)), np.ones(_NODES)
    length, j = 2.0**power, np.arange(1.0, _NODES)
    # The recurrence of Gram's orthonormal polynomials, on the panel scaled to (-1, 1).
    links = j * np.sqrt((1 - (j / length) ** 2) / (4 * j * j - 1))
    middle = (length - 1) / 2
    nodes = np.rint(middle + length / 2 * np.linalg.eigvalsh(np.diag(links, -1)))
    x = (nodes - middle) / (length / 2)
    values = [np.ones(_NODES), x / links[0]]
    for before, link in zip(links, links[1:], strict=False):
        values.append((x * values[-1] - before * values[-2]) / link)
    return nodes, length * np.linalg.solve(values, np.eye(_NODES)[0])
