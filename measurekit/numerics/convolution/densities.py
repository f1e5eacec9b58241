"""Densities that are read at an offset from a base point, so that no digit is lost next to a pole."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from measurekit.numerics.convolution.depth import FARTHEST, Depth
from measurekit.numerics.convolution.integrals import add_by_row
from measurekit.numerics.convolution.knots import ROUNDING, Knots
from measurekit.numerics.special.logspace import log_sum_exp

_STEPS_OUT = np.exp(np.concatenate([np.arange(0, 8, 0.125), np.arange(8, 80, 1.0), np.arange(80, 700, 8.0)]))
_BLOCK = 200_000


class Density:
    """Lives from `lo` to `hi`, and has all the mass that matters within `reach`."""

    lo: float
    hi: float
    reach: tuple[float, float]
    knots: Knots

    def log_at(self, base: Any, offset: np.ndarray) -> np.ndarray:
        """At `base + offset`, inside the support. `base` broadcasts against `offset`."""
        raise NotImplementedError

    def log_anywhere(self, base: Any, offset: np.ndarray) -> np.ndarray:
        base = np.broadcast_to(base, offset.shape)
        held = ((base - self.reach[0]) + offset >= 0) & ((base - self.reach[1]) + offset <= 0)
        logs = np.full(offset.shape, -np.inf)
        if held.any():
            logs[held] = self.log_at(base[held], offset[held])
        return logs


class Given(Density):
    """A log-density given as a function, smooth but for the ends and `breaks`, with its mass at `centres`."""

    def __init__(
        self,
        function: Callable[[np.ndarray], np.ndarray],
        ends: tuple[float, float],
        breaks: Sequence[float],
        centres: Knots,
        depth: Depth,
        is_rough: bool,
    ) -> None:
        self.function, (self.lo, self.hi) = function, ends
        self.inner = np.nextafter(self.lo, np.inf), np.nextafter(self.hi, -np.inf)
        place = np.array(sorted({each for each in (*ends, *breaks) if abs(each) < np.inf}))
        self.knots, self.needs_care = centres, False
        if place.size:
            self._survey(place, centres, is_rough)
        self.reach = self._reach(0, depth), self._reach(-1, depth)

    def _plain(self, x: np.ndarray) -> np.ndarray:
        return self.function(np.minimum(np.maximum(x, self.inner[0]), self.inner[1]))

    def _survey(self, place: np.ndarray, centres: Knots, is_rough: bool) -> None:
        """Read off the power of the distance on either side of each break."""
        scale = np.min(np.maximum(np.abs(place[:, None] - centres.place), centres.scale / 8), axis=1)
        nearest = np.maximum(4 * np.spacing(np.abs(place)), np.maximum(1e-30 * scale, 1e-300))
        x = place + nearest * np.array([[-1.0, -1024.0, -32.0], [1.0, 1024.0, 32.0]])[..., None]
        logs, distances = self._plain(x), np.log(np.abs(x - place))
        powers = (logs[:, 1] - logs[:, 0]) / (distances[:, 1] - distances[:, 0])
        chord = (logs[:, 2] - logs[:, 0]) / (distances[:, 2] - distances[:, 0])
        bends = (powers - chord) / (distances[:, 1] - distances[:, 2])
        is_inside = np.array([place > self.lo, place < self.hi])
        powers = np.where(np.abs(powers) < 1e3, powers, 1e3)
        powers = np.where(is_inside & (np.abs(powers) > 1e-5), powers, 0.0)
        # At an end like a lognormal's the power drifts with the log of the distance, and is less farther out.
        bends = np.where((powers != 0) & (powers < 1e3) & (bends < -1e-7), bends, 0.0)
        self.log_distances = np.where(bends != 0, distances[:, 0] + distances[:, 1], 0.0)
        farther = powers + bends * (2 * np.log(1e-3 * scale) - self.log_distances)
        least = np.minimum(powers, np.maximum(farther, -0.5))
        order = np.maximum(1 + np.where(is_inside, least, np.inf).min(axis=0), 1e-3)
        rough = is_rough | np.any((np.abs(powers - np.rint(powers)) > 1e-5) | (powers == 1e3), axis=0)
        is_edge = np.asarray(~is_inside.all(axis=0) | powers.any(axis=0))
        self.breaks = Knots(place, scale, order, rough, is_edge)
        self.powers = np.where((powers < 1e3) & (place != 0), powers, 0.0)
        self.bends = np.where(place != 0, bends, 0.0)
        self.needs_care = bool(self.powers.any() or is_inside.all(axis=0).any())
        self.knots = Knots.joined([self.breaks, centres])

    def _reach(self, side: int, depth: Depth) -> float:
        end, sign = (self.hi, 1.0) if side else (self.lo, -1.0)
        if abs(end) < np.inf:
            return end
        distance = np.minimum(self.knots.scale[side] * _STEPS_OUT, FARTHEST)
        x = self.knots.place[side] + sign * distance
        live = np.flatnonzero(self.function(x) + np.log(distance) > depth.dropped - 20)
        last = live[-1] + 1 if live.size else 0
        return float(x[last]) if last < x.size else sign * FARTHEST

    def log_at(self, base: Any, offset: np.ndarray) -> np.ndarray:
        if not self.needs_care:
            return self._plain(base + offset)
        index, away = self.breaks.nearest(base, offset)
        place, is_right = self.breaks.place[index], away >= 0
        least = np.spacing(np.abs(place))
        x = np.where(np.abs(away) < least, place + np.where(is_right, least, -least), base + offset)
        # The point was rounded, and its distance from the break with it: the local power puts that right.
        side = is_right.astype(int), index
        power = self.powers[side]
        if self.bends.any():
            logs = np.log(np.maximum(np.abs(away), 5e-324)) + np.log(np.abs(x - place))
            power = power + self.bends[side] * (logs - self.log_distances[side])
        return self._plain(x) + np.where(power == 0, 0.0, power * np.log(np.abs(away / (x - place))))


class Moved(Density):
    """The law of `shift + scale * x`."""

    def __init__(self, inner: Density, shift: float, scale: float) -> None:
        self.inner, self.scale, turn = inner, scale, slice(None, None, 1 if scale > 0 else -1)
        self.lo, self.hi = [shift + scale * end for end in (inner.lo, inner.hi)][turn]
        first, last = [shift + scale * end for end in inner.reach][turn]
        self.reach = max(first, -FARTHEST), min(last, FARTHEST)
        self.shift, knots = shift, inner.knots.at(turn)
        self.sources = knots.place
        self.knots = knots._replace(place=shift + scale * knots.place, scale=abs(scale) * knots.scale)
        # What rounding took from a soft knot's place is given back. A break stays on its float.
        lost = two_sum(shift, scale * knots.place)[1]
        self.lost = np.where(knots.order < np.inf, 0.0, lost)

    def log_at(self, base: Any, offset: np.ndarray) -> np.ndarray:
        index, away = self.knots.nearest(base, offset)
        logs = self.inner.log_at(self.sources[index], (away - self.lost[index]) / self.scale)
        return logs - np.log(abs(self.scale))


class Cut(Density):
    """The part between two points."""

    def __init__(self, inner: Density, lo: float, hi: float) -> None:
        self.inner, self.lo, self.hi = inner, max(lo, inner.lo), min(hi, inner.hi)
        self.reach = max(lo, inner.reach[0]), min(hi, inner.reach[1])
        cuts = np.array([end for end in (lo, hi) if inner.lo < end < inner.hi])
        scale = inner.knots.scale[inner.knots.nearest(cuts, 0.0)[0]]
        kept = inner.knots.at((lo <= inner.knots.place) & (inner.knots.place <= hi))
        self.knots = Knots.joined([kept, Knots.of(cuts, scale, 1.0, is_edge=True)])

    def log_at(self, base: Any, offset: np.ndarray) -> np.ndarray:
        return self.inner.log_at(base, offset)


class Mixed(Density):
    """A sum of densities, each times the exponential of its entry in `logs`."""

    def __init__(self, parts: Sequence[Density], logs: Sequence[float]) -> None:
        self.parts, self.logs = parts, logs
        self.lo, self.hi = min(each.lo for each in parts), max(each.hi for each in parts)
        self.reach = min(each.reach[0] for each in parts), max(each.reach[1] for each in parts)
        self.knots = Knots.joined([each.knots for each in parts])

    def log_at(self, base: Any, offset: np.ndarray) -> np.ndarray:
        if len(self.parts) == 1:
            return self.parts[0].log_at(base, offset) + self.logs[0]
        terms = [
            part.log_anywhere(snapped(base, part.knots), offset) + log
            for part, log in zip(self.parts, self.logs, strict=True)
        ]
        return log_sum_exp(terms, axis=0)


class Repeated(Density):
    """Copies of a density, shifted by the sorted `points` and weighted by exp(`logs`)."""

    def __init__(self, inner: Density, points: np.ndarray, logs: np.ndarray) -> None:
        self.inner, self.points, self.logs = inner, points, logs
        self.lo, self.hi = inner.lo + points[0], inner.hi + points[-1]
        self.reach = inner.reach[0] + points[0], inner.reach[1] + points[-1]
        knots = Knots(*[np.tile(each, points.size) for each in inner.knots])
        self.knots = knots._replace(place=(points[:, None] + inner.knots.place).ravel()).merged()

    def log_at(self, base: Any, offset: np.ndarray) -> np.ndarray:
        bases, which = np.unique(np.broadcast_to(base, offset.shape).ravel(), return_inverse=True)
        offsets, (lo, hi) = offset.reshape(-1, 1), self.inner.reach
        logs, step = np.empty(offset.size), max(_BLOCK // self.points.size, 1)
        for start in range(0, offset.size, step):
            rows = slice(start, start + step)
            used, place = np.unique(which[rows], return_inverse=True)
            moved = snapped(bases[used, None] - self.points, self.inner.knots, np.abs(self.points))[place]
            row, atom = np.nonzero(((moved - lo) + offsets[rows] >= 0) & ((moved - hi) + offsets[rows] <= 0))
            logs[rows] = -np.inf
            if row.size:
                terms = self.inner.log_at(moved[row, atom], offsets[rows][row, 0]) + self.logs[atom]
                logs[rows] = add_by_row(logs[rows], row, terms)
        return logs.reshape(offset.shape)


class Logarithm(Density):
    """The law of log(x), for a density on the positive numbers."""

    def __init__(self, inner: Density, depth: Depth) -> None:
        self.inner, self.lo, self.hi = inner, np.log(inner.lo), np.log(inner.hi)
        knots = inner.knots
        # A knot at 0 goes to minus infinity, and leaves the turn at its scale behind.
        at_zero = knots.place == 0
        sources = np.where(at_zero, np.minimum(knots.scale, inner.reach[1] / 2), knots.place)
        order = np.where(at_zero, np.inf, knots.order)
        scale = np.log1p(knots.scale / sources)
        moved = Knots(sources, scale, order, knots.is_rough & ~at_zero, knots.is_edge & ~at_zero)
        moved = moved.at(np.argsort(sources))
        self.knots = moved._replace(place=np.log(moved.place)).merged()
        self.sources = moved.place[np.searchsorted(np.log(moved.place), self.knots.place)]
        self.reach = np.log(max(inner.reach[0], 1e-305)), np.log(inner.reach[1])
        if inner.reach[0] == 0:
            grid = self.knots.place[0] - _STEPS_OUT[:56]
            grid = np.append(grid[grid > self.reach[0]], self.reach[0])
            live = np.flatnonzero(self.log_at(0.0, grid) > depth.dropped - 20)
            self.reach = grid[min(live[-1] + 1 if live.size else 0, grid.size - 1)], self.reach[1]

    def log_at(self, base: Any, offset: np.ndarray) -> np.ndarray:
        index, away = self.knots.nearest(base, offset)
        source, is_near = self.sources[index], np.abs(away) < 0.5
        log = self.knots.place[index] + away
        step = np.where(is_near, source * np.expm1(away), np.exp(log))
        return self.inner.log_at(source * is_near, step) + log


class Exponential(Density):
    """The law of exp(x). `order` is that of its edge at 0, if it has one."""

    def __init__(self, inner: Density, order: float) -> None:
        self.inner, self.lo, self.hi = inner, np.exp(inner.lo), np.exp(inner.hi)
        self.reach = self.lo and np.exp(inner.reach[0]), min(np.exp(inner.reach[1]), FARTHEST)
        knots = inner.knots
        place = np.exp(knots.place)
        self.images = knots._replace(place=place, scale=place * np.minimum(knots.scale, 1.0))
        zero = Knots.of([] if self.lo else [0.0], place[0], order, True, True)
        self.knots = Knots.joined([zero, self.images])

    def log_at(self, base: Any, offset: np.ndarray) -> np.ndarray:
        index, away = self.images.nearest(snapped(base, self.images), offset)
        source, log = self.inner.knots.place[index], np.log(base + offset)
        ratio = away / self.images.place[index]
        step = np.where(np.abs(ratio) < 0.5, np.log1p(ratio), log - source)
        return self.inner.log_anywhere(source, step) - log


def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded sum, and what the rounding lost."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def snapped(base: Any, knots: Knots, size: Any = 0.0) -> Any:
    """`base`, or the break that it misses by the rounding of numbers of this `size`."""
    index, away = knots.nearest(base, 0.0)
    is_on = (np.abs(away) <= 2 * ROUNDING * (np.abs(base) + size)) & (knots.order[index] < np.inf)
    return np.where(is_on, knots.place[index], base)
