"""Simulating the recovery of a tree with hidden nodes."""

from functools import partial

import numpy as np
import pytest

import exponents as ex
from exponents.learning.protocol import Sample, as_learner
from exponents.models.hidden import SplitDistance
from tests.learning.latent.examples import METHODS, MIXED, gaussian, symmetric

QUARTET = [(0, "a"), (1, "a"), ("a", "b"), ("b", 2), ("b", 3)]


@pytest.mark.parametrize(
    ("edges", "lost_and_added"),
    [
        ([(3, "a"), (2, "a"), ("a", 9), (9, 1), (9, 0)], (0, 0)),
        ([*QUARTET[:2], ("a", "spare"), ("spare", "b"), *QUARTET[3:], ("b", "leaf")], (0, 0)),
        ([(0, "a"), (2, "a"), ("a", "b"), ("b", 1), ("b", 3)], (1, 1)),
        ([(leaf, "a") for leaf in range(4)], (1, 0)),
        ([(leaf, "a") for leaf in range(3)], (2, 0)),
        ([(0, 1), (2, 3)], (3, 0)),
        ([], (5, 0)),
    ],
)
def test_the_comparison_looks_past_names(edges, lost_and_added):
    assert SplitDistance(gaussian(QUARTET, 0.8))(edges) == lost_and_added


def test_one_edge_between_two_trees_counts_once():
    cut = [edge for edge in MIXED if edge != (6, 7)]
    whole = gaussian(MIXED, 0.8)
    assert SplitDistance(whole)(cut) == (1, 0)
    apart = ex.GaussianTree(dict.fromkeys(cut, 0.8), nodes=whole.nodes, hidden=whole.hidden)
    assert SplitDistance(apart)(MIXED) == (0, 1)


def test_a_hidden_node_that_no_data_can_show_is_not_asked_for():
    model = gaussian([(0, "h"), ("h", 1), (1, 2), (1, "leaf")], 0.8)
    assert SplitDistance(model)([(0, 1), (1, 2)]) == (0, 0)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", [gaussian(MIXED, 0.7), symmetric(MIXED, 0.15)])
def test_trials_learn_what_the_public_call_learns(model, method):
    learner, distance = as_learner(partial(ex.latent_tree, method=method)), SplitDistance(model)
    sizes = np.full(8, 2) if model.is_discrete else None
    for seed in range(6):
        rows = model.sample(200, rng=seed)
        edges = learner.edges(Sample(rows, np.arange(8), model.family, sizes))
        assert distance(edges) == distance(ex.latent_tree(rows, method=method).edges)


@pytest.mark.parametrize(
    "model",
    [gaussian(QUARTET, 0.8), symmetric(QUARTET, 0.1), gaussian(QUARTET, 0.9).with_noise(0.2)],
)
def test_the_default_learner_finds_hidden_nodes_given_enough_rows(model):
    few, many = ex.simulate(model, [30, 3000], 40, rng=0)
    assert (few.errors > 35, many.errors) == (True, 0)
    assert "latent_tree" in str(many)
    assert ex.simulate(model, 3000, 10, learner=ex.chow_liu, rng=0).errors == 10


def test_options_reach_the_learner():
    model = gaussian(QUARTET, 0.8)
    assert ex.simulate(model, 3000, 5, learner=partial(ex.latent_tree, shortest=1)).errors == 5
    with pytest.raises(TypeError, match="metod"):
        ex.simulate(model, 3000, 5, learner=partial(ex.latent_tree, metod="rg"))


def test_a_sample_size_meets_its_target():
    model = gaussian([("h", leaf) for leaf in range(3)], 0.8)
    size = ex.sample_size(model, error=0.3, rtol=0.1, rng=0)
    enough, short = ex.simulate(model, [size.value, round(0.8 * size.low)], 600, rng=1)
    assert enough.low < 0.3 < short.low
