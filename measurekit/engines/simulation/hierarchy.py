"""Coordinates in which a hierarchy has no funnel.

An effect whose spread is itself a variable is measured from its mean given the variables before it, in
units of its standard deviation given them. Both come from its own law and a normal likeness of the rest of
the density. So it is non-centred where the data say little about it, and centred where they say much.
"""

import itertools
from typing import NamedTuple

import numpy as np

from measurekit._threads import cached_property
from measurekit.engines.simulation.peaks import Height
from measurekit.engines.simulation.search import rough_peak
from measurekit.engines.simulation.target import Target
from measurekit.expr import Program, Value, Variable, is_traced, substitute, variables_of
from measurekit.expr.gradient import Gradient
from measurekit.numerics.quadrature.panels import Floats

_MOST_ROUNDS = 6
_SETTLED = 0.1
"""The change in the log of every standard deviation at which the rounds stop."""
_NECK_DEPTHS = 14.0, 20.0
_SPARSE = 4
_FINEST = 1e-14
"""A spread under this share of its centre is lost to rounding."""


class Effect(NamedTuple):
    """`unit` times the variable's free coordinate, such as its log, has about this `centre` and `spread`."""

    variable: Variable
    centre: Value
    spread: Value
    unit: Value = 1.0


class Hierarchy(NamedTuple):
    effects: tuple[Effect, ...] = ()
    rest: Value = 0.0
    """The log-density without the laws of the effects."""


class _Likeness(NamedTuple):
    """The rest of the density pulls each effect x with the force `pull + slopes @ others - precision * x`."""

    precision: Floats
    pull: Floats
    slopes: Floats


class _Centred(Target):
    """Each effect is its own coordinate. `effects` are by their places among the variables."""

    def __init__(self, plain: Target, effects: dict[int, Effect]) -> None:
        self._effects, self.spreads = effects, _spreads(plain, effects)
        self._known: dict[Value, Value] = {}
        super().__init__(*plain.problem)

    def _free(self, place: int, exact: dict[Variable, Value]) -> tuple[Value, Value]:
        if place not in self._effects:
            return super()._free(place, exact)
        parts = self._effects[place][1:]
        self._known |= {each: substitute(each, exact) for each in parts if each not in self._known}
        centre, spread, unit = map(self._known.__getitem__, parts)
        effect, log_slope = self._effect(place, centre, spread)
        return (effect / unit, log_slope - np.log(unit)) if is_traced(unit) else (effect, log_slope)

    def _effect(self, place: int, centre: Value, spread: Value) -> tuple[Value, Value]:
        return self.coordinates[place], 0.0


class Standardised(_Centred):
    """`runs` are the places of effects that do not pull on one another."""

    def __init__(
        self, plain: Target, effects: dict[int, Effect], runs: list[list[int]], likeness: _Likeness
    ) -> None:
        self._likeness, self._runs = likeness, {run[0]: run for run in runs}
        self._pulls: dict[int, Value] = {}
        self._moved: dict[int, Value] = {}
        self._laws: dict[tuple[Value, Value], None] = {}
        super().__init__(plain, effects)

    def _effect(self, place: int, centre: Value, spread: Value) -> tuple[Value, Value]:
        if run := self._runs.get(place):
            self._pulls |= dict(zip(run, self._pulls_on(run), strict=True))
        self._laws[centre, spread] = None
        precision = self._likeness.precision[place]
        variance = 1 / (spread**-2.0 + precision)
        shift = variance * (self._pulls[place] - precision * centre)
        self._moved[place] = centre + (shift + np.sqrt(variance) * self.coordinates[place])
        return self._moved[place], 0.5 * np.log(variance)

    def _pulls_on(self, run: list[int]) -> list[Value]:
        slopes, pulls = self._likeness.slopes[run], self._likeness.pull[run]
        used = np.flatnonzero(slopes.any(axis=0)).tolist()
        others = {i: self._moved.get(i, self.coordinates[i]) for i in used}
        if np.count_nonzero(slopes) > _SPARSE * len(run):
            return list(pulls + slopes[:, used] @ np.stack(list(others.values())))
        return [
            sum((row[i] * others[i] for i in np.flatnonzero(row).tolist()), pull)
            for row, pull in zip(slopes, pulls, strict=True)
        ]

    def _resolved(self, margin: float = 1.0) -> list[Value]:
        return [
            spread**2 > (margin * _FINEST * centre) ** 2
            for centre, spread in self._laws
            if is_traced(centre) or centre
        ]

    def is_at_rounding(self, points: Floats) -> np.ndarray:
        resolved = Program([True, *self._resolved(100.0)], self.coordinates)(*points.T)
        return super().is_at_rounding(points) | ~np.all(resolved, axis=0)

    def has_endless_neck(self, height: Height, point: Floats) -> bool:
        start, axes = point.copy(), np.eye(len(point))[list(self.spreads)]
        start[list(self._effects)] = 0.0
        near, far = (height(start + depth * np.vstack([axes, -axes])) for depth in _NECK_DEPTHS)
        return bool(np.any(far > near + 1))

    @cached_property
    def _plain_points(self) -> Program:
        moved = [self._moved.get(i, each) for i, each in enumerate(self.coordinates)]
        return Program(moved, self.coordinates)

    def plain_point(self, point: Floats) -> Floats:
        return np.array(self._plain_points(*point))


