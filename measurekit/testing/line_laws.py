"""The laws of a probability measure on numbers, each of which compares two routes to one answer."""

from __future__ import annotations

from typing import Any

import numpy as np

from measurekit._threads import cached_property
from measurekit.errors import UndefinedError
from measurekit.measures.measure import Measure
from measurekit.pieces.line import Line
from measurekit.sets import Interval, Points
from measurekit.testing.columns import as_numbers
from measurekit.testing.counts import LARGEST, fail
from measurekit.testing.samplers import check_numbers, room_about

SAMPLE_SIZE, FALSE_ALARM = 4000, 1e-9
_LEVELS = np.array([1e-4, 0.013, 0.11, 0.25, 0.37, 0.5, 0.63, 0.75, 0.89, 0.987, 1 - 1e-4])
_FLOOR = 1e-9
_BLUR = 1e-12


def agree(law: str, one: Any, other: Any, rtol: float = 1e-6, floor: Any = 0.0, at: Any = None) -> None:
    one, other = np.broadcast_arrays(one, other)
    wrong = np.flatnonzero(~np.isclose(one, other, rtol, floor))
    if len(wrong):
        place = "" if at is None else f" at {float(np.ravel(at)[wrong[0]])!r}"
        fail(law, f"One route gives {one.flat[wrong[0]]:.10g}{place}, the other {other.flat[wrong[0]]:.10g}.")


class OnLine:
    """A probability measure on numbers, with the places at which to question it."""

    def __init__(self, m: Measure) -> None:
        self.m = m

    @cached_property
    def pilot(self) -> np.ndarray:
        draws = self.m.sample(SAMPLE_SIZE, rng=1)
        if np.isnan(draws).any():
            fail("draws lie in the support", "Some are NaN.")
        return np.sort(as_numbers(draws)[0])

    @cached_property
    def places(self) -> np.ndarray:
        """Sorted draws from the body and both tails. Heavy atoms are among them."""
        x = np.unique(self.pilot[(_LEVELS * SAMPLE_SIZE).astype(int)])
        return x[np.abs(x) < LARGEST]

    def room(self, x: np.ndarray) -> np.ndarray:
        return room_about(x, self.m, self.pilot, _BLUR)


def _the_support_holds_all_the_mass(line: OnLine) -> None:
    agree("the support holds all the mass", line.m.mass(line.m.support), 1.0)


def _the_base_dominates(line: OnLine) -> None:
    if not line.m << line.m.base:
        fail("the base dominates the measure", f"The base is {line.m.base}.")


