"""Every public call on each kind of measure: `python -m tests.benchmarks.wide [SUBJECT ...] [--all]`.

It prints the calls that lose to a peer, take long, need much memory or grow too fast, and counts by subject.
"""

import argparse
import contextlib
import signal
import tracemalloc
import warnings
from typing import NamedTuple

import matplotlib
import numpy as np

from tests.benchmarks.timing import best, duration, timed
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
    def loses(self):
        return self.peer is not None and self.peer < self.ours

    @property
    def stands_out(self):
        # A call of a few milliseconds grows faster once its arrays leave the cache.
        grows = (self.growth or 0) > MOST_GROWTH and self.ours > 0.05
        return self.loses or self.ours > LONG or (self.memory or 0) > MOST_MEMORY or grows or self.failure

    def __str__(self):
        cells = [self.subject, self.work, self.failure or duration(self.ours)]
        cells += (
            [f"{self.peer_name} {duration(self.peer)}", f"{self.peer / self.ours:.2g}×"]
            if self.peer
            else ["", ""]
        )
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


def peer_time(case, size, calls, known):
    """That of the quickest peer. `known` has each peer's time at the size before."""
    times = []
    for place, call in enumerate(calls[1:], 1):
        tried, scale = size, 1
        if size and place in known:
            before, seconds = known[place]
            while tried > before and seconds * tried / before > (PEER_SECONDS if before > 1 else 40 * LONG):
                tried, scale = tried // 10, scale * 10
            if seconds < 2e-3:  # mostly a fixed cost, which says little
                tried, scale = size, 1
        if scale > 1 and tried == known[place][0]:
            seconds = known[place][1]
        else:
            pair = calls if scale == 1 else case.calls(tried)
            call = pair[place]
            if case.agree and (size or 1) < SIZES[-1]:
                np.testing.assert_allclose(pair[0](), call(), rtol=case.agree, atol=1e-7, err_msg=case.name)
            seconds = known.setdefault(call, None) or quickest(call)
            known[call] = seconds
        known[place] = tried, seconds
        times.append(seconds * scale)
    return min(times, default=None)


def timings(subject, only):
    peers, too_large = {}, set()
    for place, case in enumerate(SUBJECTS[subject]()):
        if only and not any(word in case.name for word in only):
            continue
        peers = {
            call: seconds for call, seconds in peers.items() if callable(call) and case.peer_name != "SciPy"
        }
        for size in (each for each in case.sizes if each not in too_large):
            work = case.name if size is None else f"{case.name}, {size:,}"
            try:
                with within(GIVEN_UP):
                    calls = case.calls(size)
                    ours = quickest(calls[0])
            except (Overdue, ValueError) as error:
                failure = f"over {GIVEN_UP:g} s" if isinstance(error, Overdue) else type(error).__name__
                yield Timing(subject, work, 0.0, failure=failure)
                if place == 0:  # the other calls all need the first one's work
                    too_large.add(size)
                continue
            try:
                timing = Timing(subject, work, ours, case.peer_name, peer_time(case, size, calls, peers))
            except AssertionError:
                timing = Timing(subject, work, ours, failure="the answers differ")
            if size == SIZES[-1] and ours < LONG:
                growth = ours / quickest(case.calls(size // 10)[0])
                timing = timing._replace(memory=peak_memory(calls[0], size * case.input_bytes), growth=growth)
            yield timing


def report(names, only, everything):
    print("| Subject | Call | measurekit | Peer | Ratio | Memory | Growth |\n|---|---|---|---|---|---|---|")
    lines = []
    for subject in names:
        found = []
        for timing in timings(subject, only):
            found.append(timing)
            if everything or timing.stands_out:
                print(timing, flush=True)
        ratios = [each.peer / each.ours for each in found if each.peer]
        spread = f"{min(ratios):.2g}× | {np.median(ratios):.2g}×" if ratios else " | "
        lines.append(
            f"| {subject} | {len(found)} | {len(ratios)} | {sum(r < 1 for r in ratios)} | {spread} |"
        )
    print(
        "\n| Subject | Calls | With a peer | Lost | Least ratio | Median ratio |\n|---|---|---|---|---|---|"
    )
    print(*lines, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(SUBJECTS)}; all by default")
    parser.add_argument("--only", nargs="*", help="the calls whose names have one of these words")
    parser.add_argument("--all", action="store_true", help="print every call")
    given = parser.parse_args()
    matplotlib.use("agg")
    warnings.simplefilter("ignore")  # SciPy's quadrature warns at length
    report(given.names or SUBJECTS, given.only, given.all)
