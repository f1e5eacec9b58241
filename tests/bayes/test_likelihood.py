"""Domination, and the likelihood relative to the common base."""

import pickle

import numpy as np
import pytest
from scipy import stats

import measurekit as mk
from tests.compare import close

NORMAL = mk.Normal(0, 1)
LINE = mk.Lebesgue()


@pytest.mark.parametrize(
    ("model", "prior", "base", "depends_on"),
    [
        (lambda mu, sd: mk.Normal(mu, sd), None, LINE, ()),
        (lambda theta: mk.Uniform(0, theta), None, mk.Lebesgue(mk.Positive), ("theta",)),
        (lambda theta: mk.Uniform(0, theta), mk.Uniform(1, 3), mk.Lebesgue(mk.Interval(0, 3)), ("theta",)),
        (lambda q: q * mk.Dirac(0) + (1 - q) * NORMAL, None, LINE + mk.Counting([0]), ()),
        (lambda n, p: mk.Binomial(n, p), None, mk.Counting(mk.Naturals), ("n",)),
        (lambda k: 0.5 * mk.Dirac(k) + 0.5 * NORMAL, mk.Poisson(2), LINE + mk.Counting(mk.Naturals), ("k",)),
        (lambda t: mk.Dirac(np.floor(t)), None, mk.Counting(mk.Integers), ("t",)),
        (lambda w: mk.Dirac(w), mk.Counting([1, 4]), mk.Counting([1, 4]), ("w",)),
    ],
)
def test_dominated(model, prior, base, depends_on):
    verdict = mk.domination(model, prior)
    assert isinstance(verdict, mk.Dominated)
    assert (verdict.base, verdict.support_depends_on) == (base, depends_on)


@pytest.mark.parametrize(
    ("model", "parameters"),
    [
        (lambda a, w: 0.5 * mk.Dirac(w) + 0.5 * mk.Normal(a, 1), ("w",)),
        (lambda a, b: mk.Dirac(a + b), ("a", "b")),
        (lambda rate, s: mk.Poisson(rate).scale(s), ("s",)),
        (lambda t: mk.Dirac(np.maximum(t, 0)), ("t",)),
        (lambda m: mk.Normal(m, 0), ("m",)),
        (lambda t: mk.Uniform(t, t), ("t",)),
    ],
)
def test_undominated(model, parameters):
    verdict = mk.domination(model)
    assert isinstance(verdict, mk.Undominated)
    assert verdict.parameters == parameters


def test_the_likelihood_is_vectorised_and_takes_edges():
    like = mk.likelihood(lambda mu, sd: mk.Normal(mu, sd), [1, 2, 4])
    mu, sd = np.array([[0], [1]]), np.array([1, 2, 3])
    close(like.log(mu=mu, sd=sd), sum(stats.norm.logpdf(y, mu, sd) for y in (1, 2, 4)), 1e-12)
    assert like.log(mu=0, sd=0) == -np.inf
    assert mk.likelihood(lambda r: mk.Poisson(r), [0, 0]).log(r=0) == 0
    with pytest.raises(mk.InvalidParameterError, match="sd"):
        like.log(mu=0, sd=-1)


def test_an_atom_of_weight_zero_stays_in_the_base():
    like = mk.likelihood(lambda q: q * mk.Dirac(0) + (1 - q) * NORMAL, [0.0, 1.0])
    close(like.log(q=[0, 0.25, 1]), [-np.inf, np.log(0.25 * 0.75 * stats.norm.pdf(1)), -np.inf])


def test_a_moving_support():
    close(mk.likelihood(lambda t: mk.Uniform(0, t), [1, 2]).log(t=[0, 1, 4]), [-np.inf, -np.inf, -np.log(16)])


def test_listed_places_make_a_model_dominated():
    like = mk.likelihood(lambda c: 0.01 * mk.Dirac(c) + 0.99 * mk.Uniform(0, c), [4.0], over={"c": [4, 10]})
    close(like.log(c=[4, 10]), [np.log(0.01), -np.inf])
    with pytest.raises(mk.InvalidParameterError, match="over="):
        like.log(c=5)


def test_the_length_of_a_vector_is_found_from_its_use():
    X, beta = np.array([[1, 0], [1, 2], [1, 5]]), np.array([0.5, 0.3])
    like = mk.likelihood(lambda beta, X: mk.Normal(X @ beta, 1), [1, 2, 3], covariates={"X": X})
    close(like.log(beta=beta), stats.norm.logpdf([1, 2, 3], X @ beta).sum(), 1e-12)
    close(mk.likelihood(lambda p: mk.Categorical(p), [0, 2, 2]).log(p=[0.2, 0.3, 0.5]), np.log(0.05), 1e-12)


def test_a_scaled_hurdle_keeps_its_atom_at_zero():
    like = mk.likelihood(lambda t: (0.5 * mk.Dirac(0) + 0.5 * mk.Exponential(rate=1)).scale(t), [0, 3])
    close(like.log(t=2), np.log(0.25 / 2) - 1.5, 1e-12)
    assert like.log(t=[]).shape == (0,)


def test_a_likelihood_of_a_lambda_pickles():
    copy = pickle.loads(pickle.dumps(mk.likelihood(lambda a: mk.Poisson(a), [1, 3])))
    assert copy.log(a=2) == pytest.approx(4 * np.log(2) - 4 - np.log(6), rel=1e-14)
