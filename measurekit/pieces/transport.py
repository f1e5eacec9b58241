"""Wasserstein's distance of order 1 between sums of plain pieces on the line: the area between their cdfs."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from measurekit.errors import NotConvergedError, UnsupportedError
from measurekit.numerics.convolution.depth import TAILS
from measurekit.numerics.roots import first_reaching
from measurekit.pieces import cumulative, moments
from measurekit.pieces.atoms import Atoms, consolidated
from measurekit.pieces.depths import needing_of
from measurekit.pieces.level_sets import spread_points
from measurekit.pieces.line import Line
from measurekit.pieces.overlay import as_probability, overlay
from measurekit.pieces.piece import Piece, Pieces
from measurekit.pieces.quantiles import quantile, span
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.tail_means import partial_moment
from measurekit.pieces.variation import crossings
from measurekit.pieces.weight import ONE, Weight
from measurekit.sets.matching import EPSILON

_NODES, _WEIGHTS = legendre.leggauss(8)
_MOST_STEPS = 1_000_000
_MOST_HALVINGS = 60
_TOLERANCE = 1e-13
_SMALLEST = 1e-280
# Two tails that agree this closely leave too few digits in their difference.
_BLURRED = 1e-6
# A gap that sinks from there into rounding within so few doublings is no power law.
_ABRUPT = 4
_FEW_CROSSINGS = 3
_APART = 1e-2


def wasserstein(first: Pieces, second: Pieces) -> float:
    first, second = _unshared(as_probability(first), as_probability(second))
    if not (first and second):
        return 0.0
    return float(cumulative.total(first).value) * _Gap(as_probability(first), as_probability(second)).area()


def _unshared(first: list[Piece], second: list[Piece]) -> tuple[Pieces, Pieces]:
    """Without the mass that both put on the same laws, which adds nothing to the gap but rounding."""
    for i, j in itertools.product(range(len(first)), range(len(second))):
        own, other = first[i], second[j]
        if _differ_in_weight_alone(own, other) and not (own.weight.is_zero or other.weight.is_zero):
            first[i], second[j] = _less(own, other), _less(other, own)
    return consolidated(first), consolidated(second)


def _differ_in_weight_alone(own: Piece, other: Piece) -> bool:
    if not (isinstance(own, Line) and isinstance(other, type(own)) and own.law is other.law):
        return False
    if (own.is_bent or other.is_bent) and own.frame is not other.frame:
        return False
    leaves = [[leaf for leaf, _ in replace(piece, weight=ONE).leaves] for piece in (own, other)]
    return len(leaves[0]) == len(leaves[1]) and all(map(np.array_equal, *leaves))


def _less(own: Piece, other: Piece) -> Piece:
    left = 1 - float((other.weight / own.weight).value)
    return own.weighted(Weight(left if left > 8 * EPSILON else 0.0))


class _Gap:
    """The first cdf less the second."""

    def __init__(self, first: Pieces, second: Pieces) -> None:
        self.sides, self.pieces = (first, second), [*first, *second]
        self.stretches = [piece for piece in self.pieces if isinstance(piece, Stretch)]
        self.runs = [piece for piece in self.pieces if isinstance(piece, Run)]

    def __call__(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gap, from the smaller tail, and the size of that tail."""
        below, above = ([_share(side, x, upper) for side in self.sides] for upper in (False, True))
        lower, upper = np.maximum(*below), np.maximum(*above)
        return np.where(lower < upper, below[0] - below[1], above[1] - above[0]), np.minimum(lower, upper)

    def area(self) -> float:
        knots = self._knots()
        steps = self._lattice_steps(knots[0], knots[-1])
        knots = knots if steps is None else np.union1d(knots, steps)
        changes = self._sign_changes(knots)
        difference = float(moments.mean(self.sides[0]) - moments.mean(self.sides[1]))
        if np.isinf(difference):
            return np.inf
        if not changes.size and np.isfinite(difference):
            return abs(difference)
        if steps is None:
            return self._by_partial_moments(changes, difference)
        if np.isfinite(difference):
            if not self.runs and (area := self._if_far_apart(changes)) is not None:
                return area
            tails = abs(self._beyond(knots[0], upper=False)) + abs(self._beyond(knots[-1], upper=True))
            return self._between(np.union1d(knots, changes)) + tails
        return self._with_heavy_tails(np.union1d(knots, changes))

    def _knots(self) -> np.ndarray:
        """Atoms, ends, the densities' crossings, and points that follow the mass."""
        lines = [piece for piece in self.pieces if isinstance(piece, Line)]
        found = [piece.points for piece in self.pieces if isinstance(piece, Atoms)]
        found += [spread_points(lines), *[np.array(span([piece])) for piece in lines]]
        for segment in overlay(*[[each for each in side if each in lines] for side in self.sides]).segments:
            found += [segment.frame.point(ends)[0] for ends in crossings(segment)]
        knots = np.unique(np.concatenate(found))
        return knots[np.isfinite(knots)]

    def _lattice_steps(self, lo: float, hi: float) -> np.ndarray | None:
        """The lattices' points that have a mass worth counting, or None if they are too many."""
        found = [np.empty(0)]
        for run in self.runs:
            first, last = np.sort(run.frame.nearest(spread_points([run])[[0, -1]])[0])
            if last - first > _MOST_STEPS:
                return None
            found.append(run.point(np.arange(first, last + 1)))
        return np.clip(np.concatenate(found), lo, hi)

    def _sign_changes(self, knots: np.ndarray) -> np.ndarray:
        # The gap may cross 0 on its way to a step, and jump back there.
        x = np.union1d(knots, knots[1:] - 1e-6 * np.diff(knots)) if self.stretches else knots
        gap, size = self(x)
        clear = np.abs(gap) > _noise(size)
        x, signs = x[clear], np.sign(gap[clear])
        places = np.flatnonzero(signs[:-1] != signs[1:])
        if not places.size or not (self.stretches or self.runs):
            return x[places + 1]
        return first_reaching(lambda at: signs[places + 1] * self(at)[0], 0.0, x[places], x[places + 1])

    def _beyond(self, x: float, upper: bool) -> float:
        """The signed area on one side of `x`, where neither tail is too heavy for a mean."""
        first, second = self._partial_moments(x, upper)
        return second - first

    def _partial_moments(self, x: float, upper: bool) -> list[float]:
        return [
            partial_moment(side, x, upper, about=x) if _share(side, x, upper) > _SMALLEST else 0.0
            for side in self.sides
        ]

    def _if_far_apart(self, changes: np.ndarray) -> float | None:
        """The area from partial moments at a few crossings, unless their differences cancel too much."""
        if not self.stretches or changes.size > _FEW_CROSSINGS:
            return None
        below = self._partial_moments(changes[0], upper=False)
        above = np.array([self._partial_moments(x, upper=True) for x in changes])
        area = abs(below[1] - below[0]) + np.abs(np.diff(above[:, 1] - above[:, 0], append=0.0)).sum()
        return float(area) if area > _APART * max(np.abs(below).max(), np.abs(above).max()) else None

    def _by_partial_moments(self, changes: np.ndarray, difference: float) -> float:
        frame = self.runs[0].lattice
        is_one_lattice = all(run.lattice.covers(frame) and frame.covers(run.lattice) for run in self.runs)
        if self.stretches or not is_one_lattice or np.isnan(difference):
            raise UnsupportedError(
                f"The cdfs cross among more than {_MOST_STEPS:,} steps. "
                "Restrict the measures to a shorter range."
            )
        above = [-difference, *[self._beyond(x, upper=True) for x in changes], 0.0]
        return sum(abs(left - right) for left, right in itertools.pairwise(above))

    def _between(self, knots: np.ndarray) -> float:
        """The area from the first knot to the last.

        The gap is smooth, and of one sign, between neighbours.
        """
        lo, hi = knots[:-1], knots[1:]
        if not self.stretches:
            return float(np.abs(self(lo / 2 + hi / 2)[0]) @ (hi - lo))
        area, coarse = 0.0, self._gauss(lo, hi)[0]
        for _ in range(_MOST_HALVINGS):
            middle = lo / 2 + hi / 2
            halves, noise = self._gauss(np.stack([lo, middle]), np.stack([middle, hi]))
            fine = halves.sum(axis=0)
            is_open = np.abs(fine - coarse) > _TOLERANCE * (area + fine.sum()) + noise.sum(axis=0)
            area += float(fine[~is_open].sum())
            if not is_open.any():
                return area
            lo, hi = np.append(lo[is_open], middle[is_open]), np.append(middle[is_open], hi[is_open])
            coarse = halves[:, is_open].ravel()
            if lo.size > 4 * _MOST_STEPS:
                break
        raise NotConvergedError("The area between the cdfs did not settle. Restrict the measures' range.")

    def _gauss(self, lo: np.ndarray, hi: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The area over each interval, and how much of it may be rounding."""
        half = hi / 2 - lo / 2
        gap, size = self((lo + half)[..., None] + half[..., None] * _NODES)
        misplaced = 4 * EPSILON * np.abs(lo) * (np.ptp(gap, axis=-1) + np.ptp(size, axis=-1))
        return half * (np.abs(gap) @ _WEIGHTS), half * (_noise(size) @ _WEIGHTS) + misplaced

    def _with_heavy_tails(self, knots: np.ndarray) -> float:
        """Neither law has a mean, so the area's tails are judged from the gap itself."""
        left, centre, right = quantile(self.pieces, np.array([0.25, 0.5, 0.75]))
        width = right - left or max(abs(centre), 1.0)
        (lo, below), (hi, above) = (self._tail(knots, centre, sign * width) for sign in (-1, 1))
        if np.isinf(below + above):
            return np.inf
        return self._between(np.union1d(knots[(lo < knots) & (knots < hi)], [lo, hi])) + below + above

    def _tail(self, knots: np.ndarray, centre: float, width: float) -> tuple[float, float]:
        """The farthest point at which the gap has digits, and the area beyond it as a power law's."""
        upper = width > 0
        last = float(knots[-1] if upper else knots[0])
        heavy = [np.isinf(partial_moment(side, centre, upper, about=centre)) for side in self.sides]
        if not all(heavy):
            return last, np.inf if any(heavy) else abs(self._beyond(last, upper))
        x = centre + width * 2.0 ** np.arange(-20.0, 1000.0)
        x = x[np.isfinite(x)]
        gap, size = self(x)
        end = np.flatnonzero(_is_clear(gap, size)).max(initial=2)
        # Steps may hide between the doublings, but not between the knots.
        points = np.union1d(x, knots[(knots > centre) == upper])[:: 1 if upper else -1]
        gaps, sizes = self(points)
        seen = np.flatnonzero(np.abs(gaps) > _noise(sizes)).max(initial=-1) + 1
        has_sunk = seen < points.size and sizes[seen] > _SMALLEST
        if has_sunk and not np.any(np.abs(gap[end + _ABRUPT :]) > _noise(size[end + _ABRUPT :])):
            return float(points[seen]), 0.0
        earlier, power = -np.diff(np.log2(np.abs(gap[end - 2 : end + 1])))
        is_past = np.abs(points - centre) > 2 * abs(x[end] - centre)
        is_cliff = np.any(np.abs(gap[end + 1 : end + 2]) < abs(gap[end]) * 2 ** (-power - 1))
        is_step = is_cliff or np.any(_is_clear(gaps, sizes) & is_past) or not _is_clear(gap, size)[end]
        if not is_step and 2 * power - earlier < 1 + 1e-6 and abs(power - earlier) < 1e-4:
            return last, np.inf
        # The measured power drifts like 1 / x, and its last step tells by how much.
        drift = earlier - power
        power -= drift
        beyond = abs(gap[end] * (x[end] - centre)) / (power - 1) * (1 - drift * np.log(2) / power)
        if is_step or not (power > 1 and abs(drift) * beyond < 1e-8 * (power - 1) * abs(width)):
            raise NotConvergedError(
                "Neither law has a mean, and their tails are too alike to tell the area between them. "
                "Restrict or censor the measures."
            )
        return float(x[end]), float(beyond)


def _share(pieces: Pieces, x: Any, upper: bool) -> Any:
    with needing_of(pieces, TAILS.trusted):
        return cumulative.share(pieces, x, upper).value


def _is_clear(gap: np.ndarray, size: np.ndarray) -> Any:
    return (np.abs(gap) > _BLURRED * size) & (size > _SMALLEST)


def _noise(size: np.ndarray) -> Any:
    """The rounding error of a tail that was worked out in logs."""
    return 16 * EPSILON * size * (1 - np.log(np.maximum(size, 1e-300)))
