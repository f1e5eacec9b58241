"""NumPy's piecewise functions, traced and compared with NumPy itself."""

import numpy as np
import pytest

from measurekit.errors import UntraceableError
from measurekit.expr import Program, Variable
from tests.compare import close

KNOTS, POINTS = [-1, 0, 0, 1, 2.5], np.arange(-2, 4, 0.25)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.interp(x, KNOTS, [0, 1, 3, 3, -1]),
        lambda x: np.interp(x, [0, 1], [2, 3], left=-1, right=7),
        lambda x: np.searchsorted(KNOTS, x),
        lambda x: np.searchsorted(KNOTS, x, side="right"),
        lambda x: np.digitize(x, KNOTS),
        lambda x: np.digitize(x, KNOTS, right=True),
        lambda x: np.digitize(x, KNOTS[::-1]),
        lambda x: np.digitize(x, KNOTS[::-1], right=True),
        lambda x: np.isin(x, KNOTS),
        lambda x: np.isclose(x, 1.1, atol=0.2),
        lambda x: np.piecewise(x, [x < 1, x < 0], [np.exp, 5]),
        lambda x: np.piecewise(x, [x < 1], [2, np.square]),
    ],
)
def test_the_trace_agrees_with_numpy(f):
    x = Variable("x")
    close(1.0 * Program([f(x)], [x]).first(POINTS), 1.0 * f(POINTS), atol=1e-15)


def test_a_long_table_is_refused():
    with pytest.raises(UntraceableError, match="500 fixed numbers"):
        np.digitize(Variable("x"), np.arange(501))
