"""NumPy's functions that are not ufuncs, spelt in primitives for tracers."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from measurekit.errors import UntraceableError
from measurekit.expr import labels, structure
from measurekit.expr.dispatch import as_number, as_truth, untraceable
from measurekit.expr.node import Expr, Value, lift, shape_of
from measurekit.expr.ranking import RANKINGS

_LONGEST_TABLE = 500


def _clip(
    x: Value, a_min: Value = None, a_max: Value = None, *, min: Value = None, max: Value = None
) -> Value:
    for bound, limit in ((a_min, np.maximum), (min, np.maximum), (a_max, np.minimum), (max, np.minimum)):
        x = x if bound is None else limit(x, bound)
    return x


def _select(conditions: Any, choices: Any, default: Value = 0.0) -> Value:
    for condition, choice in reversed(list(zip(conditions, choices, strict=True))):
        default = labels.where(condition, choice, default)
    return default


def _choose(index: Value, choices: Any) -> Value:
    if isinstance(choices, list | tuple) and any(map(shape_of, choices)) or getattr(choices, "ndim", 1) > 1:
        return _select([index == place for place in range(len(choices))], choices)
    return structure.take(lift(choices), as_number(index))


def _table(values: Any, function: Any) -> np.ndarray:
    """The fixed numbers that a piecewise function is spelt out from."""
    if lift(values).variables or np.size(values) > _LONGEST_TABLE:
        raise UntraceableError(
            f"{function.__name__} can be traced only with up to {_LONGEST_TABLE} fixed numbers as its table. "
            "Write it with np.where."
        )
    return np.ravel(values).astype(float)


def _interp(x: Value, xp: Any, fp: Any, left: Value = None, right: Value = None) -> Value:
    knots = _table(xp, np.interp)
    if len(fp) != len(knots) or not np.all(np.diff(knots) >= 0):
        raise ValueError("np.interp needs increasing knots, and one value for each.")
    lines = [
        fp[i] + (fp[i + 1] - fp[i]) / (b - a) * (x - a) if a < b else fp[i]
        for i, (a, b) in enumerate(itertools.pairwise(knots))
    ]
    last = fp[-1] if right is None else np.where(x > knots[-1], right, fp[-1])
    return _among(x, knots, [fp[0] if left is None else left, *lines, last], np.less)


def _among(x: Value, knots: np.ndarray, choices: Any, before: np.ufunc) -> Value:
    """The choice for the gap between knots that `x` lies in, by bisection so that the graph stays shallow."""
    if not len(knots):
        return choices[0]
    half = len(knots) // 2
    low = _among(x, knots[:half], choices[: half + 1], before)
    return np.where(before(x, knots[half]), low, _among(x, knots[half + 1 :], choices[half + 1 :], before))


def _searchsorted(a: Any, v: Value, side: str = "left") -> Value:
    knots = _table(a, np.searchsorted)
    return _among(v, knots, np.arange(len(knots) + 1.0), np.less_equal if side == "left" else np.less)


def _digitize(x: Value, bins: Any, right: bool = False) -> Value:
    knots, side = _table(bins, np.digitize), "left" if right else "right"
    np.digitize(0.0, knots)  # raises unless the bins are monotone
    if len(knots) and knots[0] > knots[-1]:
        return len(knots) - _searchsorted(knots[::-1], x, side)
    return _searchsorted(knots, x, side)


def _isin(x: Value, among: Any) -> Value:
    return functools.reduce(np.logical_or, [x == each for each in _table(among, np.isin)], False)


def _piecewise(x: Value, conditions: Any, functions: Any) -> Value:
    conditions = conditions if isinstance(conditions, list | tuple) else [conditions]
    values = [each(x) if callable(each) else each for each in functions]
    # Unlike in `select`, the last condition that holds wins.
    return _select(conditions[::-1], values[: len(conditions)][::-1], *values[len(conditions) :])


def _mean(x: Value, axis: Any = None, keepdims: bool = False) -> Value:
    total = np.sum(x, axis=axis, keepdims=keepdims)
    return total / (x.size // total.size)


def _variance(x: Expr, axis: Any = None, ddof: int = 0) -> Value:
    total = np.sum((x - _mean(x, axis, keepdims=True)) ** 2, axis=axis)
    return total / (x.size // total.size - ddof)


def _diagonal(x: Value) -> Value:
    return np.diagonal(x) if x.ndim == 2 else np.where(np.eye(len(x), dtype=bool), x, 0.0)


def _log_abs_determinant(matrices: np.ndarray) -> np.ndarray:
    return np.linalg.slogdet(matrices)[1]


def _reduction(ufunc: np.ufunc) -> Callable[..., Value]:
    coerce = as_truth if ufunc in (np.logical_and, np.logical_or) else as_number
    return lambda x, axis=None, keepdims=False: structure.reduce(ufunc, coerce(x), axis, keepdims)


def _of_one(function: Any) -> Callable[..., Value]:
    return lambda x, *args, **kw: structure.rearrange(lambda at: function(at[0], *args, **kw), [x])


def _of_several(function: Any) -> Callable[..., Value]:
    return lambda parts, *args, **kw: structure.rearrange(lambda at: function(at, *args, **kw), list(parts))


_MOVERS = (
    "reshape ravel transpose swapaxes moveaxis broadcast_to squeeze expand_dims diagonal take repeat tile "
    "flip roll atleast_1d atleast_2d split delete"
)
_FUNCTIONS: dict[Any, Callable[..., Value]] = {
    **{getattr(np, name): _of_one(getattr(np, name)) for name in _MOVERS.split()},
    **{f: _of_several(f) for f in (np.stack, np.concatenate, np.hstack, np.vstack, np.column_stack)},
    np.append: lambda a, b: structure.join([a, b]),
    np.broadcast_arrays: lambda *parts: structure.rearrange(lambda at: np.broadcast_arrays(*at), parts),
    np.shape: shape_of,
    np.ndim: lambda x: x.ndim,
    np.size: lambda x: x.size,
    np.zeros_like: lambda x, dtype=None: np.zeros(x.shape, dtype),
    np.ones_like: lambda x, dtype=None: np.ones(x.shape, dtype),
    np.full_like: lambda x, fill, dtype=None: np.broadcast_to(fill, x.shape),
    np.where: labels.where,
    np.select: _select,
    np.choose: _choose,
    np.piecewise: _piecewise,
    np.interp: _interp,
    np.searchsorted: _searchsorted,
    np.digitize: _digitize,
    np.isin: _isin,
    np.isclose: lambda a, b, rtol=1e-5, atol=1e-8: np.abs(a - b) <= atol + rtol * np.abs(b),
    np.clip: _clip,
    np.round: lambda x, decimals=0: np.rint(x * 10.0**decimals) / 10.0**decimals,
    np.polyval: lambda terms, x: functools.reduce(lambda total, term: total * x + term, terms),
    np.sum: _reduction(np.add),
    np.prod: _reduction(np.multiply),
    **dict.fromkeys((np.max, np.amax), _reduction(np.maximum)),
    **dict.fromkeys((np.min, np.amin), _reduction(np.minimum)),
    np.all: _reduction(np.logical_and),
    np.any: _reduction(np.logical_or),
    **RANKINGS,
    np.mean: _mean,
    np.var: _variance,
    np.std: lambda *args, **kwargs: _variance(*args, **kwargs) ** 0.5,
    np.cumsum: functools.partial(structure.accumulate, np.add),
    np.cumprod: functools.partial(structure.accumulate, np.multiply),
    np.diff: lambda x: x[..., 1:] - x[..., :-1],
    np.dot: lambda a, b: structure.matmul(a, b) if shape_of(a) and shape_of(b) else np.multiply(a, b),
    np.outer: lambda a, b: np.ravel(a)[:, None] * np.ravel(b),
    np.trace: lambda x: np.sum(np.diagonal(x)),
    np.diag: _diagonal,
    np.linalg.norm: lambda x, axis=None: np.sum(x**2, axis=axis) ** 0.5,
    np.linalg.inv: functools.partial(structure.matrix_function, np.linalg.inv),
    np.linalg.cholesky: functools.partial(structure.matrix_function, np.linalg.cholesky),
    np.linalg.det: functools.partial(structure.matrix_function, np.linalg.det, scalar=True),
    np.linalg.solve: lambda a, b: np.linalg.inv(a) @ b,
    np.linalg.slogdet: lambda a: (
        np.sign(np.linalg.det(a)),
        structure.matrix_function(_log_abs_determinant, a, scalar=True),
    ),
}


def _numpy_function(function: Any, args: Any, kwargs: Any) -> Value:
    if isinstance(function, tuple) and function[1] == "reduce":
        return _reduction(function[0])(args[0], kwargs.get("axis", 0), kwargs.get("keepdims", False))
    if function not in _FUNCTIONS:
        raise untraceable(function)
    return _FUNCTIONS[function](*args, **kwargs)


Expr.numpy_function = staticmethod(_numpy_function)