def standardised(plain: Target, hierarchy: Hierarchy, rng: np.random.Generator) -> Target:
    """The same density. The likeness is taken at the peak, and again at the peak that it leads to."""
    places = {each: i for i, each in enumerate(plain.variables)}
    effects = {
        places[each.variable]: each
        for each in hierarchy.effects
        if plain.has_own_ends(each.variable)
        and all(places[parent] < places[each.variable] for parent in variables_of(*each[1:]))
    }
    if not effects or plain.is_counted:
        return plain
    effects, size = dict(sorted(effects.items())), len(places)
    fitting = _Fitting(_Centred(plain, effects), effects, hierarchy.rest)
    likeness, start = _Likeness(np.ones(size), np.zeros(size), np.zeros((size, size))), None
    target = Standardised(plain, effects, fitting.runs, likeness)
    for _ in range(_MOST_ROUNDS):
        point = target.plain_point(rough_peak(target, rng, start).point)
        if (found := fitting.at(point, likeness)) is None:
            break
        likeness, change = found
        target = Standardised(plain, effects, fitting.runs, likeness)
        start = point.copy()
        start[list(effects)] = 0.0
        if change < _SETTLED:
            break
    return target


class _Fitting:
    def __init__(self, plain: Target, effects: dict[int, Effect], rest: Value) -> None:
        self.plain, self.own, self.runs = plain, list(effects), _runs(effects)
        self.slope = Gradient(plain.in_coordinates(rest), plain.coordinates)
        laws = np.stack([np.stack([each.centre, each.spread]) for each in effects.values()], axis=1)
        self.laws = Program([plain.in_coordinates(laws)], plain.coordinates)
        self.is_linear = ~np.isin(np.arange(len(plain.variables)), plain.spreads)

    def at(self, point: Floats, before: _Likeness) -> tuple[_Likeness, float] | None:
        """The likeness about a peak, and how much it changes the effects' widths. None where floats fail."""
        size, own = len(point), self.own
        centres, priors, gaps = np.zeros(size), np.zeros(size), np.eye(size)
        centres[own], spreads = self.laws.first(*point)
        priors[own] = spreads**-2.0
        nudges = 1e-6 * (1 + np.abs(point))
        moved = self.laws.first(*(point + np.diag(nudges)).T)[:, 0]
        gaps[own] -= (moved - centres[own]).T / nudges
        # A wide step sees the curvature of a likelihood with kinks.
        steps = 0.5 / np.sqrt(priors + before.precision)[own, None]
        behind, ahead = (self.slope(point + side * steps * np.eye(size)[own])[1] for side in (-1, 1))
        bends = np.zeros((size, size))
        bends[own] = (behind - ahead) / (2 * steps)
        bends[:, own] = bends[own].T.copy()
        if not np.isfinite([bends, gaps * priors]).all():
            return None
        precision, slopes, is_given = np.zeros(size), np.zeros((size, size)), self.is_linear.copy()
        # Later effects are integrated out, as if normal, before the turn of the earlier ones.
        for run in reversed(self.runs):
            is_given[run] = False
            precision[run] = bends[run, run] = np.maximum(bends[run, run], 0.0)
            slopes[run] = -bends[run] * is_given * (precision[run, None] > 0)
            bends += gaps[run].T * priors[run] @ gaps[run]
            bends -= bends[:, run] @ np.linalg.solve(bends[np.ix_(run, run)], bends[run])
        pull = precision * point + priors * (point - centres) - slopes @ point
        change = np.log((priors + precision)[own] / (priors + before.precision)[own]) / 2
        return _Likeness(precision, pull, slopes), float(np.abs(change).max())


def _spreads(plain: Target, effects: dict[int, Effect]) -> tuple[int, ...]:
    used = variables_of(*[each.spread for each in effects.values()])
    return tuple(i for i, each in enumerate(plain.variables) if each in used)


def _runs(effects: dict[int, Effect]) -> list[list[int]]:
    """The entries of one vector go together, unless the law of one depends on another."""
    runs: list[list[int]] = []
    for _, places in itertools.groupby(effects, lambda i: effects[i].variable.name.partition("[")[0]):
        members: set[Variable] | None = None
        for place in places:
            if members is None or not members.isdisjoint(variables_of(*effects[place][1:])):
                members = set()
                runs.append([])
            members.add(effects[place].variable)
            runs[-1].append(place)
    return runs
