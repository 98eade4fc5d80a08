"""The simulator, importance sampling and the sample-size search, against plain NumPy."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import exponents as ex
from tests.benchmarks import baselines
from tests.benchmarks.bench_exact import as_model
from tests.benchmarks.bench_exact import random_tree as random_tables
from tests.benchmarks.timing import Ratio, best_time
from tests.probabilities.agreement import random_discrete_tree

YARDSTICK = "5,000 trials of simulate_gaussian_loop"


def random_tree(family, size):
    """The model, and its parents and parameters as the baselines take them."""
    rng = np.random.default_rng(size)
    parents = [0, *(int(rng.integers(child)) for child in range(1, size))]
    values = rng.uniform(*((0.3, 0.8) if family == "Gaussian" else (0.1, 0.35)), size).round(3)
    edges = {(parents[child], child): values[child] for child in range(1, size)}
    model = ex.GaussianTree(edges) if family == "Gaussian" else ex.DiscreteTree.symmetric(edges)
    return model, parents, values


def against_baseline(family, size, baseline, their_trials, our_trials, target):
    model, parents, values = random_tree(family, size)
    rng = np.random.default_rng(0)
    ours = best_time(lambda: ex.simulate(model, 1000, our_trials, rng=0)) / our_trials
    theirs = best_time(lambda: baseline(parents, values, 1000, their_trials, rng)) / their_trials
    return Ratio(
        f"simulate, {family}, d={size}, per trial", baseline.__name__, ours, theirs, target
    )


def scaling(family, trials):
    model = random_tree(family, 10)[0]

    def seconds(n, threads=None):
        if threads is None:
            return best_time(lambda: ex.simulate(model, n, trials, rng=0))
        with ThreadPoolExecutor(threads) as pool:
            many = 4 * trials if family == "Gaussian" else 100 * trials
            return best_time(lambda: ex.simulate(model, n, many, executor=pool), 3, time.monotonic)

    yield Ratio(f"simulate, {family}, n=10^9", "n=10^5", seconds(10**9), seconds(10**5), 0.5)
    yield Ratio(f"simulate, {family}, two threads", "one", seconds(1000, 2), seconds(1000, 1), 1.7)


def small_probabilities(family, yardstick):
    def fresh():
        return random_tree(family, 10)[0]

    for error in (1e-12, 1e-100):
        n = ex.sample_size(fresh(), error, rng=0).value
        ours = best_time(lambda n=n: ex.error_probability(fresh(), n, rng=0), 1)
        yield Ratio(f"error_probability, {family}, {error:g}", YARDSTICK, ours, yardstick, 1)
    for error in (0.05, 1e-9):
        ours = best_time(lambda error=error: ex.sample_size(fresh(), error, rng=0), 1)
        yield Ratio(f"sample_size, {family}, {error:g}", f"3 x {YARDSTICK}", ours, 3 * yardstick, 1)
    ours = best_time(lambda: ex.sample_size(fresh(), 1e-6, wrong_edges=1, rng=0), 1)
    job = f"sample_size, {family}, 1e-06, wrong_edges=1"
    yield Ratio(job, f"3 x {YARDSTICK}", ours, 3 * yardstick, 1)


def penalised_trials():
    """`chow_liu` on unequal alphabets, from counts, against calling it on rows."""
    model = random_discrete_tree(np.random.default_rng(0), [2, 3, 4, 2, 3, 5, 2, 2, 3, 4])

    def seconds(learner, trials):
        return best_time(lambda: ex.simulate(model, 1000, trials, learner=learner, rng=0)) / trials

    ours, theirs = seconds(ex.chow_liu, 20_000), seconds(lambda rows: ex.chow_liu(rows), 300)
    return Ratio("simulate, chow_liu, 2 to 5 states, per trial", "on rows", ours, theirs, 20)


def many_states(states, n):
    tables, rng = random_tables(np.random.default_rng(0), 10, states), np.random.default_rng(0)
    model, trials = as_model(*tables), 10**7 // n
    ours = best_time(lambda: ex.simulate(model, n, trials, rng=0))
    theirs = best_time(lambda: baselines.simulate_discrete_compiled(*tables, n, trials, rng))
    return Ratio(f"simulate, {states} states, n={n}", "simulate_discrete_compiled", ours, theirs, 1)


def coarse_and_missing():
    """Trials from statistics, against calling `chow_liu` on rows."""
    normal, binary = random_tree("Gaussian", 10)[0], random_tree("binary", 10)[0]
    jobs = {
        "Gaussian with gaps, n=40,000": (normal.with_missing(0.2), 40_000, 20),
        "binary with gaps, n=1000": (binary.with_missing(0.2), 1000, 20),
        "30 nodes in 5 bins, n=2000": (random_tree("Gaussian", 30)[0].quantised(5), 2000, 10),
    }

    def seconds(model, n, learner, trials):
        return best_time(lambda: ex.simulate(model, n, trials, learner=learner, rng=0), 1) / trials

    for job, (model, n, target) in jobs.items():
        ours = seconds(model, n, ex.chow_liu, 4000)
        theirs = seconds(model, n, lambda rows, of=model: ex.chow_liu(rows, family=of.family), 30)
        yield Ratio(f"simulate, {job}, per trial", "on rows", ours, theirs, target)


def first_calls():
    """A fresh process with an empty kernel cache, on each route that a small model can take."""

    def seconds(code):
        def run():
            with tempfile.TemporaryDirectory() as empty:
                environment = os.environ | {"NUMBA_CACHE_DIR": empty}
                subprocess.run([sys.executable, "-c", code], env=environment, check=True)

        return best_time(run, 1, time.perf_counter)

    imports = seconds("import sympy, scipy.stats, numba, pandas")
    for route, n in (("exact", 10), ("simulate", 200), ("importance", 3000)):
        call = f"ex.error_probability(ex.DiscreteTree.chain([0.2, 0.2, 0.3]), {n}, rng=0)"
        ours = seconds(f"import exponents as ex; assert {call}.method == {route!r}")
        yield Ratio(f"first error_probability, {route}", "4 x the imports", ours, 4 * imports, 1)


def ratios():
    yield against_baseline("Gaussian", 10, baselines.simulate_gaussian_batched, 40_000, 10**6, 14)
    yield against_baseline("binary", 10, baselines.simulate_binary_batched, 4000, 100_000, 16)
    yield against_baseline("binary", 100, baselines.simulate_binary_loop, 100, 3000, 10)
    for states, n in ((5, 200), (5, 1000), (8, 500), (12, 1000), (20, 200), (20, 1000)):
        yield many_states(states, n)
    yield penalised_trials()
    yield from coarse_and_missing()
    yield from first_calls()
    yield from scaling("Gaussian", 200_000)
    yield from scaling("binary", 2000)
    _, parents, rho = random_tree("Gaussian", 10)
    rng = np.random.default_rng(0)
    yardstick = 5 * best_time(
        lambda: baselines.simulate_gaussian_loop(parents, rho, 1000, 1000, rng)
    )
    yield from small_probabilities("Gaussian", yardstick)
    yield from small_probabilities("binary", yardstick)
    # The same target on random tables, whose weights vary far more.
    model = as_model(*random_tables(np.random.default_rng(0), 10, 3))
    n = ex.sample_size(model, 1e-12, rng=0).value
    ours = best_time(lambda: ex.error_probability(model, n, rng=0), 1)
    yield Ratio("error_probability, three states, 1e-12", YARDSTICK, ours, yardstick, 1)
