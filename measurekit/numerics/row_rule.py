"""Sum a function over many sorted rows, from its values at a few of them.

On a panel of rows where the function is a polynomial of the first column, 16 rows with the right weights
give the sum. That is checked for each panel at each point, and a panel that fails is split or summed whole.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander

from measurekit._threads import cached_property

_NODES = 16
_PLACES = chebpts2(_NODES)
_FEWEST_ROWS = 4 * _NODES
_FEWEST_SPLIT = 1024
_PARTS = 8
_ENTRIES = 1 << 15
_TOLERANCE = 1e-14
_MOST_GROWTH = 100.0
"""Of the rounding of values, in the coefficients. Gaps in the data may leave no good rows to interpolate."""


class Term(NamedTuple):
    """`run` takes the columns and then the parameters, and gives the term and then its inner values.

    A spike can hide between two nodes only where an inner value comes near 0. Each has a `width`: the
    change over a panel that is too small to hide one even there.
    """

    run: Callable[[list[Any]], list[Any]]
    widths: Sequence[float] = ()


def _blocks(count: int, each: int) -> Iterator[slice]:
    step = max(_ENTRIES // max(each, 1), 1)
    return (slice(start, start + step) for start in range(0, count, step))


def plain_sum(term: Term, columns: Sequence[np.ndarray], weights: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Over every row, for each point. `at` has a row for each parameter."""
    parts = np.zeros((at.shape[1], -(-len(weights) // _ENTRIES)))
    for place, rows in enumerate(_blocks(len(weights), 1)):
        for block in _blocks(at.shape[1], len(weights)):
            values = term.run([*[each[rows] for each in columns], *at[:, block, None]])[0]
            parts[block, place] = np.sum(values * weights[rows], axis=-1)
    return parts.sum(axis=1)


class RowRule:
    """Rows in strict order of their first column, cut into panels at the places `cuts`."""

    def __init__(self, columns: Sequence[np.ndarray], weights: np.ndarray, cuts: np.ndarray) -> None:
        self._columns, self._weights = columns, weights
        ends, is_long = np.column_stack([cuts[:-1], cuts[1:]]), np.diff(cuts) >= _FEWEST_ROWS
        self._loose = np.array([row for a, b in ends[~is_long] for row in range(a, b)], int)
        self._panels = [_Panel([each[a:b] for each in columns], weights[a:b]) for a, b in ends[is_long]]
        rules = [each.rule() for each in self._panels]
        nodes = np.reshape([rule[0] for rule in rules], (-1, _NODES)).T.astype(int) + cuts[:-1][is_long]
        self._at_nodes, self._signs = [np.ascontiguousarray(c[nodes]) for c in columns], weights[nodes]
        self._rules = np.reshape([rule[1] for rule in rules], (-1, 3, _NODES)).transpose(1, 2, 0).copy()
        self._masses = np.array([np.sum(np.abs(each.weights)) for each in self._panels])

    @staticmethod
    def of(columns: Sequence[np.ndarray], weights: np.ndarray) -> RowRule:
        """With panels that halve towards each end, where the rows thin out and a density may have a pole."""
        count = len(weights)
        tail = count >> np.arange(4, max(count // _FEWEST_ROWS, 1).bit_length())
        return RowRule(columns, weights, np.unique([*tail, *np.arange(17) * count // 16, *count - tail]))

    def total(self, term: Term, at: np.ndarray, allowed: np.ndarray | None = None) -> np.ndarray:
        """As `plain_sum`. `allowed` is the error for one panel, by default a share of the terms' sizes."""
        total = plain_sum(term, [each[self._loose] for each in self._columns], self._weights[self._loose], at)
        if not self._panels:
            return total
        parts = [self._by_panel(term, at[:, block]) for block in _blocks(at.shape[1], self._signs.size)]
        sums, errors, sizes, plain = map(np.concatenate, zip(*parts, strict=True))
        is_whole = allowed is None
        allowed = _TOLERANCE * (sizes + np.abs(total)) if allowed is None else allowed
        # The nodes are rows, so one that is not finite decides the sum.
        is_finite = np.isfinite(plain + total)
        fails = ~(errors <= allowed[:, None]) & is_finite[:, None]
        total += np.where(is_finite, np.sum(sums, axis=1, where=~fails), plain)
        # Where splitting has not helped, the term is noisy and more splitting would not either.
        if not is_whole and (is_rough := fails.sum(axis=1) > _PARTS // 2).any():
            total[is_rough] = plain_sum(term, self._columns, self._weights, at[:, is_rough])
            fails[is_rough] = False
        for panel, points in zip(self._panels, fails.T, strict=True):
            if points.any():
                total[points] += panel.total(term, at[:, points], allowed[points])
        return total

    def _by_panel(self, term: Term, at: np.ndarray) -> tuple[np.ndarray, ...]:
        """The sums and their errors; for all panels together, the least size and the sum at the nodes."""
        values, *inner = term.run([*self._at_nodes, *at[:, :, None, None]])
        values = np.broadcast_to(values, (at.shape[1], *self._signs.shape))
        sums, *last = np.einsum("rnp,bnp->rbp", self._rules, values)
        errors = np.abs(last).sum(axis=0) * self._masses
        for each, width in zip(inner, term.widths, strict=True):
            lo, hi = each.min(axis=-2), each.max(axis=-2)
            errors = np.where((hi - lo > width) & (hi - lo > 4 * np.maximum(lo, -hi)), np.inf, errors)
        sizes = np.abs(values).min(axis=1) @ self._masses
        return sums, errors, sizes, np.einsum("np,bnp->b", self._signs, values)


class _Panel:
    def __init__(self, columns: Sequence[np.ndarray], weights: np.ndarray) -> None:
        self.columns, self.weights = columns, weights

    def rule(self) -> tuple[np.ndarray, np.ndarray]:
        """Its nodes, and their weights in the sum and in the last two coefficients: NaN if there are none."""
        key, *others = self.columns
        middle, radius, steps = key[0] / 2 + key[-1] / 2, key[-1] / 2 - key[0] / 2, np.arange(_NODES)
        nodes = np.searchsorted(key, middle + radius * _PLACES) - steps
        nodes[0], nodes[-1] = 0, len(key)
        nodes = np.minimum(np.maximum.accumulate(nodes), len(key) - _NODES) + steps
        none = nodes, np.full((3, _NODES), np.nan)
        at_nodes = chebvander((key[nodes] - middle) / radius, _NODES - 1)
        if not np.isfinite(at_nodes).all() or not np.linalg.cond(at_nodes) < _MOST_GROWTH:
            return none
        inverse, moments = np.linalg.inv(at_nodes), np.zeros(_NODES)
        for rows in _blocks(len(key), 4):
            polynomials = chebvander((key[rows] - middle) / radius, _NODES - 1)
            moments += np.ascontiguousarray(self.weights[rows]) @ polynomials
            for each in others:
                gaps = polynomials @ (inverse @ (each[nodes] - each[0])) - (each[rows] - each[0])
                if not np.abs(gaps).max() <= _TOLERANCE * np.abs(each[nodes]).max():
                    return none
        return nodes, np.vstack([np.linalg.solve(at_nodes.T, moments), inverse[-2:]])

    @cached_property
    def _parts(self) -> RowRule:
        return RowRule(self.columns, self.weights, np.arange(_PARTS + 1) * len(self.weights) // _PARTS)

    def total(self, term: Term, at: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        if len(self.weights) < _FEWEST_SPLIT or len(self.weights) * len(allowed) < _ENTRIES:
            return plain_sum(term, self.columns, self.weights, at)
        return self._parts.total(term, at, allowed)
