"""What the artists hold, against SciPy and formulas."""

import io
import subprocess
import sys

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import integrate, special, stats

import measurekit as mk
from measurekit.plotting.costly import interpolated


def drawn(*measures, **options):
    return mk.plot(*measures, ax=Figure().subplots(), **options)


def corner(*measures, size=2, **options):
    return mk.plot(*measures, ax=Figure().subplots(size, size), **options)


def lines(ax, gid):
    return [
        each
        for twin in ax.get_shared_x_axes().get_siblings(ax)
        for each in twin.lines
        if each.get_gid() == gid
    ]


def data(ax, gid):
    (line,) = lines(ax, gid)
    return line.get_xydata().T


def curve(ax, gid="density"):
    x, y = data(ax, gid)
    return x[~np.isnan(y)], y[~np.isnan(y)]


def is_joined_across(ax, gid, place):
    x, y = data(ax, gid)
    return bool(np.any((x[:-1] <= place) & (place <= x[1:]) & (np.abs(np.diff(y)) > 0.05)))


def texts(ax):
    return [each.get_text() for each in ax.texts]


def legend(ax):
    return [each.get_text() for each in ax.get_legend().get_texts()]


def contours(ax):
    """The vertices at 95%, 80% and 50%."""
    (found,) = [each for each in ax.collections if each.get_gid() == "contours"]
    return [path.vertices for path in found.get_paths()]


def test_atoms_and_densities_have_separate_labelled_scales():
    ax = drawn(0.3 * mk.Dirac(0) + 0.7 * mk.Gamma(2, rate=1))
    x, y = curve(ax)
    np.testing.assert_allclose(y, 0.7 * x * np.exp(-x), rtol=1e-12)
    (stem,) = lines(ax, "atoms")
    assert stem.get_xydata().tolist() == [[0, 0.3]]
    assert (ax.get_ylabel(), stem.axes.get_ylabel()) == ("density", "probability of an atom")


def test_a_cdf_is_open_below_a_jump_and_closed_above_it():
    ax, phi = drawn(mk.Normal(0, 1).censor(-1, 1.5), kind="cdf"), special.ndtr
    np.testing.assert_allclose(data(ax, "open"), [[-1, 1.5], [0, phi(1.5)]], atol=1e-14)
    np.testing.assert_allclose(data(ax, "closed"), [[-1, 1.5], [phi(-1), 1]])
    assert not is_joined_across(ax, "cdf", -1) and not is_joined_across(ax, "cdf", 1.5)
    x, y = curve(ax, "cdf")
    np.testing.assert_allclose(y[(x > -1) & (x < 1.5)], phi(x[(x > -1) & (x < 1.5)]))


@pytest.mark.parametrize(
    ("measure", "jump"),
    [
        (0.5 * mk.Uniform(0, 1) + 0.5 * mk.Uniform(1, 4), 1),
        (0.5 * mk.Uniform(0, 1) + 0.5 * mk.Uniform(2, 4), 1.5),
        (mk.Normal(0, 1).with_density(lambda x: np.where(np.sin(3 * x) > 0, 1, 0.3)), np.pi / 3),
    ],
)
def test_a_density_is_not_joined_across_a_jump(measure, jump):
    assert not is_joined_across(drawn(measure), "density", jump)


@settings(max_examples=10)
@given(st.floats(-150, 150), st.floats(-1e6, 1e6))
def test_the_picture_is_the_same_at_any_place_and_scale(power, place):
    sd = 10.0**power
    ax = drawn(mk.Normal(place * sd, sd))
    np.testing.assert_allclose(np.array(ax.get_xlim()) / sd - place, [-3.55, 3.55], atol=0.05)
    assert 0.4 < ax.get_ylim()[1] * sd < 0.5


def test_heavy_tails_are_cut_and_their_mass_is_stated():
    ax = drawn(mk.Cauchy(0, 1))
    assert 5 < ax.get_xlim()[1] < 15
    share = stats.cauchy.sf(ax.get_xlim()[1])
    assert texts(ax) == [f"← {share:.0%} beyond", f"{share:.0%} beyond →"]


