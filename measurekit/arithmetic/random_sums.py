"""The law of the sum of a random number of independent terms."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from measurekit._threads import cached_property
from measurekit.arithmetic import counts
from measurekit.arithmetic.lattices import Listed, common_step, indexed, listing, spacings, unit
from measurekit.arithmetic.operands import density_of
from measurekit.arithmetic.powers import AtomPowers, DensityPowers, Powers
from measurekit.arithmetic.sums import added, by_kind, kept_few, operand
from measurekit.arithmetic.tabulated import Tabulated, connected, have_gaps
from measurekit.errors import UnsupportedError
from measurekit.numerics.convolution.densities import Density, Repeated
from measurekit.numerics.convolution.depth import BULK, TAILS, WHOLE, Depth
from measurekit.numerics.special.logspace import log1mexp, log_sum_exp
from measurekit.pieces import moments, sampling
from measurekit.pieces.atoms import Atoms, consolidated
from measurekit.pieces.cumulative import side_of, total
from measurekit.pieces.piece import Piece, Pieces
from measurekit.pieces.quantiles import span
from measurekit.pieces.weight import ONE, Weight
from measurekit.sets import WHOLE_NUMBERS, Points

_ERROR = 1e-10
_SHORT_RUN = 1000
_SPARSE = 1e5  # steps in one term, past which a common lattice is of no use
_MOST_DRAWS = 4_000_000  # at a time
_MOST_SPREAD_TERMS = 1000


def random_sum(count: Pieces, severity: Pieces) -> list[Piece]:
    """For plain pieces: a count on 0, 1, 2, ..., and the law of one term, which has mass 1."""
    points, stretches = by_kind(operand(severity))
    lost = float(sum(each.mass_at(0.0).value for each in points))
    points = list(operand([part for each in points for part in _without_zero(each)]))
    kept = float(total([*points, *stretches]).value)
    found: list[Piece] = []
    for piece in operand(count):
        if not (points or stretches):
            found += Atoms.single(0.0, piece.total)
        else:
            found += _of_count(counts.thinned(piece, kept, lost) if lost else piece, points, stretches)
    points, stretches = by_kind(consolidated(found))
    return [*points, *kept_few(stretches)]


def _without_zero(piece: Any) -> list[Piece]:
    piece = piece.listed()[0] if piece.count <= _SHORT_RUN else piece
    return [piece] if piece.mass_at(0.0).is_zero else piece.restricted(~Points([0.0]))


def _of_count(count: Any, points: Pieces, stretches: Pieces) -> list[Piece]:
    """No term is 0."""
    if not stretches and len(points) == 1 and isinstance(atom := points[0], Atoms) and atom.count == 1:
        return count.moved(0.0, float(atom.points[0]))
    if not stretches and counts.poisson_rate(count) and (few := _few_unrelated(points)):
        # Each value turns up a Poisson number of times, independently of the others.
        parts = [
            counts.thinned(unit(count), share, 1 - share).moved(0.0, point)
            for point, share in zip(few.points, few.shares, strict=True)
        ]
        return [each.weighted(count.total) for each in functools.reduce(added, parts)]
    none, some = Atoms.single(0.0, count.mass_at(0.0)), counts.positive(count)
    if some is None:
        return none
    if not points:
        law = SumOfDensities(count, stretches)
        return [*none, law.piece(some.total, law.has_gaps, _ERROR)]
    if not stretches:
        return none + _of_points(count, points, some.total, span([some]))
    whole = total([*points, *stretches])
    atomic, spread = (float((total(each) / whole).value) for each in (points, stretches))
    if counts.poisson_rate(count) is not None:
        # The two kinds of terms arrive independently.
        first = _of_count(unit(counts.thinned(count, atomic, spread)), points, [])
        return added(first, _of_count(counts.thinned(count, spread, atomic), [], stretches))
    mass = some.total * Weight(1.0, log_all := counts.log_of_none(some, atomic))
    mixed = SumOfBoth(count, points, stretches, atomic, spread)
    rest = mixed.piece(some.total * Weight(1.0, log1mexp(log_all)), mixed.has_gaps, _ERROR)
    return [*none, *_of_points(counts.tilted(count, atomic), points, mass, span([some])), rest]


def _few_unrelated(points: Pieces) -> Atoms | None:
    atoms = points[0]
    if len(points) > 1 or not isinstance(atoms, Atoms):
        return None
    if atoms.count > 3:
        return None
    step = common_step(atoms.points)
    return atoms if step is None or np.abs(atoms.points).max() > _SPARSE * step else None


def _ends(reach: tuple[Any, Any], severity: Pieces) -> tuple[float, float]:
    """Of the sum, for counts that have these ends."""
    lo, hi = span(severity)
    return lo * reach[int(lo < 0)] + 0.0, hi * reach[int(hi > 0)] + 0.0


def _of_points(count: Any, points: Any, mass: Weight, reach: tuple[Any, Any]) -> list[Piece]:
    """Given a count of at least 1."""
    is_bent = any(getattr(each, "is_bent", False) for each in points)
    step = None if is_bent else common_step(np.concatenate([np.append(*spacings(each)) for each in points]))
    if step is None:
        atoms = _summed(AtomPowers(TAILS), count, _listing(points, TAILS))
        return [atoms.weighted(mass)]
    terms = [indexed(each, 0.0, step).weighted(each.total) for each in points]
    law = SumOfPoints(count, terms, reach)
    is_filled = reach[1] == np.inf and any(not each.mass_at(1.0).is_zero for each in terms) and law.lo == 1
    return [law.piece(mass, WHOLE_NUMBERS.moved(0.0, step), not is_filled or have_gaps([count]))]


def _listing(points: Any, depth: Depth) -> Atoms:
    return unit(Atoms.gathered([listing(each, depth).weighted(each.total) for each in points]))


def _summed(powers: Powers, count: Any, law: Any) -> Any:
    if (rate := counts.poisson_rate(count)) is not None:
        return powers.poisson(law, rate)
    atoms = listing(counts.positive(count), powers.depth)
    kept = atoms.weight.log > powers.depth.dropped
    return powers.series(law, atoms.points[kept], atoms.weight.log[kept])


def _drawn_sums(severity: Pieces, numbers: Any, rng: np.random.Generator) -> np.ndarray:
    ends = np.cumsum(np.ravel(numbers).astype(np.int64))
    sums, count = np.zeros(ends.size), int(ends[-1]) if ends.size else 0
    for start in range(0, count, _MOST_DRAWS):
        owners = np.searchsorted(ends, np.arange(start, min(start + _MOST_DRAWS, count)), "right")
        sums += np.bincount(owners, sampling.draw(severity, rng, owners.shape), sums.size)
    return sums.reshape(np.shape(numbers))


class _RandomTerms:
    """The moments and draws of a random sum, given a count of at least 1."""

    count: Any
    severity: Pieces

    def exact_mean(self) -> float:
        return counts.positive_moments(self.count)[0] * moments.mean(self.severity)

    def exact_var(self) -> float:
        (number, spread), mean = counts.positive_moments(self.count), moments.mean(self.severity)
        return number * moments.variance(self.severity) + (spread * mean**2 if spread and mean else 0.0)

    def exact_sample(self, rng: np.random.Generator, size: Any) -> Any:
        return _drawn_sums(self.severity, listing(counts.positive(self.count), BULK).draw(rng, size), rng)


class SumOfPoints(_RandomTerms, Listed):
    def __init__(self, count: Any, severity: Pieces, reach: tuple[Any, Any]) -> None:
        super().__init__(*_ends(reach, severity))
        self.count, self.severity = count, severity

    def masses(self, depth: Depth) -> Any:
        return _summed(AtomPowers(depth), self.count, _listing(self.severity, depth))

    def beyond(self, upper: bool | None, k: np.ndarray) -> np.ndarray:
        table = self.table(TAILS)
        is_hole = np.minimum(*[table.between(side_of(k, side)).log for side in (False, True)]) > -700
        if upper is None and np.all(is_hole & (table.mass_at(k).log == -np.inf)):
            return np.full(k.size, -np.inf)
        raise counts.too_far()


class SumOfDensities(_RandomTerms, Tabulated):
    def __init__(self, count: Any, severity: Pieces) -> None:
        reach = span([counts.positive(count)])
        super().__init__(*_ends(reach, severity))
        self.count, self.severity = count, severity
        self.has_gaps = _may_have_gaps(reach, severity) or have_gaps([count])

    def density(self, depth: Depth) -> Density:
        if depth is WHOLE and span([self.count])[1] > 64:
            raise counts.too_far()
        return _summed(DensityPowers(depth), self.count, density_of(self.severity, depth))


def _may_have_gaps(reach: tuple[Any, Any], stretches: Pieces) -> bool:
    lo, hi = sorted(np.abs(span(stretches)))
    is_apart = (
        np.prod(np.sign(span(stretches))) > 0 and reach[0] < reach[1] and (reach[0] + 1) * lo > reach[0] * hi
    )
    return bool(is_apart) or len(connected(stretches)) > 1 or have_gaps(stretches)


class SumOfBoth(Tabulated):
    """Terms with atoms and a density, given that one at least comes from the density.

    For each number of those, their sum is shifted by the atoms that the other terms add up to.
    """

    def __init__(self, count: Any, points: Pieces, stretches: Pieces, atomic: float, spread: float) -> None:
        least, most = span([counts.positive(count)])
        others = _ends((least - 1, most - 1), [*points, *stretches]) if most > 1 else (0.0, 0.0)
        super().__init__(*np.add(span(stretches), np.where(np.isnan(others), 0.0, others)))
        self.count, self.points, self.stretches, self.chances = count, points, stretches, (spread, atomic)
        is_inside = span(stretches) == span([*points, *stretches])
        self.has_gaps = not is_inside or _may_have_gaps((least, most), stretches)

    def _numbers(self, depth: Depth) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The numbers of terms from the density and from the atoms, and the log share of each such pair."""
        atoms = listing(counts.positive(self.count), depth)
        logs = counts.splits(atoms, *self.chances)[:, 1:]
        logs = logs - log_sum_exp(logs)
        rows, columns = np.nonzero(logs > depth.dropped)
        return columns + 1, (atoms.points[rows] - columns - 1).astype(int), logs[rows, columns]

    def density(self, depth: Depth) -> Density:
        if depth is WHOLE:
            raise counts.too_far()
        spread, atomic, logs = self._numbers(depth)
        if spread.max() > _MOST_SPREAD_TERMS:
            raise UnsupportedError(
                f"With atoms away from 0, at most {_MOST_SPREAD_TERMS:,} terms are summed unless the count "
                "is Poisson. Restrict the count, or use sample."
            )
        on_atoms, powers = AtomPowers(depth), DensityPowers(depth)
        atom, density = _listing(self.points, depth), density_of(self.stretches, depth)
        shifts, sums = [*Atoms.single(0.0, ONE)], [density]
        for _ in range(atomic.max()):
            shifts.append(on_atoms.plus(shifts[-1], atom))  # type: ignore[arg-type]
        for number in range(2, spread.max() + 1):
            sums.append(powers.held(powers.plus(sums[number // 2 - 1], sums[(number - 1) // 2])))
        parts, shares = [], []
        for number in np.unique(spread):
            chosen = spread == number
            atoms = on_atoms.mixed([shifts[each] for each in atomic[chosen]], logs[chosen])
            shares.append(atoms.total.log)
            parts.append(Repeated(sums[number - 1], atoms.points, atoms.weight.log - shares[-1]))
        return powers.mixed(parts, np.array(shares))

    @cached_property
    def _moments(self) -> tuple[float, float]:
        *numbers, logs = self._numbers(BULK)
        kinds = [each for each in zip(numbers, (self.stretches, self.points), strict=True) if each[0].any()]
        means = [moments.mean(law) for _, law in kinds]
        shares = np.exp(logs)
        mean = sum(shares @ number * each for (number, _), each in zip(kinds, means, strict=True))
        if not np.isfinite(mean):
            return mean, abs(mean)
        given = sum(number * each for (number, _), each in zip(kinds, means, strict=True))
        within = sum(shares @ number * moments.variance(law) for number, law in kinds)
        return mean, within + shares @ (given - mean) ** 2

    def exact_mean(self) -> float:
        return self._moments[0]

    def exact_var(self) -> float:
        return self._moments[1]

    def exact_sample(self, rng: np.random.Generator, size: Any) -> Any:
        spread, atomic, logs = self._numbers(BULK)
        chosen = rng.choice(logs.size, size, p=np.exp(logs))
        return _drawn_sums(self.stretches, spread[chosen], rng) + _drawn_sums(
            self.points, atomic[chosen], rng
        )
