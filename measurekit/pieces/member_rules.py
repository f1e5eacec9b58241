"""Averages over every member of a batch at once, by fixed rules that check one another."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from measurekit.numerics.blocks import BLOCK
from measurekit.pieces import law as laws
from measurekit.pieces import level_rule
from measurekit.pieces.cumulative import total
from measurekit.pieces.density import add_logs
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Piece, batch_shape_of
from measurekit.pieces.quantiles import quantile
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.sets import WHOLE_NUMBERS

Integrand = Callable[[Line, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""Takes the first line and, with a row for each node, the nodes, their shares and the log-density."""

_LEFT_OUT = 1e-22
_AGREEMENT = 1e-10
# Times the mass that is left out, a value this far above the average would show.
_WIDEST_RANGE = 1e11
# Gauss's rules, but for two that bear a pole at an end.
_NODES = (24, 32, 48, 64, 80, 160, 224, 256, 384)
_TANH_SINH = (160, 224)
# From this rule on, the range is split at each mode, where a kink is likeliest.
_SPLIT_FROM = 64
# At least doubled each time, so that no two rules take the same stride.
_TERMS = (96, 192, 768, 3072)


def is_known_batch(pieces: Sequence[Piece]) -> bool:
    return min(batch_shape_of(pieces), default=0) > 0 and not any(each.is_traced for each in pieces)


def suits(lines: Sequence[Piece]) -> bool:
    """Whether `averages` takes these pieces, which have one dimension."""
    for line in lines:
        if not (isinstance(line, Line) and line.has_tails) or line.is_bent and line.discrete:
            return False
        is_even = line.frame is WHOLE_NUMBERS or not (line.discrete or line.is_bent)
        if any(rank for _, rank in line.leaves) or len(lines) > 1 and not is_even:
            return False
    return True


def averages(lines: Sequence[Any], integrand: Integrand) -> np.ndarray:
    """Over the lines' sum scaled to mass 1, with NaN for the members that no rule settles.

    The nodes of a single line are in its law's own coordinate.
    """
    shape, first = batch_shape_of(lines), lines[0]
    lines = [_flat(each, shape) for each in lines]
    found = np.full(math.prod(shape), np.nan)
    # A rule in u could miss a steep stretch of a curve, and its mass would not tell.
    if not first.is_bent:
        _settle(lines, integrand, found)
    if len(lines) == 1 and isinstance(first, Stretch) and laws.formula(first.law, "quantile"):
        for places in _chunks(np.flatnonzero(np.isnan(found)), len(level_rule.LEVELS)):
            found[places] = _over_levels(_chosen(lines[0], places), integrand)
    return found.reshape(shape)


def _flat(line: Line, shape: tuple[int, ...]) -> Line:
    return line.each(lambda leaf, _: np.broadcast_to(leaf, shape).ravel() if np.ndim(leaf) else leaf)


def _chosen(line: Any, places: np.ndarray) -> Any:
    return line.each(lambda leaf, _: leaf[places] if np.ndim(leaf) else leaf)


def _chunks(places: np.ndarray, nodes: int) -> list[np.ndarray]:
    step = max(1, BLOCK // nodes)
    return [places[start : start + step] for start in range(0, places.size, step)]


def _over_levels(line: Stretch, integrand: Integrand) -> np.ndarray:
    u = level_rule.quantiles(line)
    logs = line.law.log_density(u, *line.parameters) - line.unweighted_total().log
    values, is_sound = level_rule.averaged(integrand(line, u, level_rule.WEIGHTS[:, None], logs))
    is_blurred = level_rule.is_blurred(u) | level_rule.is_blurred(line.point(u))
    return np.where(is_sound & ~is_blurred, values, np.nan)


def _settle(lines: list[Line], integrand: Integrand, found: np.ndarray) -> None:
    """Fill in the members at which a rule finds the mass, and agrees with the one before."""
    is_single, discrete = len(lines) == 1, lines[0].discrete
    log_total = np.broadcast_to((lines[0].unweighted_total() if is_single else total(lines)).log, found.shape)
    marks = [_landmarks(each) if is_single else [each.point(u) for u in _landmarks(each)] for each in lines]
    ends = [np.broadcast_to(end, found.shape) for own in marks for end in own[:2]]
    edges = np.sort(ends, axis=0)
    open_, earlier = np.isfinite(edges[-1] - edges[0]) & (log_total > -np.inf), found.copy()
    for count in _TERMS if discrete else _NODES:
        if count == _SPLIT_FROM and open_.any():
            edges = np.sort(ends + [np.broadcast_to(own[2], found.shape) for own in marks], axis=0)
        for places in _chunks(np.flatnonzero(open_), count * (len(edges) - 1)):
            part = [_chosen(each, places) for each in lines]
            x, weights = (_terms if discrete else _panels)(edges[:, places], count)
            logs = _log_density(part, x) - log_total[places]
            shares = weights * np.exp(logs)
            mass = shares.sum(axis=0)
            shares /= mass
            values = np.where(shares > 0, integrand(part[0], x, shares, logs), 0.0)
            value, sizes = np.einsum("ij,ij->j", shares, values), np.abs(values)
            size = np.einsum("ij,ij->j", shares, sizes)
            value[~((np.abs(mass - 1) < _AGREEMENT) & (sizes.max(axis=0) <= _WIDEST_RANGE * size))] = np.nan
            check = np.where(weights[0] == 1, value, earlier[places]) if discrete else earlier[places]
            done = np.abs(value - check) <= _AGREEMENT * size
            earlier[places], open_[places], found[places[done]] = value, ~done, value[done]


def _landmarks(line: Line) -> list[np.ndarray]:
    """The ends, in u, of all but a negligible share of its mass, and then its mode."""
    whole = (Run if line.discrete else Stretch).of(line.law, line.parameters, *line.ends)
    level = _LEFT_OUT * np.minimum(line.unweighted_total().value, 1.0)
    lo, hi = (np.clip(quantile([whole], level, upper), line.start, line.stop) for upper in (False, True))
    mode = whole.formula("mode")
    return [lo, hi, np.fmin(np.fmax(mode(), lo), hi) if mode else lo]


def _log_density(lines: list[Line], x: np.ndarray) -> np.ndarray:
    if len(lines) == 1:
        return np.broadcast_to(lines[0].law.log_density(x, *lines[0].parameters), x.shape)
    return functools.reduce(add_logs, [each.local(x)[1] for each in lines])


def _terms(edges: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Every whole number or, where those are too many, evenly spaced ones, which do for a smooth bell."""
    length = edges[-1] - edges[0] + 1
    stride = np.ceil(length / count)
    k = edges[0] + stride * np.arange(min(count, length.max()))[:, None]
    return np.minimum(k, edges[-1]), stride * (k <= edges[-1])


def _panels(edges: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = (each[:, None, None] for each in _unit_rule(count))
    widths, shape = np.diff(edges, axis=0), (-1, edges.shape[1])
    return (edges[:-1] + nodes * widths).reshape(shape), (weights * widths).reshape(shape)


@functools.lru_cache(maxsize=16)
def _unit_rule(count: int) -> tuple[np.ndarray, np.ndarray]:
    if count in _TANH_SINH:
        return level_rule.tanh_sinh(count // 2)[1:]
    nodes, weights = legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2
