"""Atoms whose place depends on covariates."""

import numpy as np
import pytest
from scipy import stats

import measurekit as mk
from tests.compare import close

NORMAL, X = mk.Normal(0, 1), np.array([1.0, 2.0, 3.0])


def proportional(b, x):
    return 0.3 * mk.Dirac(b * x) + 0.7 * mk.Normal(0, 3)


def linear(a, b, x):
    return 0.3 * mk.Dirac(a + b * x) + 0.7 * mk.Normal(0, 3)


def test_each_row_gives_an_atom_with_its_jacobian():
    y = np.array([1.0, 2.5, 0.7])
    odds = 0.3 * stats.norm.pdf(y / X) / X / (0.7 * stats.norm.pdf(y, 0, 3))
    close(mk.posterior(NORMAL, proportional, y, {"x": X}).pdf(y / X), odds / (1 + odds.sum()))


def test_a_tie_is_as_narrow_as_its_steepest_row():
    post = mk.posterior(NORMAL, proportional, [0.1, 2.5, 0.3], {"x": X})
    assert post.evidence_dimension == 2
    close(np.exp(post.log_evidence), 0.3**2 * 0.7 * stats.norm.pdf(2.5, 0, 3) * stats.norm.pdf(0.1) / 3)


def test_three_rows_on_a_line_against_brute_force():
    post = mk.posterior(mk.Joint(a=NORMAL, b=NORMAL), linear, 0.5 + 0.25 * X, {"x": X})
    a, b = np.meshgrid(*[np.linspace(-2, 2, 2000)] * 2)
    area = 16 * np.mean(np.all([np.abs(a + b * x) < 0.5 for x in X], axis=0))
    assert post.evidence_dimension == 2
    close(np.exp(post.log_evidence), 0.3**3 * stats.norm.pdf([0.5, 0.25]).prod() * area, 5e-3)


def test_two_rows_mix_a_point_two_lines_and_a_density():
    y, x = np.array([1.0, -0.5]), X[:2]
    post = mk.posterior(mk.Joint(a=NORMAL, b=NORMAL), linear, y, {"x": x})
    rest, line = 0.7 * stats.norm.pdf(y, 0, 3), 0.3 * stats.norm.pdf(y, 0, np.hypot(1, x))
    point = 0.09 * stats.norm.pdf([2.5, -1.5]).prod()
    close(np.exp(post.log_evidence), rest.prod() + line @ rest[::-1] + point)


def test_a_line_is_found_among_many_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=100)
    y = np.where(rng.random(100) < 0.3, 1 + 0.5 * x, rng.normal(0, 3, 100))
    close(list(mk.posterior(mk.Joint(a=NORMAL, b=NORMAL), linear, y, {"x": x}).mean().values()), [1, 0.5])


def test_rival_ties_are_refused():
    with pytest.raises(mk.AmbiguousDataError, match="Between"):
        mk.posterior(NORMAL, proportional, [1, 2, 2, 4], {"x": [1, 2, 1, 2]})


def test_unknown_codes_at_both_ends():
    prior = mk.Joint(lo=mk.Uniform(-1, 1), hi=mk.Uniform(2, 4))
    post = mk.posterior(prior, lambda lo, hi: NORMAL.censor(lo, hi), [0.1, 0.5, 2.5])
    odds = stats.norm.cdf(0.1) / (stats.norm.pdf(0.1) * 1.1)
    close(post["lo"].pdf(0.1), odds / (1 + odds))


def test_rounded_rows_with_an_unknown_share():
    y = np.array([1, 2, 2, 2, 3, 4, 4, 5, 6, 7, 8.0])
    prior = mk.Joint(w=mk.Uniform(0, 10), q=mk.Beta(1, 1))
    post = mk.posterior(
        prior, lambda w, q: q * mk.Dirac(w) + (1 - q) * mk.Uniform(0, 10), mk.Between(y - 0.1, y + 0.1)
    )
    q = np.polynomial.Polynomial([0, 1])
    counts = np.unique(y, return_counts=True)[1]
    cells = [0.2 * ((1 + 49 * q) ** k * (1 - q) ** (11 - k)).integ()(1) for k in counts]
    close(post["w"].prob(mk.Interval(1.9, 2.1)), cells[1] / (sum(cells) + (10 - 0.2 * len(counts)) / 12))


def test_a_threshold_between_two_means():
    rng = np.random.default_rng(0)
    x = np.sort(rng.random(30))
    y = rng.normal(np.where(x < 0.4, 0, 2.0))
    post = mk.posterior(
        mk.Joint(c=mk.Uniform(0, 1), a=NORMAL), lambda c, a: mk.Normal(np.where(x < c, 0, a), 1), y
    )
    sums, counts = np.append(np.cumsum(y[::-1])[::-1], 0), np.arange(30, -1, -1)
    cells = np.diff([0, *x, 1]) * np.exp(sums**2 / (counts + 1) / 2) / np.sqrt(counts + 1)
    close(post["c"].cdf(x), np.cumsum(cells)[:-1] / cells.sum(), 1e-8)
