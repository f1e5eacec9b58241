"""Quick routes for a single law on numbers: straight to its formulas, and through tables for large arrays.

Each leaves to the general route whatever it is unsure of: edges, NaN, and answers that are not finite.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from measurekit._threads import cached_property
from measurekit.charts.vectors import Block
from measurekit.expr import as_value
from measurekit.measures.arguments import quiet, read_rng, read_size
from measurekit.measures.batch_routes import BatchRoutes
from measurekit.measures.core import Event
from measurekit.measures.probability import Probabilities, Seed
from measurekit.numerics.blocks import BLOCK, blockwise, by_rows, drawn_in_blocks
from measurekit.numerics.lookup.lattice_tables import looked_up, looked_up_whole
from measurekit.numerics.lookup.tables import tabulated
from measurekit.pieces import sampling
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.blend import Blend, blend_of
from measurekit.pieces.bulk import Bulk, bulk_of
from measurekit.pieces.direct import Direct, direct_of
from measurekit.pieces.line import Line
from measurekit.pieces.placed_law import PlacedLaw
from measurekit.pieces.quantiles import span
from measurekit.pieces.slices import is_large
from measurekit.pieces.streamlined import streamlined
from measurekit.pieces.stretch import Stretch
from measurekit.sets import Interval, Window

if TYPE_CHECKING:
    from measurekit.measures.measure import Measure

_LARGE = 4096
_LEAST_SHARE = 1e-3  # a lighter window gets a quadrature of its own
_NUMBERS = (float, int, np.float64)

# Rough nanoseconds a point, by which a table is judged worth building.
_COSTS = {"cdf": 60.0, "sf": 60.0, "logcdf": 120.0, "logsf": 120.0, "quantile": 300.0, "isf": 300.0}


class Shortcuts(BatchRoutes):
    def _direct(self) -> Direct | None:
        return self._direct_of_pieces

    @cached_property
    def _direct_of_pieces(self) -> Direct | None:
        return direct_of(self.pieces) or blend_of(self.pieces)

    @cached_property
    def _is_single_on_numbers(self) -> bool:
        on_numbers = all(isinstance(each, Line | Atoms) and each.is_plain for each in self.pieces)
        return on_numbers and bool(self.pieces) and not (self.event_shape or self.batch_shape or self._labels)

    @cached_property
    def _bulk(self) -> Bulk | None:
        return bulk_of(self._ordered)

    @quiet
    def _answer(self, query: str, x: Any) -> Any:
        if self.batch_shape:
            return self._on_batch(query, x)
        if type(x) in _NUMBERS:
            direct = self._direct()
            value = None if direct is None else direct.at_number(query, x)
            return getattr(Probabilities, query)(self, x) if value is None else value
        general = functools.partial(getattr(Probabilities, query), self)
        if not (isinstance(x, list) or hasattr(x, "__array__")):
            return general(x)
        if self.event_shape:
            return general(x) if query in _COSTS else self._on_vectors(query, x)
        if self._direct() is not None or self._is_single_on_numbers:
            return self._on_array(query, x, general)
        return general(x)

    def _on_vectors(self, query: str, x: Any) -> Any:
        x = as_value(x, "x", copy=False) if isinstance(x, list) else x
        if (x.size if type(x) is np.ndarray else np.size(x)) <= BLOCK or self._is_traced:
            return self._at_vectors(query, x)
        if type(x) is not np.ndarray or x.dtype.kind != "i":
            x = as_value(x, "x", copy=False)
        if x.shape[1:] != self.event_shape:
            return self._at_vectors(query, x)
        # With the entries along the slow axis, sums over them run at the speed of elementwise work.
        return by_rows(lambda rows: self._at_vectors(query, np.asfortranarray(rows, float)), x)

    def _at_vectors(self, query: str, x: Any) -> Any:
        """`logpdf` or `pdf` of a single law of vectors."""
        return getattr(Probabilities, query)(self, x)

    def _on_array(self, query: str, x: Any, general: Callable[[Any], Any]) -> Any:
        is_level = query in ("quantile", "isf")
        if type(x) is np.ndarray and x.dtype.kind == "i" and x.size >= _LARGE and not is_level:
            found = looked_up_whole(lambda k: self._on_array(query, k, general), x)
            if found is not None:
                return found
        # Every route leaves a level outside (0, 1) to the general one, which checks it.
        x = as_value(x, "p" if is_level else "x", copy=False)
        if not isinstance(x, np.ndarray) or not x.size:
            return general(x)
        direct = self._direct()
        exact = general if direct is None else direct.on_arrays(query, general)
        if x.size < _LARGE:
            return exact(x)
        if direct is None or direct.discrete:
            if is_level and any(piece.dimension == 0 for piece in self.pieces):
                bulk = self._bulk
                return blockwise(exact, x) if bulk is None else bulk.quantile(x, query == "isf", general)
            if self._is_on_whole_numbers:
                return looked_up(exact, x, floor=query in _COSTS)
        if direct is not None and (quick := streamlined(direct, query, x, exact)) is not None:
            return quick
        if query not in _COSTS:
            return blockwise(exact, x)
        cost = _COSTS[query] * (1 if direct and not isinstance(direct.law, Blend | PlacedLaw) else 5)
        if is_level:
            return tabulated(exact, x, 0.0, 1.0, cost)
        lo, hi = span(self.pieces) if direct is None else (direct.lo, direct.hi)
        return tabulated(exact, x, lo, hi, cost)

    def logpdf(self, x: Any = None, wrt: Measure | None = None, **names: Any) -> Any:
        """The log of `pdf`."""
        return self._answer("logpdf", x) if wrt is None and not names else super().logpdf(x, wrt, **names)

    def pdf(self, x: Any = None, wrt: Measure | None = None, **names: Any) -> Any:
        """The density relative to `wrt`, or to `base`. At an atom of that it is the ratio of masses."""
        return self._answer("pdf", x) if wrt is None and not names else super().pdf(x, wrt, **names)

    def cdf(self, x: Any) -> Any:
        """The probability of `x` or less; for a vector, in every entry."""
        return self._answer("cdf", x)

    def sf(self, x: Any) -> Any:
        """The probability of more than `x`."""
        return self._answer("sf", x)

    def logcdf(self, x: Any) -> Any:
        """The log of `cdf`, accurate in both tails."""
        return self._answer("logcdf", x)

    def logsf(self, x: Any) -> Any:
        """The log of `sf`, accurate in both tails."""
        return self._answer("logsf", x)

    @quiet
    def prob(self, S: Event) -> Any:
        """The probability of a set, or that a predicate holds."""
        if self.batch_shape:
            return self._prob_of_batch(S)
        is_plain = type(S) is Interval and type(S.lo) is type(S.hi) is float
        if is_plain and (direct := self._direct()) and (mass := direct.between(*S.windows())):  # type: ignore[union-attr]
            return mass
        return is_plain and self._prob_by_own_engine(*S.windows()) or super().prob(S)  # type: ignore[union-attr]

    def _prob_by_own_engine(self, window: Window) -> float | None:
        """A density with no formula for its tails reads a window off the quadrature that its cdf uses."""
        piece, *others = self._law
        if others or type(piece) is not Stretch or piece.has_tails or not piece.is_as_it_stands:
            return None
        share = float((piece.between(window) / self._total).value)
        return min(share, 1.0) if share > _LEAST_SHARE else None

    def quantile(self, p: Any) -> Any:
        """The least x with `cdf(x) >= p`; the bottom of the support at 0."""
        return self._answer("quantile", p)

    def isf(self, p: Any) -> Any:
        """The least x with `sf(x) <= p`."""
        return self._answer("isf", p)

    @quiet
    def sample(self, size: int | tuple[int, ...] | None = None, rng: Seed = None) -> Any:
        """Independent draws, of shape `size + batch_shape + event_shape`. Whole-number laws give integers."""
        shape = read_size(size)
        if self.batch_shape and is_large(shape + self.batch_shape, self.pieces) and not self._labels:
            return self._draws_of_batch(shape + self.batch_shape, rng)
        count = math.prod(shape)
        if count < 16 * _LARGE or not (self._is_single_on_numbers or self._is_family_of_vectors):
            return super().sample(size, rng)
        law, generator = self._law, read_rng(rng)
        if (
            not self.event_shape
            and all(each.dimension == 0 for each in law)
            and (bulk := self._bulk) is not None
        ):
            return bulk.draw(generator, count, self._delivered(bulk.points)).reshape(shape)
        draws = drawn_in_blocks(
            lambda rng, n: sampling.draw(law, rng, (n,)), generator, count, self.event_shape
        )
        return self._delivered(draws).reshape(shape + self.event_shape)

    @property
    def _is_family_of_vectors(self) -> bool:
        return len(self.pieces) == 1 and isinstance(self.pieces[0], Block) and self.pieces[0].is_plain

    @cached_property
    def _is_on_whole_numbers(self) -> bool:
        return self._delivered(np.zeros(1)).dtype.kind == "i"
