"""Fold a piece onto one period of a periodic function, so that its endless branches become a few."""

import functools
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from measurekit.analysis.landmarks import landmarks
from measurekit.errors import UndefinedError
from measurekit.expr import Expr, Value, Variable, is_traced, walk
from measurekit.expr import primitives as p
from measurekit.maps.derived import Derived
from measurekit.numerics.special.smooth_sums import log_smooth_sum
from measurekit.pieces.density import add_logs
from measurekit.pieces.piece import Pieces, by_member
from measurekit.pieces.quantiles import quantile
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.sets import WHOLE_NUMBERS, Window

_LONGEST_CYCLE = 100_000
# This many periods from the nearest feature, a density is flat across one to the last digits that count.
_FAR = 2.0**36
_NEGLIGIBLE = 1e-22


def period_of(value: Value, t: Variable) -> float | None:
    """A period of a function of `t` alone. Each node is a multiple of `t` plus something periodic."""
    slopes: dict[Expr, float] = {t: 1.0}
    periods = []
    for node in walk(value):
        if not node.args:
            continue
        args = [slopes.get(arg, 0.0) for arg in node.args]
        known = [np.nan if arg.variables or arg.shape else float(arg.attr) for arg in node.args]
        if not any(args):
            continue
        if node.op in (p.ADD, p.SUBTRACT, p.NEGATIVE):
            slope = node.op.function(*args)
            slopes[node] = slope if abs(slope) > 1e-14 * max(map(abs, args)) else 0.0
        elif node.op is p.MULTIPLY:
            slopes[node] = args[0] * known[1] if args[0] else known[0] * args[1]
        elif node.op is p.DIVIDE:
            slopes[node] = args[0] / known[1]
        elif node.op in (p.FLOOR, p.RINT):
            slopes[node] = args[0]
            periods.append((1 if node.op is p.FLOOR else 2) / abs(args[0]))
        elif node.op is p.POWER and known[0] == -1:
            periods.append(2 / abs(args[1]))
        elif node.op.period or node.op is p.REMAINDER:
            periods.append(abs(np.divide(node.op.period or known[1], args[0])))
        else:
            return None
    if slopes.get(value, 0.0) != 0 or not periods or not np.all(np.isfinite(periods)):
        return None
    period: float | None = periods[0]
    for other in periods[1:]:
        count = period and _cycle(other, period)
        period = period * count if period and count else None
    return period


def _cycle(period: float, step: float) -> int | None:
    """The fewest steps that make up a whole number of periods."""
    ratio = Fraction(period / step).limit_denominator(1000)
    is_exact = abs(float(ratio) * step / period - 1) < 1e-14
    return ratio.numerator if is_exact and ratio.numerator <= _LONGEST_CYCLE else None


@dataclass(frozen=True, eq=False)
class Wrapped(Derived):
    """The law of `source` modulo `period`."""

    period: float

    def log_density(self, x: Value, *parameters: Value) -> Value:
        source = self.filled(parameters)
        if not (source.is_plain and is_traced(x)):
            return by_member(functools.partial(_log_density, self.period), [source], x)
        # The periods with a peak, a pole or an end are spelt out, so that quadrature finds those.
        log = by_member(functools.partial(_log_density, self.period, far_only=True), [source], x)
        for turn in _layout(source, self.period)[0]:
            log = add_logs(log, source.local(x + turn * self.period)[1] - source.total.log)
        return log


class WrappedDensity(Wrapped):
    def exact_logcdf(self, x: Value, *parameters: Value) -> Value:
        return by_member(functools.partial(_log_mass, self.period), [self.filled(parameters)], 0.0, x)

    def exact_logsf(self, x: Value, *parameters: Value) -> Value:
        return by_member(functools.partial(_log_mass, self.period), [self.filled(parameters)], x, self.period)

    def exact_sample(self, rng: np.random.Generator, size: tuple[int, ...], *parameters: Value) -> Any:
        draws = self.filled(parameters).draw(rng, size)
        # Floats this large no longer know their phase.
        return (
            np.where(np.abs(draws) < _FAR * self.period, draws, rng.random(size) * self.period) % self.period
        )


