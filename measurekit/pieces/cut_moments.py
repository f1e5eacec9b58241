"""The mean and variance of a law that is cut or bent, by formula or by one quadrature for all members."""

from collections.abc import Callable
from typing import Any

import numpy as np

from measurekit.analysis.growth import growth
from measurekit.analysis.kernel import surely
from measurekit.engines.region import log_integral
from measurekit.expr import Value, Variable, is_traced, shape_of, substitute
from measurekit.pieces import law as laws
from measurekit.pieces import member_rules
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Piece, completed
from measurekit.pieces.stretch import Stretch

# Up to this many members, an adaptive quadrature each costs no more than one for all.
_FEW = 8


def mean(piece: Piece) -> Value:
    if not (isinstance(piece, Stretch) and (found := _by_formula(piece))):
        return _integrated_mean(piece)
    return _completed(piece, piece.point(found[0]), _integrated_mean)


def variance(piece: Piece) -> Value:
    if not (isinstance(piece, Stretch) and (found := _by_formula(piece))):
        return _integrated_variance(piece)
    return _completed(piece, _stretched(piece, found[1]), _integrated_variance)


def _by_formula(piece: Stretch) -> tuple[Value, Value] | None:
    """The mean and variance of u, with NaN where the formula would lose digits."""
    formula = laws.formula(piece.law, "cut_moments")
    if not (formula and any(piece.cut)) or piece.is_bent or piece.is_traced:
        return None
    return formula(piece.start, piece.stop, *piece.parameters)


def _completed(piece: Line, found: Value, otherwise: Callable[[Any], Value]) -> Value:
    return completed(found, [piece], lambda rest: otherwise(*rest))


def _integrated_mean(piece: Piece) -> Value:
    if not (isinstance(piece, Line) and _suits_rules(piece)):
        return _adaptive_mean(piece)
    found = member_rules.averages([piece], _places)
    return _completed(piece, found if piece.is_bent else piece.point(found), _adaptive_mean)


def _integrated_variance(piece: Piece) -> Value:
    if not (isinstance(piece, Line) and _suits_rules(piece)):
        return _adaptive_variance(piece)
    return _completed(piece, _stretched(piece, member_rules.averages([piece], _squares)), _adaptive_variance)


def _adaptive_mean(piece: Piece) -> Value:
    if not (isinstance(piece, Stretch) and _applies(piece)):
        return piece.mean()
    return _checked(piece, piece.point(_mean(piece)), Stretch.mean)


def _adaptive_variance(piece: Piece) -> Value:
    if not (isinstance(piece, Stretch) and _applies(piece)):
        return piece.variance()
    spread = _average(piece, lambda u, at: 2 * np.log(np.abs(u - at)), _mean(piece), piece.start, piece.stop)
    return _checked(piece, _stretched(piece, spread), Stretch.variance)


def _stretched(line: Line, variance: Value) -> Value:
    return variance if line.is_bent else line.frame.step * (line.frame.step * variance)


def _places(line: Line, u: np.ndarray, *_: Any) -> np.ndarray:
    return line.point(u) if line.is_bent else u


def _squares(line: Line, u: np.ndarray, shares: np.ndarray, _: Any) -> np.ndarray:
    x = _places(line, u)
    return (x - np.nansum(shares * x, axis=0)) ** 2


def _suits_rules(line: Line) -> bool:
    """Whether it is a batch whose variances are known to be finite, and have no formula."""
    has_formula = not (any(line.cut) or line.is_bent)
    if has_formula or not (
        line.batch_shape and member_rules.is_known_batch([line]) and member_rules.suits([line])
    ):
        return False
    if line.is_bent:
        return isinstance(line, Stretch) and _is_gently_bent(line)
    return bool(np.isfinite(line.stop - line.start).all()) or _has_variance(line)


def _has_variance(line: Line) -> bool:
    spread = laws.formula(line.law, "var")
    return spread is not None and not is_traced(whole := spread(*line.parameters)) and surely(whole < np.inf)


def _is_gently_bent(piece: Stretch) -> bool:
    """Whether its map is bounded, or grows as a power with a finite variance."""
    if np.isfinite(piece.lo).all() and np.isfinite(piece.hi).all():
        return True
    u, moment = Variable("u"), laws.formula(piece.law, "moment")
    if not moment or (order := growth(piece.point(u), u, bool(np.all(piece.start >= 0)))) is None:
        return False
    found = moment(2.0 * max(np.ceil(order), 1.0), *piece.parameters)
    return found is not None and bool(np.isfinite(found).all())


def _applies(piece: Stretch) -> bool:
    """Whether it has many members, each with a variance that is known to be finite."""
    if piece.is_bent or not (any(piece.cut) and piece.has_tails) or any(r for _, r in piece.leaves):
        return False
    if not _has_variance(piece):
        return False
    if piece.is_traced:
        # Nothing can be checked yet, so the law must have no end at which a pole could lie.
        is_whole_line = not is_traced(*piece.ends) and all(np.all(np.isinf(end)) for end in piece.ends)
        cuts = [end for end in (piece.start, piece.stop) if is_traced(end) or shape_of(end)]
        return is_whole_line and surely(*[np.abs(end) < np.inf for end in cuts])
    return bool(np.prod(piece.batch_shape) > _FEW)


def _checked(piece: Stretch, found: Value, alone: Callable[[Stretch], Value]) -> Value:
    """With a quadrature of its own for each member that floats resolve badly, or whose mass is missed."""
    if piece.is_traced:
        return found
    mass = _average(piece, lambda u, at: 0.0, 0.0, piece.start, piece.stop)
    width = np.minimum(piece.stop - piece.start, piece.law.exact_var(*piece.parameters) ** 0.5)
    is_sound = (np.abs(mass - 1) < 1e-10) & (width > 1e-5 * np.abs(_centre(piece))) & np.isfinite(found)
    return _completed(piece, np.where(is_sound, found, np.nan), alone)


def _centre(piece: Stretch) -> Value:
    return np.clip(piece.law.exact_mean(*piece.parameters), piece.start, piece.stop)


def _mean(piece: Stretch) -> Value:
    centre = _centre(piece)
    above = _average(piece, lambda u, at: np.log(u - at), centre, centre, piece.stop)
    return centre + (above - _average(piece, lambda u, at: np.log(at - u), centre, piece.start, centre))


def _average(piece: Stretch, log_of: Callable[..., Value], at: Value, lo: Value, hi: Value) -> Value:
    """The integral of `exp(log_of(u, at))` against the law from `lo` to `hi`, over the piece's mass."""
    u, values = piece.variable(), (at, lo, hi, *piece.parameters)
    slots = [Variable("parameter") if is_traced(each) or shape_of(each) else each for each in values]
    log = log_of(u, slots[0]) + piece.law.log_density(u, *slots[3:])
    log = log_integral(log, [u], [slots[1] <= u, u <= slots[2]])
    log = substitute(log, {slot: each for slot, each in zip(slots, values, strict=True) if is_traced(slot)})
    return np.where(lo < hi, np.exp(log - piece.unweighted_total().log), 0.0)