def test_a_pole_does_not_flatten_the_curve():
    ax = drawn(mk.Beta(0.5, 0.5))
    assert 2 < ax.get_ylim()[1] < 8 and texts(ax) == ["↑ ∞", "↑ ∞"]


@pytest.mark.parametrize(
    ("measure", "mode", "sd"),
    [
        (0.5 * mk.Normal(0, 1) + 0.5 * mk.Normal(1e4, 1), 1e4, 1),
        (mk.posterior(mk.Normal(0, 1000), lambda t: mk.Normal(t**2, 10), [1e4]), 100, 0.05),
    ],
)
def test_far_modes_each_get_room(measure, mode, sd):
    ax = drawn(measure)
    left, right = (ax.transData + ax.transAxes.inverted()).transform(
        [[mode - 2 * sd, 0], [mode + 2 * sd, 0]]
    )[:, 0]
    assert 0.5 < left < right - 0.15 < 0.85
    assert curve(ax)[1].max() == pytest.approx(0.5 * stats.norm.pdf(0, 0, sd), rel=3e-3)


@pytest.mark.parametrize("rate", [3, 1e9])
def test_a_lattice_has_a_bounded_number_of_true_stems(rate):
    ax = drawn(mk.Poisson(rate))
    k, masses = data(ax, "atoms")
    np.testing.assert_allclose(masses, stats.poisson.pmf(k, rate), rtol=1e-4)
    assert ax.get_ylabel() == "probability" and len(k) <= 1001
    assert stats.poisson.cdf(k[-1], rate) - stats.poisson.cdf(k[0] - 1, rate) > 0.998


def test_an_improper_prior_is_shown_where_the_posterior_is():
    ax = drawn(mk.Lebesgue(), mk.posterior(mk.Lebesgue(), lambda mu: mk.Normal(mu, 100), [5000]))
    assert legend(ax) == ["prior (improper, × 0.001)", "posterior"] and ax.get_xlabel() == "mu"
    flat, bell = (each.get_xydata().T for each in lines(ax, "density"))
    np.testing.assert_allclose(flat[1], 0.001)
    np.testing.assert_allclose(bell[1], stats.norm.pdf(bell[0], 5000, 100))
    assert 4500 < ax.get_xlim()[0] < 4700


@pytest.mark.parametrize(
    "prior", [mk.Gamma(1e-3, rate=1e-3), mk.InverseGamma(1e-3, scale=1e-3), mk.Normal(0, 1e6)]
)
def test_a_vague_prior_leaves_the_posterior_in_view(prior):
    lo, hi = drawn(prior, mk.Gamma(3, rate=1)).get_xlim()
    assert -15 < lo <= 0 and 8 < hi < 30


def test_an_axis_past_matplotlibs_range_is_refused():
    with pytest.raises(mk.UnsupportedError, match="Shift or scale"):
        drawn(mk.Uniform(-8e307, 8e307))


def test_a_batch_is_drawn_member_by_member():
    ax = drawn(mk.Exponential(rate=[1, 2]))
    assert legend(ax) == ["Exponential(rate=1)", "Exponential(rate=2)"]
    x, y = lines(ax, "density")[1].get_xydata().T
    np.testing.assert_allclose(y, 2 * np.exp(-2 * x))


def test_a_second_call_shares_the_scales_of_the_first():
    ax = drawn(mk.Poisson(2), labels="counts")
    mk.plot(0.5 * mk.Dirac(-3) + 0.5 * mk.Normal(20, 1), ax=ax, labels="mixed")
    assert [each.get_ylabel() for each in ax.figure.axes] == ["probability", "density"]
    assert {each.axes for each in lines(ax, "atoms")} == {ax} and legend(ax) == ["counts", "mixed"]
    assert ax.get_xlim()[0] < -3 and ax.get_xlim()[1] > 23


def test_users_text_stays_text():
    broken = r"$\frac$"  # rendering this as mathematics raises
    ax = drawn(mk.Discrete({broken: 0.25, "_b": 0.75}), mk.Dirac("_b"), labels=["_first", broken])
    assert legend(ax) == ["_first", broken]
    assert [each.get_text() for each in ax.get_xticklabels()] == [broken, "_b"]
    assert lines(ax, "atoms")[0].get_xydata().tolist() == [[0, 0.25], [1, 0.75]]
    grid = corner(mk.Joint(**{broken: mk.Normal(0, 1), "c": mk.Discrete({broken: 0.5, "b": 0.5})}))
    for figure in (ax.figure, grid[0, 0].figure):
        figure.savefig(io.BytesIO(), format="svg")


