"""A progress bar for long work, where someone is watching."""

import sys
import time
from typing import Any, Self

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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def tick(self) -> None:
        """For work of unknown length."""
        self.reach(self._bar.n + 1 if self._bar is not None else 0)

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
