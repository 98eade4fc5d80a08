"""The place of a new leaf, against building every larger tree."""

import numpy as np
import pytest

import exponents as ex
from exponents.rates.closed_forms import FORMS

SHAPE = ["ab", "bc", "bd", "de", "ef"]


@pytest.mark.parametrize(("family", "method"), FORMS)
@pytest.mark.parametrize("seed", range(4))
def test_every_node_gets_the_larger_trees_exponent(family, method, seed):
    build = ex.GaussianTree if family == "gaussian" else ex.DiscreteTree.symmetric
    new, *values = np.random.default_rng(seed).uniform(-(family == "gaussian"), 1, 6).tolist()
    edges = dict(zip(map(tuple, SHAPE), values, strict=True))
    tree = build(edges)
    expected = {
        node: ex.error_exponent(build(edges | {(node, "new"): new}), method=method).value
        for node in tree.nodes
    }
    table = ex.compare_leaves(tree, new, method=method)
    found = {row["node"]: row["exponent"].value for row in table}
    assert found == pytest.approx(expected, rel=1e-9)
    assert list(found.values()) == sorted(found.values())
    worst, best = ex.extremal_leaves(tree, new, method=method)
    assert (found[worst], found[best]) == (min(found.values()), max(found.values()))


def test_a_lone_node_takes_any_leaf():
    (row,) = ex.compare_leaves(ex.GaussianTree({}, nodes=["a"]), 0.5)
    assert row["exponent"].value == np.inf


def test_a_rate_below_the_floats_is_not_called_exact():
    table = ex.compare_leaves(ex.GaussianTree.chain([0.5, 0.6]), 1e-200)
    assert not any(exponent.certified for exponent in table["exponent"])


@pytest.mark.parametrize(
    ("tree", "parameter", "message"),
    [
        (ex.GaussianTree.chain([0.5]), 1.5, r"must lie in \(-1, 1\)"),
        (ex.GaussianTree({(0, 1): 0.5, (2, 3): 0.5}), 0.5, "forest"),
        (ex.DiscreteTree.chain([0.1, 0.2], 3), 0.1, "symmetric binary"),
        (ex.GaussianTree.chain([0.5, 0.5]).with_noise(0.1), 0.1, "symmetric binary"),
    ],
)
def test_bad_input(tree, parameter, message):
    with pytest.raises(ValueError, match=message):
        ex.extremal_leaves(tree, parameter)
