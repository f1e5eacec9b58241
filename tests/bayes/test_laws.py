"""Laws that every posterior obeys, on random problems."""

import itertools
from typing import NamedTuple

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import measurekit as mk
from tests.compare import close

NODES, WEIGHTS = np.polynomial.legendre.leggauss(60)


class Problem(NamedTuple):
    """An atom of mass q at slope * t + offset, beside a density that is given with its cdf."""

    q: float
    slope: float
    offset: float
    density: str
    data: list

    def model(self, t):
        place = self.slope * t + self.offset
        rest = {
            "fixed": mk.Normal(1, 2),
            "centred": mk.Normal(t, 1.5),
            "above": mk.Exponential(rate=0.7).shift(place),
        }[self.density]
        return self.q * mk.Dirac(place) + (1 - self.q) * rest

    def cdf(self, y, t):
        place = self.slope * t + self.offset
        rest = {
            "fixed": special.ndtr((y - 1) / 2),
            "centred": special.ndtr((y - t) / 1.5),
            "above": -np.expm1(-0.7 * np.maximum(y - place, 0)),
        }[self.density]
        return self.q * (place <= y), (1 - self.q) * rest

    def posterior(self, data):
        return mk.posterior(PRIOR, self.model, data, atol=0)


PRIOR = mk.Normal(0.5, 2)
problems = st.builds(
    Problem,
    st.floats(0.1, 0.9),
    st.sampled_from([1.0, -1.0, 0.5, 3.0]),
    st.floats(-1, 1),
    st.sampled_from(["fixed", "centred", "above"]),
    st.lists(st.integers(-20, 30).map(lambda k: k / 10), min_size=1, max_size=5),
)


def summary(post):
    return [post.log_evidence, post.evidence_dimension, post.mean(), post.atoms.mass()]


@given(problems, st.integers(0, 5))
def test_sequential_equals_batch(problem, cut):
    steps = problem.posterior(problem.data[:cut]).update(problem.data[cut:])
    close(summary(steps), summary(problem.posterior(problem.data)), atol=1e-10)


@given(problems, st.integers(0, 5))
def test_a_model_passed_again_equals_one_batch(problem, cut):
    steps = problem.posterior(problem.data[:cut]).update(problem.data[cut:], problem.model)
    close(summary(steps), summary(problem.posterior(problem.data)), atol=1e-10)


@given(problems, st.randoms())
def test_row_order_changes_nothing(problem, random):
    shuffled = random.sample(problem.data, len(problem.data))
    assert summary(problem.posterior(shuffled)) == summary(problem.posterior(problem.data))


def oracle(problem, h):
    """The evidence and posterior mean when each row is known only to within ±h."""
    y = np.array(problem.data)[:, None]
    cuts = (np.concatenate([y - h, y + h]).ravel() - problem.offset) / problem.slope
    evidence = first = 0.0
    for lo, hi in itertools.pairwise(np.unique([*np.arange(-18, 19, 3), *cuts])):
        t = (lo + hi) / 2 + (hi - lo) / 2 * NODES
        rows = sum(
            top - bottom for top, bottom in zip(problem.cdf(y + h, t), problem.cdf(y - h, t), strict=True)
        )
        weights = (hi - lo) / 2 * WEIGHTS * stats.norm.pdf(t, 0.5, 2) * np.prod(rows, axis=0)
        evidence, first = evidence + weights.sum(), first + weights @ t
    return evidence, first / evidence


@given(problems)
def test_the_posterior_is_the_limit_of_rounded_data(problem):
    post, h = problem.posterior(problem.data), 1e-7
    evidence, mean = oracle(problem, h)
    close(np.exp(post.log_evidence) * (2 * h) ** post.evidence_dimension, evidence, 1e-4)
    close(post.mean(), mean, 1e-4, atol=1e-4)
