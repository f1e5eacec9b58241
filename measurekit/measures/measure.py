"""`Measure`, and the ways to build one from another."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from measurekit.charts import order
from measurekit.charts.charted import POINT, Charted
from measurekit.charts.projection import entries_at
from measurekit.charts.vectors import Product
from measurekit.errors import UndefinedError, UnsupportedError
from measurekit.expr import Value, as_value, is_traced, shape_of, show
from measurekit.expr.structure import places
from measurekit.measures.arguments import broadcast, picked_shape, quiet, read_size
from measurekit.measures.chart_maps import ChartMaps
from measurekit.measures.core import Event, MeasureCore
from measurekit.measures.origins import Origin, noted
from measurekit.measures.other_names import explains_other_names
from measurekit.numerics.special.elementwise import any_true
from measurekit.pieces.atoms import Atoms, consolidated
from measurekit.pieces.far_cuts import require_resolved
from measurekit.pieces.piece import Piece, Pieces, Shape, batch_shape_of
from measurekit.pieces.requirements import require
from measurekit.pieces.sharing import sharing_atoms
from measurekit.pieces.user_function import UserFunction, log_of_density
from measurekit.pieces.weight import ONE, Weight
from measurekit.sets import Set

LONGEST_TEXT = 4000
MOST_PIECES = 100_000
_FAINT_LOG = -1e5
_SIGNS = re.compile(r"[][(){}+*]")


@explains_other_names
class Measure(ChartMaps):
    """A measure, or a batch of independent measures. It is immutable.

    Build one from a base measure or a family, with `+`, `*` and the methods here.
    """

    __array_ufunc__ = None
    __pandas_priority__ = 5000
    _has_names = False
    _is_symbolic = False
    _origin: Origin | None = None
    _text: str

    def __init__(self, pieces: Pieces, text: str, batch_shape: Shape = (), event_shape: Shape = ()) -> None:
        kept = sharing_atoms(consolidated(pieces))
        if len(kept) > MOST_PIECES:
            raise UnsupportedError(
                f"A measure is limited to {MOST_PIECES:,} densities and lattices. "
                "Write a mixture of one family as predictive(Discrete(points, weights), model)."
            )
        shape = batch_shape
        for piece in kept:
            if piece.batch_shape:
                shape = broadcast(shape, piece.batch_shape, what="the measures in a batch")
        if shape and kept and batch_shape_of(kept) != shape:
            kept = (kept[0].weighted(Weight(np.ones(shape))), *kept[1:])
        self.__dict__.update(pieces=kept, _text=shortened(text), batch_shape=shape, event_shape=event_shape)

    def _like(self, pieces: Pieces, text: str, batch_shape: Shape = ()) -> Measure:
        """Another measure on the same space."""
        shape = self.batch_shape
        if batch_shape:
            shape = broadcast(shape, batch_shape, what="the measure and the argument")
        return Measure(pieces, text, shape, self.event_shape)

    def _as_source(self) -> Measure:
        """What a measure that is made from this one keeps of it."""
        return self

    def _check_space(self, other: MeasureCore) -> None:
        if not isinstance(other, Measure):
            raise TypeError(f"Expected a measure, not {other!r:.80}.")
        if self._space != other._space:
            raise TypeError(f"These measures live on different spaces: {self._space} and {other._space}.")

    def _aligned(self, other: Any) -> Measure:
        """`other` with its names in our order, which fixes the coordinates on a flat surface."""
        self._check_space(other)
        if not self._has_names or tuple(other) == (names := tuple(self)):
            return other
        return (ordered := other[names])._like(ordered.pieces, repr(other))

    @property
    def _space(self) -> str:
        return f"arrays of shape {self.event_shape}" if self.event_shape else "numbers or labels"

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        from measurekit.measures.markup import measure_html

        return measure_html(self)

    @property
    def _operand(self) -> str:
        """The text, in brackets if it has a `+` or `*` outside all others."""
        text, depth = repr(self), 0
        for character in _SIGNS.findall(text):
            depth += (character in "([{") - (character in ")]}")
            if character in "+*" and not depth:
                return f"({text})"
        return text

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError("A measure is immutable. Build a new one.")

    def __add__(self, other: Measure) -> Measure:
        if not isinstance(other, Measure):
            raise TypeError(
                f"m + n adds the masses of two measures, and {other!r:.40} is not one. "
                "For X + c write m.shift(c); "
                "for X + Y, convolve(m, n) or a Joint; for an atom, m + Dirac(c)."
            )
        if other._is_symbolic:
            return other.__radd__(self)
        return self._plus(self._aligned(other))

    def _plus(self, other: Measure) -> Measure:
        from measurekit.measures.sums import Sum

        return Sum(self, other)

    def __radd__(self, other: Any) -> Measure:
        return self if type(other) is int and other == 0 else self + other

    @quiet
    def __mul__(self, factor: Any) -> Measure:
        if isinstance(factor, Measure):
            raise TypeError(
                "m * n is not defined. For independent variables write Joint(x=m, y=n); for their sum, "
                "convolve(m, n); for X + c or c X, m.shift(c) or m.scale(c)."
            )
        factor = as_value(factor, "A measure's weight")
        require(
            (factor >= 0) & (is_traced(factor) or factor < np.inf),
            factor,
            "A measure's weight must be finite and not negative, but is {}. For c X write m.scale(c).",
        )
        text = f"({show(factor)})" if is_traced(factor) and " " in show(factor) else show(factor)
        return noted(self._weighted(Weight(factor), f"{text} * {self._operand}"), "weight", [self], factor)

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> Measure:
        with np.errstate(all="ignore"):
            return self * np.divide(1.0, as_value(divisor, "A measure's divisor"))

    def __sub__(self, other: Any) -> NoReturn:
        raise TypeError(
            "Measures cannot be subtracted. For X - c write m.shift(-c); for X - Y, convolve(m, n.scale(-1))."
        )

    __rsub__ = __sub__

    def __neg__(self) -> NoReturn:
        raise TypeError("A measure cannot be negative. For -X write m.scale(-1).")

    def _weighted(self, weight: Weight, text: str) -> Measure:
        shape: Shape = ()
        if not weight.is_number:
            shape = broadcast(self.batch_shape, shape_of(weight.log), what="the measure and its weight")
        return self._like([piece.weighted(weight) for piece in self.pieces], text, shape)

    def _tilted(self, function: UserFunction, method: str) -> Measure:
        pieces = [part for piece in self.pieces for part in piece.tilted(function)]
        text = self._function_text(function)
        return noted(self._like(pieces, f"{self._operand}.{method}({text})"), method, [self], text)

    def _function_text(self, function: UserFunction) -> str:
        return function.text(self.event_shape)

    @quiet
    def with_density(self, f: Callable[..., Any]) -> Measure:
        """The measure that has the density `f` relative to this one. Its mass may be infinite."""
        return self._tilted(UserFunction(f, log_of_density), "with_density")

    @quiet
    def with_log_density(self, f: Callable[..., Any]) -> Measure:
        """The measure that has the density `exp(f)` relative to this one."""
        return self._tilted(UserFunction(f), "with_log_density")

    def _event_text(self, event: Event) -> str:
        return self._function_text(UserFunction(event)) if callable(event) else repr(event)

    @quiet
    def restrict(self, S: Event) -> Measure:
        """The part on a set, with its mass unchanged."""
        event = self._event_text(S)
        part = self._like(
            self._restricted(S), f"{self._operand}.restrict({event})", getattr(S, "batch_shape", ())
        )
        return noted(part, "restrict", [self], S if isinstance(S, Set) else event)

    def _normalized(self, text: str, if_zero: str) -> Measure:
        log = self._total.log
        require_resolved(self.pieces, log)
        require(log > -np.inf, 0.0, if_zero, UndefinedError)
        if not is_traced(log) or self._total.error:
            infinite = (
                "The mass is infinite, so it cannot be scaled to 1. "
                "Restrict the measure to a set of finite mass."
            )
            require(log < np.inf, np.inf, infinite, UndefinedError)
        scaled = self._weighted(ONE / self._total, text)
        if not is_traced(log) and any_true(log < _FAINT_LOG) and not self._total.error:
            # A huge log weight rounded the total's digits away. Now that it has cancelled, they count.
            scaled = scaled._weighted(ONE / scaled._total, text)
        return noted(scaled, "normalize", [self])

    @quiet
    def normalize(self) -> Measure:
        """Scaled to mass 1."""
        return self._normalized(f"{self._operand}.normalize()", "The mass is 0, so it cannot be scaled to 1.")

    @quiet
    def given(self, S: Event) -> Measure:
        """Restricted to a set and scaled to mass 1: truncation."""
        text = f"{self._operand}.given({self._event_text(S)})"
        if_zero = (
            "The event has mass 0, so conditioning on it is not defined (Borel's paradox). "
            "Give a set of positive "
            "mass, or name the observed quantity in a Joint and write j.given(name=value)."
        )
        return self.restrict(S)._normalized(text, if_zero)

    def _moved(self, shift: Value, scale: Value, method: str) -> Measure:
        amount = shift if method == "shift" else scale
        if not is_traced(amount):
            require(np.isfinite(amount), amount, f"The {method} must be finite, but is {{}}.")
        rank = len(self.event_shape)
        batch = shape_of(amount)[: max(len(shape_of(amount)) - rank, 0)]
        broadcast(self.batch_shape + self.event_shape, shape_of(amount), what=f"the measure and the {method}")
        collapses = np.all(scale == 0, axis=tuple(range(-min(rank, np.ndim(scale)), 0)))
        pieces: list[Piece] = []
        if is_traced(collapses):
            message = "A scale of {} that depends on a parameter must be given by a short finite prior."
            require(~collapses, scale, message, UnsupportedError, at_edge=True)
        elif np.any(collapses):
            require(
                self._total.log < np.inf,
                scale,
                "A scale of 0 would put infinite mass on one point.",
                UndefinedError,
            )
            pieces = Atoms.single(np.zeros(self.event_shape), self._total.where(collapses), rank)
            scale = np.where(np.reshape(collapses, np.shape(collapses) + (1,) * rank), 1.0, scale)
        kept = (
            self.pieces
            if not pieces
            else consolidated([each.weighted(ONE.where(~collapses)) for each in self.pieces])
        )
        pieces += [part for piece in kept for part in piece.moved(shift, scale)]
        moved = self._like(pieces, f"{self._operand}.{method}({show(amount)})", batch)
        return noted(moved, method, [self], amount)

    @quiet
    def shift(self, c: Any) -> Measure:
        """The law of X + c."""
        return self._moved(as_value(c, "c"), 1.0, "shift")

    @quiet
    def scale(self, c: Any) -> Measure:
        """The law of c X. To scale the mass instead, write `c * m`."""
        return self._moved(0.0, as_value(c, "c"), "scale")

    @quiet
    def map(self, f: Callable[..., Any]) -> Measure:
        """The law of f(X), for any traced function. Its flat pieces become atoms."""
        from measurekit.measures.mapping import mapped

        return mapped(self, UserFunction(f))

    @quiet
    def censor(self, lower: Any = None, upper: Any = None) -> Measure:
        """The law of X clipped to the bounds, which gather the mass beyond them as atoms."""
        from measurekit.measures.mapping import censored

        return censored(self, lower, upper)

    @quiet
    def iid(self, n: int) -> Measure:
        """The law of a vector of `n` independent copies."""
        (count,) = read_size([n], "n")
        require(count > 0, count, "n must be at least 1, but is {}.")
        pieces = [Product.repeated(self._numeric("iid"), count)] if self.pieces else []
        return Measure(pieces, f"{self._operand}.iid({count})", self.batch_shape, (count, *self.event_shape))

    @quiet
    def product(self) -> Measure:
        """The members of a batch as the independent entries of one array."""
        if not self.batch_shape:
            return self
        pieces = [Product(ONE, self._numeric("product"), self.batch_shape)] if self.pieces else []
        return Measure(pieces, f"{self._operand}.product()", (), self.batch_shape + self.event_shape)

    def _numeric(self, method: str) -> tuple[Piece, ...]:
        if self._labels:
            raise UnsupportedError(
                f"{method} needs a measure on numbers or arrays. Use a Joint with one name each."
            )
        return self.pieces

    @quiet
    def __getitem__(self, key: Any) -> Measure:
        """Members of a batch or, for a single law of an array, the law of those entries."""
        shape = self.batch_shape or self.event_shape
        if not shape or isinstance(key, str):
            raise TypeError("Only a batch, the law of a vector or a Joint can be indexed.")
        picked, text = picked_shape(shape, key), f"{self._operand}[{_key_text(key)}]"
        if self.batch_shape:
            return Measure([each.member(shape, key) for each in self.pieces], text, picked, self.event_shape)
        entries = Measure(entries_at(self._known("A marginal"), key), text, (), picked)
        charted = [each for each in self.pieces if isinstance(each, Charted)]
        if len(charted) < len(self.pieces):
            return noted(entries, "image", [repr(self)], None, f"the entries [{_key_text(key)}]")
        at = np.asarray(places(shape)[key])
        pieces = [
            Charted(p.weight, p.chart.with_outputs({POINT: np.ravel(p.chart.outputs[POINT])[at]}))
            for p in charted
        ]
        return noted(entries, "image", [repr(self)], pieces)

    def __iter__(self) -> Iterator[Measure]:
        if not (shape := self.batch_shape or self.event_shape):
            raise TypeError("A single measure on numbers cannot be iterated over.")
        return (self[i] for i in range(shape[0]))

    @property
    @quiet
    def atoms(self) -> Measure:
        """The atomic part. Where it has finitely many atoms, `.points` and `.masses` list them."""
        return self._like(order.split_atoms(self.pieces)[0], f"{self._operand}.atoms")

    @property
    @quiet
    def continuous(self) -> Measure:
        """The part without atoms."""
        return self._like(order.split_atoms(self.pieces)[1], f"{self._operand}.continuous")

    @property
    @quiet
    def base(self) -> Measure:
        """The canonical dominating measure, which `pdf` is relative to."""
        from measurekit.measures.bases import base_of

        return base_of(self)

    @quiet
    def __lshift__(self, other: Measure) -> Any:
        """Absolute continuity: whether every null set of `other` is one of ours."""
        from measurekit.measures.relations import is_dominated

        return is_dominated(self, other)

    @quiet
    def decompose(self, other: Measure) -> tuple[Measure, Measure]:
        """Lebesgue's decomposition: the part that `other` dominates, and the part singular to it."""
        from measurekit.measures.relations import decompose

        return decompose(self, other)

    @property
    @quiet
    def closed_form(self) -> Measure | None:
        """The named law that this measure equals, if one is known."""
        from measurekit.measures.naming import closed_form

        return closed_form(self)

    @quiet
    def __eq__(self, other: object) -> bool:
        """True for equal normal forms. False proves nothing, except between families or base measures."""
        from measurekit.measures.equality import are_equal

        return are_equal(self, other) if isinstance(other, Measure) else NotImplemented

    def __hash__(self) -> int:
        return hash((self.batch_shape, self.event_shape))


def shortened(text: str) -> str:
    if len(text) <= LONGEST_TEXT:
        return text
    return f"{text[: LONGEST_TEXT // 2]} ... {text[-LONGEST_TEXT // 4 :]}"


def _key_text(key: Any) -> str:
    if isinstance(key, tuple):
        return ", ".join(map(_key_text, key))
    if isinstance(key, slice):
        ends = ["" if end is None else str(end) for end in (key.start, key.stop, key.step)]
        return ":".join(ends if key.step else ends[:2])
    return "..." if key is ... else show(key)
