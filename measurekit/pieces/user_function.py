"""A user's function of a point, while it is being traced into pieces."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from measurekit.analysis.probing import counterexample
from measurekit.errors import InvalidParameterError, UnsupportedError, UntraceableError
from measurekit.expr import (
    Program,
    Value,
    Variable,
    argument_names,
    as_value,
    call_traced,
    is_traced,
    log_of,
    shape_of,
    show,
    show_function,
    variables_of,
)
from measurekit.pieces.formula import Formula
from measurekit.pieces.requirements import require
from measurekit.sets.point_lists import is_labels

MOST_BY_VALUE = 4096
"""The most values of a finite variable that a function which cannot be traced is called on."""


def by_value(point: Any) -> Any:
    """A point as ordinary Python, so that it serves as a key or an index."""
    if isinstance(point, np.ndarray) and point.ndim:
        return point
    point = point.item() if isinstance(point, np.generic | np.ndarray) else point
    return int(point) if isinstance(point, float) and point.is_integer() and abs(point) < 2**53 else point


def _unchanged(value: Value) -> Value:
    return value


def log_of_density(density: Value) -> Value:
    """The log of a user's density, which must not be negative."""
    message = "A density cannot be negative or NaN, but this one reaches {}. Restrict the measure first."
    if not is_traced(density) or len(variables_of(density)) > 1:
        require(density >= 0, density, message)
    elif (point := counterexample(density >= 0)) is not None:
        ((variable, x),) = point.items()
        reached = np.min(Program([density], [variable]).first(x))
        raise InvalidParameterError(message.replace("{}", f"{show(reached)} at {show(x)}"))
    return log_of(density)


def log_of_indicator(holds: Value) -> Value:
    return np.where(holds, 0.0, -np.inf)


@dataclass(frozen=True)
class UserFunction:
    """`finish(function(x))`.

    Pieces keep only its trace, so they pickle and ignore later changes to its arrays.
    """

    function: Callable[..., Any]
    finish: Callable[[Value], Value] = _unchanged

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"Expected a function such as lambda x: x**2, not {self.function!r:.80}.")

    def then(self, finish: Callable[[Value], Value]) -> Self:
        return replace(self, finish=lambda value: finish(self.finish(value)))

    def __call__(self, *args: Any, **kwargs: Any) -> Value:
        return self.finish(as_value(call_traced(self.function, *args, **kwargs), "The function's result"))

    @property
    def argument(self) -> str:
        return (argument_names(self.function)[0] or ["x"])[0]

    def names_among(self, known: list[Any]) -> list[str]:
        """The names that the function takes, each of which must be known unless it has a default."""
        needed, optional = argument_names(self.function)
        if unknown := [name for name in needed if name not in known]:
            names = ", ".join(str(name) for name in known if isinstance(name, str)) or "none"
            raise TypeError(
                f"The function takes {', '.join(unknown)}, but the names known here are: {names}."
            )
        return needed + [name for name in optional if name in known]

    def on_atoms(self, points: Value, event_shape: tuple[int, ...]) -> Value:
        """The values at atoms, with the atoms along the last axis."""
        if not is_labels(points):
            x = Variable(self.argument, event_shape)
            try:
                body = UserFunction(self.function)(x)
            except UntraceableError:
                if is_traced(points) or np.ndim(points) > len(event_shape) + 1 or len(points) > MOST_BY_VALUE:
                    raise
            else:
                return self.finish(_evaluate(body, x, points))
        return np.stack(np.broadcast_arrays(*[self(by_value(point)) for point in points]), axis=-1)

    def text(self, event_shape: tuple[int, ...] = ()) -> str:
        x = Variable(self.argument, event_shape)
        try:
            return show_function([x], UserFunction(self.function)(x))
        except Exception:  # A function of labels may fail on a tracer in any way.
            return getattr(self.function, "__name__", "f")


def _evaluate(body: Value, x: Variable, points: Value) -> Value:
    count = shape_of(points)[-1 - x.ndim]
    if not is_traced(points) and variables_of(body) <= {x} and np.ndim(points) == x.ndim + 1:
        return np.moveaxis(Program([body], [x]).first(points), 0, -1) * 1.0
    if x.shape:
        raise UnsupportedError(
            "A function of a batch of vectors needs one member at a time. Index the batch."
        )
    formula, parameters = Formula.of(body, x)
    values = formula.log_density(points, *[np.expand_dims(each, -1) for each in parameters])
    return values + np.zeros(count)
