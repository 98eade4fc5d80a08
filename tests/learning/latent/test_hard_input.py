"""Distances that no tree has, data that say little, and options that make no sense."""

import numpy as np
import pandas as pd
import pytest

import exponents as ex
from exponents.data.pieces import pieces
from exponents.learning.latent import gaussian_em, joining
from tests.learning.latent.examples import METHODS, MIXED, gaussian, recovered, symmetric

GAUSSIAN, BINARY = gaussian(MIXED, 0.8), symmetric(MIXED, 0.1)
both_families = pytest.mark.parametrize("model", [GAUSSIAN, BINARY], ids=["gaussian", "binary"])


def triple(first, second, across):
    return np.array([[1, first, second], [first, 1, across], [second, across, 1]])


@pytest.mark.parametrize("method", METHODS)
def test_a_negative_branch_is_contracted(method):
    tree = ex.tree_from_distances(-np.log(triple(0.9, 0.9, 0.7)), method=method)
    assert tree.correlations == pytest.approx({(0, 1): 0.9, (0, 2): 0.9})


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rho", [(0.9, 0.9, 0.7), (0.6, 0.6, 0), (0.45, 0.45, -0.35)])
def test_correlations_that_no_hidden_node_explains_give_a_chain(method, rho):
    rows = ex.Gaussian(triple(*rho)).sample(5000, rng=0)
    fitted, sample = ex.latent_tree(rows, method=method), np.corrcoef(rows.T)
    assert fitted.correlations == pytest.approx({(0, 1): sample[0, 1], (0, 2): sample[0, 2]})


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("build", "parameter"), [(gaussian, 0.8), (symmetric, 0.1)])
def test_independent_groups_get_separate_trees(method, build, parameter):
    forest = build([*MIXED, ("f", 8), ("f", 9), ("f", 10), (11, 12)], parameter)
    assert recovered(forest, ex.latent_tree(forest.sample(5000, rng=1), method=method))
    assert recovered(
        forest, ex.tree_from_distances(ex.information_distances(forest), method=method)
    )


@pytest.mark.parametrize("cells", [[0, 1], [-0.5, 0.5]])
def test_a_correlation_of_exactly_zero_is_no_edge(cells):
    rows = np.array([(a, b) for a in cells for b in cells] * 50)
    family = "discrete" if cells == [0, 1] else "gaussian"
    assert ex.information_distances(rows, family=family)[0, 1] > 30
    fitted = ex.latent_tree(rows, family=family)
    assert (fitted.nodes, fitted.edges) == ((0, 1), ())


@both_families
@pytest.mark.parametrize(("n", "d"), [(50, 1), (50, 2), (9, 8)])
def test_tiny_tables_have_a_finite_likelihood(model, n, d):
    rows = model.sample(n, rng=2)[:, :d]
    fitted = ex.latent_tree(rows)
    assert fitted.hidden == ()
    assert fitted.fit.log_likelihood == pytest.approx(fitted.log_likelihood(rows).sum())


@both_families
def test_a_constant_column_is_left_alone(model):
    rows = model.sample(3000, rng=3)
    with pytest.warns(UserWarning, match="constant columns .* 8"):
        fitted = ex.latent_tree(np.column_stack([rows, 0 * rows[:, 0]]))
    assert fitted.edges == ex.latent_tree(rows).edges


def test_a_duplicate_hangs_on_its_twin():
    rows = GAUSSIAN.sample(3000, rng=4)[:, [*range(8), 0]]
    with pytest.warns(UserWarning, match="duplicates"):
        fitted = ex.latent_tree(rows)
    assert (len(fitted.hidden), fitted.correlations[0, 8]) == (2, pytest.approx(1))
    assert fitted.fit.log_likelihood == pytest.approx(fitted.log_likelihood(rows).sum(), rel=1e-3)


@both_families
def test_columns_that_never_meet_are_named(model):
    frame = pd.DataFrame(model.sample(2000, rng=5), columns=list("abcdefgh"), dtype=float)
    frame.loc[:999, "a"] = frame.loc[1000:, "c"] = np.nan
    assert np.argwhere(np.isnan(ex.information_distances(frame))).tolist() == [[0, 2], [2, 0]]
    with pytest.warns(UserWarning, match=r"too few rows .*\('a', 'c'\)"):
        ex.latent_tree(frame)


