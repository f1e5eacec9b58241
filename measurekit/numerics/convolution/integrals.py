"""Many integrals or sums of positive terms at once, in logs, each refined until it has converged."""

from collections.abc import Callable

import numpy as np

from measurekit.errors import NotConvergedError, UnsupportedError
from measurekit.numerics.special.logspace import log_sum_exp

Terms = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From the owners of some panels and a row of points in each, the logs there."""

_TOLERANCE = 1e-12
_MOST_ROUNDS = 60
_MOST_PANELS = 2_000_000
_BLOCK = 600  # panels, whose temporaries then stay in the cache
_SAMPLES = 16


def _kronrod(count: int) -> tuple[np.ndarray, np.ndarray]:
    """The nodes, and as columns the weights of the rule and of its excess over the Gauss rule inside it."""
    legendre = np.polynomial.legendre
    gauss, gauss_weights = legendre.leggauss(count)
    fine, fine_weights = legendre.leggauss(2 * count + 2)
    basis = legendre.legvander(fine, count + 1)
    products = (basis[:, :-1].T * fine_weights * basis[:, count]) @ basis
    stieltjes = np.append(np.linalg.lstsq(products[:, :-1], -products[:, -1])[0], 1.0)
    nodes = np.sort(np.append(gauss, legendre.legroots(stieltjes).real))
    weights = np.linalg.solve(legendre.legvander(nodes, 2 * count).T, 2 * np.eye(2 * count + 1)[0])
    excess = weights.copy()
    excess[1::2] -= gauss_weights
    return nodes, np.stack([weights, excess], axis=1)


_NODES, _WEIGHTS = _kronrod(10)


def add_by_row(totals: np.ndarray, rows: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """`totals`, with each of `logs` added to its row, all in logs."""
    top = totals.copy()
    np.maximum.at(top, rows, logs)
    top = np.where(np.isfinite(top), top, 0.0)
    return top + np.log(np.exp(totals - top) + np.bincount(rows, np.exp(logs - top[rows]), totals.size))


def _hidden(logs: np.ndarray) -> np.ndarray:
    """How far a peak between the points of each row could rise above them."""
    highest = np.sort(logs, axis=1)[:, -3:]
    return np.nan_to_num(highest[:, 2] - highest[:, 0], nan=0.0, posinf=0.0)


def split(lo: np.ndarray, hi: np.ndarray, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each interval in equal parts: the index of each part's source, and its ends."""
    source = np.repeat(np.arange(lo.size), parts)
    rank = np.arange(source.size) - (np.cumsum(parts) - parts)[source]
    start, step = lo[source], ((hi - lo) / parts)[source]
    return (
        source,
        start + rank * step,
        np.where(rank + 1 == parts[source], hi[source], start + (rank + 1) * step),
    )


def log_integrals(
    terms: Terms, rows: np.ndarray, panels: tuple[np.ndarray, np.ndarray, np.ndarray], totals: np.ndarray
) -> np.ndarray:
    """`totals` plus the integrals over `panels`: owners with two ends. Owner i counts for `rows[i]`."""
    owners, lo, hi = panels
    for round_ in range(_MOST_ROUNDS):
        if not owners.size:
            return totals
        half, top, sums = (hi - lo) / 2, np.empty(lo.size), np.empty((lo.size, 2))
        hidden = np.zeros(lo.size)
        for start in range(0, lo.size, _BLOCK):
            part = slice(start, start + _BLOCK)
            logs = terms(owners[part], (lo[part] + half[part])[:, None] + half[part, None] * _NODES)
            top[part] = peak = np.maximum(logs.max(axis=1), -1e305)
            sums[part] = np.exp(logs - peak[:, None]) @ _WEIGHTS
            if peak.min() < -1e3:
                hidden[part] = _hidden(logs)
        if not np.all(top < np.inf):
            break
        row, values = rows[owners], top + np.log(sums[:, 0] * half)
        whole = add_by_row(totals, row, values)[row]
        # Far out it is the log that must keep its digits, and its own rounding is noise in the terms.
        size = np.abs(whole)
        allowed = _TOLERANCE * np.maximum(1.0, size / 100) * (1 if round_ < 6 else 100)
        gap = np.abs(sums[:, 1]) / sums[:, 0]
        is_open = np.where(
            size < 1e9,
            values + hidden * (gap > 1e-3) - whole + 1.5 * np.log(gap) > np.log(allowed),
            (values + hidden - whole > 1e-11 * size) | (values - whole > -40) & (hidden > 1e-11 * size),
        )
        totals = add_by_row(totals, row[~is_open], values[~is_open])
        if not is_open.any():
            return totals
        source, lo, hi = split(lo[is_open], hi[is_open], np.where(gap[is_open] > 1e-3, 4, 2))
        owners = owners[is_open][source]
        if owners.size > _MOST_PANELS:
            break
    raise NotConvergedError(
        "The integral behind this sum or product did not converge: a density is too rough or too noisy. "
        "Split it at its breaks with restrict, or use sample."
    )


def log_sums(terms: Terms, centres: np.ndarray, first: float, last: float) -> np.ndarray:
    """For each row of `centres`, the sum over the whole numbers from `first` to `last`.

    The terms change slowly far from the centres, so a sample shows where they can be left out.
    """
    count, steps = len(centres), 8.0 ** np.arange(1, 18)
    edges = (np.rint(centres)[..., None] + np.concatenate([-steps, [0.0, 1.0], steps])).reshape(count, -1)
    edges = np.sort(np.clip(edges, first, last + 1), axis=1)
    owners, column = np.nonzero(edges[:, 1:] > edges[:, :-1])
    lo, hi, totals = edges[owners, column], edges[owners, column + 1], np.full(count, -np.inf)
    while owners.size:
        if owners.size > _MOST_PANELS // 4:
            raise UnsupportedError(
                "This sum over a lattice has too many terms that matter. Restrict the lattice to a bounded "
                "set, or ask at fewer points."
            )
        width, ranks = hi - lo, np.arange(_SAMPLES)
        is_short = width <= _SAMPLES
        step = np.where(is_short, 1.0, (width - 1) / (_SAMPLES - 1))
        logs = terms(owners, np.minimum(lo[:, None] + np.rint(step[:, None] * ranks), hi[:, None] - 1))
        logs = np.where(ranks < width[:, None], logs, -np.inf)
        seen = np.asarray(log_sum_exp(logs, axis=1))
        whole = add_by_row(totals, owners, seen)[owners]
        bound = seen + _hidden(logs) + np.log(width)
        is_open = ~is_short & (bound - whole > np.where(whole < -1e13, -1e-13 * whole, -36))
        totals = add_by_row(totals, owners[~is_open], seen[~is_open])
        parts = np.minimum(np.ceil(width[is_open] / _SAMPLES), 8).astype(int)
        source, lo, hi = split(lo[is_open], hi[is_open], parts)
        owners, lo, hi = owners[is_open][source], np.rint(lo), np.rint(hi)
    return totals
