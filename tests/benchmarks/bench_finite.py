"""Exact enumeration against the same sum written with NumPy arrays."""

import itertools
import math

import numpy as np
from scipy.special import gammaln, xlogy

import exponents as ex
from tests.benchmarks.timing import Ratio, best_time


def enumerate_with_numpy(model, n):
    """The probability that three binary nodes err or tie."""
    places = itertools.chain.from_iterable(itertools.combinations(range(n + 7), 7))
    bars = np.fromiter(places, dtype=np.int64).reshape(-1, 7)
    counts = np.diff(bars, prepend=-1, append=n + 7) - 1
    factorials, terms = gammaln(np.arange(n + 1) + 1), xlogy(np.arange(n + 1), np.arange(n + 1))
    logs = factorials[n] + counts @ np.log(model.joint().ravel()) - factorials[counts].sum(axis=1)

    def weight(dropped):
        pair = counts.reshape(-1, 2, 2, 2).sum(axis=dropped + 1)
        return terms[pair].sum((1, 2)) - terms[pair.sum(1)].sum(1) - terms[pair.sum(2)].sum(1)

    return np.exp(logs[weight(1) > np.minimum(weight(0), weight(2)) - 1e-9]).sum()


def ratios():
    model, n = ex.DiscreteTree.chain([0.2, 0.2]), 20

    def ours():
        return ex.error_probability(model, n, method="exact", ties="fail").value

    assert math.isclose(ours(), enumerate_with_numpy(model, n), rel_tol=1e-9)
    theirs = best_time(lambda: enumerate_with_numpy(model, n))
    yield Ratio("exact error, 3 binary nodes, n = 20", "NumPy", best_time(ours), theirs, 2)
