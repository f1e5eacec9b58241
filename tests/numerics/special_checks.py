"""Shared by the tests of the special functions: cases that span their range, and the comparison."""

import itertools

import numpy as np
import pytest

from tests.numerics.special_references import log_error

SHAPES = (1e-3, 0.5, 1.0, 7.3, 30.0, 150.0, 201.0, 3300.5, 1e6 + 0.25, 1e9)
COUNTS = (0.0, 1.0, 6.0, 90.0, 700.0, 1e5, 1e9)
SCORES = (-140.0, -30.0, -4.6, -3.9, -0.3, 1.0, 3.9, 4.6, 30.0, 140.0)
PROBABILITIES = (1e-300, 1e-30, 1e-6, 0.1, 0.5, 0.8, 1 - 1e-12)


@pytest.fixture(autouse=True)
def quiet():
    """The special functions leave it to their callers to silence NumPy."""
    with np.errstate(all="ignore"):
        yield


def gamma_point(shape, score):
    """A point about `score` deviations from the centre of the gamma law, in the log."""
    return float(shape * np.exp(np.clip(score / np.sqrt(shape), -600, 9)))


def beta_point(a, b, score):
    """The pair x, 1 - x about `score` deviations from the centre of the beta law, in the logit."""
    odds = a / b * np.exp(np.clip(score * np.sqrt(1 / a + 1 / b), -600, 600))
    return float(odds / (1 + odds)), float(1 / (1 + odds))


def assert_matches(function, reference, cases, error=log_error):
    """`function` is within 1e-12 of `reference`, called on floats and on all the cases at once."""
    for case, together in zip(cases, function(*np.array(cases).T), strict=True):
        expected, alone = reference(*case), function(*case)
        assert isinstance(alone, float), case
        assert error(alone, expected) < 1e-12, case
        assert error(together, expected) < 1e-12, case


def assert_elementwise(function, *axes):
    """On the grid of `axes`, broadcasting agrees with single calls, and NaN comes from NaN alone.

    An entry of an axis may be a tuple, which fills several arguments.
    """
    arguments = []
    for position, axis in enumerate(axes):
        columns = np.array(axis, dtype=float).reshape(len(axis), -1).T
        arguments += [column.reshape(-1, *[1] * (len(axes) - 1 - position)) for column in columns]
    for argument in arguments:
        argument.flags.writeable = False
    for case, together in zip(itertools.product(*axes), function(*arguments).ravel(), strict=True):
        values = np.hstack(case).tolist()
        assert np.isnan(together) == np.isnan(values).any(), case
        assert function(*values) == pytest.approx(together, rel=1e-12, abs=1e-12, nan_ok=True), case
