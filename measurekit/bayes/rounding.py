"""Notice data whose rounding hides an atom, or fakes one."""

import math

import numpy as np

from measurekit.bayes.data import Rows
from measurekit.errors import AmbiguousDataError
from measurekit.expr import is_traced, show
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.piece import Piece
from measurekit.pieces.run import Run

_MOST_DECIMALS = 15
_CHANCE = 0.01
"""The expected number of accidental ties from which a tie is no evidence of an atom."""
_NEIGHBOURS = 8
_BLOCK = 1 << 15


def last_decimal(values: np.ndarray, precision: float) -> float:
    """The unit of the last decimal that the values use; 0 if they use all that their dtype has."""
    sample = values[:: max(1, len(values) // 64)]
    for decimals in range(_MOST_DECIMALS + 1):
        if all(
            np.all(np.abs(np.round(each, decimals) - each) <= precision * np.abs(each))
            for each in (sample, values)
        ):
            return 10.0**-decimals
    return 0.0


def _nearest(piece: Piece, y: np.ndarray, chosen: np.ndarray) -> np.ndarray | None:
    """The piece's fixed atom nearest to each of the chosen rows."""
    if isinstance(piece, Run) and not is_traced(*piece.frame):
        k = piece.frame.nearest(y)[0]
        return piece.point(k if is_traced(piece.start, piece.stop) else np.clip(k, piece.start, piece.stop))[
            chosen
        ]
    if not isinstance(piece, Atoms) or is_traced(piece.points) or piece.points.dtype == object:
        return None
    if piece.points.ndim > 1:
        points = np.broadcast_to(piece.points, (len(y), piece.count))[chosen]
        return points[np.arange(len(points)), np.argmin(np.abs(points - y[chosen, None]), axis=1)]
    points = np.sort(piece.points)
    return points[np.searchsorted(points[:-1] / 2 + points[1:] / 2, y[chosen])]


def check_missed_atoms(pieces: list[Piece], rows: Rows, off_atoms: np.ndarray) -> None:
    """Refuse repeated values that are a fixed atom but for rounding."""
    if rows.values.dtype == object or rows.values.ndim > 1 or not any(each.dimension == 0 for each in pieces):
        return
    distinct = rows.data.distinct
    if len(distinct.values) == rows.data.count:
        return
    counts = (
        rows.counts if rows is distinct else distinct.counts[np.searchsorted(distinct.values, rows.values)]
    )
    chosen = (off_atoms & (counts > 1)).nonzero()[0]
    nearest = [
        each for piece in pieces if chosen.size and (each := _nearest(piece, rows.values, chosen)) is not None
    ]
    if not nearest:
        return
    y = rows.values[chosen]
    atoms = np.take_along_axis(np.array(nearest), np.argmin(np.abs(nearest - y), axis=0)[None], axis=0)[0]
    unit = _units(y, distinct.values, np.max(rows.precision))
    reach = 0.5 * unit + rows.slack(None)[chosen]
    if np.any(missed := (np.abs(atoms - y) <= reach) & (atoms != y)):
        worst = np.argmax(np.where(missed, counts[chosen], 0))
        value = round(float(y[worst]), round(-np.log10(unit[worst]))) if unit[worst] else y[worst]
        raise AmbiguousDataError(
            f"The value {show(value)} occurs {int(counts[chosen][worst])} times, and is the model's atom at "
            f"{show(atoms[worst])} rounded to the data's last decimal. Pass "
            f"atol={0.5 * unit[missed].max():g} to count such rows as atoms, or atol=0 to take the data "
            "exactly as given."
        )


def _units(y: np.ndarray, data: np.ndarray, precision: float) -> np.ndarray:
    """The data's last decimal at each `y`. Rounding to significant digits leaves larger values with fewer."""
    units = np.full(len(y), last_decimal(data, precision))
    decades = 10 ** np.floor(np.log10(np.abs(y)))
    for decade in np.unique(decades):
        if len(larger := data[np.abs(data) >= decade]) >= _NEIGHBOURS:
            units[decades == decade] = last_decimal(larger, precision)
    return units


def doubtful_tie(
    rows: Rows, free: np.ndarray, value: float, count: float, atoms: int
) -> AmbiguousDataError | None:
    """The error for a tie that locates a moving atom but may be rounding. `free` is off the fixed atoms."""
    if count < 2:
        return None
    y, counts = (rows.values, rows.counts) if free.all() else (rows.values[free], rows.counts[free])
    if rows is not rows.data.distinct:
        y, counts = np.unique(y, return_counts=True)
    ties = int(np.sum(counts > 1))
    if ties > atoms:
        reason = f"{ties - 1} other values are tied too, which a density cannot explain"
    elif _chance_of_tie(y, rows, count) > _CHANCE:
        reason = "the data's dtype is coarse enough for such a tie to arise by chance"
    else:
        return None
    return AmbiguousDataError(
        f"The {int(count)} rows at {show(value)} would fix the place of the model's atom, but {reason}. If "
        "the data are rounded to within h, pass Between(y - h, y + h); if they are exact, pass atol=0."
    )


def _chance_of_tie(y: np.ndarray, rows: Rows, count: float) -> float:
    """The expected number of ties of this size that rounding makes, from how closely the values lie."""
    step = min(_NEIGHBOURS, len(y) - 1)
    if step < 1:
        return 0.0
    chance, precision = 0.0, np.max(rows.precision)
    for start in range(0, len(y) - step, _BLOCK):
        block = y[start : start + _BLOCK + step]
        spacing = 1.0 if rows.data.is_whole else precision * np.abs(block[step:]) / 2
        per_value = spacing * step / (block[step:] - block[:-step])
        chance += float(np.sum(np.exp((count - 1) * np.log(per_value) - math.lgamma(count + 1))))
    return chance