def _layout(source: Any, period: float) -> tuple[np.ndarray, list[tuple[float, float]], float]:
    """The periods next to a feature, the runs of smooth ones between, and the log mass beyond all those."""
    memory = source.__dict__.setdefault("_periods", {})
    if period not in memory:
        u = source.variable()
        marks = landmarks(source.law.log_density(u, *source.parameters), u, u.lo, u.hi)
        first, centre = quantile([source], np.array([_NEGLIGIBLE, 0.5]))
        last = quantile([source], _NEGLIGIBLE, upper=True)
        features = np.append(source.point(marks), [source.lo, source.hi, centre]) / period
        features = features[np.isfinite(features) & (np.abs(features - centre / period) < 2.0**50)]
        near = np.unique(np.floor(features[:, None] + [-0.25, 0.25]))
        start = np.clip(np.floor(first / period) - 1, near[0] - _FAR, near[0])
        stop = np.clip(np.floor(last / period) + 1, near[-1], near[-1] + _FAR)
        runs = zip(np.append(start, near + 1), np.append(near - 1, stop), strict=True)
        beyond = [
            source.between(window).log
            for window, is_far in (
                (Window(-np.inf, start * period, True, False), start == near[0] - _FAR),
                (Window((stop + 1) * period, np.inf), stop == near[-1] + _FAR),
            )
            if is_far
        ]
        memory[period] = near, [(a, b) for a, b in runs if a <= b], np.logaddexp.reduce([-np.inf, *beyond])
    return memory[period]


def _summed(source: Any, period: float, term: Any, share: Any, *args: Any, far_only: bool = False) -> Any:
    """The sum of `term(shift, *args)` over all periods. Mass beyond them is spread evenly, by `share`."""
    near, runs, beyond = _layout(source, period)
    total = beyond + np.log(share)
    for turn in () if far_only else near:
        total = np.logaddexp(total, term(turn * period, *args))
    for first, last in runs:
        run = log_smooth_sum(lambda turn, *own: term(turn * period, *own), first, last, *args)
        total = np.logaddexp(total, run)
    return total - source.total.log


def _log_density(period: float, pieces: Pieces, x: Any, far_only: bool = False) -> Any:
    (source,) = pieces
    return _summed(
        source, period, lambda shift, x: source.local(x + shift)[1], 1 / period, x, far_only=far_only
    )


def _log_mass(period: float, pieces: Pieces, lo: Any, hi: Any) -> Any:
    def term(shift: Any, lo: Any, hi: Any) -> Any:
        return pieces[0].between(Window(lo + shift, hi + shift)).log

    lo, hi = np.clip(lo, 0.0, period), np.clip(hi, 0.0, period)
    return np.minimum(_summed(pieces[0], period, term, (hi - lo) / period, lo, hi), 0.0)


def wrapped(piece: Stretch | Run, period: float) -> Stretch | Run | None:
    """A piece that a function of this period takes to the same law. None for a lattice that never repeats."""
    if not is_traced(piece.total.log) and np.any(piece.total.log == np.inf):
        raise UndefinedError(
            "A periodic map piles an infinite mass on every part of its range. Restrict the measure first."
        )
    if isinstance(piece, Stretch):
        law = WrappedDensity(piece, period)
        is_covered = is_traced(piece.lo, piece.hi) or np.all(piece.hi - piece.lo >= period)
        whole = Stretch.of(law, law.parameters, 0.0, period, piece.total)
        return replace(whole, has_gaps=piece.has_gaps or not is_covered)
    if piece.is_bent or is_traced(piece.frame.step) or np.ndim(piece.frame.step):
        return None
    if (count := _cycle(period, abs(piece.frame.step))) is None:
        return None
    residues = Wrapped(replace(piece, frame=WHOLE_NUMBERS), float(count))
    return replace(Run.of(residues, residues.parameters, 0.0, count - 1.0, piece.total), frame=piece.frame)
