"""Rare errors and slow sample sizes, each against the seconds that it may take."""

import functools
import time

import numpy as np

import exponents as ex
from tests.benchmarks.timing import Ratio
from tests.probabilities.agreement import binary_ring, random_discrete_tree

CHAINS = ex.GaussianTree.chain([0.6] * 9), ex.DiscreteTree.chain([0.2] * 9)
FOREST = ex.GaussianTree({(0, 1): 0.5, (1, 2): 0.4}, nodes=range(5))
COMMON, RARE = [0.4 * 0.49, 0.6 * 0.49], [(1 / 3 + 0.1) / 100, (2 / 3 - 0.1) / 100]


def tail(model, n, rtol, **options):
    return lambda easy: ex.error_probability(
        model, n // 4 if easy else n, rtol=0.5 if easy else rtol, rng=0, **options
    )


def size(model, error, **options):
    return lambda easy: ex.sample_size(model, error, rtol=0.3 if easy else 0.01, rng=0, **options)


def curves(model):
    return lambda easy: ex.error_curves(model, [1000] if easy else None, rng=0)


def jobs():
    """Each job with its budget in seconds."""
    for states, n in (8, 400), (20, 300):
        model = ex.DiscreteTree.chain([0.4, 0.25, 0.3, 0.35], states)
        yield f"1e-12 to 5%, 5 nodes of {states} states", tail(model, n, 0.05), 10
    weak = ex.DiscreteTree.chain([0.7, 0.1, 0.2], 20)
    yield "1e-12 to 5%, 20 states, a weak edge, n = 3,000", tail(weak, 3000, 0.05), 10
    close = ex.DiscreteTree.chain([0.7, 0.003], 20)
    yield "1e-12 to 5%, 20 states, a near copy, n = 75,000", tail(close, 75_000, 0.05), 10
    for model, sizes in zip(CHAINS, ((400, 275), (580, 345)), strict=True):
        for wrong, n in enumerate(sizes, 1):
            name = f"1e-20 to 10%, {model.family}, d = 10, wrong_edges = {wrong}"
            yield name, tail(model, n, 0.1, wrong_edges=wrong), 20
    skewed = random_discrete_tree(np.random.default_rng(2), [2] * 10, 0.7)
    for name, model, n in (
        ("an equal Gaussian star", ex.GaussianTree.star([0.6] * 9), 320),
        ("a weak binary chain", ex.DiscreteTree.chain([0.4] * 9), 1850),
        ("a skewed binary tree", skewed, 7300),
    ):
        yield f"1e-20 to 10%, {name}, wrong_edges = 2", tail(model, n, 0.1, wrong_edges=2), 20
    yield "a ring of five spins at 1e-42, to 2%", tail(binary_ring(), 10_000, 0.02), 20
    table = ex.JointTable([[COMMON, RARE], [RARE[::-1], COMMON]])
    yield "Table 3.1 at n = 200, to 10%", tail(table, 200, 0.1), 20
    learner = functools.partial(ex.clthres, beta=0.55)
    yield "clthres on a forest, 1e-12 to 10%", tail(FOREST, 2000, 0.1, learner=learner), 20
    sparse = ex.DiscreteTree.symmetric({(0, 1): 0.2, (1, 2): 0.25}, 8, nodes=range(5))
    learner = functools.partial(ex.clthres, threshold=0.1)
    yield "the same with 8 states", tail(sparse, 800, 0.1, learner=learner), 20
    triangle = ex.IsingModel({(0, 1): 0.4, (1, 2): 0.4, (0, 2): 0.4})
    yield "sample_size, Ising triangle", size(triangle, 0.05), 8
    yield "sample_size, clthres at 1e-3", size(FOREST, 1e-3, learner=ex.clthres), 3.4
    quantised = ex.GaussianTree.chain(np.linspace(0.5, 0.8, 7)).quantised(5)
    yield "sample_size, 8 nodes in 5 bins", size(quantised, 0.05), 2.6
    rhos = np.random.default_rng(0).uniform(0.3, 0.8, 49)
    yield "error_curves, d = 50", curves(ex.GaussianTree.chain(rhos)), 2


def ratios():
    for name, job, budget in jobs():
        job(easy=True)
        start = time.process_time()
        job(easy=False)
        yield Ratio(name, "its budget", time.process_time() - start, budget, 1)
