"""Extremal trees and ranked shapes, against trying every tree and every placement."""

import itertools
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
import sympy

import exponents as ex
from exponents.rates.closed_forms import FORMS, touching_rates


def random_parameters(family, count, seed):
    """Mostly strong edges, where the unit-variance form misbehaves; of either sign."""
    rng = np.random.default_rng(seed)
    rho = (0.01 + 0.98 * rng.beta(2, 1, count)).round(3) * rng.choice([-1, 1], count)
    return (rho if family == "gaussian" else (1 - rho) / 2).tolist()


def every_placement(graph, parameters, family, method):
    values = np.array(parameters)
    rates = touching_rates(family, method, values[:, None], values)
    orders = np.array(list(itertools.permutations(range(len(values)))))
    touching = [
        rates[orders[:, i], orders[:, j]]
        for (i, e), (j, f) in itertools.permutations(enumerate(graph.edges), 2)
        if set(e) & set(f)
    ]
    return np.min(touching, axis=0)


def parameters_of(tree):
    numbers = tree.rho if tree.family == "gaussian" else tree.flips
    return sorted(numbers.exact()[tree.forest.children])


@pytest.mark.parametrize(("family", "method"), FORMS)
@pytest.mark.parametrize("seed", range(3))
def test_every_shape_has_its_worst_and_best_placement(family, method, seed):
    parameters = random_parameters(family, 6, seed)
    table = ex.compare_structures(parameters, family=family, method=method)
    graphs = [nx.Graph(model.edges) for model in table["best placement"]]
    assert len(graphs) == 11
    assert not any(itertools.starmap(nx.is_isomorphic, itertools.combinations(graphs, 2)))
    for row, graph in zip(table, graphs, strict=True):
        exponents = every_placement(graph, parameters, family, method)
        assert row["worst"].value == pytest.approx(exponents.min(), rel=1e-9)
        assert row["best"].value == pytest.approx(exponents.max(), rel=1e-9)
        assert row["worst placement"].edges == row["best placement"].edges
    assert (table["shape"][0], table["shape"][-1]) == ("star", "chain")
    assert np.diff([best.value for best in table["best"]]).min() >= 0


def assert_extremal(parameters, family, method):
    shapes = nx.nonisomorphic_trees(len(parameters) + 1)
    everything = np.array([every_placement(g, parameters, family, method) for g in shapes])
    trees = ex.extremal_trees(parameters, family=family, method=method)
    found = [ex.error_exponent(tree, method=method).value for tree in trees]
    assert found == pytest.approx([everything.min(), everything.max()], rel=1e-9)
    assert parameters_of(trees[0]) == parameters_of(trees[1])


@pytest.mark.parametrize(("family", "method"), FORMS)
def test_no_tree_is_beyond_the_extremal_ones(family, method):
    for seed in range(40 if method == "unit-variance" else 4):
        assert_extremal(random_parameters(family, 3 + seed % 4, seed), family, method)


@pytest.mark.slow
def test_the_easiest_unit_variance_chain_on_many_inputs():
    for seed in range(1500):
        parameters = random_parameters("gaussian", 4 + seed % 4, seed)
        parameters[0] = parameters[seed % 3]
        assert_extremal(parameters, "gaussian", "unit-variance")


def test_above_rho_crit_the_sorted_chain_can_lose_at_any_size():
    for parameters in [0.5, 0.6, 0.9, 0.95], np.linspace(0.4, 0.99, 1000):
        _, easiest = ex.extremal_trees(parameters, method="unit-variance")
        found, in_order = ex.error_exponent(
            [easiest, ex.GaussianTree.chain(parameters)], method="unit-variance"
        )
        assert found.value > 1.5 * in_order.value
        assert easiest.forest.degrees.max() == 2


def test_parameters_stay_exact_and_are_sorted_exactly():
    third, above = Fraction(1, 3), Fraction(1, 3) + Fraction(1, 10**30)
    _, chain = ex.extremal_trees(iter([above, "0.9", third]))
    assert chain == ex.GaussianTree.chain([third, above, 0.9])


def test_flips_are_sorted_by_their_distance_from_one_half():
    hardest, easiest = ex.extremal_trees([0.2, 0.95, 0.6, 1e-30, 1e-20], family="binary")
    assert hardest == ex.DiscreteTree.star([0.2, 0.95, 0.6, 1e-30, 1e-20])
    assert easiest == ex.DiscreteTree.chain([0.6, 0.2, 0.95, 1e-20, 1e-30])


@pytest.mark.parametrize(("family", "method"), FORMS)
def test_the_smallest_and_the_degenerate_cases(family, method):
    def best(parameters):
        return [
            r.value for r in ex.compare_structures(parameters, family=family, method=method)["best"]
        ]

    assert best([0.3]) == [np.inf]
    assert len(ex.extremal_trees([0.3], family=family, method=method)[1].edges) == 1
    assert best([0.3, 0, 0.9]) == [0, 0]
    assert len(set(best([0.3] * 5))) == 1


def test_ten_nodes_have_106_shapes():
    assert len(ex.compare_structures([i / 10 for i in range(1, 10)])) == 106


@pytest.mark.parametrize("call", [ex.extremal_trees, ex.compare_structures])
@pytest.mark.parametrize(
    ("parameters", "options", "message"),
    [
        ([], {}, "empty"),
        ([0.5, 1], {}, r"must lie in \(-1, 1\)"),
        ([0.5, -0.1], {"family": "binary"}, r"must lie in \[0, 1\]"),
        ([0.5, sympy.Symbol("a")], {}, "needs numbers"),
        ([0.5, 0.6], {"family": "ising"}, "'gaussian', 'binary'"),
        ([0.1, 0.2], {"family": "binary", "method": "unit-variance"}, "'exact', 'euclidean'"),
    ],
)
def test_bad_input(call, parameters, options, message):
    with pytest.raises(ValueError, match=message):
        call(parameters, **options)


def test_too_many_shapes_point_to_extremal_trees():
    with pytest.raises(ValueError, match="limit is 12; extremal_trees"):
        ex.compare_structures([0.5] * 12)
