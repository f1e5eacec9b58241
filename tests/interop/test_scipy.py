import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import measurekit as mk
from measurekit.interop import equivalents

LEVELS = np.array([0.01, 0.3, 0.8])
SHAPES = {
    "triang": (0.3,),
    "truncnorm": (-1, 2),
    "bernoulli": (0.4,),
    "binom": (9, 0.4),
    "betabinom": (9, 2, 3),
    "geom": (0.2,),
    "nbinom": (2.5, 0.4),
    "hypergeom": (20, 7, 12),
    "randint": (2, 9),
}
COV = np.array([[2.0, 0.5], [0.5, 1.0]])


def assert_same(m, d):
    x = d.ppf(LEVELS)
    assert_allclose(m.pdf(x), d.pmf(x) if hasattr(d, "pmf") else d.pdf(x), rtol=1e-8)
    assert_allclose(m.cdf(x), d.cdf(x), rtol=1e-8)
    assert_allclose(m.quantile(LEVELS), x, rtol=1e-8)


@pytest.mark.parametrize(
    "name", equivalents.WITH_LOC_AND_SCALE | equivalents.WITH_SCALE | equivalents.STANDARD
)
def test_named_laws_keep_scipys_conventions_both_ways(name):
    generator = getattr(stats, name)
    shapes = SHAPES.get(name, (3, 2.5)[: generator.numargs])
    for d in generator(*shapes), generator(*shapes, *((2,) if hasattr(generator, "pmf") else (2, 1.5))):
        m = mk.from_scipy(d)
        assert_same(m, d)
        assert_same(m, mk.to_scipy(m))


@pytest.mark.parametrize(
    "m", [mk.ScaledInverseChiSquared(5, 2), mk.Geometric(0.3), mk.Binomial(5, logit=1), mk.Gamma(2, rate=3)]
)
def test_families_go_to_scipys_own(m):
    d = mk.to_scipy(m)
    assert_same(m, d)
    assert hasattr(stats, d.dist.name) and d.rvs(3, random_state=0).shape == (3,)


@pytest.mark.parametrize(
    ("d", "x"),
    [
        (stats.multivariate_normal([1, 2], COV), [0.5, 1]),
        (stats.multivariate_t([1, 2], COV, df=4), [0.5, 1]),
        (stats.dirichlet([1, 2, 3]), [0.2, 0.3, 0.5]),
        (stats.multinomial(5, [0.2, 0.8]), [2, 3]),
        (stats.dirichlet_multinomial([1, 2], 5), [2, 3]),
        (stats.wishart(4, COV), np.eye(2)),
        (stats.invwishart(4, COV), np.eye(2)),
    ],
)
def test_multivariate_laws_both_ways(d, x):
    m = mk.from_scipy(d)
    for each in d, mk.to_scipy(m):
        assert_allclose(m.pdf(x), each.pmf(x) if hasattr(each, "pmf") else each.pdf(x), rtol=1e-10)


@pytest.mark.parametrize(
    "d",
    [
        stats.skewnorm(4, loc=1, scale=2),
        stats.nakagami(nu=2),
        stats.skellam(3, 2, loc=1),
        stats.zipf(2.5),
        stats.rv_histogram(([1, 0, 3], [0, 1, 2, 4]), density=False)(1, 2),
        stats.rv_discrete(values=([1, 4, 9], [0.2, 0.5, 0.3]))(loc=1),
        stats.poisson_binom([0.1, 0.5, 0.6]),
    ],
)
def test_other_laws_answer_as_scipy_does(d):
    m = pickle.loads(pickle.dumps(mk.from_scipy(d)))
    assert_same(m, d)
    assert_allclose(m.mean(), d.mean(), rtol=1e-8)
    assert m.sample(3, rng=0).shape == (3,)


def test_a_heavy_discrete_tail_is_summed():
    assert_allclose(
        mk.from_scipy(stats.zipf(2.5)).sf(1e6), special.zeta(2.5, 1e6 + 1) / special.zeta(2.5), 1e-8
    )


