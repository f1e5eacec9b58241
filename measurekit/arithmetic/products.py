"""The laws of the product and the ratio of two independent variables on the line."""

from __future__ import annotations

from typing import Any

import numpy as np

from measurekit._threads import cached_property
from measurekit.arithmetic.atoms import each_atom, paired
from measurekit.arithmetic.central import Central, Named, Smeared, lone
from measurekit.arithmetic.closed import closed_product
from measurekit.arithmetic.deferred import Deferred
from measurekit.arithmetic.lattices import listing
from measurekit.arithmetic.operands import density_of
from measurekit.arithmetic.sums import FEW_PIECES, MOST_PIECES, bulk_atoms, by_kind, kept_few, operand
from measurekit.arithmetic.tabulated import TABLE_ERROR, connected, have_gaps
from measurekit.errors import UndefinedError, UnsupportedError
from measurekit.expr import Value, is_traced
from measurekit.numerics.convolution.convolved import Convolved
from measurekit.numerics.convolution.densities import Density, Exponential, Logarithm, Mixed, Moved, Repeated
from measurekit.numerics.convolution.depth import Depth
from measurekit.numerics.convolution.fourier import Middle, Term, middle_of_sum
from measurekit.pieces import moments, sampling
from measurekit.pieces.atoms import Atoms, consolidated
from measurekit.pieces.cumulative import total
from measurekit.pieces.piece import Piece, Pieces
from measurekit.pieces.quantiles import span
from measurekit.pieces.requirements import require
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.user_function import UserFunction
from measurekit.pieces.weight import Weight
from measurekit.sets import Interval

_SIDES = {1.0: Interval(0.0, np.inf, "neither"), -1.0: Interval(-np.inf, 0.0, "neither")}


def multiplied(first: Pieces, second: Pieces) -> list[Piece]:
    """The law of the product, for two finite measures given as atoms, runs and stretches."""
    return _product(first, second, 1.0)


def divided(first: Pieces, second: Pieces) -> list[Piece]:
    """The law of the first variable over the second, which must have no atom at 0."""
    return _product(first, second, -1.0)


def _product(first: Pieces, second: Pieces, power: float) -> list[Piece]:
    """Of the first and the second to the power 1 or -1."""
    own_zero, first = _without_zero(operand(first))
    other_zero, second = _without_zero(operand(second))
    if power < 0:
        message = "The divisor is 0 with mass {}, so the ratio is undefined. Condition on its not being 0."
        require(other_zero.log == -np.inf, other_zero.value, message, UndefinedError)
    masses = own_zero * other_zero, own_zero * total(second), total(first) * other_zero
    found = [part for mass in masses if not mass.is_zero for part in Atoms.single(0.0, mass)]
    if not all(each.is_plain for each in (*first, *second)):
        return found + [part for own in first for other in second for part in _of_batches(own, other, power)]
    (own_points, own), (other_points, other) = by_kind(first), by_kind(second)
    found += [part for a in own_points for b in other_points for part in _of_points(a, b, power)]
    stretches = _of_densities(own, other, power)
    for points in other_points:
        few = points.count * len(own) <= FEW_PIECES
        stretches += _scaled(points, own, power) if few else _tabulated([points], own, power, 1.0)
    for points in own_points:
        few = power > 0 and points.count * len(other) <= FEW_PIECES
        stretches += _scaled(points, other, 1.0) if few else _tabulated([points], other, 1.0, power)
    return [*consolidated(found), *kept_few(stretches)]


def _without_zero(pieces: Pieces) -> tuple[Weight, list[Piece]]:
    """The mass at 0, and the rest."""
    zeros: list[Piece] = []
    rest: list[Piece] = []
    for piece in pieces:
        is_fixed = isinstance(piece, Run) or isinstance(piece, Atoms) and not is_traced(piece.points)
        if not is_fixed or (mass := piece.mass_at(0.0)).is_zero:  # type: ignore[attr-defined]
            rest.append(piece)
        else:
            zeros += Atoms.single(0.0, mass)
            parts = [part for side in _SIDES.values() for part in piece.restricted(side)]
            rest += [part for part in parts if not part.total.is_zero]
    return total(zeros), list(consolidated(rest))


def _scaled(points: Any, pieces: Pieces, power: float) -> list[Piece]:
    """Pieces times each of a few points to that power. A point that is 0 has no mass by now."""
    found: list[Piece] = []
    for point, weight in (each for atoms in points.listed() for each in each_atom(atoms)):
        if not weight.is_zero:
            factor = point if is_traced(point) else np.where(point == 0, 1.0, point)[()]
            scale = factor if power > 0 else 1 / factor
            found += [part.weighted(weight) for piece in pieces for part in piece.moved(0.0, scale)]
    return found


