"""Chow-Liu through the public call, reading and fitting included."""

import importlib.util

import numpy as np
import pandas as pd

import exponents as ex
from tests.benchmarks import baselines
from tests.benchmarks.timing import Ratio, best_time


def random_tree(d, states, rng):
    """A random recursive tree; Gaussian where ``states`` is None."""
    edges = [(int(rng.integers(child)), child) for child in range(1, d)]
    if states is None:
        return ex.GaussianTree({edge: rng.uniform(0.3, 0.8) for edge in edges})
    return ex.DiscreteTree.symmetric({edge: rng.uniform(0.1, 0.35) for edge in edges}, states)


def against_numpy(job, rows, target, given=None):
    baseline = baselines.chow_liu_gaussian if rows.dtype == float else baselines.chow_liu_discrete
    ours = best_time(lambda: ex.chow_liu(rows if given is None else given), repeats=5)
    return Ratio(job, baseline.__name__, ours, best_time(lambda: baseline(rows), 2), target)


def against_deeprob(rows):
    from deeprob.spn.structure.cltree import BinaryCLT

    d, floats = rows.shape[1], rows.astype(np.float32)

    def theirs():
        BinaryCLT(list(range(d)), root=0).fit(floats, [[0, 1]] * d, alpha=0.01)

    ours = best_time(lambda: ex.chow_liu(rows), repeats=300)
    return Ratio("Chow-Liu, binary, d=10, n=1000", "deeprob-kit", ours, best_time(theirs, 300), 1)


def ratios():
    rng = np.random.default_rng(0)
    for name, states, d, n, target in [
        ("binary", 2, 1000, 10_000, 4),
        ("binary", 2, 5000, 1000, 20),
        ("4 states", 4, 200, 10_000, 3),
        ("Gaussian", None, 2000, 1000, 3),
        ("30 states", 30, 100, 10_000, 2),
        ("binary", 2, 20, 1_000_000, 2),
    ]:
        rows = np.ascontiguousarray(random_tree(d, states, rng).sample(n, rng=rng))
        yield against_numpy(f"Chow-Liu, {name}, d={d}, n={n:,}", rows, target)
    rows = ex.DiscreteTree.star([0.2] * 1999).sample(1000, rng=rng)
    yield against_numpy("Chow-Liu, equal binary star, d=2000, n=1,000", rows, 2)
    rows = (rng.random((1000, 2000)) < rng.uniform(0.02, 0.1, 2000)).astype(int)
    yield against_numpy(
        "Chow-Liu, rare ones in a frame, d=2000, n=1,000", rows, 2, pd.DataFrame(rows)
    )
    if importlib.util.find_spec("deeprob"):
        yield against_deeprob(random_tree(10, 2, rng).sample(1000, rng=rng))
