"""Quantiles of a sum of pieces on the line, over gaps and steps."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from measurekit.expr import Value, is_traced
from measurekit.numerics.roots import first_reaching
from measurekit.numerics.special.logspace import log1mexp
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.balance import Balance
from measurekit.pieces.count_quantiles import count_quantile, is_searchable
from measurekit.pieces.cumulative import share
from measurekit.pieces.dear_quantiles import quantile_by_newton
from measurekit.pieces.law import log_tail
from measurekit.pieces.past_atoms import quantile_past_atoms
from measurekit.pieces.piece import Piece, Pieces, batch_shape_of, by_member
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.sets import WHOLE_NUMBERS, Window
from measurekit.sets.matching import EPSILON

# Tails below this share of the level lose too many digits when they are added to it.
_FAINT = 1e-4
LEAST_SHARE = 1e-300


def quantile(pieces: Pieces, level: Value, upper: bool = False) -> Value:
    """The least x with `level` of the mass at or below it or, if `upper`, at most `level` above it."""
    if is_traced(level) or any(piece.is_traced for piece in pieces):
        return by_member(functools.partial(quantile, upper=upper), pieces, level)
    for piece in pieces:
        if not isinstance(piece, Stretch):
            piece.between(Window())  # refuses vectors and labels
    level = np.broadcast_to(level, np.broadcast_shapes(np.shape(level), batch_shape_of(pieces)))
    given = np.log(level)
    other = np.where(level > 0.5, np.log(1 - level), log1mexp(given))
    below, above = (other, given) if upper else (given, other)
    lo, hi = span(pieces)
    x = np.where(below == -np.inf, lo, np.where(above == -np.inf, hi, np.nan))
    if len(pieces) == 1 and isinstance(pieces[0], Stretch):
        x = np.where(np.isnan(x), pieces[0].quantile(below, above), x)
    elif len(pieces) == 1 and isinstance(pieces[0], Run):
        x = np.where(np.isnan(x), _of_counts(pieces[0], level, upper), x)
    elif len(pieces) > 1:
        x = np.where(np.isnan(x), quantile_past_atoms(pieces, below, above), x)
        if any(piece.has_dear_tails for piece in pieces) and (open_ := np.isnan(x)).any():
            x[open_] = quantile_by_newton(pieces, below[open_], above[open_])
    for from_above, target in ((False, below), (True, above)):
        open_ = np.isnan(x) & ((above < below) if from_above else (below <= above))
        if open_.any():
            mass = level[open_] if from_above == upper else 1 - level[open_]
            balance = Balance(_members(pieces, open_), mass, level[open_], from_above)
            x[open_] = _solve(balance, target[open_])
    return x[()]


def _of_counts(run: Run, level: Value, upper: bool) -> Value:
    """The quantiles of a named law that a short search settles, and NaN for the others."""
    if not (is_searchable(run.law) and np.all(run.frame.rises)):
        return np.nan
    ends, whole = (run.ends[0] - 1, run.ends[1]), run.unweighted_total()
    if any(run.cut):
        # Counted from the side on which less was cut off.
        left, right = (
            log_tail(run.law, run.parameters, ends, *end)
            for end in ((run.start - 1, False), (run.stop, True))
        )
        if np.all(left < right if upper else right < left):
            level, upper = 1 - level, not upper
        level = np.exp(right if upper else left) + level * whole.value
    return run.point(count_quantile(run.law, run.parameters, *run.ends, level, upper))


def bulk_of_run(run: Run) -> list[Piece]:
    """Its atoms, without tails of less than `LEAST_SHARE` of its mass."""
    own = replace(run, frame=WHOLE_NUMBERS)
    first, last = np.min(quantile([own], LEAST_SHARE)), np.max(quantile([own], LEAST_SHARE, upper=True))
    return run.narrowed(first, last).listed()


def span(pieces: Pieces) -> tuple[Value, Value]:
    """The least and greatest points of the support."""
    if len(pieces) == 1 and isinstance(only := pieces[0], (Stretch, Run)) and only.is_plain:
        if only.is_occupied and not only.weight.is_zero:
            return np.float64(only.lo), np.float64(only.hi)
        return np.float64(np.inf), np.float64(-np.inf)
    lows, highs = [], []
    for piece in pieces:
        if isinstance(piece, Atoms):
            live = piece.weight.log > -np.inf
            lows.append(np.min(np.where(live, piece.points, np.inf), axis=-1))
            highs.append(np.max(np.where(live, piece.points, -np.inf), axis=-1))
        elif isinstance(piece, Stretch | Run):
            live = (piece.weight.log > -np.inf) & piece.is_occupied
            lows.append(np.where(live, piece.lo, np.inf))
            highs.append(np.where(live, piece.hi, -np.inf))
    return functools.reduce(np.minimum, lows, np.inf), functools.reduce(np.maximum, highs, -np.inf)


def _members(pieces: Pieces, chosen: np.ndarray) -> Pieces:
    return [piece.member(chosen.shape, chosen) if piece.batch_shape else piece for piece in pieces]


def _solve(balance: Balance, target: np.ndarray) -> Any:
    pieces, level, from_above = balance.pieces, balance.level, balance.from_above
    sign = -1.0 if from_above else 1.0

    def rising(x: np.ndarray, left_limit: bool = False) -> np.ndarray:
        return sign * share(pieces, x, from_above, left_limit).log

    # A level that misses a step of the cdf by its own rounding alone is taken to reach it.
    relative = np.minimum(4 * EPSILON * (level / balance.mass) * (1 - np.log(level)), 0.25)
    least, most = sign * target - relative, sign * target + relative
    run = pieces[0]
    if len(pieces) == 1 and isinstance(run, Run) and np.all(run.frame.rises):
        guess = (
            run.locate(*(log1mexp(target), target)[:: 1 if from_above else -1]) if not run.has_tails else None
        )
        k = first_reaching(
            lambda k: rising(run.point(k)), least, run.start, run.stop, integer=True, guess=guess
        )
        return run.point(k)
    if len(pieces) == 1 and isinstance(run, Atoms) and run.is_merged:
        steps = run.log_tails(from_above)
        steps *= sign
        np.maximum.accumulate(steps, out=steps)
        first = np.searchsorted(steps[:-1], sign * target)
        return run.points[first - ((first > 0) & (steps[first - 1] >= least))]
    lo, hi = span(pieces)
    lone = [each.points[0] for each in pieces if isinstance(each, Atoms) and each.points.shape == (1,)]
    if len(lone) == 1 and len(pieces) > 1:
        # A search would close in on its jump one bit at a time.
        atom = np.full(target.shape, lone[0])
        lo = np.where(rising(atom, True) < sign * target, atom, lo)
        hi = np.where(rising(atom) >= sign * target, atom, hi)
    x = first_reaching(rising, sign * target, lo, hi)
    if len(pieces) == 1 and isinstance(run, Stretch):
        return x
    before, on, after = zip(*[_edges(piece, x) for piece in pieces], strict=True)
    earlier, later = functools.reduce(np.maximum, before), functools.reduce(np.minimum, after)
    found = np.where((later < np.inf) & (rising(np.where(later < np.inf, later, x), True) <= most), later, x)
    found = _onto(found, on)
    is_reached = (earlier > -np.inf) & (rising(np.where(earlier > -np.inf, earlier, x)) >= least)
    found = np.where(is_reached, earlier, found)
    if len(pieces) == 1:
        return found
    surplus, gain, loss = balance.terms(np.stack([np.nextafter(x, -np.inf), x]))
    is_faint = np.maximum(gain, loss) < target + np.log(_FAINT)
    is_tie = np.any(is_faint & (surplus == 0), axis=0)
    is_smooth = (found == x) & np.isnan(functools.reduce(np.fmax, on))
    if np.any(again := is_tie | is_faint.all(axis=0) & is_smooth):
        for piece in pieces:
            if isinstance(piece, Atoms):
                # The level names the top of a listed atom's step, whatever tails lie beyond it.
                again &= ~((piece.mass_at(found).log > target + np.log(relative)) & (rising(found) <= most))
    if again.any():
        chosen = _members(pieces, again)
        root = Balance(chosen, balance.mass[again], level[again], from_above).root(*span(chosen))
        found[again] = _onto(root, [_edges(piece, root)[1] for piece in chosen])
    return found


def _onto(x: np.ndarray, atoms: Any) -> np.ndarray:
    return functools.reduce(lambda x, atom: np.where(np.isnan(atom), x, atom), atoms, x)


def _edges(piece: Piece, x: np.ndarray) -> tuple[Any, Any, Any]:
    """Where the cdf may jump or stop rising: last before `x`, at an atom that `x` is, and first after `x`."""
    if isinstance(piece, Stretch):
        hi = np.where(piece.is_occupied & (piece.weight.log > -np.inf), piece.hi, np.nan)
        return np.where(hi < x, hi, -np.inf), np.nan, np.where(hi >= x, hi, np.inf)
    if isinstance(piece, Run):
        k, on = piece.frame.nearest(x)
        part = piece.narrowed(*piece.frame.indices(-np.inf, x, False, False))
        rest = piece.narrowed(*piece.frame.indices(x, np.inf, False, False))
        live = piece.weight.log > -np.inf
        on = on & (piece.start <= k) & (k <= piece.stop) & live
        return (
            np.where(part.is_occupied & live, part.hi, -np.inf),
            np.where(on, piece.point(k), np.nan),
            np.where(rest.is_occupied & live, rest.lo, np.inf),
        )
    assert isinstance(piece, Atoms)
    points, errors = piece.points, piece.errors
    if piece.is_merged:
        near = np.clip(np.searchsorted(points, x)[..., None] + np.arange(-2, 1), 0, len(points) - 1)
        points, errors = points[near], errors[near]
    else:
        points = np.where(piece.weight.log > -np.inf, points, np.nan)
    x = x[..., None]
    on = np.fmax.reduce(np.where((points - errors <= x) & (x <= points + errors), points, np.nan), axis=-1)
    after = np.min(np.where(x < points - errors, points, np.inf), axis=-1)
    return np.max(np.where(points + errors < x, points, -np.inf), axis=-1), on, after
