"""Queries at a few points, which take the shortest routes, against mpmath and brute force."""

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

import measurekit as mk


def gamma_mass(shape, lo, hi):
    with mp.workdps(80):
        return mp.gammainc(shape, lo, hi, regularized=True)


@pytest.mark.parametrize("x", [1e-30, 0.3, 4.0, 11.0, 90.0])
def test_log_tails_of_a_family_keep_their_digits_on_both_sides(x):
    law = mk.Gamma(4.3, rate=1)
    below, above = gamma_mass(4.3, 0, x), gamma_mass(4.3, x, mp.inf)
    for query, own, other in ((law.logcdf, below, above), (law.logsf, above, below)):
        want = float(mp.log(own) if own < 0.5 else mp.log1p(-other))
        assert [query(x), query([x, 1.0])[0]] == pytest.approx([want, want], rel=1e-12, abs=0)


@pytest.mark.parametrize("ends", [(0.9, 2.5), (-1, 1e-9), (50, 60), (50, np.inf), (3, 3 + 1e-9), (2, 2)])
def test_probability_of_an_interval(ends):
    want = float(gamma_mass(4.3, max(ends[0], 0), ends[1]))
    assert mk.Gamma(4.3, rate=1).prob(mk.Interval(*ends)) == pytest.approx(want, rel=1e-12, abs=0)


@pytest.mark.parametrize("closed", ["both", "left", "right", "neither"])
@pytest.mark.parametrize("ends", [(0, 3), (-2, 0), (0.5, 2.5), (2, 2), (2, 3), (7, 9), (8, 20), (-1, 12)])
def test_probability_of_an_interval_of_counts(ends, closed):
    window = mk.Interval(*ends, closed=closed)
    want = sum(mp.binomial(9, k) * 0.25**k * 0.75 ** (9 - k) for k in range(10) if k in window)
    assert mk.Binomial(9, 0.25).prob(window) == pytest.approx(float(want), rel=1e-12, abs=0)


COUNTS = [
    mk.Poisson(0.01),
    mk.Poisson(4e5),
    mk.NegativeBinomial(6.5, 0.12),
    mk.NegativeBinomial(0.02, 1e-4),
    mk.Binomial(9, 0.5),
    mk.Binomial(10**6, 0.999),
    mk.Geometric(1e-6),
    mk.DiscreteUniform(-500, 499),
    mk.BetaBinomial(60, 0.3, 0.4),
    mk.Poisson(7).shift(-3),
    mk.Poisson(7).given(mk.Interval(1, np.inf)),
    mk.Poisson(7).given(mk.Interval(30, 40)),
    mk.Poisson(70).given(mk.Interval(3, 12)),
    mk.Poisson([0.5, 12.0, 3e3]),
    mk.Binomial([1, 40, 5000], 0.3),
    mk.Poisson([2.0, 9.0, 50.0]).given(mk.Interval(4, 20)),
    mk.Discrete(np.arange(200.0), np.arange(1, 201) / 20100),
]


@pytest.mark.parametrize("law", COUNTS, ids=repr)
def test_a_quantile_of_counts_is_the_least_that_reaches_its_level(law):
    p = np.r_[1e-40, 1e-9, np.random.default_rng(0).random(200), 1 - 1e-6][:, None]
    k, j = law.quantile(p), law.isf(p)
    assert np.all((law.cdf(k - 1) < p) & (p <= law.cdf(k)))
    assert np.all((law.sf(j) <= p) & (p < law.sf(j - 1)))
    assert np.all(law.quantile(p[5, 0]) == k[5])


@pytest.mark.parametrize("law", [COUNTS[2], COUNTS[4], COUNTS[7], COUNTS[-1]], ids=repr)
def test_a_level_at_the_top_of_a_step_names_that_step(law):
    k = np.arange(9.0)
    assert law.quantile(law.cdf(k)).tolist() == law.isf(law.sf(k)).tolist() == k.tolist()


