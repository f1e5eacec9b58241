"""Laws on the whole numbers that are worked out as lists of masses, and sums over a lattice."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from measurekit.arithmetic.atoms import paired, trimmed
from measurekit.arithmetic.terms import TwoTerms
from measurekit.errors import UnsupportedError
from measurekit.expr import Value, implicit, is_traced
from measurekit.numerics.convolution.depth import (
    BULK,
    TAILS,
    WHOLE,
    Depth,
    deepening,
    needing,
    refuse_unless_scanning,
)
from measurekit.numerics.convolution.integrals import log_sums
from measurekit.numerics.roots import first_reaching
from measurekit.numerics.special.logspace import log_sum_exp
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.cumulative import share, side_of
from measurekit.pieces.piece import Piece
from measurekit.pieces.quantiles import quantile, span
from measurekit.pieces.run import Run
from measurekit.pieces.user_function import UserFunction
from measurekit.pieces.weight import ONE, Weight
from measurekit.sets import WHOLE_NUMBERS, Lattice

MOST_LISTED = 2_000_000
_BLOCK = 200_000


def unit(piece: Any) -> Any:
    """Scaled to mass 1."""
    return piece.weighted(ONE / piece.total)


def listing(piece: Atoms | Run, depth: Depth) -> Atoms:
    """The atoms of a plain piece, scaled to mass 1, without the tails that are dropped at this depth."""
    if isinstance(piece, Atoms):
        return unit(piece.merged())
    piece = unit(piece)
    if isinstance(piece.law, Listed):
        is_faint = piece.unweighted_total().log < BULK.trusted / 2
        k = piece.law.table(TAILS if is_faint else depth).points
        k, depth = k[(piece.start <= k) & (k <= piece.stop)], TAILS if is_faint else depth
    else:
        own = [replace(piece, frame=WHOLE_NUMBERS)]
        k, least = np.array([piece.start, piece.stop]), depth.dropped - 15
        if piece.count > 1000:
            ends = [
                first_reaching(lambda k: -share(own, k, True).log, -least, k[0], k[1], integer=True),
                first_reaching(lambda k: share(own, k, False).log, least, k[0], k[1], integer=True),
            ]
            k = np.array(ends[::-1])
        if not k[1] - k[0] < MOST_LISTED:
            raise UnsupportedError(
                f"More than {MOST_LISTED:,} points of this lattice matter. Restrict it to a bounded set, "
                "round it to a coarser lattice, or use sample."
            )
        k = np.arange(k[0], k[1] + 1)
    with needing(depth.trusted):
        (atoms,) = piece.listed(k)
    assert isinstance(atoms, Atoms)
    return atoms


def common_step(numbers: np.ndarray) -> float | None:
    """The largest step of which all the numbers are whole multiples within rounding, unless it is tiny."""
    sizes = np.unique(np.abs(numbers[numbers != 0]))
    if not np.any(sizes % 1) and sizes[-1] < 2.0**53:
        return float(np.gcd.reduce(sizes.astype(np.int64)))
    ratios, parts = sizes / sizes[0], 1
    candidates = np.arange(1.0, 10_001)
    for _ in range(14):
        multiples = ratios * parts
        is_off = np.abs(multiples - np.rint(multiples)) > 1e-14 * multiples
        if not is_off.any():
            return float(sizes[0] / parts) if multiples[-1] < 1e8 else None
        tried = multiples[is_off][0] * candidates
        fits = np.flatnonzero(np.abs(tried - np.rint(tried)) <= 1e-14 * tried)
        if not fits.size:
            return None
        parts *= int(candidates[fits[0]])
    return None


def spacings(piece: Atoms | Run) -> tuple[float, np.ndarray]:
    """One of a plain piece's points, and differences that generate all the others."""
    if isinstance(piece, Atoms):
        return float(piece.points[0]), piece.points - piece.points[0]
    return float(piece.lattice.origin), np.array([float(piece.lattice.step)])


