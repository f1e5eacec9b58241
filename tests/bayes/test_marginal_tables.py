"""Quantiles, dense grids and highest-density sets of marginals that need a quadrature at each point."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import measurekit as mk
from measurekit.engines import cells, progress

ROWS = np.array([0.3, 1.2, -0.4, 2.2, 0.9])
LEVELS = np.array([0.025, 0.5, 0.975])


def gauss(lo, hi, count=80):
    x, weights = special.roots_legendre(count)
    return lo + (hi - lo) * (x + 1) / 2, weights * (hi - lo) / 2


def mass(density, lo, hi):
    x, weights = gauss(lo, hi)
    return weights @ density(x)


@pytest.fixture
def points(monkeypatch):
    counts = []
    monkeypatch.setattr(cells, "evaluated", counts.append)
    return counts


def two_parameters():
    prior = mk.Joint(s=mk.LogNormal(0, 0.5), m=mk.Normal(0, 1))
    return mk.posterior(prior, lambda m, s: mk.Logistic(m, s), ROWS)


def two_parameter_grid(m):
    u, weights = gauss(-4, 4)
    rows = stats.logistic.pdf(ROWS[:, None, None], m[:, None], np.exp(u)).prod(axis=0)
    return np.exp(u), rows * stats.norm.pdf(m)[:, None] * stats.norm.pdf(u, 0, 0.5) * weights


def test_three_parameters_share_one_table(points):
    prior = mk.Joint(n=mk.LogNormal(1.5, 0.4), s=mk.LogNormal(0, 0.3), m=mk.Normal(0, 1))
    law = mk.posterior(prior, lambda n, m, s: mk.StudentT(n, m, s), ROWS)["s"]
    (u, du), (m, dm) = gauss(-1.5, 4.5, 40), gauss(-5, 5, 120)
    weights = np.outer(du * stats.norm.pdf(u, 1.5, 0.4), dm * stats.norm.pdf(m))

    def density(s):
        rows = [stats.t.pdf(ROWS[:, None, None], np.exp(u)[:, None], m, each).prod(axis=0) for each in s]
        return np.sum(rows * weights, axis=(1, 2)) * stats.lognorm.pdf(s, 0.3)

    total = mass(density, 0.05, 8)
    assert [mass(density, 0.05, x) / total for x in law.quantile(LEVELS)] == pytest.approx(LEVELS, rel=1e-6)
    x = np.linspace(0.3, 15, 2000)
    assert law.pdf(x)[::100] == pytest.approx(density(x[::100]) / total, rel=1e-6, abs=0)
    ((lo, hi),) = law.hdi(0.9).intervals
    assert mass(density, lo, hi) / total == pytest.approx(0.9, rel=1e-6)
    assert density([lo]) == pytest.approx(density([hi]), rel=1e-6)
    assert sum(points) < 3e6


def test_quantiles_beside_a_rounded_atom_match_a_sum_over_its_cells():
    y = np.r_[np.round(stats.norm.ppf((np.arange(12) + 0.5) / 12), 1), 0.5, 0.5]
    prior = mk.Joint(w=mk.Uniform(-2, 2), q=mk.Beta(2, 2), m=mk.Normal(0, 1))
    rows = mk.Between(y - 0.05, y + 0.05)
    post = mk.posterior(prior, lambda w, q, m: q * mk.Dirac(w) + (1 - q) * mk.Normal(m, 1), rows)
    hits = (np.abs(np.arange(-1.975, 2, 0.05)[:, None] - y) < 0.05)[..., None, None]

    def box(q_hi, m_hi):
        (q, dq), (m, dm) = gauss(0, q_hi, 12), gauss(-4, m_hi)
        smooth = special.ndtr(y[:, None] + 0.05 - m) - special.ndtr(y[:, None] - 0.05 - m)
        terms = (q[:, None] * hits + (1 - q[:, None]) * smooth[:, None]).prod(axis=1).sum(axis=0)
        return (dq * q * (1 - q)) @ terms @ (dm * stats.norm.pdf(m))

    assert [box(x, 4) / box(1, 4) for x in post["q"].quantile(LEVELS)] == pytest.approx(LEVELS, rel=1e-6)
    assert [box(1, x) / box(1, 4) for x in post["m"].quantile(LEVELS)] == pytest.approx(LEVELS, rel=1e-6)


def test_the_mean_of_a_minimum_needs_no_far_tails(points):
    m = np.linspace(-7, 7, 8001)
    density = two_parameter_grid(m)[1].sum(axis=1)
    below = integrate.cumulative_simpson(density, x=m, initial=0)
    expected = integrate.simpson(3 * m * density * (1 - below / below[-1]) ** 2, x=m) / below[-1]
    assert mk.order_statistic(two_parameters()["m"], 1, 3).mean() == pytest.approx(expected, rel=1e-8)
    assert sum(points) < 1e5


def test_a_predictive_has_a_highest_density_set_and_a_censored_mean():
    law = two_parameters().predictive(lambda m, s: mk.Normal(m, s))
    m, dm = gauss(-6, 6, 300)
    s, weights = two_parameter_grid(m)
    weights = weights * dm[:, None] / (dm @ weights.sum(axis=1))
    given = stats.norm(m[:, None], s)
    ((lo, hi),) = law.hdi(0.5).intervals
    assert np.sum(weights * (given.cdf(hi) - given.cdf(lo))) == pytest.approx(0.5, rel=1e-7)
    assert np.sum(weights * given.pdf(lo)) == pytest.approx(np.sum(weights * given.pdf(hi)), rel=1e-7)
    expected = np.sum(weights * (m[:, None] * given.sf(0) + s**2 * given.pdf(0)))
    assert law.censor(lower=0).mean() == pytest.approx(expected, rel=1e-7)


def test_a_long_quadrature_shows_a_bar_and_can_be_interrupted(monkeypatch, capsys):
    pytest.importorskip("tqdm")
    law = two_parameters()["m"]
    monkeypatch.setattr(progress, "PATIENCE", 0.0)
    monkeypatch.setattr(progress, "is_watched", lambda: True)

    def interrupted(count):
        progress.evaluated(count)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(cells, "evaluated", interrupted)
        law.hdi(0.9)
    assert "quadrature points" in capsys.readouterr().err
    assert law.hdi(0.9) == two_parameters()["m"].hdi(0.9)
