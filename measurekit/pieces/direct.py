"""A law's formulas, called with nothing in between at points inside its support."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from measurekit.numerics.special.elementwise import blank
from measurekit.pieces.count_quantiles import count_quantile, is_searchable
from measurekit.pieces.curve import Curve
from measurekit.pieces.cut_law import CutLaw
from measurekit.pieces.law import tail
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Pieces
from measurekit.pieces.placed_law import PlacedLaw
from measurekit.pieces.stretch import Stretch
from measurekit.sets import WHOLE_NUMBERS, Window

# A difference of tails that is a smaller share of them loses too many digits.
_LEAST_DIFFERENCE = 0.05


def _cdf(law: Any, x: Any, parameters: tuple[Any, ...]) -> Any:
    return tail(law, parameters, x, upper=False)


def _sf(law: Any, x: Any, parameters: tuple[Any, ...]) -> Any:
    return tail(law, parameters, x, upper=True)


def _patched(values: Any, mask: Any, formula: Callable[..., Any], law: Any, x: Any, given: Any) -> Any:
    """`values`, with `formula(law, x, given)` where `mask` holds. The parameters may be a batch's."""
    if not isinstance(mask, np.ndarray):
        return formula(law, x, given) if mask else values
    if mask.shape != values.shape:
        mask = np.broadcast_to(mask, values.shape)
    if (places := mask.nonzero())[0].size:

        def pick(each: Any) -> Any:
            if not isinstance(each, np.ndarray):
                return each
            return (each if each.shape == mask.shape else np.broadcast_to(each, mask.shape))[places]

        values[places] = formula(law, pick(x), given if _has_vectors(law) else tuple(map(pick, given)))
    return values


def _are_finite(x: Any) -> bool:
    """A formula with cases may give NaN a value. Huge points can fail this too, which is harmless."""
    return not isinstance(x, np.ndarray | float) or math.isfinite(np.add.reduce(x, None))


def _has_vectors(law: Any) -> bool:
    return any(getattr(law, "ranks", None) or ())


def _blank(law: Any, x: Any, parameters: tuple[Any, ...]) -> Any:
    return blank(x) if _has_vectors(law) else blank(x, *parameters)


def _log_tail(own: Any, other: Callable[..., Any], law: Any, x: Any, parameters: tuple[Any, ...]) -> Any:
    """Next to 0, only the other tail is sure to have the digits."""
    log = np.array(own(x, *parameters), float)[()]
    if getattr(law, "has_sharp_logs", False):
        return log
    is_near = log > (-0.5 if getattr(law, "has_cuts", False) else -0.01)  # a difference has fewer to spare
    return _patched(log, is_near, lambda *near: np.log1p(-other(*near)), law, x, parameters)


def _from_nearer_tail(near: Any, far: Any, law: Any, p: Any, parameters: tuple[Any, ...]) -> Any:
    if getattr(law, "picks_its_tail", False):
        return near(p, *parameters)
    if not isinstance(p, np.ndarray):
        return near(p, *parameters) if p <= 0.5 else far(1 - p, *parameters)
    x, is_near = _blank(law, p, parameters), p <= 0.5
    _patched(x, is_near, lambda _, p, given: near(p, *given), law, p, parameters)
    return _patched(x, ~is_near, lambda _, p, given: far(1 - p, *given), law, p, parameters)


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
        lambda law, p, given: _from_nearer_tail(law.exact_quantile, law.exact_isf, law, p, given),
    ),
    "isf": (
        "exact_isf",
        lambda law, p, given: _from_nearer_tail(law.exact_isf, law.exact_quantile, law, p, given),
    ),
}


