"""SymPy expressions as leaves of the graph. Nothing here imports SymPy.

The numeric code never looks for symbols. Reading one as a number raises `SymbolsFound`, and the entry point
that was called hands the call to the `symbolic` package.
"""

import sys
import weakref
from typing import Any

from measurekit._threads import ForkSafe
from measurekit.errors import MeasureError
from measurekit.expr.node import FOREIGN_LEAVES, Expr, Variable

_leaves: weakref.WeakValueDictionary[Any, "Symbol"] = weakref.WeakValueDictionary()
_INTERNING = ForkSafe()


class SymbolsFound(MeasureError):  # noqa: N818
    def __init__(self, message: str = "This needs numbers. Substitute them for the symbols first.") -> None:
        super().__init__(message)


class Symbol(Variable):
    """A whole SymPy expression, which the graph does not look into."""

    __slots__ = ("expression",)

    def __init__(self, expression: Any) -> None:
        super().__init__("")
        self.expression = expression

    def __str__(self) -> str:
        return str(self.expression) if self.expression.is_Atom else f"({self.expression})"

    def __reduce__(self) -> tuple[Any, ...]:
        return leaf, (self.expression,)


def is_sympy(value: Any) -> bool:
    sympy = sys.modules.get("sympy")
    return isinstance(value, (getattr(sympy, "Expr", ()), getattr(sympy, "MatrixBase", ())))


def leaf(expression: Any) -> Symbol:
    found = _leaves.get(expression)
    if found is None:
        with _INTERNING.lock:
            found = _leaves.setdefault(expression, Symbol(expression))
    return found


def has_symbols(value: Any) -> bool:
    return bool(_leaves) and isinstance(value, Expr) and any(type(each) is Symbol for each in value.variables)


FOREIGN_LEAVES.append(lambda value: leaf(value) if is_sympy(value) else None)
