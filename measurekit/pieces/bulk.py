"""The atoms that hold all but a rounding of a law's atomic mass, as a table for quantiles and draws."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from measurekit.numerics.blocks import blockwise
from measurekit.numerics.lookup.lattice_tables import draw_indices, step_quantile
from measurekit.numerics.lookup.tables import tabulated
from measurekit.pieces.atoms import Atoms, consolidated
from measurekit.pieces.cumulative import tail, total
from measurekit.pieces.piece import Piece, Pieces
from measurekit.pieces.run import Run
from measurekit.sets.matching import EPSILON

_MOST_ATOMS = 1 << 18
_NEGLIGIBLE = -42.0  # the log of a share that no 53-bit uniform draw resolves
_COST = 2000.0


class Bulk(NamedTuple):
    pieces: Pieces
    points: np.ndarray
    masses: np.ndarray

    def draw(self, rng: np.random.Generator, count: int, values: np.ndarray) -> np.ndarray:
        """Draws from a law of atoms alone. `values` are its points, as they are to be given out."""
        if values.dtype == np.intp and values[-1] - values[0] == len(values) - 1:
            return draw_indices(self.masses, count, rng, int(values[0]))
        return values.take(draw_indices(self.masses, count, rng))

    def quantile(self, level: np.ndarray, upper: bool, general: Callable[..., np.ndarray]) -> np.ndarray:
        """An atom's own value for each level well inside its step, and `general` for the others."""
        order = slice(None, None, -1 if upper else 1)
        reached = tail(self.pieces, self.points, upper)[order]
        masses = self.masses[order]
        first, last = (reached, reached + masses) if upper else (reached - masses, reached)
        margin = 64 * EPSILON * last * (1 - np.log(last))
        wide = (last - first > 4 * margin) & (last > 1e-12)
        edges = np.stack([first + margin, last - margin], axis=1)[wide].ravel()
        answers = np.full(edges.size + 1, np.nan)
        answers[1::2] = self.points[order][wide]

        def between_steps(rest: np.ndarray) -> np.ndarray:
            is_spread = any(piece.dimension for piece in self.pieces)
            return tabulated(general, rest, 0.0, 1.0, _COST) if is_spread else blockwise(general, rest)

        return step_quantile(np.maximum.accumulate(edges), level, answers, between_steps)


def bulk_of(pieces: Pieces) -> Bulk | None:
    """None where there are too many atoms for a table."""
    listed: list[Piece] = [piece for piece in pieces if isinstance(piece, Atoms)]
    for run in (piece for piece in pieces if isinstance(piece, Run)):
        if (k := _indices(run)) is None:
            return None
        listed += run.listed(k)
    (atoms,) = consolidated(listed)
    assert isinstance(atoms, Atoms)
    return Bulk(pieces, atoms.points, (atoms.weight / total(pieces)).value)


def _indices(run: Run) -> np.ndarray | None:
    if run.count <= 1024:
        return np.arange(run.start, run.stop + 1)
    mean, variance = (getattr(run.law, f"exact_{name}", None) for name in ("mean", "var"))
    if mean is None or variance is None:
        return None
    centre = np.clip(np.floor(mean(*run.parameters)), run.start, run.stop)
    reach = np.ceil(10 * np.sqrt(variance(*run.parameters)) + 32)
    while reach < _MOST_ATOMS / 2 and abs(centre) < 2.0**52:
        first, last = max(centre - reach, run.start), min(centre + reach, run.stop)
        outside = run.law_mass(np.array([run.start, last + 1]), np.array([first - 1, run.stop])).log
        if np.all(
            (outside < run.unweighted_total().log + _NEGLIGIBLE) | [first == run.start, last == run.stop]
        ):
            return np.arange(first, last + 1)
        reach *= 4
    return None
