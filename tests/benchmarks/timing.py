"""Side-by-side timing, and the table that it prints."""

import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple


class Row(NamedTuple):
    """`goal` is the least ratio of the peer's time to ours that counts as met."""

    work: str
    ours: float
    peer_name: str
    peer: float
    goal: float

    @property
    def ratio(self):
        return self.peer / self.ours


def best(*calls: Callable[[], object], budget=0.3, least=3):
    """The best time of each call, taken in turns so that all see one machine. Quick calls are batched."""
    batches = []
    for call in calls:
        call()
        start = time.perf_counter()
        call()
        batches.append(max(1, int(1e-3 / (time.perf_counter() - start))))
    times, rounds, end = [float("inf")] * len(calls), 0, time.perf_counter() + budget
    while rounds < least or time.perf_counter() < end:
        rounds += 1
        for place, (call, batch) in enumerate(zip(calls, batches, strict=True)):
            start = time.perf_counter()
            for _ in range(batch):
                call()
            times[place] = min(times[place], (time.perf_counter() - start) / batch)
    return times


def fresh_process(code):
    return lambda: subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def print_table(rows):
    print("| Work | measurekit | Peer | Ratio | Goal |\n|---|---|---|---|---|")
    for row in rows:
        verdict = "met" if row.ratio >= row.goal else "missed"
        peer = f"{row.peer_name} {duration(row.peer)}"
        print(
            f"| {row.work} | {duration(row.ours)} | {peer} | {row.ratio:.3g}× | {row.goal:g}×, {verdict} |",
            flush=True,
        )
