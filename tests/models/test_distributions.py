"""Marginals, information, noise and samples, against direct computation."""

import itertools
import math
import tracemalloc

import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose
from scipy import stats

import exponents as ex
from tests.models.examples import DISCRETE, GAUSSIAN, TABLE, discrete_tree, for_each, gaussian_tree


def every_selection(size):
    return (p for count in range(1, size + 1) for p in itertools.permutations(range(size), count))


def test_a_discrete_tree_is_the_product_of_its_tables():
    assert_allclose(discrete_tree().joint(), TABLE, rtol=1e-14)
    assert_allclose(discrete_tree(nodes="dcba").joint(), TABLE.T, rtol=1e-14)


@for_each(DISCRETE)
def test_discrete_marginals_in_any_order(build):
    model = build()
    whole, axes = model.joint(), list(range(len(model.nodes)))
    selections = list(every_selection(len(axes)))
    assert len(selections) >= len(axes) > 1
    for kept in selections:
        expected = np.einsum(whole, axes, list(kept))
        assert_allclose(model.joint([model.nodes[i] for i in kept]), expected, rtol=1e-13)


def test_marginals_deep_in_a_long_chain():
    step = np.array([[0.99, 0.01], [0.03, 0.97]])
    chain = ex.DiscreteTree({0: [1, 0]}, {(i, i + 1): step for i in range(2000)})
    margin = np.linalg.matrix_power(step, 40)[0]
    assert_allclose(chain.joint([40, 45]), margin[:, None] * np.linalg.matrix_power(step, 5))
    assert_allclose(chain.joint([2000, 0]), [[0.75, 0], [0.25, 0]])


def test_correlations_multiply_along_paths():
    tree = gaussian_tree()
    assert_allclose(tree.joint(["d", "b"]), [[9, -0.24 * 6], [-0.24 * 6, 4]])
    assert tree.precision[1, 3] == 0


@for_each(GAUSSIAN)
def test_gaussian_marginals_and_precision(build):
    model = build()
    assert_allclose(model.precision @ model.covariance, np.eye(len(model.nodes)), atol=1e-13)
    for kept in every_selection(len(model.nodes)):
        expected = model.covariance[np.ix_(kept, kept)]
        assert_allclose(model.joint([model.nodes[i] for i in kept]), expected, rtol=1e-13)


@for_each(DISCRETE | GAUSSIAN)
def test_conditional_information_is_a_sum_of_entropies(build):
    model = build()

    def entropy(*nodes):
        if not nodes:
            return 0
        joint = model.joint(nodes)
        if model.family == "gaussian":
            return np.linalg.slogdet(joint)[1] / 2
        return stats.entropy(joint.ravel())

    assert len(model.nodes) > 2
    for u, v, *rest in itertools.permutations(model.nodes):
        for given in rest[:0], rest[:1], rest:
            expected = entropy(u, *given) + entropy(v, *given) - entropy(u, v, *given)
            found = model.mutual_information(u, v, given)
            assert found == pytest.approx(expected - entropy(*given), abs=1e-13)


def test_separated_nodes_have_no_information_at_all():
    for tree in discrete_tree(), gaussian_tree():
        assert tree.mutual_information("b", "d", given="c") == 0


@pytest.mark.parametrize(
    ("model", "information"),
    [
        (ex.JointTable(np.array([[1 + 1e-9, 1 - 1e-9], [1 - 1e-9, 1 + 1e-9]]) / 4), 5e-19),
        (ex.DiscreteTree.chain(["0.49999999999999999999"]), 2e-40),
        (ex.GaussianTree.chain([1e-100]), 5e-201),
        (ex.GaussianTree.chain([1 - 1e-12]), -math.log(2e-12) / 2),
    ],
)
def test_extreme_informations_keep_their_digits(model, information):
    assert model.mutual_information(0, 1) == pytest.approx(information, rel=1e-9, abs=0)


