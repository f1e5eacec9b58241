"""What a measure is made of, and the questions that any measure answers whatever its mass."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from measurekit._threads import cached_property
from measurekit.charts import order
from measurekit.engines.periodic import periodic_tests
from measurekit.errors import UndefinedError, UnsupportedError, UntraceableError
from measurekit.expr import Value, Variable, as_value, is_traced, shape_of
from measurekit.expr.symbols import SymbolsFound
from measurekit.measures.arguments import answer, broadcast, computed, defined, quiet, read_set, set_where
from measurekit.measures.labelling import label, labelled
from measurekit.pieces import blur, cumulative, density
from measurekit.pieces.atoms import Atoms, consolidated, members_of
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Piece, Shape
from measurekit.pieces.quantiles import span
from measurekit.pieces.user_function import UserFunction, log_of_indicator
from measurekit.pieces.weight import SimulationError, Weight
from measurekit.sets import Set
from measurekit.sets.point_lists import as_labels, is_labels

if TYPE_CHECKING:
    from measurekit.measures.measure import Measure

Event = Set | Callable[..., Any]
"""A set, or a predicate that is true on it."""


class LocalDensity(NamedTuple):
    """The dimension of the lowest piece that holds a point, and its log-density there."""

    dimension: Any
    log: Any


def _marked(value: Value, missing: Any, shape: Shape) -> Any:
    """The answer, with NaN where the point was NaN."""
    return answer(np.where(missing, np.nan, value) if np.count_nonzero(missing) else value, shape)


class MeasureCore:
    """A sum of `pieces`, or a batch of such sums."""

    pieces: tuple[Piece, ...]
    batch_shape: Shape
    event_shape: Shape

    @cached_property
    def _total(self) -> Weight:
        return cumulative.total(self.pieces)

    @cached_property
    def _labels(self) -> list[Any]:
        return [
            x
            for each in self.pieces
            if isinstance(each, Atoms) and is_labels(each.points)
            for x in each.points
        ]

    @property
    def _is_traced(self) -> bool:
        return any(piece.is_traced for piece in self.pieces)

    def _known(self, what: str) -> tuple[Piece, ...]:
        """The pieces of a single measure with known numbers."""
        if self._is_traced:
            raise UntraceableError(
                f"{what} is not known while a function is traced. Use mean, var, pdf, cdf, sf or quantile, "
                "or ask it outside the model."
            )
        if self.batch_shape:
            raise UnsupportedError(
                f"{what} needs a single measure, and this is a batch. Index it, as in m[0]."
            )
        return self.pieces

    def _members(self, shape: Shape) -> list[tuple[Piece, ...]]:
        return members_of(self.pieces, shape)

    def _read_point(self, x: Any, names: dict[str, Any]) -> tuple[Any, Shape, Any]:
        """A query point, the shape of the answer, and where the point is NaN."""
        if names or x is None:
            raise TypeError("Give the point as the first argument. Only a Joint takes it by name.")
        if self._labels:
            x = as_labels(x, self._labels)
            return x, broadcast(x.shape, self.batch_shape, what="the points and the batch"), False
        x, rank = as_value(x, "x", copy=False), len(self.event_shape)
        leading = shape_of(x)[: max(len(shape_of(x)) - rank, 0)]
        if leading + self.event_shape != shape_of(x):
            raise TypeError(f"x must end with the shape {self.event_shape}, but has the shape {shape_of(x)}.")
        missing = False if is_traced(x) else np.isnan(x).any(axis=tuple(range(-rank, 0)))
        return x, broadcast(leading, self.batch_shape, what="the points and the batch"), missing

    def _at(self, query: Callable[[Any], Value], x: Any, names: dict[str, Any] | None = None) -> Any:
        x, shape, missing = self._read_point(x, names or {})
        return _marked(computed(query(x), missing), missing, shape)

    @quiet
    def local_density(self, x: Any = None, /, **names: Any) -> LocalDensity:
        """`(dimension, log)` from the lowest piece that holds `x`; `(inf, -inf)` off the support."""
        x, shape, missing = self._read_point(x, names)
        parts = density.local_in_slices(self.pieces, x)
        dimension, log = (_marked(part, missing, shape) for part in parts)
        return LocalDensity(
            int(dimension) if isinstance(dimension, float) and dimension.is_integer() else dimension, log
        )

    def _log_density_at(self, x: Value) -> Value:
        log = density.local(self.pieces, x)[1]
        blur.require_sharp_density(self.pieces, x, log)
        return log

    @quiet
    def logpdf(self, x: Any = None, wrt: Measure | None = None, **names: Any) -> Any:
        """The log of `pdf`."""
        if wrt is None:
            return self._at(self._log_density_at, x, names)
        from measurekit.measures.relations import log_relative_density

        return answer(self._at(lambda x: log_relative_density(self, wrt, x), x, names), wrt.batch_shape)

    @quiet
    def pdf(self, x: Any = None, wrt: Measure | None = None, **names: Any) -> Any:
        """The density relative to `wrt`, or to `base`.

        At an atom of that measure it is the ratio of masses.
        """
        if wrt is None and len(self.pieces) == 1 and isinstance(atoms := self.pieces[0], Atoms):
            return self._at(lambda x: atoms.mass_at(x).value, x, names)
        return answer(np.exp(self.logpdf(x, wrt, **names)))

    def _restricted(self, event: Event) -> list[Piece]:
        if not callable(event):
            region = read_set(event)
            if region.has_symbols:
                raise SymbolsFound
        elif (found := self._set_where(UserFunction(event))) is not None:
            region = found
        else:
            indicator = UserFunction(event, log_of_indicator)
            return [part for piece in self.pieces for part in piece.tilted(indicator)]
        if (
            region.event_shape != self.event_shape
            and not self._labels
            and (region.cells is None or not region.cells.is_empty)
        ):
            raise TypeError(
                f"{region!r} holds points of shape {region.event_shape}, and the measure's have shape "
                f"{self.event_shape}. Use a predicate, such as lambda x: x[0] > 0."
            )
        return [part for piece in self.pieces for part in piece.restricted(region)]

    def _set_where(self, predicate: UserFunction) -> Set | None:
        if not order.is_on_line(self.pieces) or self._labels:
            return None
        lo, hi = (-np.inf, np.inf) if self._is_traced else span(self.pieces)
        lo, hi = float(np.min(lo)), float(np.max(hi))
        # The margin keeps an edge that the predicate has at the support's end.
        margin = 1e-9 * max([abs(end) for end in (lo, hi) if np.isfinite(end)], default=0.0) + 1e-300
        x = Variable(predicate.argument, (), lo - margin, hi + margin)
        try:
            condition = predicate(x)
            # On a lattice, adding the terms is quicker than solving for each period.
            is_counted = any(isinstance(each, Line) and each.discrete for each in self.pieces)
            recurs = is_counted and periodic_tests(predicate(Variable(x.name, integer=True)))
            return None if lo > hi or recurs else set_where(condition, x)
        except UntraceableError:
            if any(isinstance(each, Line) and not each.discrete for each in self.pieces):
                raise
            return None

    def _mass_of(self, event: Event | None) -> tuple[Weight, Shape]:
        if event is None:
            return self._total, self.batch_shape
        shape = broadcast(self.batch_shape, getattr(event, "batch_shape", ()), what="the measure and the set")
        parts = self._restricted(event)
        weight = cumulative.total(parts)
        for end in [end for part in blur.chains(parts) for end in (part.lo, part.hi)]:
            blur.require_sharp_mass(self.pieces, end, weight.log)
        return weight, shape

    def _labelled_mass(self, event: Event | None) -> tuple[Weight, Shape]:
        weight, shape = self._mass_of(event)
        if weight.is_simulated:
            label(self)
        return weight, shape

    @quiet
    def mass(self, S: Event | None = None) -> Any:
        """The mass of a set, or the total mass. It may be `inf`."""
        weight, shape = self._labelled_mass(S)
        return defined(weight.value, "The mass", shape)

    @quiet
    def log_mass(self, S: Event | None = None) -> Any:
        """The log of `mass`, accurate where the mass itself under- or overflows."""
        weight, shape = self._labelled_mass(S)
        return defined(weight.log, "The mass", shape)

    @quiet
    @labelled
    def integrate(self, f: Callable[..., Any]) -> Any:
        """The integral of `f`. It may be `inf`."""
        function = UserFunction(f)
        value = sum(piece.integrate(function) for piece in self.pieces) if self.pieces else 0.0
        return defined(
            value, "The integral", self.batch_shape if np.ndim(value) <= len(self.batch_shape) else ()
        )

    @property
    @quiet
    def support(self) -> Set:
        """The smallest closed set that holds all the mass."""
        return order.carrier(order.live(self._known("The support")))

    @property
    @quiet
    def error(self) -> float:
        """The estimated relative error of the mass: 0 for a closed form."""
        return self._total.error

    @property
    def method(self) -> str:
        """`"closed form"`, `"quadrature"` or `"monte carlo"`."""
        if isinstance(self.error, SimulationError):
            return "monte carlo"
        return "quadrature" if self.error else "closed form"

    def _finite_atoms(self) -> list[Atoms]:
        atomic, rest = order.split_atoms(order.live(self._known("The list of atoms")))
        if rest:
            raise UndefinedError(
                "This measure is not made of atoms alone. Write m.atoms.points or m.atoms.masses."
            )
        return [
            each
            for each in consolidated([part for piece in atomic for part in piece.listed()])
            if isinstance(each, Atoms)
        ]

    @property
    @quiet
    def points(self) -> np.ndarray:
        """The places of finitely many atoms: numbers and vectors sorted, labels as given."""
        return (
            np.array(atoms[0].points) if (atoms := self._finite_atoms()) else np.empty((0, *self.event_shape))
        )

    @property
    @quiet
    def masses(self) -> np.ndarray:
        """The masses at `points`."""
        return np.array(atoms[0].weight.value) if (atoms := self._finite_atoms()) else np.empty(0)
