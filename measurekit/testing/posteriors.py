"""`check_posterior`: whether a sampler draws from the posterior, on data that the model itself made."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from measurekit.bayes.posterior import posterior
from measurekit.errors import InvalidDataError, InvalidParameterError, MeasureError, UndefinedError
from measurekit.measures.measure import Measure
from measurekit.measures.probability import Seed
from measurekit.sets.matching import cluster
from measurekit.testing.columns import (
    Columns,
    as_numbers,
    columns_of,
    pairs_among,
    precision,
    read_rate,
    require_measure,
    title,
)
from measurekit.testing.counts import Intervals, evidence, fail
from measurekit.testing.samplers import check_columns

Sampler = Callable[[Any, int, np.random.Generator], Any]

_EXACT_TRIALS, _EXACT_DRAWS = 8, 2000
_TRIALS_BESIDE_EXACT, _TRIALS_ALONE, _RANKED_DRAWS = 100, 600, 49
_MOST_EXACT_ENTRIES = 32
_RANK_CUTS = np.array([0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98])


class Trials(NamedTuple):
    """A way to make data from parameters that the prior drew, and to ask the sampler about them."""

    prior: Measure
    model: Callable[..., Measure]
    sampler: Sampler
    rows: int
    rng: np.random.Generator

    def simulated(self, count: int) -> Iterator[tuple[Columns, np.ndarray]]:
        """The true parameters and their data."""
        truths = self.prior.sample(count, self.rng)
        columns, arguments = columns_of(truths, self.prior), inspect.signature(self.model).parameters
        takes_all = any(each.kind is each.VAR_KEYWORD for each in arguments.values())
        for k in range(count):
            if isinstance(truths, dict):
                law = self.model(
                    **{n: _plain(x[k]) for n, x in truths.items() if takes_all or n in arguments}
                )
            else:
                law = self.model(_plain(truths[k]))
            require_measure(law, "What the model returns")
            data = law.sample(None if law.batch_shape else self.rows, self.rng)
            yield {key: column[k : k + 1] for key, column in columns.items()}, data

    def draws(self, data: np.ndarray, size: int) -> Columns:
        columns = columns_of(self.sampler(data.copy(), size, self.rng), self.prior)
        if (found := len(next(iter(columns.values())))) != size:
            raise InvalidDataError(f"The sampler was asked for {size} draws, and returned {found}.")
        return columns


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def check_posterior(
    prior: Measure,
    model: Callable[..., Measure],
    sampler: Sampler,
    rows: int = 5,
    false_alarm: float = 1e-6,
    rng: Seed = None,
) -> None:
    """Raise `AssertionError` unless `sampler(data, size, rng)` gives independent draws from the posterior.

    The sampler returns an array or, for a `Joint` prior, a dict of arrays. It is given data sets of `rows`
    rows that the prior and the model made; a batched model fixes its own number of rows. A right sampler
    fails with a chance of at most `false_alarm`.

    >>> from measurekit.testing import check_posterior
    >>> def sampler(data, size, rng):
    ...     return rng.beta(1 + sum(data), 1 + len(data) - sum(data), size)
    >>> check_posterior(mk.Beta(1, 1), lambda p: mk.Bernoulli(p), sampler, rng=0)
    """
    require_measure(prior, "prior")
    for name, function in ("model", model), ("sampler", sampler):
        if not callable(function):
            raise TypeError(f"{name} must be a function, not {function!r:.60}.")
    if not isinstance(rows, int | np.integer):
        raise TypeError(f"rows must be a whole number, not {rows!r:.60}.")
    if rows < 1:
        raise InvalidParameterError(f"rows must be at least 1, but is {rows}.")
    rate, prior = read_rate(false_alarm), prior.product()
    if prior.log_mass() == np.inf:
        raise UndefinedError("The prior is improper, so it cannot make data. Check with a proper one.")
    law = prior if abs(prior.log_mass()) < 1e-12 else prior.normalize()
    trials = Trials(law, model, sampler, rows, np.random.default_rng(0 if rng is None else rng))
    is_exact = _compare_with_exact(trials, rate / 2)
    _check_ranks(trials, _TRIALS_BESIDE_EXACT if is_exact else _TRIALS_ALONE, rate / 2)


def _compare_with_exact(trials: Trials, rate: float) -> bool:
    """Hold many draws against the library's posterior, for a few data sets. False if it has no exact one."""
    for truth, data in trials.simulated(_EXACT_TRIALS):
        try:
            exact = posterior(trials.prior, trials.model, data, atol=0)
        except MeasureError:
            return False
        if exact.method == "monte carlo" or len(truth) > _MOST_EXACT_ENTRIES:
            return False
        columns = trials.draws(data, _EXACT_DRAWS)
        try:
            with np.errstate(all="ignore"):
                check_columns(columns, exact, rate / _EXACT_TRIALS, trials.rng)
        except MeasureError:
            return False
        except AssertionError as error:
            shown = np.array2string(data, separator=", ", threshold=20)
            raise AssertionError(f"{error} The measure is the posterior given the data {shown}.") from None
    return True


