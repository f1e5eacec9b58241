"""Labels that a traced function chooses among, which stand in its expression as their places in a list."""

from contextvars import ContextVar
from typing import Any

from measurekit._threads import setting
from measurekit.errors import UntraceableError
from measurekit.expr import primitives as p
from measurekit.expr.node import Expr, Value

_labels: ContextVar[list[str] | None] = ContextVar("labels", default=None)


class Chosen:
    """The label at `place`. It can only be chosen again, or returned."""

    def __init__(self, place: Value) -> None:
        self.place = place

    def _refuse(self, *args: Any, **kwargs: Any) -> Any:
        raise UntraceableError("A label from np.where can only be returned. Compute with its condition.")

    __eq__ = __ne__ = __bool__ = __array__ = __add__ = __radd__ = __str__ = __hash__ = _refuse


def choosing_labels() -> setting[list[str]]:
    """Within it `np.where` may choose labels, which it lists."""
    return setting(_labels, [])


def where(test: Value, *sides: Any) -> Any:
    labels = _labels.get()
    if labels is None or not all(isinstance(each, str | Chosen) for each in sides):
        return Expr.apply(p.WHERE, test, *sides)
    labels += [each for each in dict.fromkeys(s for s in sides if isinstance(s, str)) if each not in labels]
    places = [each.place if isinstance(each, Chosen) else float(labels.index(each)) for each in sides]
    return Chosen(Expr.apply(p.WHERE, test, *places))
