"""Informations that differ only by the rounding of float inputs tie; real differences stay."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

import exponents as ex


def ring(size):
    return [tuple(sorted((i, (i + 1) % size))) for i in range(size)]


def inverted_ring(size, weight, dtype=float):
    precision = np.eye(size, dtype=dtype)
    for u, v in ring(size):
        precision[u, v] = precision[v, u] = -weight
    return np.linalg.inv(precision)


def ties(model, links):
    return len(set(model.information_order.ranks(links).tolist())) == 1


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("size", "coupling"), [(5, 0.2), (4, 1e-4), (7, 2.5), (9, -0.7)])
def test_the_edges_of_a_ring_in_a_table_tie(size, coupling, dtype):
    table = ex.IsingModel(dict.fromkeys(ring(size), coupling)).joint().astype(dtype)
    model = ex.JointTable(table)
    assert ties(model, ring(size))
    assert model.information_order.compare((0, 1), (0, 2)) == 1


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("size", "weight"), [(4, 0.01), (5, 0.3), (16, -0.45), (30, 0.4999)])
def test_the_edges_of_an_inverted_ring_tie(size, weight, dtype):
    model = ex.Gaussian(inverted_ring(size, weight, dtype))
    assert ties(model, ring(size))
    assert model.edges == tuple(sorted(ring(size))[:-1])
    assert model.information_order.vanishes([0, 2, 1, size - 1])


@pytest.mark.parametrize("gap", [1e-6, 1e-10, 1e-13])
def test_a_real_small_difference_stays(gap):
    covariance = inverted_ring(5, 0.3)
    covariance[2, 3] = covariance[3, 2] = covariance[2, 3] - gap
    couplings = dict.fromkeys(ring(5), 0.2) | {(2, 3): 0.2 - gap}
    for model in ex.Gaussian(covariance), ex.JointTable(ex.IsingModel(couplings).joint()):
        assert model.edges == ((0, 1), (0, 4), (1, 2), (3, 4))


def test_exact_inputs_keep_exact_comparisons():
    third = Fraction(1, 3)
    assert ex.GaussianTree.star([0.3, 0.1 + 0.2]).information_order.compare((0, 1), (0, 2)) == 0
    for tree in ex.GaussianTree, ex.DiscreteTree:
        assert not ties(tree.star(["0.3", "0.30000000000000004"]), [(0, 1), (0, 2)])
        assert not ties(tree.star([third, third + Fraction(1, 10**500)]), [(0, 1), (0, 2)])
    assert not ex.DiscreteTree.chain(["0.49999999999999999"]).information_order.vanishes((0, 1))


@pytest.mark.parametrize("tiny", [1e-18, 1e-200])
def test_a_shared_parameter_does_not_blur_a_difference(tiny):
    chain = ex.DiscreteTree.chain([0.2, tiny])
    for model in chain, ex.JointTable(chain.joint()), chain.with_noise(0.1):
        assert model.information_order.compare((0, 1), (0, 2)) == 1


def test_a_nearly_singular_covariance_keeps_its_differences():
    model = ex.Gaussian(ex.GaussianTree.chain([1 / 3, 1 - 1e-12]).covariance)
    assert model.information_order.compare((0, 1), (0, 2)) == 1


def test_rounding_is_no_dependence():
    rows = [[0.999, 0.001], [0.999, 1 - 0.999]]
    independent = [
        ex.JointTable(np.outer([0.3, 0.7], [1 / 3, 1 / 7, 11 / 21])),
        ex.DiscreteTree({0: [0.3, 0.7]}, {(0, 1): rows}),
        ex.DiscreteTree.chain([2 / 3], n_states=3),
        ex.Gaussian([[1, 0.1 + 0.2 - 0.3], [0.1 + 0.2 - 0.3, 1]]),
    ]
    assert all(model.mutual_information(0, 1) > 0 for model in independent)
    assert all(model.information_order.vanishes((0, 1)) for model in independent)


def test_a_weak_dependence_is_one():
    weak = [
        ex.JointTable((1 + 1e-13 * np.array([[1, -1], [-1, 1]])) / 4),
        ex.DiscreteTree.chain([0.5 - 1e-14]),
        ex.DiscreteTree.chain([0.49] * 20),
        ex.GaussianTree.chain([1e-200]),
        ex.Gaussian([[1, 1e-20], [1e-20, 1]]),
    ]
    assert not any(m.information_order.vanishes((0, len(m.nodes) - 1)) for m in weak)


def test_float_tables_of_a_tree_tie():
    rng = np.random.default_rng(0)
    root, rows = rng.dirichlet([1] * 4), rng.dirichlet([1] * 4, size=4)
    joint = root[:, None] * rows
    again = joint / joint.sum(1, keepdims=True)
    assert (again != rows).any()
    assert ties(ex.DiscreteTree({0: root}, {(0, 1): rows, (0, 2): again}), [(0, 1), (0, 2)])


def test_a_float32_correlation_matrix_is_symmetric():
    rows = ex.GaussianTree.chain([0.5] * 19).sample(500, rng=0)
    matrix = np.corrcoef(rows.T, dtype="float32")
    assert (matrix != matrix.T).any()
    assert ex.Gaussian(matrix).edges == tuple(itertools.pairwise(range(20)))


def test_the_rounding_of_a_joint_is_bounded():
    assert not ex.DiscreteTree.chain(["0.1", "0.2"]).rounding_at([0, 2]).any()
    bound = ex.DiscreteTree.chain([0.1, 0.2]).rounding_at([0, 2])
    assert (bound > 1e-17).all()
    assert (bound < 1e-15).all()
