"""Pushforwards of one number, against formulas."""

import pickle

import mpmath
import numpy as np
import pytest
from scipy import integrate, special, stats

import measurekit as mk
from tests.compare import close

NORMAL, UNIT, WAIT = mk.Normal(0, 1), mk.Uniform(0, 1), mk.Exponential(rate=1)


@pytest.mark.parametrize(
    ("source", "f", "law"),
    [
        (mk.Normal(1, 0.5), lambda x: np.exp(2 * x + 1), mk.LogNormal(3, 1)),
        (mk.Normal([0, 1], [1, 2]), np.exp, mk.LogNormal([0, 1], [1, 2])),
        (mk.LogNormal(1, 2), np.log, mk.Normal(1, 2)),
        (NORMAL, np.square, mk.ChiSquared(1)),
        (NORMAL, lambda x: 3 - 2 * x, mk.Normal(3, 2)),
        (NORMAL, lambda x: 1 / (1 + np.exp(-x)), mk.LogitNormal(0, 1)),
        (NORMAL, special.ndtr, UNIT),
        (UNIT, lambda u: -np.log(u), WAIT),
        (mk.Gamma(3, rate=2), lambda x: 1 / x, mk.InverseGamma(3, scale=2)),
        (mk.Normal(0, 300).map(special.expit), special.logit, mk.Normal(0, 300)),
    ],
)
def test_closed_forms_survive(source, f, law):
    assert source.map(f).closed_form == law


def test_a_cubic_sums_its_branches():
    y = 0.2
    roots = np.sort(np.roots([1, 0, -1, -y]).real)
    cubic = NORMAL.map(lambda x: x**3 - x)
    close(cubic.pdf(y), np.sum(stats.norm.pdf(roots) / np.abs(3 * roots**2 - 1)))
    close(cubic.cdf(y), stats.norm.cdf(roots) @ [1, -1, 1])
    close(cubic.var(), 15 - 6 + 1)


def test_a_periodic_map_gathers_a_heavy_tail():
    close(mk.Cauchy(0, 1).map(lambda x: x % (2 * np.pi)).pdf(1), stats.wrapcauchy(np.exp(-1)).pdf(1))
    close(mk.Cauchy(0, 1).map(np.cos).mean(), np.exp(-1))


@pytest.mark.parametrize("sd", [1e-6, 0.3, 1.0, 4.0])
def test_the_sine_of_a_normal(sd):
    close(mk.Normal(0.3, sd).map(np.sin).mean(), np.sin(0.3) * np.exp(-(sd**2) / 2))


def test_a_very_wide_law_has_a_uniform_phase():
    close(mk.Normal(0, 1e6).map(np.sin).cdf(0.5), 2 / 3)


def test_endless_branches_that_do_not_repeat():
    close(NORMAL.map(lambda x: x * np.sin(x)).mean(), np.exp(-0.5))


def test_rounding_gives_lattices():
    close(WAIT.map(np.floor).logpdf(900), np.log1p(-np.exp(-1)) - 900)
    close(WAIT.map(np.ceil).mean(), 1 / (1 - np.exp(-1)))
    close(NORMAL.map(lambda x: np.round(x, 1)).pdf([0.3, 0.31]), [np.diff(special.ndtr([0.25, 0.35]))[0], 0])
    close(NORMAL.map(np.trunc).pdf(0), 2 * special.ndtr(1) - 1)
    close(mk.Poisson(3).scale(0.5).map(np.round).pdf(2), stats.poisson(3).pmf([3, 4, 5]).sum())
    close(mk.Lebesgue().map(np.floor).pdf(3), 1)


def test_an_endless_lattice_on_a_curve():
    squares = mk.Poisson(3).map(np.square)
    close(squares.logpdf([9, 1e6]), stats.poisson(3).logpmf([3, 1000]))
    close([squares.pdf(8), squares.mean(), squares.quantile(0.9)], [0, 12, 25])
    close(squares.entropy(), stats.poisson(3).entropy())
    close(mk.Poisson(3).map(lambda k: 1 / (k + 1)).mean(), (1 - np.exp(-3)) / 3)


def test_the_base_of_unevenly_spaced_atoms():
    squares = mk.Poisson(3).map(np.square)
    close(squares.base.pdf([0, 4, 5, 1e6]), [1, 1, 0, 1])
    close(squares.pdf(4, wrt=squares.base), stats.poisson(3).pmf(2))
    assert not squares << mk.Lebesgue()


