"""Random moving atoms, with bent places and masses that move too, against rows known to within ±h."""

import itertools
from typing import NamedTuple

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import measurekit as mk
from tests.compare import close

NODES, WEIGHTS = np.polynomial.legendre.leggauss(40)
PLACES = {
    "line": (lambda t: 1 - 2 * t, lambda y: [(1 - y) / 2]),
    "square": (lambda t: t**2 - 0.55, lambda y: [np.sqrt(y + 0.55), -np.sqrt(y + 0.55)]),
    "exponential": (np.exp, lambda y: [np.log(y)]),
    "kink": (lambda t: np.abs(t) + 0.25, lambda y: [y - 0.25, 0.25 - y]),
    "floor": (lambda t: np.maximum(t, 0.5), lambda y: [y]),
}


class Problem(NamedTuple):
    place: str
    kind: str
    prior_atom: float
    data: list

    def model(self, t):
        place = PLACES[self.place][0](t)
        if self.kind == "top code":
            return mk.Normal(0.3 * t, 1.5).censor(upper=place)
        q = special.expit(t) if self.kind == "moving mass" else 0.4
        fixed = 0.5 * mk.Dirac(0.5) + 0.5 * mk.Normal(t, 1.5) if self.kind == "heap" else mk.Normal(t, 1.5)
        return q * mk.Dirac(place) + (1 - q) * fixed

    def chance(self, lo, hi, t):
        place = PLACES[self.place][0](t)
        is_inside = (lo < place) & (place <= hi)
        if self.kind == "top code":
            below, above = (special.ndtr((np.minimum(x, place) - 0.3 * t) / 1.5) for x in (lo, hi))
            return above - below + is_inside * special.ndtr((0.3 * t - place) / 1.5)
        q = special.expit(t) if self.kind == "moving mass" else 0.4
        rest = (hi - lo) * stats.norm.pdf((lo + hi) / 2, t, 1.5)
        return q * is_inside + (1 - q) * (
            (rest + (lo < 0.5) * (hi >= 0.5)) / 2 if self.kind == "heap" else rest
        )

    def oracle(self, h):
        """The evidence and the posterior mean."""
        y = np.array(self.data)[:, None]
        with np.errstate(invalid="ignore", divide="ignore"):
            cuts = np.ravel(PLACES[self.place][1](np.concatenate([y - h, y + h])))
        t, weights = [[0.85]], [[self.prior_atom]]
        for lo, hi in itertools.pairwise(np.unique([*range(-9, 10), 0.5, *cuts[np.abs(cuts) < 9]])):
            t.append((lo + hi) / 2 + (hi - lo) / 2 * NODES)
            weights.append((1 - self.prior_atom) * (hi - lo) / 2 * WEIGHTS * stats.norm.pdf(t[-1]))
        t = np.concatenate(t)
        weights = np.concatenate(weights) * np.prod(self.chance(y - h, y + h, t), axis=0)
        return weights.sum(), weights @ t / weights.sum()


problems = st.builds(
    Problem,
    st.sampled_from(list(PLACES)),
    st.sampled_from(["constant mass", "moving mass", "heap", "top code"]),
    st.sampled_from([0.0, 0.3]),
    st.lists(st.sampled_from([-0.7, -0.2, 0.5, 0.9, 1.6]), min_size=1, max_size=4),
)


@settings(max_examples=40)
@given(problems)
def test_the_posterior_is_the_limit_of_rounded_data(problem):
    prior, h = problem.prior_atom * mk.Dirac(0.85) + (1 - problem.prior_atom) * mk.Normal(0, 1), 1e-8
    post = mk.posterior(prior, problem.model, problem.data, atol=0)
    evidence, mean = problem.oracle(h)
    close(np.exp(post.log_evidence) * (2 * h) ** post.evidence_dimension, evidence, 1e-4)
    close(post.mean(), mean, 1e-4, atol=1e-4)
