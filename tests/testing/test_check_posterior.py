import numpy as np
import pytest
from hypothesis import given, settings
from scipy import stats

import measurekit as mk
from measurekit import testing
from measurekit.testing import check_posterior, posteriors

COUNTS = mk.Gamma(2, rate=1), lambda rate: mk.Poisson(rate)
SPIKE = 0.5 * mk.Dirac(0) + 0.5 * mk.Normal(0, 1), lambda t: mk.Normal(t, 1)
SUM = mk.Joint(a=mk.Normal(0, 1), b=mk.Normal(0, 1)), lambda a, b: mk.Normal(a + b, 1)


def counts(extra=0.0):
    return lambda data, size, rng: rng.gamma(2 + data.sum() + extra, 1 / (1 + len(data)), size)


def from_the_prior(data, size, rng):
    return rng.gamma(2, 1, size)


def spike(place=0.0):
    def sampler(data, size, rng):
        slab = stats.norm(data.sum() / (len(data) + 1), (len(data) + 1) ** -0.5)
        odds = slab.pdf(0) / stats.norm.pdf(0)
        return np.where(rng.random(size) < odds / (1 + odds), place, slab.rvs(size, rng))

    return sampler


def summands(are_shuffled=False):
    def sampler(data, size, rng):
        cov = np.linalg.inv(np.eye(2) + len(data))
        a, b = rng.multivariate_normal(cov @ np.full(2, data.sum()), cov, size).T
        return {"a": a, "b": rng.permutation(b) if are_shuffled else b}

    return sampler


@pytest.fixture
def ranks_alone(monkeypatch):
    monkeypatch.setattr(posteriors, "_compare_with_exact", lambda *_: False)


@pytest.mark.parametrize(("problem", "sampler"), [(SPIKE, spike()), (SUM, summands())])
def test_right_samplers_pass(problem, sampler):
    assert check_posterior(*problem, sampler, false_alarm=1e-3) is None


def test_false_alarms_keep_to_their_rate():
    alarms = 0
    for seed in range(12):
        try:
            check_posterior(*COUNTS, counts(), false_alarm=0.1, rng=seed)
        except AssertionError:
            alarms += 1
    assert alarms <= stats.binom.isf(0.01, 12, 0.1)


def test_ranks_are_uniform_even_with_ties():
    rng = np.random.default_rng(0)
    ranks = [posteriors._uniform_rank(rng.poisson(0.5, 4), rng) for _ in range(5000)]
    assert stats.kstest(ranks, "uniform").pvalue > 0.01


@pytest.mark.parametrize(
    ("problem", "sampler"),
    [(COUNTS, counts(1)), (COUNTS, from_the_prior), (SPIKE, spike(1e-6)), (SUM, summands(True))],
)
def test_wrong_samplers_fail(problem, sampler):
    with pytest.raises(AssertionError, match="Broken law: .* given the data"):
        check_posterior(*problem, sampler)


@pytest.mark.parametrize(
    ("problem", "sampler"),
    [(COUNTS, counts(3)), (COUNTS, from_the_prior), (SPIKE, spike(1e-6)), (SUM, summands(True))],
)
def test_ranks_alone_catch_wrong_samplers(problem, sampler, ranks_alone):
    with pytest.raises(AssertionError, match="ranks uniformly"):
        check_posterior(*problem, sampler)


def test_a_model_that_cannot_be_traced_is_checked_by_ranks():
    def model(rate):
        return mk.Poisson(float(rate))

    check_posterior(COUNTS[0], model, counts())
    with pytest.raises(AssertionError, match="ranks uniformly"):
        check_posterior(COUNTS[0], model, counts(3))


def test_a_batched_model_fixes_its_rows():
    x = np.array([1.0, 2.0, -1.0])

    def sampler(data, size, rng):
        return rng.normal(x @ data / (1 + x @ x), (1 + x @ x) ** -0.5, size)

    assert check_posterior(mk.Normal(0, 1), lambda b: mk.Normal(b * x, 1), sampler) is None


def test_labels_as_parameters():
    prior, chances = mk.Discrete({"fair": 1, "bent": 1}), {"fair": 0.5, "bent": 0.9}

    def sampler(data, size, rng):
        weights = stats.binom.pmf(data.sum(), len(data), list(chances.values()))
        return rng.choice(list(chances), size, p=weights / weights.sum())

    check_posterior(prior, lambda coin: mk.Bernoulli(chances[coin]), sampler)
    with pytest.raises(AssertionError, match="atom"):
        check_posterior(prior, lambda coin: mk.Bernoulli(chances[coin] - 0.1), sampler)


@settings(max_examples=3)
@given(testing.bayes_problems())
def test_the_librarys_posterior_passes(problem):
    prior, model, _ = problem
    check_posterior(prior, model, lambda data, size, rng: mk.posterior(prior, model, data).sample(size, rng))


def test_an_improper_prior_is_refused():
    with pytest.raises(mk.UndefinedError, match="improper"):
        check_posterior(mk.Lebesgue(mk.Positive), COUNTS[1], counts())


def test_too_few_draws_are_refused():
    with pytest.raises(mk.InvalidDataError, match="returned 3"):
        check_posterior(*COUNTS, lambda data, size, rng: np.ones(3))
