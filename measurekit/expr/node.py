"""The immutable expression graph, and the tracer that users' functions see.

Nodes are interned, so `a is b` means "the same expression" and nodes serve as dictionary keys.
`a == b` builds a comparison, so never look for a node in a list with `in`.
An operation on constants alone is carried out at once: a `Value` is a node only if it has variables.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from measurekit._threads import ForkSafe
from measurekit.errors import UnsupportedError, UntraceableError

Value: TypeAlias = Any
"""A number, an array or an `Expr`."""

Shape: TypeAlias = tuple[int, ...]

SympyForm: TypeAlias = str | Callable[..., Any]
"""A name in `symbolic.vocabulary`, which has SymPy's too; or a function of that module and the arguments."""

_LARGEST_INTERNED_ARRAY = 4096
MOST_DEPTH = 200_000
MOST_NODES = 1_000_000

FOREIGN_LEAVES: list[Callable[[Any], Any]] = []
"""Filled by `symbols`: each gives the leaf for an object that is no number, or None."""


@dataclass(frozen=True, eq=False)
class Primitive:
    """One operation and all that is known about it.

    An elementwise `function` takes the arguments' values. A structural one (`elementwise` false) takes
    the node first, and values that carry a trailing axis of evaluation points.
    """

    name: str
    function: Callable[..., Any]
    partials: Callable[..., tuple[Value, ...]] | None = None
    """`(result, *arguments)` to the derivative in each argument."""
    textbook: Callable[..., Value] | None = None
    """The same function spelt in simpler primitives, where `function` is a stable form of it."""
    domain: tuple[float, float] = (-math.inf, math.inf)
    direction: int = 0
    """1 or -1 for a function of one argument that rises or falls strictly on its `domain`."""
    inverse: Callable[[Value], Value] | None = None
    span: Callable[..., Any] | None = None
    """The arguments' `Span`s to the result's. A `direction` implies it."""
    edges: Callable[..., tuple[Value, ...]] | None = None
    """The arguments to values that vanish at its poles and where it stops being defined, `domain` aside."""
    preimages: Callable[[Any], tuple[Any, ...]] | None = None
    """For a many-to-one function of one argument, the arguments (in one `period`) that give a result."""
    period: float = 0.0
    boolean: bool = False
    elementwise: bool = True
    sympy: SympyForm | None = None
    """One that has a `textbook` needs none."""

    def __call__(self, *args: Value) -> Value:
        for arg in args:
            if isinstance(arg, Expr):
                return Expr.apply(self, *args)
        return self.function(*args)

    @property
    def is_routine(self) -> bool:
        """Whether it was made for one use, as by `implicit`."""
        return PRIMITIVES.get(self.name) is not self

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.is_routine:
            return _named_primitive, (self.name,)
        return Primitive, (self.name, self.function)


PRIMITIVES: dict[str, Primitive] = {}


def register(primitive: Primitive) -> Primitive:
    if PRIMITIVES.setdefault(primitive.name, primitive) is not primitive:
        raise ValueError(
            f"A primitive called {primitive.name} exists already, and pickles find them by name."
        )
    return primitive


def _named_primitive(name: str) -> Primitive:
    return PRIMITIVES[name]


CONSTANT = register(Primitive("constant", float))
VARIABLE = register(Primitive("variable", float))


class ShapeError(UntraceableError, IndexError):
    """A traced value has the wrong shape. `length` is one that might fit, where the operation tells."""

    def __init__(self, message: str, value: Value = None, length: int = 0) -> None:
        super().__init__(message)
        self.variables = variables_of(value)
        self.length = length


def _too_long(limit: str) -> UnsupportedError:
    return UnsupportedError(
        f"A traced expression is limited to {limit}. Write the loop with arrays, as in np.sum, np.cumsum "
        "or a matrix product, where a whole array is one operation."
    )


def _operator(ufunc: np.ufunc, reflected: bool = False) -> Callable[..., Any]:
    def method(self: Expr, other: Any) -> Any:
        # Measures opt out of ufuncs, so that `weight * measure` reaches their own operator.
        if getattr(other, "__array_ufunc__", True) is None:
            return NotImplemented
        return Expr.ufunc(ufunc, other, self) if reflected else Expr.ufunc(ufunc, self, other)

    return method


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: function(self, *args, **kwargs)


_serials = itertools.count()
_SERIAL = operator.attrgetter("serial")
_interned: weakref.WeakValueDictionary[Any, Expr] = weakref.WeakValueDictionary()
_INTERNING = ForkSafe()