def test_the_information_density():
    table = discrete_tree().joint(["b", "a"])
    density = ex.information_density(discrete_tree(), ("b", "a"))
    assert density[0, 2] == -np.inf
    assert_allclose(np.exp(density), table / np.outer(table.sum(1), table.sum(0)))
    joint = stats.multivariate_normal([5, -2], gaussian_tree().joint(["d", "b"])).logpdf([3, 1])
    expected = joint - stats.norm(5, 3).logpdf(3) - stats.norm(-2, 2).logpdf(1)
    assert ex.information_density(gaussian_tree(), ("d", "b"))(3, 1) == pytest.approx(expected)


def test_discrete_noise_is_a_channel_on_each_node():
    noisy = discrete_tree().with_noise({"a": 0.3, "d": 0.6})
    on_a, on_d = 0.15 + 0.55 * np.eye(3), 0.2 + 0.2 * np.eye(4)
    assert_allclose(noisy.joint(), np.einsum("abcd,ax,dy->xbcy", TABLE, on_a, on_d))


def test_gaussian_noise_adds_variance():
    noise = gaussian_tree().with_noise([0.5, 0, 1, 2]).covariance - gaussian_tree().covariance
    assert_allclose(noise, np.diag([0.5, 0, 1, 2]), atol=1e-14)


def test_the_clean_edges_stay_true_where_noise_changes_the_best_tree():
    chain = ex.GaussianTree.chain([0.9, 0.9])
    noisy = chain.with_noise([0, 10, 0])
    assert noisy.edges == chain.edges != ex.Gaussian(noisy.covariance).edges
    assert chain.with_noise(0) == chain


def test_symbols_give_formulas():
    a, q = sympy.symbols("a q", positive=True)
    assert ex.GaussianTree.chain([a, 0.5]).with_noise(q).joint([0, 2])[0, 1] == a / 2
    assert sympy.expand(ex.DiscreteTree.chain([a, 0.25]).joint([0, 2])[0, 1] * 8) == 1 + 2 * a
    assert ex.GaussianTree.chain([a]).mutual_information(0, 1) == -sympy.log(1 - a**2) / 2


@for_each(DISCRETE)
def test_discrete_samples_follow_the_joint_table(build):
    model, n = build(), 50_000
    table = model.joint()
    cells = np.ravel_multi_index(model.sample(n, rng=0).T, table.shape)
    counts, possible = np.bincount(cells, minlength=table.size), table.ravel() > 0
    assert not counts[~possible].any()
    assert stats.chisquare(counts[possible], n * table.ravel()[possible]).pvalue > 1e-3


@for_each(GAUSSIAN)
def test_gaussian_samples_have_the_means_and_covariance(build):
    model, n = build(), 50_000
    white = np.linalg.solve(
        np.linalg.cholesky(model.covariance), (model.sample(n, rng=0) - model.means).T
    )
    assert_allclose(white.mean(1), 0, atol=4 / n**0.5)
    assert_allclose(np.cov(white), np.eye(len(white)), atol=5 / n**0.5)


@for_each(DISCRETE | GAUSSIAN)
def test_a_seed_fixes_the_sample_and_a_generator_moves_on(build):
    model, rng = build(), np.random.default_rng(7)
    assert np.array_equal(model.sample(20, rng=7), model.sample(20, rng=rng))
    assert not np.array_equal(model.sample(20, rng=7), model.sample(20, rng=rng))


@pytest.mark.parametrize("build", [discrete_tree, gaussian_tree])
def test_hidden_nodes_are_left_out_of_samples(build):
    assert np.array_equal(
        build(hidden=["c"]).sample(9, rng=0), build().sample(9, rng=0)[:, [0, 1, 3]]
    )
    assert build(hidden=["c"]).with_noise(0.1).sample(9, rng=0).shape == (9, 3)


@pytest.mark.parametrize("pair", [(0, 1), (1, 2)])
def test_a_pairs_table_needs_no_third_axis(pair):
    star = ex.DiscreteTree.star([0.2, 0.3], 300)
    tracemalloc.start()
    table = star.joint(pair)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * table.nbytes
    assert table.trace() == pytest.approx(0.8 if pair == (0, 1) else 0.56 + 0.06 / 299)