def moments_by_mpmath(density, lo, hi):
    with mp.workdps(30):
        places = [lo, hi] if hi < np.inf else [lo, lo + 1, lo + 10, hi]
        mass, first, second = (mp.quad(lambda x, j=j: x**j * density(x), places) for j in range(3))
        return float(first / mass), float(second / mass - (first / mass) ** 2)


@pytest.mark.parametrize("ends", [(0, 4), (-9, -3), (0, np.inf), (7, np.inf), (0.5, 0.501), (30, 31)])
def test_moments_of_a_truncated_normal(ends):
    law = mk.Normal(1, 2).given(mk.Interval(*ends))
    want = moments_by_mpmath(lambda x: mp.exp(((ends[0] - 1) ** 2 - (x - 1) ** 2) / 8), *ends)
    assert (law.mean(), law.var()) == pytest.approx(want, rel=1e-11, abs=0)


@pytest.mark.parametrize("ends", [(0.8, 7), (0, 0.5), (9, np.inf), (2, 2.01)])
def test_moments_of_a_truncated_gamma(ends):
    law = mk.Gamma(3, rate=1.5).given(mk.Interval(*ends)).scale(-2)
    mean, var = moments_by_mpmath(lambda x: x**2 * mp.exp(-1.5 * x), *ends)
    assert (law.mean(), law.var()) == pytest.approx((-2 * mean, 4 * var), rel=1e-11, abs=0)


def test_members_that_the_formula_cannot_resolve_get_a_quadrature():
    means = np.array([[0.0, -3.0], [-25.0, 50.0]])
    law = mk.Normal(means, 1).given(mk.Interval(0, np.inf))
    want = [moments_by_mpmath(lambda x, m=m: mp.exp(m * x - x * x / 2), 0, np.inf) for m in means.flat[:3]]
    found = np.stack([law.mean().ravel(), law.var().ravel()], axis=1)
    np.testing.assert_allclose(found, [*want, (50, 1)], rtol=1e-9)


WINDOWS = [(1, 2, 0, 4), (-30, 1, 0, np.inf), (5, 1, -np.inf, 0), (0, 1, 2, 2 + 1e-7), (0, 1, -1e-3, 8)]


def normal_mass(mean, sd, lo, hi):
    a, b = (mp.mpf(lo) - mean) / sd, (mp.mpf(hi) - mean) / sd
    return mp.ncdf(-a) - mp.ncdf(-b) if a > 0 else mp.ncdf(b) - mp.ncdf(a)


@pytest.mark.parametrize("is_batch", [False, True])
@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize(("mean", "sd", "lo", "hi"), WINDOWS)
@mp.workdps(80)
def test_a_truncated_normal_keeps_its_digits_next_to_a_cut(mean, sd, lo, hi, upper, is_batch):
    law = mk.Normal([mean] if is_batch else mean, sd).given(mk.Interval(lo, hi))
    inverse, tail, log_tail = (law.isf, law.sf, law.logsf) if upper else (law.quantile, law.cdf, law.logcdf)
    levels = [1e-30, 1e-14, 1e-8, 5e-4, 2e-3, 0.02, 0.4, 0.9, 0.9999, 1 - 1e-12]
    whole = normal_mass(mean, sd, lo, hi)
    for p, x in [*zip(levels, inverse(levels), strict=True), (5e-4, np.squeeze(inverse(5e-4))[()])]:
        share = normal_mass(mean, sd, *((x, hi) if upper else (lo, x))) / whole
        assert abs(share - p) <= 1e-12 * abs(x) * mp.npdf(x, mean, sd) / whole
        assert tail(x) == pytest.approx(float(share), rel=1e-12, abs=0)
        if 0 < share < 1:
            assert log_tail([x])[0] == pytest.approx(float(mp.log(share)), rel=1e-12, abs=0)


