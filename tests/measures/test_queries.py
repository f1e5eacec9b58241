import pickle

import numpy as np
import pytest
from scipy import stats

import measurekit as mk

NORMAL = mk.Normal(0, 1)
SPIKED = 0.3 * mk.Dirac(0) + 0.7 * NORMAL


def near(value, rel=1e-8):
    return pytest.approx(value, rel=rel, abs=0)


def test_hdi_has_an_interval_for_each_mode():
    z = stats.norm.isf(0.05)
    found = mk.Mixture([NORMAL, mk.Normal(30, 1)], [0.5, 0.5]).hdi(0.9)
    assert np.ravel(found.intervals) == near([-z, z, 30 - z, 30 + z])


def test_hdi_takes_the_heaviest_atoms_first():
    assert (mk.Discrete([5, 6], [0.1, 0.2]) + 0.7 * NORMAL).hdi(0.15) == mk.Points([6])
    assert mk.Poisson(4).hdi(0.9) == mk.Points(range(1, 8))


def test_hdi_takes_the_least_points_of_a_plateau():
    assert mk.Uniform(0, 2).hdi(0.25).intervals[0] == near((0, 0.5))


def test_a_tiny_hdi_surrounds_the_mode():
    found = mk.Normal(1, 1).hdi(1e-7)
    assert (found.lo, found.hi) == near(stats.norm.interval(1e-7, 1))


def test_hdi_of_a_batch():
    m = mk.Beta([0.5, 3], [0.5, 2])
    assert m.prob(m.hdi(0.8)) == near([0.8, 0.8])


def test_tail_mean_splits_an_atom():
    m = 0.95 * mk.Dirac(0) + 0.05 * mk.Exponential(scale=10)
    assert m.tail_mean([0, 0.9, 0.95, 1]) == near([0.5, 5, 10, np.inf])


def test_tail_mean_diverges():
    assert mk.Cauchy(0, 1).tail_mean([0.1, 0.9]).tolist() == [np.inf, np.inf]


def test_entropy():
    assert SPIKED.entropy() == near(stats.entropy([0.3, 0.7]) + 0.7 * stats.norm.entropy(), 1e-12)
    assert NORMAL.given(mk.Positive).entropy() == near(stats.halfnorm.entropy())
    assert NORMAL.iid(3).entropy() == near(3 * stats.norm.entropy(), 1e-12)
    assert mk.Discrete({"a": 0.5, "b": 0.5}).entropy() == near(np.log(2), 1e-12)


def test_truncation_far_in_the_tail():
    m = NORMAL.given(mk.Interval(1000, np.inf))
    assert m.mean() - 1000 == near(1e-3 - 2e-9 + 1e-14)
    assert m.sample(100, rng=0).min() >= 1000


@pytest.mark.parametrize("m", [NORMAL, NORMAL.shift(1), mk.Uniform(0, 1).scale(-3).shift(1)], ids=repr)
def test_truncation_to_a_narrow_window(m):
    cut = m.given(mk.Interval(0, 1e-20))
    assert [cut.mean(), cut.var(), cut.cdf(2e-21), cut.median()] == near([5e-21, 1e-40 / 12, 0.2, 5e-21])


def test_an_atom_on_the_bound():
    assert SPIKED.given(mk.Interval(0, np.inf)).cdf(0) == near(0.3 / 0.65, 1e-12)
    assert SPIKED.given(mk.Positive).cdf(0) == 0


def test_truncation_of_a_lattice_by_a_predicate():
    assert mk.Poisson(3).given(lambda k: k % 2 == 0).mean() == near(3 * np.tanh(3))


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_std_where_the_variance_leaves_the_floats(scale):
    assert SPIKED.scale(scale).std() == near(0.7**0.5 * scale)


def test_ends_that_differ_by_rounding_leave_no_sliver():
    m = mk.Uniform(3.5, 4.5).scale(0.1).shift(-2.5)
    assert m << m
    assert mk.Uniform(0.3, 1.3) << mk.Uniform(0, 1).shift(0.1).shift(0.2)
    assert m << mk.Lebesgue(mk.Interval(-2.15, -2.05))


@pytest.mark.parametrize(("m", "scale"), [(NORMAL, 1e300), (NORMAL, 1e-300), (mk.Dirac(1), 1e300)])
def test_a_move_beyond_the_floats_is_refused(m, scale):
    with pytest.raises(mk.UnsupportedError, match="range of floats"):
        m.scale(scale).scale(scale)


def test_a_length_beyond_the_floats_has_a_log():
    assert mk.Lebesgue(mk.Interval(-1e308, 1e308)).log_mass() == near(np.log(2) + np.log(1e308), 1e-12)


