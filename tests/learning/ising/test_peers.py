"""CMIT's defaults against PC and l1 logistic regression, on the published grid."""

import math

import numpy as np
import pytest

import exponents as ex


def l1_edges(spins):
    """Regress each spin on the others, and keep a pair if each end selects the other."""
    linear = pytest.importorskip("sklearn.linear_model")
    n, d = spins.shape
    lasso = linear.LogisticRegression(l1_ratio=1, solver="liblinear", C=(n * math.log(d)) ** -0.5)
    chosen = np.zeros((d, d), dtype=bool)
    for node in range(d):
        others = np.arange(d) != node
        chosen[node, others] = lasso.fit(spins[:, others], spins[:, node]).coef_[0] != 0
    return set(map(tuple, np.argwhere(np.triu(chosen & chosen.T)).tolist()))


def pc_edges(spins):
    pytest.importorskip("pyagrum")
    from tests.benchmarks import bench_ising

    return bench_ising.pc_edges(bench_ising.as_frame(spins))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("n", [500, 1000, 5000, 10_000])
def test_cmit_makes_no_more_errors_than_either(n):
    rng, edges = np.random.default_rng(n), 0
    wrong = {"CMIT": 0, "CorrThres": 0, "PC": 0, "l1": 0}
    for _ in range(20):
        model = ex.IsingModel.erdos_renyi(80, 1, (0.1, 0.2), rng=rng)
        spins, edges = model.sample(n, rng=rng), edges + len(model.edges)
        found = ex.cmit(spins).edges, ex.corr_thres(spins).edges, pc_edges(spins), l1_edges(spins)
        for name, learnt in zip(wrong, found, strict=True):
            wrong[name] += len(set(learnt) ^ set(model.edges))
    print(n, {name: round(count / edges, 4) for name, count in wrong.items()})
    assert wrong["CMIT"] <= min(wrong["PC"], wrong["l1"])
