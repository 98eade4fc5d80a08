"""Gaussian pairs against a search from many starts, and the slow corners against time limits."""

import numpy as np

import exponents as ex
from tests.benchmarks.bench_chow_liu import random_tree
from tests.benchmarks.timing import Ratio, best_time
from tests.rates.test_gaussian_pairs import random_model, searched_rate
from tests.rates.test_tied_trees import circulant

LIMIT = "the time allowed"


def ratios():
    cases, rng = [random_model(seed) for seed in range(20)], np.random.default_rng(0)
    ours = best_time(lambda: [ex.crossover_rate(m, (0, 1), pair) for m, pair in cases], 1)
    theirs = best_time(lambda: [searched_rate(m.covariance, pair, 4, rng) for m, pair in cases], 1)
    yield Ratio("`crossover_rate`, 20 disjoint Gaussian pairs", "SLSQP, 4 starts", ours, theirs, 2)

    spins = ex.IsingModel({(i, (i + 1) % 5): 0.2 for i in range(5)}).joint()
    leaves = np.linspace(0.2, 0.8, 300)
    exponents = {
        "noisy Gaussian star of 300 leaves": (
            lambda: ex.GaussianTree.star(leaves).with_noise(0.1),
            3,
        ),
        "noisy chain of 99 weak edges": (
            lambda: ex.DiscreteTree.chain([0.42] * 99).with_noise(0.05),
            1.7,
        ),
        "300 independent Gaussians": (lambda: ex.Gaussian(np.eye(300)), 2.4),
        "ring of five spins": (lambda: ex.JointTable(spins), 1),
        "Gaussian ring of 16": (lambda: ex.Gaussian(circulant(16, 1, 0.4)), 1),
    }
    for name, (build, limit) in exponents.items():
        ours = best_time(lambda build=build: ex.error_exponent(build()), 1)
        yield Ratio(f"`error_exponent`, {name}", LIMIT, ours, limit, 1)

    tree = random_tree(10_000, 3, rng)
    skewed = ex.DiscreteTree(
        tree.roots, {edge: rng.dirichlet([1] * 3, 3) for edge in tree.transitions}
    )
    ours = best_time(lambda: ex.underestimation_exponent(skewed), 1)
    yield Ratio("`underestimation_exponent`, 10,000 nodes of three states", LIMIT, ours, 1.3, 1)

    chain = ex.GaussianTree.chain([0.5, 0.6, 0.7])
    for name, model, pair in (
        ("touching", chain.with_noise(0.1), (1, 3)),
        ("disjoint", chain, (0, 3)),
    ):
        ours = best_time(lambda m=model, f=pair: ex.crossover_rate(m, (1, 2), f, digits=5000), 1)
        yield Ratio(f"`digits=5000`, {name} Gaussian pairs", LIMIT, ours, 4, 1)
