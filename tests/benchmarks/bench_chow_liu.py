"""Chow-Liu through the public call, reading and fitting included."""

import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import rankdata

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


def against_normal_scores(job, rows):
    def theirs():
        baselines.chow_liu_gaussian(ndtri(rankdata(rows, axis=0) / (len(rows) + 1)))

    ours = best_time(lambda: ex.chow_liu(rows))
    return Ratio(job, "rankdata and chow_liu_gaussian", ours, best_time(theirs), 2)


def first_call():
    """A whole process with an empty kernel cache, against one that only imports the libraries."""

    def run(code):
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, "-c", code], env=environment, check=True)

    fit = "import exponents as ex, numpy as np; "
    fit += "ex.chow_liu(np.random.default_rng(0).integers(2, size=(1000, 10)))"
    imports = "import sympy, scipy.stats, numba, pandas"
    ours, theirs = (best_time(partial(run, code), 2, time.perf_counter) for code in (fit, imports))
    return Ratio("a first Chow-Liu, binary, d=10, n=1,000", "1.5 x imports", ours, 1.5 * theirs, 1)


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
        ("binary", 2, 1100, 10_000, 4),
        ("binary", 2, 4500, 1000, 20),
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
    rows = rng.integers(rng.integers(2, 5, 1000), size=(1000, 1000))
    yield against_numpy("Chow-Liu, 2 to 4 states, d=1000, n=1,000", rows, 3)
    rows = rng.standard_t(3, size=(1250, 452))
    yield against_normal_scores("Chow-Liu, heavy tails, d=452, n=1,250", rows)
    yield first_call()
    if importlib.util.find_spec("deeprob"):
        yield against_deeprob(random_tree(10, 2, rng).sample(1000, rng=rng))
