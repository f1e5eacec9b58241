"""`check_sampler`: whether independent draws come from a measure."""

from __future__ import annotations

import collections
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from measurekit.errors import NotConvergedError, UnsupportedError
from measurekit.joint.joint import Joint
from measurekit.measures.arguments import quiet
from measurekit.measures.measure import Measure
from measurekit.pieces.atoms import Atoms
from measurekit.sets import Interval
from measurekit.testing.columns import (
    Columns,
    Key,
    as_numbers,
    columns_of,
    pairs_among,
    precision,
    read_rate,
    require_measure,
    title,
)
from measurekit.testing.counts import (
    LARGEST,
    Count,
    Intervals,
    binomial_tail,
    cuts_of,
    evidence,
    fail,
)

REFUSALS = UnsupportedError, NotConvergedError
_REFERENCE_NUMBERS = 4_000_000
_MOST_MARGINALS, _MOST_JOINT_MARGINALS, _MOST_AXES, _SUSPECTS = 32, 3, 200, 16
_TINY = 1e-300


@quiet
def check_sampler(draws: Any, m: Measure, false_alarm: float = 1e-6) -> None:
    """Raise `AssertionError` unless the draws look like independent ones from the probability measure `m`.

    `draws` is shaped as `m.sample(n)` is: an array or, for a `Joint`, a dict of arrays. Right draws fail with
    a chance of at most `false_alarm`, whatever their number.

    >>> from measurekit.testing import check_sampler
    >>> check_sampler(np.random.default_rng(0).exponential(2, 5000), mk.Exponential(scale=2))
    """
    require_measure(m, "m")
    rate = read_rate(false_alarm)
    m._law  # noqa: B018
    if m.method == "monte carlo":
        raise UnsupportedError(
            "This measure is simulated, so its own error would raise false alarms. Check a sampler of a "
            "posterior with check_posterior."
        )
    columns = columns_of(draws, m)
    # Seeded by the draws, so that a verdict repeats and yet no one pilot sample serves all runs.
    seed = [zlib.crc32(as_numbers(each)[0].tobytes()) for each in columns.values()]
    check_columns(columns, m, rate, np.random.default_rng(seed))