@pytest.mark.parametrize("rho", [0.5, -0.9999])
def test_contours_hold_their_share(rho):
    cov = np.array([[1, rho], [rho, 1]])
    found = contours(corner(mk.MultivariateNormal([0, 0], cov))[1, 0])
    for vertices, share in zip(found, (0.95, 0.8, 0.5), strict=True):
        squares = np.sum(vertices @ np.linalg.inv(cov) * vertices, axis=1)
        assert np.mean(stats.chi2.cdf(squares, 2)) == pytest.approx(share, abs=0.02)


def test_the_minimum_wage_posterior_has_mass_on_a_line():
    def wages(w, a):
        return 0.3 * mk.Dirac(w) + 0.7 * mk.Exponential(rate=a).shift(w)

    prior = mk.Joint(w=mk.Gamma(2, rate=1), a=mk.Exponential(rate=1))
    grid = corner(mk.posterior(prior, wages, [2.1, 3.4, 2.7, 5.0, 4.2]))
    atom = 0.3 * 2.1 * np.exp(-2.1) * 24 / 7.9**5
    rest = 0.7 * integrate.quad(lambda w: w * np.exp(-w) * 120 / (18.4 - 5 * w) ** 6, 0, 2.1)[0]
    np.testing.assert_allclose(data(grid[0, 0], "atoms"), [[2.1], [atom / (atom + rest)]])
    assert texts(grid[1, 0]) == [f"{atom / (atom + rest):.0%}"]
    (line,) = [each for each in grid[1, 0].collections if each.get_gid() == "line"]
    w, a = np.vstack([path.vertices for path in line.get_paths()]).T
    assert np.mean([w.min(), w.max()]) == pytest.approx(2.1) and a[w.argmax()] == pytest.approx(
        4 / 7.9, abs=0.1
    )
    assert all(vertices[:, 0].max() <= 2.1 for vertices in contours(grid[1, 0]))


def test_points_lines_and_curves_get_no_contours():
    ax = corner(mk.Joint(x=mk.Uniform(0, 1), y=lambda x: x**2))[1, 0]
    x, y = data(ax, "curves")
    np.testing.assert_allclose(y, x**2)
    assert not ax.collections
    ax = corner(mk.Joint(x=0.2 * mk.Dirac(0) + 0.8 * mk.Normal(0, 1), y=mk.Dirac(3)))[1, 0]
    assert sorted(texts(ax)) == ["20%", "80%"]
    assert {each.get_gid() for each in ax.collections} == {"points", "line"}


def test_a_fine_lattice_is_a_fair_scatter():
    x, y = data(corner(mk.Joint(x=mk.Poisson(1e6), y=mk.Poisson(400)))[1, 0], "specks")
    assert (x.mean(), x.std(), y.std()) == (
        pytest.approx(1e6, abs=80),
        *[pytest.approx(s, rel=0.05) for s in (1e3, 20)],
    )


def test_contours_come_from_draws_where_the_density_cannot_be_solved_for():
    grid = corner(
        mk.Joint(x=mk.Normal(0, 1), y=mk.Normal(0, 1), z=lambda x: mk.Gamma(2, rate=1).cdf(np.abs(x)))[
            "y", "z"
        ]
    )
    assert len(contours(grid[1, 0])) == 3


def test_an_improper_joint_prior_is_shown_by_slices():
    prior = mk.Joint(mu=mk.Lebesgue(), tau=mk.Lebesgue(mk.Positive).with_density(lambda t: 1 / t))
    grid = corner(prior, mk.posterior(prior, lambda mu, tau: mk.Normal(mu, precision=tau), [1, 2, 4, 7]))
    tau, y = lines(grid[1, 1], "density")[0].get_xydata().T
    assert np.nanstd(tau * y) < 1e-12 * np.nanmean(tau * y)
    assert legend(grid[0, 1]) == ["prior (improper)", "posterior"]


