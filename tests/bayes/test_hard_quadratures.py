"""Posteriors with a kink for each row, a moving pole, or many marginals that are alike."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import measurekit as mk
from measurekit.engines.region import Region
from measurekit.errors import ImproperPosteriorError, NotConvergedError
from measurekit.numerics.kinks import Distances


def between_rows(y):
    """Gauss nodes on each gap near the median, their log weights, and the exact sum of distances there."""
    y, count = np.sort(y), len(y)
    below = np.arange(count // 2 - 8 * int(count**0.5), count // 2 + 8 * int(count**0.5))[:, None]
    nodes, weights = np.polynomial.legendre.leggauss(5)
    half, sums = (y[below] - y[below - 1]) / 2, np.cumsum(y.astype(np.longdouble))
    m = y[below - 1] + half * (nodes + 1)
    distances = (2 * below - count) * m + (sums[-1] - 2 * sums[below - 1]).astype(float)
    return m.ravel(), np.log(half * weights).ravel(), distances.ravel()


def test_laplace_location_and_scale_match_the_piecewise_sum():
    count = 15_000
    y = np.random.default_rng(1).laplace(1, 2, count)
    m, logs, distances = between_rows(y)
    t, step = np.linspace(-12, 12, 61, retstep=True)
    t = np.log(distances.min() / count) + t[:, None] / count**0.5
    logs = logs + stats.norm.logpdf(m, 0, 3) + stats.norm.logpdf(t) + np.log(step / count**0.5)
    logs -= count * (t + np.log(2)) + distances * np.exp(-t)
    post = mk.posterior(mk.Joint(m=mk.Normal(0, 3), s=mk.LogNormal(0, 1)), lambda m, s: mk.Laplace(m, s), y)
    assert post.log_evidence == pytest.approx(special.logsumexp(logs), abs=1e-8)
    assert post["m"].mean() == pytest.approx(np.sum(special.softmax(logs) * m), rel=1e-8)


def test_laplace_location_of_very_many_rows():
    y = np.random.default_rng(1).laplace(1, 2, 120_000)
    m, logs, distances = between_rows(y)
    logs += stats.norm.logpdf(m, 0, 3) - len(y) * np.log(4) - distances / 2
    post = mk.posterior(mk.Normal(0, 3), lambda m: mk.Laplace(m, 2), y)
    assert post.log_evidence == pytest.approx(special.logsumexp(logs), abs=1e-8)


def test_mass_within_a_float_of_a_moving_end_is_not_called_infinite():
    prior = mk.Joint(xi=mk.Normal(0, 0.2), m=mk.Normal(0, 10), s=mk.LogNormal(0, 1))
    with pytest.raises(NotConvergedError, match="than floats can resolve"):
        mk.posterior(prior, lambda xi, m, s: mk.GeneralizedExtremeValue(xi, m, s), [1.28])


def test_tied_rows_on_a_moving_pole_are_still_improper():
    prior = mk.Joint(k=mk.Uniform(0.1, 2), m=mk.Normal(0, 3))
    with pytest.raises(ImproperPosteriorError, match="as m → 1.5"):
        mk.posterior(prior, lambda k, m: mk.Weibull(k, scale=1).shift(m), [1.5, 1.5, 1.5, 2.5])


def test_groups_with_no_rows_share_their_quadratures(monkeypatch):
    prior = mk.Joint(spread=mk.LogNormal(0, 0.3), effect=lambda spread: mk.Normal([0, 0, 0, 1], spread))
    post = mk.posterior(prior, lambda effect, group: mk.Bernoulli(logit=effect[group]), [1], {"group": [0]})
    first, shifted = (post["effect"][i].quantile(0.9) for i in (1, 3))
    # By symmetry, one row says nothing of the spread.
    level = integrate.quad(lambda t: stats.norm.pdf(t) * special.ndtr(first / np.exp(0.3 * t)), -12, 12)[0]
    assert level == pytest.approx(0.9, abs=1e-8)
    assert shifted == pytest.approx(first + 1, abs=1e-7)
    monkeypatch.delattr(Region, "log_average")
    assert post["effect"][2].quantile(0.9) == first


def test_sum_of_distances_keeps_its_digits_beside_outliers():
    rng = np.random.default_rng(2)
    rows, weights = np.sort(np.r_[-1e15, 1e9 + rng.normal(size=200), 1e12]), rng.integers(1, 5, 202) * 1.0
    x = np.r_[rows, rows + 0.3, -1e16, 0.0, np.inf]
    assert Distances(rows, weights)(x) == pytest.approx(np.abs(rows - x[:, None]) @ weights, rel=1e-14)


def test_predictive_quantiles_that_hug_the_ends():
    vague = mk.Gamma(0.01, rate=0.01)
    post = mk.posterior(mk.Joint(a=vague, b=vague), lambda a, b: mk.Beta(a, b), [0.4])
    a, b = np.exp(np.meshgrid(*[np.arange(-30, 9, 0.05)] * 2))
    weights = special.softmax(0.01 * (np.log(a * b) - a - b) + stats.beta.logpdf(0.4, a, b))
    levels = [np.sum(weights * special.betainc(a, b, x)) for x in post.predictive().quantile([0.05, 0.95])]
    assert levels == pytest.approx([0.05, 0.95], abs=1e-8)


@pytest.mark.parametrize("level", [0.5, 0.5 + 1e-7, 0.5 - 1e-5])
def test_a_quantile_next_to_the_pole_of_an_effect_has_its_level(level):
    x = mk.Joint(s=mk.HalfNormal(1), e=lambda s: mk.Normal(0, s))["e"].quantile(level)
    # The density of a product of two standard normals is K0(|x|) / pi.
    reached = 0.5 + np.sign(x) * special.iti0k0(abs(x))[1] / np.pi
    assert abs(reached / level - 1) < 1e-8
