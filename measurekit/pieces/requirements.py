"""Conditions on arguments. Those on traced arguments wait until the prior is known."""

import sys
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np

from measurekit._threads import setting
from measurekit.errors import InvalidParameterError, MeasureError, UnsupportedError
from measurekit.expr import Value, is_traced, show


class Requirement(NamedTuple):
    """`condition` must hold. `message` has a `{}` for the offending entry of `value`."""

    condition: Value
    value: Value
    message: str
    error: type[MeasureError] = InvalidParameterError
    at_edge: Value = None
    """The condition with the edges of the domain let in, where they differ."""

    def failure(self, condition: Value, value: Value, context: str = "") -> MeasureError:
        """The error, given what `condition` and `value` came to."""
        shape = np.shape(condition)
        if shape and np.shape(value)[: len(shape)] == shape:
            value = np.asarray(value)[np.logical_not(condition)][0]
        return self.error(self.message.replace("{}", show(np.asarray(value))) + context)


_pending: ContextVar[list[Requirement] | None] = ContextVar("pending", default=None)


def require(
    condition: Value,
    value: Value,
    message: str,
    error: type[MeasureError] = InvalidParameterError,
    at_edge: Value = None,
) -> None:
    if condition is True or condition is np.True_:
        return
    requirement = Requirement(condition, value, message, error, at_edge)
    if not is_traced(condition):
        if not np.asarray(condition).all():
            raise requirement.failure(condition, value)
    elif (pending := _pending.get()) is not None:
        pending.append(requirement)


def require_in_range(*values: Value) -> None:
    """Refuse the results of a shift or a scale that have overflowed."""
    if not is_traced(*values) and not all(np.all(np.isfinite(value)) for value in values):
        raise UnsupportedError("This moves the measure beyond the range of floats. Work in other units.")


def require_span(lo: Value, hi: Value) -> None:
    """Refuse ends whose distance overflows, since the formulas divide by it."""
    if not is_traced(lo, hi):
        message = "The distance from {} to the upper end is past the largest float. Work in other units."
        require(hi / 2 - lo / 2 <= sys.float_info.max / 2, lo, message, UnsupportedError)


def collecting() -> setting[list[Requirement]]:
    """Gather the requirements that traced arguments leave open."""
    return setting(_pending, [])
