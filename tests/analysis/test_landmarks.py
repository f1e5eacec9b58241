import numpy as np
import pytest
from numpy import exp, inf, log
from scipy import special

from measurekit.analysis.landmarks import landmarks
from measurekit.expr import Variable, implicit

X = Variable("x")
ROWS = np.random.default_rng(0).normal(size=2000)


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize(
    ("log_density", "expected"),
    [
        (log(exp(-(X**2)) + exp(-1e6 * (X - 1000) ** 2)), [0, 1000]),
        (np.logaddexp(-(X**2), 5e5 * log(X) - 500 * X), [0, 1000]),
        (log(1 / (1 + X**2) + 1 / (1 + 1e6 * (X - 1000) ** 2)), [0, 1000]),
        (np.logaddexp.reduce(-1e9 * (X - ROWS[:200]) ** 2), ROWS[:200]),
        (-np.sum(np.abs(ROWS - X)), ROWS),
        (-np.sum(np.maximum(np.abs(ROWS - X), 1)), [*(ROWS - 1), *(ROWS + 1)]),
        (-0.5 * log(np.abs(X**2 - 9)), [-3, 3]),
        (np.where(X > 2, -X, -inf), [2]),
        (special.xlogy(3.0, X) - X, [0, 3]),
        (-np.floor(X / 500), [-1000, -500, 0, 500, 1000]),
    ],
    ids=lambda each: str(each)[:40],
)
def test_found(log_density, expected):
    found = landmarks(log_density, X, -2000, 2000)
    assert np.all(np.diff(found) > 0)
    assert np.all(np.abs(found[:, None] - expected).min(axis=0) < 1e-12)


@pytest.mark.parametrize(
    "log_density",
    [
        0.0,
        np.sin(1 / X),
        np.floor(X),
        X - X,
        special.j0(X) + implicit("own", np.cos, X),
        X * Variable("y"),
        np.sum(np.log1p(exp(np.linspace(-1, 1, 200_000) * X))),
    ],
    ids=lambda each: str(each)[:40],
)
def test_never_raises(log_density):
    assert np.all(np.isfinite(landmarks(log_density, X, -inf, inf)))
