"""The normal form of a set of real numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from measurekit.expr import show
from measurekit.sets.lattice import Lattice, separate
from measurekit.sets.matching import cluster, find
from measurekit.sets.window import Window


@dataclass(frozen=True, eq=False)
class Cells:
    """The line cut at m sorted points into m + 1 open cells.

    `at` says which cuts belong to the set and `between` which cells. Each of the disjoint `lattices` comes
    with the cells in which its points are the exception: left out of a full cell, or alone in an empty one.
    """

    cuts: np.ndarray
    errors: np.ndarray
    at: np.ndarray
    between: np.ndarray
    lattices: tuple[tuple[Lattice, np.ndarray], ...] = ()

    @staticmethod
    def of_points(points: np.ndarray, errors: Any = 0.0) -> Cells:
        cuts, slack, _ = cluster(points, np.broadcast_to(errors, points.shape))
        return Cells(cuts, slack, np.ones(cuts.size, bool), np.zeros(cuts.size + 1, bool))

    @staticmethod
    def of_window(window: Window, errors: Sequence[float] = (0.0, 0.0), on: Lattice | None = None) -> Cells:
        """An interval, or the points of the lattice `on` that lie in it."""
        lo, hi = float(window.lo), float(window.hi)
        if not lo < hi:
            is_point = lo == hi and window.lo_closed and window.hi_closed and np.isfinite(lo)
            return Cells.of_points(np.array([lo] if is_point else []), errors[0])
        finite = np.isfinite([lo, hi])
        cuts, at = np.array([lo, hi])[finite], np.array([window.lo_closed, window.hi_closed], bool)[finite]
        inside = np.arange(cuts.size + 1) == int(finite[0])
        if on is None:
            return Cells(cuts, np.array(errors)[finite], at, inside)
        return Cells(cuts, np.array(errors)[finite], at, np.zeros_like(inside), ((on, inside),))._tidy()

    def contains(self, x: Any, slack: Any = 0.0) -> np.ndarray:
        cut, cell = find(x, self.cuts, self.errors, slack), np.searchsorted(self.cuts, x)
        inside = self.between[cell]
        for lattice, cells in self.lattices:
            inside = inside ^ (cells[cell] & lattice.nearest(x, slack)[1])
        return np.where(cut >= 0, np.append(self.at, False)[cut], inside) & np.isfinite(x)

    def snapped_to(self, points: Sequence[float]) -> Cells:
        """With each cut that is one of `points`, within its rounding, moved onto it."""
        places, cuts = find(np.array(points), self.cuts, self.errors), self.cuts.copy()
        cuts[places[places >= 0]] = np.array(points)[places >= 0]
        return replace(self, cuts=cuts)

    def __invert__(self) -> Cells:
        return Cells(self.cuts, self.errors, ~self.at, ~self.between, self.lattices)

    def combine(self, other: Cells, rule: Callable[[Any, Any], Any]) -> Cells:
        """The set of the points whose membership in the two sets passes `rule`."""
        lattices, crossings = separate([each for side in (self, other) for each, _ in side.lattices])
        cuts, errors, went = cluster(
            np.concatenate([self.cuts, other.cuts, crossings[:, 0]]),
            np.concatenate([self.errors, other.errors, crossings[:, 1]]),
        )
        places = np.split(went, [self.cuts.size, self.cuts.size + other.cuts.size])
        sides = [
            side._recut(cuts, errors, own, lattices) for side, own in zip((self, other), places, strict=False)
        ]
        at, between, *members = (rule(mine, theirs) for mine, theirs in zip(*sides, strict=True))
        exceptions = tuple((each, member ^ between) for each, member in zip(lattices, members, strict=True))
        return Cells(cuts, errors, at, between, exceptions)._tidy()

    def _recut(
        self, cuts: np.ndarray, errors: np.ndarray, own: np.ndarray, lattices: list[Lattice]
    ) -> list[Any]:
        """Membership at finer cuts, between them, and on each of some finer lattices between them."""
        at = self.contains(cuts, errors)
        at[own] = self.at
        cell = np.searchsorted(own, np.arange(cuts.size + 1))
        return [at, self.between[cell], *[self._on(lattice)[cell] for lattice in lattices]]

    def _on(self, part: Lattice) -> np.ndarray:
        return next(
            (self.between ^ cells for each, cells in self.lattices if each.covers(part)), self.between
        )

    def _edges(self) -> tuple[np.ndarray, np.ndarray]:
        return np.append(-np.inf, self.cuts), np.append(self.cuts, np.inf)

    def _tidy(self) -> Cells:
        """Without cuts that change nothing, and without exceptions that hold no point."""
        lattices = []
        plain = self.between[:-1].copy()
        needed = self.between[:-1] != self.between[1:]
        for lattice, cells in self.lattices:
            first, last = lattice.indices(*self._edges(), False, False)
            if (cells := cells & (first <= last)).any():
                lattices.append((lattice, cells))
                plain ^= cells[:-1] & lattice.nearest(self.cuts, self.errors)[1]
                needed |= cells[:-1] != cells[1:]
        needed |= self.at != plain
        kept = np.append(True, needed)
        exceptions = tuple((lattice, cells[kept]) for lattice, cells in lattices)
        return Cells(self.cuts[needed], self.errors[needed], self.at[needed], self.between[kept], exceptions)

    @property
    def is_null(self) -> bool:
        """Whether the set has length zero."""
        return not self.between.any()

    @property
    def is_empty(self) -> bool:
        return self.is_null and not self.at.any() and not self.lattices

    def stretches(self) -> list[tuple[float, float]]:
        """The ends of the intervals that the set equals up to a null set."""
        lo, hi = self._edges()
        full = np.concatenate([[False], self.between, [False]])
        starts, stops = lo[self.between & ~full[:-2]], hi[self.between & ~full[2:]]
        return list(zip(starts.tolist(), stops.tolist(), strict=True))

    def windows(self) -> list[Window]:
        """Disjoint intervals and points that make up the set, leaving its lattices aside."""
        lo, hi = self._edges()
        closes_left = self.at & self.between[:-1]
        closes_right = self.at & self.between[1:] & ~closes_left
        lo_closed, hi_closed = np.append(False, closes_right), np.append(closes_left, False)
        full = [Window(lo[i], hi[i], lo_closed[i], hi_closed[i]) for i in np.flatnonzero(self.between)]
        return full + [Window(x, x) for x in self.cuts[self.at & ~closes_left & ~closes_right]]

    def runs(self, lattice: Lattice) -> list[tuple[Lattice, np.ndarray, np.ndarray]]:
        """Its points on `lattice`: sub-lattices, with the first and last indices of their runs."""
        shared = self.combine(Cells.of_window(Window(), on=lattice), np.logical_and)
        found, unclaimed = [], shared.at.copy()
        for part, cells in (*shared.lattices, (lattice, np.zeros_like(shared.between))):
            part = lattice if part.covers(lattice) else part
            first, last = (end[cells] for end in part.indices(*shared._edges(), False, False))
            single, on = part.nearest(shared.cuts, shared.errors)
            single, unclaimed = single[on & unclaimed], unclaimed & ~on
            first, last = np.sort(np.append(first, single)), np.sort(np.append(last, single))
            if first.size:
                gap = first[1:] > last[:-1] + 1
                found.append((part, first[np.append(True, gap)], last[np.append(gap, True)]))
        return found

    def __repr__(self) -> str:
        parts = [_window_text(each) for each in self.windows() if each.lo < each.hi]
        lone = self.at & ~self.between[:-1] & ~self.between[1:]
        removed = []
        for lattice, cells in self.lattices:
            for first, last in Cells(self.cuts, self.errors, self.at, cells & self.between).stretches():
                removed.append(_run_text(lattice, Window(first, last, False, False)))
            alone = Cells(
                self.cuts, self.errors, lone, np.zeros_like(cells), ((lattice, cells & ~self.between),)
            )
            for _, firsts, lasts in alone.runs(lattice):
                indices = np.stack([firsts, lasts], axis=1)[firsts < lasts]
                for ends in np.sort(lattice.point(indices)[0]):
                    parts.append(_run_text(lattice, Window(*ends)))
                    lone = lone & ~(Window(*ends).holds(self.cuts) & lattice.nearest(self.cuts)[1])
        if lone.any() or not parts:
            parts.append(f"Points({show(self.cuts[lone])})")
        text = " | ".join(parts)
        return " - ".join([f"({text})" if len(parts) > 1 else text, *removed]) if removed else text


def _window_text(window: Window) -> str:
    lo, hi = window.lo, window.hi
    if lo == -np.inf and hi == np.inf:
        return "Reals"
    if lo == 0 and hi == np.inf and not window.lo_closed:
        return "Positive"
    closed = bool(window.lo_closed or np.isinf(lo)), bool(window.hi_closed or np.isinf(hi))
    name = {(True, False): "left", (False, True): "right", (False, False): "neither"}.get(closed)
    return f"Interval({show(lo)}, {show(hi)}" + (f", closed={name!r})" if name else ")")


def _run_text(lattice: Lattice, window: Window) -> str:
    interval = _window_text(window)
    if interval == "Reals":
        return repr(lattice)
    text = f"({lattice!r} & {interval})"
    return "Naturals" if text == "(Integers & Interval(0, inf))" else text
