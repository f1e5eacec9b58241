"""The result of an operation on batched or traced pieces, worked out member by member when it is asked."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from measurekit.expr import Value
from measurekit.pieces import cumulative, density, moments, quantiles, sampling
from measurekit.pieces.atoms import consolidated, members_of
from measurekit.pieces.piece import Piece, Pieces, batch_shape_of, by_member

Operation = Callable[[Pieces, Pieces], list[Piece]]
_MOST_REMEMBERED = 256


class Deferred:
    """A law whose parameters are the numeric fields of two pieces."""

    def __init__(self, operation: Operation, first: Piece, second: Piece) -> None:
        self.operation, self.operands = operation, (first, second)
        leaves = first.leaves + second.leaves
        self.parameters, self.ranks = tuple(leaf for leaf, _ in leaves), tuple(rank for _, rank in leaves)
        self._results: dict[bytes, Pieces] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_results": {}}

    def terms(self, parameters: tuple[Value, ...]) -> list[Piece]:
        supply = iter(parameters)
        return [piece.each(lambda leaf, rank: next(supply)) for piece in self.operands]

    def result(self, terms: Pieces) -> Pieces:
        """For plain terms, with mass 1."""
        key = b"".join(np.asarray(leaf, float).tobytes() for piece in terms for leaf, _ in piece.leaves)
        if (found := self._results.get(key)) is None:
            if len(self._results) >= _MOST_REMEMBERED:
                self._results.clear()
            found = self._results[key] = consolidated(self.operation(terms[:1], terms[1:]))
        return found

    def _on_member(self, query: Callable[..., Any], terms: Pieces, *args: Any) -> Any:
        pieces = self.result(terms)
        return query(pieces, *args) if pieces else np.full(np.shape(args[0]) if args else (), -np.inf)

    def _asked(self, query: Callable[..., Any], parameters: tuple[Value, ...], *args: Value) -> Value:
        return by_member(functools.partial(self._on_member, query), self.terms(parameters), *args)

    def log_density(self, x: Value, *parameters: Value) -> Value:
        return self._asked(_log_density, parameters, x)

    def exact_logcdf(self, x: Value, *parameters: Value) -> Value:
        return self._asked(functools.partial(_log_tail, False), parameters, x)

    def exact_logsf(self, x: Value, *parameters: Value) -> Value:
        return self._asked(functools.partial(_log_tail, True), parameters, x)

    def exact_quantile(self, p: Value, *parameters: Value) -> Value:
        return self._asked(quantiles.quantile, parameters, p)

    def exact_isf(self, p: Value, *parameters: Value) -> Value:
        return self._asked(functools.partial(quantiles.quantile, upper=True), parameters, p)

    def exact_mean(self, *parameters: Value) -> Value:
        return self._asked(moments.mean, parameters)

    def exact_var(self, *parameters: Value) -> Value:
        return self._asked(moments.variance, parameters)

    def exact_sample(self, rng: np.random.Generator, size: Any, *parameters: Value) -> Any:
        terms = self.terms(parameters)
        shape = batch_shape_of(terms)
        which = np.broadcast_to(np.arange(np.prod(shape, dtype=int)).reshape(shape), size)
        draws = np.zeros(size)
        for place, (first, second) in enumerate(
            zip(*[members_of([each], shape) for each in terms], strict=True)
        ):
            if first and second:
                chosen = which == place
                draws[chosen] = sampling.draw(self.result([*first, *second]), rng, (int(chosen.sum()),))
        return draws


class DeferredSum(Deferred):
    """Its moments need no member's density, and are expressions of traced parameters."""

    def exact_mean(self, *parameters: Value) -> Value:
        return sum(moments.mean([term]) for term in self.terms(parameters))

    def exact_var(self, *parameters: Value) -> Value:
        return sum(moments.variance([term]) for term in self.terms(parameters))


def _log_density(pieces: Pieces, x: Any) -> Any:
    return density.local(pieces, x)[1] - cumulative.total(pieces).log


def _log_tail(upper: bool, pieces: Pieces, x: Any) -> Any:
    return cumulative.share(pieces, x, upper).log
