"""Choi, Tan, Anandkumar and Willsky, Learning latent tree graphical models, JMLR 12 (2011)."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import exponents as ex
from tests.latent.examples import METHODS, binary_edges, gaussian, random_minimal_edges, recovered
from tests.testing.examples import random_discrete

seeds = st.integers(0, 2**32)


@given(seeds, st.integers(2, 4))
def test_information_distances_add_along_paths(seed, states):
    chain = random_discrete([states] * 4, np.random.default_rng(seed), [(0, 1), (1, 2), (2, 3)])
    distances = ex.information_distances(chain)
    assert distances[0, 3] == pytest.approx(np.diag(distances, 1).sum(), rel=1e-5)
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
