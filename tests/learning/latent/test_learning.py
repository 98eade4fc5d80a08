"""What `latent_tree` finds, and the numbers that it reports."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

import exponents as ex
from exponents.learning.latent.sum_product import SumProduct
from exponents.models.inference import expected_counts
from tests.learning.latent.examples import (
    METHODS,
    MIXED,
    gaussian,
    random_discrete,
    recovered,
    symmetric,
)

NODES = [*range(8), "h", "g"]
SIGNED = gaussian(MIXED, [0.8, -0.7, 0.75, -0.8, 0.7, 0.8, -0.75, 0.7, 0.8])
ALPHABETS = {
    "binary": {},
    "ternary": dict.fromkeys(NODES, 3),
    "wide leaves": {0: 3, 1: 4, 3: 5, 7: 4},
    "narrow hidden nodes": dict.fromkeys(range(8), 4),
    "one narrow leaf": dict.fromkeys(NODES, 3) | {7: 2},
}


def with_gaps(rows, share, rng):
    return np.where(rng.random(rows.shape) < share, np.nan, rows)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_a_gaussian_tree_comes_back_with_its_covariance(method, gaps):
    rng, scales = np.random.default_rng(0), np.geomspace(1e-3, 1e3, 8)
    rows = with_gaps(SIGNED.sample(20_000, rng=rng) * scales + 5, gaps, rng)
    fitted = ex.latent_tree(rows, method=method)
    assert recovered(SIGNED, fitted)
    covariance = fitted.joint(fitted.observed) / np.outer(scales, scales)
    np.testing.assert_allclose(covariance, SIGNED.joint(SIGNED.observed), atol=0.04)
    assert fitted.fit.log_likelihood == pytest.approx(fitted.log_likelihood(rows).sum(), rel=1e-10)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("alphabets", ALPHABETS)
def test_a_discrete_tree_comes_back_at_least_as_likely_as_the_truth(method, alphabets):
    rng, sizes = np.random.default_rng(1), ALPHABETS[alphabets]
    model = random_discrete(MIXED, sizes, rng)
    rows = model.sample(5000, rng=rng)
    fitted = ex.latent_tree(rows, method=method)
    assert recovered(model, fitted)
    assert len(fitted.states["h1"]) == sizes.get("h", 2)
    assert fitted.fit.log_likelihood > model.log_likelihood(rows).sum()


def test_a_frame_keeps_its_names_and_labels_and_gaps_are_summed_out():
    rng, model = np.random.default_rng(2), symmetric(MIXED, 0.1)
    names = ["h1", *"bcdefgh"]
    frame = pd.DataFrame(np.array(["no", "yes"])[model.sample(4000, rng=rng)], columns=names)
    frame = frame.mask(rng.random(frame.shape) < 0.2)
    fitted = ex.latent_tree(frame)
    assert (fitted.observed, fitted.hidden) == (tuple(names), ("h2", "h3"))
    assert fitted.states["b"] == ("no", "yes")
    table = fitted.joint(fitted.nodes)
    for (_, row), score in zip(frame[:9].iterrows(), fitted.log_likelihood(frame), strict=False):
        cells = tuple(slice(None) if pd.isna(x) else int(x == "yes") for x in row)
        assert score == pytest.approx(np.log(table[cells].sum()))
    assert fitted.fit.log_likelihood == pytest.approx(fitted.log_likelihood(frame).sum())
    assert fitted.fit.parameters == 1 + 2 * 9
    assert fitted.fit.bic == pytest.approx(fitted.fit.log_likelihood - 9.5 * np.log(4000))
    informations = [fitted.mutual_information(*edge) for edge in fitted.edges]
    np.testing.assert_allclose(fitted.fit.informations, informations)
    assert pickle.loads(pickle.dumps(fitted)).fit.bic == fitted.fit.bic


@pytest.mark.parametrize(("leaves", "n"), [(4, 1000), (100, 150)])
def test_gaussian_em_reaches_the_maximum_of_a_one_factor_model(leaves, n):
    star = gaussian([("h", leaf) for leaf in range(leaves)], 0.7)
    rows = star.sample(n, rng=3)
    fitted = ex.latent_tree(rows, method="nj")
    observed, sample = fitted.observed, np.corrcoef(rows.T)
    density = multivariate_normal(rows.mean(0), fitted.joint(observed))
    assert fitted.fit.log_likelihood == pytest.approx(density.logpdf(rows).sum(), rel=1e-10)

    def loss(loadings):
        model = np.outer(loadings, loadings) + np.diag(1 - loadings**2)
        return n * (np.linalg.slogdet(model)[1] + np.trace(np.linalg.solve(model, sample))) / 2

    best = minimize(loss, np.full(leaves, 0.7), bounds=[(0, 0.999)] * leaves).fun
    best += n * np.log(np.sqrt(2 * np.pi) * rows.std(0)).sum()
    assert fitted.fit.log_likelihood == pytest.approx(-best, abs=0.01)


def test_three_binary_leaves_are_fitted_exactly():
    """Seven parameters for seven free cells, so the maximum is the table of frequencies."""
    model = random_discrete([("h", leaf) for leaf in range(3)], {}, np.random.default_rng(4))
    table, cells = model.joint(range(3)), np.array(list(itertools.product(range(2), repeat=3)))
    fitted = ex.latent_tree(cells, weights=1e6 * table.ravel())
    np.testing.assert_allclose(fitted.joint(range(3)), table, rtol=1e-4)


@pytest.mark.parametrize("model", [SIGNED, symmetric(MIXED, 0.1)])
def test_weights_are_repeated_rows(model):
    rows, counts = model.sample(1500, rng=5), np.arange(1500) % 4
    weighted, repeated = (
        ex.latent_tree(rows, weights=counts),
        ex.latent_tree(rows.repeat(counts, 0)),
    )
    assert weighted.edges == repeated.edges
    assert weighted.fit.bic == pytest.approx(repeated.fit.bic, abs=0.01)


def test_the_vectorised_passes_agree_with_those_that_score_a_model():
    rng = np.random.default_rng(6)
    model = random_discrete(MIXED, {"h": 3, 2: 4, 5: 5}, rng)
    nodes = model.observed + model.hidden
    model = ex.DiscreteTree(model.roots, model.transitions, nodes=nodes, hidden=model.hidden)
    rows = np.where(rng.random((37, 8)) < 0.3, -1, model.sample(37, rng=rng)).astype(np.int16)
    weights, counts = rng.random(37), np.zeros(len(model.flat))
    passes = SumProduct(model.forest, model.sizes, 37)
    height = passes.run(model.flat, np.ascontiguousarray(rows.T), weights, counts)
    evidence = np.pad(rows, ((0, 0), (0, 2)), constant_values=-1)
    logs, expected = expected_counts(model, evidence, weights)
    assert height == pytest.approx(logs @ weights, rel=1e-9)
    np.testing.assert_allclose(counts, expected, rtol=1e-8)


def test_hidden_nodes_may_have_more_states_than_any_column():
    rng = np.random.default_rng(7)
    chances = rng.permuted(np.tile([0.05, 0.5, 0.95], (8, 1)), axis=1)
    tables = {("h", leaf): np.column_stack([p, 1 - p]) for leaf, p in enumerate(chances)}
    model = ex.DiscreteTree({"h": [0.3, 0.3, 0.4]}, tables, hidden=["h"])
    rows = model.sample(3000, rng=rng)
    fitted = ex.latent_tree(rows, hidden_states=3)
    assert recovered(model, fitted)
    assert fitted.fit.log_likelihood > model.log_likelihood(rows).sum()


@pytest.mark.parametrize(
    "model", [ex.GaussianTree.chain([0.6] * 5), ex.DiscreteTree.star([0.2] * 5)]
)
def test_an_observed_tree_gives_the_chow_liu_fit(model):
    rows = model.sample(3000, rng=8)
    fitted, plain = ex.latent_tree(rows), ex.chow_liu(rows)
    assert (fitted.hidden, fitted.edges) == ((), plain.edges)
    np.testing.assert_allclose(fitted.log_likelihood(rows), plain.log_likelihood(rows))


def test_shortest_contracts_by_length_alone():
    quartet = [(0, "a"), (1, "a"), ("a", "b"), ("b", 2), ("b", 3)]
    rows = gaussian(quartet, [0.7, 0.7, 0.9, 0.7, 0.7]).sample(50_000, rng=9)
    assert [len(ex.latent_tree(rows, shortest=x).hidden) for x in (0.05, 0.2, 1)] == [2, 1, 0]


@pytest.mark.parametrize("method", ["clnj", "nj"])
def test_one_factor_is_seen_in_many_weak_columns(method):
    """No three of the columns are enough to show it."""
    star = gaussian([("h", leaf) for leaf in range(20)], [0.4, -0.4] * 10)
    fits = [ex.latent_tree(star.sample(1000, rng=seed), method=method) for seed in range(10)]
    assert all(fitted.hidden for fitted in fits)


def test_the_search_finds_what_the_tests_miss():
    model = symmetric([("h", "g"), *(("hg"[leaf % 2], leaf) for leaf in range(20))], 0.28)
    samples = [model.sample(1000, rng=seed) for seed in range(6)]
    plain, searched = ([ex.latent_tree(x, search=s) for x in samples] for s in (False, True))
    assert not any(fitted.fit.searched for fitted in plain)
    assert all(b.fit.bic >= a.fit.bic for a, b in zip(plain, searched, strict=True))
    assert sum(recovered(model, x) for x in searched) > sum(recovered(model, x) for x in plain)


@pytest.mark.slow
def test_the_search_leaves_a_large_star_whole():
    star = symmetric([("h", leaf) for leaf in range(300)], 0.1)
    assert recovered(star, ex.latent_tree(star.sample(1000, rng=0), search=True))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "published", "hidden"), [("clnj", -230_858, 74), ("clrg", -231_279, 51)]
)
def test_the_newsgroups_reach_the_published_likelihood(data_folder, method, published, hidden):
    frame = pd.read_csv(data_folder / "20news_w100.csv.gz")
    fitted = ex.latent_tree(frame, method=method)
    assert fitted.log_likelihood(frame).sum() >= published
    assert len(fitted.hidden) <= hidden
    assert min(dict(fitted.to_networkx().to_undirected().degree(fitted.hidden)).values()) >= 3
