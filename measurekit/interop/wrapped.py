"""A SciPy distribution as the law of a piece. Its formulas can be evaluated, but not analysed."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from measurekit.expr import Primitive, Value
from measurekit.interop.checked_tails import confirmed_cdf, mended_log_tail
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch

Method = Callable[..., Any]

_TAILS = {"cdf": -1.0, "sf": 1.0}
_NODES = (-2, -1, 1, 2, 3)
_FAR = np.array([1e6, 1e9, 1e12])


class Wrapped:
    """A law with `log_density`, and with the `exact_` formulas that are named in `methods`."""

    may_underflow = True
    """SciPy's log-density is often the log of its density."""
    central_cdf: Method
    central_quantile: Method

    def __init__(self, name: str, log_density: Method, **methods: Method) -> None:
        self.log_density = Primitive(f"{name}.log_density", log_density)
        for key, method in methods.items():
            takes_point = key not in ("sample", "mean", "var")
            setattr(self, f"exact_{key}", Primitive(f"{name}.{key}", method) if takes_point else method)


def of_generator(generator: Any) -> Wrapped:
    """A classic distribution in standard form, whose shapes are the parameters."""
    is_discrete = isinstance(generator, stats.rv_discrete)
    generic = stats.rv_discrete if is_discrete else stats.rv_continuous

    def has_own(*hooks: str) -> bool:
        return any(getattr(type(generator), hook) is not getattr(generic, hook) for hook in hooks)

    def method(name: str) -> Method:
        return functools.partial(_evaluated, getattr(generator, name))

    # SciPy's fallbacks, such as 1 - cdf, lose the tails, which quadrature of the density keeps.
    methods: dict[str, Method] = {}
    if has_own("_cdf", "_logcdf") and has_own("_sf", "_logsf"):
        for name, side in _TAILS.items():
            own = functools.partial(_log_tail, method(f"log{name}"), method(name))
            methods[f"log{name}"] = (
                own if is_discrete else functools.partial(mended_log_tail, own, method("logpdf"), side)
            )
    if has_own("_rvs", "_ppf"):
        methods["sample"] = functools.partial(_drawn, generator)
    density = functools.partial(_interpolated, method("logpmf")) if is_discrete else method("logpdf")
    if has_own("_stats", "_munp"):
        bare = Wrapped(generator.name, density)
        methods |= {name: functools.partial(_moment, generator, bare, name) for name in ("mean", "var")}
    law = Wrapped(generator.name, density, **methods)
    if not is_discrete and has_own("_cdf"):
        law.central_cdf = functools.partial(confirmed_cdf, method("cdf"), density)
        if has_own("_ppf"):
            law.central_quantile = method("ppf")
    return law


def _log_tail(log_tail: Method, tail: Method, x: Any, *shapes: Any) -> Any:
    """Where a tail underflows, rounding may leave it just below 0, which has no logarithm."""
    logs = log_tail(x, *shapes)
    return np.where(tail(x, *shapes) < 0, -np.inf, logs)[()] if np.isnan(logs).any() else logs


def _moment(generator: Any, bare: Wrapped, name: str, *shapes: Any) -> Any:
    """SciPy's formula where that is finite and the tails allow it.

    Its NaN and inf do not tell a divergent moment from none, and some formulas stay finite past their range.
    """

    def one(*own: float) -> Any:
        value, ends = getattr(generator, name)(*own), generator.support(*own)
        is_plausible = np.isfinite(value) and (name == "mean" or value >= 0)
        if is_plausible and _tails_fall(bare, own, ends, 1 if name == "mean" else 2):
            return value
        kind = Run if isinstance(generator, stats.rv_discrete) else Stretch
        piece = kind.of(bare, own, float(ends[0]), float(ends[1]))
        found = piece.mean() if name == "mean" else piece.variance()
        return value if is_plausible and np.isfinite(found) else found

    return np.vectorize(one, otypes=[float])(*shapes)[()] if shapes else one()


def _tails_fall(law: Wrapped, shapes: tuple[float, ...], ends: Any, order: int) -> bool:
    """Whether no tail falls like a power too low for this moment.

    A density that seems not even to integrate has hit the floor of SciPy's accuracy, which is no evidence.
    """
    points = np.outer([np.sign(end) for end in ends if np.isinf(end)], _FAR)
    powers = -np.diff(law.log_density.function(points, *shapes)) / np.diff(np.log(_FAR))
    return not np.any(np.all((powers > 1) & (powers < order + 1.001), axis=1))


def _interpolated(log_mass: Method, k: Any, *parameters: Any) -> Any:
    """Long sums are taken as integrals, which need the masses joined smoothly between whole numbers."""
    base = np.floor(k)
    logs = log_mass(base, *parameters)
    if not np.any(base < k):
        return logs
    smooth = logs
    for node in _NODES:
        share = math.prod((k - base - other) / (node - other) for other in (0, *_NODES) if other != node)
        smooth = smooth + share * (log_mass(base + node, *parameters) - logs)
    return np.where(np.isfinite(smooth), smooth, logs)


def _evaluated(method: Method, x: Any, *parameters: Any) -> Any:
    """SciPy's compiled routines raise where a point far out overflows. NaN there asks for the limit."""
    try:
        return method(x, *parameters)
    except OverflowError:
        if all(np.ndim(each) == 0 for each in (x, *parameters)):
            return np.nan
        return np.vectorize(functools.partial(_evaluated, method), otypes=[float])(x, *parameters)


def _drawn(generator: Any, rng: np.random.Generator, size: Any, *shapes: Any) -> Any:
    if isinstance(generator, stats.rv_discrete):
        shapes = tuple(np.asarray(each, int) if np.all(each == np.rint(each)) else each for each in shapes)
    return np.asarray(generator.rvs(*shapes, size=size, random_state=rng), dtype=float)


def of_random_variable(variable: Any, is_discrete: bool) -> tuple[Wrapped, tuple[Value, ...]]:
    """With its parameters: for a batch, each member's place in it."""
    shape = np.shape(variable.support()[0])

    def method(name: str) -> Method:
        return functools.partial(_of_members, getattr(variable, name), shape)

    law = Wrapped(
        "scipy", functools.partial(_interpolated, method("logpmf")) if is_discrete else method("logpdf")
    )
    return law, (np.arange(np.prod(shape), dtype=float).reshape(shape),) if shape else ()


def _of_members(method: Method, shape: tuple[int, ...], x: Any, place: Any = None) -> Any:
    """A random variable cannot be indexed, so each member's points are laid down its own column."""
    if place is None:
        return _evaluated(method, x)
    x, place = np.broadcast_arrays(x, place)
    columns = place.ravel().astype(int)
    order = np.argsort(columns, kind="stable")
    rows = np.empty_like(order)
    rows[order] = np.arange(order.size) - np.searchsorted(columns[order], columns[order])
    grid = np.full((rows.max(initial=0) + 1, np.prod(shape)), np.nan)
    grid[rows, columns] = x.ravel()
    return method(grid.reshape(-1, *shape)).reshape(grid.shape)[rows, columns].reshape(x.shape)
