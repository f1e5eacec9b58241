"""Sets and their algebra. An endpoint may be an array or a traced expression."""

from measurekit.sets.algebra import (
    Empty,
    Integers,
    Interval,
    Naturals,
    Points,
    Positive,
    Reals,
    Set,
    set_of,
    union,
)
from measurekit.sets.batch import batch_of
from measurekit.sets.cells import Cells
from measurekit.sets.lattice import WHOLE_NUMBERS, Lattice
from measurekit.sets.surfaces import Coordinates, PositiveDefinite, Simplex, Surface
from measurekit.sets.window import Window

__all__ = [
    "WHOLE_NUMBERS",
    "Cells",
    "Coordinates",
    "Empty",
    "Integers",
    "Interval",
    "Lattice",
    "Naturals",
    "Points",
    "Positive",
    "PositiveDefinite",
    "Reals",
    "Set",
    "Simplex",
    "Surface",
    "Window",
    "batch_of",
    "set_of",
    "union",
]
