"""Tell a caller whether anything that it asked for was simulated."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

_records: ContextVar[tuple[list[bool], ...]] = ContextVar("simulations", default=())


@contextlib.contextmanager
def recording() -> Iterator[list[bool]]:
    """The list stays empty unless a simulated answer is given meanwhile."""
    entries: list[bool] = []
    token = _records.set((*_records.get(), entries))
    try:
        yield entries
    finally:
        _records.reset(token)


def note() -> None:
    for entries in _records.get():
        entries.append(True)
