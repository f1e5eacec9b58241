"""The normal law of a block of variables given the others, held by a root of its covariance."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from measurekit.expr import Value
from measurekit.numerics.special.log_gamma import HALF_LOG_TWO_PI
from measurekit.pieces.piece import LeafMap, Piece, Shape
from measurekit.pieces.weight import ONE, Weight
from measurekit.sets.factors import applied


@dataclass(frozen=True, eq=False)
class Gaussian(Piece):
    """The law of `centres + root @ (offsets + sqrt(variances) * z)` for standard normal z.

    `variances` is one number for all of z, or else a vector like `offsets`.
    """

    centres: tuple[Value, ...]
    root: Value
    log_determinant: Value
    offsets: Value
    variances: Value
    is_spherical: bool
    """Whether `variances` is one number and `offsets` is zero."""

    @property
    def event_shape(self) -> Shape:
        return (len(self.centres),)

    @property
    def dimension(self) -> int:
        return len(self.centres)

    def each(self, function: LeafMap) -> Self:
        rank = 0 if self.is_spherical else 1
        return replace(
            self,
            weight=self.weight.each(lambda part: function(part, 0)),
            centres=tuple(function(each, 0) for each in self.centres),
            root=function(self.root, 2),
            log_determinant=function(self.log_determinant, 0),
            offsets=function(self.offsets, rank),
            variances=function(self.variances, rank),
        )

    def unweighted_total(self) -> Weight:
        return ONE

    @property
    def _spreads(self) -> Value:
        return np.sqrt(np.expand_dims(self.variances, -1) if self.is_spherical else self.variances)

    def mean(self) -> Value:
        centre = np.stack(np.broadcast_arrays(*self.centres), axis=-1)
        return centre if self.is_spherical else centre + applied(self.root, self.offsets)

    mode = mean

    def local(self, x: Value) -> tuple[Value, Value]:
        white = np.linalg.solve(self.root, (x - self.mean())[..., None])[..., 0] / self._spreads
        logs = -(white**2) / 2 - np.log(self._spreads) - HALF_LOG_TWO_PI
        return float(self.dimension), np.sum(logs, axis=-1) - self.log_determinant + self.weight.log

    def draw(self, rng: np.random.Generator, size: Shape) -> Any:
        return self.mean() + applied(self.root, self._spreads * rng.standard_normal((*size, self.dimension)))

    def entry_mean(self, i: int) -> Value:
        return self.centres[i] if self.is_spherical else self.centres[i] + np.sum(self.root[i] * self.offsets)

    def covariance_of(self, first: Value, second: Value) -> Value:
        """Of two linear functions, given as their rows times `root`."""
        if self.is_spherical:
            return np.sum(first * second) * self.variances
        return np.sum(first * second * self.variances)
