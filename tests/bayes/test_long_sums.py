"""Sums over many rows, against the same sums taken row by row."""

import math
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import special, stats

import measurekit as mk
from measurekit.engines.simulation.target import Target
from measurekit.expr import Program, Variable
from measurekit.expr.gradient import Gradient

ROWS = 20_000


def rows(kind):
    rng = np.random.default_rng(1)
    normal = rng.normal(size=ROWS)
    return {
        "normal": np.sort(normal),
        "unsorted": normal,
        "heavy": np.sort(rng.standard_cauchy(ROWS)),
        "gaps": np.sort(1e-3 * normal + rng.integers(-3, 3, ROWS)),
        "tied": np.round(normal, 2),
        "constant": np.full(ROWS, 0.3),
    }[kind]


TERMS = {
    "logistic": lambda y, m, s: special.log_expit((y - m) / s),
    "cauchy": lambda y, m, s: np.log1p(((y - m) / s) ** 2),
    "kink": lambda y, m, s: np.abs(y - m) / s,
    "hidden spike": lambda y, m, s: np.logaddexp(-(y**2) / 2, 5 - ((y - m) / s) ** 2),
    "hidden box": lambda y, m, s: np.where((m < y) & (y < m + s), 2.0, 1.0),
    "hidden soft box": lambda y, m, s: 1 + np.tanh((y - m) / s * 9) - np.tanh((y - m - s) / s * 9),
    "two columns": lambda y, m, s: np.logaddexp(m * np.arcsinh(y), -y / s),
    "rough column": lambda y, m, s: np.logaddexp(m * np.floor(9 * y), -y / s),
    "power": lambda y, m, s: (np.abs(y) / s) ** m,
}


@pytest.mark.parametrize("kind", ["normal", "unsorted", "heavy", "gaps", "tied", "constant"])
@pytest.mark.parametrize("name", TERMS)
def test_sum_is_that_of_every_row(name, kind):
    y, rng, variables = rows(kind), np.random.default_rng(2), [Variable("m"), Variable("s")]
    weights = rng.integers(1, 4, ROWS) * 1.0
    points = rng.normal(size=24), np.geomspace(1e-4, 1e2, 24)
    with np.errstate(all="ignore"):
        found = Program([np.sum(weights * TERMS[name](y, *variables))], variables).first(*points)
        terms = np.array([weights * TERMS[name](y, *point) for point in zip(*points, strict=True)])
    sums, sizes = terms.sum(axis=1), np.abs(terms).sum(axis=1)
    is_finite = np.isfinite(sums)
    assert np.array_equal(found[~is_finite], sums[~is_finite])
    assert np.all(np.abs(found[is_finite] - sums[is_finite]) <= 3e-14 * sizes[is_finite])


def test_gradient_is_that_of_every_row_after_pickling_too():
    y, m, s = rows("heavy"), Variable("m"), Variable("s")
    gradient = pickle.loads(pickle.dumps(Gradient(np.sum(TERMS["cauchy"](y, m, s)), [m, s])))
    points = np.column_stack([np.linspace(-2, 3, 8), np.geomspace(0.01, 10, 8)])
    z = (y - points[:, :1]) / points[:, 1:]
    pull = -2 * z / (1 + z**2) / points[:, 1:]
    assert gradient(points)[1] == pytest.approx(np.column_stack([pull.sum(1), (pull * z).sum(1)]), rel=1e-11)


def test_posterior_matches_a_grid_and_takes_few_passes(monkeypatch):
    y, entries, run = np.random.default_rng(3).logistic(0.7, 1.2, 100_000), [], Program.run

    def counted(self, columns):
        results = run(self, columns)
        entries.append(np.size(results[0]))
        return results

    monkeypatch.setattr(Program, "run", counted)
    post = mk.posterior(mk.Normal(0, 5), lambda m: mk.Logistic(m, 1.2), y)
    grid = y.mean() + 0.004 * np.arange(-18, 19)
    logs = stats.norm.logpdf(grid, 0, 5) + [math.fsum(stats.logistic.logpdf(y, m, 1.2)) for m in grid]
    assert post.mean() == pytest.approx(special.softmax(logs) @ grid, rel=1e-10)
    assert post.log_evidence == pytest.approx(special.logsumexp(logs) + np.log(0.004), abs=1e-8)
    assert sum(entries) < 100 * len(y)


