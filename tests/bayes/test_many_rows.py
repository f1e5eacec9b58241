"""Simulated posteriors of many rows."""

import numpy as np
import pytest
from scipy import special

import measurekit as mk
from measurekit.engines.simulation.target import Target
from measurekit.expr import walk


def test_a_rare_dummy_that_a_sample_of_the_rows_misses():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(60_000), rng.normal(size=(60_000, 2)), np.arange(60_000) < 3])
    y = rng.poisson(np.exp(X @ [0.5, 0.2, -0.3, 4.0]))
    post = mk.posterior(
        mk.Joint(beta=mk.Normal(0, 10).iid(4)), lambda beta, X: mk.Poisson(np.exp(X @ beta)), y, {"X": X}
    )
    peak = np.array([0.5, 0.2, -0.3, 4.0])
    for _ in range(8):
        rates = np.exp(X @ peak)
        covariance = np.linalg.inv(X.T * rates @ X + np.eye(4) / 100)
        peak += covariance @ (X.T @ (y - rates) - peak / 100)
    spreads = np.sqrt(np.diag(covariance))
    assert np.all(np.abs(post["beta"].mean() - peak) < 0.1 * spreads)
    assert post["beta"].std() == pytest.approx(spreads, rel=0.05)


def test_separated_rows_under_a_flat_prior_are_refused():
    X = np.random.default_rng(1).normal(size=(40_000, 4))
    with pytest.raises(mk.ImproperPosteriorError):
        mk.posterior(
            mk.Joint(beta=mk.Lebesgue().iid(4)),
            lambda beta, X: mk.Bernoulli(logit=X @ beta),
            X[:, 0] > 0,
            {"X": X},
        )


def test_rows_in_groups_give_the_posterior_of_their_counts():
    rng, group = np.random.default_rng(2), np.arange(60_000) % 6
    y = rng.random(60_000) < special.expit(rng.normal(size=6))[group]
    prior = mk.Joint(spread=mk.HalfNormal(1), effect=lambda spread: mk.Normal(0, spread).iid(6))
    post = mk.posterior(prior, lambda effect, group: mk.Bernoulli(logit=effect[group]), y, {"group": group})
    hits = np.bincount(group, y)
    spreads = np.sqrt(1 / hits + 1 / (10_000 - hits))
    assert np.all(np.abs(post["effect"].mean() - special.logit(hits / 10_000)) < 0.1 * spreads)
    assert post["effect"].std() == pytest.approx(spreads, rel=0.05)


def test_a_likelihood_keeps_only_the_distinct_rows():
    rng = np.random.default_rng(3)
    X, y, beta = 1.0 * rng.integers(2, size=(20_000, 4)), rng.random(20_000) < 0.4, np.linspace(-1, 2, 4)
    likelihood = mk.likelihood(lambda beta, X: mk.Bernoulli(logit=X @ beta), y, {"X": X})
    expected = special.log_expit(np.where(y, 1, -1) * (X @ beta)).sum()
    assert likelihood.log(beta=beta) == pytest.approx(expected, rel=1e-12)
    assert max(node.size for node in walk(likelihood._surfaces()[0].log)) <= 32 * 4


def test_a_cubic_that_just_fails_is_fitted_nearer_the_peak(monkeypatch):
    rng, weighed, log_density = np.random.default_rng(4), [], Target.log_density
    X = np.column_stack([np.ones(40_000), rng.normal(size=(40_000, 5))])
    y = rng.poisson(np.exp(X @ np.linspace(0.3, -0.3, 6)))
    monkeypatch.setattr(Target, "log_density", lambda self, x: weighed.append(len(x)) or log_density(self, x))
    post = mk.posterior(mk.Normal(0, 1).iid(6), lambda beta, X: mk.Poisson(np.exp(X @ beta)), y, {"X": X})
    precision = X.T * np.exp(X @ post.mean()) @ X
    assert post.std() == pytest.approx(np.sqrt(np.diag(np.linalg.inv(precision))), rel=0.05)
    assert 400 < sum(weighed) < 1000
