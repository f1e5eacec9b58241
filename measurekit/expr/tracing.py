"""Calling users' functions on tracers, and reading what users pass as numbers."""

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from measurekit._threads import setting
from measurekit.errors import MeasureError, UnsupportedError, UntraceableError
from measurekit.expr.node import Expr, Value, lift
from measurekit.expr.symbols import SymbolsFound, has_symbols, is_sympy


def argument_names(function: Callable[..., Any]) -> tuple[list[str], list[str]]:
    """The names of the arguments that `function` needs, and of those that have defaults."""
    if inspect.isfunction(function) and not function.__dict__ and not function.__code__.co_kwonlyargcount:
        # A bare function's code tells, at a fraction of the cost of a signature.
        names = list(function.__code__.co_varnames[: function.__code__.co_argcount])
        count = len(names) - len(function.__defaults__ or ())
        return names[:count], names[count:]
    if isinstance(function, np.ufunc) and function.nin == 1:
        return ["x"], []
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return ["x"], []
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    needed = [each.name for each in named if each.default is each.empty]
    return needed, [each.name for each in named if each.default is not each.empty]


def _takes(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return True
    try:
        signature.bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def call_traced(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a user's function, and explain the failures that tracers cause."""
    try:
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)
    except MeasureError:
        raise
    except (KeyError, IndexError, TypeError, ValueError) as error:
        if isinstance(error, TypeError) and not _takes(function, args, kwargs):
            given = ", ".join(kwargs) or "one argument, the point"
            raise TypeError(f"The function must take {given}, as in lambda x: x**2. {error}") from None
        cause = error.__cause__ or error.__context__
        if isinstance(cause, UntraceableError):
            raise cause from None
        if not any(isinstance(value, Expr) for value in (*args, *kwargs.values())):
            raise
        if type(error).__name__ == "SympifyError":
            raise UntraceableError(
                "SymPy's functions cannot take a traced value. Write np.exp(t * x) in place of "
                "sympy.exp(t * x), and x == t in place of t == x."
            ) from error
        text = str(error)
        if (
            isinstance(error, KeyError)
            and error.args
            and isinstance(error.args[0], Expr)
            or "valid indices" in text
        ):
            raise UntraceableError(
                "A traced value cannot be a key or an index. Write np.where or np.choose(k, [...]), or give "
                "the parameter a short finite prior, which is passed by value."
            ) from error
        if any(
            clue in text
            for clue in ("'Expr'", "'Variable'", "not supported for the input types", "of type Expr")
        ):
            raise UntraceableError(
                f"The function cannot be traced ({text}). Write it with NumPy's and scipy.special's "
                "elementwise functions, np.where and np.stack."
            ) from error
        raise


_read: ContextVar[list[Expr] | None] = ContextVar("read", default=None)


def noting_arguments() -> setting[list[Expr]]:
    """Gather the traced values that are read as arguments or results, as the user spelt them."""
    return setting(_read, [])


def refuse_symbols(value: Any) -> None:
    if any(is_sympy(entry) or has_symbols(entry) for entry in getattr(value, "flat", [value])):
        raise SymbolsFound


def with_symbols(value: Any, name: str) -> Value:
    """`as_value`, with SymPy expressions as leaves."""
    try:
        return as_value(value, name)
    except SymbolsFound:
        return lift(value)


def _not_numbers(value: Any, name: str) -> TypeError:
    return TypeError(f"{name} must be a number or an array of numbers, not {value!r:.80}.")


def is_missing(entry: Any) -> bool:
    return (
        entry is None
        or type(entry).__name__ in ("NAType", "NaTType")
        or isinstance(entry, float)
        and entry != entry
    )


def as_value(value: Any, name: str, copy: bool = True) -> Value:
    """An argument as a float, a read-only float array (our own if `copy`), or an expression."""
    if type(value) is float:
        return value
    if isinstance(value, Expr):
        if has_symbols(value):
            raise SymbolsFound
        if (read := _read.get()) is not None:
            read.append(value)
        return value
    if type(value) is int and value.bit_length() < 1000:
        return float(value)
    if type(value) is np.ndarray and value.dtype == float and value.ndim:
        array = (value.copy("K") if copy else value).view()
        array.setflags(write=False)
        return array
    try:
        is_masked = isinstance(value, np.ndarray) and np.ma.is_masked(value)
        array = np.asarray(value.astype(float).filled(np.nan) if is_masked else value)
    except UntraceableError:
        raise
    except ValueError:
        raise _not_numbers(value, name) from None
    if array.dtype == object:
        refuse_symbols(array)
        if any(isinstance(entry, Expr) for entry in array.flat):
            return lift(array)
        if hasattr(value, "to_numpy"):  # a column or a frame, whose nulls are its NaN
            array = np.where(np.vectorize(is_missing, otypes=[bool])(array), np.nan, array)
    textual = array.dtype == object and any(
        isinstance(entry, str | bytes) or entry is None for entry in array.flat
    )
    try:
        if textual or array.dtype.kind not in "biufO":
            raise TypeError
        array = np.array(array, dtype=float, copy=copy or None).view()
    except (TypeError, ValueError):
        raise _not_numbers(value, name) from None
    except OverflowError:
        raise UnsupportedError(f"{name} is past the largest float, 1.8e308. Change its units.") from None
    array.flags.writeable = False
    return array if array.ndim else float(array)
