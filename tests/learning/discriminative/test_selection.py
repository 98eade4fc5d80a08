"""The default classifier, which chooses its own size and calibrates itself."""

import numpy as np
import pandas as pd
import pytest

import exponents as ex
from tests.learning.discriminative import accuracy, studies

QUICK = ["correlated measurements", "genotypes with gaps", "different trees, five classes"]
every_study = pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name in QUICK else pytest.mark.slow)
        for name in studies.STUDIES
    ],
)
two_studies = pytest.mark.parametrize("name", ["measurements with gaps", "genotypes with gaps"])


def study(name, n, seed=1):
    return studies.STUDIES[name](n, np.random.default_rng(seed))


def scored(logs, y):
    return np.mean(logs.argmax(1) == y), -logs[np.arange(len(y)), y].mean()


@every_study
def test_on_weak_signals_it_matches_the_better_of_naive_bayes_and_chow_liu(name):
    X, y = study(name, 3800)
    *rivals, ours = (
        scored(accuracy.CLASSIFIERS[label](X[:800], y[:800], X[800:]), y[800:])
        for label in ("naive Bayes", "Chow-Liu", "default")
    )
    assert ours[0] > max(right for right, _ in rivals) - 0.015
    assert ours[1] < min(loss for _, loss in rivals) + 0.015


@pytest.mark.slow
@pytest.mark.parametrize("name", ["votes", "mushroom", "SPECT"])
def test_on_public_data_it_matches_the_better_of_naive_bayes_and_chow_liu(data_folder, name):
    X, y = accuracy.data_sets(data_folder)[name]
    *rivals, ours = (
        accuracy.cross_validated(accuracy.CLASSIFIERS[label], X, y, repeats=3)
        for label in ("naive Bayes", "Chow-Liu", "default")
    )
    assert ours[0] > max(right for right, _ in rivals) - 0.01
    assert ours[1] < min(loss for _, loss in rivals) + 0.005


@every_study
@pytest.mark.parametrize("options", [{}, {"smoothing": 100}, {"max_edges": 3}], ids=str)
def test_shuffled_labels_give_the_base_rate(name, options):
    X, y = study(name, 900)
    y = np.random.default_rng(0).permutation(y[:600])
    fitted = ex.DiscriminativeTrees(**options).fit(X[:600], y)
    assert np.abs(fitted.predict_proba(X[600:]) - np.bincount(y) / 600).mean() < 0.02


@pytest.mark.parametrize(("d", "copies"), [(3, 1), (40, 5)], ids=["by chance", "upsampled"])
def test_repeated_rows_do_not_pass_for_a_signal(d, copies):
    rng = np.random.default_rng(0)
    X, y = rng.integers(2, size=(300, d)), rng.random(300) < 0.3
    fitted = ex.DiscriminativeTrees().fit(X.repeat(copies, 0), y.repeat(copies))
    assert np.abs(fitted.predict_proba(X)[:, 1] - y.mean()).mean() < 0.02


def test_smoothing_does_not_set_unequal_classes_of_one_distribution_apart():
    rows = ex.GaussianTree.chain([0.8] * 19).sample(100, rng=0)
    X, y = np.tile(rows, (5, 1)), np.repeat([0, 1], [400, 100])
    fitted = ex.DiscriminativeTrees(max_edges=19, smoothing=30, calibrate=False).fit(X, y)
    np.testing.assert_allclose(fitted.predict_proba(rows)[:, 1], 0.2)


@pytest.mark.parametrize("options", [{}, {"max_edges": 10}], ids=str)
def test_noise_with_few_rows_or_many_states_is_no_hub(options):
    X, y = study("different trees", 3000)
    rng = np.random.default_rng(0)
    rare = pd.Categorical.from_codes(rng.integers(6, size=3000), range(6))
    noisy = X.assign(site=pd.Categorical(rng.integers(60, size=3000)), rare=rare)
    noisy["rare"] = noisy["rare"].mask(rng.random(3000) > 0.04)
    clean, fitted = (ex.DiscriminativeTrees(**options).fit(t[:1000], y[:1000]) for t in (X, noisy))
    [only] = fitted.rounds_[0, 1]
    for name in "site", "rare":
        assert max(sum(name in e for e in tree.edges) for tree in (only.first, only.second)) <= 1
    if not options:
        loss = scored(fitted.predict_log_proba(noisy[1000:]), y[1000:])[1]
        assert loss < scored(clean.predict_log_proba(X[1000:]), y[1000:])[1] + 0.01


def test_it_finds_a_telling_pair_that_chow_liu_leaves_out():
    X, y = study("one weak pair differs", 4000)
    [only] = ex.DiscriminativeTrees().fit(X, y).rounds_[0, 1]
    assert ("0", "1") in only.second.edges
    assert ("0", "1") not in ex.chow_liu(X[y == 1]).edges


@two_studies
def test_the_order_of_rows_and_columns_and_the_scale_of_weights_change_nothing(name):
    X, y = study(name, 600)
    rng = np.random.default_rng(0)
    expected = ex.DiscriminativeTrees().fit(X, y).predict_proba(X)
    assert expected[:, 0].std() > 0.05
    rows, moved = rng.permutation(600), X[rng.permutation(X.columns)]
    fitted = ex.DiscriminativeTrees().fit(moved.iloc[rows], 1 - y[rows], np.full(600, 2.0**-10))
    np.testing.assert_allclose(fitted.predict_proba(moved)[:, ::-1], expected, atol=1e-6)


def test_the_rounds_add_up_to_the_calibrated_odds():
    X, y = study("different trees", 500)
    for options in {}, {"n_rounds": 3}:
        fitted = ex.DiscriminativeTrees(**options).fit(X, y)
        odds = sum(
            r.weight * (r.first.log_likelihood(X) - r.second.log_likelihood(X) + r.offset)
            for r in fitted.rounds_[0, 1]
        )
        np.testing.assert_allclose(fitted.decision_function(X), -odds, atol=1e-9)


@pytest.mark.parametrize("rows", [1, 3, 50])
def test_classes_that_separate_are_told_apart_however_few_their_rows(rows):
    y = np.repeat([0, 1], rows)
    X = 10 * y[:, None] + np.random.default_rng(0).normal(size=(2 * rows, 3))
    assert ex.DiscriminativeTrees().fit(X, y).score(X, y) == 1
