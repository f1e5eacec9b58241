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


def weibull(rows):
    prior = mk.Joint(k=mk.LogNormal(0, 0.7), s=mk.LogNormal(0.5, 1))
    return mk.posterior(prior, lambda k, s: mk.Weibull(k, scale=s), rows)


def weibull_shapes(rows, lo, hi):
    """The mass of lo < k < hi, over log k and the log of the sum of (row / s)**k."""
    u, du = gauss(np.log(lo), np.log(hi), 120)
    v, dv = np.linspace(-45 / len(rows) - 1, 4 / len(rows) + 1, 4000, retstep=True)
    k, logs = np.exp(u)[:, None], np.log(rows)
    total = special.logsumexp(k * logs, axis=1, keepdims=True)
    v = v + np.log(len(rows))
    log_s = (total - v) / k
    rest = len(rows) * (np.log(k) + v - total + 2) + (k - 1) * logs.sum() - np.exp(v) - np.log(k)
    return du * stats.norm.pdf(u, 0, 0.7) @ np.exp(rest - (log_s - 0.5) ** 2 / 2).sum(axis=1) * dv


def test_a_weibull_with_one_row_has_a_summary_and_far_quantiles():
    rows = np.array([1.3])
    post = weibull(rows)
    total, row = weibull_shapes(rows, 0.01, 300), post.summary().rows["k"]
    found = [weibull_shapes(rows, 0.01, row[name]) / total for name in ("2.5%", "50%", "97.5%")]
    assert found == pytest.approx(LEVELS, rel=1e-7)
    assert weibull_shapes(rows, post["k"].isf(1e-12), 1e4) / total == pytest.approx(1e-12, rel=1e-7, abs=0)


def test_a_spike_narrower_than_the_floats_is_no_infinite_mass():
    rows = np.array([1.3])
    expected = weibull_shapes(rows, 2, 300) / weibull_shapes(rows, 0.01, 300)
    law = weibull(rows)["k"]
    assert law.with_density(lambda k: 1 + (k > 2)).mass() == pytest.approx(1 + expected, rel=1e-7)


def test_far_tails_of_many_rows_are_followed_only_as_far_as_they_are_asked_for(points):
    rows = 2.5 * np.random.default_rng(3).weibull(1.6, 200)
    law, x = weibull(rows)["k"], np.linspace(0.8, 2.8, 500)
    total = weibull_shapes(rows, 0.8, 2.8)
    below, above = law.cdf(x), law.sf(x)
    for i in (0, 100, 250, 400, 499):
        assert below[i] == pytest.approx(weibull_shapes(rows, 0.4, x[i]) / total, rel=1e-8, abs=0)
        assert above[i] == pytest.approx(weibull_shapes(rows, x[i], 3.5) / total, rel=1e-8, abs=0)
    assert law.quantile(below[20:200]) == pytest.approx(x[20:200], rel=1e-8)
    assert sum(points) < 2e5


def test_the_predictive_of_a_count_model_sums_no_tail(points):
    rows, counts = np.array([0, 3, 7, 2, 11]), np.array([0, 1, 4, 20, 300])
    prior = mk.Joint(r=mk.LogNormal(1, 0.5), m=mk.LogNormal(1, 1))
    law = mk.posterior(prior, lambda r, m: mk.NegativeBinomial(r, mean=m), rows).predictive()
    (u, du), (v, dv) = gauss(-4, 6, 150), gauss(-4, 10, 250)
    r, m = np.exp(u)[:, None], np.exp(v)
    given = stats.nbinom(r, r / (r + m))
    weights = np.outer(du * stats.norm.pdf(u, 1, 0.5), dv * stats.norm.pdf(v, 1, 1))
    weights *= given.pmf(rows[:, None, None]).prod(axis=0)
    weights /= weights.sum()

    def above(counts):
        return np.array([(weights * given.sf(each)).sum() for each in counts])

    assert law.sf(counts) == pytest.approx(above(counts), rel=1e-8, abs=0)
    assert law.pdf(4) == pytest.approx((weights * given.pmf(4)).sum(), rel=1e-8)
    found = law.quantile(LEVELS)
    assert np.all((1 - above(found - 1) < LEVELS) & (1 - above(found) >= LEVELS))
    mean = (weights * m).sum()
    assert [law.mean(), law.var()] == pytest.approx([mean, (weights * (given.var() + (m - mean) ** 2)).sum()])
    assert sum(points) < 5e5