@pytest.mark.parametrize("family", [mk.Weibull, mk.Gamma])
def test_likelihood_keeps_within_four_times_the_data(family):
    def log(y):
        return mk.likelihood(lambda k, s: family(k, scale=s), y).log(k=2.0, s=1.1)

    y = np.random.default_rng(4).weibull(2.4, 500_000)
    log(y[:9])
    tracemalloc.start()
    log(y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * y.nbytes


def test_later_changes_to_the_data_have_no_effect():
    y = rows("normal")
    expected, fitted = stats.logistic.logpdf(y, 0.2).sum(), mk.likelihood(lambda m: mk.Logistic(m, 1), y)
    y += 1
    assert fitted.log(m=0.2) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize("model_again", [False, True])
def test_predictive_of_a_million_rows_has_mass_one(model_again):
    def model(w, a):
        return 0.2 * mk.Dirac(w) + 0.8 * mk.Exponential(rate=a).shift(w)

    rng = np.random.default_rng(3)
    excess = rng.exponential(0.8, 10**6) * (rng.random(10**6) > 0.2)
    post = mk.posterior(mk.Joint(w=mk.Gamma(3, rate=1), a=mk.Gamma(2, rate=2)), model, 3 + excess)
    expected = 3 + 0.8 * (2 + excess.sum()) / (1 + np.count_nonzero(excess))
    assert post.predictive(model if model_again else None).mean() == pytest.approx(expected, rel=1e-8)


def test_median_of_many_rows_matches_the_sum_over_their_gaps():
    y = np.sort(np.random.default_rng(5).laplace(size=5500))
    post, knots = mk.posterior(mk.Uniform(-30, 30), lambda m: mk.Laplace(m, 1), y), np.r_[-30, y, 30]
    logs, gaps = np.array([-np.abs(y - m).sum() for m in knots]), np.diff(knots)
    cells = np.maximum(logs[1:], logs[:-1]) + np.log(gaps * special.exprel(-np.abs(np.diff(logs))))
    total = special.logsumexp(cells)
    assert post.log_evidence == pytest.approx(total - np.log(60) - len(y) * np.log(2), abs=1e-8)
    assert post.logcdf(knots[1800]) == pytest.approx(special.logsumexp(cells[:1800]) - total, abs=1e-8)


def test_regression_on_many_rows_is_weighed_by_a_cubic(monkeypatch):
    """With a rate for each of four groups and a flat prior on its log, each rate has a gamma law."""
    X, weighed, log_density = np.eye(4)[np.arange(80_000) % 4], [], Target.log_density
    X += 1e-12 * np.random.default_rng(5).random(X.shape)  # or equal rows would be merged
    y = np.random.default_rng(6).poisson(np.exp(X @ [0.5, 1.0, 0.2, 1.5]))
    monkeypatch.setattr(Target, "log_density", lambda self, x: weighed.append(len(x)) or log_density(self, x))
    post = mk.posterior(
        mk.Uniform(-5, 5).iid(4), lambda beta, X: mk.Poisson(np.exp(X @ beta)), y, {"X": X}, rng=0
    )
    counts = y @ X
    sd = np.sqrt(special.polygamma(1, counts))
    assert np.all(np.abs(post.mean() - special.digamma(counts) + np.log(20_000)) < 0.05 * sd)
    evidence = np.sum(special.gammaln(counts) - counts * np.log(20_000)) - special.gammaln(y + 1).sum()
    assert post.log_evidence == pytest.approx(evidence - 4 * np.log(10), abs=0.02)
    assert 0 < sum(weighed) < 500
