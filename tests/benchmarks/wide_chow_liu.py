"""Time and memory of Chow-Liu on very many columns, using all cores (Linux or macOS).

    python -m tests.benchmarks.wide_chow_liu 100000
    python -m tests.benchmarks.wide_chow_liu 100000 --states 3
    python -m tests.benchmarks.wide_chow_liu 1000000

The data come from a random recursive tree, so the run also counts the true edges that it finds.
"""

import argparse
import resource
import sys
import time

import numpy as np

import exponents as ex
from exponents.runtime.workers import thread_count


def draw(d, n, states, rng):
    """One byte a cell, made column by column so that nothing larger is ever held."""
    parents = (rng.random(d) * np.arange(d)).astype(int)
    rows = np.empty((n, d), np.int8, order="F")
    rows[:, 0] = rng.integers(states, size=n)
    for child in range(1, d):
        steps = (rng.random(n) < rng.uniform(0.1, 0.3)) * rng.integers(1, states, n)
        rows[:, child] = (rows[:, parents[child]] + steps) % states
    return rows, parents


def peak_bytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("d", type=int)
    parser.add_argument("--n", type=int, default=1000)
    parser.add_argument("--states", type=int, default=2)
    options = parser.parse_args()
    rows, parents = draw(options.d, options.n, options.states, np.random.default_rng(0))
    ex.chow_liu(rows[:, :2000])  # Compiles the kernels.
    wall, processor = time.perf_counter(), time.process_time()
    links = ex.chow_liu(rows).links
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    right = np.count_nonzero(parents[links[:, 1]] == links[:, 0])
    print(
        f"d={options.d:,}, n={options.n:,}, {options.states} states, {thread_count()} threads: "
        f"{wall:.1f} s ({processor:.1f} s of processor time); peak memory of the process "
        f"{(peak_bytes() - rows.nbytes) / 1e9:.2f} GB beyond the {rows.nbytes / 1e9:.2f} GB of "
        f"input; {right:,} of {options.d - 1:,} true edges found"
    )


if __name__ == "__main__":
    main()
