"""What keeps `import measurekit` quick: each name is loaded at its first use."""

import contextlib
import contextvars
import functools
import gc
import importlib
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

_FAMILIES = "families.continuous", "families.discrete", "families.multivariate", "families"
_CORE = "families.images", "joint.joint", "measures.sums"

_is_loading = contextvars.ContextVar("is_loading", default=False)


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"{__package__}.{name}")


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """Importing makes many objects and no garbage, so the collector's passes over them are wasted."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if not gc.get_freeze_count():
                # This moves them to the oldest generation, with no pass.
                gc.freeze()
                gc.unfreeze()
            gc.enable()


def modules_of(package: str) -> list[ModuleType]:
    """Families and engines are found in their files, so that a new one needs no listing."""
    from pkgutil import iter_modules

    return [_module(file.name) for file in iter_modules(_module(package).__path__, f"{package}.")]


def _families() -> Iterator[tuple[str, str]]:
    """Each one's name and module."""
    for module in (each for package in _FAMILIES for each in modules_of(package)):
        for name, value in vars(module).items():
            is_own = isinstance(value, type) and value.__module__ == module.__name__
            if is_own and hasattr(value, "domains") and hasattr(value, "log_density"):
                yield name, module.__name__.removeprefix(f"{__package__}.")


@functools.cache
def _load_once() -> dict[str, str]:
    token = _is_loading.set(True)
    try:
        with _without_collection():
            for name in _CORE:
                _module(name)
            return dict(_families())
    finally:
        _is_loading.reset(token)


def load_core() -> None:
    """Load the modules that fill the lower layers' tables of named laws, always in one order.

    Their packages call this too, since a pickle imports them directly.
    """
    if not _is_loading.get():
        _load_once()


def on_demand(
    namespace: dict[str, Any], exports: dict[str, list[str]]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The package's `__getattr__` and `__dir__`, given the names that each module but a family's exports."""
    loaded = [name for name, value in namespace.items() if name[0] != "_" and type(value) is not ModuleType]

    @functools.cache
    def homes() -> dict[str, str]:
        return _load_once() | {name: module for module, names in exports.items() for name in names}

    def load(name: str) -> Any:
        if name == "__all__":
            return sorted([*loaded, *homes()])
        if name[:1] == "_" or name not in homes():
            raise AttributeError(f"module {__package__!r} has no attribute {name!r}")
        namespace[name] = getattr(_module(homes()[name]), name)
        return namespace[name]

    return load, lambda: sorted({*namespace, *homes()})
