"""Gaps, mixed columns, outliers and empty cells, under the defaults."""

import numpy as np
import pandas as pd
import pytest

import exponents as ex
from tests.learning.latent.examples import METHODS, MIXED, gaussian, recovered, symmetric


def with_sparse_noise(rows, draw, answered):
    noise = np.full(len(rows), np.nan)
    noise[:answered] = draw(answered)
    return np.column_stack([rows, noise])


@pytest.mark.parametrize("method", METHODS)
def test_a_noise_item_that_few_answered_changes_nothing(method):
    model = ex.DiscreteTree.symmetric(
        dict.fromkeys(MIXED, 0.45),
        4,
        nodes=symmetric(MIXED, 0.1).nodes,
        hidden=symmetric(MIXED, 0.1).hidden,
    )
    rows = model.sample(3000, rng=0)
    noisy = with_sparse_noise(rows, lambda n: np.random.default_rng(0).integers(4, size=n), 20)
    fitted = ex.latent_tree(noisy, method=method, search=False)
    assert fitted.hidden
    assert fitted.edges == ex.latent_tree(rows, method=method, search=False).edges
    assert fitted.fit.penalty == "chance"


@pytest.mark.parametrize("method", METHODS)
def test_a_measurement_of_few_rows_does_not_become_the_hub(method):
    rows = gaussian([("h", leaf) for leaf in range(8)], 0.5).sample(4000, rng=0)
    noisy = with_sparse_noise(rows, np.random.default_rng(1).standard_normal, 5)
    assert ex.latent_tree(noisy, method=method).edges == ex.latent_tree(rows, method=method).edges
    assert len(ex.latent_tree(noisy, method=method, penalty=None).edges) < 8


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_the_questionnaire_keeps_its_hidden_nodes(data_folder, method):
    items = pd.read_csv(data_folder / "bfi.csv.gz").filter(regex=r"^[ACENO]\d$")
    noisy = items.assign(noise=pd.Series(np.random.default_rng(0).integers(1, 7, 50)))
    clean, fitted = (ex.latent_tree(each, method=method) for each in (items, noisy))
    assert (fitted.edges, len(clean.hidden) > 10) == (clean.edges, True)


def test_a_mixed_table_is_binned():
    model = gaussian([("h", leaf) for leaf in range(4)], 0.85)
    frame = pd.DataFrame(model.sample(3000, rng=0))
    frame[3] = np.where(frame[3] > 0, "high", "low")
    fitted = ex.latent_tree(frame, search=False)
    assert (list(fitted.fit.bin_medians), len(fitted.hidden)) == ([0, 1, 2], 1)


def test_skewed_measurements_are_ranked():
    model = gaussian(MIXED, 0.8)
    fitted = ex.latent_tree(np.exp(2 * model.sample(3000, rng=0)))
    assert fitted.fit.normal_scores
    assert recovered(model, fitted)


def test_a_state_that_was_not_seen_keeps_a_small_share():
    rows, new = symmetric(MIXED, 0.1).sample(1000, rng=0), [[2, 0, 0, 0, 0, 0, 0, 0]]
    options = {"states": {0: [0, 1, 2]}, "search": False}
    fitted, plain = (ex.latent_tree(rows, pseudocount=each, **options) for each in (None, 0))
    assert (fitted.edges, fitted.fit.empty_cells) == (plain.edges, 3)
    assert plain.log_likelihood(new)[0] == -np.inf < fitted.log_likelihood(new)[0]
    assert fitted.fit.log_likelihood == pytest.approx(fitted.log_likelihood(rows).sum())
    assert fitted.fit.log_likelihood == pytest.approx(plain.fit.log_likelihood, abs=1)
