"""Single answers in symbols, against their formulas."""

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import measurekit as mk
from tests.symbolic.substitution import agrees, same
from tests.symbolic.symbols import a, b, c, d, mu, n, p, q, s, t, v, x, y

ZEROS = p * mk.Dirac(0) + (1 - p) * mk.Exponential(rate=a)


def test_a_cdf_is_one_list_of_cases():
    assert mk.Bernoulli(p).cdf(v) == sp.Piecewise((0, v < 0), (1 - p, v < 1), (1, True))
    assert mk.LogNormal(mu, s).sf(v).subs(v, -1) == 1
    assert mk.Binomial(n, p).cdf(v).subs({n: 3, v: 4}) == 1


def test_a_density_takes_its_limit_at_an_edge():
    at_zero = mk.Gamma(a, rate=b).pdf(v).subs(v, 0)
    assert [at_zero.subs(a, shape) for shape in (sp.S.Half, 1, 2)] == [sp.oo, b, 0]
    assert mk.LogNormal(mu, s).pdf(0) == 0
    assert mk.Gamma(2, rate=b).logpdf(v).subs(v, 0) == -sp.oo


def test_quantiles_at_the_ends():
    assert list(mk.Laplace(mu, s).quantile([0, 1])) == [-sp.oo, sp.oo]
    assert list(mk.Binomial(n, p).quantile([0, 1])) == [0, n]


def test_quantiles_across_an_atom():
    agrees(ZEROS.quantile(q), {p: 0.25, a: 2, q: 0.125}, 0)
    agrees(ZEROS.quantile(q), {p: 0.25, a: 2, q: 0.625}, np.log(2) / 2)
    agrees(ZEROS.tail_mean(q), {p: 0.25, a: 2, q: 0.625}, (1 + np.log(2)) / 2)


def test_the_mode_of_a_count_is_exact():
    for trials, expected in ((5, 1), (3, 0)):
        agrees(mk.Binomial(n, p).mode(), {n: trials, p: 0.25}, expected)


def test_an_odd_power_of_either_sign():
    agrees(mk.Normal(0, s).map(lambda z: z**3).pdf(v), {s: 1, v: -8}, stats.norm.pdf(2) / 12)


def test_a_turning_point_is_no_root():
    density = mk.Exponential(rate=a).map(lambda z: z + 1 / z).pdf(v)
    agrees(density, {a: 1, v: 2.5}, np.exp(-2) / (1 - 1 / 4) + np.exp(-1 / 2) / (4 - 1))


def test_a_sum_of_two_squares():
    squares = mk.Joint(u=mk.Normal(0, s), w=mk.Normal(0, s)).map(lambda u, w: u**2 + w**2)
    same(squares.pdf(x), sp.exp(-x / (2 * s**2)) / (2 * s**2))


def test_periodic_maps():
    agrees(mk.Uniform(0, 2 * sp.pi).map(np.sin).pdf(v), {v: 0.6}, 1 / (0.8 * np.pi))
    same(mk.Uniform(-sp.pi / 2, sp.pi / 2).map(np.tan).pdf(v), 1 / (sp.pi * (1 + v**2)))


def test_a_function_must_be_defined_where_there_is_mass():
    with pytest.raises(mk.UndefinedError):
        mk.Normal(mu, s).map(np.log)
    with pytest.raises(mk.InvalidParameterError):
        mk.Lebesgue().with_density(lambda z: a * z)


def test_divergent_integrals():
    assert mk.Uniform(-1, a).expect(lambda z: 1 / z**2) == sp.oo
    assert mk.Gamma(a, rate=1).moment(t).subs({a: 1, t: -2}) == sp.oo
    with pytest.raises(mk.UndefinedError):
        mk.Cauchy(0, s).shift(1).mean()
    with pytest.raises(mk.ImproperPosteriorError):
        mk.posterior(mk.Lebesgue(mk.Positive).with_density(lambda r: a / r), lambda r: mk.Poisson(r), [0])


def test_generating_functions_and_logarithms():
    assert mk.Binomial(n, p).expect(lambda k: np.exp(t * k)) == (1 - p + p * sp.exp(t)) ** n
    assert mk.Gamma(a, rate=b).expect(np.log) == sp.polygamma(0, a) - sp.log(b)


