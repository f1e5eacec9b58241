"""Measures in other processes and threads."""

import contextlib
import functools
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import measurekit as mk
from measurekit._threads import cached_property
from measurekit.expr import Variable
from measurekit.expr.node import _INTERNING
from tests.safety.engines import BUILDERS, answers

pytestmark = pytest.mark.filterwarnings("ignore::measurekit.MonteCarloWarning")


@functools.cache
def used(name):
    m = BUILDERS[name]()
    return m, answers(m)


@pytest.fixture(scope="module")
def process():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


@contextlib.contextmanager
def eager_threads(count):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(count) as pool:
            yield pool
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize("name", BUILDERS)
def test_a_measure_gives_its_answers_in_another_process(name, process):
    m, expected = used(name)
    assert_allclose(process.submit(answers, m).result(60), expected, rtol=1e-8)


@pytest.mark.parametrize("name", BUILDERS)
def test_threads_may_race_to_a_first_answer(name):
    with eager_threads(3) as pool:
        found = list(pool.map(answers, [BUILDERS[name]()] * 3, timeout=60))
    assert_allclose(found, [used(name)[1]] * 3, rtol=1e-8)


def test_a_posterior_is_updated_after_the_crossing(process):
    post = process.submit(mk.Posterior.update, used("conjugate")[0], [3]).result(60)
    assert post.update([4]).closed_form == mk.Gamma(12, rate=5)


def test_threads_build_one_node_for_one_expression():
    x = Variable("x")
    with eager_threads(4) as pool:
        found = list(pool.map(lambda _: [np.exp(x + i) for i in range(2000)], range(4)))
    assert all(len(set(map(id, nodes))) == 1 for nodes in zip(*found, strict=True))


def test_a_cached_property_does_not_wait_for_another_object():
    both_inside = threading.Barrier(2, timeout=20)

    class Slow:
        @cached_property
        def place(self):
            return both_inside.wait()

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(lambda each: each.place, [Slow(), Slow()])) == [0, 1]


def test_no_module_uses_the_locking_cached_property():
    for name in mk.__all__:
        getattr(mk, name)
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("measurekit.")]
    classes = [each for module in modules for each in vars(module).values() if isinstance(each, type)]
    ours = [each for each in classes if each.__module__.startswith("measurekit.")]
    assert not [cls for cls in ours if functools.cached_property in map(type, vars(cls).values())]


def test_threads_may_race_to_load_the_package():
    code = """if True:
        from concurrent.futures import ThreadPoolExecutor
        import measurekit as mk
        names = ["posterior", "Normal", "convolve", "Joint", "kl", "Interval", "jeffreys", "Dirac"]
        list(ThreadPoolExecutor(8).map(lambda name: (getattr(mk, name), mk.Normal(0, 1).cdf(0)), names))
        assert mk.Normal(0, 1).map(lambda x: x * x).closed_form == mk.ChiSquared(1)
    """
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


def _large_query():
    return mk.Normal(0, 1).map(np.sinh).cdf(np.zeros(600_000)).mean()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_leaves_no_lock_or_pool_behind():
    assert _large_query() == 0.5
    with ThreadPoolExecutor(1) as other:
        other.submit(_INTERNING.lock.acquire).result()
        try:
            with multiprocessing.get_context("fork").Pool(1) as pool:
                assert pool.apply_async(_large_query).get(30) == 0.5
        finally:
            other.submit(_INTERNING.lock.release).result()
