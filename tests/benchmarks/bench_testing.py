"""The salient-subset decoders and the divergences against NumPy and SciPy."""

import itertools
import math

import numpy as np
from scipy.special import rel_entr

import exponents as ex
from tests.benchmarks.timing import Ratio, best_time
from tests.topics.divergences.examples import (
    random_discrete,
    random_gaussian,
    random_links,
    searched_rate,
)


def subset_with_numpy(first, second, k):
    """The best subset of binary columns, with 1/2 added to each cell."""
    subsets = list(itertools.combinations(range(first.shape[1]), k))
    tables = np.empty((2, len(subsets), 2**k))
    for table, rows in zip(tables, (first, second), strict=True):
        shifted = [np.ascontiguousarray(rows.T << place, np.uint8) for place in range(k)]
        for i, subset in enumerate(subsets):
            cells = sum(shifted[place][node] for place, node in enumerate(subset))
            table[i] = (np.bincount(cells, minlength=2**k) + 0.5) / (len(rows) + 2 ** (k - 1))
    return subsets[rel_entr(*tables).sum(1).argmax()]


def divergence_with_numpy(first, second):
    ratio = np.linalg.solve(second, first)
    return (np.trace(ratio) - len(ratio) - np.linalg.slogdet(ratio)[1]) / 2


def decoder_ratio(d, k, n, rng):
    links = random_links(d, rng)
    first, second = (random_discrete([2] * d, rng, links).sample(n, rng=rng) for _ in range(2))

    def ours():
        return ex.salient_subset(first, second, k, pseudocount=0.5).nodes

    assert ours() == subset_with_numpy(first, second, k)
    theirs = best_time(lambda: subset_with_numpy(first, second, k), 1)
    return Ratio(
        f"salient subset, d = {d}, k = {k}, n = {n:,}", "NumPy", best_time(ours), theirs, 2
    )


def permutation_ratio(d, k, n, permutations, rng):
    rows = rng.integers(0, 2, (2 * n, d))

    def ours():
        return ex.salient_subset(rows[:n], rows[n:], k, permutations=permutations, rng=0).p_value

    def one_permutation():
        return subset_with_numpy(*np.split(rng.permutation(rows), 2), k)

    assert ours() > 0.001
    job = f"salient subset, {permutations} permutations, d = {d}, k = {k}, n = {n:,}"
    return Ratio(job, "NumPy", best_time(ours), permutations * best_time(one_permutation), 2)


def exponent_ratio(rng):
    p, q = ex.DiscreteTree.chain([0.2, 0.25, 0.3]), ex.DiscreteTree.chain([0.35, 0.25, 0.3])
    rivals = list(itertools.combinations(range(4), 2))[1:]

    def theirs():
        return min(searched_rate(p.joint(), q.joint(), (0, 1), each, rng, 1) for each in rivals)

    def ours():
        return ex.salient_exponent(p, q, 2).value

    assert math.isclose(ours(), theirs(), rel_tol=1e-4)
    job = "salient exponent, d = 4, k = 2"
    return Ratio(job, "SciPy SLSQP", best_time(ours), best_time(theirs, 1), 2)


def divergence_ratio(d, rng):
    p, q = (ex.GaussianTree(random_gaussian(d, rng).correlations, nodes=range(d)) for _ in range(2))
    first, second = p.covariance, q.covariance
    assert math.isclose(ex.divergence(p, q).value, divergence_with_numpy(first, second))
    ours, theirs = (
        best_time(lambda: ex.divergence(p, q)),
        best_time(lambda: divergence_with_numpy(first, second)),
    )
    return Ratio(f"divergence of Gaussian trees, d = {d:,}", "NumPy", ours, theirs, 2)


def ratios():
    rng = np.random.default_rng(0)
    for d, k, n in (20, 3, 1000), (30, 4, 10_000):
        yield decoder_ratio(d, k, n, rng)
    yield permutation_ratio(20, 3, 1000, 999, rng)
    yield exponent_ratio(rng)
    yield divergence_ratio(1000, rng)
