"""Times two pieces of work side by side."""

import time
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from benchmarks.report import Report, sized

Contenders: TypeAlias = dict[str, Callable[[], object]]


def race(report: Report, rounds: int, contenders: Contenders) -> float:
    """The second's median time over the first's. They take turns, so that a busy moment costs both alike."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(sized(rounds, 1)):
        for name, work in contenders.items():
            started = time.perf_counter()
            work()
            times[name].append(1000 * (time.perf_counter() - started))
    for name, milliseconds in times.items():
        report.row(f"{name} (ms)", float(np.median(milliseconds)))
    first, second = (float(np.median(milliseconds)) for milliseconds in times.values())
    return second / first
