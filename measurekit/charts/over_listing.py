"""The marginal of a listing's continuous variable, whose density is a sum over all the listed values."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from measurekit._threads import cached_property
from measurekit.charts.dear_marginal import DearMarginal
from measurekit.charts.marginal_table import LEAST_SHARE, MarginalTable
from measurekit.engines.listed_line import ListedLine
from measurekit.expr import implicit
from measurekit.pieces.formula import Formula
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import Weight

_PILOT = 200


@dataclass(frozen=True, eq=False)
class _Source:
    """It answers as a region's `Source` does, but has no route to a probability other than its table."""

    line: ListedLine
    moments: tuple[float, float] | None

    accuracy: ClassVar[float] = 1e-8
    error: ClassVar[float] = 1e-9
    is_dear: ClassVar[bool] = True
    has_jumps: ClassVar[bool] = False
    given: ClassVar[None] = None
    tails: ClassVar[dict[int, None]] = {-1: None, 1: None}

    @cached_property
    def pilot(self) -> np.ndarray:
        return self.line.sample(_PILOT, np.random.default_rng(0))[self.line.variable]

    def log_density(self, x: np.ndarray, slack: np.ndarray) -> np.ndarray:
        return self.line.log_marginal(x)

    @cached_property
    def table(self) -> MarginalTable | None:
        x = self.line.variable
        return MarginalTable.of_draws(self.pilot, x.lo, x.hi, self.log_density, self.accuracy)

    @property
    def sliced_table(self) -> MarginalTable | None:
        return self.table

    prompt_table = sliced_table

    def log_share(self, lo: float, hi: float) -> float:
        """NaN where the table cannot say."""
        log = float(self.table.profile.log_between(lo, hi)) if self.table else np.nan
        return log if log > np.log(LEAST_SHARE) else np.nan


def over_listing(line: ListedLine, moments: tuple[float, float] | None) -> Stretch:
    x = line.variable
    law = Formula.of(implicit("marginal", line.log_marginal, x), x)[0]
    piece = DearMarginal(Weight(error=line.error), law, (), (x.lo, x.hi), x.lo, x.hi, lo=x.lo, hi=x.hi)
    return piece.changed(first=law, source=_Source(line, moments))
