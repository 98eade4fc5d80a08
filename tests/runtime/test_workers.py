"""Threads stay within their limit, stopped runs log nothing, and progress shows only to people."""

import io
import sys
from concurrent.futures import Executor, Future

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from exponents.runtime import progress
from exponents.runtime.workers import limits_blas, ordered_map


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_the_thread_limit_covers_blas_and_is_lifted_afterwards(monkeypatch):
    pytest.importorskip("scipy.linalg")
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    with threadpool_limits(2, user_api="blas"):
        assert limits_blas(limits_blas(blas_threads))() == {1}
        assert blas_threads() == {2}


class DeliversLate(Executor):
    """Like Dask's executor, it delivers the outcome of a task that was cancelled meanwhile."""

    def __init__(self):
        self.futures = []

    def submit(self, function, /, task):
        self.futures.append(future := Future())
        if task == 0:
            future.set_result(function(task))
        return future


def test_an_abandoned_task_may_still_deliver():
    executor = DeliversLate()
    outcomes = ordered_map(str, range(100), executor)
    assert next(outcomes) == "0"
    outcomes.close()
    executor.futures[1].set_result("1")
    assert executor.futures[1].cancelled()


@pytest.mark.parametrize(
    ("terminal", "quiet_seconds", "shown"),
    [(True, -1, True), (False, -1, False), (True, 60, False)],
)
def test_progress_shows_only_for_a_long_call_on_a_terminal(
    monkeypatch, terminal, quiet_seconds, shown
):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet_seconds)
    with progress.progress(10, "trials") as advance:
        advance(5)
    assert ("trials" in stream.getvalue()) == shown