def _mass_is_additive(line: OnLine) -> None:
    m, x = line.m, line.places
    if len(x):
        region = Interval(x[len(x) // 4], x[len(x) // 2], "right") | Points([x[-1]])
        agree("mass is additive", m.mass(region) + m.mass(~region), 1.0)
        agree("restrict keeps the mass of its set", m.restrict(region).mass(), m.mass(region), floor=_FLOOR)


def _the_tails_agree(line: OnLine) -> None:
    m, x = line.m, line.places
    cdf, sf = m.cdf(x), m.sf(x)
    agree("cdf and sf add up to 1", cdf + sf, 1.0, at=x)
    agree("the cdf rises from 0 to 1", cdf, np.maximum.accumulate(np.clip(cdf, 0, 1)), floor=_FLOOR, at=x)
    agree("the cdf rises from 0 to 1", m.cdf([-np.inf, np.inf]), [0.0, 1.0], floor=_FLOOR)
    agree("logcdf is the log of the cdf", np.exp(m.logcdf(x)), cdf, floor=_FLOOR, at=x)
    agree("logsf is the log of sf", np.exp(m.logsf(x)), sf, floor=_FLOOR, at=x)
    half_lines = [m.prob(Interval(-np.inf, each)) for each in x[::3]]
    agree("the cdf is the probability of a half-line", half_lines, cdf[::3], floor=_FLOOR, at=x[::3])


def _the_density_at_an_atom_is_its_mass(line: OnLine) -> None:
    m, x = line.m, line.places
    masses = np.array([m.mass(Points([each])) for each in x])
    claimed = np.where(m.local_density(x).dimension == 0, m.pdf(x), 0.0)
    agree("the density at an atom is its mass, and other points have none", claimed, masses, at=x)
    room = line.room(x)
    jumps = m.cdf(x + room) - m.cdf(x - room)
    agree("the cdf jumps by an atom's mass", np.minimum(jumps, masses), masses, floor=_FLOOR, at=x)


def _quantiles_invert_the_cdf(line: OnLine) -> None:
    m = line.m
    for name, x in ("quantile", m.quantile(_LEVELS)), ("isf", m.isf(1 - _LEVELS)):
        if np.isnan(x).any():
            fail(f"{name} inverts the cdf", "It gives NaN.")
        is_plain = np.abs(x) < LARGEST
        x, levels = x[is_plain], _LEVELS[is_plain]
        room = line.room(x) + 1e-8 * np.abs(x)
        reached = np.clip(levels, m.cdf(x - room), m.cdf(x + room))
        agree(f"{name} inverts the cdf", reached, levels, floor=1e-7, at=x)


def _misfit(m: Measure, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each cell between `ends`: its mass, the density's integral, and whether they surely differ."""
    part, half = m.continuous, np.diff(ends) / 2
    integrals = []
    for order in 7, 12:
        nodes, weights = np.polynomial.legendre.leggauss(order)
        integrals.append(half * (part.pdf((ends[:-1] + half)[:, None] + half[:, None] * nodes) @ weights))
    masses = part.mass(Interval(ends[:-1], ends[1:]))
    is_smooth = np.isclose(integrals[0], integrals[1], 1e-7, 0) & (half > 1e-8 * np.abs(ends[1:]))
    return masses, integrals[1], is_smooth & ~np.isclose(masses, integrals[1], 1e-5, _FLOOR)


def _the_density_integrates_to_the_mass(line: OnLine) -> None:
    """A jump or a spike that the nodes miss spoils one part of a cell. A wrong density spoils them all."""
    m = line.m
    ends = np.unique(line.pilot[:: SAMPLE_SIZE // 24])
    ends = ends[np.abs(ends) < LARGEST]
    if len(ends) < 2 or not m.continuous.pieces:
        return
    for k in np.flatnonzero(_misfit(m, ends)[2])[:4]:
        parts = np.linspace(ends[k], ends[k + 1], 9)
        masses, integrals, differs = _misfit(m, parts)
        if differs.sum() > 4:
            law = "the density integrates to the mass"
            agree(law, integrals[differs], masses[differs], at=parts[:-1][differs])


def _moments_are_integrals(line: OnLine) -> None:
    m = line.m
    if not all(each.formula("mean") or each.formula("var") for each in m.pieces if isinstance(each, Line)):
        return  # Both routes would be the same quadrature.
    try:
        mean, var = m.mean(), m.var()
    except UndefinedError:
        return
    if not var >= 0:
        fail("a variance is not negative", f"It is {var}.")
    if np.isfinite(var):
        centre, floor = line.pilot[SAMPLE_SIZE // 2], 1e-6 * m.std() + 1e-8 * abs(mean)
        agree("the mean is the integral of x", centre + m.expect(lambda x: x - centre), mean, 0, floor)
        spread = m.expect(lambda x: (x - mean) ** 2)
        agree("the variance is the integral of (x - mean)²", spread, var, floor=(_BLUR * 1e3 * mean) ** 2)


def _draws_follow_the_cdf(line: OnLine) -> None:
    check_numbers(line.m.sample(SAMPLE_SIZE, rng=0).astype(float), line.m, line.pilot, FALSE_ALARM, "draws")


LINE_LAWS = (
    _the_density_integrates_to_the_mass,
    _the_tails_agree,
    _the_density_at_an_atom_is_its_mass,
    _the_support_holds_all_the_mass,
    _the_base_dominates,
    _mass_is_additive,
    _quantiles_invert_the_cdf,
    _moments_are_integrals,
    _draws_follow_the_cdf,
)
