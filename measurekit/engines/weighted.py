"""A function times a density, as a logarithm and a sign."""

import math

import numpy as np

from measurekit.analysis.asymptotics import limit
from measurekit.engines.divergences import Divergence, first_proven
from measurekit.engines.formula import Formula, beside
from measurekit.engines.overflow import log_size, sign_of, widened
from measurekit.errors import UndefinedError
from measurekit.expr import Value, log_of, twin
from measurekit.numerics.quadrature.integral import diverges
from measurekit.numerics.quadrature.panels import Floats
from measurekit.sets.matching import LARGEST_WHOLE


class Weighted:
    """f times the density whose log is `density`. It is 0 where the density is, whatever f is there."""

    def __init__(self, f: Value, density: Formula, hi: float, discrete: bool) -> None:
        variable, log_density = density.variable, density.value
        self.f, self._density, self._discrete = f, density, discrete
        wide = widened(f)
        self._size = Formula(log_size(f), variable, hi)
        self._sign = Formula(sign_of(f) if wide is f else twin(sign_of(wide), sign_of(f)), variable, hi)
        self.log_product = log_density + log_of(f)
        masked = np.where(log_density == -np.inf, -np.inf, log_density + self._size.value)
        self.formula = Formula(masked, variable, hi)

    def log_abs(self, x: Floats) -> Floats:
        if not self._discrete:
            return self.formula(x)
        # Each whole number counts, so the gaps of each factor are filled on their own.
        logs = self._density.filled(x)
        has_mass = logs > -np.inf
        logs[has_mass] += self._size.filled(x[has_mass])
        # So far out, an infinite value is an overflow and no pole.
        return np.where((logs == np.inf) & (np.abs(x) > LARGEST_WHOLE), np.nan, logs)

    def sign(self, x: Floats) -> Floats:
        return self._sign.filled(x) if self._discrete else self._sign(x)

    def check_defined(self, x: Floats, logs: Floats) -> None:
        """Raise if f is undefined at one of the points x with mass, at which `log_abs` gives `logs`."""
        is_undefined = np.isnan(logs) | np.isnan(self.sign(x)) & (logs > -np.inf)
        point = first_proven(self.formula, x[is_undefined])
        if point is not None:
            raise UndefinedError(
                f"The function is undefined at {point:g}, where the measure has mass. "
                "Restrict the measure, or give the function a value there with np.where."
            )

    def infinity(self, divergences: list[Divergence]) -> float:
        """The value of an integral whose absolute value has these divergences."""
        places = {sign: each.point for each in divergences for sign in self._diverging_signs(each)}
        if len(places) != 1:
            where = " and ".join(dict.fromkeys(f"{each.point:g}" for each in divergences))
            raise UndefinedError(
                "The integral does not exist: its positive and negative parts are both infinite, "
                f"near {where}. Restrict the measure, or integrate the absolute value."
            )
        return math.inf * next(iter(places))

    def _diverging_signs(self, at: Divergence) -> list[float]:
        if not at.side:
            return [float(self.sign(np.array([at.point]))[0])]
        sign = limit(self._sign.value, self._sign.variable, at.point, at.side)
        if sign in (1, -1):
            return [float(sign)]
        x: Floats
        if math.isinf(at.point):
            x = np.geomspace(1e12, 1e15, 64).round() * math.copysign(1, at.point)
        else:
            near, far = beside(at.point, at.side)
            x = np.linspace(near, far, 64)
        seen = [each for each in (1.0, -1.0) if (self.sign(x) == each).any()]
        return seen if len(seen) < 2 else [each for each in seen if self._part_may_diverge(each, at)]

    def _part_may_diverge(self, sign: float, at: Divergence) -> bool:
        def log_part(x: Floats) -> Floats:
            return np.where(self.sign(x) == sign, self.log_abs(x), np.nan)

        inner = at.point + at.side if math.isfinite(at.point) else 0.0
        return diverges(log_part, at.point, inner, self._discrete) is not False
