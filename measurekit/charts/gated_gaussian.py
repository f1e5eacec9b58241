"""The normal law of a block of variables given a pattern of gates."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from measurekit.expr import Value
from measurekit.numerics.subsets import Fits
from measurekit.pieces.piece import LeafMap, Piece, Shape
from measurekit.pieces.weight import ONE, Weight

_DRAWS_AT_ONCE = 8192


@dataclass(frozen=True, eq=False)
class GatedGaussian(Piece):
    """The density that is a multiple of exp(-sum of squares), for one problem of `fits` at `weights`."""

    fits: Fits
    pattern: Value
    weights: tuple[Value, ...]

    @property
    def event_shape(self) -> Shape:
        return self.fits.centres.shape[1:]

    @property
    def dimension(self) -> int:
        return self.event_shape[0]

    def each(self, function: LeafMap) -> Self:
        return replace(
            self,
            weight=self.weight.each(lambda part: function(part, 0)),
            pattern=function(self.pattern, 0),
            weights=tuple(function(each, 0) for each in self.weights),
        )

    def unweighted_total(self) -> Weight:
        return ONE

    @property
    def variance_factor(self) -> Value:
        """The variance of the independent normals that the roots of `entries` act on."""
        return 0.5 / self.weights[0] if len(self.weights) == 1 else 0.5

    def entries(self, places: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Their centres and their rows of the roots, for a batch of patterns."""
        rows = np.asarray(self.pattern, np.intp)
        centres, roots = self.fits.centres[rows[:, None], places], self.fits.roots[rows[:, None], places]
        if len(self.weights) == 1:
            return centres, roots
        best, curvatures = self.fits.coordinates(rows, *self.weights)
        return centres + np.einsum("nij,nj->ni", roots, best), roots / np.sqrt(curvatures)[:, None]

    def draw(self, rng: np.random.Generator, size: Shape) -> Any:
        noise = np.sqrt(self.variance_factor)[..., None] * rng.standard_normal((*size, self.dimension))
        draws = noise.reshape(-1, self.dimension)
        for start in range(0, len(draws), _DRAWS_AT_ONCE):
            rows = np.arange(start, min(start + _DRAWS_AT_ONCE, len(draws)))
            centres, roots = self.at(size, np.unravel_index(rows, size)).entries(list(range(self.dimension)))
            draws[rows] = centres + np.einsum("nij,nj->ni", roots, draws[rows])
        return draws.reshape(noise.shape)
