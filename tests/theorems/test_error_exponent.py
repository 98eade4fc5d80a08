"""What decides Chow-Liu's error exponent. Sources are in V. Y. F. Tan's PhD thesis (MIT, 2011)."""

import itertools
import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import exponents as ex
from exponents.strategies import correlations, discrete_trees, flips, gaussian_trees
from tests.theorems.support import ascending, for_every_form, swaps

few = settings(max_examples=10)


def spanning_trees(size):
    for code in itertools.product(range(size), repeat=size - 2):
        yield nx.from_prufer_sequence(code)


@few
@given(discrete_trees(max_nodes=4), st.integers(0, 2**32))
def test_chow_liu_maximises_the_likelihood(tree, seed):
    """Section 2.5.2."""
    rows = tree.sample(200, rng=seed)
    assume((np.ptp(rows, axis=0) > 0).all())

    def log_frequency(*columns):
        counts = np.unique(rows[:, columns], axis=0, return_counts=True)[1]
        return counts @ np.log(counts / len(rows))

    def likelihood(graph):
        steps = nx.bfs_edges(graph, 0)
        return log_frequency(0) + sum(log_frequency(u, v) - log_frequency(u) for u, v in steps)

    best = max(map(likelihood, spanning_trees(len(tree.nodes))))
    assert ex.chow_liu(rows, penalty=None, pseudocount=0).log_likelihood(
        rows
    ).sum() == pytest.approx(best, rel=1e-12)


@few
@given(discrete_trees(max_nodes=4), st.data())
def test_the_exponent_is_positive_exactly_for_strictly_positive_connected_trees(tree, data):
    """Theorem 3.5. An independent edge, or a node that copies another, makes it 0."""
    assert ex.error_exponent(tree).low > 0
    edge, matrix = data.draw(st.sampled_from(sorted(tree.transitions.items())))
    independent = {edge: [matrix[0]] * len(matrix)}
    copied = {(edge[0], "copy"): np.eye(len(matrix))}
    for change in independent, copied:
        assert ex.error_exponent(ex.DiscreteTree(tree.roots, tree.transitions | change)).high == 0


@few
@given(gaussian_trees(), st.data())
def test_a_gaussian_exponent_is_positive_exactly_for_connected_trees(tree, data):
    """Corollary 4.2."""
    cut = {data.draw(st.sampled_from(tree.edges)): 0}
    assert ex.error_exponent(tree).low > 0
    assert ex.error_exponent(ex.GaussianTree(tree.correlations | cut)).high == 0


@few
@given(gaussian_trees(min_nodes=4, max_nodes=4))
def test_the_dominant_error_is_one_swap(tree):
    """Theorem 3.4.

    In a wrong tree, each lost edge is beaten by every pair on the path between its ends, so that
    tree costs at least the dearest of those crossovers: never less than the one swap's ``K``.
    """
    exponent, truth = ex.error_exponent(tree), set(tree.edges)
    assert set(exponent.error_tree) ^ truth == {exponent.edge, exponent.pair}
    assert nx.is_tree(nx.Graph(exponent.error_tree))
    rates = {
        (e, f): ex.crossover_rate(tree, e, f)
        for e in truth
        for f in nx.non_edges(tree.to_networkx())
    }
    for wrong in spanning_trees(4):
        lost = [edge for edge in truth if not wrong.has_edge(*edge)]
        paths = {edge: nx.shortest_path(wrong, *edge) for edge in lost}
        needed = [
            rate.value
            for (edge, pair), rate in rates.items()
            if edge in lost and set(pair) in map(set, itertools.pairwise(paths[edge]))
        ]
        assert ascending(exponent, max(needed, default=math.inf))
    tied = exponent.minimizer
    assert ex.divergence(tied, ex.Gaussian(tree.joint(tied.nodes), nodes=tied.nodes)).value == (
        pytest.approx(exponent.value, rel=1e-6)
    )
    assert tied.mutual_information(*exponent.pair) == pytest.approx(
        tied.mutual_information(*exponent.edge), rel=1e-6
    )


@for_every_form
@settings(max_examples=6)
@given(st.data())
def test_touching_edges_decide_the_exponent(form, data):
    """Corollary 4.5, against every swap, solved without the closed forms."""
    tree = form.tree(data.draw(form.edges(max_nodes=5)))
    general = (ex.Gaussian if form.family == "gaussian" else ex.JointTable)(tree.joint())
    least = min(form.rate(general, edge, pair).value for edge, pair, _ in swaps(tree))
    assert form.exponent(tree).value == pytest.approx(least, rel=1e-7, abs=0)


@few
@given(discrete_trees(min_nodes=4, max_nodes=4, n_states=2))
def test_a_discrete_exponent_is_the_least_of_all_swaps(tree):
    """Theorem 3.4, against every swap."""
    exponent, rates = (
        ex.error_exponent(tree),
        [ex.crossover_rate(tree, *s[:2]) for s in swaps(tree)],
    )
    assert all(ascending(exponent, rate) for rate in rates)
    assert any(ascending(rate, exponent) for rate in rates)


def ratio(chain):
    exact, euclidean = (
        ex.crossover_rate(chain, (0, 1), (0, 2), method=method) for method in ("exact", "euclidean")
    )
    return euclidean.value / exact.value


@given(correlations())
def test_the_gaussian_approximation_is_tight_as_the_onward_edge_gets_strong(rho):
    """Theorem 4.3."""
    assert ratio(ex.GaussianTree.chain([rho, 1 - 1e-10])) == pytest.approx(1, rel=1e-7)


@given(flips())
def test_the_binary_approximation_needs_a_weak_edge_as_well(u):
    """Theorem 3.7 expects 1 here; `ratio_series` derives the true limit."""
    limit = (1 + 2 * math.sqrt(u * (1 - u))) / 2
    assert ratio(ex.DiscreteTree.chain([u, 1e-10])) == pytest.approx(limit, rel=1e-7)


@given(correlations(), correlations())
def test_with_two_weak_edges_the_approximation_is_half_the_rate(a, b):
    """Derived by `ratio_series`."""
    a, b = a * 1e-6, b * 1e-6
    for chain in ex.GaussianTree.chain([a, b]), ex.DiscreteTree.chain([0.5 - a, 0.5 - b]):
        assert ratio(chain) == pytest.approx(0.5, rel=1e-5)


@settings(max_examples=4)
@given(gaussian_trees(max_nodes=4, min_correlation=0.3, max_correlation=0.8))
def test_the_simulated_decay_approaches_the_exponent(tree):
    """Theorems 3.4 and 4.1: ``-log P(error) / n`` tends to ``K`` like ``log(n) / n``."""
    exponent = ex.error_exponent(tree).value
    gaps = []
    for nats in 4, 40, 400:
        n = math.ceil(nats / exponent)
        error = ex.error_probability(tree, n, method="importance", rtol=0.1, rng=0)
        gaps.append(abs(-error.log10 * math.log(10) / (n * exponent) - 1))
    assert gaps[2] < min(gaps[1], 0.02)
    assert gaps[1] < 0.12
