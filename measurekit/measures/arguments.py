"""Reading the arguments of queries, and shaping their answers."""

import functools
import importlib
import math
import operator
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

from measurekit.analysis.branches import where_true
from measurekit.errors import MeasureError, UndefinedError, UnsupportedError
from measurekit.expr import Expr, Value, Variable, as_value, call_traced, is_traced, lower
from measurekit.expr import primitives as p
from measurekit.expr.symbols import SymbolsFound
from measurekit.maps.sides import preimage
from measurekit.maps.steps import Step
from measurekit.numerics.special.elementwise import any_true
from measurekit.pieces.piece import Shape, common_shape
from measurekit.pieces.requirements import require
from measurekit.pieces.user_function import UserFunction
from measurekit.sets import Cells, Points, Set, Window, set_of
from measurekit.sets.windowed import Windowed

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

MOST_NUMBERS = 10**12

_SET_OPERATIONS: dict[Any, Callable[..., Set]] = {
    p.AND: operator.and_,
    p.OR: operator.or_,
    p.NOT: operator.invert,
}

_SIDES = {
    p.LESS: Window(-np.inf, 0.0, True, False),
    p.LESS_EQUAL: Window(-np.inf, 0.0),
    p.EQUAL: Window(0.0, 0.0),
}


def quiet(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """An entry point. Infinities are ordinary values inside the library, so NumPy's warnings are off."""
    inner = np.errstate(all="ignore")(function)

    @functools.wraps(function)
    def entry(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return inner(*args, **kwargs)
        except SymbolsFound:
            if _is_inner(sys._getframe()):
                raise
        return in_symbols(function.__qualname__, *args, **kwargs)

    return entry


def _is_inner(entry: Any) -> bool:
    """Whether numeric code made this call, and so must itself be taken over, rather than a user's."""
    frame = entry.f_back
    while frame and frame.f_code not in (entry.f_code, call_traced.__code__, _IN_SYMBOLS):
        frame = frame.f_back
    return frame is not None and frame.f_code is entry.f_code


def in_symbols(entry: str, /, *args: Any, **kwargs: Any) -> Any:
    """Hand a call up to the `symbolic` package, which is loaded only now since it imports SymPy."""
    with np.errstate(all="ignore"):
        return importlib.import_module("measurekit.symbolic.dispatch").taken_over(entry, args, kwargs)


_IN_SYMBOLS = in_symbols.__code__


def answer(value: Value, shape: Shape = ()) -> Any:
    """A float, or a new array of at least `shape`."""
    if is_traced(value):
        return value
    if isinstance(value, float) and not shape:
        return float(value)
    value = np.asarray(value)
    if shape and value.shape != (full := np.broadcast_shapes(value.shape, shape)):
        return np.broadcast_to(value, full).copy()
    return value.copy() if value.ndim else value.item()


def computed(value: Value, missing: Value = False) -> Value:
    """Refuse a NaN that did not come from the caller: a formula has left the range of floats."""
    if is_traced(value, missing) or not np.count_nonzero(is_lost := value != value):
        return value
    if np.any(is_lost & np.logical_not(missing)):
        raise UnsupportedError(
            "The answer cannot be computed within the range of floats, since a parameter is too extreme. "
            "Change the units, or use the limiting law."
        )
    return value


def defined(value: Value, what: str, shape: Shape = ()) -> Any:
    """`answer`, where NaN stands for a quantity that does not exist."""
    if not is_traced(value) and any_true(np.isnan(value)):
        raise UndefinedError(
            f"{what} does not exist: its positive and negative parts are both infinite, "
            "or it is undefined where "
            "there is mass. Use the median or quantiles, or restrict the measure."
        )
    return answer(value, shape)


def broadcast(*shapes: Shape, what: str) -> Shape:
    try:
        return common_shape(shapes)
    except ValueError:
        raise TypeError(f"The shapes of {what} do not broadcast: {', '.join(map(str, shapes))}.") from None


def read_level(level: Any, name: str) -> Value:
    level = as_value(level, name, copy=False)
    if is_traced(level) or np.size(level) and not (np.min(level) >= 0 and np.max(level) <= 1):
        require(
            np.logical_not((level < 0) | (level > 1)), level, f"{name} must lie between 0 and 1, but is {{}}."
        )
    return level


def read_size(size: Any, name: str = "size") -> Shape:
    try:
        shape = (
            ()
            if size is None
            else tuple(map(operator.index, size if type(size) is not int and np.ndim(size) else [size]))
        )
    except (TypeError, ValueError) as error:
        if isinstance(error, MeasureError):
            raise
        raise TypeError(f"{name} must be a whole number or a tuple of them, not {size!r:.80}.") from None
    require(min(shape, default=0) >= 0, shape, f"{name} cannot be negative, but is {{}}.")
    if math.prod(max(length, 1) for length in shape) > MOST_NUMBERS:
        raise UnsupportedError(f"{name} is limited to {MOST_NUMBERS:.0e} entries. Work in smaller parts.")
    return shape


def read_rng(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise TypeError(
            f"rng must be a whole number, 0 or more, or a NumPy Generator; not {rng!r:.80}."
        ) from None


def picked_shape(shape: Shape, key: Any) -> Shape:
    """The shape that an index leaves."""
    try:
        return np.broadcast_to(0, shape)[key].shape
    except MeasureError:
        raise
    except (IndexError, TypeError, ValueError, OverflowError) as error:
        raise IndexError(f"The index {key!r:.80} does not fit the shape {shape}: {error}") from None


def read_set(region: Any) -> Set:
    if isinstance(region, Set):
        return region
    if isinstance(region, list | set | frozenset | range):
        return Points(region)
    raise TypeError(
        f"Expected a set, such as Interval(0, 1) or Points([0]), or a predicate, such as lambda x: x > 0; "
        f"not {region!r:.80}."
    )


def set_or_points(given: Any) -> Set:
    """A set, from itself, a list of points or a predicate of one real number."""
    if not callable(given):
        return given if isinstance(given, Set) else Points(given)
    predicate = UserFunction(given)
    x = Variable(predicate.argument)
    if (found := set_where(predicate(x), x)) is None:
        raise UnsupportedError(
            "The predicate could not be solved for a set of numbers. Give a set, such as Interval(0, 1), or "
            "restrict a measure, as in Counting(Integers).restrict(lambda n: n % 2 == 0)."
        )
    return found


def set_where(condition: Value, x: Variable) -> Set | None:
    """The set of the numbers `x` in its range at which a condition holds, if it can be found."""
    if not is_traced(condition) or not condition.op.boolean:
        return None
    if not condition.shape and condition.variables == {x}:
        try:
            cuts, at, between = where_true(condition, x, x.lo, x.hi)
        except UnsupportedError:
            return None
        return set_of(Cells(cuts, np.zeros(cuts.size), at, between))
    if condition.op in (p.AND, p.OR, p.NOT):
        parts = [part for arg in condition.args if (part := set_where(arg, x)) is not None]
        if len(parts) < len(condition.args):
            return None
        return _SET_OPERATIONS[condition.op](*parts)
    return _compared(condition, x)


def _compared(condition: Expr, x: Variable) -> Set | None:
    """The set of a comparison with batched or traced parts."""
    if condition.op not in _SIDES:
        return None
    left, right = map(lower, condition.args)
    try:
        return Windowed(preimage(Step.of(left - right, x), _SIDES[condition.op]))
    except UnsupportedError:
        return None
