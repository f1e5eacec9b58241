"""Reverse-mode gradients, against differences of the same NumPy function."""

import pickle

import numpy as np
import pytest
from scipy import special

from measurekit.expr import Variable, implicit, walk
from measurekit.expr.gradient import Gradient
from measurekit.expr.structure import take

X = np.random.default_rng(0).normal(size=(7, 4))
POINTS = np.random.default_rng(1).uniform(0.2, 2.0, size=(5, 4))


def matrix(x):
    return np.outer(x, x) + np.eye(4) * x


FUNCTIONS = {
    "regression": lambda x: np.sum(special.log_ndtr(X @ x / x[0])),
    "both factors": lambda x: x @ matrix(x) @ x,
    "broadcasting": lambda x: np.sum(np.sin(x[:, None] * x[None, :] + x[1])),
    "repeated entries": lambda x: np.sum(x[[0, 0, 3, 1, 3]] ** x[2]),
    "stacking": lambda x: np.sum(np.concatenate([x**2, np.stack([x[0], 1.0])]) ** 2),
    "reductions": lambda x: np.prod(x) + np.max(x) * np.min(x) + np.logaddexp.reduce(x),
    "running": lambda x: np.sum(np.cumsum(x) * np.cumprod(x)),
    "branch not taken": lambda x: np.sum(np.where(x > 1, np.log(x - 1) + np.sqrt(x - 1), x**2)),
    "clipping": lambda x: np.sum(np.clip(x, 0.5, 1.5) ** 3 + np.abs(x - 1)),
    "determinant": lambda x: np.linalg.slogdet(matrix(x))[1],
    "inverse": lambda x: np.sum(np.linalg.solve(matrix(x), x)),
    "cholesky": lambda x: np.sum(np.linalg.cholesky(matrix(x))),
    "textbook form": lambda x: special.betaln(x[0], x[1]) + special.xlogy(x[2], x[3]),
    "implicit": lambda x: np.sum(implicit("bessel", special.iv, x[0], x)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradients_match_differences(name):
    function, x = FUNCTIONS[name], Variable("x", (4,))
    values, slopes = Gradient(function(x), [x])(POINTS)
    with np.errstate(invalid="ignore"):
        expected = [[(function(p + h) - function(p - h)) / 2e-6 for h in 1e-6 * np.eye(4)] for p in POINTS]
        np.testing.assert_allclose(values, [function(p) for p in POINTS], rtol=1e-12)
    np.testing.assert_allclose(slopes, expected, rtol=1e-6, atol=1e-7)


def test_a_traced_index_and_an_unused_variable_survive_pickling():
    x, k, unused = Variable("x", (3,)), Variable("k", integer=True), Variable("unused")
    gradient = pickle.loads(pickle.dumps(Gradient(take(x**2, k), [x, k, unused])))
    value, slope = gradient([1.0, 2.0, 3.0, 1.0, 9.0])
    assert value == 4 and slope.tolist() == [0, 4, 0, 0, 0]


def by_entries(x):
    """As a chart spells a hierarchy: entry by entry, with a few steps that fit no pattern."""
    total = np.sum(np.cos(np.stack(x[2:])) * np.arange(len(x) - 2)) - np.log(x[1])
    for j, entry in enumerate(x[2:]):
        own = np.where(entry > 1, np.log(entry), j * special.log_expit(entry))
        total = total - ((entry - x[0]) / x[1]) ** (2 + j % 2) + (own if j % 5 else own * own)
    return total


def test_many_scalars_are_differentiated_as_one_vector():
    variables, point = [Variable("x") for _ in range(60)], np.random.default_rng(2).uniform(0.5, 2, 60)
    gradient = Gradient(by_entries(variables), variables)
    value, slopes = gradient(point)
    differences = [(by_entries(point + h) - by_entries(point - h)) / 2e-6 for h in 1e-6 * np.eye(60)]
    np.testing.assert_allclose(value, by_entries(point), rtol=1e-13)
    np.testing.assert_allclose(slopes, differences, rtol=1e-6, atol=1e-6)
    assert len(list(walk(gradient.value))) < len(list(walk(by_entries(variables)))) / 5
