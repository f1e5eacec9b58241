"""Sums, maxima and draws within the groups of a flat array."""

import numpy as np

from measurekit.numerics.quadrature.panels import Floats, Indices


def max_by(groups: Indices, values: Floats, count: int) -> Floats:
    """The highest value within each of `count` groups."""
    highest = np.full(count, -np.inf)
    np.fmax.at(highest, groups, values)
    return highest


def log_sum_by(groups: Indices, logs: Floats, count: int) -> Floats:
    """The log of the sum of exp(logs) within each of `count` groups."""
    peak = max_by(groups, logs, count)
    shift = np.where(np.isfinite(peak), peak, 0.0)
    return shift + np.log(np.bincount(groups, np.exp(logs - shift[groups]), count))


def pooled(groups: Indices, logs: Floats, errors: Floats, count: int) -> tuple[Floats, Floats]:
    """The log sums within groups, and their relative errors from those of the terms."""
    totals = log_sum_by(groups, logs, count)
    shares = np.exp(logs - totals[groups])
    return totals, np.bincount(groups, np.where(shares > 0, shares * errors, 0.0), count).astype(float)


def best_by(groups: Indices, scores: Floats) -> Indices:
    """The place of the highest score in each group that occurs."""
    order = np.lexsort((-scores, groups))
    return order[np.diff(groups[order], prepend=-1) > 0]


def draw_by(groups: Indices, logs: Floats, wanted: Indices, rng: np.random.Generator) -> Indices:
    """For each entry of `wanted`, a member of that group, drawn with weight exp(logs)."""
    count = max(groups.max(initial=0), wanted.max(initial=0)) + 1
    shares = np.exp(logs - log_sum_by(groups, logs, count)[groups])
    members = np.flatnonzero(shares > 1e-14)
    members = members[np.argsort(groups[members], kind="stable")]
    running = np.r_[0.0, np.cumsum(shares[members])]
    starts = np.searchsorted(groups[members], np.arange(count + 1))
    first, last = starts[wanted], starts[wanted + 1] - 1
    found = np.searchsorted(running, running[first] + rng.random(len(wanted)), side="right") - 1
    return members[np.minimum(found, last)]