@pytest.mark.parametrize(("mean", "sd", "lo", "hi"), WINDOWS)
def test_draws_of_a_truncated_normal_follow_its_law(mean, sd, lo, hi):
    draws = mk.Normal(mean, sd).given(mk.Interval(lo, hi)).sample((50, 40), rng=0)
    peer = stats.truncnorm((lo - mean) / sd, (hi - mean) / sd, mean, sd)
    assert draws.shape == (50, 40) and stats.kstest(draws.ravel(), peer.cdf).pvalue > 1e-4


@pytest.mark.parametrize("x", [-60.0, -1.0, 0.0, 0.5, 1.0, 2.0, 30.0, 900.0])
@mp.workdps(500)
def test_a_mixture_of_densities_at_their_ends_and_past_underflow(x):
    law = mk.Mixture([mk.Normal(0, 1), mk.Exponential(rate=1), mk.Uniform(0.5, 2)], [0.25, 0.25, 0.5])
    density = mp.npdf(x) / 4 + (x >= 0) * mp.exp(-x) / 4 + mp.mpf(0.5 <= x < 2) / 3
    passed = min(max(mp.mpf(x) - 0.5, 0) / 1.5, 1)
    below = (mp.ncdf(x) + 1 - mp.exp(-max(x, 0))) / 4 + passed / 2 if x > 0 else mp.ncdf(x) / 4
    above = (mp.ncdf(-x) + mp.exp(-max(x, 0))) / 4 + (1 - passed) / 2
    wanted = {"logpdf": mp.log(density), "cdf": below, "sf": above}
    wanted |= {"logcdf": mp.log(below), "logsf": mp.log(above)}
    for query, want in wanted.items():
        found = [getattr(law, query)(x), getattr(law, query)([[x, 0.7]])[0, 0]]
        assert found == pytest.approx([float(want)] * 2, rel=1e-12, abs=0)


class Plateau(mk.Family):
    """Flat from -s to s, with exponential tails. Its formula gives NaN the plateau's height."""

    domains = {"s": mk.Positive}
    reference = mk.Lebesgue()

    @staticmethod
    def log_density(x, s):
        return -np.log(4 * s) - np.where(abs(x) > s, abs(x) / s - 1, 0.0)


@pytest.mark.parametrize("count", [1, 300_000])
@pytest.mark.parametrize("m", [Plateau(1.0), Plateau([1.0, 1.0])], ids=["one", "batch"])
def test_a_formula_with_cases_gives_nan_no_density(m, count):
    x = np.r_[np.nan, np.inf, -np.inf, np.linspace(0, 1, count)]
    np.testing.assert_allclose(m.pdf(x[:, None])[:4, 0], [np.nan, 0, 0, 0.25])


def test_a_batch_of_ranks_has_no_tails_at_nan():
    m = mk.order_statistic(mk.Normal([1.0, 2.0], 1), 2, 5)
    assert np.isnan([m.cdf(np.nan), m.sf(np.nan)]).all()


def test_a_far_point_among_many_keeps_its_density_though_its_square_overflows():
    df, far = mp.mpf(0.3), mp.mpf(1e200)
    wanted = (1 + far**2 / df) ** (-(df + 1) / 2) / (mp.sqrt(df) * mp.beta(0.5, df / 2))
    x = np.r_[1e200, np.linspace(-5, 5, 300_000)]
    np.testing.assert_allclose(mk.StudentT(0.3, 0, 1).pdf(x)[0], float(wanted), rtol=1e-11)


@pytest.mark.parametrize("shape", [0.3, 2.5])
@pytest.mark.parametrize(("lo", "hi"), [(1e-20, 1e-18), (1e-13, 1e-12)])
def test_a_window_next_to_an_end_that_was_moved_to_zero_has_its_mass(shape, lo, hi):
    m, mirrored = mk.Beta(2, shape).scale(-1).shift(1), stats.beta(shape, 2)
    wanted = mirrored.cdf(hi) - mirrored.cdf(lo)
    np.testing.assert_allclose(m.prob(mk.Interval(lo, hi)), wanted, rtol=1e-9)