def test_one_row_of_a_student_t_needs_no_nested_panels(points):
    prior = mk.Joint(m=mk.Normal(0, 3), s=mk.LogNormal(0, 0.6), df=mk.Gamma(4, rate=0.5))
    post = mk.posterior(prior, lambda m, s, df: mk.StudentT(df, m, s), [4.0])
    # Given the precision w of a normal with which the t is mixed, m is integrated out exactly.
    (u, du), (df, ddf), (v, dv) = gauss(-4.5, 4.5, 60), gauss(0, 70, 120), gauss(-40, 5, 600)
    mixing = (ddf * stats.gamma.pdf(df, 4, scale=2)) @ stats.gamma.pdf(
        np.exp(v), df[:, None] / 2, scale=2 / df[:, None]
    )
    variance = 9 + np.exp(2 * u[:, None] - v)
    weights = np.outer(du * stats.norm.pdf(u, 0, 0.6), dv * np.exp(v) * mixing) * stats.norm.pdf(
        4, 0, variance**0.5
    )
    assert post.log_evidence == pytest.approx(np.log(weights.sum()), abs=1e-6)
    assert post["m"].mean() == pytest.approx((weights * 36 / variance).sum() / weights.sum(), rel=1e-6)
    assert sum(points) < 2.5e6


def test_thirty_maxima_are_integrated_without_the_ends_of_their_support(points):
    rows = stats.genextreme.rvs(-0.1, 3, 2, 30, random_state=np.random.default_rng(3))
    prior = mk.Joint(xi=mk.Normal(0, 0.2), m=mk.Normal(0, 10), s=mk.LogNormal(0, 1))
    post = mk.posterior(prior, lambda xi, m, s: mk.GeneralizedExtremeValue(xi, m, s), rows)
    (xi, dxi), (m, dm), (u, du) = gauss(-0.8, 0.9, 50), gauss(0, 6, 50), gauss(-0.3, 2, 50)
    density = stats.genextreme.pdf(rows[:, None, None, None], -xi[:, None, None], m[:, None], np.exp(u))
    weights = dxi * stats.norm.pdf(xi, 0, 0.2), dm * stats.norm.pdf(m, 0, 10), du * stats.norm.pdf(u)
    assert post.log_evidence == pytest.approx(
        np.log(np.einsum("ijk,i,j,k", density.prod(axis=0), *weights)), abs=1e-6
    )
    assert sum(points) < 5e5


def test_ends_of_the_support_far_from_the_peak_do_not_stop_a_table(points):
    rows = stats.genpareto.rvs(0.2, 0, 2, 1000, random_state=np.random.default_rng(3))
    prior = mk.Joint(xi=mk.Normal(0, 1), s=mk.LogNormal(0, 1))
    law = mk.posterior(prior, lambda xi, s: mk.GeneralizedPareto(xi, 0, s), rows)["s"]
    xi, weights = gauss(-0.05, 0.55, 50)

    def density(s):
        logs = stats.genpareto.logpdf(rows[:, None, None], xi, 0, s[:, None]).sum(axis=0)
        return np.exp(logs + 1850) @ (weights * stats.norm.pdf(xi)) * stats.lognorm.pdf(s, 1)

    found = [mass(density, 1.3, x) / mass(density, 1.3, 3) for x in law.quantile(LEVELS)]
    assert found == pytest.approx(LEVELS, rel=1e-8)
    assert sum(points) < 5e4


def test_many_draws_of_one_parameter_follow_its_density():
    post = mk.posterior(mk.Joint(m=mk.Normal(0, 1)), lambda m: mk.Logistic(m, 1), ROWS)
    draws = post.sample(200_000, rng=0)["m"]

    def density(m):
        return stats.logistic.pdf(ROWS[:, None], m).prod(axis=0) * stats.norm.pdf(m)

    shares = [mass(density, -4, x) / mass(density, -4, 5) for x in np.quantile(draws, LEVELS)]
    assert shares == pytest.approx(LEVELS, abs=0.005)


