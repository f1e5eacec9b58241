"""Simulated hierarchies, against sums over a grid of the spread with each group's effect integrated out."""

import sys

import numpy as np
import pytest
from scipy import special, stats

import measurekit as mk
from measurekit.engines.simulation import engine

SPREADS = (np.arange(500) + 0.5) / 100
EFFECTS = np.linspace(-8, 8, 801)
EFFECT_SHARES = special.softmax(-(EFFECTS**2) / 2)


@pytest.fixture(autouse=True)
def without_nutpie(monkeypatch):
    monkeypatch.setitem(sys.modules, "nutpie", None)


def wins_of(groups, trials, spread):
    rng = np.random.default_rng(groups)
    return rng.binomial(trials, special.expit(spread * rng.normal(size=groups)))


def centred(groups, trials):
    prior = mk.Joint(s=mk.HalfNormal(1), e=lambda s: mk.Normal(0, s).iid(groups))
    return prior, lambda e: mk.Binomial(trials, logit=e)


def non_centred(groups, trials):
    prior = mk.Joint(s=mk.HalfNormal(1), z=mk.Normal(0, 1).iid(groups))
    return prior, lambda s, z: mk.Binomial(trials, logit=s * z)


def as_chances(groups, trials):
    prior = mk.Joint(s=mk.HalfNormal(1), p=lambda s: mk.LogitNormal(0, s).iid(groups))
    return prior, lambda p: mk.Binomial(trials, p)


def as_pairs(groups, trials):
    prior = mk.Joint(
        s=mk.HalfNormal(1), e=lambda s: mk.MultivariateNormal([0, 0], s**2 * np.eye(2)).iid(groups // 2)
    )
    return prior, lambda e: mk.Binomial(trials, logit=np.reshape(e, -1))


@pytest.mark.parametrize(
    ("spelling", "groups", "trials", "spread"),
    [
        (centred, 40, 25, 1.0),
        (centred, 20, 3, 1.0),
        (centred, 8, 50, 0.0),
        (non_centred, 12, 2000, 0.7),
        (as_chances, 6, 10, 1.0),
        (as_pairs, 8, 10, 1.0),
    ],
)
def test_the_spread_of_random_intercepts(spelling, groups, trials, spread):
    wins = wins_of(groups, trials, spread)
    chances = special.expit(SPREADS[:, None] * EFFECTS)
    logs = stats.halfnorm.logpdf(SPREADS) + np.log(0.01)
    for each, count in zip(*np.unique(wins, return_counts=True), strict=True):
        terms = special.xlogy(each, chances) + special.xlog1py(trials - each, -chances)
        ways = -special.betaln(each + 1, trials - each + 1) - np.log(trials + 1)
        logs += count * (ways + special.logsumexp(terms, b=EFFECT_SHARES, axis=1))
    shares = special.softmax(logs)

    post = mk.posterior(*spelling(groups, trials), wins)
    assert abs(post["s"].mean() - shares @ SPREADS) < 4 * post.mcse(lambda s: s) < post["s"].std() / 8
    assert abs(post.log_evidence - special.logsumexp(logs)) < 0.06
    assert abs(post.prob(lambda s: s < 0.1) - shares[:10].sum()) < 0.001 + 0.06 * np.sqrt(shares[:10].sum())


def test_two_levels_match_one_where_their_variances_add():
    """With one group in each district, an effect's spread is the root of the sum of the two variances."""
    wins = wins_of(6, 20, 1.0)
    top = {"s": mk.HalfNormal(1), "t": mk.HalfNormal(0.5)}
    two = mk.Joint(**top, f=lambda t: mk.Normal(0, t).iid(6), e=lambda f, s: mk.Normal(f, s))
    one = mk.Joint(**top, e=lambda s, t: mk.Normal(0, np.sqrt(s**2 + t**2)).iid(6))
    first, second = (mk.posterior(each, lambda e: mk.Binomial(20, logit=e), wins) for each in (two, one))
    assert abs(first["s"].mean() - second["s"].mean()) < 6 * first.mcse(lambda s: s) < first["s"].std() / 6
    assert abs(first.log_evidence - second.log_evidence) < 0.08


def test_a_centred_hierarchy_has_no_mode():
    with pytest.raises(mk.NotConvergedError, match="no smooth highest point"):
        mk.posterior(*centred(6, 200), wins_of(6, 200, 1.0)).mode()


def test_the_scale_invariant_prior_on_a_spread_is_improper():
    flat = mk.Lebesgue(mk.Positive).with_density(lambda s: 1 / s)
    prior = mk.Joint(s=flat, e=lambda s: mk.Normal(0, s).iid(10))
    with pytest.raises(mk.ImproperPosteriorError, match="s → 0"):
        mk.posterior(prior, lambda e: mk.Binomial(20, logit=e), wins_of(10, 20, 0.5))


def test_effects_made_by_scaling_and_shifting_are_the_same():
    scaled = mk.Joint(s=mk.HalfNormal(1), e=lambda s: mk.Normal(0, 1).scale(s).shift(0.0).iid(6))
    prior, model = centred(6, 10)
    first, second = (mk.posterior(each, model, wins_of(6, 10, 1.0)) for each in (scaled, prior))
    assert abs(first.log_evidence - second.log_evidence) < 0.05


def test_new_counts_share_the_draws_of_their_posterior(monkeypatch):
    group = np.arange(24) % 8
    counts = np.random.default_rng(0).poisson(1.0 + group)
    prior = mk.Joint(mu=mk.Normal(0, 5), s=mk.HalfCauchy(1), e=lambda mu, s: mk.Normal(mu, s).iid(8))
    post = mk.posterior(prior, lambda e, group: mk.Poisson(np.exp(e[group])), counts, {"group": group})
    rates = post.expect(lambda e: np.exp(e[:3]))
    monkeypatch.delattr(engine, "Importance")
    means = post.predictive(covariates={"group": [0, 1, 2]}).mean()
    assert np.all(np.abs(means - rates) < 4 * np.sqrt(rates / 4000))
