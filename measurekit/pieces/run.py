"""Masses on consecutive points of a lattice, finitely or countably many."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from measurekit.analysis.branches import where_true
from measurekit.analysis.ranges import decide
from measurekit.engines.periodic import periodic_tests
from measurekit.errors import UnsupportedError
from measurekit.expr import Value, Variable, is_traced, shape_of, variables_of
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.curve import Curve, Scattered, uneven
from measurekit.pieces.formula import Formula
from measurekit.pieces.law import Flat
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Piece
from measurekit.pieces.user_function import MOST_BY_VALUE, UserFunction
from measurekit.pieces.weight import ONE, Weight
from measurekit.sets import WHOLE_NUMBERS, Cells, Lattice, Set, Window, set_of
from measurekit.sets.point_lists import numbers_among

MOST_LISTED = 10_000_000


@dataclass(frozen=True, eq=False)
class Run(Line):
    """`start` and `stop` are whole numbers, both included."""

    discrete: ClassVar[bool] = True

    @staticmethod
    def of(law: Any, parameters: tuple[Value, ...], first: Value, last: Value, weight: Weight = ONE) -> Run:
        return Run(weight, law, parameters, (first, last), first, last)

    @property
    def count(self) -> float:
        """The number of indices that any member has."""
        u = self.variable()
        return u.hi - u.lo + 1

    @property
    def lo(self) -> Value:
        return np.minimum(self.point(self.start), self.point(self.stop))

    @property
    def hi(self) -> Value:
        return np.maximum(self.point(self.start), self.point(self.stop))

    @property
    def lattice(self) -> Lattice:
        """The frame, for work that needs evenly spaced points."""
        if isinstance(self.frame, Curve):
            raise uneven()
        return self.frame

    def carrier(self) -> Set:
        if self.has_gaps:
            raise UnsupportedError(
                "The points at which this density vanishes could not be found. "
                "Give them to restrict as a set."
            )
        if isinstance(self.frame, Curve):
            is_short = self.count <= MOST_BY_VALUE
            return self.listed()[0].carrier() if is_short else Scattered(self.frame, self.start, self.stop)
        ends = (self.start, self.stop) if self.frame.step > 0 else (self.stop, self.start)
        errors = [self.frame.point(k)[1] for k in ends]
        return set_of(Cells.of_window(Window(self.lo, self.hi), errors, on=self.frame))

    def log_mass(self, k: Value) -> Value:
        """At the whole number `k`."""
        held = (self.start <= k) & (k <= self.stop)
        inside = k if is_traced(held) else np.clip(k, self.start, self.stop)
        return np.where(held, self.law_density(inside) + self.weight.log, -np.inf)

    def log_density(self, x: Value) -> Value:
        """For `x` among its points."""
        return self.law_density(self.frame.position(x)) + self.weight.log

    def mass_at(self, x: Value, slack: Value = 0.0) -> Weight:
        k, on = self.frame.nearest(numbers_among(x), slack)
        log = self.log_mass(k if is_traced(k) else np.where(on, k, np.nan))
        return Weight(1.0, np.where(on, log, -np.inf))

    def local(self, x: Value) -> tuple[Value, Value]:
        log = self.mass_at(x).log
        return np.where(log > -np.inf, 0.0, np.inf), log

    def between(self, window: Window) -> Weight:
        part = self.narrowed(*self.frame.indices(*window))
        if not any(part.cut):
            return self.total * Weight(np.ones(np.broadcast_shapes(*map(shape_of, window))))
        return (self.weight * self.law_mass(part.start, part.stop, part.cut)).where(part.is_occupied)

    def listed(self, k: np.ndarray | None = None) -> list[Piece]:
        """As finitely many atoms: those with the indices `k`, or all."""
        if k is None:
            if self.count > MOST_LISTED:
                raise UnsupportedError(
                    f"There are {self.count:,.0f} atoms, and at most {MOST_LISTED:,} can be listed. "
                    "Restrict the measure to a bounded set, or ask pdf at the points you need."
                )
            k = self.variable().lo + np.arange(self.count)
        by_atom = self if self.is_plain else self.each(lambda leaf, rank: np.expand_dims(leaf, -1 - rank))
        points, errors = by_atom.frame.point(k)
        if self.law is Flat and self.is_plain:
            return Atoms.of(points, self.weight.where((self.start <= k) & (k <= self.stop)), errors)
        return Atoms.of(points, Weight(1.0, by_atom.log_mass(k), self.weight.error), errors)

    def restricted(self, region: Set) -> list[Piece]:
        if isinstance(self.frame, Curve):
            if any(_is_within(self, each) for each in region.parts()):
                return [self]
            if any(_is_within(self, each) for each in (~region).parts()):
                return []
            if (
                self.is_plain
                and self.count <= MOST_LISTED
                and (region.cells is None or region.cells.lattices)
            ):
                return [part for atoms in self.listed() for part in atoms.restricted(region)]
            if region.cells is not None and region.cells.lattices:
                raise uneven()
        elif region.cells is not None and not any(is_traced(part) or shape_of(part) for part in self.frame):
            return self._runs(region.cells.runs(self.frame), self.frame)
        return self._occupied([self.narrowed(*self.frame.indices(*window)) for window in region.windows()])

    @staticmethod
    def _occupied(parts: list[Run]) -> list[Piece]:
        return [part for part in parts if np.any(part.is_occupied)]

    def _runs(self, runs: list[tuple[Lattice, np.ndarray, np.ndarray]], frame: Lattice) -> list[Piece]:
        """The parts on runs of sub-lattices of `frame`, whose indices are ours."""
        parts: list[Piece] = []
        for lattice, firsts, lasts in runs:
            source = (
                self
                if lattice is frame
                else self._thinned(frame.nearest(lattice.origin)[0], round(lattice.step / frame.step))
            )
            single = firsts == lasts
            parts += source.listed(firsts[single]) if single.any() else []
            parts += self._occupied(
                [source.narrowed(a, b) for a, b in zip(firsts[~single], lasts[~single], strict=True)]
            )
        return parts

    def indexed_by(self, lattice: Lattice) -> Run:
        """The part on a lattice that ours covers, as a measure of that lattice's indices."""
        first, stride = float(self.frame.nearest(lattice.origin)[0]), round(lattice.step / self.frame.step)
        if abs(stride) > 1:
            return replace(self._thinned(first, stride), frame=WHOLE_NUMBERS)
        is_same = (first, stride) == (0, 1)
        return replace(self, frame=WHOLE_NUMBERS if is_same else Lattice(-first * stride, float(stride)))

    def _thinned(self, first: float, stride: int) -> Run:
        """The part with the indices `first + stride * j`, indexed by j."""
        ends = Lattice(first, float(stride)).indices(self.start, self.stop, True, True)
        j = Variable("x", integer=True)
        law, parameters = self.law, self.parameters
        if law is not Flat:
            law, parameters = Formula.of(law.log_density(first + stride * j, *parameters), j)
        return replace(
            Run.of(law, parameters, ends[0][()], ends[1][()], self.weight),
            frame=Curve.of(Lattice(first, float(stride)), self.frame)
            if self.is_bent
            else self.lattice.every(stride, first),
            has_gaps=self.has_gaps,
        )

    def moved(self, shift: Value, scale: Value) -> list[Piece]:
        return [replace(self, frame=self.moved_frame(shift, scale))]

    def tilted(self, log_factor: UserFunction) -> list[Piece]:
        if self.count <= MOST_BY_VALUE:
            return [part for atoms in self.listed() for part in atoms.tilted(log_factor)]
        u = self.variable(log_factor.argument)
        tilt = log_factor(self.point(u))
        law = Formula.of(self.law.log_density(u, *self.parameters) + tilt, u)
        whole = replace(
            Run.of(*law, self.start, self.stop, self.weight), frame=self.frame, has_gaps=self.has_gaps
        )
        positive = tilt > -np.inf
        if decide(positive):
            return [whole]
        if not shape_of(tilt) and variables_of(tilt) == {u} and not periodic_tests(tilt):
            try:
                cuts, at, between = where_true(positive, u, u.lo, u.hi)
            except UnsupportedError:
                pass
            else:
                return whole._runs(
                    Cells(cuts, np.zeros(cuts.size), at, between).runs(WHOLE_NUMBERS), WHOLE_NUMBERS
                )
        return [replace(whole, has_gaps=True)]

    def integrate(self, function: UserFunction) -> Value:
        if self.count <= MOST_BY_VALUE:
            return sum(atoms.integrate(function) for atoms in self.listed())
        return super().integrate(function)


def _is_within(run: Run, region: Set) -> bool:
    is_alike = isinstance(region, Scattered) and region.curve is run.frame
    return is_alike and bool(np.all((region.start <= run.start) & (run.stop <= region.stop)))  # type: ignore[attr-defined]
