"""Run independent pieces of work on threads or an executor, in order, with a progress bar."""

import collections
import contextlib
import itertools
import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_QUIET_SECONDS = 2.0
# An executor does not tell its size; this many pieces in flight keep a cluster busy.
_EXECUTOR_BACKLOG = 256


def thread_count() -> int:
    """``NUMBA_NUM_THREADS`` if it is set, else the number of cores that this process may use."""
    if setting := os.environ.get("NUMBA_NUM_THREADS"):
        return max(1, int(setting))
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def ordered_map(
    function: Callable[[Task], Outcome], tasks: Iterable[Task], executor: Executor | None = None
) -> Generator[Outcome, None, None]:
    """Yield ``function(task)`` in task order, working a bounded number of tasks ahead.

    ``tasks`` may be endless: closing the generator, or Ctrl-C, cancels what has not started.
    A running task is not interrupted, so keep each to a fraction of a second.
    """
    if executor is not None:
        yield from _in_order(function, iter(tasks), executor, _EXECUTOR_BACKLOG)
        return
    remaining = iter(tasks)
    first, threads = list(itertools.islice(remaining, 2)), thread_count()
    if len(first) < 2 or threads == 1:
        yield from map(function, itertools.chain(first, remaining))
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from _in_order(function, itertools.chain(first, remaining), pool, 2 * threads)


def _in_order(
    function: Callable[[Task], Outcome], tasks: Iterator[Task], executor: Executor, backlog: int
) -> Iterator[Outcome]:
    running: collections.deque[Future[Outcome]] = collections.deque()
    try:
        # The window widens as results are used, so a caller who stops early wastes little.
        for window in itertools.count(2 * thread_count()):
            for task in itertools.islice(tasks, min(window, backlog) - len(running)):
                running.append(executor.submit(function, task))
            if not running:
                return
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


@contextlib.contextmanager
def progress(total: int | None, unit: str) -> Iterator[Callable[[int], None]]:
    """Give a function that counts finished work; a bar appears once the run proves long."""
    start, done, bar = time.monotonic(), 0, None

    def advance(amount: int) -> None:
        nonlocal done, bar
        done += amount
        if bar is not None:
            bar.update(amount)
        elif time.monotonic() - start > _QUIET_SECONDS:
            from tqdm import tqdm

            bar = tqdm(total=total, initial=done, unit=f" {unit}", unit_scale=True, leave=False)

    try:
        yield advance
    finally:
        if bar is not None:
            bar.close()