def indexed(piece: Atoms | Run, origin: float, step: float) -> Any:
    """The law of (x - origin) / step, which is a whole number, with mass 1."""
    if isinstance(piece, Atoms):
        return unit(Atoms.of(np.rint((piece.points - origin) / step), piece.weight)[0])
    frame = Lattice(
        float(np.rint((piece.lattice.origin - origin) / step)), float(np.rint(piece.lattice.step / step))
    )
    return unit(replace(piece, frame=WHOLE_NUMBERS if frame == WHOLE_NUMBERS else frame))


def summed_over(
    piece: Atoms | Run, term: Callable[[np.ndarray], np.ndarray], x: np.ndarray, centres: np.ndarray
) -> np.ndarray:
    """The log of the sum of `mass(k) * exp(term(x - k))`. `term` turns only near `centres`."""
    if isinstance(piece, Atoms):
        parts = np.array_split(x, 1 + x.size * piece.count // _BLOCK)
        return np.concatenate(
            [log_sum_exp(term(each[:, None] - piece.points) + piece.weight.log, axis=1) for each in parts]
        )
    middle = quantile([replace(piece, frame=WHOLE_NUMBERS)], 0.5)
    meetings = np.clip(piece.frame.reach(x[:, None] - centres), piece.start, piece.stop)
    if (is_far := np.any(np.abs(meetings) > 1e15, axis=1)).any():
        refuse_unless_scanning("This point lies more than 1e15 steps along a lattice. Ask at a nearer one.")
        logs = np.full(x.size, np.nan)
        if not is_far.all():
            logs[~is_far] = summed_over(piece, term, x[~is_far], centres)
        return logs

    def terms(rows: np.ndarray, k: np.ndarray) -> np.ndarray:
        return piece.log_mass(k) + term(x[rows, None] - piece.point(k))

    return log_sums(terms, np.column_stack([meetings, np.full(x.size, middle)]), piece.start, piece.stop)


@dataclass(frozen=True, eq=False)
class ListedRun(Run):
    """Averages come from the list of masses, where that holds all that matters."""

    def integrate(self, function: UserFunction) -> Value:
        if self.is_plain and isinstance(self.law, Listed):
            found = self.law.bulk(self.start, self.stop, lambda k: function.on_atoms(self.point(k), ()))
            if found is not None:
                return self.weight.value * found
        return super().integrate(function)


class Listed:
    """A law of mass 1 on the whole numbers from `lo` to `hi`. A subclass lists its masses at each depth."""

    deepens = True

    def __init__(self, lo: float, hi: float) -> None:
        self.lo, self.hi = float(lo), float(hi)
        self._tables: dict[Depth, Atoms] = {}

    def masses(self, depth: Depth) -> Atoms:
        raise NotImplementedError

    def beyond(self, upper: bool | None, k: np.ndarray) -> np.ndarray:
        """What `_read` gives, where no list reaches."""
        raise NotImplementedError

    def piece(self, mass: Weight, frame: Lattice, has_gaps: bool) -> Run:
        frame = WHOLE_NUMBERS if frame[:2] == (0, 1) else frame
        return ListedRun(mass, self, (), (self.lo, self.hi), self.lo, self.hi, frame, has_gaps=has_gaps)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_tables": {}}

    def table(self, depth: Depth) -> Atoms:
        if depth not in self._tables:
            self._tables[depth] = trimmed(self.masses(depth), depth.dropped - 15)
        return self._tables[depth]

    def _read(self, upper: bool | None, depth: Depth, k: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log mass at `k` if `upper` is None, and otherwise that of a tail."""
        is_inside = (self.lo <= k) & (k < self.hi + (upper is None)) & np.isfinite(k)
        if depth is WHOLE:
            distinct, place = np.unique(k, return_inverse=True)
            return self.beyond(upper, distinct)[place], is_inside
        table = self.table(depth)
        logs = (table.mass_at(k) if upper is None else table.between(side_of(k, upper))).log
        return logs, ~is_inside | (logs > depth.trusted)

    def _formula(self, name: str, upper: bool | None, k: Value) -> Value:
        return implicit(name, functools.partial(deepening, functools.partial(self._read, upper)), k)

    def bulk(self, start: float, stop: float, values: Callable[[np.ndarray], Any]) -> float | None:
        """The sum of `values` times the masses in a window, or None if dropped masses could count."""
        for depth in (BULK, TAILS):
            table = self.table(depth)
            held = (start <= table.points) & (table.points <= stop)
            logs = table.weight.log[held]
            found = values(table.points[held])
            if is_traced(found) or np.ndim(found) > 1:
                return None
            terms = found * np.exp(logs)
            is_whole = table.points[0] <= start and stop <= table.points[-1]
            is_heavy = logs.max(initial=-np.inf) > depth.trusted
            doubt = np.abs(terms[logs < depth.dropped + 10]).sum()
            if is_whole and not held.any() or is_heavy and doubt <= 1e-11 * np.abs(terms).sum():
                return float(terms.sum())
        return None

    def log_density(self, k: Value) -> Value:
        return self._formula("listed", None, k)

    def exact_logcdf(self, k: Value) -> Value:
        return self._formula("logcdf", False, k)

    def exact_logsf(self, k: Value) -> Value:
        return self._formula("logsf", True, k)


class LatticeSum(TwoTerms, Listed):
    """Of two pieces on the whole numbers, of which the second is a run."""

    def __init__(self, first: Atoms | Run, second: Run) -> None:
        super().__init__(*np.add(span([first]), span([second])))
        self.first, self.second = [first], [second]

    def masses(self, depth: Depth) -> Atoms:
        (atoms,) = paired(*[listing(each[0], depth) for each in (self.first, self.second)], np.add)  # type: ignore[call-arg, arg-type]
        assert isinstance(atoms, Atoms)
        return atoms

    def _read(self, upper: bool | None, depth: Depth, k: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if depth not in self._tables and self._is_too_long(depth):
            return np.full(k.size, np.nan), np.zeros(k.size, bool)
        return super()._read(upper, depth, k)

    def _is_too_long(self, depth: Depth) -> bool:
        """Whether sums at the points asked for are cheaper than a list of this depth."""
        terms: Any = self.first[0], self.second[0]
        return depth is TAILS and listing(terms[0], BULK).count * listing(terms[1], BULK).count > 1e8

    def beyond(self, upper: bool | None, k: np.ndarray) -> np.ndarray:
        first, second = self.first[0], self.second[0]
        assert isinstance(first, Atoms | Run) and isinstance(second, Run)

        def term(rest: np.ndarray) -> np.ndarray:
            return (second.mass_at(rest) if upper is None else second.between(side_of(rest, upper))).log

        return summed_over(first, term, k, centres_of([second]))


def centres_of(pieces: Any) -> np.ndarray:
    """The medians and the finite ends of plain lines."""
    with needing(BULK.trusted):
        found = np.ravel([(each.lo, quantile([each], 0.5), each.hi) for each in pieces])
    return np.unique(found[np.isfinite(found)])


def lattice_sum(first: Atoms | Run, second: Run) -> list[Piece] | None:
    """As one run, or None unless the two lie on a common lattice."""
    if second.is_bent or isinstance(first, Run) and first.is_bent:
        return None
    (own_origin, own_steps), (origin, steps) = spacings(first), spacings(second)
    if (step := common_step(np.append(own_steps, steps))) is None:
        return None
    terms = indexed(first, own_origin, step), indexed(second, origin, step)
    has_gaps = second.has_gaps or getattr(first, "has_gaps", False)
    has_gaps |= not any(
        isinstance(one, Run) and abs(one.frame.step) == 1 and one.count >= np.abs(_strides(other)).max()
        for one, other in (terms, terms[::-1])
    )
    frame = WHOLE_NUMBERS.moved(origin, step).moved(own_origin, 1.0)
    return [LatticeSum(*terms).piece(first.total * second.total, frame, has_gaps)]


def _strides(piece: Atoms | Run) -> np.ndarray:
    return np.diff(piece.points, prepend=piece.points[0]) if isinstance(piece, Atoms) else spacings(piece)[1]
