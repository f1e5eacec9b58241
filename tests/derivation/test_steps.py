"""The steps agree with formulas that are worked out by hand."""

import re

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, special

import measurekit as mk
from measurekit.derivation.typesetting import EQUALS

a, b, y1, d = sp.symbols("a b y1 d", positive=True)
WAGE_PRIOR = mk.Joint(w=mk.Gamma(2, rate=1), a=mk.Exponential(rate=1))


def wages(w, a):
    return 0.3 * mk.Dirac(w) + 0.7 * mk.Exponential(rate=a).shift(w)


def text(m):
    return str(mk.derive(m))


def values(m, lead):
    """The right-hand sides of the displayed equations that start with `lead`."""
    lines = [line for step in mk.derive(m).steps for line in step.formulas]
    return [line[2] for line in lines if str(line[0]) == lead and line[1:2] == [EQUALS]]


def at(value, **point):
    return float(value.subs({each: point[each.name] for each in value.free_symbols}))


def test_a_conjugate_posterior_names_its_statistic_kernel_and_evidence():
    post = mk.posterior(mk.Exponential(rate=1), lambda a: mk.Gamma(2, rate=a), [1.2, 3.4])
    for expected in ("sum of y_i = 4.6", "a**4*exp(-5.6*a)", "a ~ Gamma(5, rate=5.6)"):
        assert expected in text(post)
    assert float(values(post, "log evidence")[0]) == pytest.approx(np.log(24 * 1.2 * 3.4 / 5.6**5))


def test_each_explanation_has_its_dimension_and_weight():
    on_atom = 0.3 * 0.7**4 * 2.1 * np.exp(-2.1) * 24 / 7.9**5
    below = 0.7**5 * integrate.quad(lambda w: w * np.exp(-w) * 120 / (18.4 - 5 * w) ** 6, 0, 2.1)[0]
    shown = text(mk.posterior(WAGE_PRIOR, wages, [2.1, 3.4, 2.7, 5.0, 4.2]))
    assert f"w = 2.1: dimension 5, weight {on_atom / (on_atom + below):.7f}" in shown
    assert f"no parameter fixed: dimension 5, weight {below / (on_atom + below):.7f}" in shown
    assert "Integrate over w by quadrature" in shown


def test_a_tie_leaves_one_explanation():
    shown = text(mk.posterior(WAGE_PRIOR, wages, [2.1, 2.1, 2.7]))
    assert "w = 2.1: dimension 2, weight 1." in shown
    assert "dimension 3 or more: its weight is 0" in shown


def test_symbolic_explanations():
    post = mk.posterior(WAGE_PRIOR, wages, [y1, y1, y1 + d])
    assert "w = y1: dimension 2." in text(post)
    assert "no parameter fixed: dimension 3, which is not the least" in text(post)
    assert "a ~ Gamma(2, rate=d + 1)" in text(post)
    expected = sp.Rational(63, 1000) * y1 * sp.exp(-y1) / (d + 1) ** 2
    assert sp.simplify(values(post, "normaliser")[0] - expected) == 0


def test_a_parameter_is_told_from_a_symbol_of_its_name():
    post = mk.posterior(mk.Exponential(rate=a), lambda a: mk.Poisson(a), [2])
    assert "a' ~ Gamma(3, rate=a + 1)" in text(post)


@pytest.mark.parametrize("model", [lambda m: mk.Normal(m, 1), lambda m: mk.Laplace(0, np.exp(m))])
def test_many_rows_are_not_spelt_out(model):
    shown = text(mk.posterior(mk.Normal(0, 1), model, np.random.default_rng(0).normal(size=300_000)))
    assert "300,000 rows" in shown
    assert len(shown) < 1500


def test_huge_counts_are_not_raised_to_exactly():
    post = mk.posterior(mk.Beta(1, 1), lambda p: mk.Binomial(10**12, p / 2), [10**11])
    assert len(text(post)) < 1500


@pytest.mark.parametrize("sd", [1, sp.Integer(1)])
def test_both_branches_of_a_square(sd):
    squared = mk.Normal(0, sd).map(np.square)
    assert sorted(at(each, y=9) for each in values(squared, "x")) == [-3, 3]
    assert text(squared).count("|dx/dy| = 1/(2*sqrt(y))") == 2


@pytest.mark.parametrize("shape", [10, sp.Integer(10)])
def test_the_density_of_a_log_odds(shape):
    p = special.expit(0.7)
    (density,) = values(mk.Beta(shape, 4).map(special.logit), "density")
    assert at(density, y=0.7) == pytest.approx(p**10 * (1 - p) ** 4 / special.beta(10, 4))


