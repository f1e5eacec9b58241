"""A query made inside a user's function depends on that function's arguments."""

import pytest
import sympy as sp

import measurekit as mk

b = sp.Symbol("b", positive=True)
HALF = sp.Rational(1, 2)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (lambda t: mk.Normal(0, precision=t).pdf(1), 15 * b**3 / (2 * (2 * b + 1) ** (7 * HALF))),
        (lambda t: mk.Exponential(rate=t).sf(b), sp.Rational(1, 8)),
        (lambda t: mk.Normal(t, b).mean(), 3 / b),
        (lambda t: mk.Normal(t, b).expect(lambda x: x**2), 12 / b**2 + b**2),
    ],
)
def test_an_inner_query_is_averaged(query, expected):
    assert sp.simplify(mk.Gamma(3, rate=b).expect(query) - expected) == 0


def test_an_inner_query_is_a_conditional_laws_parameter():
    joint = mk.Joint(t=mk.Gamma(3, rate=b), y=lambda t: mk.Normal(mk.Normal(t, b).mean(), 1))
    assert joint.given(t=2)["y"].mean() == 2