class Direct(NamedTuple):
    """A law of mass 1 with known parameters, which lives from `lo` to `hi`.

    `answers`, `each`, `at_points` and `masses` also take a batch of them.
    """

    law: Any
    parameters: tuple[Any, ...]
    lo: Any
    hi: Any
    discrete: bool

    def _route(self, query: str) -> tuple[Callable[..., Any], float, float] | None:
        """The formula for a query, and the open range of the arguments for which it holds."""
        law, _, lo, hi, discrete = self
        needed, route = _ROUTES.get(query, ("", _cdf))
        if discrete and query in ("quantile", "isf"):
            if np.ndarray in (type(lo), type(hi)) or not is_searchable(law):
                return None
            return lambda law, p, given: count_quantile(law, given, lo, hi, p, query == "isf"), 0.0, 1.0
        if not hasattr(law, needed):
            return None
        if query in ("quantile", "isf"):
            return route, 0.0, 1.0
        return (route, lo - 1, hi + (needed == "log_density")) if discrete else (route, lo, hi)

    def _needs_whole(self, query: str) -> bool:
        return self.discrete and query not in ("quantile", "isf")

    def answers(self, query: str) -> bool:
        return self._route(query) is not None

    def each(self, function: Callable[[Any], Any]) -> Direct:
        parameters = tuple(map(function, self.parameters))
        return self._replace(parameters=parameters, lo=function(self.lo), hi=function(self.hi))

    def at_number(self, query: str, x: float) -> float | None:
        found = self._route(query)
        if (
            found is None
            or abs(x) > 1e308
            or not found[1] < x < found[2]
            or self._needs_whole(query)
            and x % 1
        ):
            return None
        value = float(found[0](self.law, np.float64(x), self.parameters))
        return value if math.isfinite(value) else None

    def between(self, window: Window) -> float | None:
        """The mass of an interval with float ends, as a difference of tails."""
        lo, hi = window.lo, window.hi
        if self.discrete:
            first, last = WHOLE_NUMBERS.indices(*window)
            lo, hi = float(first) - 1, float(last)
        for query, wide, narrow, is_open in self._sides(lo, hi):
            if (whole := self.at_number(query, wide)) is not None and whole > 1e-290:
                part = 0.0 if is_open else self.at_number(query, narrow)
                if part is not None and whole - part > _LEAST_DIFFERENCE * whole:
                    return whole - part
        return None

    def masses(self, window: Window) -> np.ndarray:
        """`between` for a batch, with NaN where it is unsure."""
        lo, hi = window.lo, window.hi
        if self.discrete:
            first, hi = WHOLE_NUMBERS.indices(*window)
            lo = first - 1
        masses: Any = np.nan
        for query, wide, narrow, is_open in self._sides(lo, hi):
            whole = self.at_points(query, wide)
            mass = whole - np.where(is_open, 0.0, self.at_points(query, narrow))
            masses = np.where((mass > _LEAST_DIFFERENCE * whole) & (whole > 1e-290), mass, masses)
            if not np.isnan(masses).any():
                break
        return masses

    def _sides(self, lo: Any, hi: Any) -> list[tuple[str, Any, Any, Any]]:
        """Each tail, the ends at which it is larger and smaller, and whether it is 0 at the second."""
        return [("cdf", hi, lo, lo <= self.lo - self.discrete), ("sf", lo, hi, hi >= self.hi)]

    def at_points(self, query: str, x: Any) -> Any:
        """The formula's values, which are not finite where it is unsure."""
        if (found := self._route(query)) is None:
            return _blank(self.law, x, self.parameters)
        route, lo, hi = found
        x = np.float64(x) if type(x) is float else x
        is_everywhere = isinstance(lo, float) and isinstance(hi, float) and (lo, hi) == (-np.inf, np.inf)
        if self.discrete or not (is_everywhere and _are_finite(x)):
            inside = (lo < x) & (x < hi)
            inside = inside & (np.floor(x) == x) if self._needs_whole(query) else inside
            if np.count_nonzero(inside) < inside.size:
                values = _blank(self.law, x, self.parameters)
                return _patched(values, inside, route, self.law, x, self.parameters)
        values = route(self.law, x, self.parameters)
        if isinstance(values, float) and isinstance(x, float):
            return np.float64(values)
        is_own = type(values) is np.ndarray and values.flags.writeable and values is not x
        if is_own and values.dtype == float and values.shape == np.shape(x):
            return values
        return np.asarray(values + np.zeros(np.shape(x)))

    def on_arrays(self, query: str, general: Callable[[np.ndarray], np.ndarray]) -> Callable[..., np.ndarray]:
        """The query on a float array, which falls back on `general` point by point."""
        if not self.answers(query):
            return general

        def on(x: np.ndarray) -> np.ndarray:
            values = self.at_points(query, x)
            if not math.isfinite(np.add.reduce(values, None)):
                unsure = ~np.isfinite(values)
                values[unsure] = general(x[unsure])
            return values

        return on


def direct_of_line(line: Line) -> Direct | None:
    """For a single piece, scaled to mass 1."""
    return _in_own_coordinate(line) if line.frame is WHOLE_NUMBERS else None


def _in_own_coordinate(line: Line) -> Direct | None:
    if not (line.has_tails and line.is_plain):
        return None
    if any(line.cut) and (
        line.discrete or not hasattr(line.law, "from_parameters") or _has_vectors(line.law)
    ):
        return None
    law = CutLaw(line) if any(line.cut) else line.law
    return Direct(law, line.parameters, float(line.start), float(line.stop), line.discrete)


def direct_of_stretch(piece: Stretch) -> Direct | None:
    """`direct_of_line`, also for a named law that went through one step. A chain's rounding needs checks."""
    frame = piece.frame
    if frame is WHOLE_NUMBERS:
        return direct_of_line(piece)
    is_one_step = not isinstance(frame, Curve) or len(frame.stages) == 1
    if not (is_one_step and hasattr(piece.law, "from_parameters") and piece.is_plain) or _has_vectors(
        piece.law
    ):
        return None
    if (own := _in_own_coordinate(piece)) is None:
        return None
    below, above = piece.end_errors
    return Direct(PlacedLaw(piece, own), (), float(piece.lo - below), float(piece.hi + above), False)


def direct_of(pieces: Pieces) -> Direct | None:
    if len(pieces) != 1 or not isinstance(line := pieces[0], Line):
        return None
    if (direct := direct_of_stretch(line) if type(line) is Stretch else direct_of_line(line)) is None:
        return None
    return direct if (line.total if any(line.cut) else line.weight).log == 0 else None


def direct_of_batch(pieces: Pieces) -> Direct | None:
    line = pieces[0] if len(pieces) == 1 else None
    if not (isinstance(line, Line) and line.frame is WHOLE_NUMBERS and line.has_tails) or any(line.cut):
        return None
    if line.is_traced or _has_vectors(line.law) or np.count_nonzero(line.weight.log):
        return None
    return Direct(line.law, line.parameters, line.start, line.stop, line.discrete)
