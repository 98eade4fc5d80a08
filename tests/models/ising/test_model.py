import itertools
import math
import pickle
from fractions import Fraction
from pathlib import Path

import mpmath
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given

import exponents as ex
from tests.models.ising.brute import enumerate_spins, on_graph, small_models


@given(small_models(most=9))
def test_tables_and_correlations_equal_enumeration(model):
    rows, chances = enumerate_spins(model)
    table = chances.reshape(model.sizes)
    assert model.joint() == pytest.approx(table, rel=1e-12)
    assert model.joint([2, 0]) == pytest.approx(table.sum((1, *range(3, table.ndim))).T, rel=1e-12)
    products = rows.T @ (chances[:, None] * rows)
    assert model.correlations() == pytest.approx(products, abs=1e-13)
    assert model.marginals()[:, 1] == pytest.approx(chances @ (rows > 0), rel=1e-12)
    assert model.correlation(2, 1) == pytest.approx(products[1, 2], abs=1e-13)
    expected = ex.JointTable(table).mutual_information(0, 1, given=[2])
    assert model.mutual_information(0, 1, given=[2]) == pytest.approx(expected, abs=1e-13)


def test_a_long_ring_matches_its_closed_form_in_tiny_values():
    ring, t = on_graph(nx.cycle_graph(100), 0.2), math.tanh(0.2)
    expected = (t**40 + t**60) / (1 + t**100)
    assert ring.correlation(0, 40) == pytest.approx(expected, rel=1e-12, abs=0)
    assert ring.mutual_information(0, 40) == pytest.approx(expected**2 / 2, rel=1e-12, abs=0)


def test_forests_multiply_along_paths():
    model = ex.IsingModel({(0, 1): 0.5, (2, 1): -0.7, (3, 4): 1})
    assert model.correlation(0, 2) == pytest.approx(math.tanh(0.5) * math.tanh(-0.7))
    assert model.correlation(0, 4) == 0


def test_huge_couplings_do_not_overflow():
    frustrated = on_graph(nx.complete_graph(3), -900)
    assert frustrated.correlation(0, 1) == pytest.approx(-1 / 3)


def test_symbols_give_formulas():
    coupling = sympy.Symbol("J")
    formula = on_graph(nx.cycle_graph(4), coupling).correlation(0, 2)
    expected = on_graph(nx.cycle_graph(4), 0.4).correlation(0, 2)
    assert float(formula.subs(coupling, 0.4)) == pytest.approx(expected)
    with pytest.raises(ValueError, match="symbols"):
        on_graph(nx.cycle_graph(4), coupling).sample(1)


@pytest.mark.parametrize("fields", [None, [0.3, -0.2, 0, 1, 0.5]])
def test_a_forest_equals_its_tree(fields):
    model = ex.IsingModel(
        {("c", "a"): 0.5, ("b", "c"): -0.7, ("d", "c"): 2}, nodes="abcde", fields=fields
    )
    tree = model.to_tree()
    assert (tree.nodes, tree.edges, tree.states) == (model.nodes, model.edges, model.states)
    assert tree.joint() == pytest.approx(model.joint(), rel=1e-12)


def test_the_tree_keeps_the_digits_asked_for():
    flip = ex.IsingModel({(0, 1): 0.3}).to_tree(digits=60).flips.exact()[1]
    with mpmath.workdps(80):
        expected = 1 / (1 + mpmath.exp(mpmath.mpf("0.6")))
        assert abs(flip.numerator / mpmath.mpf(flip.denominator) - expected) < 1e-62


def test_a_loopy_model_has_no_tree():
    with pytest.raises(ValueError, match=r"not a tree.*closes a cycle"):
        on_graph(nx.cycle_graph(3), 0.3).to_tree()


def test_zero_one_parameters_give_the_same_distribution():
    weights, biases = {(0, 1): 1.2, (2, 1): -0.8, (0, 2): 0.5}, [0.3, -1, 0.1]
    rows = np.array(list(itertools.product([0, 1], repeat=3)))
    odds = np.exp(rows @ biases + sum(w * rows[:, u] * rows[:, v] for (u, v), w in weights.items()))
    model = ex.IsingModel.from_binary(weights, nodes=range(3), biases=biases)
    assert model.joint().ravel() == pytest.approx(odds / odds.sum())


def test_models_are_values():
    model = ex.IsingModel({("b", "a"): 0.25}, fields={"a": 1})
    model.sample(1)
    assert pickle.loads(pickle.dumps(model)) == model
    assert model == ex.IsingModel({("a", "b"): "1/4"}, nodes="ba", fields=[0, 1])
    assert model != ex.IsingModel({("b", "a"): 0.25})


