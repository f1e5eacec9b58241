"""Integrals over the continuous variables of a region, at many values of its other variables."""

import numpy as np

from measurekit.engines.cells import Cells, Columns
from measurekit.engines.nested_rule import NestedRule
from measurekit.engines.patches import Patches
from measurekit.engines.peak_rule import PeakRule, directions
from measurekit.numerics.quadrature.panels import Floats, Indices

_CLEARANCE = {2: 6.0, 3: 2.0}
"""By dimension, in widths of a peak: a rule that ignores a nearer cut would seldom converge."""


class Batch:
    """`log_total` and `error` for each row of `given`, by the peak rule until `complete` is called.

    With no continuous variable there is no `rule`, and the totals are the log-densities.
    """

    def __init__(self, cells: Cells, given: Columns, tolerance: float, groups: Indices, best: Floats) -> None:
        self.cells, self.given, self.tolerance = cells, given, tolerance
        self.rule: PeakRule | None = None
        self.hard = np.empty(0, np.intp)
        if not cells.levels:
            self.log_total, self.error = np.fmax(cells.log_at(given), -np.inf).ravel(), np.zeros(len(groups))
            return
        patches = Patches(cells, given, len(groups))
        whole = _without_cuts(patches)
        if whole is not None and _is_clear_of_cuts(whole, cells):
            self.rule, whole = _if_converged(PeakRule(whole, tolerance, groups, best)), None
        self.rule = self.rule or PeakRule(patches, tolerance, groups, best)
        # Nested panels in three variables would take minutes over many rows.
        if (
            whole is not None
            and whole.dimension == 3
            and not self.rule.was_tried
            and self.rule.error[0] == np.inf
        ):
            self.rule = _if_converged(PeakRule(whole, tolerance, groups, best)) or self.rule
        self.log_total, self.error = self.rule.log_total.copy(), self.rule.error.copy()
        self.hard = np.flatnonzero(~(self.error < np.inf))

    def complete(self, floor: float) -> None:
        """Give the nested rule the `hard` rows, where the peak rule failed, unless below `floor`."""
        estimates = self.log_total[self.hard]
        rows = self.hard[~((estimates > -np.inf) & (estimates < floor))]
        if rows.size:
            found = NestedRule(self.cells).totals(*self._inputs(rows), self.tolerance)
            self.log_total[rows], self.error[rows] = found

    def _inputs(self, rows: Indices) -> tuple[Columns, Floats]:
        assert self.rule is not None
        return [column[rows] for column in self.given], self.rule.hints(rows)

    def highest(self, row: int) -> Floats:
        """The values of the continuous variables at a point in the bulk of one row's mass."""
        if self.rule is None:
            return np.empty(0)
        if row in self.hard:
            return NestedRule(self.cells).highest(*self._inputs(np.array([row])))[0]
        return self.rule.highest()[row]

    def divergence(self, row: int) -> str:
        """Where the infinite integral of one row diverges."""
        if self.rule is None:
            return "at " + ", ".join(
                f"{v.name} = {c[row]:g}" for v, c in zip(self.cells.given, self.given, strict=True)
            )
        return NestedRule(self.cells).divergence(*self._inputs(np.array([row])), self.tolerance)

    def draw(self, rows: Indices, rng: np.random.Generator) -> Floats:
        """The (n, d) values of the continuous variables in one draw from each of `rows`."""
        values, is_hard = np.empty((len(rows), len(self.cells.levels))), np.isin(rows, self.hard)
        if is_hard.any():
            inputs = self._inputs(np.arange(len(self.log_total)))
            values[is_hard] = NestedRule(self.cells).draw(*inputs, rows[is_hard], self.tolerance, rng)
        if self.rule is not None and not is_hard.all():
            values[~is_hard] = self.rule.draw(rows[~is_hard], rng)
        return values


def _without_cuts(patches: Patches) -> Patches | None:
    """As one cell, where the only cuts may be ends of the support that the rows keep the mass away from."""
    cells = patches.cells
    is_cut = any(level.count > 1 for level in cells.levels) and not any(x.steps.size for x in cells.levels)
    if not (is_cut and cells.has_rows and patches.count == 1 and patches.dimension in _CLEARANCE):
        return None
    found, peaks = patches.peaks()
    return Patches(cells.uncut(patches.values(found, peaks.position)), patches.given, 1)


def _is_clear_of_cuts(whole: Patches, cells: Cells) -> bool:
    """Whether some cuts move and none is near a peak, which measured from them would be a curved ridge."""
    if not any(cut.variables for level in cells.levels for cut in level.cuts):
        return False
    found, peaks = whole.peaks()
    rays = directions(whole.dimension)
    offsets = (
        _CLEARANCE[whole.dimension] * rays / np.linalg.norm(rays, axis=1, keepdims=True) @ peaks.frame.mT
    )
    return bool(found.size and np.all(whole.heights(found, peaks.position, offsets) > -np.inf))


def _if_converged(rule: PeakRule) -> PeakRule | None:
    return rule if rule.was_tried and rule.error[0] < np.inf else None
