import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from measurekit.numerics.special.logspace import log1mexp, log1pmx, log_diff_exp, log_sum_exp
from tests.numerics.special_checks import assert_matches, quiet  # noqa: F401
from tests.numerics.special_references import exact, mp, relative_error


def test_log1mexp_matches_mpmath():
    reference = exact(lambda x: mp.log(-mp.expm1(x)) if x > -1 else mp.log1p(-mp.exp(x)))
    assert_matches(log1mexp, reference, [(-x,) for x in np.geomspace(1e-300, 600, 400)], relative_error)


def test_log1pmx_matches_mpmath():
    points = [*np.geomspace(1e-20, 1e20, 200), *-np.geomspace(1e-20, 0.999999, 200), 0.2499, -0.2499]
    assert_matches(log1pmx, exact(lambda x: mp.log1p(x) - x), [(x,) for x in points], relative_error)


@given(st.floats(-1e4, 1e4), st.floats(0, 5))
def test_log_diff_exp_undoes_a_sum(a, gap):
    assert log_diff_exp(np.logaddexp(a, a - gap), a - gap) == pytest.approx(a, rel=1e-12, abs=1e-12)


@pytest.mark.parametrize(
    ("function", "arguments", "expected"),
    [
        (log1mexp, (0.0,), -np.inf),
        (log1mexp, (-np.inf,), -0.0),
        (log1pmx, (-1.0,), -np.inf),
        (log1pmx, (np.inf,), -np.inf),
        (log_diff_exp, (1.0, 2.0), -np.inf),
        (log_diff_exp, (-np.inf, -np.inf), -np.inf),
        (log_diff_exp, (3.0, -np.inf), 3.0),
        (log_diff_exp, (np.inf, 0.0), np.inf),
        (log_diff_exp, (np.nan, 0.0), np.nan),
    ],
)
def test_edges(function, arguments, expected):
    np.testing.assert_equal(function(*arguments), expected)
    np.testing.assert_equal(function(*([value] for value in arguments)), [expected])


def test_log_sum_exp_with_extreme_rows():
    rows = [[1e3, 1e3], [-np.inf, -np.inf], [np.inf, -np.inf], [np.nan, 0], [-1e4, -np.inf]]
    np.testing.assert_equal(log_sum_exp(rows, 1), [1e3 + np.log(2), -np.inf, np.inf, np.nan, -1e4])


def test_log_sum_exp_of_nothing():
    np.testing.assert_equal(log_sum_exp(np.empty((2, 0)), -1), [-np.inf, -np.inf])
    assert log_sum_exp([]) == -np.inf
