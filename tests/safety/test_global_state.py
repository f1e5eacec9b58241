"""Nothing outside the library changes, and nothing inside it grows without bound."""

import gc
import inspect
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import measurekit as mk
from measurekit.expr.node import _interned
from tests.safety import fuzz
from tests.safety.engines import answers

FIRST_USE = """
import gc, os, pickle, random, sys, threading, warnings
import numpy as np
import scipy.linalg, scipy.optimize, scipy.special  # SciPy adds warning filters of its own.

def state():
    collector = gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()
    seeds = pickle.dumps(np.random.get_state()), random.getstate()
    process = dict(os.environ), sys.getrecursionlimit(), threading.active_count()
    return np.geterr(), np.get_printoptions(), list(warnings.filters), collector, seeds, process

np.seterr(all="raise")
before = state()
from tests.safety.engines import BUILDERS, answers, mk
for build in BUILDERS.values():
    answers(build())
mk.Normal(0, 1).sample(600_000)
assert state() == before
"""


def test_loading_and_every_engine_leave_the_process_as_it_was(pytestconfig):
    subprocess.run([sys.executable, "-c", FIRST_USE], check=True, timeout=120, cwd=pytestconfig.rootpath)


def test_no_call_depends_on_numpys_error_settings():
    names = fuzz.namespace()
    with np.errstate(all="raise"):
        assert not {case: fault for case in fuzz.ordinary_cases() if (fault := fuzz.fault(case, names))}
        assert set(np.geterr().values()) == {"raise"}


def _normal(mu):
    return mk.Normal(mu, 1)


TAKERS = {
    "family": lambda a: mk.Gamma(a, rate=a),
    "atoms": lambda a: mk.Discrete(a, a),
    "point": lambda a: mk.Dirac(a),
    "mixture": lambda a: mk.Mixture([mk.Dirac(0), mk.Normal(0, 1)], a),
    "weight": lambda a: (a * mk.Normal(0, 1) + mk.Dirac(0)).normalize(),
    "shift": lambda a: mk.Poisson(1).shift(a).scale(a),
    "censor": lambda a: mk.Normal(0, 1).censor(lower=a),
    "set": lambda a: mk.Normal(0, 1).given(mk.Interval(a, 2)),
    "counting": lambda a: mk.Counting(a).normalize(),
    "vector": lambda a: mk.MultivariateNormal(a, np.eye(2)),
    "shares": lambda a: mk.Multinomial(3, a),
    "closure": lambda a: mk.Joint(x=mk.Normal(0, 1), y=lambda x: mk.Normal(a * x, 1))["y"],
    "data": lambda a: mk.posterior(mk.Normal(0, 1), _normal, a),
    "windows": lambda a: mk.posterior(mk.Normal(0, 1), _normal, mk.Between(a, 2)),
    "covariates": lambda a: mk.posterior(mk.Normal(0, 1), lambda b, t: _normal(b * t), [1, 2], {"t": a}),
}


@pytest.mark.parametrize("name", TAKERS)
def test_the_callers_array_stays_the_callers(name):
    def results(m):
        m = m.update([1.0], _normal) if isinstance(m, mk.Posterior) else m
        return answers(m[0] if m.batch_shape else m)

    own = np.array([0.75, 0.25])
    m = TAKERS[name](own)
    assert_array_equal(own, [0.75, 0.25])
    own[:] = 9
    assert results(m) == results(TAKERS[name](np.array([0.75, 0.25])))


@pytest.mark.parametrize("count", [3, 200_000])
@pytest.mark.parametrize("m", [mk.Normal(0, 1), mk.Poisson(2), mk.Uniform(0, 1).censor(lower=0.3)], ids=repr)
def test_a_query_leaves_its_points_alone(m, count):
    points = np.linspace(0.9, 0.1, count)
    for query in (m.pdf, m.logpdf, m.cdf, m.logsf, m.quantile):
        assert not np.shares_memory(query(points), points)
    assert points.flags.writeable
    assert_array_equal(points, np.linspace(0.9, 0.1, count))


def test_changing_an_answer_leaves_the_measure_alone():
    atoms, vector = mk.Discrete([1, 2], [0.5, 0.5]), mk.MultivariateNormal([1, 2], np.eye(2))
    for ask in (lambda: atoms.points, lambda: atoms.masses, vector.mean, vector.cov, vector.mode):
        before = ask().copy()
        if (given := ask()).flags.writeable:
            given[:] = 9
        assert_array_equal(ask(), before)


def test_every_cache_of_a_function_is_bounded():
    for name in mk.__all__:
        getattr(mk, name)
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("measurekit.")]
    caches = [each for module in modules for each in vars(module).values() if hasattr(each, "cache_info")]
    assert caches
    endless = [each for each in caches if each.cache_info().maxsize is None]
    assert not [each.__name__ for each in endless if inspect.signature(each).parameters]


def test_nodes_go_with_their_measures():
    def nodes_after(rounds):
        for i in rounds:
            mk.posterior(mk.Normal(i / 7, 1), _normal, [i / 3]).mean()
        while gc.collect():
            pass
        return sum(bool(each.variables) for each in list(_interned.values()))

    settled = nodes_after(range(1, 30))
    assert nodes_after(range(30, 90)) <= settled + 10
