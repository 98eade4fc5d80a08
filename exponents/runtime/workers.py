"""Run independent pieces of work on threads or an executor, in order and within a limit."""

import collections
import functools
import importlib
import itertools
import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from threadpoolctl import LibController, ThreadpoolController

Arguments = ParamSpec("Arguments")
Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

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
            _abandon(future)


def _abandon(future: Future[Outcome]) -> None:
    """Cancel a task. Dask may still deliver its outcome, and would log that it cannot."""
    vars(future).update(set_result=_discard, set_exception=_discard)
    future.cancel()


def _discard(outcome: object) -> None:
    """Nobody waits for an abandoned task."""


def limits_blas(function: Callable[Arguments, Outcome]) -> Callable[Arguments, Outcome]:
    """While ``function`` runs, let ``NUMBA_NUM_THREADS`` limit the threads of BLAS too."""

    @functools.wraps(function)
    def limited(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Outcome:
        if "NUMBA_NUM_THREADS" not in os.environ:
            return function(*arguments, **keywords)
        with _BLAS_LIMIT:
            return function(*arguments, **keywords)

    return limited


class _BlasLimit:
    """BLAS has one setting a process, so the first call in sets it and the last out restores it."""

    def __init__(self) -> None:
        self._lock, self._calls = threading.Lock(), 0
        self._lowered: list[tuple[LibController, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            if self._calls == 0:
                limit = thread_count()
                settings = ((each, each.get_num_threads()) for each in _blas_libraries())
                self._lowered = [(each, threads) for each, threads in settings if threads > limit]
                for library, _ in self._lowered:
                    library.set_num_threads(limit)
            self._calls += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._calls -= 1
            if self._calls == 0:
                for library, threads in self._lowered:
                    library.set_num_threads(threads)


_BLAS_LIMIT = _BlasLimit()


@functools.cache
def _blas_libraries() -> list[LibController]:
    importlib.import_module("scipy.linalg")  # It brings a BLAS of its own, which kernels call too.
    return ThreadpoolController().select(user_api="blas").lib_controllers
