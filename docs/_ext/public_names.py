"""The `public-names` directive: the reference for all that some of measurekit's packages export."""

import inspect
from collections.abc import Iterator
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective

import measurekit as mk

# Other packages of the library use these members, so they have no underscore. Users do not need them.
INTERNAL = {
    *("cells", "coordinates", "covers", "exact_values", "holds", "holds_shaped", "log_volume", "of"),
    *("parts", "pieces", "rows_for", "spread_pieces", "windows", "within"),
}
# The library builds these itself, so their constructors are not shown.
RESULTS = {
    "Derivation",
    "Dominated",
    "Fit",
    "JointPosterior",
    "Likelihood",
    "Measure",
    "Posterior",
    "Set",
    "Summary",
    "Undominated",
}
logger = logging.getLogger(__name__)


def _members(cls: type) -> list[str]:
    """Those that no public base class already shows. A family's formulas are described under `Family`."""
    if issubclass(cls, BaseException) or mk.Family in cls.__mro__[1:]:
        return []
    shown = {base for each in cls.__mro__[1:] if each.__name__ in mk.__all__ for base in each.__mro__}
    own = [each for each in cls.__mro__[:-1] if each not in shown]
    fields = {name for each in own for name in inspect.get_annotations(each)}
    methods = {name for each in own for name in vars(each) if hasattr(cls, name)}
    return sorted(name for name in (fields | methods) - INTERNAL if name[0] != "_")


def _entry(name: str) -> Iterator[str]:
    value = getattr(mk, name)
    if inspect.isclass(value):
        yield f".. autoclass:: measurekit.{name}{'()' * (name in RESULTS)}"
        if members := _members(value):
            yield f"   :members: {', '.join(members)}"
    elif callable(value):
        yield f".. autofunction:: measurekit.{name}"
    else:
        return
    if not value.__doc__:
        logger.warning("measurekit.%s has no docstring", name)
    yield ""


class PublicNames(SphinxDirective):
    required_arguments = 1
    final_argument_whitespace = True

    def run(self) -> list[nodes.Node]:
        packages = self.arguments[0].split()
        names = [name for name in mk.__all__ if getattr(mk, name).__module__.split(".")[1] in packages]
        lines = [line for name in names for line in _entry(name)]
        return self.parse_text_to_nodes("\n".join(["```{eval-rst}", *lines, "```"]))


def _without_unnamed(*event: Any) -> tuple[str, str] | None:
    """A family takes `*unnamed` only to refuse it with a helpful message."""
    *_, signature, returned = event
    return signature and (signature.replace("*unnamed", "*"), returned)


def _check_complete(app: Sphinx, env: BuildEnvironment) -> None:
    for name in mk.__all__:
        if f"measurekit.{name}" not in env.domains.python_domain.objects:
            logger.warning("measurekit.%s is in no section of the API reference", name)


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("public-names", PublicNames)
    app.connect("autodoc-process-signature", _without_unnamed)
    app.connect("env-check-consistency", _check_complete)
    return {"parallel_read_safe": True}