class Expr:
    """A node of the graph: `op` applied to `args`, with the static data `attr`."""

    __slots__ = ("op", "args", "shape", "attr", "variables", "serial", "depth", "__weakref__")
    __pandas_priority__ = 5000

    # Filled by `dispatch`, which knows the primitives.
    apply: Callable[..., Value]
    ufunc: Callable[..., Value]
    numpy_function: Callable[..., Value]
    index: Callable[..., Value]

    def __init__(self, op: Primitive, args: tuple[Expr, ...], shape: Shape, attr: Any = None) -> None:
        self.op, self.args, self.shape, self.attr = op, args, shape, attr
        self.serial = next(_serials)
        variables: frozenset[Variable] = frozenset()
        depth = 0
        for arg in args:
            if arg.depth >= depth:
                depth = arg.depth + 1
            if not arg.variables <= variables:
                variables = variables | arg.variables if variables else arg.variables
        self.variables: frozenset[Variable] = variables
        self.depth: int = depth
        if depth > MOST_DEPTH:
            raise _too_long(f"{MOST_DEPTH:,} operations in a row")

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> Value:
        return Expr.numpy_function(np.transpose, (self,), {})

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Value:
        if method != "__call__":
            return Expr.numpy_function((ufunc, method), args, kwargs)
        if kwargs:
            raise UntraceableError(
                f"np.{ufunc.__name__} with {', '.join(kwargs)}= cannot be traced. "
                "Write x = x + y in place of x += y, and np.where in place of where=."
            )
        return Expr.ufunc(ufunc, *args)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Value:
        return Expr.numpy_function(function, args, kwargs)

    def __getitem__(self, key: Any) -> Value:
        return Expr.index(self, key)

    def __len__(self) -> int:
        if not self.shape:
            raise ShapeError(f"{self} is a single number, but is used as a vector.", self)
        return self.shape[0]

    def __iter__(self) -> Iterator[Value]:
        return iter([self[i] for i in range(len(self))])

    def __bool__(self) -> bool:
        raise UntraceableError(
            f"The truth of {self} is not known while a function is traced. Write np.where(test, a, b) in "
            "place of `if`, np.maximum and np.minimum in place of max and min, and (a < x) & (x < b) "
            "in place of `and`, `or` and chained comparisons."
        )

    def __float__(self) -> float:
        raise UntraceableError(
            f"{self} has no single value while a function is traced. Write np.exp, np.log, np.floor or "
            "scipy.special in place of math, float and int, and np.stack([...]) to build a vector."
        )

    def _sympy_(self) -> None:
        """Declining leaves `symbol * traced` to our own operator."""
        raise sys.modules["sympy"].SympifyError("a traced value")

    def __setitem__(self, key: Any, value: Any) -> None:
        raise UntraceableError("A traced array cannot be assigned to. Build it with np.stack or np.where.")

    __int__ = __index__ = __float__
    __hash__ = object.__hash__

    __add__, __radd__ = _operator(np.add), _operator(np.add, True)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, True)
    __mul__, __rmul__ = _operator(np.multiply), _operator(np.multiply, True)
    __truediv__, __rtruediv__ = _operator(np.divide), _operator(np.divide, True)
    __floordiv__, __rfloordiv__ = _operator(np.floor_divide), _operator(np.floor_divide, True)
    __mod__, __rmod__ = _operator(np.remainder), _operator(np.remainder, True)
    __pow__, __rpow__ = _operator(np.power), _operator(np.power, True)
    __matmul__, __rmatmul__ = _operator(np.matmul), _operator(np.matmul, True)
    __and__, __rand__ = _operator(np.logical_and), _operator(np.logical_and, True)
    __or__, __ror__ = _operator(np.logical_or), _operator(np.logical_or, True)
    __xor__, __rxor__ = _operator(np.logical_xor), _operator(np.logical_xor, True)
    __lt__, __le__ = _operator(np.less), _operator(np.less_equal)
    __gt__, __ge__ = _operator(np.greater), _operator(np.greater_equal)
    __eq__, __ne__ = _operator(np.equal), _operator(np.not_equal)
    __neg__, __pos__ = _method(np.negative), _method(np.positive)
    __abs__, __invert__ = _method(np.abs), _method(np.logical_not)
    __round__ = round = _method(np.round)
    sum, prod, mean, cumsum = _method(np.sum), _method(np.prod), _method(np.mean), _method(np.cumsum)
    max, min, any, all = _method(np.max), _method(np.min), _method(np.any), _method(np.all)
    clip, dot, ravel, var, std = (_method(f) for f in (np.clip, np.dot, np.ravel, np.var, np.std))
    # NumPy calls these on the members of np.array([a, b]).
    exp, log, sqrt = _method(np.exp), _method(np.log), _method(np.sqrt)

    def reshape(self, *shape: Any) -> Value:
        return Expr.numpy_function(np.reshape, (self, shape[0] if len(shape) == 1 else shape), {})

    def astype(self, dtype: Any) -> Value:
        kind = np.dtype(dtype).kind
        return self != 0 if kind == "b" else np.trunc(self) if kind in "iu" else self * 1.0

    def __repr__(self) -> str:
        from measurekit.expr.printing import show

        return show(self)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.op is CONSTANT:
            return lift, (self.attr,)
        # A flat list, since pickle would recurse once for each step of a long chain.
        nodes = topological([self])
        place = {each: i for i, each in enumerate(nodes)}
        steps = [(n.op, [place[a] for a in n.args], n.shape, n.attr) if n.args else n for n in nodes]
        return _unpickle, (steps,)


