"""The quick routes of a pushforward, against preimages that are found another way."""

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

import measurekit as mk
from measurekit.numerics.inversion import Inverse

SOURCE = stats.logistic(0.2, 0.4)
TURN = float(mp.sqrt(mp.mpf(32) / 27))


def cubic(loc=0.2):
    return mk.Logistic(loc, 0.4).map(lambda x: x**3 - 2 * x)


def preimages(y):
    roots = mp.polyroots([1, 0, -2, -mp.mpf(y)], maxsteps=200, extraprec=200)
    return np.sort([float(mp.re(root)) for root in roots if abs(mp.im(root)) < 1e-20])


def cubic_cdf(y):
    roots = preimages(y)
    return np.sum(SOURCE.cdf(roots) * (-1.0) ** np.arange(len(roots)))


@pytest.mark.parametrize("y", [-4e3, -1.2, -TURN + 1e-3, -0.3, 0.0, 0.9, TURN - 1e-3, TURN + 1e-9, 55.0])
def test_a_density_adds_up_the_preimages(y):
    roots = preimages(y)
    want = np.sum(SOURCE.pdf(roots) / np.abs(3 * roots**2 - 2))
    assert cubic().pdf(y) == pytest.approx(want, rel=1e-12, abs=0)
    assert cubic().pdf(np.full(5000, y)) == pytest.approx(want, rel=1e-12, abs=0)


def test_an_inverse_takes_two_evaluations_a_point():
    sizes = []

    def with_slope(t):
        sizes.append(t.size)
        return t**3 - 2 * t, 3 * t**2 - 2

    t = np.sqrt(2 / 3) + np.random.default_rng(0).exponential(size=100_000)
    with np.errstate(all="ignore"):
        found = Inverse(with_slope, np.sqrt(2 / 3), np.inf, (-TURN, np.inf))(t**3 - 2 * t)
    assert np.allclose(found, t, rtol=1e-9, atol=0)
    assert sum(sizes) < 2.5 * t.size


@pytest.mark.parametrize(
    ("law", "source", "f"),
    [
        (mk.Logistic(0.2, 0.4), SOURCE, lambda x: x**3 - 2 * x),
        (mk.Normal(0.8, 1), stats.norm(0.8), np.abs),
        (mk.Normal(0.3, 1).given(mk.Interval(-1, 4)), stats.truncnorm(-1.3, 3.7, 0.3), np.cos),
        (mk.Gamma(2, rate=1), stats.gamma(2), lambda x: np.where(x < 1, -x, np.log(x))),
    ],
)
def test_draws_are_the_map_of_draws(law, source, f):
    theirs = f(source.ppf((np.arange(100_000) + 0.5) / 100_000))
    assert stats.ks_2samp(law.map(f).sample(100_000, rng=0), theirs).pvalue > 1e-3


def test_windows_of_unequal_weights_keep_them_in_draws():
    normal = mk.Normal(0, 1)
    m = 0.5 * normal.restrict(mk.Interval(-np.inf, 0)) + 1.5 * normal.restrict(mk.Positive)
    assert np.mean(m.sample(20_000, rng=0) > 0) == pytest.approx(0.75, abs=0.015)


def test_one_primitive_serves_laws_on_other_ranges():
    for law, source in ((mk.Gamma(3.4, rate=1), stats.gamma(3.4)), (mk.Beta(2, 3), stats.beta(2, 3))):
        assert law.map(np.log).cdf(-0.5) == pytest.approx(source.cdf(np.exp(-0.5)), rel=1e-12)
        assert law.map(np.log).support == mk.Interval(-np.inf, np.log(source.support()[1]))
    assert mk.Gamma(3.4, rate=1).map(np.log).mean() == pytest.approx(special.digamma(3.4), rel=1e-9)


@pytest.mark.parametrize("level", [1e-30, 1e-9, 0.02, 0.3, 0.5, 0.77, 0.97])
def test_quantiles_of_several_branches(level):
    assert cubic_cdf(cubic().quantile(level)) == pytest.approx(level, rel=1e-11, abs=0)
    x = mk.Normal(0.8, 1).map(np.abs).isf(level)
    assert stats.norm.sf(x - 0.8) + stats.norm.sf(x + 0.8) == pytest.approx(level, rel=1e-12, abs=0)