def test_shares_as_weights_and_an_unfinished_fit_warn():
    rows = BINARY.sample(1000, rng=6)
    with pytest.warns(UserWarning, match="weights sum to 1,"):
        ex.latent_tree(rows, weights=np.full(1000, 1e-3))
    with pytest.warns(UserWarning, match="raise max_steps"):
        assert not ex.latent_tree(rows, max_steps=2).fit.converged


def test_distances_of_data_add_once_they_know_the_hidden_alphabet():
    tables = {("h", leaf): [[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]] for leaf in range(3)}
    model = ex.DiscreteTree({"h": [0.5, 0.5]}, tables, hidden=["h"])
    estimates = ex.information_distances(model.sample(20_000, rng=7), hidden_states=2)
    np.testing.assert_allclose(estimates, ex.information_distances(model), atol=0.05)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (BINARY, {"method": "upgma"}, "method must be one of"),
        (BINARY, {"hidden_states": 1}, "hidden_states must be"),
        (BINARY, {"shortest": -1}, "shortest is a length"),
        (BINARY, {"search": "yes"}, "search must be"),
        (BINARY, {"max_steps": 0}, "max_steps must be"),
        (GAUSSIAN, {"hidden_states": 2}, "hidden_states is for discrete data"),
        (GAUSSIAN, {"search": True}, "search is for discrete data"),
        (GAUSSIAN, {"pseudocount": 1}, "these data are Gaussian"),
    ],
)
def test_bad_options_are_named(model, options, message):
    with pytest.raises(ValueError, match=message):
        ex.latent_tree(model.sample(100, rng=0), **options)


@pytest.mark.parametrize(
    ("distances", "message"),
    [
        ([[0, 1, 2]], "square matrix"),
        ([[0, 1], [2, 0]], "symmetric"),
        ([[0, -1], [-1, 0]], "not negative"),
        ([[1, 1], [1, 1]], "0 on the diagonal"),
        ([[0, np.nan], [np.nan, 0]], "have nan"),
        ([[0, 1, 1], [1, 0, np.inf], [1, np.inf, 0]], "1 and 2 are infinitely far apart"),
    ],
)
def test_bad_distances_are_named(distances, message):
    with pytest.raises(ValueError, match=message):
        ex.tree_from_distances(distances)


@pytest.mark.parametrize("method", METHODS)
def test_long_edges_keep_their_lengths(method):
    distances = 5000 * ex.information_distances(GAUSSIAN)
    tree = ex.tree_from_distances(distances, method=method)
    assert recovered(GAUSSIAN, tree)
    assert min(tree.rho[tree.forest.children].exact()) > 0
    np.testing.assert_allclose(ex.information_distances(tree), distances, rtol=1e-12)
    with pytest.raises(ValueError, match="divide the distances by a constant"):
        ex.tree_from_distances(1000 * distances, method=method)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (ex.GaussianTree.chain([1e-200] * 3), 600 * np.log(10)),
        (ex.GaussianTree.chain(["0.99999999999999999999"]), 1e-20),
        (ex.DiscreteTree.chain([0.3] * 60), -60 * np.log(0.4)),
        (ex.DiscreteTree.chain([1e-18]), 2e-18),
        (ex.IsingModel({(0, 1): 1e-17, (1, 2): 1e-17}), 34 * np.log(10)),
        (ex.DiscreteTree.chain([0.5, 0.1]), np.inf),
    ],
)
def test_a_models_distances_neither_underflow_nor_cancel(model, expected):
    assert ex.information_distances(model)[0, -1] == pytest.approx(expected, rel=1e-9, abs=0)


def test_the_correlation_root_passes_over_dependent_columns():
    rows = np.random.default_rng(0).standard_normal((600, 150))
    matrix = np.corrcoef(np.column_stack([rows, rows[:, :140], rows[:, 0] + rows[:, 1]]).T)
    root = gaussian_em._semidefinite_root(matrix)
    assert root.shape == (291, 150)
    np.testing.assert_allclose(root @ root.T, matrix, atol=1e-12)


@pytest.mark.parametrize("method", ["nj", "rg"])
def test_joining_in_short_pieces_finds_the_same(monkeypatch, method):
    rows = gaussian([("h", leaf) for leaf in range(20)], 0.6).sample(300, rng=0)
    whole = ex.latent_tree(rows, method=method, shortest=0).edges
    monkeypatch.setattr(joining, "pieces", lambda count, cost: pieces(count, 1, 3))
    monkeypatch.setattr(joining, "_PAIRS_SORTED_AT_ONCE", 4)
    assert ex.latent_tree(rows, method=method, shortest=0).edges == whole
