"""Timing a call."""

import contextlib
import statistics
import time
from collections.abc import Callable
from pathlib import Path

BATCHES = 3


def settle() -> None:
    """Waits for the threads that the last library left spinning to sleep."""
    for _ in range(1000):
        running = 0
        for task in Path("/proc/self/task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # it has ended
                running += (task / "stat").read_text().rpartition(")")[2].split()[0] == "R"
        if running <= 1:
            return
        time.sleep(0.001)
    raise SystemExit("a library's threads never stop spinning, and would slow the others")


def median_us(call: Callable[[], object], seconds: float) -> float:
    """The median of as many calls as fit in `seconds`, and at least one."""
    times: list[float] = []
    now = time.perf_counter()
    end = now + seconds
    while not times or now < end:
        start = time.perf_counter()
        call()
        now = time.perf_counter()
        times.append(now - start)
    return statistics.median(times) * 1e6


def steady_us(call: Callable[[], object], seconds: float) -> float:
    """The lowest median of a few batches, since a cold cache or a neighbour only adds time."""
    return min(median_us(call, seconds / BATCHES) for _ in range(BATCHES))
