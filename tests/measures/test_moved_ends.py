"""Points have digits that a law's own coordinate lacks: next to an end moved to 0, and in narrow windows."""

import mpmath as mp
import numpy as np
import pytest

import measurekit as mk


def beta_cdf(a, b):
    return lambda x: mp.betainc(a, b, 0, x, regularized=True)


def cut_normal_cdf(x):
    return (mp.ncdf(1 + x) - mp.ncdf(1)) / (mp.ncdf(3) - mp.ncdf(1))


MOVED = {
    "pole": (lambda: mk.Beta(2, 0.3).scale(-1).shift(1), beta_cdf(0.3, 2)),
    "mapped": (lambda: mk.Beta(2, 2.5).map(lambda x: 3 - 3 * x), lambda x: beta_cdf(2.5, 2)(x / 3)),
    "triangular": (lambda: mk.Triangular(1, 2, 3).shift(-1), lambda x: x**2 / 2),
    "pareto": (lambda: mk.Pareto(2.5, scale=1.5).shift(-1.5), lambda x: 1 - (1 + x / 1.5) ** -2.5),
    "uniform": (lambda: mk.Uniform(1, 3).shift(-1), lambda x: x / 2),
    "cut": (lambda: mk.Normal(0, 1).given(mk.Interval(1, 3)).shift(-1), cut_normal_cdf),
    "bounded": (lambda: mk.GeneralizedPareto(-0.5).scale(-1).shift(2), lambda x: (x / 2) ** 2),
}
POINTS = [1e-40, 1e-18, 3e-16, 1e-14, 1e-9, 5e-5, 1e-3]


@pytest.fixture(autouse=True)
def digits():
    with mp.workdps(120):
        yield


def close(found, wanted, rtol=1e-11):
    np.testing.assert_allclose(found, np.array(wanted, float), rtol=rtol)


@pytest.mark.parametrize("name", MOVED)
def test_tails_and_densities_next_to_a_moved_end(name):
    m, cdf, x = MOVED[name][0](), MOVED[name][1], np.array(POINTS)
    below = [cdf(mp.mpf(each)) for each in POINTS]
    close(m.cdf(x), below)
    close([m.cdf(each) for each in POINTS], below)
    close(m.scale(-1).sf(-x), below)
    close(m.logcdf(x), [mp.log(each) for each in below])
    close(m.logsf(x), [mp.log1p(-each) for each in below])
    close(m.sf(x), [1 - each for each in below])
    close(m.pdf(x), [mp.diff(cdf, mp.mpf(each), h=mp.mpf(each) * 1e-20) for each in POINTS])


@pytest.mark.parametrize("name", MOVED)
def test_quantiles_next_to_a_moved_end(name):
    m, levels = MOVED[name][0](), np.array([MOVED[name][1](mp.mpf(each)) for each in POINTS], float)
    close(m.quantile(levels), POINTS)
    close(m.quantile(levels[1]), POINTS[1])
    close(-m.scale(-1).isf(levels), POINTS)


@pytest.mark.parametrize("name", MOVED)
@pytest.mark.parametrize("ends", [(0, 1e-18), (1e-20, 1e-18), (1e-13, 1e-12), (1e-18, 1e-6), (1e-18, 0.5)])
def test_windows_next_to_a_moved_end(name, ends):
    m, cdf = MOVED[name][0](), MOVED[name][1]
    close(m.prob(mk.Interval(*ends)), cdf(mp.mpf(ends[1])) - cdf(mp.mpf(ends[0])), 1e-10)


def test_a_moved_end_that_is_no_power_of_the_distance():
    m, x = mk.LogitNormal(1, 5).scale(-1).shift(1), np.array([1e-20, *POINTS[1:]])
    below = [mp.ncdf(mp.log(each / (1 - each)), -1, 5) for each in map(mp.mpf, x)]
    close(m.cdf(x), below)
    close(m.quantile(np.array(below, float)), x)


def test_a_law_given_a_window_next_to_a_moved_end():
    close(mk.Triangular(1, 2, 3).shift(-1).given(mk.Interval(0, 3e-18)).mean(), 2e-18, 1e-8)


def test_a_law_cut_just_short_of_a_moved_end():
    m, cdf = MOVED["pole"][0]().given(mk.Interval(1e-18, 1)), MOVED["pole"][1]
    points = [1e-17, 1e-12, 1e-8, 0.1]
    close(m.cdf(np.array(points)), [(cdf(x) - cdf(1e-18)) / (1 - cdf(1e-18)) for x in points], 1e-8)


def test_a_batch_next_to_a_moved_end():
    shapes = np.array([0.3, 2.5])
    m, below = mk.Beta(2, shapes).scale(-1).shift(1), [beta_cdf(each, 2)(1e-18) for each in shapes]
    close(m.cdf(1e-18), below)
    close(m.prob(mk.Interval(0, 1e-18)), below, 1e-9)
    close(m.quantile(np.array(below, float)), [1e-18, 1e-18])


def test_a_window_that_a_curve_squeezes_has_its_mass():
    m, cdf = mk.Beta(2, 0.3).map(lambda x: -np.log(x)), beta_cdf(0.3, 2)
    close(m.prob(mk.Interval(1e-20, 1e-18)), cdf(-mp.expm1(-1e-18)) - cdf(-mp.expm1(-1e-20)), 1e-8)


@pytest.mark.parametrize("width", [1e-15, 1e-12, 1e-9, 1e-6])
def test_a_narrow_window_of_a_map_with_several_branches(width):
    def cdf(y):
        a, b, c = (1 / (1 + mp.exp((0.2 - x) / 0.4)) for x in sorted(mp.polyroots([1, 0, -2, -y])))
        return a - b + c

    m = mk.Logistic(0.2, 0.4).map(lambda x: x**3 - 2 * x)
    close(m.prob(mk.Interval(1, 1 + width)), cdf(1 + width) - cdf(1), 1e-9)


@pytest.mark.parametrize("width", [1e-15, 1e-12, 1e-7])
def test_a_narrow_window_of_a_moved_law(width):
    wanted = mp.ncdf(1 + width, 0.1, 3) - mp.ncdf(1, 0.1, 3)
    close(mk.Normal(0, 1).scale(3).shift(0.1).prob(mk.Interval(1, 1 + width)), wanted)


@pytest.mark.parametrize("limit", [1e-18, 1e-14, 1e-7])
@pytest.mark.parametrize("name", MOVED)
def test_censoring_next_to_a_moved_end(name, limit):
    build, cdf = MOVED[name]
    law = build().censor(lower=limit)
    close(law.prob(mk.Points([limit])), cdf(mp.mpf(limit)), 1e-8)
    close(law.cdf([3 * limit, 0.5]), [cdf(3 * mp.mpf(limit)), cdf(mp.mpf(0.5))], 1e-8)


def test_a_batch_censored_within_rounding_of_a_moved_end_is_refused():
    with pytest.raises(mk.UnsupportedError, match="Index it"):
        mk.Beta([2, 3], 0.3).scale(-1).shift(1).censor(lower=1e-18)
