"""The count that a law's quantiles make of a density on the levels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from measurekit.expr import Value, implicit, is_traced
from measurekit.maps.derived import Derived
from measurekit.pieces.cumulative import log_tail
from measurekit.pieces.levels import Quantile
from measurekit.pieces.quantiles import quantile
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.sets import WHOLE_NUMBERS, Window


@dataclass(frozen=True, eq=False)
class Binned(Derived):
    """The law of the quantile of `target`. `source` is the log of the level or, if `upper`, of 1 minus it."""

    target: Run
    upper: bool

    def _edge(self, k: Any) -> Any:
        with np.errstate(all="ignore"):
            return log_tail([self.target], k, self.upper)

    def _log_share(self, after: Value, up_to: Value, parameters: tuple[Value, ...]) -> Value:
        source, edges = self.filled(parameters), [implicit("level", self._edge, k) for k in (after, up_to)]
        return (source.between(Window(*edges[:: -1 if self.upper else 1])) / source.total).log

    def log_density(self, k: Value, *parameters: Value) -> Value:
        if is_traced(k) and not self.parameters:
            return implicit("binned", self.log_density, k)
        return self._log_share(k - 1, k, parameters)

    def exact_logcdf(self, k: Value, *parameters: Value) -> Value:
        return self._log_share(-np.inf, k, parameters)

    def exact_logsf(self, k: Value, *parameters: Value) -> Value:
        return self._log_share(k, np.inf, parameters)


def count_behind(op: Quantile, piece: Stretch) -> Run | None:
    """The single count whose quantiles `op` gives, if the piece lies among the levels."""
    if len(op.pieces) != 1 or is_traced(piece.lo, piece.hi):
        return None
    (run,) = op.pieces
    is_count = isinstance(run, Run) and run.is_plain and run.frame.rises
    return run if is_count and np.all((piece.lo >= 0) & (piece.hi <= 1)) else None  # type: ignore[return-value]


def binned(logs: Stretch, run: Run, upper: bool) -> Run:
    """For the half of the levels on one side of 1/2."""
    target = replace(run, frame=WHOLE_NUMBERS)
    law, middle = Binned(logs, target, upper), float(quantile([target], 0.5))
    first, last = (middle, run.stop) if upper else (run.start, middle)
    found = Run.of(law, law.parameters, first, last, logs.total)
    is_whole = not is_traced(logs.lo, logs.hi) and np.all((logs.lo == -np.inf) & (logs.hi > -0.6932))
    return replace(found, frame=run.frame, has_gaps=run.has_gaps or logs.has_gaps or not is_whole)