def test_a_zero_coupling_is_no_edge():
    weights = np.array([[0, 0.5, 0], [0, 0, 0.4], [0, 0, 0]])
    model = ex.IsingModel({pair: weights[pair] for pair in np.ndindex(3, 3)})
    assert model == ex.IsingModel({(0, 1): 0.5, (1, 2): 0.4})
    assert ex.simulate(model, 2000, 5, learner=ex.cmit, rng=0).errors == 0
    assert ex.IsingModel({(0, 1): "0", (1, 2): "1e-400"}).edges == ((1, 2),)
    assert ex.IsingModel.erdos_renyi(5, 5, 0, rng=0).edges == ()


def test_released_pickles_sample_as_before_and_lose_their_zero_couplings():
    """The first release wrote these after sampling, so they hold every kind of sampler."""
    stored = pickle.loads(Path(__file__).with_name("released.pickle").read_bytes())
    zero, _ = stored.pop("zero")
    assert zero == ex.IsingModel({(0, 1): 0.5, (1, 2): 0.5})
    assert (zero.edges, zero.is_forest, zero.separator(0, 2)) == (((0, 1), (1, 2)), True, (1,))
    assert zero.sample(3, rng=0).shape == (3, 3)
    assert stored.keys() == {"tables", "gibbs", "clusters", "cmit"}
    for model, rows in stored.values():
        assert np.array_equal(model.sample(20, rng=0), rows)


WEIGHTS = np.array([[0, 0.3, 0], [0.3, 0, -0.5], [0, -0.5, 0]])
FRAME = pd.DataFrame(WEIGHTS, index=list("abc"), columns=list("abc"))


@pytest.mark.parametrize(
    ("weights", "nodes"),
    [
        (WEIGHTS, "abc"),
        (WEIGHTS.astype("float32"), "abc"),
        (WEIGHTS + np.tril(WEIGHTS) * 3e-16, "abc"),
        (np.triu(WEIGHTS), "abc"),
        (np.tril(WEIGHTS).tolist(), "abc"),
        ([[0, Fraction(3, 10), 0], [0.3, 0, -0.5], [0, Fraction(-1, 2), 0]], "abc"),
        (FRAME, None),
        (FRAME.iloc[::-1], None),
        (FRAME.reset_index(drop=True), None),
        (FRAME.iloc[::-1, ::-1], "abc"),
    ],
)
def test_a_weights_matrix_gives_its_model(weights, nodes):
    expected = {("a", "b"): 0.3, ("b", "c"): -0.5}
    assert ex.IsingModel(weights, nodes=nodes) == ex.IsingModel(expected)
    assert ex.IsingModel.from_binary(weights, nodes=nodes) == ex.IsingModel.from_binary(expected)


def test_random_graphs_have_each_pair_with_the_same_chance():
    rng, ensemble = np.random.default_rng(0), ex.IsingEnsemble(5, 1.5, (0.1, 0.2), mixed=True)
    models = [ensemble.draw(rng) for _ in range(2000)]
    for pair in itertools.combinations(range(5), 2):
        assert np.mean([pair in model.edges for model in models]) == pytest.approx(0.3, abs=0.04)
    couplings = np.concatenate([model.link_couplings.floats for model in models])
    assert np.quantile(couplings, [0, 0.25, 0.75, 1]) == pytest.approx(
        [-0.2, -0.15, 0.15, 0.2], abs=0.01
    )
    assert ex.IsingModel.erdos_renyi(1, 0, 0.3).sample(2).shape == (2, 1)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ex.IsingModel({("a", "b"): math.inf}), r"coupling of edge \('a', 'b'\).*finite"),
        (lambda: ex.IsingModel({(0, 1): 1}, fields=[0, math.nan]), "field at node 1.*finite"),
        (lambda: ex.IsingModel({(0, 0): 1}), "node 0 to itself"),
        (lambda: ex.IsingModel({(0, 1): 1, (1, 0): 1}), "given twice"),
        (lambda: ex.IsingModel({(0, 1): 1}, fields={2: 1}), "unknown node 2"),
        (lambda: ex.IsingModel(WEIGHTS + np.eye(3)), "diagonal .* node 0 has 1"),
        (lambda: ex.IsingModel(FRAME * [1, 2, 1]), "symmetric, but nodes 'a' and 'b'"),
        (lambda: ex.IsingModel(FRAME.replace(0.3, np.nan)), r"edge \('a', 'b'\).*finite"),
        (lambda: ex.IsingModel(FRAME.rename(index={"c": "z"})), "column 'c', but no row"),
        (lambda: ex.IsingModel(WEIGHTS[:2]), "square matrix"),
        (lambda: ex.IsingModel(WEIGHTS, nodes=range(10**12)), "too many"),
        (lambda: ex.IsingModel.erdos_renyi(10, -1, 0.3), "mean_degree"),
        (lambda: ex.IsingModel.erdos_renyi(10, 11, 0.3), "mean_degree"),
        (lambda: ex.IsingModel.erdos_renyi(10, 1, math.nan), "coupling must be a finite"),
        (lambda: ex.IsingModel.erdos_renyi(10, 1, (0.3, 0.1)), "coupling must be .* a range"),
        (lambda: on_graph(nx.complete_graph(40), 0.1).joint([0, 1]), "too densely joined"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
