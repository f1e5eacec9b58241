"""`check_measure`: whether a measure's answers agree with one another."""

from __future__ import annotations

import contextlib
import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle
import numpy as np

from measurekit.errors import UndefinedError, UnsupportedError
from measurekit.families.family import Family
from measurekit.joint.joint import Joint
from measurekit.measures.arguments import quiet
from measurekit.measures.measure import Measure
from measurekit.sets import Interval
from measurekit.testing.columns import as_numbers, columns_of, require_measure, title
from measurekit.testing.counts import fail
from measurekit.testing.line_laws import FALSE_ALARM, LINE_LAWS, SAMPLE_SIZE, OnLine, agree
from measurekit.testing.samplers import REFUSALS, check_columns, check_numbers, marginal

_MOST_MEMBERS = 6
_WINDOWS = (-3.0, 3.0), (0.25, 0.75), (1.5, 4.0), (-4.0, -1.5), (-1e3, 1e3), (-1e9, 1e9)


@quiet
def check_measure(m: Measure) -> None:
    """Raise `AssertionError` where the masses, density, cdf, quantiles, moments and draws of `m` disagree.

    A law is passed over if the measure refuses a question that it needs. The verdict repeats.

    >>> from measurekit.testing import check_measure
    >>> check_measure(0.3 * mk.Dirac(0) + 0.7 * mk.Gamma(0.5, rate=1))
    """
    require_measure(m, "m")
    if m._is_symbolic or m._is_traced:
        raise UnsupportedError("check_measure needs plain numbers as parameters. Give each symbol a value.")
    try:
        _check(m)
    except AssertionError as error:
        raise AssertionError(f"{error} The measure is {m!r:.500}.") from None


def _obeys(law: Callable[..., None], *arguments: Any) -> None:
    with contextlib.suppress(*REFUSALS):
        law(*arguments)


def _spread_over(items: list[Any]) -> list[Any]:
    return [items[k] for k in np.linspace(0, len(items) - 1, min(len(items), _MOST_MEMBERS)).astype(int)]


def _check(m: Measure) -> None:
    if m.batch_shape:
        for index in _spread_over(list(np.ndindex(m.batch_shape))):
            _check(m[index])
            _obeys(_a_batch_answers_as_its_members, m, index)
        return
    mass = m.mass()
    if not mass >= 0:
        fail("mass is not negative", f"The mass is {mass}.")
    if isinstance(m, Family):
        agree("a family's density integrates to 1", mass, 1.0, _accuracy(m))
    agree("log_mass is the log of the mass", np.exp(m.log_mass()), mass)
    _obeys(_the_parts_add_up, m)
    is_on_line = not (m.event_shape or m._labels or isinstance(m, Joint))
    if m.log_mass() == np.inf and is_on_line:
        _obeys(_check_finite_part, m)
    if not np.isfinite(m.log_mass()):
        return
    law = m if abs(mass - 1) < 1e-12 else m.normalize()
    agree("normalize gives mass 1", law.mass(), 1.0, _accuracy(m))
    _obeys(_draws_have_the_density_of_every_copy, m, law)
    if is_on_line:
        line = OnLine(law)
        for each in LINE_LAWS if m.method != "monte carlo" else ():
            _obeys(each, line)
    elif m.method != "monte carlo":
        _obeys(_labels_have_their_masses if m._labels else _draws_follow_the_marginals, law)


def _accuracy(m: Measure) -> float:
    return 1e-6 + 10 * m.error


def _the_parts_add_up(m: Measure) -> None:
    parts = m.atoms.mass() + m.continuous.mass()
    agree("the atoms and the continuous part add up to the measure", parts, m.mass(), _accuracy(m))


def _check_finite_part(m: Measure) -> None:
    for lo, hi in _WINDOWS:
        window = Interval(lo, hi)
        agree("mass is additive", m.mass(window) + m.mass(~window), np.inf)
        if np.isfinite(m.log_mass(window)):
            _check(m.restrict(window))
            return


def _a_batch_answers_as_its_members(m: Measure, index: tuple[int, ...]) -> None:
    law, member = "a batch answers as its members do", m[index]
    agree(law, m.mass()[index], member.mass(), _accuracy(member))
    if np.isfinite(member.log_mass()):
        x = member.normalize().sample(rng=0)
        agree(law, m.pdf(x)[index], member.pdf(x), _accuracy(member))


def _draws_have_the_density_of_every_copy(m: Measure, law: Measure) -> None:
    x = law.sample(8, rng=0)
    log = m.logpdf(x)
    if np.isnan(log).any():
        fail("a density is a number", f"It is NaN at some of {x}.")
    agree("pdf is the exponential of logpdf", m.pdf(x), np.exp(log), floor=1e-300)
    copy = pickle.loads(cloudpickle.dumps(m))
    others = {
        "pickling": copy.logpdf(x),
        "normalize": law.logpdf(x) + m.log_mass(),
        "a weight": (2 * m).logpdf(x) - np.log(2),
    }
    for name, other in others.items():
        agree(f"{name} keeps the shape of the density", other, log, floor=_accuracy(m))


def _labels_have_their_masses(m: Measure) -> None:
    agree("the density at an atom is its mass", m.pdf(m.points), m.masses)
    agree("the masses of the atoms add up", m.masses.sum(), 1.0)
    rng = np.random.default_rng(0)
    check_columns(columns_of(m.sample(SAMPLE_SIZE, rng), m), m, FALSE_ALARM, rng)


def _draws_follow_the_marginals(m: Measure) -> None:
    draws, pilot = (columns_of(m.sample(SAMPLE_SIZE, rng=seed), m) for seed in (0, 1))

    def follows(key: Any) -> None:
        law = marginal(m, key)
        agree("a marginal keeps the mass", law.mass(), 1.0, _accuracy(law))
        if law.method != "monte carlo" and not law._labels:
            subject = f"draws of {title(key)}"
            check_numbers(draws[key], law, as_numbers(pilot[key])[0], FALSE_ALARM / _MOST_MEMBERS, subject)
            if m.event_shape:
                with contextlib.suppress(UndefinedError):
                    mean, own = m.mean()[key[1]], law.mean()
                    agree("the mean holds the marginals' means", mean, own, floor=1e-6 * np.ptp(pilot[key]))

    for key in _spread_over(list(draws)):
        _obeys(follows, key)
