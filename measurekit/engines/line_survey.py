"""The values, the landmarks and the mode of a traced log-density of one variable."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from measurekit._threads import cached_property
from measurekit.analysis.landmarks import landmarks
from measurekit.engines.divergences import first_proven, probes
from measurekit.engines.formula import LogDensity
from measurekit.engines.line_mode import lattice_mode, least_highest, line_mode
from measurekit.engines.progress import quadrature
from measurekit.errors import NotConvergedError, UndefinedError
from measurekit.expr import Value, Variable
from measurekit.numerics.quadrature.panels import Floats

_SHORT_LATTICE = 4096
# A landmark this far out marks only where the formula overflows.
_OVERFLOW = 1e305
_SCANNED_LANDMARKS = partial(landmarks, is_scanned=True)


class LineSurvey:
    """What is known of exp(log_density) on (lo, hi), or on lo..hi if `discrete`, without integrating it."""

    def __init__(
        self, log_density: Value, variable: Variable, lo: float, hi: float, discrete: bool = False
    ) -> None:
        self.lo, self.hi = (float(np.ceil(lo)), float(np.floor(hi))) if discrete else (float(lo), float(hi))
        self.variable, self.discrete = variable, discrete
        self.formula = LogDensity(log_density, variable, self.hi)
        self._log_f = self.formula.filled if discrete else self.formula
        self._is_empty = self.lo > self.hi if discrete else self.lo >= self.hi
        self._is_short = discrete and self.hi - self.lo < _SHORT_LATTICE

    def log_density(self, x: ArrayLike) -> Floats:
        """The log-density, -inf outside [lo, hi]. Where the formula gives NaN at a lone point, its limit."""
        x = np.asarray(x, dtype=float)
        is_outside = (x < self.lo) | (x > self.hi)
        logs = self.formula.filled(np.where(is_outside, np.nan, x) if is_outside.any() else x)
        logs[is_outside] = -np.inf
        is_gap = np.isnan(logs) & ~np.isnan(x)
        if is_gap.any():
            logs[is_gap] = self._beyond_floats(x[is_gap])
        logs[np.isnan(x)] = np.nan
        return logs[()]

    def mode(self) -> tuple[float, float]:
        """The highest point, ends and poles included, and the log-density there; of ties, the least."""
        if self._is_empty or self._mode[1] == -math.inf:
            raise UndefinedError("The density is 0 everywhere, so it has no mode. Check its support.")
        return self._mode

    @cached_property
    @quadrature
    def _mode(self) -> tuple[float, float]:
        x, logs = self._probed
        if self._is_short:
            return least_highest(x, logs)
        return (lattice_mode if self.discrete else line_mode)(self.formula, self._edges)

    @cached_property
    def _edges(self) -> Floats:
        """The ends and the landmarks, sorted."""
        return self._edges_of(self.formula.value)

    def _edges_of(self, value: Value, find: Callable[..., Floats] = _SCANNED_LANDMARKS) -> Floats:
        marks = np.empty(0) if self._is_short else find(value, self.variable, self.lo, self.hi)
        return np.concatenate(
            [[self.lo], marks[(marks > self.lo) & (marks < self.hi) & (np.abs(marks) < _OVERFLOW)], [self.hi]]
        )

    def _probes(self, edges: Floats) -> Floats:
        return np.arange(self.lo, self.hi + 1) if self._is_short else probes(edges, self.discrete)

    @cached_property
    def _probed(self) -> tuple[Floats, Floats]:
        """Points in every stretch between edges, and the log-density at them, which is checked."""
        x = self._probes(self._edges)
        logs = self._log_f(x)
        self._check_defined(x[np.isnan(logs)])
        return x, logs

    def _check_defined(self, gaps: Floats) -> None:
        point = first_proven(self.formula, gaps)
        if point is not None:
            raise UndefinedError(
                f"The density is undefined (NaN) at {point:g}. "
                "Restrict it to where its formula holds, or give it a value there with np.where."
            )

    def _beyond_floats(self, x: Floats) -> Floats:
        """The log-density where its formula overflows: -inf in a tail that has died away."""
        self._check_defined(x[np.isfinite(x)])
        is_dead = self.formula.filled(np.copysign(np.inf, x)) == -np.inf
        if not is_dead.all():
            raise NotConvergedError(
                f"The density's formula overflows at {x[~is_dead][0]:g}. Write it in logarithms."
            )
        return np.full(len(x), -np.inf)
