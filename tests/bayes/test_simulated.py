"""Simulated posteriors, against a model that a rotation splits into one-dimensional integrals."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import special, stats

import measurekit as mk
from measurekit.measures.labelling import MonteCarloWarning

ROTATION = stats.ortho_group.rvs(4, random_state=0)
WINS, TRIALS = np.array([3, 9, 14, 6]), 20
GRID = np.linspace(-8, 8, 4001)
JOINT = stats.norm.pdf(GRID, 0, 2) * stats.binom.pmf(WINS[:, None], TRIALS, special.expit(GRID)) * 0.004
SHARES = JOINT / JOINT.sum(axis=1, keepdims=True)
MEANS = ROTATION.T @ (SHARES @ GRID)
SDS = np.sqrt(ROTATION.T**2 @ (SHARES @ GRID**2 - (SHARES @ GRID) ** 2))


def fit(**settings):
    prior = mk.Joint(b=mk.Normal(0, 2).iid(4))
    return mk.posterior(prior, lambda b: mk.Binomial(TRIALS, logit=ROTATION @ b), WINS, **settings)


@pytest.fixture(scope="module")
def post():
    return fit()


def test_moments_and_evidence(post):
    assert np.all(np.abs(post["b"].mean() - MEANS) < 4 * post.mcse(lambda b: b))
    assert np.all(post.mcse(lambda b: b) < 1.2 * SDS / np.sqrt(4000))
    np.testing.assert_allclose(post["b"].std(), SDS, rtol=0.05)
    assert abs(post.log_evidence - np.log(JOINT.sum(axis=1)).sum()) < 4 * post.error


def test_all_that_derives_is_labelled(post):
    first = post["b"][0]
    derived = [post, post["b"], first, first.map(np.exp), first.shift(1), first + mk.Dirac(0)]
    derived += [post.given(lambda b: b[0] > b[1]), first.restrict(mk.Positive)]
    assert {each.method for each in derived} == {"monte carlo"}
    assert 0 < first.mcse(lambda x: x) < 0.02 and mk.Normal(0, 1).mcse(np.exp) == 0


def test_a_marginal_is_a_density_that_answers_queries(post):
    first = post["b"][0]
    assert first.atoms.mass() == 0
    levels = np.array([0.05, 0.5, 0.95])
    np.testing.assert_allclose(first.cdf(first.quantile(levels)), levels, rtol=1e-9)
    np.testing.assert_allclose(first.quantile(levels), stats.norm.ppf(levels, MEANS[0], SDS[0]), atol=0.06)
    np.testing.assert_allclose(first.pdf(MEANS[0]), stats.norm.pdf(0, 0, SDS[0]), rtol=0.1)
    np.testing.assert_allclose(first.prob(first.hdi(0.9)), 0.9, rtol=1e-6)
    assert stats.kstest(first.sample(500, rng=0), first.cdf).pvalue > 1e-3


def test_events_share_their_draws(post):
    cut = float(MEANS[0] - MEANS[1] ** 2)
    both = post.prob(lambda b: b[0] > b[1] ** 2 + cut) + post.prob(lambda b: b[0] <= b[1] ** 2 + cut)
    np.testing.assert_allclose(both, 1, rtol=1e-12)
    cut = float(MEANS[0])
    np.testing.assert_allclose(post.prob(lambda b: b[0] > cut), post.expect(lambda b: b[0] > cut), rtol=1e-9)
    assert np.all(post.given(lambda b: b[0] > cut).sample(50, rng=0)["b"][:, 0] > cut)


def test_seeds_pickles_and_threads(post):
    with ThreadPoolExecutor(2) as pool:
        means = list(pool.map(lambda each: each["b"].mean(), [fit(), pickle.loads(pickle.dumps(post))]))
    np.testing.assert_allclose(means, [post["b"].mean()] * 2, rtol=1e-9)
    assert fit(rng=1).log_evidence == fit(rng=1).log_evidence != post.log_evidence


def test_updates_inherit_the_effort():
    more = fit(ess=40_000).update(WINS, lambda b: mk.Binomial(TRIALS, logit=ROTATION @ b))
    assert np.all(more.mcse(lambda b: b) < 1.2 * more["b"].std() / np.sqrt(40_000))
    with pytest.raises(mk.InvalidParameterError, match="ess"):
        fit(ess=0)


def test_a_simulated_answer_of_an_exact_joint_says_so():
    joint = mk.Joint(x=mk.Laplace(0, 1).iid(5))

    def event(x):
        return np.sum(x * x[[1, 2, 3, 4, 0]] * x[[2, 3, 4, 0, 1]]) > 0  # an odd function

    with pytest.warns(MonteCarloWarning):
        probability = joint.prob(event)
    assert abs(probability - 0.5) < 4 * joint.mcse(event) < 0.04


def test_separation_is_refused():
    X = np.random.default_rng(0).normal(size=(30, 4))
    prior = mk.Joint(b=mk.Lebesgue().iid(4))
    with pytest.raises(mk.ImproperPosteriorError):
        mk.posterior(prior, lambda b: mk.Bernoulli(logit=X @ b), X @ [1, 2, 0, -1] > 0)


def test_terms_that_cancel_far_out_make_no_moment_infinite():
    rng = np.random.default_rng(0)
    X, slopes = rng.normal(size=(400, 4)), [0.5, 0.2, 0, 1]
    counts = rng.negative_binomial(3, 3 / (3 + np.exp(X @ slopes)))
    prior = mk.Joint(b=mk.Normal(0, 5).iid(4), k=mk.HalfCauchy(5))
    post = mk.posterior(prior, lambda b, k: mk.NegativeBinomial(k, mean=np.exp(X @ b)), counts, ess=400)
    np.testing.assert_allclose(post["b"].mean(), slopes, atol=0.2)
    # The likelihood levels off at the Poisson's, so k keeps its prior's tail.
    assert post["k"].mean() == np.inf


def test_a_flat_stretch_becomes_an_atom(post):
    cut = float(MEANS[0])
    clipped = post.map(lambda b: np.maximum(b[0] + 1e-3 * b[1] * b[2] * b[3], cut))
    assert clipped.atoms.points.tolist() == [cut] and abs(clipped.atoms.masses[0] - 0.5) < 0.04
    assert clipped.method == "monte carlo"


def test_a_simulated_marginal_keeps_its_heavy_tails():
    flat = mk.Joint(x=mk.Lebesgue().iid(4))
    student = flat.with_log_density(lambda x: -3 * np.log1p(np.sum(x**2) / 2)).normalize()["x"][0]
    assert student.var() == student.map(np.exp).mean() == np.inf
    assert abs(student.cdf(3) - stats.t(2).cdf(3)) < 0.012


def test_a_hierarchy_of_many_groups_matches_nested_sums():
    wins = np.random.default_rng(0).binomial(10, 0.6, 40)
    prior = mk.Joint(mu=mk.Normal(0, 2), theta=lambda mu: mk.Normal(mu, 0.5).iid(len(wins)))
    post = mk.posterior(prior, lambda theta: mk.Binomial(10, logit=theta), wins)
    mu, theta = np.linspace(-1, 2, 301), np.linspace(-6, 7, 1301)
    groups = stats.binom.pmf(wins[:, None], 10, special.expit(theta)) @ stats.norm.pdf(
        theta[:, None], mu, 0.5
    )
    shares = special.softmax(np.log(groups).sum(axis=0) + stats.norm.logpdf(mu, 0, 2))
    assert abs(post["mu"].mean() - shares @ mu) < 4 * post.mcse(lambda mu: mu) < 0.01
