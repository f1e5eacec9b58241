"""What a measure remembers is small, and lets it be asked at a SymPy point."""

import gc
import pickle
import weakref

import numpy as np
import pytest
import sympy as sp

import measurekit as mk

x = sp.Symbol("x", real=True)
HALF = sp.S.Half
N, U = mk.Normal(0, 1), mk.Uniform(0, 1)


@pytest.mark.parametrize(
    ("build", "point", "expected"),
    [
        (lambda: mk.convolve(U, U), 3 * HALF, HALF),
        (lambda: mk.convolve(U, U, U).shift(1), 5 * HALF, sp.Rational(3, 4)),
        (lambda: mk.convolve(U, U).map(np.square), HALF, HALF),
        (lambda: mk.convolve(U, U).given(mk.Interval(0, 1)), HALF, 1),
        (lambda: 0.5 * mk.convolve(U, U) + 0.5 * mk.Dirac(0), HALF, HALF**2),
        (lambda: mk.Mixture([mk.convolve(U, U), U], [0.5, 0.5]), HALF, sp.Rational(3, 4)),
        (lambda: N.censor(lower=1), 1, (1 + sp.erf(1 / sp.sqrt(2))) / 2),
        (lambda: mk.Joint(a=U, b=lambda a: mk.Uniform(0, a))["b"], HALF, sp.log(2)),
        (lambda: mk.Joint(a=U, b=U).map(lambda a, b: a * b), HALF, sp.log(2)),
        (lambda: mk.predictive(U, lambda a: mk.Uniform(0, a)), HALF, sp.log(2)),
    ],
)
def test_a_numeric_law_is_taken_again_exactly(build, point, expected):
    density = build().pdf(x)
    assert not density.has(sp.Float)
    assert sp.simplify(density.subs(x, point) - expected) == 0


@pytest.mark.parametrize(
    ("operation", "count"),
    [
        (lambda m: m.shift(1), 10_000),
        (lambda m: 0.5 * m + 0.5 * mk.Dirac(0), 300),
        (lambda m: mk.Mixture([1 * m, mk.Dirac(0)], [0.5, 0.5]), 300),
    ],
)
def test_a_long_chain_lets_go_of_its_start(operation, count):
    m = operation(N)
    start = weakref.ref(m)
    for _ in range(count):
        m = operation(m)
    gc.collect()
    assert start() is None
    assert len(saved := pickle.dumps(m)) < 300_000
    assert str(mk.derive(pickle.loads(saved))) == str(mk.derive(m))


@pytest.mark.parametrize(
    "make",
    [
        lambda f: N.map(f),
        lambda f: mk.Joint(x=N).map(f),
        lambda f: mk.posterior(N, lambda m: mk.Normal(f(m), 1), [1.0]).shift(1),
        lambda f: mk.posterior(N, lambda m: mk.Normal(f(m), 1), [x]).shift(1),
        lambda f: mk.posterior(mk.Joint(m=N), lambda m: mk.Normal(f(m), 1), [1.0])["m"],
    ],
)
def test_no_function_of_the_user_is_kept(make):
    def double(x):
        return 2 * x

    m, function = make(double), weakref.ref(double)
    del double
    gc.collect()
    assert function() is None
    assert str(mk.derive(pickle.loads(pickle.dumps(m)))) == str(mk.derive(m))