def _quantities(truth: Columns, draws: Columns) -> Iterator[tuple[str, np.ndarray]]:
    """Values for the truth and then each draw. They treat all alike, so the truth's rank stays uniform."""
    names, centred = [title(key) for key in draws], []
    for name, (key, column) in zip(names, draws.items(), strict=True):
        values = np.concatenate(as_numbers(truth[key], column))
        places = cluster(values, precision(column) * np.abs(values))[2]
        repeats = np.bincount(places)
        centred.append((np.cumsum(repeats) - repeats / 2)[places] - len(values) / 2)
        yield name, places
        yield f"the number of draws that tie with {name}", repeats[places]
    for i, j in pairs_among(len(names)):
        yield f"the product of centred {names[i]} and {names[j]}", centred[i] * centred[j]


def _uniform_rank(values: np.ndarray, rng: np.random.Generator) -> float:
    """The place of the first value among all, with ties broken at random: exactly uniform on (0, 1)."""
    return float((np.sum(values < values[0]) + rng.random() * np.sum(values == values[0])) / len(values))


def _groups(data_sets: list[np.ndarray]) -> dict[str, np.ndarray]:
    """Kinds of data set. Ranks are uniform within each, which draws from the prior do not achieve."""
    rows = [each.reshape(len(each), -1) for each in as_numbers(*[np.ravel(each) for each in data_sets])]
    table = np.stack(rows).reshape(len(rows), len(data_sets[0]), -1)
    trend = np.arange(table.shape[1]) - (table.shape[1] - 1) / 2
    statistics = {
        "level": table[..., 0].mean(axis=1),
        "spread": np.ptp(table[..., 0], axis=1),
        "trend": table[..., 0] @ trend,
        "number of distinct rows": np.array([len(np.unique(each, axis=0)) for each in table]),
    }
    groups = {"data sets": np.ones(len(table), bool)}
    for name, values in statistics.items():
        middle = np.median(values)
        is_high = values > middle if np.any(values > middle) else values >= middle
        if not is_high.all():
            groups |= {f"data sets of high {name}": is_high, f"data sets of low {name}": ~is_high}
    return {name: chosen for name, chosen in groups.items() if chosen.any()}


def _check_ranks(trials: Trials, count: int, rate: float) -> None:
    """Given the data, the truth is one more draw from the posterior. This needs no posterior of ours."""
    ranks: dict[str, list[float]] = {}
    data_sets = []
    for truth, data in trials.simulated(count):
        data_sets.append(data)
        for name, values in _quantities(truth, trials.draws(data, _RANKED_DRAWS)):
            ranks.setdefault(name, []).append(_uniform_rank(values, trials.rng))
    with np.errstate(all="ignore"):
        groups = _groups(data_sets)
    intervals = Intervals(_RANK_CUTS, np.zeros(len(_RANK_CUTS), bool), 0.0)
    share = rate / len(ranks) / len(groups)
    for group, chosen in groups.items():
        for name, found in ranks.items():
            if wrong := intervals.against_cdf(np.array(found)[chosen], lambda u: np.clip(u, 0, 1), share):
                fail(
                    "the true parameter ranks uniformly among the draws",
                    f"For {name}, {evidence(wrong, f'ranks from {group}')}",
                )
