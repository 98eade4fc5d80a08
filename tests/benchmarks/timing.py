"""Timing two jobs against each other in one run."""

import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Ratio:
    """One row of the report: ``theirs / ours`` should reach ``target``."""

    job: str
    rival: str
    ours: float
    theirs: float
    target: float


def best_time(job, repeats=3, clock=time.process_time):
    """The least processor time of ``job()``, after one call that warms it up."""
    job()
    times = []
    for _ in range(repeats):
        start = clock()
        job()
        times.append(clock() - start)
    return min(times)
