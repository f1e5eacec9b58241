"""A model set against rows of data, and how its densities and fixed atoms explain them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from measurekit._threads import cached_property
from measurekit.analysis.kernel import surely
from measurekit.bayes.assignment import (
    UNCLAIMED,
    Group,
    groups_of,
    log_likelihood,
    lowest_dimensions,
    row_log,
    support_conditions,
)
from measurekit.bayes.claims import Claim, claims_of
from measurekit.bayes.data import Rows
from measurekit.bayes.moving import split_moving
from measurekit.charts.chart import Chart
from measurekit.charts.settling import settled
from measurekit.charts.solution import has_mass
from measurekit.joint.disintegration import Explanation
from measurekit.pieces.piece import Piece, Pieces


@dataclass(frozen=True, eq=False)
class Account:
    """A model's pieces on a chart, with the rows that they have yet to explain."""

    chart: Chart
    pieces: list[Piece]
    rows: Rows
    atol: float | None
    dimension: int
    then: Callable[[Chart, int], Explanation]
    """Takes over once these rows are explained."""
    movers: int = 1
    """The number of moving atoms in the model, and so of the ties that it can explain."""

    @cached_property
    def slack(self) -> Any:
        return self.rows.slack(self.atol)

    @cached_property
    def claims(self) -> list[Claim]:
        return claims_of(split_moving(self.pieces)[0], self.rows, self.atol, self.chart)

    @cached_property
    def dimensions(self) -> np.ndarray:
        """Of each row, if no moving atom takes it."""
        return lowest_dimensions(self.claims, len(self.rows.values))

    def tracking(self) -> Chart:
        """The chart with its variables as outputs, so that `on` can follow what becomes of them."""
        return self.chart.with_outputs(
            self.chart.outputs | {("was", each): each for each in self.chart.variables}
        )

    def on(self, chart: Chart, pieces: Pieces, cost: int = 0) -> Account:
        """The same rows on a part of `tracking()`."""
        now = {each: chart.outputs["was", each] for each in self.chart.variables}
        moved = [
            piece.substituted({old: new for old, new in now.items() if new is not old}) for piece in pieces
        ]
        return replace(self, chart=chart, pieces=moved, dimension=self.dimension + cost)

    def size(self, dimensions: np.ndarray) -> int:
        """The dimension so far, with the rows' added."""
        return self.dimension + int(np.einsum("i,i", self.rows.counts, dimensions))


def with_fixed_atoms(account: Account, dimensions: np.ndarray, first_doubtful: int = 0) -> list[Explanation]:
    if np.count_nonzero(dimensions == UNCLAIMED):
        return []
    dimension = account.size(dimensions)

    def expand() -> Iterator[Explanation]:
        groups = groups_of(account.claims, account.rows, dimensions)
        charts = settled(account.chart.times(log_likelihood(groups), where=support_conditions(groups)))
        yield from (account.then(chart, dimension) for chart in charts)
        yield Explanation(dimension + 1, expand=lambda: without_atoms(groups, charts), is_fallback=True)

    def without_atoms(groups: list[Group], charts: list[Chart]) -> Iterator[Explanation]:
        """An atom whose weight can vanish may leave its rows to a density after all."""
        higher = lowest_dimensions(account.claims, len(dimensions), above=dimensions)
        if (higher == UNCLAIMED).all() or any(map(has_mass, charts)):
            return
        places = np.arange(len(dimensions))
        for table, terms in groups:
            if not surely(table.spread(row_log(terms)) > -np.inf):
                for row in places[table.chosen]:
                    if row >= first_doubtful and higher[row] != UNCLAIMED:
                        yield from with_fixed_atoms(
                            account, np.where(places == row, higher, dimensions), row + 1
                        )

    return [Explanation(dimension, expand=expand)]
