import numpy as np
import pytest
from hypothesis import given, settings

import measurekit as mk
from measurekit import testing
from measurekit.testing import check_measure


@settings(max_examples=20)
@given(testing.measures())
def test_generated_measures_pass(m):
    check_measure(m)


@pytest.mark.parametrize(
    "m",
    [
        mk.Discrete({"a": 2, "b": 8}),
        0 * mk.Dirac(1),
        mk.Dirac(0.1).shift(0.2).shift(-0.3),
        mk.Lebesgue(mk.Positive).with_density(lambda x: 1 / x),
        mk.Beta(0.01, 0.01),
        mk.Normal(1e15, 1),
        mk.Normal(0, 1e-200),
        0.5 * mk.Normal(0, 1e-6) + 0.5 * mk.Normal(0, 1),
        mk.Normal([0, 1], 1).censor(lower=0),
        mk.Dirichlet([1, 2, 0.3]),
        mk.Joint(p=mk.Beta(2, 3), k=lambda p: mk.Binomial(4, p)),
    ],
    ids=repr,
)
def test_right_measures_of_every_kind_pass(m):
    assert check_measure(m) is None


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("f", [lambda x: np.logaddexp(0, x) ** 2, lambda x: 0.1 * x + 0.7])
def test_the_tails_add_up_within_the_rounding_of_a_pole(f, sign):
    m = mk.Gamma(0.25, rate=2).shift(-0.5).map(f).scale(sign)
    x = sign * (f(-0.5) + np.spacing(f(-0.5)) * np.arange(-2, 40))
    assert m.cdf(x) + m.sf(x) == pytest.approx(1, abs=1e-12)


FORMULAS = {
    "log_density": lambda x, rate: np.log(2 * rate * x) - rate * x**2,
    "exact_logcdf": lambda x, rate: np.log(-np.expm1(-rate * x**2)),
    "exact_logsf": lambda x, rate: -rate * x**2,
    "exact_quantile": lambda p, rate: np.sqrt(-np.log1p(-p) / rate),
    "exact_isf": lambda p, rate: np.sqrt(-np.log(p) / rate),
    "exact_mean": lambda rate: np.sqrt(np.pi / rate) / 2,
    "exact_var": lambda rate: (1 - np.pi / 4) / rate,
    "exact_sample": lambda rng, size, rate: np.sqrt(rng.exponential(1 / rate, size)),
}


def rayleigh(formulas):
    members = {name: staticmethod(each) for name, each in formulas.items()}
    space = {"domains": {"rate": mk.Positive}, "reference": mk.Lebesgue(mk.Positive)}
    return type("Rayleigh", (mk.Family,), space | members)(2)


def test_a_right_family_passes():
    assert check_measure(rayleigh(FORMULAS)) is None


@pytest.mark.parametrize(
    ("name", "mistake", "law"),
    [
        ("log_density", lambda x, rate: np.log(2.001 * rate * x) - rate * x**2, "density integrates"),
        ("exact_logsf", lambda x, rate: -rate * x**2 * 1.001, "density integrates|add up to 1"),
        ("exact_quantile", lambda p, rate: np.sqrt(-np.log1p(-p)) / rate, "quantile inverts"),
        ("exact_isf", lambda p, rate: np.sqrt(-np.log1p(-p) / rate), "inverts"),
        ("exact_mean", lambda rate: np.sqrt(3.14 / rate) / 2, "mean is"),
        ("exact_var", lambda rate: 1 / rate, "variance is"),
        ("exact_sample", lambda rng, size, rate: np.sqrt(rng.exponential(rate, size)), "draws follow"),
    ],
)
def test_each_wrong_formula_breaks_a_named_law(name, mistake, law):
    with pytest.raises(AssertionError, match=f"Broken law: .*({law}).* The measure is Rayleigh"):
        check_measure(rayleigh(FORMULAS | {name: mistake}))


@pytest.mark.parametrize("trusted", [{}, {"exact_mean": FORMULAS["exact_mean"]}])
def test_a_density_that_lacks_its_constant_is_caught(trusted):
    with pytest.raises(AssertionError, match="Broken law"):
        check_measure(rayleigh({"log_density": lambda x, rate: np.log(x) - rate * x**2} | trusted))