def check_columns(columns: Columns, m: Measure, rate: float, rng: np.random.Generator) -> None:
    """Each entry against its marginal, and their dependence against the measure's own draws."""
    size, width = len(next(iter(columns.values()))), len(columns)
    most = max(_REFERENCE_NUMBERS // width, size)
    pilot = columns_of(m.sample(min(max(size, 2000), 50_000, most), rng), m)
    share = rate / width / min(width, 2)
    unchecked = [key for key in columns if not _fits_marginal(columns, key, m, pilot[key], share)]
    if width == 1 and not unchecked:
        return
    reference = columns_of(m.sample(min(max(4 * size, 4000), most), rng), m)
    tables = [as_numbers(columns[key], pilot[key], reference[key]) for key in columns]
    mixed = dict(zip(columns, tables, strict=True))
    blur = max(map(precision, columns.values()))
    for key in unchecked:
        cuts, is_atom = cuts_of(mixed[key][1])
        room = blur * (np.abs(cuts) + is_atom * _typical(mixed[key][1])) + _TINY
        if count := Intervals(cuts, is_atom, room).against_sample(mixed[key][0], mixed[key][2], share):
            _fail_on(count, f"draws of {title(key)}")
    if width > 1:
        names = [title(key) for key in columns]
        _check_dependence(names, [np.stack(each) for each in zip(*tables, strict=True)], blur, rate / 2)


def _fail_on(count: Count, subject: str) -> None:
    law = "an atom is drawn as often as its mass says" if count.lo == count.hi else "draws follow the cdf"
    fail(law, evidence(count, subject))


def _typical(values: np.ndarray) -> float:
    """The size of the numbers whose rounding an atom near 0 may have inherited."""
    return float(np.quantile(np.abs(values), 0.9))


def marginal(m: Measure, key: Key) -> Measure:
    name, index = key
    law = m[name] if isinstance(m, Joint) else m
    split = len(law.batch_shape)
    law = law[index[:split]] if split else law
    return law[index[split:]] if index[split:] else law


def _fits_marginal(columns: Columns, key: Key, m: Measure, pilot: np.ndarray, rate: float) -> bool:
    """False where the marginal is dear or has no exact cdf."""
    most = _MOST_JOINT_MARGINALS if isinstance(m, Joint) else _MOST_MARGINALS if m.event_shape else np.inf
    if len(columns) > most or len(m.event_shape) > 1:
        return False
    subject = "draws" if len(columns) == 1 else f"draws of {title(key)}"
    try:
        law = marginal(m, key)
        if law.method == "monte carlo":
            return False
        if law._labels:
            _check_labels(columns[key], law, rate, subject)
        else:
            check_numbers(columns[key], law, as_numbers(pilot)[0], rate, subject)
    except REFUSALS:
        return False
    return True


def _check_labels(column: np.ndarray, m: Measure, rate: float, subject: str) -> None:
    counts, masses = collections.Counter(column.tolist()), dict(zip(m.points, m.masses, strict=True))
    for label in counts.keys() - masses.keys():
        fail("draws lie in the support", f"{counts[label]:,} {subject} are {label!r}, which has no mass.")
    found, shares = np.array([counts[label] for label in masses]), m.masses
    chances = np.minimum(*[binomial_tail(len(column), found, shares, side) for side in (True, False)])
    if chances[k := np.argmin(chances)] <= rate / (2 * len(masses)):
        fail(
            "an atom is drawn as often as its mass says",
            f"{found[k]:,} of {len(column):,} {subject} are {m.points[k]!r}, where about "
            f"{shares[k] * len(column):,.1f} are expected (p = {chances[k]:.1g}).",
        )


def room_about(x: np.ndarray, m: Measure, pilot: np.ndarray, blur: float) -> np.ndarray:
    """How far from each `x` lie the floats that stand for the same point."""
    errors = [np.max(each.errors) for each in m.pieces if isinstance(each, Atoms)]
    inherited = blur * _typical(pilot) + 2 * max(errors, default=0.0)
    is_atom = m.atoms.local_density(x).dimension == 0
    return blur * np.abs(x) + np.where(is_atom, inherited, 0.0) + _TINY


def check_numbers(column: np.ndarray, m: Measure, pilot: np.ndarray, rate: float, subject: str) -> None:
    """Draws of a law on numbers. `pilot` is an independent sample, which says where to look."""
    if column.dtype == object:
        fail("draws lie in the support", f"Some {subject} are not numbers.")
    (draws,), blur = as_numbers(column), precision(column)
    _check_support(draws, m, blur * (np.abs(draws) + _typical(pilot)) + _TINY, subject)
    cuts, is_atom = cuts_of(pilot)
    if count := Intervals(cuts, is_atom, room_about(cuts, m, pilot, blur)).against_cdf(
        draws, m.cdf, 0.8 * rate
    ):
        _fail_on(count, subject)
    _check_extremes(draws, m, pilot, blur, 0.1 * rate, subject)
    _check_ties(draws, m, pilot, blur, 0.1 * rate, subject)


def _check_support(draws: np.ndarray, m: Measure, room: np.ndarray, subject: str) -> None:
    outside = np.flatnonzero(~m.support.contains(draws))
    for k in outside[np.linspace(0, len(outside) - 1, min(len(outside), _SUSPECTS)).astype(int)]:
        if (
            abs(draws[k]) < LARGEST
            and m.log_mass(Interval(draws[k] - room[k], draws[k] + room[k])) == -np.inf
        ):
            fail(
                "draws lie in the support", f"The {subject} include {float(draws[k])!r}, outside {m.support}."
            )


def _check_extremes(
    draws: np.ndarray, m: Measure, pilot: np.ndarray, blur: float, rate: float, subject: str
) -> None:
    """One of n draws lies in a tail of probability p with a chance of at most n p."""
    ends = np.array([draws.min(), draws.max()])
    room = room_about(ends, m, pilot, blur) + blur * _typical(pilot)
    for end, tail in (ends[0], m.cdf(ends[0] + room[0])), (ends[1], m.sf(ends[1] - room[1])):
        if 2 * len(draws) * tail <= rate:
            fail("draws follow the cdf", f"The {subject} reach {end:.6g}, in a tail of mass {tail:.1g}.")


def _check_ties(
    draws: np.ndarray, m: Measure, pilot: np.ndarray, blur: float, rate: float, subject: str
) -> None:
    """Given any one of the n draws, the number of others that equal it is at most binomial."""
    values, repeats = np.unique(draws, return_counts=True)
    tied = np.flatnonzero((repeats > 1) & (np.abs(values) < LARGEST))
    tied = tied[m.atoms.local_density(values[tied]).dimension > 0] if len(tied) else tied
    tied = tied[np.argsort(-repeats[tied])[:_SUSPECTS]]
    if not len(tied):
        return
    x, room = values[tied], blur * (np.abs(values[tied]) + _typical(pilot)) + _TINY
    shares = m.cdf(x + room) - m.cdf(x - room) + blur
    chances = len(draws) * binomial_tail(len(draws) - 1, repeats[tied] - 1, shares, True)
    if chances[k := np.argmin(chances)] <= rate:
        fail(
            "only atoms are drawn repeatedly",
            f"{repeats[tied][k]:,} {subject} equal {float(x[k])!r}, where the measure has no atom.",
        )


def _combinations(
    names: list[str], tables: list[np.ndarray]
) -> Iterator[tuple[str, list[np.ndarray], float]]:
    """Functions of several entries: each one's name, its values in each table, and its reach.

    Moving every entry by a small share of its size moves the function by at most that share of the reach.
    """
    pilot = tables[1]
    centre = np.median(pilot, axis=1, keepdims=True)
    spread = np.quantile(np.abs(pilot - centre), 0.8, axis=1, keepdims=True)
    spread = np.where(spread > 0, spread, np.abs(pilot - centre).max(axis=1, keepdims=True))
    spread = np.where(spread > 1e-9 * np.abs(centre), spread, 1 + np.abs(centre))
    scores = [np.clip((table - centre) / spread, -1e100, 1e100) for table in tables]
    bounded, reach = [np.arctan(each) for each in scores], (1 + np.abs(centre) / spread).ravel()
    sizes = np.abs(pilot).max(axis=1)
    for i, j in pairs_among(len(names)):
        pair, both = f"{names[i]} and {names[j]}", 2 * (reach[i] + reach[j])
        yield f"products of standardised {pair}", [t[i] * t[j] for t in bounded], both
        yield f"differences of standardised {pair}", [t[i] - t[j] for t in bounded], both
        yield f"differences in size of standardised {pair}", [abs(t[i]) - abs(t[j]) for t in bounded], both
        yield f"values of {names[i]} - {names[j]}", [t[i] - t[j] for t in tables], sizes[i] + sizes[j]
    yield "sums of all standardised entries", [t.sum(axis=0) for t in bounded], reach.sum()
    yield "squared lengths of the standardised draws", [(t * t).sum(axis=0) for t in bounded], 4 * reach.sum()
    if len(names) <= _MOST_AXES:
        # The axes of least spread are normal to any flat surface that holds the law.
        axes = np.linalg.eigh(np.cov(scores[1]))[1].T
        extent = reach + np.abs(scores[1]).max(axis=1)
        for k in sorted({*range(len(axes))[:3], *range(len(axes))[-3:]}):
            name = f"positions along principal axis {len(axes) - k}"
            yield name, [axes[k] @ each for each in scores], np.abs(axes[k]) @ extent


def _check_dependence(names: list[str], tables: list[np.ndarray], blur: float, rate: float) -> None:
    """`tables` holds the draws, the pilot and the reference, each with a row for every entry."""
    most = 4 * len(pairs_among(len(names))) + 8
    for name, (draws, pilot, reference), reach in _combinations(names, tables):
        intervals = Intervals(*cuts_of(pilot), blur * reach + _TINY)
        if count := intervals.against_sample(draws, reference, rate / most):
            fail("the entries of a draw depend on each other as the measure says", evidence(count, name))
