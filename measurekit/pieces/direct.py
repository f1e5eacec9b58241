"""A whole law's formulas, called with nothing in between at points inside its support."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from measurekit.numerics.special.elementwise import patch
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Pieces
from measurekit.sets import WHOLE_NUMBERS, Window

# A difference of tails that is a smaller share of them loses too many digits.
_LEAST_DIFFERENCE = 0.05


def _cdf(law: Any, x: Any, parameters: tuple[Any, ...]) -> Any:
    quick = getattr(law, "exact_cdf", None)
    return quick(x, *parameters) if quick else np.exp(law.exact_logcdf(x, *parameters))


def _sf(law: Any, x: Any, parameters: tuple[Any, ...]) -> Any:
    quick = getattr(law, "exact_sf", None)
    return quick(x, *parameters) if quick else np.exp(law.exact_logsf(x, *parameters))


def _log_tail(own: Any, other: Callable[..., Any], law: Any, x: Any, parameters: tuple[Any, ...]) -> Any:
    """Next to 0, only the other tail is sure to have the digits."""
    log = np.array(own(x, *parameters), float)[()]
    return patch(log, log > -0.01, lambda near: np.log1p(-other(law, near, parameters)), x)


def _from_nearer_tail(near: Any, far: Any, p: Any, parameters: tuple[Any, ...]) -> Any:
    if not isinstance(p, np.ndarray):
        return near(p, *parameters) if p <= 0.5 else far(1 - p, *parameters)
    x, is_near = np.empty(p.shape), p <= 0.5
    x[is_near], x[~is_near] = near(p[is_near], *parameters), far(1 - p[~is_near], *parameters)
    return x


# Each query, with the formula that it needs the law to have.
_ROUTES: dict[str, tuple[str, Callable[..., Any]]] = {
    "logpdf": ("log_density", lambda law, x, parameters: law.log_density(x, *parameters)),
    "pdf": ("log_density", lambda law, x, parameters: np.exp(law.log_density(x, *parameters))),
    "cdf": ("exact_logcdf", _cdf),
    "sf": ("exact_logsf", _sf),
    "logcdf": ("exact_logcdf", lambda law, x, given: _log_tail(law.exact_logcdf, _sf, law, x, given)),
    "logsf": ("exact_logsf", lambda law, x, given: _log_tail(law.exact_logsf, _cdf, law, x, given)),
    "quantile": (
        "exact_quantile",
        lambda law, p, given: _from_nearer_tail(law.exact_quantile, law.exact_isf, p, given),
    ),
    "isf": (
        "exact_isf",
        lambda law, p, given: _from_nearer_tail(law.exact_isf, law.exact_quantile, p, given),
    ),
}


class Direct(NamedTuple):
    """A law of mass 1 with known parameters, neither cut nor moved, which lives from `lo` to `hi`."""

    law: Any
    parameters: tuple[Any, ...]
    lo: float
    hi: float
    discrete: bool

    def _route(self, query: str) -> tuple[Callable[..., Any], float, float] | None:
        """The formula for a query, and the open range of the arguments for which it holds."""
        law, _, lo, hi, discrete = self
        needed, route = _ROUTES.get(query, ("", _cdf))
        if not hasattr(law, needed):
            return None
        if query in ("quantile", "isf"):
            return None if discrete else (route, 0.0, 1.0)
        return (route, lo - 1, hi + (needed == "log_density")) if discrete else (route, lo, hi)

    def at_number(self, query: str, x: float) -> float | None:
        found = self._route(query)
        if found is None or abs(x) > 1e308 or not found[1] < x < found[2] or self.discrete and x % 1:
            return None
        value = float(found[0](self.law, np.float64(x), self.parameters))
        return value if math.isfinite(value) else None

    def between(self, window: Window) -> float | None:
        """The mass of an interval with float ends, as a difference of tails."""
        lo, hi = window.lo, window.hi
        if self.discrete:
            first, last = WHOLE_NUMBERS.indices(*window)
            lo, hi = float(first) - 1, float(last)
        for query, wide, narrow, is_open in (
            ("cdf", hi, lo, lo <= self.lo - self.discrete),
            ("sf", lo, hi, hi >= self.hi),
        ):
            if (whole := self.at_number(query, wide)) is not None and whole > 1e-290:
                part = 0.0 if is_open else self.at_number(query, narrow)
                if part is not None and whole - part > _LEAST_DIFFERENCE * whole:
                    return whole - part
        return None

    def on_arrays(self, query: str, general: Callable[[np.ndarray], np.ndarray]) -> Callable[..., np.ndarray]:
        """The query on a float array, which falls back on `general` point by point."""
        if (found := self._route(query)) is None:
            return general
        route, lo, hi = found

        def on(x: np.ndarray) -> np.ndarray:
            if (
                x.size
                and not self.discrete
                and (lo == -np.inf or x.min() > lo)
                and (hi == np.inf or x.max() < hi)
            ):
                values = route(self.law, x, self.parameters)
                if np.shape(values) == x.shape and math.isfinite(values.sum()):
                    return values
            values = np.full(x.shape, np.nan)
            inside = (lo < x) & (x < hi) & (np.floor(x) == x if self.discrete else True)
            values[inside] = route(self.law, x[inside], self.parameters)
            if (unsure := ~np.isfinite(values)).any():
                values[unsure] = general(x[unsure])
            return values

        return on


def direct_of(pieces: Pieces) -> Direct | None:
    line = pieces[0] if len(pieces) == 1 else None
    if not (isinstance(line, Line) and line.is_plain and line.frame is WHOLE_NUMBERS and line.has_tails):
        return None
    if any(line.cut) or line.weight.log != 0:
        return None
    return Direct(line.law, line.parameters, float(line.start), float(line.stop), line.discrete)
