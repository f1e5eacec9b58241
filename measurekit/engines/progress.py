"""A progress bar for long work, where someone is watching."""

import functools
import sys
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, ParamSpec, Self, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

PATIENCE = 2.0
"""Seconds before a bar appears."""


def is_watched() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


class Progress:
    """A context that closes its bar however it is left. Short work never imports tqdm."""

    def __init__(self, unit: str, total: int | None) -> None:
        self._unit, self._total = unit, total
        self._due = time.monotonic() + PATIENCE
        self._bar: Any = None
        self._done = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def tick(self, count: int = 1) -> None:
        """For work of unknown length."""
        self._done += count
        self.reach(self._done)

    def reach(self, done: float) -> None:
        if time.monotonic() >= self._due and is_watched():
            self._due = float("inf")
            try:
                from tqdm.auto import tqdm
            except ImportError:
                return
            self._bar = tqdm(total=self._total, desc=self._unit, leave=False)
        if self._bar is not None:
            self._bar.update(int(min(done, self._total or done)) - self._bar.n)


_QUADRATURE: ContextVar[Progress | None] = ContextVar("quadrature", default=None)


def quadrature(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Work whose bar counts the points `evaluated`. Quadratures inside it share that bar."""

    @functools.wraps(function)
    def watched(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if _QUADRATURE.get() is not None:
            return function(*args, **kwargs)
        with Progress("quadrature points", None) as progress:
            token = _QUADRATURE.set(progress)
            try:
                return function(*args, **kwargs)
            finally:
                _QUADRATURE.reset(token)

    return watched


def evaluated(count: int) -> None:
    if (progress := _QUADRATURE.get()) is not None:
        progress.tick(count)
