"""Elementwise work on large arrays, in blocks that fit the cache and on several cores."""

import contextvars
import math
import os
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

# Its value at an element depends on that element alone, and several threads may call it at once.
Elementwise: TypeAlias = Callable[[np.ndarray], np.ndarray]

# A few temporaries of this length stay in the cache, and a ufunc on one outlasts a handover of the GIL.
# It does not vary with the number of cores, so neither do the results.
BLOCK = 1 << 16

_BLOCKS_PER_THREAD = 2
_MOST_THREADS = 4

# True inside a threaded call, where the cores are taken already.
_threaded = contextvars.ContextVar("threaded", default=False)


def blockwise(function: Elementwise, x: Any, out: np.ndarray | None = None) -> np.ndarray:
    """`function(x)`, with temporaries the size of a block. `out` has the shape of `x`, and may be `x`.

    A small `x` is passed on as it is; a large one in flat slices, which `function` must not write to.
    """
    if getattr(x, "size", 0) <= BLOCK:
        if out is None:
            return function(x)
        out[...] = function(x)
        return out
    x = np.asarray(x)
    if out is not None and out.shape != x.shape:
        raise ValueError(f"`out` has shape {out.shape}; pass an array of the shape of `x`, {x.shape}.")
    if out is not None and out is not x and np.may_share_memory(x, out):
        x = x.copy()
    if x.flags.f_contiguous and not x.flags.c_contiguous:
        transposed = _fill(function, x.T, None if out is None else out.T)
        return transposed.T if out is None else out
    return _fill(function, x, out)


def in_blocks(
    write: Callable[[slice, np.ndarray], Any], count: int, step: int = BLOCK, dtype: Any = float
) -> np.ndarray:
    """`count` numbers, of which `write(block, out)` puts each block's into `out`."""
    result = np.empty(count, dtype)
    share_out(
        lambda start: write(slice(start, start + step), result[start : start + step]), range(0, count, step)
    )
    return result


def by_rows(function: Elementwise, x: np.ndarray) -> np.ndarray:
    """`function(x)`, where it gives one float for each entry along axis 0."""
    step = max(1, 2 * BLOCK * len(x) // x.size)
    return in_blocks(lambda block, out: np.copyto(out, function(x[block])), len(x), step)


def in_seeded_blocks(
    write: Callable[[np.random.Generator, np.ndarray], Any],
    rng: np.random.Generator,
    count: int,
    step: int = BLOCK,
    dtype: Any = float,
) -> np.ndarray:
    """As `in_blocks`, where each block has a generator of its own, seeded from `rng`."""
    seeds = rng.integers(1 << 63, size=(count // step + 1, 2))

    def seeded(block: slice, out: np.ndarray) -> None:
        write(np.random.Generator(np.random.SFC64(seeds[block.start // step])), out)

    return in_blocks(seeded, count, step, dtype)


def drawn_in_blocks(
    draw: Callable[[np.random.Generator, int], np.ndarray],
    rng: np.random.Generator,
    count: int,
    shape: tuple[int, ...] = (),
) -> np.ndarray:
    """`count` draws of a shape, as floats."""
    size = math.prod(shape)

    def write(generator: np.random.Generator, out: np.ndarray) -> None:
        out.reshape(-1, *shape)[:] = draw(generator, len(out) // size)

    return in_seeded_blocks(write, rng, count * size, size * max(1, BLOCK // size)).reshape(count, *shape)


def _fill(function: Elementwise, x: np.ndarray, out: np.ndarray | None) -> np.ndarray:
    first = function(flat_view(x)[:BLOCK])
    result = np.empty(x.shape, np.result_type(first)) if out is None else out
    flat_view(result)[:BLOCK] = first

    def work(start: int) -> None:
        block = slice(start, start + BLOCK)
        flat_view(result)[block] = function(flat_view(x)[block])

    share_out(work, range(BLOCK, x.size, BLOCK))
    return result


def flat_view(array: np.ndarray) -> Any:
    """The elements in C order, to slice for reading or writing without a copy of the whole."""
    return array.reshape(-1) if array.ndim == 1 or array.flags.c_contiguous else array.flat


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def share_out(work: Callable[[int], None], starts: range) -> None:
    """`work(start)` for each start, on several cores if there are enough to repay that."""
    count = 1 if _threaded.get() else min(len(starts) // _BLOCKS_PER_THREAD, _MOST_THREADS, _cores())
    if count > 1:
        contextvars.copy_context().run(_run_in_threads, work, starts, count)
        return
    for start in starts:
        work(start)


def _run_in_threads(work: Callable[[int], None], starts: range, count: int) -> None:
    """The threads live for this call only: unlike a pool, they leave nothing to mend at a fork or at exit."""
    _threaded.set(True)
    waiting = deque(starts)
    failures: dict[int, BaseException] = {}

    def drain() -> None:
        while True:
            try:
                start = waiting.popleft()
            except IndexError:
                return
            try:
                work(start)
            except BaseException as failure:
                failures[start] = failure
                waiting.clear()

    threads = []
    try:
        # Where the system grants no more threads, those there are do all the work.
        with suppress(RuntimeError):
            for _ in range(count - 1):
                # NumPy keeps its error state in the context.
                thread = threading.Thread(target=contextvars.copy_context().run, args=(drain,), daemon=True)
                thread.start()
                threads.append(thread)
        drain()
    finally:
        waiting.clear()
        for thread in threads:
            thread.join()
    if failures:
        # The earliest block's error is the one that a single thread would have met.
        raise failures[min(failures)]
