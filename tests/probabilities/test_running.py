"""One seed gives one answer wherever the trials run; runs can be stopped; memory is bounded."""

import functools
import signal
import threading
import time
import tracemalloc
from concurrent.futures import Executor, ThreadPoolExecutor

import numpy as np
import pytest

import exponents as ex

STAR = ex.GaussianTree.star([0.3, 0.5, 0.7])
BINARY = ex.DiscreteTree.star([0.1, 0.2, 0.3, 0.3])


def answers(executor=None):
    options = {"rng": 7, "executor": executor}
    annealing = {"method": "annealing", "rtol": 0.3, **options}
    results = [
        ex.simulate(STAR, 100, 100_000, **options),
        ex.error_probability(BINARY, 2000, rtol=0.1, **options),
        ex.error_probability(BINARY, 300, wrong_edges=1, **annealing),
        ex.error_probability(ex.DiscreteTree.chain([0.4, 0.25], 8), 400, **annealing),
    ]
    return [(result.log10, result.low, result.high, result.trials) for result in results]


def test_threads_do_not_change_the_answer():
    expected = answers()
    for threads in (1, 5):
        with ThreadPoolExecutor(threads) as pool:
            assert answers(pool) == expected


def test_seeds_differ():
    assert len({ex.simulate(STAR, 100, 20_000, rng=seed).errors for seed in range(4)}) > 1


class LosesAWorker(Executor):
    """Passes work to a Dask cluster, and kills one of its workers at the eighth task."""

    def __init__(self, client, worker):
        self.inner, self.worker, self.submitted = client.get_executor(), worker, 0

    def submit(self, function, /, *arguments):
        future = self.inner.submit(function, *arguments)
        self.submitted += 1
        if self.submitted == 8:
            self.worker.process.process.kill()
        return future


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore:Port 8787")
def test_a_dask_cluster_gives_the_same_answer_though_a_worker_is_lost():
    distributed = pytest.importorskip("distributed")
    expected = answers()
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        workers = set(client.nthreads())
        executor = LosesAWorker(client, cluster.workers[0])
        assert answers(executor) == expected
        assert executor.submitted > 8
        assert workers - set(client.nthreads())


LONG = ex.DiscreteTree.chain([0.49999] + [0.1] * 60)


@pytest.mark.parametrize(
    ("model", "n", "method"),
    [
        (STAR, 10**4, "simulate"),
        (LONG, 10**10, "simulate"),
        (LONG, 10**10, "importance"),
        (ex.DiscreteTree.chain([0.2, 0.2]), 70, "exact"),
        (ex.DiscreteTree.chain(np.linspace(0.2, 0.4, 11), 20), 2000, "annealing"),
    ],
    ids=["many", "long", "pilot", "exact", "annealing"],
)
def test_ctrl_c_stops_the_run_and_its_threads(model, n, method):
    ex.error_probability(ex.DiscreteTree.chain([0.2, 0.2]), 5, method=method, rtol=0.5)
    ex.simulate(model, 100, 1)
    run = functools.partial(ex.error_probability, method=method)
    if method == "simulate":
        run = functools.partial(ex.simulate, trials=10**12)
    before = set(threading.enumerate())
    arguments = threading.main_thread().ident, signal.SIGINT
    timer = threading.Timer(0.3, signal.pthread_kill, arguments)
    timer.start()
    start = time.process_time()
    try:
        with pytest.raises(KeyboardInterrupt):
            run(model, n)
    finally:
        timer.cancel()
    for thread in set(threading.enumerate()) - before:
        if not thread.daemon:
            thread.join()
    assert time.process_time() - start < 5


def test_no_thread_outlives_a_run_that_stops_early():
    ex.error_probability(STAR, 100, method="simulate", rng=0)
    before = set(threading.enumerate())
    ex.error_probability(STAR, 100, method="simulate", rtol=0.005, rng=0)
    assert set(threading.enumerate()) <= before


def test_memory_does_not_grow_with_the_trials():
    def peak(trials):
        with ThreadPoolExecutor(1) as pool:
            tracemalloc.start()
            ex.simulate(STAR, 100, trials, executor=pool)
            held = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        return held

    ex.simulate(STAR, 100, 1)
    assert peak(2_000_000) < 1.5 * peak(200_000)
