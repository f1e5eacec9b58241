"""Finitely many point masses, on numbers, vectors or labels."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from measurekit._threads import cached_property
from measurekit.errors import UndefinedError
from measurekit.expr import Value, is_traced, shape_of
from measurekit.numerics.lookup.lattice_tables import draw_indices
from measurekit.pieces.piece import LeafMap, Piece, Pieces, Shape, batch_part, common_shape
from measurekit.pieces.requirements import require_in_range
from measurekit.pieces.user_function import UserFunction
from measurekit.pieces.weight import Weight, running_sums
from measurekit.sets import Points, Set, Window
from measurekit.sets.matching import cluster, find, matches, move
from measurekit.sets.point_lists import is_labels, label_array, label_places, numbers_among

_LONGEST_PLAIN_SUM = 64
_BLOCK = 1 << 15


@dataclass(frozen=True, eq=False)
class Atoms(Piece):
    """`points` and `errors` have the shape batch + (count,) + event, and `weight` batch + (count,)."""

    points: Value
    errors: Value
    rank: int = 0
    is_merged: bool = False
    """Whether it is plain, with distinct points of positive mass, in order unless they are labels."""

    @staticmethod
    def of(points: Value, weight: Weight, errors: Value = 0.0, rank: int = 0) -> list[Piece]:
        count = shape_of(points)[-1 - rank]
        is_lone = count == 1 and isinstance(points, np.ndarray) and points.ndim == 1 + rank
        is_exact = type(errors) is float and not errors
        if is_lone and weight.is_number and is_exact and weight.factor > 0 and weight.exponent > -np.inf:
            return [Atoms._lone(points.copy(), weight, rank)]
        weight = weight.each(lambda part: part if shape_of(part)[-1:] == (count,) else part + np.zeros(count))
        shape = shape_of(points)
        atoms = Atoms(weight, points, np.zeros(shape) if is_exact else np.broadcast_to(errors, shape), rank)
        atoms = atoms.merged() if atoms.is_plain else atoms
        return [atoms] if _has_mass(atoms) else []

    @staticmethod
    def _lone(points: np.ndarray, weight: Weight, rank: int) -> Atoms:
        """One exact atom, which needs no merging."""
        points.flags.writeable = False
        weight = Weight(np.array([weight.factor]), np.array([weight.exponent]), weight.error)
        return Atoms(weight, points, np.zeros(points.shape), rank, is_merged=True)

    @staticmethod
    def single(point: Value, weight: Weight, rank: int = 0) -> list[Piece]:
        points = np.array([point]) if isinstance(point, float) else np.expand_dims(point, -1 - rank)
        return Atoms.of(points, _for_each_atom(weight), rank=rank)

    @staticmethod
    def gathered(parts: list[Atoms]) -> Atoms:
        """Plain pieces as one."""
        fields = [(part.weight.factor, part.weight.exponent, part.points, part.errors) for part in parts]
        factor, exponent, points, errors = map(np.concatenate, zip(*fields, strict=True))
        weight = Weight(factor, exponent, max(part.weight.error for part in parts))
        return Atoms(weight, points, errors, parts[0].rank).merged()

    def merged(self) -> Atoms:
        if self.is_merged:
            return self
        kept = self.weight.log > -np.inf
        if self.count > _LONGEST_PLAIN_SUM and kept.all() and (apart := self._only_sorted()):
            return apart
        points, errors, went = self._distinct(self.points[kept], self.errors[kept])
        weight = self.weight.each(lambda part: part[kept])
        if len(points) == len(went):
            if not is_labels(points):  # which keep their order
                order = went.argsort()
                weight = weight.each(lambda part: part[order])
        else:
            top = np.full(len(points), -np.inf)
            np.maximum.at(top, went, weight.exponent)
            weight = Weight(
                np.bincount(went, weight.factor * np.exp(weight.exponent - top[went])), top, weight.error
            )
        points.flags.writeable = False
        return Atoms(weight, points, errors, self.rank, is_merged=True)

    def _only_sorted(self) -> Atoms | None:
        """Exact numbers that all differ, without the many arrays that merging takes."""
        if not self.are_numbers or self.errors.any():
            return None
        order = self.points.argsort(kind="stable")
        points = self.points[order]
        if not (points[1:] > points[:-1]).all():
            return None
        points.flags.writeable = False
        zeros = np.broadcast_to(0.0, points.shape)
        weight = self.weight.each(lambda part: part[order] if part.any() else zeros)
        return Atoms(weight, points, zeros, is_merged=True)

    def _distinct(self, points: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if len(points) == 1:
            return points, errors, np.zeros(1, int)
        if is_labels(points):
            labels = label_array(dict.fromkeys(points))
            went = np.arange(len(points)) if len(labels) == len(points) else label_places(points, labels)
            return labels, np.zeros(len(labels)), went
        if not self.rank or not len(points):
            return cluster(points, errors) if not self.rank else (points, errors, np.zeros(0, int))
        flat, slack = points.reshape(len(points), -1), errors.reshape(len(points), -1)
        ranks = np.stack([cluster(flat[:, i], slack[:, i])[2] for i in range(flat.shape[1])], axis=1)
        _, first, went = np.unique(ranks, axis=0, return_index=True, return_inverse=True)
        return points[first], errors[first], went.ravel()

    @property
    def event_shape(self) -> Shape:
        return shape_of(self.points)[-self.rank :] if self.rank else ()

    @property
    def is_plain(self) -> bool:
        fields = self.weight.factor, self.weight.exponent
        is_listed = self.is_merged or all(
            type(each) is np.ndarray and each.ndim == 1 for each in (*fields, self.points, self.errors)
        )
        return is_listed or super().is_plain

    @cached_property
    def batch_shape(self) -> Shape:
        if self.is_merged:
            return ()
        parts = [batch_part(part, 1) for part in (self.weight.factor, self.weight.exponent)]
        return common_shape(parts + [batch_part(part, self.rank + 1) for part in (self.points, self.errors)])

    @cached_property
    def is_traced(self) -> bool:
        return is_traced(self.weight.factor, self.weight.exponent, self.points, self.errors)

    @property
    def count(self) -> int:
        return shape_of(self.points)[-1 - self.rank]

    @property
    def dimension(self) -> int:
        return 0

    def each(self, function: LeafMap) -> Self:
        weight = self.weight.each(lambda part: function(part, 1))
        points, errors = (function(part, self.rank + 1) for part in (self.points, self.errors))
        return self.changed(weight=weight, points=points, errors=errors, is_merged=False)

    def _reweighted(self, weight: Weight) -> list[Piece]:
        return Atoms.of(self.points, weight, self.errors, self.rank)

    def weighted(self, weight: Weight) -> Self:
        is_single = weight.is_number or not (shape_of(log := weight.log) or is_traced(log))
        stays = self.is_merged and is_single and not weight.is_zero
        return self.changed(weight=self.weight * _for_each_atom(weight), is_merged=stays)

    @cached_property
    def total(self) -> Weight:
        if self.is_merged and self.count > _LONGEST_PLAIN_SUM:
            return self._before.each(lambda part: part[-1])
        if self.is_merged and self.count == 1 and not self.weight.exponent[0]:
            return Weight(self.weight.factor[0], 0.0, self.weight.error)
        return self.weight.reduce()

    def carrier(self) -> Set:
        atoms = self.merged()
        return Points(atoms.points, errors=atoms.errors)

    def listed(self) -> list[Piece]:
        return [self]

    def _by_atom(self, x: Value) -> Value:
        """`x` with an axis along which it meets the atoms."""
        return np.expand_dims(x, -1 - self.rank)

    @property
    def are_numbers(self) -> bool:
        return not self.rank and not is_labels(self.points)

    def _hits(self, x: Value, slack: Value) -> Value:
        if is_labels(self.points):
            return label_places(x, self.points)[..., None] == np.arange(self.count)
        errors = self.errors + self._by_atom(slack) if np.ndim(slack) else self.errors
        hits = matches(self._by_atom(x), self.points, errors)
        return np.all(hits, axis=tuple(range(-self.rank, 0))) if self.rank else hits

    def mass_at(self, x: Value, slack: Value = 0.0) -> Weight:
        """`slack`, of the shape of `x`, bounds its rounding."""
        if is_labels(x) and self.are_numbers:
            x = numbers_among(x)
        if not self.is_merged or self.rank or is_traced(x):
            return self.weight.where(self._hits(x, slack)).reduce()
        if is_labels(self.points):
            place = label_places(x, self.points)
        else:
            place = find(x, self.points, self.errors, slack)
        factors, exponents = (
            np.concatenate([part, [0.0]]) for part in (self.weight.factor, self.weight.exponent)
        )
        return Weight(factors[place], exponents[place])

    def local(self, x: Value) -> tuple[Value, Value]:
        log = self.mass_at(x).log
        return np.where(log > -np.inf, 0.0, np.inf), log

    def _numbers(self) -> Value:
        if is_labels(self.points):
            raise UndefinedError(
                "Labels have no order or arithmetic. Use pdf, prob, mode, or expect of a function."
            )
        return self.points

    def between(self, window: Window) -> Weight:
        if self.rank:
            return super().between(window)
        points = self._numbers()
        if self.is_merged and not is_traced(*window):
            lowest, highest = points - self.errors, points + self.errors
            if np.all(window.lo == -np.inf):
                ends = np.searchsorted(lowest, window.hi, "right"), np.searchsorted(highest, window.hi)
                return self._before.each(lambda part: part[np.where(window.hi_closed, *ends)])
            if np.all(window.hi == np.inf):
                ends = np.searchsorted(highest, window.lo), np.searchsorted(lowest, window.lo, "right")
                return self._onwards.each(lambda part: part[np.where(window.lo_closed, *ends)])
        return self.weight.where(Window(*map(self._by_atom, window)).holds(points, self.errors)).reduce()

    @cached_property
    def _before(self) -> Weight:
        """The mass before each place."""
        return self._running(slice(None))

    @cached_property
    def _onwards(self) -> Weight:
        """The mass from each place on."""
        return self._running(slice(None, None, -1))

    def _running(self, order: slice) -> Weight:
        masses = self.weight.value if self.weight.exponent.any() else self.weight.factor
        sums = np.append(0.0, running_sums(masses[order]))
        wild = ~((sums > 1e-280) & (sums < np.inf))
        if not wild[1:].any():
            return Weight(sums[order], np.broadcast_to(0.0, sums.shape), self.weight.error)
        exponent = np.append(-np.inf, np.logaddexp.accumulate(self.weight.log[order]))
        return Weight(
            np.where(wild, 1.0, sums)[order], np.where(wild, exponent, 0.0)[order], self.weight.error
        )

    def log_tails(self, upper: bool) -> np.ndarray:
        """The log of the share above each of these merged atoms, or else at and below it."""
        tails, logs = self._onwards if upper else self._before, np.empty(self.count)
        for start in range(0, self.count, _BLOCK):
            block = tails.each(operator.itemgetter(slice(start + 1, start + 1 + _BLOCK)))
            logs[start : start + _BLOCK] = (block / self.total).log
        return logs

    def restricted(self, region: Set) -> list[Piece]:
        # Atoms go first, so that a batch of sets meets the batch axes.
        extra = (None,) * len(region.batch_shape)
        points, errors = (np.moveaxis(part[extra], -1 - self.rank, 0) for part in (self.points, self.errors))
        held = region.holds(points, errors)
        return self._reweighted(self.weight.where(np.moveaxis(held, 0, -1) if shape_of(held) else held))

    def tilted(self, log_factor: UserFunction) -> list[Piece]:
        logs = log_factor.on_atoms(self.points, self.event_shape)
        if not is_traced(logs, self.weight.log) and np.any(~(logs < np.inf) & (self.weight.log > -np.inf)):
            raise UndefinedError(
                "The density is infinite or undefined at an atom, so the result is no σ-finite measure. "
                "Restrict the measure to leave that atom out, or give its value with np.where."
            )
        return self._reweighted(self.weight * Weight(1.0, logs))

    def moved(self, shift: Value, scale: Value) -> list[Piece]:
        shift, scale = (
            self._by_atom(part) if len(shape_of(part)) > self.rank else part for part in (shift, scale)
        )
        points, errors = move(self._numbers(), self.errors, shift, scale)
        require_in_range(points)
        return Atoms.of(points, self.weight, errors, self.rank)

    def integrate(self, function: UserFunction) -> Value:
        values, masses = function.on_atoms(self.points, self.event_shape), self.weight.value
        if is_traced(values, masses):
            return np.sum(values * masses, axis=-1)
        terms = np.where(np.isinf(values), values, values * masses)
        return np.sum(np.where(self.weight.log > -np.inf, terms, 0.0), axis=-1)

    @cached_property
    def shares(self) -> Value:
        return (self.weight / self.total.each(lambda part: np.expand_dims(part, -1))).value

    def _average(self, values: Value, rank: int) -> Value:
        return np.sum(self.shares[(..., *[None] * rank)] * values, axis=-1 - rank)

    def mean(self) -> Value:
        return self._average(self._numbers(), self.rank)

    def variance(self) -> Value:
        return self._average((self.points - self._by_atom(self.mean())) ** 2, self.rank)

    def covariance(self) -> Value:
        centred = self.points - self._by_atom(self.mean())
        return self._average(centred[..., :, None] * centred[..., None, :], 2)

    def mode(self) -> Any:
        atoms = self.merged()
        point = atoms.points[np.argmax(atoms.weight.log)]
        return point.copy() if self.rank else point

    def draw(self, rng: np.random.Generator, size: Shape) -> Any:
        if not self.batch_shape:
            return self.points[draw_indices(self.shares, size, rng)]
        places = np.sum(rng.random((*size, 1)) >= np.cumsum(self.shares, axis=-1)[..., :-1], axis=-1)
        points = np.broadcast_to(self.points, (*size, self.count, *self.event_shape))
        return points[(*np.indices(size, sparse=True), places)]


def _for_each_atom(weight: Weight) -> Weight:
    """With an axis along which it meets the atoms, if it needs one."""
    return weight if weight.is_number else weight.each(lambda part: np.expand_dims(part, -1))


def members_of(pieces: Pieces, shape: Shape) -> list[tuple[Piece, ...]]:
    """The pieces of each member of the batch broadcast to `shape`, in flat order."""
    return [
        consolidated([each.at(shape, index) if each.batch_shape else each for each in pieces])
        for index in np.ndindex(shape)
    ]


def _has_mass(piece: Piece) -> bool:
    """False where it is known to be zero. Merged atoms all have mass."""
    return isinstance(piece, Atoms) and piece.is_merged and len(piece.points) > 0 or not piece.weight.is_zero


def consolidated(pieces: Pieces) -> tuple[Piece, ...]:
    """The pieces without those known to be zero, and with all plain atoms in one."""
    kept = tuple(filter(_has_mass, pieces))
    if len(kept) == 1 and (not isinstance(kept[0], Atoms) or kept[0].is_merged):
        return kept
    plain = [piece for piece in kept if isinstance(piece, Atoms) and piece.is_plain]
    if not plain or len(plain) == 1 and plain[0] is kept[0] and plain[0].is_merged:
        return kept
    atoms = plain[0].merged() if len(plain) == 1 else Atoms.gathered(plain)
    return atoms, *[piece for piece in kept if not (isinstance(piece, Atoms) and piece.is_plain)]