def test_a_limit_of_atoms_is_no_atom():
    shrinking = mk.Poisson(0.5).map(lambda k: k / (1 + k * k))
    close(shrinking.map(lambda x: np.sqrt(np.abs(x))).pdf(0), np.exp(-0.5))


def test_residues_of_a_lattice():
    close(mk.Poisson(3).map(lambda k: (-1) ** k).pdf(1), (1 + np.exp(-6)) / 2)
    q = 1 - 1e-7
    close(mk.Geometric(1e-7).map(lambda k: k % 3).masses, np.array([1, q, q * q]) / (1 + q + q * q))


def test_atoms_that_meet_but_for_rounding_merge():
    close(mk.DiscreteUniform(0, 3).map(lambda k: np.sin(np.pi / 2 * k)).masses, [0.25, 0.5, 0.25])
    close(mk.Discrete([0.1, 1.1], [0.5, 0.5]).map(lambda x: x % 1).masses, [1])


def test_labels_and_functions_that_cannot_be_traced():
    close(mk.Discrete({"a": 0.2, "b": 0.8}).map({"a": 1, "b": 5}.get).mean(), 4.2)
    close(mk.Bernoulli(0.3).map(lambda k: "yes" if k else "no").pdf("yes"), 0.3)


def test_tails_that_the_inverse_squeezes_out_of_the_floats():
    v = np.array([-800.0, 50.0, 800.0])
    want = 10 * special.log_expit(v) + 4 * special.log_expit(-v) - special.betaln(10, 4)
    close(mk.Beta(10, 4).map(special.logit).logpdf(v), want)
    close(mk.Beta(10, 4).map(lambda p: np.log(p / (1 - p))).sf(40), stats.beta(4, 10).cdf(special.expit(-40)))
    close(mk.Uniform(-1, 1).map(np.arctanh).logsf(30), special.log_expit(-60))
    close(mk.Uniform(2, 3).map(lambda x: np.log(x - 2)).logcdf(-50), -50)


def test_the_log_of_a_gamma_with_a_tiny_shape():
    log = mk.Gamma(0.001, rate=1).map(np.log)
    below = float(mpmath.gammainc(0.001, 0, mpmath.exp(-800), regularized=True))
    close([log.cdf(-800), log.sf(-800), log.quantile(below)], [below, 1 - below, -800])
    assert abs(np.mean(log.sample(2000, rng=0) < -800) - below) < 0.05


def test_a_density_takes_its_limit_at_an_edge():
    close(NORMAL.map(np.tanh).pdf([-1, 1]), [0, 0])
    close(mk.Cauchy(0, 1).map(np.arctan).pdf(np.pi / 2), 1 / np.pi)
    close(UNIT.map(lambda x: x**3 + x**5).pdf([0, 2]), [np.inf, 1 / 8])


@pytest.mark.parametrize(
    ("source", "f"),
    [
        (NORMAL, np.log),
        (NORMAL, np.arcsin),
        (mk.Poisson(3), np.log),
        (mk.Bernoulli(0.5), lambda k: 1 / k),
        (mk.Lebesgue(), np.sign),
        (mk.Lebesgue(), np.sin),
    ],
)
def test_a_map_with_no_image_is_refused(source, f):
    with pytest.raises(mk.UndefinedError):
        source.map(f)


def test_an_end_that_is_rounded_outwards_is_no_undefined_stretch():
    close(mk.Uniform(0, 0.1).scale(3).map(lambda x: np.sqrt(0.3 - x)).mean(), 2 / 3 * 0.3**0.5)


A = np.array([-1.0, 0.0, 0.5, 2.0])


@pytest.mark.parametrize(
    "f",
    [
        lambda x, a: x**a,
        lambda x, a: a * x,
        lambda x, a: x * x + a * x,
        lambda x, a: x**3 + a * x,
        lambda x, a: x / (x + a + 2),
        lambda x, a: np.where(x**2 < a, 0, x),
        lambda x, a: np.clip(x - a, 0, 1),
        lambda x, a: np.floor(x + a),
        lambda x, a: np.sin(x + a),
    ],
)
def test_arrays_in_a_function_make_a_batch(f):
    batch = WAIT.map(lambda x: f(x, A))
    close(batch.cdf(0.7), [WAIT.map(lambda x, a=a: f(x, a)).cdf(0.7) for a in A])