def test_infinite_degrees_of_freedom():
    assert mk.from_scipy(stats.t(np.inf, 1, 2)) == mk.Normal(1, 2)
    assert_allclose(mk.from_scipy(stats.t([1, np.inf])).cdf(1), [0.75, special.ndtr(1)])


def test_array_parameters_make_a_batch():
    for d in stats.gamma([1, 2], loc=[[0], [1]]), stats.skewnorm([1, 2], scale=[[1], [3]]):
        m = mk.from_scipy(d)
        assert m.batch_shape == (2, 2)
        assert_allclose(m.cdf(1.5), d.cdf(1.5), rtol=1e-8)
        assert_allclose(m[1, 0].var(), d.var()[1, 0], rtol=1e-8)


@pytest.mark.parametrize(
    "variable",
    [
        stats.Normal(mu=1, sigma=2),
        stats.Uniform(a=1, b=3),
        2 * stats.Normal() + 1,
        stats.truncate(stats.Normal(mu=[0, 1]), 0, 3),
        stats.Mixture([stats.Normal(), stats.Uniform(a=0, b=2)], weights=[0.3, 0.7]),
    ],
    ids=lambda each: type(each).__name__,
)
def test_random_variables(variable):
    m = mk.from_scipy(variable)
    assert_allclose([m.pdf(1.5), m.cdf(1.5)], [variable.pdf(1.5), variable.cdf(1.5)], rtol=1e-8)


def test_algebra_on_a_wrapped_law():
    d = stats.skewnorm(4)
    m = mk.from_scipy(d)
    assert_allclose(m.censor(lower=0).pdf(0), d.cdf(0))
    assert_allclose(m.given(mk.Interval(1, 2)).cdf(1.5), (d.cdf(1.5) - d.cdf(1)) / (d.cdf(2) - d.cdf(1)))
    assert_allclose(m.map(lambda x: x**2).cdf(0.25), d.cdf(0.5) - d.cdf(-0.5))
    # Adding a standard normal leaves a skew normal.
    assert_allclose(mk.convolve(m, mk.Normal(0, 1)).cdf(1), stats.skewnorm(4 / 18**0.5, 0, 2**0.5).cdf(1))


def test_a_wrapped_law_as_a_prior_and_as_noise():
    d, y = stats.skewnorm(4), np.array([0.3, 1.2])

    def mean(density):
        return integrate.quad(lambda t: t * density(t), -9, 9)[0] / integrate.quad(density, -9, 9)[0]

    post = mk.posterior(mk.from_scipy(d), lambda t: mk.Normal(t, 1), y)
    assert_allclose(post.mean(), mean(lambda t: d.pdf(t) * stats.norm.pdf(y - t).prod()))
    post = mk.posterior(mk.Normal(0, 1), lambda t: mk.from_scipy(d).shift(t), y)
    assert_allclose(post.mean(), mean(lambda t: stats.norm.pdf(t) * d.pdf(y - t).prod()))


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: mk.from_scipy(stats.gamma), TypeError),
        (lambda: mk.from_scipy([1, 2]), TypeError),
        (lambda: mk.from_scipy(stats.norm(0, -1)), mk.InvalidParameterError),
        (lambda: mk.from_scipy(stats.nakagami(-1)), mk.InvalidParameterError),
        (lambda: mk.from_scipy(stats.vonmises(1)), mk.UnsupportedError),
        (lambda: mk.from_scipy(stats.ortho_group(2)), mk.UnsupportedError),
        (
            lambda: mk.posterior(mk.Normal(0, 1), lambda a: mk.from_scipy(stats.skewnorm(a)), [1]),
            mk.UntraceableError,
        ),
        (lambda: mk.to_scipy(mk.Normal(0, 1).censor(lower=0)), mk.UnsupportedError),
        (lambda: mk.to_scipy(2 * mk.Normal(0, 1)), mk.NotNormalizedError),
        (lambda: mk.to_scipy(mk.Joint(a=mk.Normal(0, 1))), mk.UnsupportedError),
    ],
)
def test_refusals(call, error):
    with pytest.raises(error):
        call()


