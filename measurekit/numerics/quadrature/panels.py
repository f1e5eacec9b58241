"""Panels: the stretches of the line on which an integrand is held as a polynomial or a power law.

Every panel belongs to an *anchor*, the nearest point at which the integrand may be singular or
sharply peaked. There are three kinds:

- a panel that does not touch its anchor holds a polynomial in log|x - anchor|, so that a few span
  any range of scales;
- one that touches its anchor holds a polynomial in x;
- a *cap* reaches its anchor, or infinity, with a power of |x - anchor|, past where floats end.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]
Function = Callable[[Floats], Any]

EPSILON = float(np.finfo(float).eps)
DEGREE = 20
# Nodes include both ends, so that no jump or steep slope can hide outside them.
NODES = (1 - np.cos(np.pi * np.arange(DEGREE + 1) / DEGREE)) / 2
TO_VALUES = chebyshev.chebvander(2 * NODES - 1, DEGREE).T
TO_COEFFICIENTS = np.linalg.inv(TO_VALUES)
WEIGHTS = TO_COEFFICIENTS @ np.array([0 if k % 2 else 1 / (1 - k * k) for k in range(DEGREE + 1)])
# The distances from an anchor between which an integrand is evaluated.
NEAREST, FARTHEST = 1e-307, 1e307


@dataclass
class Panels:
    """A row for each panel. The fields after `is_cap` are the fit."""

    left: Floats
    right: Floats
    anchor: Floats
    is_cap: Flags
    log_scale: Floats  # the mass that the polynomial 1 stands for; a cap's whole mass
    values: Floats  # the polynomial at NODES, at most about 1 in size; a cap's sign
    rate: Floats  # how fast a cap's mass falls with log|x - anchor|
    log_mass: Floats  # of the absolute value
    log_error: Floats
    roughness: Floats  # the error of the fit, relative to its greatest value
    pointwise_error: Floats  # the same, relative to its least
    is_settled: Flags  # splitting would not help
    is_void: Flags  # the integrand is NaN throughout

    def __len__(self) -> int:
        return len(self.left)

    def __getitem__(self, rows: Indices | Flags) -> "Panels":
        return Panels(*(getattr(self, field.name)[rows] for field in fields(self)))

    def merged(self, other: "Panels") -> "Panels":
        """Both sets of panels, from left to right."""
        names = [field.name for field in fields(self)]
        both = Panels(*(np.concatenate([getattr(self, name), getattr(other, name)]) for name in names))
        return both[np.argsort(both.left, kind="stable")]

    @property
    def pivot(self) -> Floats:
        return pivot_of(self.left, self.right, self.anchor, self.is_cap)


def evaluate(function: Function, x: Floats) -> Floats:
    """A function of 1-D arrays, at an array of any shape."""
    if not x.size:
        return np.empty(x.shape)
    return np.broadcast_to(np.asarray(function(x.flatten()), dtype=float), x.size).reshape(x.shape)


def pivot_of(left: Floats, right: Floats, anchor: Floats, is_cap: Flags) -> Floats:
    """The origin of each panel's logarithmic coordinate; NaN where the coordinate is x itself."""
    return np.where(((left == anchor) | (right == anchor)) & ~is_cap, np.nan, anchor)


def length(start: Floats, stop: Floats, pivot: Floats) -> Floats:
    """The distance between two points in a panel's coordinate, accurate however close they are."""
    width = np.abs(stop - start)
    inner = np.minimum(np.abs(start - pivot), np.abs(stop - pivot))
    logarithmic = np.log1p(width / inner)
    if np.isinf(logarithmic).any():
        logarithmic = np.where(np.isinf(logarithmic), np.log(width) - np.log(inner), logarithmic)
    return np.where(np.isnan(pivot), width, logarithmic)


def advance(start: Floats, step: Floats, pivot: Floats) -> Floats:
    """The point that lies `step` to the right of `start` in a panel's coordinate."""
    offset = start - pivot
    outward = step * np.sign(offset)
    root = np.exp(outward / 2)  # the whole factor might overflow
    moved = np.where(np.abs(outward) < 0.5, start + offset * np.expm1(outward), pivot + offset * root * root)
    return np.where(np.isnan(pivot), start + step, moved)


def resolution(x: Floats) -> Floats:
    """The least useful step from x."""
    return np.maximum(np.spacing(np.abs(x)), NEAREST)


def is_regular(rate: Floats, left: Floats, right: Floats) -> Flags:
    """Whether a cap has found the integrand about level at its anchor, so that a polynomial may serve."""
    return (np.abs(rate - 1) < 0.1) & np.isfinite(left) & np.isfinite(right)


def cap_geometry(left: Floats, right: Floats, anchor: Floats) -> tuple[Floats, Floats, Floats]:
    """A cap's open edge, the direction (±1) in which it extends, and its length up to the last float."""
    is_rightward = (right == anchor) | (right == np.inf)
    edge = np.where(is_rightward, left, right)
    log_distance = np.log(np.abs(edge - anchor))
    is_tail = np.isinf(left) | np.isinf(right)
    reach = np.where(is_tail, np.log(FARTHEST) - log_distance, log_distance - np.log(resolution(anchor)))
    return edge, np.where(is_rightward, 1.0, -1.0), reach