def _of_points(first: Any, second: Any, power: float) -> list[Piece]:
    for points, run, its_power in ((second, first, power), (first, second, 1.0))[: 1 + (power > 0)]:
        if isinstance(run, Run) and run.count > MOST_PIECES and points.count <= FEW_PIECES:
            return _scaled(points, [run], its_power)
    if not all(each.is_plain or each.count <= MOST_PIECES for each in (first, second)):
        raise UnsupportedError("A batch of long lattices cannot be multiplied. Index the batch, as in m[0].")
    own, other = (
        each.listed()[0] if each.count <= MOST_PIECES else bulk_atoms(each) for each in (first, second)
    )
    if power < 0 and not other.is_plain and not is_traced(other.points):
        (other,) = Atoms.of(np.where(other.points == 0, 1.0, other.points), other.weight, other.errors)
    return paired(own, other, np.multiply if power > 0 else np.divide)


def _of_densities(first: Pieces, second: Pieces, power: float) -> list[Piece]:
    if len(first) * len(second) <= FEW_PIECES:
        closed = [closed_product(own, other, power) for own in first for other in second]
        if None not in closed:
            return [part for parts in closed for part in parts or []]
    return [part for own in connected(first) for part in _tabulated(own, second, 1.0, power)]


def _tabulated(first: Pieces, stretches: Pieces, own_power: float, power: float) -> list[Piece]:
    found: list[Piece] = []
    for group in connected(stretches):
        law = ProductLaw(Factor(first, own_power), Factor(group, power))
        found.append(law.piece(total(first) * total(group), law.has_gaps or have_gaps([*first, *group])))
    return found


class Factor:
    """A variable with no atom at 0, to the power 1 or -1."""

    def __init__(self, pieces: Pieces, power: float) -> None:
        self.pieces, self.power = pieces, power
        self.is_discrete = not pieces[0].dimension
        lo, hi = span(pieces)
        self.sides: dict[float, Pieces] = {}
        """The law of the absolute value, on each side of 0."""
        for sign, side in _SIDES.items():
            if max(sign * lo, sign * hi) > 0:
                is_whole = min(sign * lo, sign * hi) >= 0
                parts = pieces if is_whole else [part for each in pieces for part in each.restricted(side)]
                parts = parts if sign > 0 else [part for each in parts for part in each.moved(0.0, -1.0)]
                self.sides[sign] = [each for each in parts if not each.total.is_zero]

    def extent(self, sign: float) -> np.ndarray:
        return np.sort(np.abs(np.array(span(self.sides[sign]), dtype=float)) ** self.power)

    def logarithms(self, depth: Depth) -> dict[float, tuple[Any, float, float]]:
        """For each sign: the law of the log of the size, its log share, and the order of the edge at 0."""
        found: dict[float, tuple[Any, float, float]] = {}
        for sign, parts in self.sides.items():
            log_share = float((total(parts) / total(self.pieces)).log)
            if log_share < depth.dropped - 20:
                continue
            if self.is_discrete:
                atoms = listing(parts[0], depth)  # type: ignore[arg-type]
                turn = slice(None, None, int(self.power))
                found[sign] = (
                    (self.power * np.log(atoms.points)[turn], atoms.weight.log[turn]),
                    log_share,
                    1.0,
                )
                continue
            density = density_of(parts, depth)
            log: Density = Logarithm(density, depth)
            order = min(density.knots.order[0], 1.0) if self.power > 0 else _tail_order(log)
            found[sign] = log if self.power > 0 else Moved(log, 0.0, -1.0), log_share, order
        return found

    def log_term(self) -> Term | None:
        """The log of the size, for a named law of one sign that is not shifted."""
        piece = lone([each for parts in self.sides.values() for each in parts])
        if piece is None or (named := Named.of(piece)) is None or piece.frame.origin:
            return None
        return named.log_term(self.power)

    def moments(self) -> tuple[Value, Value]:
        """The mean and the variance."""
        if self.power > 0:
            return moments.mean(self.pieces), moments.variance(self.pieces)
        mass = total(self.pieces).value
        mean = sum(sign * _integral(parts, lambda x: 1 / x) for sign, parts in self.sides.items()) / mass
        if not np.isfinite(mean):
            return mean, abs(mean)
        squares = [
            _integral(parts, lambda x, sign=sign: (sign / x - mean) ** 2)
            for sign, parts in self.sides.items()
        ]
        return mean, sum(squares) / mass

    def draw(self, rng: np.random.Generator, size: Any) -> Any:
        return np.power(sampling.draw(self.pieces, rng, size), self.power, dtype=float)


def _integral(pieces: Pieces, function: Any) -> float:
    return float(sum(each.integrate(UserFunction(function)) for each in pieces))


