"""A family stated by its domains, base measure and log-density alone answers every query."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import measurekit as mk
from measurekit.engines.line import LineDensity

LEVELS = np.array([0.01, 0.4, 0.93])


class Rayleigh(mk.Family):
    domains = {"sigma": mk.Positive}
    reference = mk.Lebesgue(mk.Positive)

    @staticmethod
    def log_density(x, sigma):
        return np.log(x) - 2 * np.log(sigma) - (x / sigma) ** 2 / 2


class Ramp(mk.Family):
    """Its formulas take the parameters by name: in another order, and only those that they need."""

    domains = {"power": mk.Positive, "top": mk.Positive}

    @staticmethod
    def reference(top):
        return mk.Lebesgue(mk.Interval(0, top))

    @staticmethod
    def log_density(x, top, *, power):
        return np.log(power / top) + special.xlogy(power - 1, x / top)


class Logarithmic(mk.Family):
    domains = {"p": mk.Interval(0, 1, closed="neither")}
    reference = mk.Counting(mk.Naturals - mk.Points([0]))

    @staticmethod
    def log_density(k, p):
        return k * np.log(p) - np.log(k) - np.log(-np.log1p(-p))


class Heads(mk.Family):
    domains = {"n": mk.Naturals, "p": mk.Interval(0, 1)}

    @staticmethod
    def reference(n, p):
        return mk.Counting(mk.Integers & mk.Interval(0, n))

    @staticmethod
    def log_density(k, n, p):
        ways = special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)
        return ways + special.xlogy(k, p) + special.xlog1py(n - k, -p)


class Hurdle(mk.Family):
    domains = {"zero": mk.Interval(0, 1), "rate": mk.Positive}
    reference = mk.Lebesgue(mk.Positive) + mk.Counting([0])

    @staticmethod
    def log_density(x, zero, rate):
        return np.where(x == 0, np.log(zero), np.log1p(-zero) + np.log(rate) - rate * x)


class Leaning(mk.Family):
    """A mixture of three Dirichlet laws, each with one alpha of 2."""

    domains = {"weights": mk.Simplex(3)}
    reference = mk.Lebesgue(mk.Simplex(3))

    @staticmethod
    def log_density(x, weights):
        return np.log(6 * np.sum(weights * x, axis=-1))


def assert_share(hits, chance):
    assert_allclose(np.mean(hits, axis=0), chance, atol=2 / np.sqrt(len(hits)))


TWINS = [
    (Rayleigh, [(2.0,), (0.3,)], lambda sigma: stats.rayleigh(scale=sigma)),
    (Ramp, [(2.5, 3.0), (0.5, 0.2)], lambda power, top: stats.powerlaw(power, scale=top)),
    (Logarithmic, [(0.6,), (0.9,)], stats.logser),
    (Heads, [(7, 0.3), (12, 0.8)], stats.binom),
]


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize(("family", "rows", "peer"), TWINS, ids=[each[0].__name__ for each in TWINS])
def test_queries_agree_with_scipy(family, rows, peer, batched):
    parameters = np.transpose(rows) if batched else rows[0]
    law, twin, levels = family(*parameters), peer(*parameters), LEVELS[:, None]
    x = twin.ppf(levels)
    assert_allclose(law.pdf(x), twin.pdf(x) if hasattr(twin, "pdf") else twin.pmf(x), 1e-12)
    assert_allclose(law.quantile(levels), x, 1e-8)
    assert_allclose(law.isf(levels), twin.isf(levels), 1e-8)
    for query in ("cdf", "sf", "logcdf", "logsf"):
        assert_allclose(getattr(law, query)(x), getattr(twin, query)(x), 1e-8)
    for query in ("mean", "var", "std", "median", "entropy"):
        assert_allclose(getattr(law, query)(), getattr(twin, query)(), 1e-8)
    assert_allclose([law.moment(2), law.expect(lambda x: x**2)], [twin.var() + twin.mean() ** 2] * 2, 1e-8)
    assert np.all(law.logpdf(law.mode()) >= law.logpdf(x))
    assert_share(law.sample(20 if batched else 4000, rng=0) <= x[1], twin.cdf(x[1]).squeeze())


@pytest.mark.parametrize(
    ("zero", "rate"), [(0.3, 2.0), (np.array([0.3, 0.0, 0.6]), np.array([2.0, 1.0, 0.5]))]
)
def test_a_mixed_reference_gives_an_atom_and_a_density(zero, rate):
    law = Hurdle(zero, rate)
    assert_allclose(law.prob(mk.Points([0])), zero)
    assert_allclose(law.pdf(1.0), (1 - zero) * rate * np.exp(-rate))
    assert_allclose(law.sf(1.0), (1 - zero) * np.exp(-rate), 1e-8)
    assert_allclose(law.quantile(0.9), np.log((1 - zero) / 0.1) / rate, 1e-8)
    assert_allclose([law.mean(), law.var()], [(1 - zero) / rate, (1 - zero**2) / rate**2], 1e-8)
    assert_share(law.sample(20 if law.batch_shape else 4000, rng=0) == 0, zero)


def test_highest_density_set_and_tail_mean():
    law = Ramp(2, 1)
    assert_allclose(law.hdi(0.75).cells.stretches(), [(0.5, 1)], 1e-8)
    assert_allclose(law.tail_mean(0.25), 7 / 9, 1e-8)


def test_a_mixed_family_has_its_reference_as_base():
    assert Hurdle(0.3, 2).base == Hurdle.reference


@pytest.mark.parametrize("weights", [[0.2, 0.3, 0.5], [[0.2, 0.3, 0.5], [0.8, 0.1, 0.1]]])
def test_a_family_on_a_simplex(weights):
    law, weights = Leaning(weights), np.array(weights)
    mean = (1 + weights) / 4
    assert_allclose(law.pdf([0.5, 0.5, 0.0]), 3 * (1 - weights[..., 2]))
    assert_allclose(law.mass(), 1, 1e-8)
    assert_allclose(law.mean(), mean, 1e-8)
    assert_allclose(law.var(), (2 + 4 * weights) / 20 - mean**2, 1e-8)
    assert_allclose(law.sample(2000, rng=0).mean(axis=0), mean, atol=0.03)


@pytest.mark.parametrize("law", [Rayleigh(2), Ramp(top=3, power=2), Heads(5, 0.5), Hurdle(0.3, 2)], ids=repr)
def test_repr_and_pickling_give_the_law_back(law):
    law.mean()
    assert eval(repr(law)) == law == pickle.loads(pickle.dumps(law))


@pytest.mark.parametrize("family", [Rayleigh, lambda rate: Hurdle(0.3, rate), lambda top: Ramp(2, top)])
def test_a_family_can_be_traced(family):
    expected = (family(1.5).pdf(1.0) + family(2.5).pdf(1.0)) / 2
    assert_allclose(mk.Discrete([1.5, 2.5], [0.5, 0.5]).expect(lambda t: family(t).pdf(1.0)), expected)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Rayleigh(0), "sigma must be in Positive, but is 0"),
        (lambda: Heads(2.5, 0.5), "n must be in Naturals, but is 2.5"),
        (lambda: Heads(2, [0.5, 1.5]), r"p must be in Interval\(0, 1\), but is 1.5"),
        (lambda: Logarithmic(1), "p must be in Interval.*, but is 1"),
        (lambda: Leaning([0.5, 0.5, 0.5]), r"weights must be in Simplex\(3\)"),
        (lambda: Leaning([0.5, 0.5]), r"weights must be in Simplex\(3\), but has the shape \(2,\)"),
    ],
)
def test_bad_parameters_are_refused(build, message):
    with pytest.raises(mk.InvalidParameterError, match=message):
        build()


def variant(**changes):
    parts = {name: vars(Rayleigh)[name] for name in ("domains", "reference", "log_density")} | changes
    return type("Variant", (mk.Family,), {name: part for name, part in parts.items() if part is not None})


def test_a_formula_without_self_needs_no_decorator():
    assert_allclose(variant(log_density=lambda x, sigma: -x / sigma - np.log(sigma))(2).mean(), 2, 1e-8)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"log_density": lambda self, x, sigma: -x}, "log_density must be a @staticmethod"),
        ({"log_density": lambda x, a, b: -x}, r"must take \(x, sigma\).* takes \(x, a, b\)"),
        ({"log_density": lambda sigma, x: -x}, r"must take \(x, sigma\)"),
        ({"log_density": None}, "must define log_density"),
        ({"reference": mk.Positive}, "reference must be a measure"),
        ({"domains": {"sigma": (0, np.inf)}}, "domains must give a set"),
        ({"exact_logcdf": lambda x, sigma: -x}, "both or neither"),
    ],
)
def test_a_miswritten_family_is_explained(changes, message):
    with pytest.raises(TypeError, match=message):
        variant(**changes)(2).mean()


def test_a_density_that_does_not_integrate_to_one_is_refused():
    with pytest.raises(mk.NotNormalizedError, match=r"Variant\(2\) is (2|1.99).*normalising constant"):
        variant(log_density=lambda x, sigma: -x / sigma)(2).median()


@pytest.mark.parametrize(
    ("args", "names"), [((), {}), ((1, 2), {}), ((1,), {"sigma": 1}), ((), {"scale": 1})]
)
def test_wrong_arguments_are_answered_with_the_right_ones(args, names):
    with pytest.raises(TypeError, match="Rayleigh takes the arguments sigma"):
        Rayleigh(*args, **names)


@pytest.mark.parametrize(("lo", "hi"), [(0.9, 2.5), (-1.0, 1.0), (3.0, np.inf), (1.0, 1.004), (20.0, 21.0)])
def test_the_probability_of_an_interval(lo, hi):
    above = np.exp(-((np.maximum([lo, hi], 0) / 1.8) ** 2) / 2)
    assert_allclose(Rayleigh(1.8).prob(mk.Interval(lo, hi)), above[0] - above[1], rtol=1e-10)


def test_one_quadrature_serves_the_common_queries(monkeypatch):
    built, build = [], LineDensity.__init__
    monkeypatch.setattr(LineDensity, "__init__", lambda *args: built.append(build(*args)))
    law = Rayleigh(1.8)
    law.cdf(1.0), law.prob(mk.Interval(0.9, 2.5)), law.entropy()
    assert len(built) == 1