def test_an_infinite_sd_needs_no_far_quantile_in_a_funnel():
    # The half-Cauchy's tail s**-2, times 1 / s from the one row, has no second moment.
    prior = mk.Joint(m=mk.Normal(0, 100), s=mk.HalfCauchy(5))
    assert mk.posterior(prior, lambda m, s: mk.Logistic(m, s), [1.5])["s"].std() == np.inf


def test_far_slices_of_a_broad_posterior_follow_their_own_peaks(points):
    prior = mk.Joint(m=mk.Normal(0, 3), s=mk.LogNormal(0, 0.6), df=mk.Gamma(4, rate=0.5))
    law = mk.posterior(prior, lambda m, s, df: mk.StudentT(df, m, s), [4.0])["m"]
    (u, du), (v, dv) = gauss(-4, 4, 50), gauss(-5, 4.5, 60)
    s, df = np.exp(u)[:, None], np.exp(v)
    weights = np.outer(du * stats.norm.pdf(u, 0, 0.6), dv * df * stats.gamma.pdf(df, 4, scale=2))

    def density(m):
        return np.sum(stats.t.pdf(4, df, m[:, None, None], s) * weights, axis=(1, 2)) * stats.norm.pdf(
            m, 0, 3
        )

    total, levels = mass(density, -20, 4) + mass(density, 4, 20), np.array([2e-5, 0.025, 0.5])
    assert [mass(density, -20, x) / total for x in law.quantile(levels)] == pytest.approx(levels, rel=1e-6)
    assert sum(points) < 2e6


def test_quantiles_of_a_sum_with_a_dear_part_take_few_quadratures(points):
    y, first = 3.6, stats.gamma(3).pdf
    prior = mk.Joint(w=mk.Gamma(3, rate=1), a=mk.Gamma(2, rate=2))
    post = mk.posterior(prior, lambda w, a: 0.2 * mk.Dirac(w) + 0.8 * mk.Exponential(rate=a).shift(w), [y])

    def above(x):
        cut = min(x, y)
        passed = mass(lambda w: 6.4 * first(w) / (2 + y + x - 2 * w) ** 3, 0, cut)
        ahead = mass(lambda w: 6.4 * first(w) / (2 + y - w) ** 3, cut, y)
        return 0.8 * passed + ahead + 0.2 * first(y) * (1 if x < y else 0.8 * (2 / (2 + x - y)) ** 2)

    law, levels = post.predictive(), np.array([0.05, 0.95])
    assert [above(x) / above(0) for x in law.isf(levels)] == pytest.approx(levels, rel=1e-8)
    assert sum(points) < 2e6
    assert law.isf(above(y) / above(0) + 0.001) == y


def test_one_quantile_does_not_wait_for_slices_with_a_spike_at_each_row(points):
    y = np.array([-0.74, 1.42, -0.64, 0.24, 0.29, 2.72])
    prior = mk.Joint(m=mk.Normal(0, 2), s=mk.HalfNormal(2), d=mk.LogNormal(2, 0.5))
    x = mk.posterior(prior, lambda m, s, d: mk.StudentT(d, m, s), y)["s"].quantile(0.025)
    (u, du), m = gauss(-1.5, 5.5, 30), np.arange(-10, 10, 0.02)
    d = np.exp(u)
    weights = np.outer(stats.norm.pdf(m, 0, 2), du * stats.norm.pdf(u, 2, 0.5) * stats.t.pdf(0, d) ** 6)

    def density(s):
        logs = (np.log1p(((y[:, None] - m) / each)[..., None] ** 2 / d).sum(axis=0) for each in s)
        return (
            np.array([np.sum(weights * np.exp(-(d + 1) / 2 * z)) for z in logs]) * np.exp(-s * s / 8) / s**6
        )

    below = mass(density, 0.02, x)
    assert below / (below + mass(density, x, 14)) == pytest.approx(0.025, rel=1e-6)
    assert sum(points) < 1.5e7
