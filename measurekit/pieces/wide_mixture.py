"""A mixture of very many members of one family, as a single law."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from measurekit._threads import cached_property
from measurekit.expr import Value, implicit
from measurekit.numerics.lookup.lattice_tables import draw_indices
from measurekit.numerics.special.logspace import log_sum_exp
from measurekit.numerics.subsets import mean_of
from measurekit.pieces.cumulative import side_of
from measurekit.pieces.piece import Piece
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import ONE, Weight

_MOST_APART = 16
_MEMBERS_AT_ONCE = 4096
_POINTS_AT_ONCE = 32
_NEGLIGIBLE = 34.0


def mixed(members: Stretch, logs: np.ndarray) -> list[Piece]:
    """The sum of a batch of laws that all have one range, each scaled to the mass `exp(logs)`."""
    members = replace(members, weight=ONE)
    order = np.argsort(-logs)[: np.sum(logs > -np.inf)]
    leaves = [np.broadcast_to(leaf, logs.shape)[order] for leaf, _ in members.leaves if np.ndim(leaf)]
    # Equal members are merged. Their keys are compared a column at a time, to stop once there are many.
    owners = np.zeros(len(order), int)
    for leaf in leaves:
        if owners.max(initial=0) < _MOST_APART:
            owners = np.unique(owners + 1j * leaf, return_inverse=True)[1]
    if owners.max(initial=0) >= _MOST_APART:
        whole = float(log_sum_exp(logs))
        law = WideMixture(members.at(logs.shape, (order,)), logs[order] - whole)
        return [Stretch.of(law, (), np.min(members.lo), np.max(members.hi), Weight(1.0, whole))]
    groups = [order[owners == owner] for owner in np.unique(owners)]
    alone = [members.at(logs.shape, (rows[0],)) for rows in groups]
    return [
        each.weighted(Weight(1.0, float(log_sum_exp(logs[rows]))) / each.total)
        for each, rows in zip(alone, groups, strict=True)
    ]


@dataclass(frozen=True, eq=False)
class WideMixture:
    """`logs` are the log shares of the batch `members`, in falling order."""

    members: Stretch
    logs: np.ndarray

    @cached_property
    def _groups(self) -> list[Stretch]:
        starts = range(0, len(self.logs), _MEMBERS_AT_ONCE)
        whole = self.members.weighted(Weight(1.0, self.logs) / self.members.total)
        return [whole.member(self.logs.shape, slice(at, at + _MEMBERS_AT_ONCE)) for at in starts]

    @cached_property
    def _left(self) -> np.ndarray:
        """The log share of each group with all the later ones."""
        return np.logaddexp.accumulate(self.logs[::-1])[::-1][::_MEMBERS_AT_ONCE]

    def _summed(self, upper: bool | None, x: Any) -> Any:
        """The log of a tail or, for None, of the density."""
        flat, owners = np.unique(np.ravel(x), return_inverse=True)
        logs = np.full(flat.size, -np.inf)
        for group, most in zip(self._groups, self._left, strict=True):
            # No member's tail is above its share, so light members count only far out.
            is_open = np.isfinite(flat) & (upper is None or logs < most + _NEGLIGIBLE)
            places = np.flatnonzero(is_open)
            for start in range(0, places.size, _POINTS_AT_ONCE):
                rows = places[start : start + _POINTS_AT_ONCE]
                at = flat[rows, None]
                terms = group.local(at)[1] if upper is None else group.between(side_of(at, upper)).log
                logs[rows] = np.logaddexp(logs[rows], log_sum_exp(terms, axis=1))
        if upper is not None:
            logs = np.where(flat == (-np.inf if upper else np.inf), 0.0, np.minimum(logs, 0.0))
        return np.where(np.isnan(flat), np.nan, logs)[owners].reshape(np.shape(x))[()]

    def log_density(self, x: Value) -> Value:
        return implicit("mixture", functools.partial(self._summed, None), x)

    def exact_logcdf(self, x: Value) -> Value:
        return implicit("mixture_logcdf", functools.partial(self._summed, False), x)

    def exact_logsf(self, x: Value) -> Value:
        return implicit("mixture_logsf", functools.partial(self._summed, True), x)

    def exact_mean(self) -> float:
        return mean_of(self.members.mean(), self.logs)

    def exact_var(self) -> float:
        mean = self.exact_mean()
        if not np.isfinite(mean):
            return abs(mean)
        return mean_of(self.members.variance() + (self.members.mean() - mean) ** 2, self.logs)

    def exact_sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> np.ndarray:
        rows = draw_indices(np.exp(self.logs), size, rng).astype(np.intp)
        return self.members.at(self.logs.shape, (rows,)).draw(rng, size)
