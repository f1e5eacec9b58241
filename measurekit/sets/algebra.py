"""The public sets, and `|`, `&`, `-` and `~` on them."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from measurekit._threads import cached_property
from measurekit.errors import InvalidParameterError, UnsupportedError
from measurekit.expr import Value, as_value, is_traced, shape_of, show
from measurekit.expr.symbols import SymbolsFound, has_symbols
from measurekit.expr.tracing import with_symbols
from measurekit.numerics.blocks import blockwise
from measurekit.sets.cells import Cells
from measurekit.sets.lattice import WHOLE_NUMBERS
from measurekit.sets.matching import matches
from measurekit.sets.point_lists import is_labels, label_array, label_places, numbers_among, read_points
from measurekit.sets.window import Window

_CLOSED = {"both": (True, True), "left": (True, False), "right": (False, True), "neither": (False, False)}
_RULES: dict[str, Any] = {"|": np.logical_or, "&": np.logical_and}


class Set:
    """A set of numbers, vectors or labels, or a batch of such sets."""

    __array_ufunc__ = None
    event_shape: tuple[int, ...] = ()
    batch_shape: tuple[int, ...] = ()

    has_symbols = False

    @property
    def cells(self) -> Cells | None:
        """The normal form, which a single set of numbers with known ends has."""
        return None

    def holds(self, x: Value, error: Value = 0.0) -> Value:
        """Membership of points that are already read, and known to within `error`."""
        raise NotImplementedError

    def windows(self) -> list[Window]:
        """Disjoint intervals, perhaps batched or traced, that make up the set."""
        raise UnsupportedError(f"{self!r} is not made of intervals, so it cannot be used with this measure.")

    @property
    def intervals(self) -> list[tuple[float, float]]:
        """The ends of the intervals that a single set of numbers is made of, in order, leaving out
        lone points.
        """
        if self.cells is None:
            raise UnsupportedError(
                f"Only a single set of numbers lists its intervals, and {self!r} is not one."
            )
        return self.cells.stretches()

    def parts(self) -> list[Set]:
        """The sets that it was written as a union of."""
        return [self]

    def within(self, whole: Set) -> Set | None:
        """The other part, if this set was written as an intersection with `whole`."""
        return None

    def contains(self, x: Any) -> Any:
        """Membership, element by element."""
        try:
            x = as_value(x, "x", copy=False)
        except TypeError:
            x = np.asarray(x, dtype=object)
        with np.errstate(all="ignore"):
            is_elementwise = type(x) is np.ndarray and x.dtype == float and self.cells is not None
            held = blockwise(self.holds, x) if is_elementwise else self.holds(x)
        return held if is_traced(held) else np.asarray(held)[()]

    def __contains__(self, x: Any) -> bool:
        return bool(np.all(self.contains(x)))

    def __or__(self, other: Set) -> Set:
        return _combine("|", self, other) if isinstance(other, Set) else NotImplemented

    def __and__(self, other: Set) -> Set:
        return _combine("&", self, other) if isinstance(other, Set) else NotImplemented

    def __sub__(self, other: Set) -> Set:
        return _combine("&", self, ~other) if isinstance(other, Set) else NotImplemented

    def __invert__(self) -> Set:
        return _Complement(self) if self.cells is None else set_of(~self.cells)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Set):
            return NotImplemented
        if self.cells is not None and other.cells is not None:
            with np.errstate(all="ignore"):
                return self.cells.combine(other.cells, np.logical_xor).is_empty
        return self is other or type(self) is type(other) and self._same(other)

    def _same(self, other: Any) -> bool:
        return False

    def __hash__(self) -> int:
        return hash(self.event_shape)


class _NumberSet(Set):
    def __init__(self, cells: Cells) -> None:
        self._cells = cells

    @property
    def cells(self) -> Cells:
        return self._cells

    def holds(self, x: Value, error: Value = 0.0) -> Value:
        x = numbers_among(x)
        if not is_traced(x):
            return self._cells.contains(x, error)
        cells = self._cells
        inside = functools.reduce(np.logical_or, [each.holds(x) for each in cells.windows()], np.False_)
        for lattice, exceptions in cells.lattices:
            where = Cells(cells.cuts, cells.errors, np.zeros_like(cells.at), exceptions)
            inside = inside ^ (set_of(where).holds(x) & lattice.nearest(x)[1])
        return inside

    def windows(self) -> list[Window]:
        return super().windows() if self._cells.lattices else self._cells.windows()

    def __repr__(self) -> str:
        with np.errstate(all="ignore"):
            return repr(self._cells)


def set_of(cells: Cells) -> Set:
    return _NumberSet(cells)


class Interval(Set):
    """The numbers from `lo` to `hi`.

    `closed` says which finite ends belong to it. Array ends make a batch.
    """

    def __init__(
        self, lo: Any, hi: Any, closed: Literal["both", "left", "right", "neither"] = "both"
    ) -> None:
        if not isinstance(closed, str) or closed not in _CLOSED:
            raise InvalidParameterError(
                f"closed must be one of {', '.join(map(repr, _CLOSED))}, not {closed!r}."
            )
        self.lo, self.hi, self.closed = with_symbols(lo, "lo"), with_symbols(hi, "hi"), closed
        self.has_symbols = has_symbols(self.lo) or has_symbols(self.hi)
        self._window = Window(self.lo, self.hi, *_CLOSED[closed])
        if type(self.lo) is type(self.hi) is float and self.lo <= self.hi:
            return
        self.batch_shape = np.broadcast_shapes(shape_of(self.lo), shape_of(self.hi))
        if not is_traced(self.lo, self.hi) and not np.all(self.lo <= self.hi):
            raise InvalidParameterError(
                f"{self!r} needs lo <= hi, and neither may be NaN. Swap or mend the ends."
            )

    @cached_property
    def cells(self) -> Cells | None:
        return Cells.of_window(self._window) if type(self.lo) is type(self.hi) is float else None

    def holds(self, x: Value, error: Value = 0.0) -> Value:
        if self.cells is not None:
            return set_of(self.cells).holds(x, error)
        return self._window.holds(x, error) & (is_traced(x) or np.isfinite(x))

    def windows(self) -> list[Window]:
        return [self._window]

    def _same(self, other: Interval) -> bool:
        ends = (self.lo, other.lo), (self.hi, other.hi)
        return self.closed == other.closed and all(
            a is b if is_traced(a, b) else np.all(a == b) for a, b in ends
        )

    def __repr__(self) -> str:
        closed = "" if self.closed == "both" else f", closed={self.closed!r}"
        return f"Interval({show(self.lo)}, {show(self.hi)}{closed})"


class Points(Set):
    """Finitely many numbers, vectors or labels."""

    def __init__(self, points: Iterable[Any], *, errors: Value = 0.0) -> None:
        try:
            self.points = read_points(points)
        except SymbolsFound:
            self.points, self.has_symbols = with_symbols(list(points), "points"), True
        self.errors = np.broadcast_to(errors, self.points.shape)
        self.event_shape = self.points.shape[1:]

    @cached_property
    def cells(self) -> Cells | None:
        if is_traced(self.points) or is_labels(self.points) or self.event_shape:
            return None
        return Cells.of_points(self.points, self.errors)

    def contains(self, x: Any) -> Any:
        return self.holds(x)[()] if is_labels(self.points) else super().contains(x)

    def holds(self, x: Value, error: Value = 0.0) -> Value:
        if is_labels(self.points):
            return label_places(x, self.points) >= 0
        if self.cells is not None:
            return set_of(self.cells).holds(x, error)
        axes = tuple(range(-len(self.event_shape), 0))
        if axes and shape_of(x)[axes[0] :] != self.event_shape:
            return np.False_
        hits = (
            matches(x, point, slack + error) for point, slack in zip(self.points, self.errors, strict=True)
        )
        return functools.reduce(
            np.logical_or, (np.all(hit, axis=axes) if axes else hit for hit in hits), np.False_
        )

    def windows(self) -> list[Window]:
        if self.cells is not None:
            return self.cells.windows()
        if is_labels(self.points) or self.event_shape:
            return super().windows()
        points = list(self.points)
        repeats = [
            functools.reduce(np.logical_or, [x == y for y in points[:i]], False) for i, x in enumerate(points)
        ]
        return [Window(x, x, np.logical_not(repeat)) for x, repeat in zip(points, repeats, strict=True)]

    def _same(self, other: Points) -> bool:
        if is_traced(self.points, other.points):
            return self.points is other.points
        return bool(
            np.all(self.holds(other.points, other.errors)) and np.all(other.holds(self.points, self.errors))
        )

    def __repr__(self) -> str:
        return f"Points({show(self.points)})"


class _Complement(Set):
    def __init__(self, inner: Set) -> None:
        self.has_symbols = inner.has_symbols
        self.inner, self.event_shape, self.batch_shape = inner, inner.event_shape, inner.batch_shape

    def holds(self, x: Value, error: Value = 0.0) -> Value:
        return np.logical_not(self.inner.holds(x, error))

    def windows(self) -> list[Window]:
        rest = [Window()]
        for window in self.inner.windows():
            rest = [kept & side for kept in rest for side in window.outside()]
        return rest

    def __invert__(self) -> Set:
        return self.inner

    def _same(self, other: _Complement) -> bool:
        return self.inner == other.inner

    def __repr__(self) -> str:
        return f"~{self.inner!r}"


class _Combination(Set):
    def __init__(self, symbol: str, left: Set, right: Set) -> None:
        self.symbol, self.left, self.right = symbol, left, right
        self.has_symbols = left.has_symbols or right.has_symbols
        self.event_shape = left.event_shape or right.event_shape
        self.batch_shape = np.broadcast_shapes(left.batch_shape, right.batch_shape)

    def holds(self, x: Value, error: Value = 0.0) -> Value:
        return _RULES[self.symbol](self.left.holds(x, error), self.right.holds(x, error))

    def windows(self) -> list[Window]:
        if self.symbol == "|":
            return self.left.windows() + _Combination("&", self.right, _Complement(self.left)).windows()
        return [a & b for a in self.left.windows() for b in self.right.windows()]

    def parts(self) -> list[Set]:
        return self.left.parts() + self.right.parts() if self.symbol == "|" else [self]

    def within(self, whole: Set) -> Set | None:
        for one, other in ((self.left, self.right), (self.right, self.left)):
            if self.symbol == "&" and one == whole:
                return other
        return None

    def _same(self, other: _Combination) -> bool:
        sides = (other.left, other.right), (other.right, other.left)
        return self.symbol == other.symbol and (self.left, self.right) in sides

    def __repr__(self) -> str:
        return f"({self.left!r} {self.symbol} {self.right!r})"


@np.errstate(all="ignore")
def _combine(symbol: str, left: Set, right: Set) -> Set:
    if left.cells is not None and right.cells is not None:
        return set_of(left.cells.combine(right.cells, _RULES[symbol]))
    for one, other in ((left, right), (right, left)):
        if one.cells is not None and one.cells.is_empty or one is other:
            return other if symbol == "|" else one
        if isinstance(one, Points) and one.cells is None and not is_traced(one.points):
            if symbol == "&":
                kept = np.broadcast_to(other.holds(one.points, one.errors), len(one.points))
                return Points(one.points[kept], errors=one.errors[kept]) if kept.any() else Empty
            if isinstance(other, Points) and other.event_shape == one.event_shape:
                new = ~one.holds(other.points, other.errors)
                parts = [one.points, other.points[new]]
                points = (
                    label_array([*parts[0], *parts[1]]) if is_labels(one.points) else np.concatenate(parts)
                )
                return Points(points, errors=np.concatenate([one.errors, other.errors[new]]))
    return left if left == right else _Combination(symbol, left, right)


def union(sets: Iterable[Set]) -> Set:
    """The union of many sets, pair by pair so that the cost stays near linear."""
    parts = list(sets) or [Empty]
    while len(parts) > 1:
        parts = [functools.reduce(Set.__or__, parts[i : i + 2]) for i in range(0, len(parts), 2)]
    return parts[0]


with np.errstate(all="ignore"):
    Empty: Set = Points([])
    Reals = set_of(Cells.of_window(Window()))
    Positive = set_of(Cells.of_window(Window(0.0, np.inf, False, False)))
    Integers = set_of(Cells.of_window(Window(), on=WHOLE_NUMBERS))
    Naturals = set_of(Cells.of_window(Window(0.0, np.inf), on=WHOLE_NUMBERS))
