"""Ising models on sparse graphs.

[ATHW] Anandkumar, Tan, Huang and Willsky, Annals of Statistics 40 (2012).
[HDR] "High-dimensional robust structure learning of Ising models on sparse random graphs".
"""

import itertools
import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import exponents as ex
from tests.models.ising.brute import on_graph, small_models

seeds = st.integers(0, 10**6)


def non_edges(model):
    return [pair for pair in itertools.combinations(model.nodes, 2) if pair not in model.edges]


@given(small_models(), st.data())
def test_separation_gives_zero_conditional_information(model, data):
    """[ATHW], eq. 7. The table knows nothing of the graph, and an edge is never separated."""
    assume(non_edges(model) and model.edges)
    table = ex.JointTable(model.joint())
    u, v = data.draw(st.sampled_from(non_edges(model)))
    assert table.mutual_information(u, v, model.separator(u, v)) < 1e-28
    edge = data.draw(st.sampled_from(model.edges))
    assert table.mutual_information(*edge, set(model.nodes) - set(edge)) > 1e-15


@given(st.integers(3, 30), st.floats(0.01, 0.54), seeds)
def test_on_homogeneous_forests_edges_are_more_correlated_than_non_edges(d, strongest, seed):
    """[HDR], section 4, with the midpoint threshold between the two."""
    rng, weakest = (
        np.random.default_rng(seed),
        min(strongest, math.atanh(2.001 * math.tanh(strongest) ** 2)),
    )
    pairs = [(int(rng.integers(v)), v) for v in range(1, d) if v == 1 or rng.random() < 0.8]
    model = ex.IsingModel({pair: rng.uniform(weakest, strongest) for pair in pairs}, nodes=range(d))
    assert ex.ising_conditions(model).homogeneity.holds
    midpoint = math.tanh(weakest) / 2 + math.tanh(strongest) ** 2
    assert np.array_equal(np.argwhere(np.triu(model.correlations() > midpoint, 1)), model.links)


@given(st.floats(0.29, 0.36))
def test_with_loops_a_non_edge_can_be_more_correlated_than_every_edge(coupling):
    """The hubs of K(2,5) are joined by five paths, although both conditions hold."""
    model = on_graph(nx.complete_bipartite_graph(2, 5), coupling)
    assert ex.ising_conditions(model)
    assert model.correlation(0, 1) > max(model.correlation(*edge) for edge in model.edges)


@given(seeds, st.floats(0.05, 0.45), st.floats(-1, 1))
def test_influence_decays_with_distance(seed, coupling, field):
    """[HDR], section 4: each walk of l steps passes on at most tanh(J)^l of a change."""
    graph = nx.gnp_random_graph(20, 2 / 20, seed=seed)
    model, root = on_graph(graph, coupling, fields=field), max(graph, key=graph.degree)
    distances, previous = nx.single_source_shortest_path_length(graph, root), 1
    for depth in range(1, 6):
        tree = ex.walk_tree(model, root, depth=depth)
        cut = sum(walk.spin is None for walk in tree.walks)
        assert tree.high - tree.low <= min(previous, cut * math.tanh(coupling) ** depth) + 1e-14
        previous = tree.high - tree.low
        far = [node for node, distance in distances.items() if distance == depth + 1]
        table = model.joint([root, *far]).reshape(2, -1)
        assert np.ptp(table[1] / table.sum(0)) <= previous + 1e-14


@settings(max_examples=5)
@given(seeds)
def test_two_nodes_nearly_separate_any_non_edge(seed):
    """[ATHW], section 3.3: what two nodes leave of a non-edge is far below any edge's least."""
    model = ex.IsingModel.erdos_renyi(40, 1.5, 0.25, rng=seed)
    graph, correlations = model.to_networkx(), model.correlations()
    edge = ex.IsingModel({(0, 1): 0.25}).mutual_information(0, 1)
    # Any other non-edge has less information than this already.
    dependent = [pair for pair in non_edges(model) if correlations[pair] ** 2 > edge / 100]
    assert dependent
    for u, v in dependent:
        sets = itertools.combinations({*graph[u], *graph[v]}, 2)
        sets = itertools.chain([list(nx.common_neighbors(graph, u, v))[:2]], sets)
        assert any(model.mutual_information(u, v, each) < edge / 20 for each in sets)


@settings(max_examples=8)
@given(st.floats(0.2, 3.8), st.floats(-3, 3), st.integers(0, 1))
def test_averaged_over_the_ensemble_no_learner_beats_the_converse(degree, coupling, n):
    """[ATHW], theorem 3, against the best of all learners: the likeliest graph given the data."""
    pairs, chance, joint = list(itertools.combinations(range(4), 2)), degree / 4, []
    for present in itertools.product([False, True], repeat=6):
        model = ex.IsingModel(
            dict.fromkeys(itertools.compress(pairs, present), coupling), nodes=range(4)
        )
        prior = chance ** sum(present) * (1 - chance) ** (6 - sum(present))
        joint.append(prior * (model.joint().ravel() if n else np.ones(1)))
    least_error, floor = 1 - np.max(joint, 0).sum(), ex.ising_error_floor(4, degree, n).value
    assert least_error >= floor - 1e-12
    assert n or least_error == pytest.approx(floor)
