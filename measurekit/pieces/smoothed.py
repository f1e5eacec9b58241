"""The law of a simulated number, as formulas that a piece on the line can use."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from measurekit.expr import Value, implicit
from measurekit.numerics.smooth_cdf import SmoothCdf


@dataclass(frozen=True, eq=False)
class Smoothed:
    curve: SmoothCdf

    def _score(self, x: Value) -> Value:
        return implicit("score", self.curve.score, x)

    def _point(self, score: Value) -> Value:
        return implicit("point", self.curve.point, score)

    def log_density(self, x: Value) -> Value:
        return implicit("smoothed", self.curve.log_density, x)

    def exact_logcdf(self, x: Value) -> Value:
        return special.log_ndtr(self._score(x))

    def exact_logsf(self, x: Value) -> Value:
        return special.log_ndtr(-self._score(x))

    def exact_quantile(self, p: Value) -> Value:
        return self._point(special.ndtri(p))

    def exact_isf(self, p: Value) -> Value:
        return self._point(-special.ndtri(p))

    def exact_mode(self) -> float:
        points = self.curve.point(np.linspace(-3.5, 3.5, 2801))
        return float(points[np.argmax(self.curve.log_density(points))])

    def exact_sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> np.ndarray:
        return self.curve.point(rng.standard_normal(size))
