"""The kernels, against direct computations."""

import itertools
from types import SimpleNamespace

import mpmath
import numpy as np
import pytest

import exponents as ex
from exponents.learning.count_entropy import entropy_table
from exponents.probabilities.trials.count_keys import InformationKeys
from exponents.probabilities.trials.discrete_statistics import DiscreteStatistics
from exponents.probabilities.trials.from_statistics import statistics_of
from exponents.probabilities.trials.gaussian_statistics import white_roots
from exponents.probabilities.trials.row_sources import row_source
from exponents.probabilities.trials.row_statistics import RowStatistics
from exponents.probabilities.trials.scatter import scatter_of
from exponents.probabilities.trials.verdicts import spanning_trees
from exponents.runtime.kernels import Kernel
from tests.probabilities.agreement import assert_agree, random_discrete_tree

RUNNING = np.zeros(1, dtype=bool)
TREE = random_discrete_tree(np.random.default_rng(1), [2, 3, 2, 3, 2], 0.5)


def assert_same_means(first, second):
    first, second = first.astype(float), second.astype(float)
    errors = np.sqrt(first.var(axis=0) / len(first) + second.var(axis=0) / len(second))
    assert (np.abs(first.mean(axis=0) - second.mean(axis=0)) < 4.5 * errors).all()


def test_the_entropy_table_is_k_log_k():
    table, scale = entropy_table(5000)
    counts = np.arange(1, 5001)
    assert table[1:] / scale == pytest.approx(counts * np.log(counts), rel=1e-12)


@pytest.mark.parametrize("scale", [1, 10**8])
def test_keys_order_and_tie_as_the_true_informations(scale):
    # Every 2 x 2 table of total 8, scaled up; in the large case also moved by a single count.
    small = [cells for cells in itertools.product(range(9), repeat=4) if sum(cells) == 8]
    tables = [[scale * cell for cell in cells] for cells in small]
    if scale > 1:
        tables += [[a + 1, b - 1, c, d] for a, b, c, d in tables[::5] if b and a * d != b * c]
    counts = np.zeros((1, 2 * len(tables), 2 * len(tables)), dtype=np.int64)
    context, truths = mpmath.MPContext(), []
    context.dps = 60
    for index, (a, b, c, d) in enumerate(tables):
        counts[0, 2 * index : 2 * index + 2, 2 * index : 2 * index + 2] = [[a + b, 0], [a, a + c]]
        signed = zip([a, b, c, d, a + b, c + d, a + c, b + d], [1] * 4 + [-1] * 4, strict=True)
        truths.append(int(10**30 * sum(sign * k * context.log(k or 1) for k, sign in signed)))
    nodes = np.arange(2 * len(tables) + 1)
    keys = InformationKeys(8 * scale).keys(counts, nodes, nodes[:-1].reshape(-1, 2)[:, ::-1].copy())
    ranks = np.unique(np.array(truths, dtype=object), return_inverse=True)[1]
    assert np.array_equal(np.unique(keys[0], return_inverse=True)[1], ranks)


@pytest.mark.parametrize("n", [1, 70, 9000])
def test_packed_and_split_counts_have_one_law(n):
    rng, draws = np.random.default_rng(0), []
    statistics = statistics_of(TREE, TREE.forest.order, n, ex.ChowLiuRule())
    for statistics.packed in (True, False):
        draws.append(statistics.ranked(rng, 3000, RUNNING).keys)
    if n == 1:
        assert not np.any(draws)
    else:
        assert_same_means(*draws)


@pytest.mark.parametrize("model", [TREE, TREE.with_noise(0.1), ex.JointTable(TREE.joint())])
@pytest.mark.parametrize("n", [30, 3000])
def test_completing_a_few_discrete_nodes_restores_the_model(model, n):
    rng, order, places = np.random.default_rng(0), model.forest.order, [4, 0, 3]
    statistics, local = (
        statistics_of(model, order, n, ex.ChowLiuRule()),
        model.joint_at(order[places].tolist()),
    )
    tables = rng.multinomial(n, local.ravel(), 1500).reshape(-1, *local.shape)
    completed = statistics.ranked_given(rng, np.tile(places, (1500, 1)), tables, RUNNING).keys
    assert_same_means(completed, statistics.ranked(rng, 5000, RUNNING).keys)


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize("n", [5, 40])
def test_completing_a_few_gaussian_nodes_restores_the_model(noise, n):
    model = ex.GaussianTree.chain([0.5, -0.8, 0.7, 0.9, 0.3]).with_noise(noise)
    rng, order, places = np.random.default_rng(0), model.forest.order, [4, 0, 2]
    statistics = statistics_of(model, order, n, ex.ChowLiuRule())
    roots = np.linalg.cholesky(model.joint_at(places)) @ white_roots(rng, 10_000, 3, n - 1)
    completed = statistics.ranked_given(rng, np.tile(places, (10_000, 1)), roots, RUNNING).keys
    assert_same_means(
        completed.view(float), statistics.ranked(rng, 10_000, RUNNING).keys.view(float)
    )


