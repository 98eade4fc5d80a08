"""The shipped Hypothesis strategies keep their promises."""

import math
import subprocess
import sys

import networkx as nx
import pytest
from hypothesis import given, settings

import exponents as ex
from exponents import strategies
from exponents.strategies import certainly_less


def test_every_small_shape_is_drawn():
    seen = set()

    @settings(max_examples=60)
    @given(strategies.tree_shapes(min_nodes=5, max_nodes=5))
    def record(shape):
        graph = nx.Graph(shape)
        assert nx.is_tree(graph)
        assert set(graph) == set(range(5))
        seen.add(nx.diameter(graph))

    record()
    assert seen == {2, 3, 4}


@given(strategies.gaussian_trees(min_correlation=0.2004, max_correlation=0.2036, signed=False))
def test_correlations_keep_within_their_limits(tree):
    assert all(0.2004 <= rho <= 0.2036 for rho in tree.correlations.values())


@given(strategies.discrete_trees(n_states=3, min_probability=0.05))
def test_discrete_trees_keep_their_alphabets_and_floor(tree):
    assert set(tree.sizes) == {3}
    assert tree.flat.min() >= 0.05 - 1e-15


@given(strategies.discrete_trees(min_probability=0) | strategies.symmetric_trees(max_flip=0.9))
def test_no_edge_is_independent(tree):
    assert all(tree.mutual_information(*edge) > 1e-100 for edge in tree.edges)
    assert tree.nodes == tuple(range(len(tree.nodes)))


def test_a_bracket_is_no_counterexample_to_what_it_may_contain():
    bracket = ex.Result(value=0.3, low=0.1, high=0.3, kind="bracket", method="search")
    inside = ex.Result.point(0.2, "exact", "exact")
    assert not certainly_less(inside, bracket)
    assert not certainly_less(bracket, inside)
    assert certainly_less(bracket, 0.31)


def test_comparisons_are_relative():
    assert certainly_less(1e-30, 2e-30)
    assert not certainly_less(1.0, 1 + 1e-12)
    assert certainly_less(1.0, math.inf)
    assert not certainly_less(math.inf, math.inf)


@pytest.mark.parametrize(
    ("strategy", "options", "message"),
    [
        (strategies.tree_shapes, {"min_nodes": 5, "max_nodes": 4}, "max_nodes"),
        (strategies.gaussian_trees, {"max_correlation": 1}, "max_correlation"),
        (strategies.flips, {"min_flip": 0.4, "max_flip": 0.3}, "at most max_flip"),
        (strategies.discrete_trees, {"n_states": 1}, "n_states"),
        (strategies.discrete_trees, {"min_probability": 0.4}, "min_probability"),
    ],
)
def test_bad_limits(strategy, options, message):
    with pytest.raises(ValueError, match=message):
        strategy(**options)


def test_without_hypothesis_only_the_strategies_are_lost():
    script = (
        "import sys; sys.modules['hypothesis'] = None\n"
        "import exponents as ex\n"
        "print('strategies' in ex.__all__, 'strategies' in dir(ex))\n"
        "ex.strategies"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "False False\n"
    assert '".[hypothesis]"' in run.stderr.splitlines()[-1]
