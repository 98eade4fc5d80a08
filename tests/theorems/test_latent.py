"""Choi, Tan, Anandkumar and Willsky, Learning latent tree graphical models, JMLR 12 (2011)."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exponents as ex
from tests.learning.latent.examples import (
    METHODS,
    binary_edges,
    gaussian,
    random_discrete,
    random_minimal_edges,
    recovered,
)

seeds = st.integers(0, 2**32)


@given(seeds, st.integers(2, 4))
def test_information_distances_add_along_paths(seed, states):
    chain = random_discrete(
        [(0, 1), (1, 2), (2, 3)], dict.fromkeys(range(4), states), np.random.default_rng(seed)
    )
    distances = ex.information_distances(chain)
    assert distances[0, 3] == pytest.approx(np.diag(distances, 1).sum(), rel=1e-9)
    table = chain.joint([0, 1])
    ratio = abs(np.linalg.det(table)) / np.sqrt(table.sum(0).prod() * table.sum(1).prod())
    assert distances[0, 1] == pytest.approx(-np.log(ratio))


@pytest.mark.parametrize("method", METHODS)
@given(seed=seeds, size=st.integers(3, 40), leaves_only=st.booleans(), ties=st.booleans())
def test_exact_distances_give_any_minimal_latent_tree(method, seed, size, leaves_only, ties):
    rng = np.random.default_rng(seed)
    edges = (binary_edges if leaves_only else random_minimal_edges)(size, rng)
    model = gaussian(edges, 0.7 if ties else rng.uniform(0.05, 0.999, len(edges)))
    distances = ex.information_distances(model)
    found = ex.tree_from_distances(distances, method=method)
    assert recovered(model, found)
    np.testing.assert_allclose(ex.information_distances(found), distances, atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=10)
@given(seed=seeds, size=st.integers(3, 12), states=st.integers(2, 3))
def test_exact_discrete_distances_do_too_even_where_leaves_have_more_states(
    method, seed, size, states
):
    rng = np.random.default_rng(seed)
    edges = random_minimal_edges(size, rng)
    degrees = Counter(node for edge in edges for node in edge)
    sizes = {node: states + (degree == 1) * rng.integers(3) for node, degree in degrees.items()}
    model = random_discrete(edges, sizes, rng)
    assert recovered(model, ex.tree_from_distances(ex.information_distances(model), method=method))
