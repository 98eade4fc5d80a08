"""Distances that no tree has, data that say little, and options that make no sense."""

import numpy as np
import pandas as pd
import pytest

import exponents as ex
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