def test_an_unnamed_density_goes_to_scipy():
    d, same = mk.to_scipy(mk.Normal(0, 1).given(mk.Interval(-1, 2))), stats.truncnorm(-1, 2)
    d = pickle.loads(pickle.dumps(d))
    assert_allclose(
        [*d.stats("mvsk"), d.entropy(), *d.support()], [*same.stats("mvsk"), same.entropy(), -1, 2]
    )
    assert stats.kstest(d.rvs(500, random_state=0), same.cdf).pvalue > 1e-3


def test_unnamed_atoms_go_to_scipy():
    d = mk.to_scipy(0.5 * mk.Dirac(0) + 0.5 * mk.Poisson(2))
    assert_allclose([d.pmf(0), d.pmf(0.5), d.mean()], [0.5 + 0.5 * np.exp(-2), 0, 1])
    assert d.rvs(4, random_state=0).shape == (4,)
    d = mk.to_scipy(mk.Discrete([0.5, 1.25], [0.25, 0.75]))
    assert_allclose([d.pmf(1.25), d.cdf(0.7), d.mean()], [0.75, 0.25, 1.0625])
    assert set(d.rvs(50, random_state=0)) == {0.5, 1.25}
    assert mk.to_scipy(mk.Normal(3, 0)).pmf(3) == 1


def test_other_names_do_not_load_scipy_stats():
    code = "import sys, measurekit as mk; mk.Normal(0, 1); dir(mk); assert 'scipy.stats' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_finite_formula_past_its_range_is_not_believed():
    # gengamma(1, c) is E ** (1 / c) for an exponential E, whose k-th moment needs k / c > -1.
    assert mk.from_scipy(stats.gengamma(1, -0.4)).mean() == np.inf
    assert mk.from_scipy(stats.gengamma(1, -0.8)).mean() == np.inf
    assert_allclose(mk.from_scipy(stats.gengamma(1, -1.01)).mean(), special.gamma(1 - 1 / 1.01))
    with pytest.raises(mk.UndefinedError):
        mk.from_scipy(stats.tukeylambda(-1.5)).mean()
    # Far out, SciPy's density of this law stops falling.
    variance = 2 / 0.01 * (1 / 0.8 - special.gamma(0.9) ** 2 / special.gamma(1.8))
    assert_allclose(mk.from_scipy(stats.tukeylambda(-0.1)).var(), variance)


def test_a_batch_whose_supports_differ_goes_to_scipy():
    assert_allclose(mk.to_scipy(mk.Uniform([0, 4], [2, 8])).cdf([1, 5]), [0.5, 0.25])
    assert_allclose(mk.to_scipy(mk.Pareto(2, scale=[1, 2])).sf(4), [1 / 16, 1 / 4])


@pytest.mark.parametrize(
    ("m", "same"),
    [
        (mk.Poisson([1, 2]).shift(1), stats.poisson([1, 2], loc=1)),
        (mk.Geometric(0.3).shift([1, 3]), stats.geom(0.3, loc=[0, 2])),
        (mk.Binomial(5, 0.3).shift(-2), stats.binom(5, 0.3, loc=-2)),
        (mk.Beta([1, 2], 2).scale(3).shift(1), stats.beta([1, 2], 2, 1, 3)),
        (mk.Gamma([1, 2], rate=2).shift([1, 2]).scale(3), stats.gamma([1, 2], [3, 6], 1.5)),
        (mk.Normal([1, 2], 1).scale(-2).shift(1), stats.norm([-1, -3], 2)),
    ],
)
def test_a_moved_family_goes_to_scipys_own(m, same):
    d, p = mk.to_scipy(m), np.array([[0.1], [0.5], [0.95]])
    assert d.dist.name == same.dist.name
    assert_allclose(d.ppf(p), same.ppf(p))
    assert_allclose(d.rvs(random_state=0), same.rvs(random_state=0))


@pytest.mark.parametrize(
    "m", [mk.Poisson([1, 2]).shift(0.5), mk.Poisson([1, 2]).scale(2), mk.Gamma([1, 2], rate=1).scale(-1)]
)
def test_a_batch_that_loc_and_scale_cannot_reach_is_refused(m):
    with pytest.raises(mk.UnsupportedError, match="Index it"):
        mk.to_scipy(m)
