"""The lattice that rounding makes of a piece."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from measurekit.expr import Primitive, Value, Variable, implicit, is_traced
from measurekit.expr import primitives as p
from measurekit.maps.derived import Derived
from measurekit.pieces.formula import Formula
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.sets import Window

_FAR = 1e5


@dataclass(frozen=True, eq=False)
class Rounded(Derived):
    """The law of `op(source)`, for the floor or the nearest whole number."""

    op: Primitive

    def window(self, k: Value) -> Window:
        if self.op is p.FLOOR:
            return Window(k, k + 1, True, False)
        # Halves go to the even neighbour, which matters to atoms alone.
        is_even = k % 2 == 0 if self.source.discrete else True
        return Window(k - 0.5, k + 0.5, is_even, is_even)

    def _log_share(self, window: Window, parameters: tuple[Value, ...]) -> Value:
        source = self.filled(parameters)
        return (source.between(window) / source.total).log

    def log_density(self, k: Value, *parameters: Value) -> Value:
        source, window = self.filled(parameters), self.window(k)
        if self.source.discrete and not self.parameters:
            # A lattice's steps would look like endless switches to analysis.
            return implicit("rounded", self._plain_log_mass, k)
        if source.discrete or source.is_traced or np.all(np.maximum(-source.lo, source.hi) < _FAR):
            return self._log_share(window, parameters)
        # Far out in a heavy tail the floats blur a step's width, and the density is flat across it.
        middle = window.lo + 0.5
        left, centre, right = (source.log_density(middle + offset) for offset in (-0.5, 0.0, 0.5))
        is_flat = (np.abs(right - left) < 1e-5) & (np.abs(right + left - 2 * centre) < 1e-10)
        is_inside = (source.lo <= window.lo) & (window.hi <= source.hi) & (np.abs(k) > _FAR)
        is_far = is_flat & is_inside
        # Even unused, the width of a step so far out would pass for a difference that has cancelled.
        log = self._log_share(self.window(np.where(is_far, 0.0, k)), parameters)
        return np.where(is_far, centre - source.total.log, log)

    def _plain_log_mass(self, k: Any) -> Any:
        return self._log_share(self.window(k), self.parameters)

    def exact_logcdf(self, k: Value, *parameters: Value) -> Value:
        return self._log_share(self.window(k)._replace(lo=-np.inf), parameters)

    def exact_logsf(self, k: Value, *parameters: Value) -> Value:
        return self._log_share(self.window(k + 1)._replace(hi=np.inf), parameters)

    def exact_sample(self, rng: np.random.Generator, size: tuple[int, ...], *parameters: Value) -> Any:
        return self.op(self.filled(parameters).draw(rng, size))


def rounded(piece: Stretch | Run, op: Primitive) -> Run:
    if isinstance(piece, Run) and not (piece.is_bent or is_traced(*piece.frame)):
        origin, step = piece.frame.origin, piece.frame.step
        if np.all((np.rint(origin) == origin) & (np.rint(step) == step)):
            return piece
    law = Rounded(piece, op)
    first, last = op(piece.lo), op(piece.hi)
    if isinstance(piece, Stretch):
        # A step that the density only touches has no mass.
        below, above = piece.end_errors
        offset = 0.0 if op is p.FLOOR else 0.5
        first, last = np.floor(piece.lo + below + offset), np.ceil(piece.hi - above + offset) - 1
        if not is_traced(first, last):
            last = np.maximum(first, last)
    total = piece.total
    if is_traced(total.log) or np.all(total.log < np.inf):
        run = Run.of(law, law.parameters, first, last, total)
    else:
        k = Variable("k", integer=True)
        run = Run.of(*Formula.of(piece.between(law.window(k)).log, k), first, last)
    return replace(run, has_gaps=piece.has_gaps or piece.discrete and not _is_dense(piece))


def _is_dense(run: Any) -> bool:
    """Whether every step holds a point of the lattice."""
    return not run.is_bent and not is_traced(run.frame.step) and bool(np.all(np.abs(run.frame.step) < 1))
