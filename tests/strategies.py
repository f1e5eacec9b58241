"""Plain numbers, and random sets that each come with a plain test of membership."""

import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

import measurekit as mk

# Coarse, so that ends, atoms and lattice points often coincide.
places = st.integers(-8, 8).map(lambda k: k / 2)
scales = st.sampled_from([1.0, -1.0, 0.5, -2.0, 0.1])
levels = st.floats(0.01, 0.99)
PROBES = np.arange(-24, 25) / 4


class Described(NamedTuple):
    region: mk.Set
    has: Callable[[float], bool]


def _interval(a, b, closed):
    lo, hi = sorted([a, b])
    above = operator.le if closed in ("both", "left") else operator.lt
    below = operator.le if closed in ("both", "right") else operator.lt
    return Described(mk.Interval(lo, hi, closed), lambda x: above(lo, x) and below(x, hi))


def _combined(a, b, symbol):
    if symbol == "|":
        return Described(a.region | b.region, lambda x: a.has(x) or b.has(x))
    if symbol == "&":
        return Described(a.region & b.region, lambda x: a.has(x) and b.has(x))
    return Described(a.region - b.region, lambda x: a.has(x) and not b.has(x))


_ends = places | st.sampled_from([-np.inf, np.inf])
described_sets = st.recursive(
    st.builds(_interval, _ends, _ends, st.sampled_from(["both", "left", "right", "neither"]))
    | st.lists(places, max_size=4).map(lambda points: Described(mk.Points(points), points.__contains__))
    | st.just(Described(mk.Integers, lambda x: x % 1 == 0))
    | st.just(Described(mk.Naturals, lambda x: x % 1 == 0 and x >= 0)),
    lambda inner: (
        st.builds(_combined, inner, inner, st.sampled_from("|&-"))
        | inner.map(lambda a: Described(~a.region, lambda x: not a.has(x)))
    ),
    max_leaves=4,
)
