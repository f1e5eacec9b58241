"""Side-by-side timing, and the table that it prints."""

from __future__ import annotations  # SPPL's Python 3.8 imports this too

import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple


class Row(NamedTuple):
    """`goal` is the least ratio of the peer's time to ours that counts as met, if there is one."""

    work: str
    ours: float
    peer_name: str
    peer: float
    goal: float | None

    @property
    def ratio(self):
        return self.peer / self.ours


def best(*calls: Callable[[], object], budget=0.3, least=3, slow=float("inf")):
    """The best time of each call, taken in turns so that all see one machine.

    Quick calls are batched, and one that takes over `slow` seconds is timed once. A turn of under 50 ms is
    taken three times running, or it would mostly pay for the memory that the call before it gave back.
    """
    seconds = [timed(call, 1) for call in calls]
    batches = {
        place: max(1, int(1e-3 / timed(call, 1))) for place, call in enumerate(calls) if seconds[place] < slow
    }
    rounds, end = 0, time.perf_counter() + budget
    while rounds < least or time.perf_counter() < end:
        rounds += 1
        for place, batch in batches.items():
            repeats = 3 if seconds[place] < 0.05 else 1
            seconds[place] = min(seconds[place], *(timed(calls[place], batch) for _ in range(repeats)))
    return seconds


def timed(call, batch):
    start = time.perf_counter()
    for _ in range(batch):
        call()
    return (time.perf_counter() - start) / batch


def fresh_process(code):
    return lambda: subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def times(ratio):
    return f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.3g}×"


def print_table(rows):
    print("| Work | measurekit | Peer | Ratio | Goal |\n|---|---|---|---|---|")
    for row in rows:
        goal = (
            "none" if row.goal is None else f"{row.goal:g}×, {'met' if row.ratio >= row.goal else 'missed'}"
        )
        peer = f"{row.peer_name} {duration(row.peer)}"
        print(f"| {row.work} | {duration(row.ours)} | {peer} | {times(row.ratio)} | {goal} |", flush=True)
