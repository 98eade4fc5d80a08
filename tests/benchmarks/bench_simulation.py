"""The simulator, importance sampling and the sample-size search, against plain NumPy."""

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
    return Ratio(f"simulate, {family}, d={size}, a trial", baseline.__name__, ours, theirs, target)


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
    return Ratio("simulate, chow_liu, 2 to 5 states, a trial", "on rows", ours, theirs, 20)


def ratios():
    yield against_baseline("Gaussian", 10, baselines.simulate_gaussian_batched, 40_000, 200_000, 3)
    yield against_baseline("binary", 10, baselines.simulate_binary_batched, 4000, 100_000, 8)
    yield against_baseline("binary", 100, baselines.simulate_binary_loop, 100, 3000, 10)
    yield penalised_trials()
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
