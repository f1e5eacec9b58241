"""Optional dependencies."""

import importlib
from typing import Any


def optional(module: str, extra: str) -> Any:
    """The module, or an `ImportError` with the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f'This needs {package}: run `pip install ".[{extra}]"` in a clone of measurekit.',
            name=error.name,
        ) from error
