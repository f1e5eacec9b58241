"""Each primitive's record gives a SymPy form of the same function."""

import numpy as np
import pytest
import sympy as sp
from scipy import special

import measurekit as mk
from measurekit.expr import Variable, primitives
from measurekit.symbolic.translation import to_sympy

ON_NUMBERS = [p for p in primitives.BY_UFUNC.values() if isinstance(p.function, np.ufunc) and not p.boolean]


@pytest.mark.parametrize("primitive", ON_NUMBERS, ids=lambda p: p.name)
def test_the_sympy_form_has_the_primitives_value(primitive):
    lo, hi = primitive.domain
    first = lo + 0.3 if np.isfinite(lo) else min(hi - 0.3, 2.6)
    point = (first, 0.7)[: primitive.function.nin]
    variables = [Variable("x") for _ in point]
    form = to_sympy(primitive(*variables), dict(zip(variables, map(sp.Rational, point), strict=True)))
    assert float(form) == pytest.approx(primitive.function(*point), rel=1e-13)


def test_a_record_alone_makes_a_primitive_serve_maps_and_symbols():
    image = mk.Uniform(-1, 1).map(special.erfinv)
    x = np.array([-1.5, 0.2, 2.0])
    np.testing.assert_allclose(image.pdf(x), np.exp(-(x**2)) / np.sqrt(np.pi), rtol=1e-12)
    y = sp.Symbol("y", real=True)
    assert sp.simplify(image.pdf(y) - sp.exp(-(y**2)) / sp.sqrt(sp.pi)) == 0
