"""The places at which a density breaks or turns, from which all distances are measured."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

ROUNDING = 4 * float(np.finfo(float).eps)
SMOOTH_ORDER = 8.5
"""A break of a higher order than this is left to adaptive refinement."""


class Knots(NamedTuple):
    """Next to `place` the density has a term like `distance ** (order - 1)`, and changes over `scale`.

    A knot of infinite order is soft: the density is smooth there. A rough one has powers that are not whole,
    or logarithms. At an edge, the density or a part of it starts or stops.
    """

    place: np.ndarray
    scale: np.ndarray
    order: np.ndarray
    is_rough: np.ndarray
    is_edge: np.ndarray

    @staticmethod
    def of(place: Any, scale: Any, order: Any = np.inf, is_rough: Any = False, is_edge: Any = False) -> Knots:
        shape = np.shape(place)
        return Knots(*[np.full(shape, each).ravel() for each in (place, scale, order, is_rough, is_edge)])

    @staticmethod
    def joined(parts: list[Knots]) -> Knots:
        return Knots(*map(np.concatenate, zip(*parts, strict=True))).merged()

    def at(self, key: Any) -> Knots:
        return Knots(*[each[key] for each in self])

    def nearest(self, base: Any, offset: Any) -> tuple[np.ndarray, np.ndarray]:
        """The knot nearest to `base + offset`, and the offset from it."""
        index = np.searchsorted(self.place[:-1] / 2 + self.place[1:] / 2, base + offset)
        return index, (base - self.place[index]) + offset

    def merged(self, slack: Any = 0.0) -> Knots:
        """In order, with one knot for those within rounding, and no soft knot that another stands for."""
        ranks = np.argsort(self.place, kind="stable")
        knots = self.at(ranks)
        slack = np.maximum(slack, ROUNDING * np.abs(self.place))[ranks]
        is_first = np.append(True, np.diff(knots.place) > np.maximum(slack[1:], slack[:-1]))
        if not is_first.all():
            starts = np.flatnonzero(is_first)
            leaders = np.lexsort((knots.order, ~knots.is_edge, np.cumsum(is_first)))[starts]
            least = [np.minimum.reduceat(each, starts) for each in (knots.scale, knots.order)]
            flags = [np.logical_or.reduceat(each, starts) for each in (knots.is_rough, knots.is_edge)]
            knots = Knots(knots.place[leaders], *least, *flags)
        return knots._thinned()

    def _thinned(self) -> Knots:
        kept, scale = self.order < np.inf, self.scale.copy()
        soft = np.flatnonzero(~kept)
        for index in soft[np.argsort(scale[soft], kind="stable")]:
            is_near = kept & (np.abs(self.place - self.place[index]) <= 2 * scale[index])
            if is_near.any():
                scale[is_near] = np.minimum(scale[is_near], 2 * scale[index])
            else:
                kept[index] = True
        return self._replace(scale=scale).at(kept)

    def plus(self, other: Knots, lo: float, hi: float) -> Knots:
        """Those of a sum that lives from `lo` to `hi`. Orders add, and a soft knot smooths any other."""
        own = Knots(*[each[:, None] for each in self])
        place, order = own.place + other.place, own.order + other.order
        widths = [np.where(each.order > SMOOTH_ORDER, each.scale, 0.0) for each in (own, other)]
        is_edge, least = (place == lo) | (place == hi), np.minimum(own.scale, other.scale)
        is_soft = (order > SMOOTH_ORDER) & ~is_edge
        scale = np.where(is_soft, np.maximum(np.hypot(*widths), least), least)
        is_rough = (own.is_rough | other.is_rough) & ~is_soft
        fields = place, scale, np.where(is_soft, np.inf, np.minimum(order, 1e3)), is_rough, is_edge
        slack = ROUNDING * (np.abs(own.place) + np.abs(other.place))
        return Knots(*[each.ravel() for each in fields]).merged(slack.ravel())