@pytest.mark.parametrize(("n", "trials"), [(40, 2000), (50_000, 30)])
def test_counting_rows_gives_the_same_law(n, trials):
    rng, order = np.random.default_rng(0), TREE.forest.order
    split = statistics_of(TREE, order, n, ex.ChowLiuRule())
    counted = RowStatistics(TREE, order, n, split.ranking)
    assert_same_means(*(each.ranked(rng, trials, RUNNING).keys for each in (split, counted)))


def test_a_model_with_no_tree_and_no_table_is_simulated_from_its_rows():
    signs = ex.GaussianTree.chain([0.8] * 29).quantised(2)
    fast = ex.simulate(signs, 220, 1000, rng=0)
    assert 0.05 < fast.value < 0.8
    assert_agree(fast, ex.simulate(signs, 220, 150, learner=lambda x: ex.chow_liu(x), rng=0))


@pytest.mark.parametrize("sizes", [[5] * 4, [20, 3, 1, 12], [300, 280, 2]])
@pytest.mark.parametrize("rule", [ex.ChowLiuRule(), ex.ChowLiuRule.clthres()])
def test_rows_and_their_counts_give_the_same_keys(sizes, rule):
    rng = np.random.default_rng(0)
    tables = {(0, v): rng.dirichlet([0.5] * sizes[v], sizes[0]) for v in range(1, len(sizes))}
    tree = ex.DiscreteTree({0: rng.dirichlet([1] * sizes[0])}, tables)
    ranking = statistics_of(tree, tree.forest.order, 203, rule).ranking
    statistics, ranked = RowStatistics(tree, tree.forest.order, 203, ranking), []
    for statistics.by_rows in (True, False):
        ranked.append(statistics.ranked(np.random.default_rng(0), 5, RUNNING))
    assert np.array_equal(ranked[0].keys, ranked[1].keys)
    assert np.array_equal(ranked[0].kept, ranked[1].kept)


RARE = ex.DiscreteTree(
    {0: [1e-5, 0.3 - 1e-5, 0, 0.7]}, {(0, 1): [[0.9999, 1e-4, 0]] * 3 + [[0, 0, 1]]}
)


@pytest.mark.parametrize(
    "model", [RARE, ex.GaussianTree.chain([-0.7]).quantised({0: 3, 1: [-2, 1]})]
)
def test_rows_follow_probabilities_finer_than_a_slot(model):
    first, second = row_source(model, np.arange(2)).draw(np.random.default_rng(0), 4_000_003)
    counts, means = np.bincount(3 * first + second), 4_000_003 * model.joint().astype(float).ravel()
    assert (np.abs(counts - means) <= 4.5 * np.sqrt(means)).all()


def test_planes_follow_probabilities_finer_than_their_first_digits():
    statistics = DiscreteStatistics(RARE, np.arange(2), 10_001, SimpleNamespace(rank=lambda *x: x))
    statistics.packed = True
    counts = statistics.ranked(np.random.default_rng(0), 3000, RUNNING)[0].sum(axis=0)
    means = 3000 * 10_001 * RARE.joint().astype(float)[:3, :2].T
    assert (np.abs(counts[3:, :3] - means) <= 4.5 * np.sqrt(means)).all()


@pytest.mark.parametrize(("size", "trials"), [(5, 1), (5, 200), (150, 2)])
@pytest.mark.parametrize("width", [3, 200])
def test_a_scatter_is_the_product_of_its_roots(size, trials, width):
    roots = np.tril(np.random.default_rng(0).normal(size=(trials, size, min(size, width))))
    whole, scatter = roots @ roots.mT, scatter_of(roots.transpose(1, 2, 0), triangular=True)
    assert np.allclose(scatter.products.T, whole[:, *np.tril_indices(size, -1)])
    assert np.allclose(scatter.squares.T, np.einsum("tii->ti", whole))


@pytest.mark.parametrize("priorities", [np.zeros((1, 15), int), np.arange(15)[None]])
def test_a_few_tied_trees_are_the_same_uncompiled(priorities, monkeypatch):
    keys = np.random.default_rng(0).integers(3, size=(2000, 15))
    compiled = spanning_trees(keys, priorities, np.uint64(7), 6)
    monkeypatch.setattr(Kernel, "_is_compiled", lambda kernel: False)
    monkeypatch.setattr(Kernel, "seconds_uncompiled", -100.0)
    assert (spanning_trees(keys[:50], priorities, np.uint64(7), 6) == compiled[:50]).all()
    assert Kernel.seconds_uncompiled > -100