class Variable(Expr):
    """An unknown that lies between `lo` and `hi`. Two variables are distinct whatever their names."""

    __slots__ = ("name", "lo", "hi", "integer")

    def __init__(
        self, name: str, shape: Shape = (), lo: float = -math.inf, hi: float = math.inf, integer: bool = False
    ) -> None:
        super().__init__(VARIABLE, (), shape)
        self.name, self.lo, self.hi, self.integer = name, lo, hi, integer
        self.variables = frozenset([self])

    def __reduce__(self) -> tuple[Any, ...]:
        return Variable, (self.name, self.shape, self.lo, self.hi, self.integer)


def _unpickle(steps: list[Any]) -> Expr:
    nodes: list[Expr] = []
    for step in steps:
        if isinstance(step, tuple):
            op, places, shape, attr = step
            step = node(op, tuple(nodes[i] for i in places), shape, attr)
        nodes.append(step)
    return nodes[-1]


def node(op: Primitive, args: tuple[Expr, ...], shape: Shape, attr: Any = None) -> Expr:
    """The one node with these parts."""
    label = attr
    if isinstance(attr, np.ndarray):
        if attr.size > _LARGEST_INTERNED_ARRAY:
            return Expr(op, args, shape, attr)
        label = attr.dtype.char, attr.tobytes()
    key = op, shape, label, *map(_SERIAL, args)
    found = _interned.get(key)
    if found is None:
        with _INTERNING.lock:
            found = _interned.setdefault(key, Expr(op, args, shape, attr))
    return found


@functools.lru_cache(maxsize=512)
def _number(value: float) -> Expr:
    return node(CONSTANT, (), (), np.float64(value) + 0.0)


def _foreign(value: Any) -> list[Expr]:
    return [found for read in FOREIGN_LEAVES if (found := read(value)) is not None]


_frozen: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()


def frozen(array: np.ndarray) -> np.ndarray:
    """An array that nothing else refers to, made read-only so that nodes can share it if it is large."""
    array.flags.writeable = False
    if array.size > _LARGEST_INTERNED_ARRAY and array.base is None:
        _frozen[id(array)] = array
    return array


def frozen_as(array: np.ndarray, dtype: type) -> np.ndarray:
    """A frozen copy, or the array itself where it is a run of a frozen one."""
    is_shared = id(array if array.base is None else array.base) in _frozen and array.flags.c_contiguous
    return array if is_shared and array.dtype == dtype else frozen(np.array(array, dtype=dtype))


def lift(value: Value) -> Expr:
    """`value` as a node. An array is copied unless it is frozen, so later changes to it have no effect."""
    if isinstance(value, Expr):
        return value
    if type(value) in (float, int, np.float64):
        return _number(value)
    array = np.asarray(value)
    if array.dtype == object and any(isinstance(entry, Expr) or _foreign(entry) for entry in array.flat):
        if not array.ndim and not isinstance(value := array.item(), Expr):
            return _foreign(value)[0]
        return Expr.numpy_function(np.stack, ([lift(entry) for entry in array.flat],), {}).reshape(
            array.shape
        )
    if array.dtype.kind not in "biufO":
        raise UntraceableError(
            f"{value!r} is not a number, so it cannot enter a traced expression. "
            "Only a parameter with a short finite prior may be a label."
        )
    if array.dtype != bool and not array.ndim:
        return lift(float(array))
    array = frozen_as(array, bool if array.dtype == bool else float)
    return node(CONSTANT, (), array.shape, array)


def lower(value: Value) -> Value:
    """A constant node as its number or array; anything else as it is."""
    return value.attr[()] if isinstance(value, Expr) and value.op is CONSTANT else value


def is_traced(*values: Any) -> bool:
    for value in values:  # noqa: SIM110  (a generator would triple the cost of this commonest of calls)
        if isinstance(value, Expr):
            return True
    return False


def shape_of(value: Value) -> Shape:
    return np.shape(value) if isinstance(value, (list, tuple)) else getattr(value, "shape", ())


def variables_of(*values: Any) -> frozenset[Variable]:
    found: frozenset[Variable] = frozenset()
    if len(values) > 2:
        return found.union(*[value.variables for value in values if isinstance(value, Expr)])
    for value in values:
        if isinstance(value, Expr):
            found = found | value.variables if found else value.variables
    return found


def topological(roots: Iterable[Expr], enter: Callable[[Expr], bool] | None = None) -> list[Expr]:
    """The nodes under `roots`, arguments first. Only nodes that pass `enter` have their arguments listed."""
    seen = set(roots)
    pending = list(seen)
    while pending:
        current = pending.pop()
        if enter is None or enter(current):
            for arg in current.args:
                if arg not in seen:
                    seen.add(arg)
                    pending.append(arg)
    if len(seen) > MOST_NODES:
        raise _too_long(f"{MOST_NODES:,} operations")
    return sorted(seen, key=_SERIAL)