def _tail_order(log: Density) -> float:
    """The power with which the upper tail falls, or 1 if that is less."""
    if log.hi < np.inf:
        return 1.0
    logs = log.log_at(log.reach[1], np.array([-2.0, -1.0]))
    return float(np.clip(np.nan_to_num(logs[0] - logs[1], nan=1.0), 1e-3, 1.0))


class ProductLaw(Central):
    """For each pair of signs, the logs of the sizes add. Only the first factor may be discrete."""

    def __init__(self, first: Factor, second: Factor) -> None:
        self.first, self.second = first, second
        ranges = sorted(
            sorted(own * other * first.extent(own) * second.extent(other) + 0.0)
            for own in first.sides
            for other in second.sides
        )
        tops = np.maximum.accumulate([hi for _, hi in ranges])
        super().__init__(ranges[0][0], tops[-1])
        is_bounded = any(lo > 0 and hi < np.inf for lo, hi in map(second.extent, second.sides))
        self.has_gaps = bool(np.any(np.array(ranges)[1:, 0] > tops[:-1])) or first.is_discrete and is_bounded

    def density(self, depth: Depth) -> Density:
        parts, logs, others = [], [], self.second.logarithms(depth)
        for own_sign, (own, own_share, own_order) in self.first.logarithms(depth).items():
            for sign, (other, share, order) in others.items():
                log = Repeated(other, *own) if self.first.is_discrete else Convolved(own, other)
                size: Density = Exponential(log, min(own_order, order))
                parts.append(size if own_sign == sign else Moved(size, 0.0, -1.0))
                logs.append(own_share + share)
        return Mixed(parts, logs)

    @cached_property
    def middle(self) -> Middle | None:
        """Of the log of the size, which each factor's rounding moves by that of the number 1."""
        first, second = self.first.log_term(), self.second.log_term()
        return first and second and middle_of_sum([first, second], size=2.0)

    def middle_tail(self, middle: Middle | Smeared, x: np.ndarray, upper: bool) -> np.ndarray:
        is_negative = self.lo < 0
        return middle.tail(np.log(-x if is_negative else x), upper != is_negative)

    @cached_property
    def _moments(self) -> tuple[Value, Value]:
        (own_mean, own), (other_mean, other) = self.first.moments(), self.second.moments()
        mean = own_mean * other_mean
        if not np.isfinite(mean):
            # An infinite mean times a factor of either sign makes both tails diverge.
            pairs = (own_mean, self.second), (other_mean, self.first)
            is_lost = any(np.isinf(each) and len(rest.sides) > 1 for each, rest in pairs)
            return (np.nan, np.nan) if is_lost else (mean, abs(mean))
        if np.inf in (own, other):
            return mean, np.inf
        return mean, own * other + own * other_mean**2 + other * own_mean**2

    def exact_mean(self) -> Value:
        return self._moments[0]

    def exact_var(self) -> Value:
        return self._moments[1]

    def exact_sample(self, rng: np.random.Generator, size: Any) -> Any:
        return self.first.draw(rng, size) * self.second.draw(rng, size)


def _of_batches(first: Any, second: Any, power: float) -> list[Piece]:
    """Two pieces, of which one at least is batched or traced."""
    if first.is_plain and second.is_plain:
        return _product([first], [second], power)
    if (closed := closed_product(first, second, power)) is not None:
        return closed
    if not (first.dimension or second.dimension):
        return _of_points(first, second, power)
    if not second.dimension and second.count <= FEW_PIECES:
        return _scaled(second, [first], power)
    if not first.dimension and first.count <= FEW_PIECES and power > 0:
        return _scaled(first, [second], power)
    law = Deferred(multiplied if power > 0 else divided, first, second)
    mass = first.total * second.total * Weight(error=TABLE_ERROR)
    return [Stretch.of(law, law.parameters, *_ends(first, second, power), mass)]


def _ends(first: Piece, second: Piece, power: float) -> tuple[Value, Value]:
    """The ends of the support or, where those are traced, bounds on it."""
    if any(
        is_traced(getattr(each, name, None)) for each in (first, second) for name in ("lo", "hi", "points")
    ):
        return -np.inf, np.inf
    own, (lo, hi) = (_span(each) for each in (first, second))
    if power < 0:
        is_across = (lo < 0) & (hi > 0)
        lo, hi = (
            np.where(is_across | (hi == 0), -np.inf, np.divide(1, hi)),
            np.where(is_across | (lo == 0), np.inf, np.divide(1, lo)),
        )
    corners = np.array(np.broadcast_arrays(*[np.multiply(a, b) for a in own for b in (lo, hi)]))
    corners = np.where(np.isnan(corners), 0.0, corners)
    return corners.min(axis=0), corners.max(axis=0)


def _span(piece: Any) -> tuple[Any, Any]:
    return (
        (np.min(piece.points, -1), np.max(piece.points, -1))
        if isinstance(piece, Atoms)
        else (piece.lo, piece.hi)
    )
