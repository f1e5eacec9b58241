"""What keeps `import measurekit` quick."""

import contextlib
import gc
import importlib
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any


@contextlib.contextmanager
def without_collection() -> Iterator[None]:
    """Importing makes many objects and no garbage, so the collector's passes over them are wasted."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def on_demand(
    namespace: dict[str, Any], exports: dict[str, list[str]]
) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """A package's `__getattr__`, `__dir__` and `__all__`, given the names that each late module exports."""
    package = namespace["__name__"]
    homes = {name: module for module, names in exports.items() for name in names}

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        namespace[name] = getattr(importlib.import_module(f"{package}.{homes[name]}"), name)
        return namespace[name]

    loaded = [name for name, value in namespace.items() if name[0] != "_" and type(value) is not ModuleType]
    return load, lambda: sorted({*namespace, *homes}), sorted([*loaded, *homes])
