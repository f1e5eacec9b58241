"""Warn of a simulated answer from a measure whose `method` does not say so."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

from measurekit.engines.simulation.record import recording

Query = TypeVar("Query", bound=Callable[..., Any])


class MonteCarloWarning(UserWarning):
    """An answer was simulated, although the measure that gave it is exact."""


def label(measure: Any) -> None:
    if measure.method != "monte carlo":
        warnings.warn(
            f"This answer is simulated, although the measure's method is {measure.method!r}: it ties more "
            "than three continuous variables together. mcse(f) gives its standard error.",
            MonteCarloWarning,
            stacklevel=5,
        )


def labelled(query: Query) -> Query:
    @functools.wraps(query)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with recording() as simulated:
            result = query(*args, **kwargs)
        if simulated:
            label(args[0] if args else kwargs["m"])
        return result

    return cast(Query, wrapper)
