import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import exponents as ex
from tests.topics.divergences.examples import (
    as_table,
    random_discrete,
    random_gaussian,
    two_classes,
)


def discrete_classes(seed=0, n=(300, 200)):
    rng = np.random.default_rng(seed)
    return two_classes(*(random_discrete([2, 3, 2, 4, 2], rng) for _ in range(2)), n, seed)


def gaussian_classes(seed=0, n=(300, 200)):
    rng = np.random.default_rng(seed)
    return two_classes(random_gaussian(5, rng), random_gaussian(5, rng), n, seed)


both_families = pytest.mark.parametrize("classes", [discrete_classes, gaussian_classes])


@pytest.mark.parametrize(
    "options",
    [
        {},
        pytest.param({"calibrate": False}, marks=pytest.mark.slow),
        pytest.param({"n_rounds": 3}, marks=pytest.mark.slow),
        pytest.param({"family": "gaussian", "edge_cost": 0}, marks=pytest.mark.slow),
        pytest.param({"bins": 4}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_scikit_learns_estimator_checks(options):
    outcomes = check_estimator(ex.DiscriminativeTrees(**options), on_skip=None)
    assert sum(outcome["status"] == "passed" for outcome in outcomes) >= 50


def test_pipelines_and_searches():
    X, y = gaussian_classes()
    plain = cross_val_score(ex.DiscriminativeTrees(), X, y, cv=3)
    scaled = cross_val_score(make_pipeline(StandardScaler(), ex.DiscriminativeTrees()), X, y, cv=3)
    assert scaled.tolist() == plain.tolist()
    cutter = KBinsDiscretizer(4, encode="ordinal", strategy="uniform")
    grid = {"discriminativetrees__max_edges": [0, None]}
    search = GridSearchCV(make_pipeline(cutter, ex.DiscriminativeTrees()), grid, cv=3).fit(X, y)
    assert search.best_score_ > 0.85


@both_families
def test_probabilities_are_bayes_rule_on_the_two_trees(classes):
    X, y = classes()
    X = np.where(np.random.default_rng(0).random(X.shape) < 0.02, np.nan, X)
    fitted = ex.DiscriminativeTrees(calibrate=False).fit(X, y)
    [only] = fitted.rounds_[0, 1]
    odds = only.first.log_likelihood(X) - only.second.log_likelihood(X) + np.log(300 / 200)
    np.testing.assert_allclose(fitted.predict_proba(X)[:, 0], expit(odds), rtol=1e-9)
    np.testing.assert_allclose(fitted.predict_proba(np.full((1, 5), np.nan)), [[0.6, 0.4]])


def test_many_samples_of_three_trees_give_the_true_posterior():
    rng, links = np.random.default_rng(1), [(0, 1), (1, 2), (1, 3)]
    models = [random_discrete([2, 3, 2, 2], rng, links, concentration=3) for _ in range(3)]
    tables = np.array([as_table(model).ravel() for model in models]) * [[0.5], [0.3], [0.2]]
    cells = np.tile(np.indices([2, 3, 2, 2]).reshape(4, -1).T, (3, 1))
    # With two features there is one tree, and it holds the whole distribution.
    fitted = ex.DiscriminativeTrees(calibrate=False)
    fitted.fit(cells[:, :2], np.repeat([0, 1, 2], 24), 1e12 * tables.ravel())
    pairs = tables.reshape(3, 6, 4).sum(2)
    np.testing.assert_allclose(fitted.predict_proba(cells[:24:4, :2]), (pairs / pairs.sum(0)).T)
    counts = np.rint(1e12 * tables.ravel())
    fitted = ex.DiscriminativeTrees().fit(cells, np.repeat([0, 1, 2], 24), counts)
    np.testing.assert_allclose(fitted.predict_proba(cells[:24]), (tables / tables.sum(0)).T, 1e-4)


def test_the_edge_that_discriminates_beats_the_strongest():
    first, second = ex.GaussianTree.chain([0.95, 0.5]), ex.GaussianTree.chain([0.95, -0.5])
    X, y = two_classes(first, second, (4000, 4000))
    [only] = ex.DiscriminativeTrees(max_edges=1).fit(X, y).rounds_[0, 1]
    assert only.first.edges == only.second.edges == ((1, 2),)
    assert (0, 1) in ex.chow_liu(X[y == 0]).edges


def test_strings_gaps_and_codes_agree():
    X, y = discrete_classes()
    gaps = np.random.default_rng(0).random(X.shape) < 0.1
    expected = ex.DiscriminativeTrees(n_rounds=3).fit(np.where(gaps, np.nan, X), y)
    words = np.where(gaps, "?", np.array(["a", "b", "c", "d"])[X])
    frame = pd.DataFrame(words, columns=list("vwxyz"))
    categorical = frame.mask(gaps).astype("category")
    for table in frame, categorical, words, words.tolist(), np.where(gaps, np.nan, 2 * X - 1):
        fitted = ex.DiscriminativeTrees(n_rounds=3).fit(table, np.array(["no", "yes"])[y])
        np.testing.assert_allclose(
            pickle.loads(pickle.dumps(fitted)).predict_proba(table),
            expected.predict_proba(np.where(gaps, np.nan, X)),
        )
    fitted = ex.DiscriminativeTrees().fit(frame, y)
    assert fitted.rounds_[0, 1][0].first.nodes == tuple("vwxyz")
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(frame[list("zyxwv")])


def test_an_unseen_value_is_a_gap_and_never_a_code():
    X, y = discrete_classes()
    fitted = ex.DiscriminativeTrees().fit(X + 1, y)
    with pytest.warns(ex.DataWarning, match=r"never showed: \(0, 0\)"):
        unseen = fitted.predict_proba([[0, 1, 1, 1, 1]])
    np.testing.assert_array_equal(unseen, fitted.predict_proba([[None, 1, 1, 1, 1]]))
    np.testing.assert_array_equal(
        unseen, fitted.set_params(unseen="gap").predict_proba([[9, 1, 1, 1, 1]])
    )
    with pytest.raises(ValueError, match=r"never showed: \(4, 'x'\)"):
        fitted.set_params(unseen="error").predict([[1, 1, 1, 1, "x"]])


def test_measurements_mix_with_categories():
    X, y = gaussian_classes()
    frame = pd.DataFrame(X).assign(colour=np.array(["red", "blue"])[y]).rename(columns=str)
    assert ex.DiscriminativeTrees().fit(frame, y).score(frame, y) > 0.99
    assert ex.DiscriminativeTrees(bins=3).fit(frame, y).score(frame, y) > 0.99


@both_families
@pytest.mark.parametrize("n_rounds", [1, 4])
def test_weights_are_repeated_rows(classes, n_rounds):
    X, y = classes()
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    weighted, repeated = (ex.DiscriminativeTrees(n_rounds=n_rounds) for _ in range(2))
    weighted.fit(X, y, weights)
    repeated.fit(X.repeat(weights, 0), y.repeat(weights))
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-9)


def test_constants_copies_and_lone_rows_leave_probabilities_finite():
    X, y = gaussian_classes()
    expected = ex.DiscriminativeTrees().fit(X, y).predict_proba(X)
    fitted = ex.DiscriminativeTrees().fit(np.c_[X, np.full(len(X), 0.1)], y)
    np.testing.assert_allclose(fitted.predict_proba(np.c_[X, 1e9 * X[:, 0]]), expected)
    awkward = np.c_[X, X[:, 0], y + 0.5, np.where(y, np.nan, X[:, 1])]
    labels = np.append(y[:-1], 2)
    fitted = ex.DiscriminativeTrees(family="gaussian", n_rounds=3).fit(awkward, labels)
    assert fitted.score(awkward, labels) > 0.99
    np.testing.assert_allclose(fitted.predict_proba(awkward).sum(1), 1)
    with pytest.raises(ValueError, match="overflow"):
        fitted.predict(1e200 * awkward)


def test_boosting_learns_what_no_tree_can():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (3000, 6))
    spins = 2 * X - 1
    y = np.einsum("ni,ij,nj->n", spins, np.triu(rng.normal(size=(6, 6)), 1), spins) > 0
    one, many = (ex.DiscriminativeTrees(n_rounds=rounds).fit(X, y) for rounds in (1, 20))
    assert many.score(X, y) > one.score(X, y) + 0.03
    assert len({edge for each in many.rounds_[False, True] for edge in each.first.edges}) > 5


def test_identical_classes_stop_the_boosting():
    X = np.tile([[0, 1], [1, 0], [1, 1]], (2, 1))
    fitted = ex.DiscriminativeTrees(n_rounds=5, calibrate=False).fit(X, [0, 0, 0, 1, 1, 1])
    assert len(fitted.rounds_[0, 1]) == 1
    np.testing.assert_allclose(fitted.predict_proba(X), 0.5)


@pytest.mark.slow
def test_ten_classes():
    X, y = load_digits(return_X_y=True)
    fitted = ex.DiscriminativeTrees(unseen="gap").fit(X[::2] > 7, y[::2])
    assert len(fitted.rounds_) == 45
    assert fitted.score(X[1::2] > 7, y[1::2]) > 0.9


@pytest.mark.parametrize(
    ("options", "y", "weights", "message"),
    [
        ({}, ["a"] * 4, None, r"only one class, \['a'\]"),
        ({}, [0, 0, 1, 1], [1, 1, 0, 0], "only one class"),
        ({}, ["a", None, "b", "b"], None, "gap in row 1"),
        ({}, [0, 0, 1, 1], [1, -1, 1, 1], "not negative"),
        ({"smoothing": 0}, [0, 0, 1, 1], None, "smoothing must be"),
        ({"calibrate": "no"}, [0, 0, 1, 1], None, "calibrate must be"),
        ({"n_rounds": 0}, [0, 0, 1, 1], None, "n_rounds must be"),
        ({"edge_cost": -1}, [0, 0, 1, 1], None, "edge_cost must be"),
        ({"max_edges": -1}, [0, 0, 1, 1], None, "max_edges must be"),
    ],
)
def test_bad_input_is_refused(options, y, weights, message):
    with pytest.raises(ValueError, match=message):
        ex.DiscriminativeTrees(**options).fit([[0, 1], [1, 0], [1, 1], [0, 0]], y, weights)


def test_too_many_features_are_refused():
    with pytest.raises(ValueError, match="too many cells"):
        ex.DiscriminativeTrees().fit(np.tile([[0], [1]], 50_000), [0, 1])


@pytest.mark.slow
def test_without_scikit_learn_only_the_classifier_is_lost():
    script = (
        "import sys; sys.modules['sklearn'] = None\n"
        "from exponents import *\n"
        "print(round(divergence([0.5, 0.5], [0.25, 0.75]).value, 3))\n"
        "DiscriminativeTrees(n_rounds=2)"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "0.144\n"
    assert run.stderr.splitlines()[-1].startswith("ImportError: this feature needs sklearn")
    assert '".[sklearn]"' in run.stderr


def test_a_classifier_that_the_first_release_pickled_still_predicts():
    stored = Path(__file__).with_name("classifier-f58860d.pickle").read_bytes()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InconsistentVersionWarning)
        fitted, X, expected = pickle.loads(stored)
    np.testing.assert_allclose(fitted.predict_proba(X), expected)
    assert fitted.get_params()["calibrate"] is False
