"""The formulas of a density that is cut to a window, from those of the whole law."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from measurekit._threads import cached_property
from measurekit.numerics.quadrature.integral import log_window
from measurekit.numerics.special.elementwise import any_true, fill, patch, select
from measurekit.pieces import law as laws
from measurekit.pieces.line import Line
from measurekit.sets.matching import EPSILON

_LEAST_TAIL = 1e-299
# Beside the tail that was cut off, a mass that is a smaller share of its `_noise` has lost too many digits.
_LOST_IN_SUM = 1e-3
_LOST_IN_DIFFERENCE = 1e-2


@dataclass(frozen=True, eq=False)
class CutLaw:
    """The law of a piece's u on its window, scaled to mass 1. It takes the parameters of the whole law.

    Its formulas are for points inside the window, and give NaN where they would lose digits.
    """

    line: Line

    has_cuts = True
    picks_its_tail = True

    @property
    def log_mass(self) -> Any:
        """The whole law's, on the window."""
        return self.line.unweighted_total().log

    @cached_property
    def _cut_off(self) -> list[Any]:
        """The whole law's masses below the window and above it."""
        line = self.line
        return [
            np.exp(laws.log_tail(line.law, line.parameters, line.ends, x, upper)) if line.cut[upper] else 0.0
            for x, upper in ((line.start, False), (line.stop, True))
        ]

    def log_density(self, x: Any, *parameters: Any) -> Any:
        return self.line.law.log_density(x, *parameters) - self.log_mass

    def exact_cdf(self, x: Any, *parameters: Any) -> Any:
        return self._share(x, parameters, upper=False)

    def exact_sf(self, x: Any, *parameters: Any) -> Any:
        return self._share(x, parameters, upper=True)

    def exact_logcdf(self, x: Any, *parameters: Any) -> Any:
        return np.log(self.exact_cdf(x, *parameters))

    def exact_logsf(self, x: Any, *parameters: Any) -> Any:
        return np.log(self.exact_sf(x, *parameters))

    def exact_quantile(self, p: Any, *parameters: Any) -> Any:
        return self.locate(p, 1 - p, parameters)

    def exact_isf(self, p: Any, *parameters: Any) -> Any:
        return self.locate(1 - p, p, parameters)

    def _share(self, x: Any, parameters: tuple[Any, ...], upper: bool) -> Any:
        """For a single law: the mass between `x` and one end, from the tail that is smaller at that end."""
        law, end, at_end = self.line.law, self.line.stop if upper else self.line.start, self._cut_off[upper]
        if at_end <= 0.5:
            found = laws.tail(law, parameters, x, upper) - at_end
        else:
            at_end = laws.tail(law, parameters, np.float64(end), not upper)
            found = at_end - laws.tail(law, parameters, x, not upper)
        noise = _noise(at_end)

        def by_rule(x: Any, difference: Any) -> Any:
            return _narrow_mass(law, parameters, end, x, difference, noise)

        found = patch(found, found < min(_LOST_IN_DIFFERENCE * noise, 0.9 * at_end), by_rule, x, found)
        return np.minimum(fill(found, found < _LEAST_TAIL, np.nan) / np.exp(self.log_mass), 1.0)

    def locate(self, below: Any, above: Any, parameters: tuple[Any, ...]) -> Any:
        """The point with these shares of the mass on its sides. Everything may be batched."""
        law, start, stop, mass = self.line.law, self.line.start, self.line.stop, np.exp(self.log_mass)
        below, above = below * mass, above * mass
        lower, upper = self._cut_off[0] + below, self._cut_off[1] + above
        is_lower = lower < upper
        if not laws.formula(law, "quantile"):
            return np.nan * lower
        u: Any = np.nan
        if any_true(is_lower):
            u = law.exact_quantile(select(is_lower, lower, np.nan), *parameters)
        if any_true(~is_lower):
            u = select(is_lower, u, law.exact_isf(select(is_lower, np.nan, upper), *parameters))
        tail, sought = np.minimum(lower, upper), np.minimum(below, above)
        u = select(sought > _LEAST_TAIL, np.minimum(np.maximum(u, start), stop), np.nan)
        if not any(self.line.cut):
            return u
        noise = _noise(tail)
        is_lost = sought < np.minimum(_LOST_IN_SUM * noise, tail / 2)
        if getattr(law, "ranks", None):
            return fill(u, is_lost, np.nan)
        return patch(u, is_lost, self._next_to_end, u, below < above, sought, noise, start, stop, *parameters)

    def _next_to_end(self, u: Any, is_first: Any, sought: Any, noise: Any, *fields: Any) -> Any:
        """So near a cut, `u` is good enough for the mean density up to it, which gives the true distance."""
        law, (start, stop, *parameters) = self.line.law, fields
        end, inward = select(is_first, start, stop), select(is_first, 1.0, -1.0)
        u = end + inward * np.maximum(np.abs(u - end), np.spacing(np.abs(end)) + _LEAST_TAIL**0.5)
        width, density = np.abs(u - end), np.exp(law.log_density(u, *parameters))
        # One float may hold more mass than all the rounding of the tail.
        found = _narrow_mass(law, parameters, end, u, sought, noise + density * np.abs(u))
        is_close = np.abs(sought - found) < 1e-3 * found
        width = select(is_close, width + (sought - found) / density, width * (sought / found))
        return np.minimum(np.maximum(end + inward * width, start), stop)


def _noise(tail: Any) -> Any:
    """About the rounding error of a tail, in units of `EPSILON`."""
    return tail * np.maximum(1.0, -np.log(tail + _LEAST_TAIL))


def _narrow_mass(law: Any, parameters: Any, end: Any, x: Any, rough: Any, noise: Any) -> Any:
    """The mass between `end` and `x` by a fixed rule.

    A kink or a pole nearby can spoil that, so it is NaN unless it agrees with `rough` to within its noise.
    """
    mass = np.exp(
        log_window(lambda t: law.log_density(t, *parameters), np.minimum(end, x), np.maximum(end, x))
    )
    return select((np.abs(mass - rough) <= 1024 * EPSILON * noise) & (mass > _LEAST_TAIL), mass, np.nan)