def test_atoms_that_may_coincide():
    law = p * mk.Dirac(mu) + (1 - p) * mk.Dirac(0)
    agrees(law.entropy(), {p: 0.5, mu: 0}, 0)
    agrees(law.entropy(), {p: 0.5, mu: 1}, np.log(2))
    assert [mk.Counting([0, mu]).mass().subs(mu, place) for place in (0, 1)] == [1, 2]
    with pytest.raises(mk.UnsupportedError, match="whether"):
        law.masses  # noqa: B018


def test_a_base_measure_on_a_set_with_symbols():
    assert mk.Lebesgue(mk.Interval(0, a)).mass() == a


def test_a_joint_may_have_the_name_x():
    joint = mk.Joint(x=mk.Exponential(rate=a), y=mk.Exponential(rate=1))
    assert joint.pdf(x=x, y=y) == a * sp.exp(-a * x - y)


def test_a_short_prior_is_passed_by_value():
    joint = mk.Joint(u=mk.Bernoulli(p), y=lambda u: mk.Dirac(0) if u else mk.Normal(0, s))
    assert joint["y"].pdf(0) == p


def test_counts_are_named():
    split = mk.Joint(u=mk.Poisson(a), w=mk.Poisson(b), both=lambda u, w: u + w)
    for law, expected in (
        (split.given(both=n)["u"], mk.Binomial(n, a / (a + b))),
        (mk.convolve(mk.Poisson(a), mk.Poisson(b)), mk.Poisson(a + b)),
        (mk.Exponential(rate=a).map(np.floor), mk.Geometric(1 - sp.exp(-a))),
        (mk.predictive(mk.Gamma(a, rate=b), lambda r: mk.Poisson(r)), mk.NegativeBinomial(a, b / (b + 1))),
        (mk.predictive(mk.Beta(a, b), lambda p: mk.Binomial(n, p)), mk.BetaBinomial(n, a, b)),
    ):
        assert repr(law.closed_form) == repr(expected)
    assert mk.Poisson(a).given(lambda k: k > 0).closed_form is None


def test_bases_and_supports():
    assert ZEROS.base == mk.Lebesgue(mk.Positive) + mk.Counting([0])
    assert mk.Normal(mu, s).support == mk.Reals
    assert mk.Binomial(n, p).base.mass() == n + 1


def test_absolute_continuity():
    assert not ZEROS << mk.Lebesgue()
    assert mk.Uniform(0, a) << mk.Uniform(0, a + b)
    assert mk.singular(ZEROS, mk.Dirac(-a))
    assert ZEROS.decompose(mk.Lebesgue())[1].mass() == p
    with pytest.raises(mk.UnsupportedError):
        mk.Uniform(0, a) << mk.Uniform(0, b)


def test_divergences():
    same(mk.kl(mk.Poisson(a), mk.Poisson(b)), a * sp.log(a / b) - a + b)
    assert mk.kl(ZEROS, mk.Exponential(rate=b)) == sp.oo
    assert [mk.kl(mk.Uniform(0, a), mk.Uniform(0, 2)).subs(a, top) for top in (1, 3)] == [sp.log(2), sp.oo]


def test_a_divergence_of_joints():
    first, second = (mk.Joint(x=mk.Exponential(rate=rate), y=mk.Normal(0, 1)) for rate in (a, b))
    same(mk.kl(first, second), sp.log(a / b) + b / a - 1)


def test_an_atom_with_countably_many_places_is_dominated():
    assert mk.domination(lambda m: p * mk.Dirac(np.floor(m)) + (1 - p) * mk.Dirac(0)).base == mk.Counting(
        mk.Integers
    )


def test_a_cdf_across_a_pole():
    agrees(mk.Uniform(-1, a).map(lambda u: 1 / u).cdf(v), {a: 3, v: 0}, 1 / 4)


def test_a_density_with_large_factorials():
    post = mk.posterior(mk.Uniform(0, 1), lambda p: mk.Binomial(sp.Integer(3000), p), [598])
    agrees(post.pdf(v), {v: 0.2}, stats.beta(599, 2403).pdf(0.2))


