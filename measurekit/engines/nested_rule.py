"""The careful route over a region: adaptive quadrature in one variable after another."""

import contextlib
import functools

import numpy as np

from measurekit.engines.cells import Cells, Columns
from measurekit.engines.region_line import LineRegion, approaching
from measurekit.errors import MeasureError, NotConvergedError
from measurekit.expr import substitute
from measurekit.numerics.cubature.segment_panels import Quadrature, integrate_segments
from measurekit.numerics.cubature.segment_survey import Segments
from measurekit.numerics.cubature.unbounded import coordinate, is_blurred, is_vast, place
from measurekit.numerics.quadrature.panels import Floats, Indices

_CHUNK = 2048
_FEW_PEAKS = 8
_MOST_KINKS_AT_ONCE = 200_000
# An inner variable must be followed further than the outer ones, since its scale may grow with them.
_FARTHEST = (660.0, 110.0, 40.0)
_METROPOLIS_STEPS = 20
_PARTS = {2: 1024, 3: 48}
"""By dimension, how many values an outer variable's draws may take in each panel."""
_LAST_PARTS = 64


class NestedRule:
    """Integrals over the variables of `cells` that come after those in `columns`.

    `hints` holds, for each row, the (k, d) values at known peaks, or NaN.
    """

    def __init__(self, cells: Cells) -> None:
        self.cells = cells

    def totals(self, columns: Columns, hints: Floats, tolerance: float) -> tuple[Floats, Floats]:
        """Each row's log integral and relative error."""
        if len(columns) == len(self.cells.given) + len(self.cells.levels):
            return self.cells.log_at(columns), np.zeros(len(hints))
        parts = [self._along(*chunk, tolerance)[:2] for chunk in self._chunks(columns, hints)]
        return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])

    def _chunks(self, columns: Columns, hints: Floats) -> list[tuple[Columns, Floats]]:
        kinks = self.cells.levels[len(columns) - len(self.cells.given)].kinks([c[:1] for c in columns], 1)
        size = min(_CHUNK, _MOST_KINKS_AT_ONCE // (kinks.size + 1) + 1)
        parts = [slice(start, start + size) for start in range(0, len(hints), size)]
        return [([column[part] for column in columns], hints[part]) for part in parts]

    def _along(self, columns: Columns, hints: Floats, tolerance: float) -> Quadrature:
        index, count = len(columns) - len(self.cells.given), len(hints)
        level, own = self.cells.levels[index], np.sort(hints[..., index], axis=1)
        if own.shape[1] > _FEW_PEAKS and level is self.cells.levels[-1]:
            own = self._standing(columns, own)
        edges = level.edges(columns, (count,), search=True)
        # Each known peak gets a segment to itself, and a vast one is measured from 0.
        is_apart = np.diff(own) > 1e-9 * np.abs(own[:, 1:])
        between = np.where(is_apart, (own[:, 1:] + own[:, :-1]) / 2, level.variable.hi)
        is_split = is_vast(edges[:, :-1], edges[:, 1:]).any(axis=1, keepdims=True)
        zero = np.where(is_split, np.clip(0.0, level.variable.lo, level.variable.hi), level.variable.hi)
        edges = np.sort(np.hstack([edges, between, zero]), axis=1)
        has_room = edges[:, 1:] > edges[:, :-1]
        density = functools.partial(self._inner, columns, hints)
        segments = Segments(density, np.nonzero(has_room)[0], edges[:, :-1][has_room], edges[:, 1:][has_room])
        is_patchy = not self.cells.is_smooth or not self.cells.is_exact and level is not self.cells.levels[-1]
        farthest = _FARTHEST[len(self.cells.levels) - 1 - index]
        # A density of squares has mirrored peaks, which a search from one side does not meet.
        starts = np.hstack([own, -own])
        return integrate_segments(
            segments, level.kinks(columns, count), starts, tolerance, farthest, is_patchy
        )

    def _standing(self, columns: Columns, own: Floats) -> Floats:
        """Of the last variable's sorted values at known peaks, those that are peaks in each row too."""
        x = np.insert(own, np.arange(1, own.shape[1]), own[:, 1:] / 2 + own[:, :-1] / 2, axis=1)
        logs = np.fmax(self.cells.log_at([*[column[:, None] for column in columns], x]), -np.inf)
        beside = np.pad(np.where(np.isnan(x), -np.inf, logs), ((0, 0), (1, 1)), constant_values=-np.inf)
        is_peak = (logs > beside[:, :-2]) & (logs >= beside[:, 2:])
        return np.sort(np.where(is_peak, x, np.nan), axis=1)[:, : max(1, is_peak.sum(axis=1).max())]

    def _inner(
        self, columns: Columns, hints: Floats, rows: Indices, x: Floats, tolerance: float
    ) -> tuple[Floats, Floats]:
        return self.totals([column[rows] for column in columns] + [x], hints[rows], tolerance)

    def highest(self, columns: Columns, hints: Floats) -> Floats:
        """The (rows, d) values at which each variable's marginal peaks, given those before it."""
        for _ in self.cells.levels:
            peaks = [self._along(*chunk, 1e-2).peak for chunk in self._chunks(columns, hints)]
            columns = [*columns, np.concatenate(peaks)]
        return np.column_stack(columns[len(self.cells.given) :])

    def divergence(self, columns: Columns, hints: Floats, tolerance: float) -> str:
        """Where the infinite integral of a single row diverges. Refuses where rounding may be why."""
        for variable in self.cells.variables:
            found = self._along(columns, hints, tolerance)
            if found.at_end[0]:
                if variable is self.cells.variables[-1] and 0 < abs(found.peak[0]) < np.inf:
                    self._confirm(columns, found.peak[0])
                return approaching(variable.name, found.peak[0])
            columns = [*columns, found.peak]
        values = zip(self.cells.variables, columns[len(self.cells.given) :], strict=True)
        return "around " + ", ".join(f"{variable.name} = {value[0]:.6g}" for variable, value in values)

    def _confirm(self, columns: Columns, end: float) -> None:
        """Floats stop 16 digits short of an end other than 0, so the formula has to bear a pole there out."""
        *outer, last = *self.cells.given, *self.cells.variables
        point = {variable: float(column[0]) for variable, column in zip(outer, columns, strict=True)}
        log, *constraints = (substitute(x, point) for x in (self.cells.log_density, *self.cells.constraints))
        with contextlib.suppress(MeasureError):
            if LineRegion(log, last, constraints).log_total == np.inf:
                return
        where = ", ".join(f"{variable.name} = {value:.6g}" for variable, value in point.items())
        raise NotConvergedError(
            f"The mass {approaching(last.name, end)} lies nearer that point than floats can resolve, where "
            f"{where}, so the integral could not be found. Restrict {' and '.join(v.name for v in outer)} "
            "to a plausible range, for example by truncating a prior."
        )

    def draw(
        self, columns: Columns, hints: Floats, rows: Indices, tolerance: float, rng: np.random.Generator
    ) -> Floats:
        """The (n, d) values of one draw from each of `rows`.

        Points drawn from the panels already have the right law on every scale above their fine spacing.
        Each then takes its own Metropolis walk, which keeps that law and fills in the gaps.
        """
        size, given = len(rows), len(columns)
        # Spare points in pairs give the walks steps of the right size and direction.
        spare = np.repeat(np.unique(rows), 2 * max(8, 2048 // len(np.unique(rows))))
        columns = self._ancestral(columns, hints, np.concatenate([rows, spare]), tolerance, rng)
        variables = self.cells.variables
        coordinates = np.column_stack(
            [coordinate(v.lo, v.hi, x) for v, x in zip(variables, columns[given:], strict=True)]
        )
        steps = (coordinates[size::2] - coordinates[size + 1 :: 2], np.searchsorted(spare[::2], rows))
        fixed = [column[:size] for column in columns[:given]]
        return self._walk(fixed, coordinates[:size], *steps, len(spare) // 2 // len(np.unique(rows)), rng)

    def _ancestral(
        self, columns: Columns, hints: Floats, rows: Indices, tolerance: float, rng: np.random.Generator
    ) -> Columns:
        """Each variable given those before it. All but the last are rounded, to share integrals."""
        for level in self.cells.levels:
            distinct, rows = np.unique(rows, return_inverse=True)
            columns, hints = [column[distinct] for column in columns], hints[distinct]
            is_last, x, start = level is self.cells.levels[-1], np.empty(len(rows)), 0
            parts = _LAST_PARTS if is_last else _PARTS[len(self.cells.levels)]
            for chunk in self._chunks(columns, hints):
                chosen = np.flatnonzero((rows >= start) & (rows < start + len(chunk[1])))
                x[chosen] = self._along(*chunk, tolerance).draw(rows[chosen] - start, parts, is_last, rng)
                start += len(chunk[1])
            keys, rows = np.unique(rows + 1j * x, return_inverse=True)
            owners = keys.real.astype(np.intp)
            columns, hints = [column[owners] for column in columns] + [keys.imag], hints[owners]
        return [column[rows] for column in columns]

    def _walk(
        self,
        given: Columns,
        start: Floats,
        steps: Floats,
        first: Indices,
        choices: int,
        rng: np.random.Generator,
    ) -> Floats:
        values = np.empty(start.shape)
        for begin in range(0, len(start), 1 << 14):
            part = slice(begin, begin + (1 << 14))
            fixed, here = [column[part] for column in given], start[part].copy()
            values[part], heights = self._at(fixed, here)
            for _ in range(_METROPOLIS_STEPS):
                scales = np.sinh(4 * rng.uniform(-1, 1, (len(here), 1))) / 27
                trial = here + scales * steps[first[part] + rng.integers(choices, size=len(here))]
                x, trial_heights = self._at(fixed, trial)
                moves = trial_heights > heights - rng.standard_exponential(len(here))
                here[moves], heights[moves], values[part][moves] = (
                    trial[moves],
                    trial_heights[moves],
                    x[moves],
                )
        return values

    def _at(self, given: Columns, coordinates: Floats) -> tuple[Floats, Floats]:
        placed = [
            place(v.lo, v.hi, u, np.zeros(1))
            for v, u in zip(self.cells.variables, coordinates.T, strict=True)
        ]
        values = [x for x, _ in placed]
        heights = self.cells.log_at(given + values) + sum(slope for _, slope in placed)
        # Rounding flattens a pole, so a walk neither enters nor leaves the last floats before an end.
        for variable, x in zip(self.cells.variables, values, strict=True):
            heights[is_blurred(variable.lo, variable.hi, x)] = np.nan
        return np.column_stack(values), heights
