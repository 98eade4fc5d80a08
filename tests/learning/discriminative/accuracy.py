"""Cross-validated accuracy on public data. Run this module with the folder of the data sets."""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import log_softmax
from scipy.stats import norm
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.naive_bayes import CategoricalNB

import exponents as ex


def data_sets(folder):
    """Features as categoricals, in which "?" is a gap, and labels."""
    spect = [pd.read_csv(folder / f"SPECT.{part}", header=None) for part in ("train", "test")]
    frames = {
        "votes": pd.read_csv(folder / "house-votes-84.data", na_values="?"),
        "mushroom": pd.read_csv(folder / "agaricus-lepiota.data", header=None, na_values="?"),
        "SPECT": pd.concat(spect, ignore_index=True),
    }
    return {
        name: (frame.iloc[:, 1:].astype("category"), pd.factorize(frame.iloc[:, 0])[0])
        for name, frame in frames.items()
    }


def measured(table):
    return all(kind.kind == "f" for kind in table.dtypes)


def quartiles(train, test):
    """Both tables, with their measurements cut at the training rows' quartiles."""
    train, test = train.copy(), test.copy()
    for name in train.select_dtypes(float):
        cuts = [-np.inf, *train[name].quantile([0.25, 0.5, 0.75]), np.inf]
        train[name], test[name] = pd.cut(train[name], cuts), pd.cut(test[name], cuts)
    return train, test


def naive_bayes(train, labels, test):
    """For categories scikit-learn's, with add-one smoothing and a gap as one more state."""
    if measured(train):
        groups = [rows for _, rows in train.groupby(labels)]
        logs = [np.nansum(norm.logpdf(test, rows.mean(), rows.std()), 1) for rows in groups]
        return log_softmax(np.transpose(logs) + np.log(np.bincount(labels)), axis=1)
    train, test = quartiles(train, test)

    def codes(frame):
        return np.column_stack([frame[c].cat.codes % sizes[i] for i, c in enumerate(frame)])

    gaps = train.isna().any() | test.isna().any()
    sizes = [len(train[c].cat.categories) + int(gaps[c]) for c in train]
    fitted = CategoricalNB(min_categories=sizes).fit(codes(train), labels)
    return fitted.predict_log_proba(codes(test))


def chow_liu_trees(train, labels, test):
    """One tree a class, with add-one smoothing."""
    options = {"family": "gaussian"} if measured(train) else {"pseudocount": 1}
    train, test = (train, test) if measured(train) else quartiles(train, test)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ex.DataWarning)  # Some columns are constant in a class.
        trees = [ex.chow_liu(rows, **options) for _, rows in train.groupby(labels)]
    logs = np.column_stack([tree.log_likelihood(test) for tree in trees])
    return log_softmax(logs + np.log(np.bincount(labels)), axis=1)


def discriminative(**options):
    def classify(train, labels, test):
        return ex.DiscriminativeTrees(**options).fit(train, labels).predict_log_proba(test)

    return classify


CLASSIFIERS = {
    "naive Bayes": naive_bayes,
    "Chow-Liu": chow_liu_trees,
    "default": discriminative(),
    "calibrate=False": discriminative(calibrate=False),
    "n_rounds=10": discriminative(n_rounds=10),
}


def cross_validated(classify, X, y, repeats):
    """The accuracy and the log loss, over stratified ten-fold splits."""
    splits = RepeatedStratifiedKFold(n_splits=10, n_repeats=repeats, random_state=0)
    right, losses = [], []
    for train, test in splits.split(X, y):
        logs = classify(X.iloc[train], y[train], X.iloc[test])
        right.extend(logs.argmax(1) == y[test])
        losses.extend(-logs[np.arange(len(test)), y[test]])
    return np.mean(right), np.mean(losses)


if __name__ == "__main__":
    for name, (X, y) in data_sets(Path(sys.argv[1])).items():
        for label, classify in CLASSIFIERS.items():
            accuracy, loss = cross_validated(classify, X, y, repeats=5)
            print(f"{name:9} {label:16} accuracy {accuracy:.2%}  log loss {loss:.4f}")
