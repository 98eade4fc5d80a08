"""Which trees are hard to learn. Sources are in V. Y. F. Tan's PhD thesis (MIT, 2011).

The thesis proves these for the unit-variance form; they are tested for every closed form.
"""

import math

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exponents as ex
from exponents.strategies import correlations, gaussian_trees, tree_shapes
from tests.theorems.support import ascending, for_every_form, swaps

few = settings(max_examples=20)


@for_every_form
@few
@given(st.data())
def test_the_star_is_hardest_and_the_sorted_chain_easiest(form, data):
    """Theorem 4.7 and corollaries 4.8 and 4.9."""
    edges = data.draw(form.edges())
    values = sorted(edges.values(), key=form.strength)
    trees = form.star(values), form.tree(edges), form.chain(values)
    assert ascending(*map(form.exponent, trees))


@given(gaussian_trees(min_correlation=0.4))
def test_above_rho_crit_the_star_is_still_hardest_and_some_chain_easiest(tree):
    """Theorem 4.7 for the star; the chain is found by `extremal_trees`."""
    star, chain = ex.extremal_trees(tree.correlations.values(), method="unit-variance")
    assert ascending(*ex.error_exponent([star, tree, chain], method="unit-variance"))


@for_every_form
@few
@given(st.data())
def test_a_rate_rises_with_the_edge_and_falls_with_the_onward_edge(form, data):
    """Lemma 4.4 (b) and (c): the data-processing inequality for crossover rates."""
    one, *others = data.draw(st.tuples(form.values, form.values, form.values))
    weak, strong = sorted(others, key=form.strength)
    assert ascending(form.rate(form.chain([weak, one])), form.rate(form.chain([strong, one])))
    assert ascending(form.rate(form.chain([one, strong])), form.rate(form.chain([one, weak])))


@for_every_form
@few
@given(st.data())
def test_subtrees_are_easier(form, data):
    """Proposition 4.10."""
    edges = data.draw(form.edges())
    kept = list(edges.items())[: data.draw(st.integers(1, len(edges)))]
    assert ascending(form.exponent(form.tree(edges)), form.exponent(form.tree(dict(kept))))


@for_every_form
@few
@given(st.data())
def test_signs_do_not_matter(form, data):
    """Lemma 4.4 (a). A flip ``u`` changes sign by becoming ``1 - u``."""
    edges = data.draw(form.edges())
    mirror = (form.family == "binary") * 1
    changed = {e: mirror - value for e, value in edges.items() if data.draw(st.booleans())}
    before, after = (form.exponent(form.tree(each)).value for each in (edges, edges | changed))
    assert after == pytest.approx(before, rel=1e-9, abs=0)


@for_every_form
@few
@given(st.data())
def test_the_symmetric_star_has_one_rate(form, data):
    """Proposition 3.2, for the pairs whose path holds the edge."""
    star = form.star([data.draw(form.values)] * data.draw(st.integers(2, 4)))
    exponent = pytest.approx(form.exponent(star).value, rel=1e-9, abs=0)
    assert all(form.rate(star, edge, pair).value == exponent for edge, pair, _ in swaps(star))


@given(gaussian_trees(min_correlation=0.3), correlations(max_correlation=0.299))
def test_a_weak_leaf_is_best_where_the_strongest_edge_is_weakest(tree, rho):
    """Proposition 4.11."""

    def strongest(node):
        return max(abs(value) for edge, value in tree.correlations.items() if node in edge)

    grown = [
        ex.GaussianTree(tree.correlations | {(node, "new"): rho})
        for node in sorted(tree.nodes, key=strongest, reverse=True)
    ]
    assert ascending(*ex.error_exponent(grown))
    assert strongest(ex.extremal_leaves(tree, rho)[1]) == min(map(strongest, tree.nodes))


@given(tree_shapes(max_nodes=12))
def test_a_star_has_the_most_pairs_two_steps_apart_and_a_chain_the_fewest(shape):
    """Section 4.6: order ``d^2`` against order ``d``."""

    def two_steps_apart(graph):
        return sum(len(nx.descendants_at_distance(graph, node, 2)) for node in graph) // 2

    d = len(shape) + 1
    star, chain = (tree.to_networkx() for tree in ex.extremal_trees([0.5] * (d - 1)))
    assert two_steps_apart(chain) == d - 2 <= two_steps_apart(nx.Graph(shape))
    assert two_steps_apart(star) == math.comb(d - 1, 2) >= two_steps_apart(nx.Graph(shape))
