"""A root or a logarithm of a negative number is refused, and never read as that of its size."""

import numpy as np
import pytest
import sympy
from scipy import special

import measurekit as mk

NORMAL = mk.Normal(0, 1)
PAIR = mk.Joint(x=NORMAL, y=NORMAL)


@pytest.mark.parametrize(
    "ask",
    [
        lambda: PAIR.expect(lambda x, y: np.log(x * y)),
        lambda: PAIR.expect(lambda x, y: np.sqrt(x + y)),
        lambda: PAIR.with_log_density(lambda x, y: np.where(x > 0, np.sqrt(np.sin(x * y) - 2), 0)),
        lambda: mk.Joint(x=NORMAL, y=mk.Uniform(0, 1)).expect(lambda x, y: x**y),
        lambda: PAIR.expect(lambda x, y: special.xlogy(y, x)),
        lambda: NORMAL.iid(3).expect(lambda x: np.sum(np.log(x))),
    ],
)
def test_a_function_of_several_variables(ask):
    with pytest.raises(mk.UndefinedError, match="undefined"):
        ask()


@pytest.mark.parametrize(
    "ask",
    [
        lambda: PAIR.with_density(lambda x, y: x * y),
        lambda: mk.posterior(mk.Poisson(1), lambda k: mk.Normal(1 / k, 1), [1.0]),
        lambda: mk.posterior(NORMAL, lambda m: mk.Normal(np.log(m), 1), [1, 2]),
        lambda: mk.posterior(NORMAL, lambda m: NORMAL.shift(np.sqrt(m)), [1, 2]),
        lambda: mk.posterior(PAIR, lambda x, y: mk.Cauchy(np.log(x * y), 1), [1, 2]),
        lambda: mk.Joint(x=NORMAL, y=lambda x: mk.Normal(np.log(x), 1)),
        lambda: mk.posterior(NORMAL, lambda m: mk.Normal(m ** np.array([0.5, 1]), 1), [1, 2]),
        lambda: mk.likelihood(lambda m: mk.Normal(np.log(m), 1), [1, 2]).log(m=-1),
    ],
)
def test_a_density_or_a_models_argument(ask):
    with pytest.raises(mk.InvalidParameterError):
        ask()


def test_a_branch_that_is_not_taken_may_be_undefined():
    root = PAIR.expect(lambda x, y: np.where(x + y > 0, np.sqrt(x + y), 0))
    assert root == pytest.approx(NORMAL.expect(lambda z: np.sqrt(np.abs(z))) * 2**0.25 / 2, rel=1e-8)


def test_a_whole_power_of_a_negative_number_is_defined():
    joint = mk.Joint(x=mk.Uniform(-1, 0), k=mk.DiscreteUniform(1, 2))
    assert joint.expect(lambda x, k: x**k) == pytest.approx((1 / 3 - 1 / 2) / 2, rel=1e-8)


def test_a_likelihood_is_maximised_where_its_model_is_defined():
    fit = mk.likelihood(lambda m: mk.Normal(np.log(m), 1), [1, 2]).mle()
    assert fit.estimate["m"] == pytest.approx(np.exp(1.5), rel=1e-6)


def test_a_symbolic_model():
    with pytest.raises(mk.UndefinedError):
        mk.posterior(mk.Normal(0, sympy.Symbol("s")), lambda m: mk.Normal(np.log(m), 1), [1])


@pytest.mark.parametrize("x", [NORMAL, mk.Gamma(2, rate=1)])
def test_an_infinite_value_at_a_count_is_not_left_out(x):
    joint = mk.Joint(x=x, k=mk.Poisson(1))
    assert joint.expect(lambda x, k: np.log(k) + x) == -np.inf
    assert joint.expect(lambda x, k: 1 / k + x) == np.inf
    assert joint.expect(lambda x, k: np.exp(-1 / k) + x) == pytest.approx(
        sum(np.exp(-1 / k - 1) / special.factorial(k) for k in range(1, 30)) + x.mean(), rel=1e-8
    )