def test_a_marginal_by_quadrature_follows_its_density():
    law = mk.Joint(s=mk.Uniform(1, 2), x=lambda s: mk.Logistic(0, s))["x"]
    x, y = curve(drawn(law))
    expected = integrate.quad_vec(lambda s: stats.logistic.pdf(x, 0, s), 1, 2)[0]
    np.testing.assert_allclose(y, expected, atol=1e-3 * expected.max())


def test_a_spline_saves_evaluations_and_keeps_a_jump():
    asked = []

    def log_density(x):
        asked.extend(x)
        return np.where(x < 0.3, 0.0, -1.0) - np.log1p(x**2)

    x = np.linspace(-3, 3, 1000)
    found = interpolated(log_density, np.linspace(-3, 3, 15))(x)
    assert len(asked) < len(x) / 5
    np.testing.assert_allclose(np.exp(found), np.exp(log_density(x)), atol=5e-3)


def test_a_simulated_posterior_is_smooth_and_says_so():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 4))
    y = rng.random(60) < special.expit(X @ [1, -1, 0.5, 0])
    post = mk.posterior(
        mk.Normal(0, 3).iid(4), lambda b, X: mk.Bernoulli(logit=X @ b), y, covariates={"X": X}
    )
    grid = corner(post, size=4)
    assert "simulated" in texts(grid[0, 0]) and "smoothed from draws" in texts(grid[0, 3])[0]
    for ax in np.diagonal(grid):
        # The posterior is log-concave, so its marginals rise once and fall once.
        heights = curve(ax)[1]
        assert np.abs(np.diff(heights)).sum() < 2.05 * heights.max()


@pytest.mark.parametrize(
    ("measures", "options", "error", "words"),
    [
        ([], {}, TypeError, "one or more measures"),
        ([[1, 2]], {}, TypeError, "one or more measures"),
        ([mk.Dirac(0)], {"kind": "pdf"}, mk.InvalidParameterError, '"density" or "cdf"'),
        ([mk.Dirac(0)], {"labels": ["a", "b"]}, mk.InvalidParameterError, "one text for each"),
        ([mk.Dirac(0)], {"xlim": (1, 0)}, mk.InvalidParameterError, "rising order"),
        ([mk.Lebesgue()], {"kind": "cdf"}, mk.NotNormalizedError, "normalize"),
        ([mk.Dirac("a")], {"kind": "cdf"}, mk.UnsupportedError, "cdf"),
        ([mk.Dirac("a"), mk.Normal(0, 1)], {}, mk.UnsupportedError, "labels"),
        ([mk.Normal(np.arange(99), 1)], {}, mk.UnsupportedError, "Index a batch"),
        ([mk.Normal(0, 1).iid(99)], {}, mk.UnsupportedError, "Plot a marginal"),
        ([mk.Normal(0, 1), mk.Dirichlet([1, 1])], {}, TypeError, "different spaces"),
        ([mk.Normal(sympy.Symbol("m"), 1)], {}, mk.UnsupportedError, "Give them numbers"),
    ],
)
def test_refusals_leave_no_figure(measures, options, error, words):
    before = plt.get_fignums()
    with pytest.raises(error, match=words):
        mk.plot(*measures, **options)
    assert plt.get_fignums() == before


def test_matplotlibs_settings_are_left_alone():
    matplotlib.use("agg")
    before = dict(matplotlib.rcParams)
    plt.close(mk.plot(mk.Joint(x=mk.Normal(0, 1), n=mk.Poisson(1)))[0, 0].figure)
    assert dict(matplotlib.rcParams) == before


def test_without_matplotlib_the_error_says_what_to_install():
    code = "import sys; sys.modules['matplotlib'] = None; import measurekit as mk; mk.plot(mk.Dirac(0))"
    assert (
        'pip install ".[plot]"'
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


def test_ticks_on_a_broken_axis_differ():
    ax = mk.plot(0.5 * mk.Normal(0, 1e-13) + 0.5 * mk.Normal(1, 1e-13))
    labels = [each.get_text() for each in ax.get_xticklabels()]
    assert len(set(labels)) == len(labels) > 2
