import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import sympy

import exponents as ex

MODELS = [
    ex.GaussianTree(
        {("b", "a"): 0.5, ("a", "c"): -0.25}, nodes="cabd", means=1, scales=2, hidden="a"
    ),
    ex.GaussianTree.chain([sympy.Symbol("r")]),
    ex.GaussianTree({}, nodes="ab"),
    ex.DiscreteTree(
        {"b": [0.25, 0.75]},
        {("b", "a"): [[0.5, 0.25, 0.25], [0, 0.5, 0.5]]},
        nodes="ab",
        states={"a": "xyz"},
    ),
    ex.IsingModel({(0, 1): 0.3, (1, 2): -0.2, (0, 2): 0.1}, fields={1: 0.5}),
]


@pytest.fixture(scope="module")
def pgmpy():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for part in ("estimators", "factors.discrete", "inference", "models", "readwrite"):
            pytest.importorskip(f"pgmpy.{part}")
    return pytest.importorskip("pgmpy")


@pytest.mark.parametrize("model", MODELS)
def test_round_trip_through_networkx(model):
    graph = model.to_networkx()
    assert tuple(graph) == model.nodes
    assert set(graph.edges) == set(model.edges)
    assert ex.from_networkx(graph) == model


def test_other_models_give_their_edges_with_informations():
    tree = ex.DiscreteTree.chain([0.25, 0.1])
    for model in (tree, ex.JointTable(tree.joint()), tree.with_noise(0)):
        assert model.to_networkx().edges[0, 1]["information"] == pytest.approx(0.130812, abs=1e-6)


def test_graphs_written_by_hand():
    graph = nx.star_graph(2)
    with pytest.raises(ValueError, match="share none"):
        ex.from_networkx(graph)
    nx.set_edge_attributes(graph, 0.1, "flip")
    assert ex.from_networkx(graph) == ex.DiscreteTree.star([0.1, 0.1])
    graph.add_edge(1, 2, flip=0.1)
    with pytest.raises(ValueError, match="cycle"):
        ex.from_networkx(graph)
    directed = nx.DiGraph([("a", "b", {"transition": [[1, 0], [0.5, 0.5]]})])
    directed.nodes["a"]["distribution"] = [0.5, 0.5]
    assert ex.from_networkx(directed).marginal("b").tolist() == [0.75, 0.25]
    with pytest.raises(ValueError, match="'parent'"):
        ex.from_networkx(directed.to_undirected())


def test_only_networks_convert():
    for convert in (ex.from_networkx, ex.from_pgmpy):
        with pytest.raises(TypeError, match="not dict"):
            convert({})


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
class TestAgainstPgmpy:
    def test_a_tree_keeps_its_names_and_its_marginals(self, pgmpy):
        table = pgmpy.factors.discrete.TabularCPD
        names = {"a": ["lo", "mid", "hi"], "b": ["n", "y"], "c": ["u", "v"]}
        network = pgmpy.models.DiscreteBayesianNetwork([("a", "b"), ("a", "c")])
        network.add_cpds(
            table("c", 2, [[0.5, 0.1, 0.7], [0.5, 0.9, 0.3]], ["a"], [3], names),
            table("a", 3, [[0.2], [0.3], [0.5]], state_names={"a": names["a"]}),
            table("b", 2, [[0.9, 0.4, 0.2], [0.1, 0.6, 0.8]], ["a"], [3], names),
        )
        tree = ex.from_pgmpy(network)
        theirs = pgmpy.inference.VariableElimination(network).query(["c"], {"b": "y"})
        assert isinstance(tree, ex.DiscreteTree)
        assert tree.states["a"] == ("lo", "mid", "hi")
        assert tree.marginal("c", {"b": "y"}) == pytest.approx(theirs.values)

    @pytest.mark.parametrize(
        "model",
        [
            MODELS[0],
            MODELS[3],
            MODELS[4],
            MODELS[3].with_noise(0.1),
            ex.GaussianTree.chain([0.5, -0.7]).with_noise([0.5, 1, 2]),
            ex.JointTable(np.arange(12).reshape(2, 3, 2) / 66, nodes="abc", states={"b": "xyz"}),
            ex.Gaussian([[4, 1, -1], [1, 2, 0.5], [-1, 0.5, 3]], means=[1, 2, 3]),
        ],
    )
    def test_round_trip(self, pgmpy, model):
        network = model.to_pgmpy()
        found, nodes = ex.from_pgmpy(network), list(model.nodes)
        assert found.joint(nodes) == pytest.approx(model.joint(), rel=1e-12, abs=1e-15)
        assert set(found.observed) == set(model.observed)
        if model.is_gaussian:
            order = [list(nx.topological_sort(network)).index(node) for node in nodes]
            means, covariance = network.to_joint_gaussian()
            assert covariance[np.ix_(order, order)] == pytest.approx(model.covariance, abs=1e-7)
            assert means[order] == pytest.approx(model.means)
            assert found.means[found.positions(nodes)] == pytest.approx(model.means)
        else:
            theirs = pgmpy.inference.VariableElimination(network).query(nodes)
            assert theirs.values == pytest.approx(model.joint(theirs.variables))
            assert all(found.states[node] == model.states[node] for node in nodes)

    def test_a_nearly_certain_linear_edge_keeps_its_residual(self, pgmpy):
        network = ex.GaussianTree.chain([0.5]).to_pgmpy()
        network.get_cpds(1).std = 1e-12
        assert ex.from_pgmpy(network).marginal(1, {0: 2}) == pytest.approx((1, 1e-24), abs=0)

    @pytest.mark.parametrize("name", ["asia", "cancer"])
    def test_other_networks_become_tables(self, pgmpy, data_folder, name):
        network = pgmpy.readwrite.BIFReader(data_folder / f"{name}.bif").get_model()
        model = ex.from_pgmpy(network)
        theirs = pgmpy.inference.VariableElimination(network).query(list(model.nodes))
        assert isinstance(model, ex.JointTable)
        assert model.joint(theirs.variables) == pytest.approx(theirs.values, abs=1e-15)
        cells = np.argwhere(model.joint() > 0)
        fitted = ex.chow_liu(cells, weights=model.joint()[tuple(cells.T)])
        best = sum(model.mutual_information(*edge) for edge in model.edges)
        assert fitted.fit.informations.sum() == pytest.approx(best, rel=1e-12)

    @pytest.mark.parametrize(
        ("name", "header"),
        [("SPECT.train", None), ("house-votes-84.data", 0), ("agaricus-lepiota.data", None)],
    )
    def test_edges_agree_up_to_ties(self, pgmpy, data_folder, name, header):
        frame = pd.read_csv(data_folder / name, header=header, na_values="?").dropna()
        frame = frame.loc[:, frame.nunique() > 1].iloc[:1000, :12].rename(columns=str)
        frame = frame.loc[:, frame.nunique() > 1]
        theirs = pgmpy.estimators.TreeSearch(frame, n_jobs=1).estimate(show_progress=False)
        informations = [ex.chow_liu(frame[list(edge)]).fit.informations[0] for edge in theirs.edges]
        assert np.sort(ex.chow_liu(frame).fit.informations) == pytest.approx(np.sort(informations))
