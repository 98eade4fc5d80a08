"""The classifier against NumPy, and against scikit-learn's calibrated naive Bayes."""

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.naive_bayes import CategoricalNB

import exponents as ex
from tests.benchmarks.timing import Ratio, best_time
from tests.topics.divergences.examples import random_discrete, two_classes


def trees_with_numpy(X, y, states):
    """Both classes' edges, from one matrix product a class."""
    d, marks = X.shape[1], (X[:, :, None] == np.arange(states)).reshape(len(X), -1)
    pooled, tables = (marks.sum(0) + 1) / (len(X) + states), []
    for side in 0, 1:
        rows = marks[y == side].astype(np.float32)
        table = (rows.T @ rows + np.outer(pooled, pooled)).reshape(d, states, d, states)
        tables.append(table / table[0, :, 1].sum())
    trees = []
    for p, q in tables, tables[::-1]:
        margins = np.where(np.arange(d)[:, None] == 0, p[:, :, 1].sum(2), p[:, :, 0].sum(2))
        densities = np.log(p / np.outer(margins, margins).reshape(p.shape))
        gains = np.einsum("uavb,uavb->uv", p - q, densities)
        tree = minimum_spanning_tree(np.triu(gains.max() + 1 - gains, 1))
        trees.append(set(zip(*tree.nonzero(), strict=True)))
    return trees


def classifier_ratios(d, states, n, rng):
    X, y = two_classes(*(random_discrete([states] * d, rng) for _ in range(2)), (n // 2, n // 2))

    def thesis():
        return ex.DiscriminativeTrees(calibrate=False).fit(X, y).rounds_[0, 1][0]

    assert [set(thesis().first.edges), set(thesis().second.edges)] == trees_with_numpy(X, y, states)
    table = f"{states} states, d = {d}, n = {n:,}"
    theirs = best_time(lambda: trees_with_numpy(X, y, states))
    yield Ratio(
        f"discriminative trees, uncalibrated, {table}", "NumPy", best_time(thesis), theirs, 2
    )
    ours = best_time(lambda: ex.DiscriminativeTrees().fit(X, y))
    # Five folds and the last fit take six pairs of trees, even with one candidate.
    yield Ratio(f"discriminative trees, default, {table}", "6 x NumPy", ours, 6 * theirs, 2)
    theirs = best_time(
        lambda: CalibratedClassifierCV(CategoricalNB(min_categories=states)).fit(X, y)
    )
    yield Ratio(
        f"discriminative trees, default, {table}", "calibrated CategoricalNB", ours, theirs, 2
    )


def ratios():
    rng = np.random.default_rng(0)
    for d, states, n in (100, 2, 10_000), (600, 2, 5000), (100, 5, 10_000):
        yield from classifier_ratios(d, states, n, rng)
