"""What lets threads share measures."""

import functools
import os
import sys
import threading
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Generic, TypeVar


class ForkSafe:
    """A `lock` for the life of the process. A forked child gets a new one, since its holder is gone."""

    def __init__(self) -> None:
        self._renew()
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self._renew)

    def _renew(self) -> None:
        self.lock = threading.RLock()


if TYPE_CHECKING:
    cached_property = functools.cached_property
else:

    class cached_property(functools.cached_property):
        """With no lock. Where threads race, the first value to be stored is the one that all get.

        Python 3.11 holds one lock for all instances while it computes, so two properties that use each
        other on different objects can deadlock.
        """

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            if instance is None:
                return self
            known = instance.__dict__
            if self.attrname in known:
                return known[self.attrname]
            return known.setdefault(self.attrname, self.func(instance))


_Held = TypeVar("_Held")


class setting(Generic[_Held]):
    """Within it a context variable holds `value`, which `with ... as` gives. Threads do not share it."""

    def __init__(self, variable: ContextVar[Any], value: _Held) -> None:
        self._variable, self._value = variable, value

    def __enter__(self) -> _Held:
        self._token = self._variable.set(self._value)
        return self._value

    def __exit__(self, *error: object) -> None:
        self._variable.reset(self._token)