def test_a_map_with_no_closed_inverse_says_so():
    assert "no short formula" in text(mk.Normal(0, 1).map(lambda x: x + np.exp(x)))


def test_atoms_get_no_jacobian():
    assert "dx/dy" not in text(mk.Poisson(2).map(np.exp))
    assert "mass 0.5 at 0" in text(mk.Normal(0, 1).censor(lower=0))


def test_marginals():
    def joint(shape):
        return mk.Joint(tau=mk.Gamma(shape, rate=3), mu=lambda tau: mk.Normal(0, precision=tau))

    assert "mu ~ StudentT(6, 0, 1)" in text(joint(3)["mu"])
    assert "tau ~ Gamma(a + 1/2, rate=mu**2/2 + 3)" in text(joint(a)["mu"])


def test_a_predictive():
    shown = text(mk.predictive(mk.Beta(2, 3), lambda p: mk.Binomial(10, p)))
    assert "p ~ Beta(y + 2, 13 - y)" in shown
    assert "BetaBinomial(10, 2, 3)" in shown


@pytest.mark.parametrize("n", [9, sp.Integer(9)])
def test_jeffreys(n):
    prior = mk.jeffreys(lambda p: mk.Binomial(n, p))
    assert at(values(prior, "information")[0], p=0.2) == pytest.approx(9 / 0.16)
    assert at(values(prior, "root")[0], p=0.2) == pytest.approx(3 / 0.4)
    assert float(values(prior, "mass")[0]) == pytest.approx(3 * np.pi)


def test_only_a_measure_is_derived():
    with pytest.raises(TypeError, match="takes a measure"):
        mk.derive([1, 2])


def test_an_atom_that_may_be_on_any_row_is_listed_for_each():
    """The atom's place and the rows have one law, so the four explanations weigh the same."""
    normal = mk.Normal(0, 1)
    shown = text(mk.posterior(normal, lambda w: 0.5 * mk.Dirac(w) + 0.5 * normal, [0.1, 0.7, 1.2]))
    for way in ("w = 0.1", "w = 0.7", "w = 1.2", "no parameter fixed"):
        assert f"{way}: dimension 3, weight 0.25." in shown


def test_what_a_normaliser_assumes_is_stated():
    c = sp.Symbol("c", real=True)
    tilted = mk.Lebesgue(mk.Positive).with_log_density(lambda x: -c * x)
    for m in (tilted.normalize(), mk.posterior(tilted, lambda r: mk.Uniform(0, 1), [0.5])):
        assert re.search(r"which assumes:\n +(c > 0|0 < c)\n", text(m))


def test_the_mass_of_a_symbolic_floor_is_integrated_over_each_step():
    line = mk.derive(mk.Exponential(rate=a).map(np.floor)).steps[2].formulas[-1]
    assert at(line[3], a=1, y=2) == pytest.approx(np.exp(-2) - np.exp(-3))


def test_an_integral_in_the_normaliser_does_not_hide_a_closed_form():
    assert "no closed form" not in text(mk.posterior(WAGE_PRIOR, wages, [y1, y1 + d])["w"])


def test_a_large_offset_keeps_the_digits_that_matter():
    assert "y = x - 1000000001.5" in text(mk.Normal(1e9, 1).map(lambda x: x - 1000000001.5))


def test_a_predictive_after_many_rows_is_derived():
    post = mk.posterior(mk.Beta(1, 1), lambda q: mk.Binomial(10**9, q), [11_617])
    assert "q ~ Beta(y + 11618, 999988387 - y)" in text(post.predictive(lambda q: mk.Binomial(3, q)))


def test_each_branch_gives_the_range_of_its_density():
    steps = text(mk.Uniform(-1, 2).map(np.abs))
    assert "density = 1/3,   0 < y < 1" in steps
    assert "density = 1/3,   0 < y < 2" in steps


def test_a_name_of_the_user_stands_for_one_thing():
    assert "within 0.5 < z < 1" in text(mk.Uniform(1, 2).map(lambda y: 1 / y))
    assert "z ~ Poisson(y)" in text(mk.posterior(mk.Gamma(2, rate=1), lambda y: mk.Poisson(y), [1]))


def test_an_atom_is_not_said_to_be_put_on_rounded_rows():
    post = mk.posterior(mk.Normal(0, 1), lambda w: wages(w, 1), mk.Between([1, 2], [1.5, 2.5]))
    assert "observed value" not in text(post)


def test_a_count_keeps_its_case_at_zero():
    steps = text(mk.predictive(mk.Dirichlet([1, 1, 1]), lambda q: mk.Discrete([5, 6, 7], q)))
    assert "(q_0, y <= 0)" in steps
    assert "q_0 + q_1 + q_2 = 1" in steps
    assert "y numbers the values from 0" in steps