def test_a_predicate_with_array_bounds_is_a_set():
    c = np.array([1.0, 4.0])
    part = NORMAL.restrict(lambda x: x**2 < c)
    close(part.mass(), 2 * special.ndtr(c**0.5) - 1, 1e-13)
    assert part.method == "closed form"
    close(mk.Poisson(3).prob(lambda k: k**2 <= c), stats.poisson(3).cdf([1, 2]))


def test_censoring():
    close(mk.Poisson(3).censor(upper=4).pdf(4), stats.poisson(3).sf(3))
    close(mk.Poisson(3).censor(lower=1.5, upper=4.5).points, [1.5, 2, 3, 4, 4.5])
    close(NORMAL.iid(3).censor(lower=0).mean(), np.full(3, stats.norm.pdf(0)))
    assert NORMAL.censor(lower=1, upper=1) == mk.Dirac(1)
    for bounds in ({"lower": 2, "upper": 1}, {"lower": np.nan}, {"upper": -np.inf}):
        with pytest.raises(mk.InvalidParameterError):
            NORMAL.censor(**bounds)


def test_a_mapped_model_keeps_its_conjugacy():
    post = mk.posterior(mk.Gamma(2, rate=1), lambda a: mk.Exponential(rate=a).censor(upper=2), [1, 2, 2])
    assert post.closed_form == mk.Gamma(3, rate=6)
    post = mk.posterior(NORMAL, lambda m: mk.Normal(m, 1).map(np.sinh), np.sinh([1.0, 2.0]))
    assert post.closed_form == mk.Normal(1, var=1 / 3)


def test_a_parameter_inside_the_map():
    y = np.array([1.0, 2.0, 0.3])
    post = mk.posterior(mk.Uniform(0.2, 2), lambda power: WAIT.map(lambda x: x**power), y)
    moments = [
        integrate.quad(lambda c, k=k: c**k * stats.weibull_min(1 / c).pdf(y).prod(), 0.2, 2)[0]
        for k in (0, 1)
    ]
    close(post.mean(), moments[1] / moments[0])


def test_models_on_lattices():
    fit = mk.likelihood(lambda rate: mk.Poisson(rate).map(np.square), [1, 4])
    close(fit.log(rate=2), stats.poisson(2).logpmf([1, 2]).sum())
    fit = mk.likelihood(lambda m: mk.Normal(m, 1).map(np.round), [3])
    close(fit.log(m=1), np.log(special.ndtr(2.5) - special.ndtr(1.5)))


def test_an_image_pickles():
    cubic = NORMAL.map(lambda x: np.sin(x) ** 3 + np.sin(x))
    close(pickle.loads(pickle.dumps(cubic)).cdf(0.5), cubic.cdf(0.5), 0)


def test_a_density_vanishes_at_infinity():
    assert NORMAL.map(lambda x: x * x + x).pdf(np.inf) == 0


def test_a_table_of_lines_has_atoms_where_it_is_flat():
    law = NORMAL.map(lambda x: np.interp(x, [-1, 0, 1, 2], [0, 1, 1, -1]))
    close(law.atoms.masses, [special.ndtr(-2), special.ndtr(-1), special.ndtr(1) - 0.5])


def test_fmod_keeps_the_sign():
    close(mk.Laplace(0, 1).map(lambda x: np.fmod(x, 2)).cdf(-1), 0.5 / (np.e + 1))


def test_a_pole_at_a_turning_point_is_the_mode():
    close(mk.Gamma(2.5, rate=1.5).map(special.gammaln).mode(), special.gammaln(1.4616321449683623))


def test_the_moments_of_a_large_censored_batch():
    mu = np.linspace(-6, 6, 3000)
    law, mean = mk.Normal(mu, 1).censor(0), mu * special.ndtr(mu) + stats.norm.pdf(mu)
    close(law.mean(), mean)
    close(law.var(), (mu**2 + 1) * special.ndtr(mu) + mu * stats.norm.pdf(mu) - mean**2)


def test_a_cut_batch_with_poles_keeps_its_accuracy():
    b = np.geomspace(0.02, 20, 10)
    mean = 2 / (2 + b) * stats.beta.sf(0.3, 3, b) / stats.beta.sf(0.3, 2, b)
    close(mk.Beta(2, b).given(mk.Interval(0.3, 1)).mean(), mean)
