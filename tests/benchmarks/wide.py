"""Every public call on each kind of measure: `python -m tests.benchmarks.wide [SUBJECT ...] [--all]`.

It prints the calls that lose to a peer, take long, need much memory or grow too fast, and a line a subject.
"""

import argparse
import contextlib
import functools
import signal
import tracemalloc
import warnings
from typing import NamedTuple

import matplotlib
import numpy as np

from measurekit import MeasureError
from tests.benchmarks.timing import best, duration, timed, times
from tests.benchmarks.wide_cases import SIZES, SUBJECTS

LONG, GIVEN_UP = 1.0, 8.0
MOST_MEMORY, MOST_GROWTH = 4, 15
# A peer is timed on as many points as take it about this long, and its time is scaled up from there.
PEER_SECONDS = 0.25


class Timing(NamedTuple):
    subject: str
    work: str
    ours: float
    peer_name: str = ""
    peer: float | None = None
    memory: float | None = None
    """The peak, over the bytes of the input and the output."""
    growth: float | None = None
    """The time over that at a tenth of the size."""
    failure: str = ""

    @property
    def ratio(self):
        return self.peer / self.ours if self.peer else np.inf

    @property
    def stands_out(self):
        # A call of a few milliseconds grows faster once its arrays leave the cache.
        grows = (self.growth or 0) > MOST_GROWTH and self.ours > 0.05
        return self.ratio < 1 or self.ours > LONG or (self.memory or 0) > MOST_MEMORY or grows or self.failure

    def __str__(self):
        cells = [self.subject, self.work, self.failure or duration(self.ours)]
        cells += [f"{self.peer_name} {duration(self.peer)}", f"{self.ratio:.2g}×"] if self.peer else ["", ""]
        cells += ["" if each is None else f"{each:.1f}×" for each in (self.memory, self.growth)]
        return f"| {' | '.join(cells)} |"


class Overdue(BaseException):
    """No `except Exception` in the timed code can swallow it."""


@contextlib.contextmanager
def within(seconds):
    def stop(*_):
        raise Overdue

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def quickest(call):
    """The first call may pay for imports, so only one that takes long stands alone."""
    first = timed(call, 1)
    if first > 0.02:
        return first if first > 2 * LONG else min(first, timed(call, 1))
    return best(call, budget=0, least=1)[0]


def output_bytes(answer):
    parts = answer.values() if isinstance(answer, dict) else answer if isinstance(answer, tuple) else [answer]
    return sum(getattr(part, "nbytes", 0) for part in parts)


def peak_memory(call, input_bytes):
    tracemalloc.start()
    try:
        answer = call()
        return tracemalloc.get_traced_memory()[1] / (input_bytes + output_bytes(answer))
    finally:
        tracemalloc.stop()


@functools.lru_cache(maxsize=4)
def peer_quickest(call):
    """All the questions about one posterior share their peer's run."""
    return quickest(call)


def affordable(size, earlier):
    """The size at which to time a peer, given an `earlier` size with its time."""
    before, seconds = earlier
    # A short time is mostly a fixed cost, which says little about a larger size.
    while seconds > 2e-3 and size > before > 1 and seconds * size / before > PEER_SECONDS:
        size //= 10
    return size


def peer_time(case, size, calls, earlier):
    """That of the quickest peer. `earlier` has each peer's last size and time, and is kept up to date."""
    found = []
    for place in range(1, len(calls)):
        tried = affordable(size, earlier[place]) if place in earlier else size
        if place not in earlier or tried != earlier[place][0]:
            pair = calls if tried == size else case.calls(tried)
            if case.agree and tried != SIZES[-1]:
                np.testing.assert_allclose(pair[0](), pair[place](), rtol=case.agree, atol=1e-7)
            earlier[place] = tried, peer_quickest(pair[place])
        found.append(earlier[place][1] * (size / tried if size else 1))
    return min(found, default=None)


def measured(subject, case, size, earlier):
    work = case.name if size is None else f"{case.name}, {size:,}"
    try:
        with within(GIVEN_UP):
            calls = case.calls(size)
            ours = quickest(calls[0])
        timing = Timing(subject, work, ours, case.peer_name, peer_time(case, size, calls, earlier))
    except Overdue:
        return Timing(subject, work, GIVEN_UP, failure=f"over {GIVEN_UP:g} s")
    except MeasureError as error:
        return Timing(subject, work, 0.0, failure=type(error).__name__)
    except AssertionError:
        return Timing(subject, work, ours, failure="the answers differ")
    if size != SIZES[-1] or ours > LONG:
        return timing
    growth = ours / quickest(case.calls(size // 10)[0])
    return timing._replace(memory=peak_memory(calls[0], size * case.input_bytes), growth=growth)


def timings(subject, only):
    too_large = set()
    for place, case in enumerate(SUBJECTS[subject]()):
        if only and not any(word in case.name for word in only):
            continue
        earlier = {}
        for size in (each for each in case.sizes if each not in too_large):
            yield (timing := measured(subject, case, size, earlier))
            if timing.failure and place == 0:  # the other calls all need the first one's work
                too_large.add(size)


def overview(found):
    """One subject's line of the last table."""
    compared = sorted((each for each in found if each.peer), key=lambda each: each.ratio)
    cells = [found[0].subject, "no peer", "", ""]
    if compared:
        worst, median = compared[0], np.median([each.ratio for each in compared])
        cells[1] = f"{sum(each.ratio >= 1 for each in compared)} of {len(compared)}"
        cells[2:] = times(median), f"{worst.ratio:.2g}× ({worst.work}: {duration(worst.ours)})"
    longest = max(found, key=lambda each: each.ours)
    cells.append(f"{longest.failure or duration(longest.ours)} ({longest.work})")
    for field in ("memory", "growth"):
        values = [getattr(each, field) for each in found if getattr(each, field) is not None]
        cells.append(f"{max(values):.1f}×" if values else "")
    return f"| {' | '.join(cells)} |"


def report(names, only, everything):
    print("| Subject | Call | measurekit | Peer | Ratio | Memory | Growth |\n" + "|---" * 7 + "|")
    lines = []
    for subject in names:
        found = list(timings(subject, only))
        print(*[f"{each}\n" for each in found if everything or each.stands_out], sep="", end="", flush=True)
        lines += [overview(found)] if found else []
    print("\n| Subject | Won | Median ratio | Worst ratio | Longest call | Most memory | Most growth |")
    print("|---" * 7 + "|", *lines, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(SUBJECTS)}; all by default")
    parser.add_argument("--only", nargs="*", help="the calls whose names have one of these words")
    parser.add_argument("--all", action="store_true", help="print every call")
    given = parser.parse_args()
    matplotlib.use("agg")
    warnings.simplefilter("ignore")  # SciPy's quadrature warns at length
    report(given.names or SUBJECTS, given.only, given.all)
