"""Sums, products and ratios of finitely many atoms."""

from typing import Any

import numpy as np

from measurekit.errors import UnsupportedError
from measurekit.expr import Value, is_traced, shape_of
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.piece import Piece
from measurekit.pieces.requirements import require_in_range
from measurekit.pieces.weight import Weight
from measurekit.sets.matching import EPSILON, LARGEST_WHOLE, move

MOST_PAIRS = 4_000_000
_MOST_DENSE_PAIRS = 3e10
_HEADROOM = 340.0  # with both terms scaled up by this much, their products span all the floats


def paired(first: Atoms, second: Atoms, operation: np.ufunc) -> list[Piece]:
    """An atom for each pair, merged where they meet. `operation` is add, multiply or divide."""
    if operation is np.add and (dense := _on_whole_numbers(first, second)) is not None:
        return dense
    count, rank = first.count * second.count, first.rank
    if count > MOST_PAIRS:
        raise UnsupportedError(
            f"This makes {count:,} pairs of atoms, and at most {MOST_PAIRS:,} are kept. Round the atoms to "
            "whole numbers in a coarser unit, or use sample."
        )
    own, other = np.divmod(np.arange(count), second.count)
    (x, x_error), (y, y_error) = (
        [part[(..., index, *[slice(None)] * rank)] for part in (atoms._numbers(), atoms.errors)]
        for atoms, index in ((first, own), (second, other))
    )
    points, errors = _combined(x, x_error, y, y_error, operation)
    weight = first.weight.each(lambda part: part[..., own]) * second.weight.each(
        lambda part: part[..., other]
    )
    require_in_range(points)
    return Atoms.of(points, weight, errors if shape_of(errors) == shape_of(points) else 0.0, rank)


def _combined(x: Value, x_error: Any, y: Value, y_error: Any, operation: np.ufunc) -> tuple[Value, Value]:
    if is_traced(x, y):
        return operation(x, y), 0.0
    if operation is np.add:
        points, errors = move(x, x_error, y, 1.0)
        return points, errors + y_error
    if operation is np.multiply:
        points, errors = move(x, x_error, 0.0, y)
        return points + 0.0, errors + np.abs(x) * y_error
    points = x / y + 0.0
    rounding = np.where(np.floor(points) == points, 0.0, 2 * EPSILON * np.abs(points))
    return points, (x_error + np.abs(points) * y_error) / np.abs(y) + rounding


def _on_whole_numbers(first: Atoms, second: Atoms) -> list[Piece] | None:
    """The sum by a direct convolution of arrays, which keeps every mass's relative accuracy."""
    both = first, second
    if first.count * second.count < 10_000 or not all(each.is_merged and each.are_numbers for each in both):
        return None
    if any(np.any(each.points % 1) or np.abs(each.points).max() > LARGEST_WHOLE / 2 for each in both):
        return None
    logs = [each.weight.log for each in both]
    sizes = [int(np.ptp(each.points)) + 1 for each in both]
    is_few = first.count * second.count <= MOST_PAIRS
    work = sizes[0] * sizes[1]
    if work > (300 * first.count * second.count if is_few else _MOST_DENSE_PAIRS):
        return None
    total = np.full(sum(sizes) - 1, -np.inf)
    for own, own_start, own_log in _bands(first.points, logs[0]):
        for other, other_start, other_log in _bands(second.points, logs[1]):
            part = np.log(np.convolve(own, other)) + (own_log + other_log)
            window = total[own_start + other_start :][: part.size]
            window[:] = np.logaddexp(window, part)
    points = first.points[0] + second.points[0] + np.arange(total.size, dtype=float)
    return Atoms.of(points, Weight(1.0, total, first.weight.error + second.weight.error))


def _bands(points: np.ndarray, logs: np.ndarray) -> list[tuple[np.ndarray, int, float]]:
    """The masses as dense arrays whose products stay within the floats, each with its start and log unit."""
    index, band = (points - points[0]).astype(int), (logs.max() - logs) // (2 * _HEADROOM)
    found = []
    for each in np.unique(band):
        held = np.flatnonzero(band == each)
        unit = logs[held].max() - _HEADROOM * (np.ptp(logs[held]) > _HEADROOM)
        for run in np.split(held, np.flatnonzero(np.diff(held) > 64) + 1):
            dense = np.zeros(index[run[-1]] - index[run[0]] + 1)
            dense[index[run] - index[run[0]]] = np.exp(logs[run] - unit)
            found.append((dense, int(index[run[0]]), float(unit)))
    return found


def each_atom(atoms: Atoms) -> list[tuple[Value, Weight]]:
    """Batched or traced as the piece is."""
    points = atoms._numbers()
    return [
        (points[..., i][()], atoms.weight.each(lambda part: part[..., i][()]))  # noqa: B023
        for i in range(atoms.count)
    ]


def trimmed(atoms: Atoms, least: float) -> Atoms:
    """Plain atoms, without those whose log share is below `least`."""
    kept = atoms.weight.log - atoms.total.log > least
    weight = atoms.weight.each(lambda part: part[kept])
    return Atoms(weight, atoms.points[kept], atoms.errors[kept], atoms.rank, is_merged=True)