def test_random_sums():
    total = mk.compound(mk.Poisson(a), mk.Gamma(b, rate=c))
    same(total.pdf(0), sp.exp(-a))
    same(total.var(), a * b * (b + 1) / c**2)


def test_censored_rows():
    post = mk.posterior(
        mk.Gamma(a, rate=b), lambda r: mk.Exponential(rate=r), mk.Between([y, c], [y, np.inf])
    )
    assert post.closed_form == mk.Gamma(a + 1, rate=b + c + y)


def test_a_singular_covariance_is_past_a_limit():
    with pytest.raises(mk.UnsupportedError, match="definite"):
        mk.MultivariateNormal([mu, 0], [[a, a], [a, a]])


def test_text_is_no_datum():
    with pytest.raises(mk.InvalidDataError):
        mk.posterior(mk.Gamma(a, rate=b), lambda r: mk.Exponential(rate=r), [y, "none"])


def test_a_bayes_factor():
    def fitted(rate, data):
        return mk.posterior(mk.Exponential(rate=rate), lambda r: mk.Exponential(rate=r), data)

    same(sp.exp(mk.log_bayes_factor(fitted(a, [y]), fitted(b, [y]))), a * (b + y) ** 2 / (b * (a + y) ** 2))
    with pytest.raises(mk.InvalidDataError):
        mk.log_bayes_factor(fitted(a, [y]), fitted(a, [d]))


def test_domination_and_likelihoods():
    assert mk.domination(lambda w: mk.Uniform(-a, w)).support_depends_on == ("w",)
    with pytest.raises(mk.NotDominatedError):
        mk.likelihood(lambda w: p * mk.Dirac(w) + (1 - p) * mk.Normal(w, 1), [y])
    zeros = mk.likelihood(lambda p, a: p * mk.Dirac(0) + (1 - p) * mk.Exponential(rate=a), [0, y])
    same(zeros.log(p=p, a=a), sp.log(p) + sp.log(1 - p) + sp.log(a) - a * y)
    assert zeros.log(p=0, a=a) == -sp.oo


def test_information():
    for family, expected in ((mk.Laplace, 1 / s**2), (mk.Cauchy, 1 / (2 * s**2))):
        assert mk.fisher_information(family, loc=mu, scale=s) == sp.eye(2) * expected
    with pytest.raises(mk.NotRegularError):
        mk.fisher_information(lambda top: mk.Uniform(0, top), top=a)


def test_a_map_with_a_quadratics_roots_has_its_pole_at_the_fold():
    density = mk.Normal(0, 1).map(lambda x: x + 1 / x).pdf(a)
    assert [test for _, test in density.args] == [sp.Eq(a, 2), a > 2, True]
    assert [density.subs(a, at) for at in (1, 2)] == [0, sp.oo]
    by_roots = sum(stats.norm.pdf(root) / abs(1 - root**-2) for root in (0.5, 2))
    assert float(density.subs(a, sp.Rational(5, 2))) == pytest.approx(by_roots, rel=1e-12)
    assert mk.Uniform(0, 3).map(lambda x: x / (1 + x**2)).pdf(a).subs(a, sp.S.Half) == sp.oo


def test_a_map_with_a_square_root_is_inverted():
    density = mk.Normal(0, s).map(lambda x: x + np.sqrt(x**2 + 1)).pdf(a)
    assert float(density.subs({s: 1, a: 2})) == pytest.approx(stats.norm.pdf(3 / 4) * 5 / 8, rel=1e-12)


def test_a_numeric_law_integrates_a_function_with_symbols():
    assert mk.Normal(0, 1).expect(lambda z: a * z**2) == a
    assert mk.Uniform(0, 2).integrate(lambda z: a * z) == a


def test_the_cdf_of_a_vector_bounds_every_entry():
    same(mk.Exponential(rate=a).iid(2).cdf([b, c]), (1 - sp.exp(-a * b)) * (1 - sp.exp(-a * c)))
    same(mk.Exponential(rate=1).iid(2).cdf([b, np.inf]), 1 - sp.exp(-b))
