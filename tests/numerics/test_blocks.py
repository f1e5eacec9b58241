import multiprocessing
import os
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from measurekit.numerics import blocks
from measurekit.numerics.blocks import BLOCK, blockwise

X = np.arange(14 * BLOCK + 6, dtype=float)


@pytest.fixture(autouse=True, params=[1, 3])
def cores(request, monkeypatch):
    monkeypatch.setattr(blocks, "_cores", lambda: request.param)


@pytest.mark.parametrize(
    "x",
    [X, X[::-2], X.reshape(2, -1), X.reshape(2, -1).T, X.reshape(2, -1)[:, 1::2], X[:5], X[:0], X[3], 2.0],
)
def test_any_layout(x):
    np.testing.assert_array_equal(blockwise(np.sqrt, x), np.sqrt(x), strict=True)


def test_the_result_has_the_functions_type():
    np.testing.assert_array_equal(blockwise(lambda x: x > 9, X), X > 9, strict=True)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("out_order", ["C", "F"])
def test_out_is_filled_and_returned(order, out_order):
    x = X.reshape(2, -1).copy(order)
    out = np.empty(x.shape, order=out_order)
    assert blockwise(np.sqrt, x, out) is out
    np.testing.assert_array_equal(out, np.sqrt(x))


def test_out_may_overlap_the_input():
    x = X.copy()
    np.testing.assert_array_equal(blockwise(np.negative, x, x), -X)
    np.testing.assert_array_equal(blockwise(np.negative, x[:-1], x[1:]), X[:-1])


def test_a_misshapen_out_is_refused():
    with pytest.raises(ValueError, match="shape"):
        blockwise(np.sqrt, X, np.empty(X.size + 1))


def test_temporaries_stay_small():
    x = np.ones(64 * BLOCK)
    tracemalloc.start()
    blockwise(lambda x: np.exp(x) + np.log(x) * np.sqrt(x), x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * x.nbytes


def test_the_error_state_reaches_every_block():
    with np.errstate(divide="raise"):
        assert blockwise(lambda x: np.full(x.shape, np.geterr()["divide"] == "raise"), X).all()


def test_the_earliest_error_propagates_and_no_thread_is_left():
    def failing(x):
        if x[0] >= 5 * BLOCK:
            raise KeyError(int(x[0]) // BLOCK)
        return x

    before = threading.active_count()
    with pytest.raises(KeyError, match="5"):
        blockwise(failing, X)
    assert threading.active_count() == before


def test_nested_and_concurrent_calls():
    def nested(x):
        return x + blockwise(np.negative, X)[1]

    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(lambda _: blockwise(nested, X), range(3)):
            np.testing.assert_array_equal(result, X - 1)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_after_a_fork():
    blockwise(np.sqrt, X)
    child = multiprocessing.get_context("fork").Process(target=blockwise, args=(np.sqrt, X), daemon=True)
    child.start()
    child.join(20)
    assert child.exitcode == 0
