"""Posteriors held against one another, against other units, and against the truth that made their data."""

from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import measurekit as mk
from tests.compare import close

seeds = st.integers(0, 10_000)
powers_of_ten = st.floats(-8, 8).map(lambda power: 10.0**power)


def disguised(x):
    """Equal to x, in a form in which no kernel is recognised."""
    return np.arcsinh(np.sinh(x / 64)) * 64


class Regression(NamedTuple):
    """Normal coefficients and known noise, so that the truth is linear algebra."""

    X: np.ndarray
    y: np.ndarray

    @staticmethod
    def of(size, seed):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(8, size)) + rng.normal(size=(8, 1))
        return Regression(X, X @ rng.normal(size=size) + rng.normal(size=8))

    def posterior(self, spelling, **options):
        prior = mk.Normal(0, 1).iid(self.X.shape[1])
        return mk.posterior(prior, lambda b: mk.Normal(self.X @ spelling(b), 1), self.y, **options)

    def truth(self):
        """The log evidence, and the mean of the first coefficient."""
        spread = np.eye(len(self.y)) + self.X @ self.X.T
        return stats.multivariate_normal(cov=spread).logpdf(self.y), self.X[:, 0] @ np.linalg.solve(
            spread, self.y
        )


@settings(max_examples=10)
@given(st.sampled_from([1, 2, 3, 4, 5]), seeds)
def test_engines_agree_within_their_stated_errors(size, seed):
    problem = Regression.of(size, seed)
    exact, other = problem.posterior(lambda b: b), problem.posterior(disguised)
    assert (exact.method, other.method) == ("closed form", "quadrature" if size <= 3 else "monte carlo")
    close([exact.log_evidence, exact.mean()[0]], problem.truth(), 1e-12, atol=1e-13)
    room = 1e-8 if size < 3 else 1e-6 if size == 3 else 4.5 * other.mcse(lambda b: b[0])
    close(other.mean()[0], exact.mean()[0], 0, atol=room)


def test_simulated_errors_cover_the_true_ones():
    problem = Regression.of(4, 1)
    evidence, mean = problem.truth()
    scores = []
    for seed in range(12):
        post = problem.posterior(disguised, rng=seed, ess=1000)
        error = post.mcse(lambda b: b[0])
        scores.append([(post.log_evidence - evidence) / post.error, (post.mean()[0] - mean) / error])
    assert np.all(np.sum(np.square(scores), axis=0) < stats.chi2.isf(1e-3, len(scores)))


@settings(max_examples=20)
@given(st.floats(0.3, 30), st.floats(0.1, 10), st.lists(st.integers(0, 40), min_size=1, max_size=6))
def test_a_quadrature_error_covers_the_true_one(shape, rate, counts):
    post = mk.posterior(mk.Gamma(shape, rate=rate), lambda a: mk.Poisson(disguised(a)), counts)
    after = shape + sum(counts)
    log = special.gammaln(after) - special.gammaln(shape) - special.gammaln(np.add(counts, 1)).sum()
    log += shape * np.log(rate) - after * np.log(rate + len(counts))
    assert post.method == "quadrature"
    assert abs(post.log_evidence - log) <= post.error + 1e-12 < 1e-8


def censored(data_unit, unit):
    prior = mk.Joint(t=mk.Normal(0, 2 * unit), s=mk.HalfNormal(2 * unit))
    ratio = data_unit / unit
    return prior, lambda t, s: mk.Normal(t * ratio, s * ratio).censor(lower=0)


def heavy_tailed(data_unit, unit):
    return mk.Joint(t=mk.Cauchy(0, unit)), lambda t: mk.StudentT(3, t * (data_unit / unit), data_unit)


def conjugate(data_unit, unit):
    prior = mk.Joint(v=mk.InverseGamma(3, scale=2 * unit**2), t=lambda v: mk.Normal(unit, var=v))
    return prior, lambda t, v: mk.Normal(t * (data_unit / unit), var=v * (data_unit / unit) ** 2)


def minimum_wage(data_unit, unit):
    def model(t, a):
        place = t * (data_unit / unit)
        return 0.3 * mk.Dirac(place) + 0.7 * mk.Exponential(rate=a / data_unit).shift(place)

    return mk.Joint(t=mk.Gamma(2, scale=unit), a=mk.Gamma(3, rate=2)), model


def bunching(data_unit, unit):
    def model(t, q):
        return q * mk.Dirac(t * (data_unit / unit)) + (1 - q) * mk.Normal(data_unit, data_unit)

    return mk.Joint(t=mk.Normal(unit, unit), q=mk.Beta(2, 3)), model


def top_code(data_unit, unit):
    def model(t):
        return mk.Exponential(scale=data_unit).censor(upper=t * (data_unit / unit))

    return mk.Joint(t=mk.Gamma(3, scale=unit / 2)), model


MODELS = [censored, heavy_tailed, conjugate, minimum_wage, bunching, top_code]


def simulated(family, rng, rows):
    """Parameters from the prior, and data from them."""
    prior, model = family(1.0, 1.0)
    truth = prior.sample(rng=rng)
    return truth["t"], model(**truth).sample(rows, rng=rng)


@pytest.mark.parametrize("family", MODELS)
@settings(max_examples=4)
@given(powers_of_ten, powers_of_ten, seeds)
def test_a_change_of_units_changes_no_probability(family, data_unit, unit, seed):
    truth, data = simulated(family, np.random.default_rng(seed), 4)
    before = mk.posterior(*family(1.0, 1.0), data, atol=0)
    after = mk.posterior(*family(data_unit, unit), data * data_unit, atol=0)
    assert after.evidence_dimension == before.evidence_dimension
    close(
        after.log_evidence + after.evidence_dimension * np.log(data_unit), before.log_evidence, 0, atol=2e-8
    )
    close(after["t"].atoms.mass(), before["t"].atoms.mass(), 2e-8)
    close(after["t"].cdf((truth - 0.1) * unit), before["t"].cdf(truth - 0.1), 2e-8)


@pytest.mark.parametrize("family", [conjugate, heavy_tailed, minimum_wage, bunching, top_code])
def test_the_truth_has_a_uniform_rank_and_is_on_an_atom_as_often_as_claimed(family):
    rng, problem = np.random.default_rng(0), family(1.0, 1.0)
    ranks, hits, claims = [], 0, []
    for _ in range(40):
        truth, data = simulated(family, rng, 3)
        law = mk.posterior(*problem, data)["t"]
        jump = law.prob(mk.Points([truth]))
        ranks.append(law.cdf(truth) - jump * rng.random())
        hits += jump > 0
        claims.append(law.atoms.mass())
    assert stats.kstest(ranks, "uniform").pvalue > 1e-3
    assert abs(hits - sum(claims)) <= 3.5 * np.sqrt(np.dot(claims, 1 - np.minimum(claims, 1))) + 1e-6
