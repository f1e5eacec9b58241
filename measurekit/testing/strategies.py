"""Hypothesis strategies. Each lists its plainest choices first, which is where examples shrink to."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

import measurekit as mk
from measurekit._extras import optional
from measurekit.testing.catalogue import MAPS, PROBLEMS, Spelled

if TYPE_CHECKING:
    from hypothesis import strategies as st
else:
    st = optional("hypothesis.strategies", "testing")

# Coarse, so that ends, atoms and lattice points often coincide.
_places = st.integers(-8, 8).map(lambda k: k / 2)
_spreads = st.sampled_from([1.0, 2.0, 0.5, 3.0])
_shares = st.sampled_from([0.5, 0.25, 0.9, 0.01])
_scales = st.sampled_from([-1.0, 2.0, 0.5, 0.1, -3.0])
_closed: st.SearchStrategy[Any] = st.sampled_from(["both", "left", "right", "neither"])


def sets() -> st.SearchStrategy[mk.Set]:
    """Sets of numbers: intervals with any ends, points and lattices, and their unions and complements."""
    ends = _places | st.sampled_from([np.inf, -np.inf])
    return st.recursive(
        st.builds(lambda a, b, closed: mk.Interval(min(a, b), max(a, b), closed), ends, ends, _closed)
        | st.lists(_places, max_size=4).map(mk.Points)
        | st.sampled_from([mk.Positive, mk.Integers, mk.Naturals]),
        lambda inner: st.one_of(
            *(st.builds(each, inner, inner) for each in (operator.or_, operator.and_, operator.sub)),
            inner.map(operator.invert),
        ),
        max_leaves=4,
    )


def maps() -> st.SearchStrategy[Callable[[Any], Any]]:
    """Functions on the whole line: monotone, many-to-one, flat in parts or with jumps, and compositions."""
    return st.lists(st.sampled_from(MAPS), min_size=1, max_size=2).map(
        lambda steps: functools.reduce(Spelled.then, steps)
    )


def _few(items: st.SearchStrategy[Any]) -> st.SearchStrategy[list[Any]]:
    """One to three.

    Under `min_size`, or a filter that Hypothesis reads as it, the first is seldom shrunk away.
    """
    return st.lists(items, max_size=3).filter(lambda found: found != [])


def _families(heavy_tails: bool) -> st.SearchStrategy[mk.Measure]:
    light = [
        st.builds(mk.Dirac, _places),
        st.builds(mk.Normal, _places, _spreads),
        st.builds(lambda lo, width: mk.Uniform(lo, lo + width), _places, _spreads),
        st.builds(mk.Exponential, rate=_spreads),
        st.builds(mk.Gamma, st.sampled_from([2.0, 0.5, 0.25]), rate=_spreads),
        st.builds(mk.Beta, _spreads, _spreads),
        st.builds(mk.Laplace, _places, _spreads),
        st.builds(mk.Poisson, _spreads),
        st.builds(mk.Binomial, st.integers(1, 6), _shares),
    ]
    heavy = [
        st.builds(mk.Cauchy, _places, _spreads),
        st.builds(mk.StudentT, _spreads),
        st.builds(mk.Pareto, _spreads, scale=_spreads),
    ]
    return st.one_of(light + heavy * heavy_tails)


@st.composite
def _laws(draw: st.DrawFn, heavy_tails: bool) -> mk.Measure:
    """A named law, perhaps moved, and then perhaps cut, clipped or mapped."""
    m = draw(_families(heavy_tails))
    if draw(st.booleans()):
        m = m.scale(draw(_scales))
    if shift := draw(st.just(0.0) | _places):
        m = m.shift(shift)
    change = draw(st.sampled_from(["none", "censor", "edge atom", "gap", "given", "map"]))
    if change == "none":
        return m
    if change == "map":
        # Endless atoms at uneven places are past the limits of some queries.
        bounded = m if m.continuous.mass() else m.censor(*m.interval(0.999))
        return bounded.map(draw(st.sampled_from(MAPS)))
    lo = float(np.floor(2 * m.median()) / 2)
    if change == "censor":
        return m.censor(**{draw(st.sampled_from(["lower", "upper"])): lo})
    if change == "edge atom":
        edge = m.quantile(0)
        return 0.5 * mk.Dirac(edge if np.isfinite(edge) else lo) + 0.5 * m
    region = ~mk.Interval(lo, lo + draw(_spreads), draw(_closed)) if change == "gap" else draw(sets())
    return m.given(region) if m.mass(region) > 1e-6 else m


@st.composite
def probability_measures(draw: st.DrawFn, *, heavy_tails: bool = True) -> mk.Measure:
    """Laws on numbers: mixtures with atoms on edges, lattices, gaps, poles and heavy tails.

    With `heavy_tails=False` every moment is finite.
    """
    first, *others = draw(_few(_laws(heavy_tails)))
    if not others:
        return first
    share = draw(_shares)
    rest = round((1 - share) / len(others), 3)
    return sum((rest * each for each in others), share * first)


@st.composite
def measures(draw: st.DrawFn, *, finite: bool = False) -> mk.Measure:
    """Weighted sums of such laws, and of Lebesgue and counting measure. The mass may be 0 or infinite.

    With `finite=True` it is neither, so the measure can be normalised.
    """
    terms = _laws(True)
    if not finite:
        countable = sets().map(lambda region: mk.Counting(region & mk.Integers))
        terms = st.one_of(terms, _laws(False), sets().map(mk.Lebesgue), countable)
    parts = draw(_few(st.tuples(_spreads, terms)))
    return functools.reduce(operator.add, [m if weight == 1 else weight * m for weight, m in parts])


@st.composite
def bayes_problems(draw: st.DrawFn) -> tuple[mk.Measure, Callable[..., mk.Measure], np.ndarray]:
    """`(prior, model, data)` with a proper prior and data that the model made, so a posterior exists.

    The models are conjugate or not, with fixed atoms, moving edges and moving atoms. Priors have atoms too.
    """
    priors, model = draw(st.sampled_from(PROBLEMS))
    prior = draw(st.sampled_from(priors()))
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    truth = prior.sample(rng=rng)
    law = model(**truth) if isinstance(truth, dict) else model(truth)
    return prior, model, law.sample(draw(st.integers(1, 6)), rng)