def test_a_falling_step_swaps_the_tails():
    m, x = mk.Gamma(2.5, rate=1).scale(-2).shift(1), np.array([-300.0, -3.0, 0.999])
    assert m.logcdf(x) == pytest.approx(stats.gamma(2.5).logsf((1 - x) / 2), rel=1e-12, abs=0)
    assert m.quantile(1e-40) == pytest.approx(1 - 2 * stats.gamma(2.5).isf(1e-40), rel=1e-12)


def test_a_large_array_keeps_the_points_whose_preimages_underflow():
    x = np.r_[-2000.0, np.linspace(-9, 3, 250_000), 6.5]
    want = 3.4 * x - np.exp(x) - special.gammaln(3.4)
    assert np.allclose(mk.Gamma(3.4, rate=1).map(np.log).logpdf(x), want, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(
    ("f", "seam", "density"),
    [(special.logit, 0.0, 0.375), (np.arccos, np.pi / 3, 0.75 * np.sqrt(3)), (np.arccos, np.pi / 2, 0.0)],
)
def test_a_density_counts_once_within_the_rounding_of_a_seam(f, seam, density):
    x = seam + np.arange(-30, 31) * 1e-16
    assert mk.Beta(2, 2).map(f).pdf(x) == pytest.approx(density, abs=1e-12)


def test_a_point_within_the_rounding_of_a_turn_is_that_turn():
    assert cubic().pdf(np.nextafter(-TURN, -2)) == np.inf


def mp_density(u, loc):
    """Of the cubic's law at the image of `u`, whose other preimages solve a quadratic."""
    room = 8 - 3 * u * u
    roots = [u, *[(sign * mp.sqrt(room) - u) / 2 for sign in (1, -1) if room > 0]]
    return sum(mp_logistic(root, loc, 0.4) / abs(3 * root**2 - 2) for root in roots)


def over_source(f):
    def term(u):
        is_on_turn = abs(abs(u) - turn) < 1e-15 or abs(abs(u) - 2 * turn) < 1e-17
        return 0 if is_on_turn else mp_logistic(u, 0.2, 0.4) * f(u)

    with mp.workdps(20):
        turn = mp.sqrt(mp.mpf(2) / 3)
        return float(mp.quad(term, [-20, -5, -2 * turn, -turn, turn, 2 * turn, 5, 20], maxdegree=5))


def mp_logistic(x, loc, scale):
    return mp.sech((x - loc) / (2 * scale)) ** 2 / (4 * scale)


@pytest.mark.parametrize(
    ("other", "density"),
    [
        (lambda: mk.Logistic(1, 2), lambda u: mp_logistic(u**3 - 2 * u, 1, 2)),
        (lambda: cubic(0.5), lambda u: mp_density(u, 0.5)),
        (lambda: cubic(0.201), lambda u: mp_density(u, 0.201)),
    ],
)
def test_relative_entropy_across_the_poles_of_turns(other, density):
    want = over_source(lambda u: mp.log(mp_density(u, 0.2) / density(u)))
    assert mk.kl(cubic(), other()) == pytest.approx(want, rel=1e-8, abs=0)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x**3 - 2 * x,
        lambda x: x * np.exp(x),
        lambda x: x**2 + 0.7 * x + 0.3,
        lambda x: 0.3 * (x**3 - 2 * x) + 0.77,
    ],
)
def test_a_sum_keeps_the_mass_next_to_a_turn(f):
    u = np.linspace(-6, 6, 4001)
    want = np.average(stats.logistic.cdf(1 - f(u), 1, 2), weights=stats.norm.pdf(u, 0.2, 0.7))
    assert mk.convolve(mk.Normal(0.2, 0.7).map(f), mk.Logistic(1, 2)).cdf(1.0) == pytest.approx(
        want, rel=1e-9
    )


def test_entropy_across_the_poles_of_turns():
    assert cubic().entropy() == pytest.approx(-over_source(lambda u: mp.log(mp_density(u, 0.2))), rel=1e-9)


@pytest.mark.parametrize("y", [700.0, 720.0, 1e5])
def test_a_tail_is_right_where_two_terms_of_its_preimage_overflow(y):
    # The density is 12 u / (1 + u)**5, so that of log1p(u) is 12 exp(-3 y) to all digits out here.
    m = mk.BetaPrime(2, 3).map(np.log1p)
    assert m.logpdf(y) == pytest.approx(np.log(12) - 3 * y, rel=1e-12)
    assert m.logsf(y) == pytest.approx(np.log(4) - 3 * y, rel=1e-12)