def test_several_moments_at_once():
    assert SPIKED.moment([0, 2, 4]) == near([1, 0.7, 2.1])


def test_quantiles_of_a_million_atoms():
    m = mk.Discrete(np.arange(1e6), np.full(10**6, 1e-6))
    assert m.quantile([0.1, 0.3, 0.5, 0.9]).tolist() == [99_999, 299_999, 499_999, 899_999]


def test_labels_beside_a_density():
    assert (0.5 * mk.Dirac("a") + 0.5 * mk.Uniform(0, 2)).pdf(["a", "b", 1]) == near([0.5, 0, 0.25])


@pytest.mark.parametrize("query", ["mean", "mass", "log_mass", "mode"])
def test_answers_do_not_alias_the_measure(query):
    m = pickle.loads(pickle.dumps(mk.Normal([0.0, 1.0], 1)))
    for each in (m, 0.5 * m + 0.5 * mk.Dirac(3)):
        getattr(each, query)()[0] = 9
        assert getattr(each, query)()[0] != 9


FAR_PARTS = [mk.Dirac(100), mk.Uniform(100, 101), mk.Poisson(2).shift(100)]


@pytest.mark.parametrize("far", FAR_PARTS, ids=repr)
@pytest.mark.parametrize("first", [NORMAL, mk.Exponential(rate=1), mk.Poisson(1)], ids=repr)
def test_a_quantile_waits_for_the_tail_of_a_passed_part(first, far):
    m = mk.Mixture([first, far], [0.5, 0.5])
    assert [m.median(), m.isf(0.5)] == [100, 100]


def test_a_quantile_balances_far_tails():
    m = mk.Mixture([NORMAL, mk.Normal([20, 60], 1)], [0.5, 0.5])
    assert [*m.median(), *m.isf(0.5)] == near([10, 30, 10, 30], 1e-13)
    assert m[1].quantile(0.5 + 2.0**-45) == near(60 + stats.norm.ppf(2.0**-44), 1e-13)
    three = mk.Mixture([NORMAL, mk.Normal(40, 1), mk.Normal(80, 1)], [0.7, 0.1, 0.2])
    x = three.quantile(0.8)
    assert stats.norm.logsf(x - 40) - stats.norm.logcdf(x - 80) == near(np.log(2))


def test_tails_beyond_floats_are_not_balanced():
    assert (0.5 * NORMAL + 0.5 * mk.Dirac(1e200)).median() == 1e200
    with pytest.raises(mk.UnsupportedError, match="far apart"):
        (0.5 * NORMAL + 0.5 * mk.Normal(1e200, 1)).median()


def test_quantiles_at_the_ends_of_steps():
    assert mk.Discrete([1, 2, 3], [0.7, 0.1, 0.2]).quantile(0.8) == 2
    assert [SPIKED.quantile(0.35), SPIKED.quantile(0.65), SPIKED.isf(0.35)] == [0, 0, 0]
    m, k = 0.5 * mk.Poisson(1) + mk.Discrete([100, 200], [0.25, 0.25]), [*range(17), 100, 200]
    assert m.quantile(m.cdf(k[:-1])).tolist() == k[:-1]


@pytest.mark.parametrize(
    ("m", "start"),
    [(NORMAL, 1e6), (NORMAL, 1e10), (NORMAL, 1e160), (mk.Geometric(0.5), 1e12), (mk.Gamma(2, rate=1), 1e12)],
    ids=repr,
)
def test_a_cut_too_far_out_is_refused(m, start):
    with pytest.raises(mk.UnsupportedError, match="this far out"):
        m.given(mk.Interval(start, np.inf))


def test_small_masses_that_keep_their_digits_are_normalised():
    assert NORMAL.given(mk.Interval(1e3, np.inf)).pdf(1e3) == near(1e3 + 1e-3)
    faint = NORMAL.with_log_density(lambda x: -1e9)
    assert faint.normalize().mean() == 0
    assert faint.given(mk.Interval(0, np.inf)).mean() == near(np.sqrt(2 / np.pi))
    assert (NORMAL + mk.Dirac(2e6)).given(mk.Interval(1e6, np.inf)).pdf(2e6) == 1
    with pytest.raises(mk.UndefinedError, match="Borel"):
        mk.Poisson(0).given(mk.Interval(1, np.inf))


@pytest.mark.parametrize("power", [24, 40, 48])
def test_variance_of_a_window_of_few_floats(power):
    assert NORMAL.given(mk.Interval(5, 5 + 2.0**-power)).var() == near(4.0**-power / 12)
