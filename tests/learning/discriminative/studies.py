"""Simulated classification tables. Each function gives ``n`` rows of one fixed population."""

import numpy as np
import pandas as pd

import exponents as ex
from tests.topics.divergences.examples import random_discrete


def shifted(n, rng, shares=(0.79, 0.21), d=50, shift=0.12, rho=0.0):
    """Measurements along a chain of correlation ``rho``, whose means differ a little by class."""
    y = rng.choice(len(shares), n, p=shares)
    means = shift / np.sqrt(2) * np.random.default_rng(0).normal(size=(len(shares), d))
    noise = ex.GaussianTree.chain([rho] * (d - 1)).sample(n, rng=rng) if rho else None
    X = (rng.normal(size=(n, d)) if noise is None else noise) + means[y]
    return pd.DataFrame(X).rename(columns=str), y


def genotypes(n, rng, cuts=(0, 1.2), **options):
    X, y = shifted(n, rng, **options)
    return X.apply(lambda column: pd.Categorical(np.digitize(column, cuts))), y


def mixed(n, rng, **options):
    X, y = shifted(n, rng, **options)
    for name in X.columns[::2]:
        X[name] = pd.Categorical(np.digitize(X[name], (0, 1.2)))
    return X, y


def with_gaps(study, share=0.15):
    def draw(n, rng):
        X, y = study(n, rng)
        return X.mask(rng.random(X.shape) < share), y

    return draw


def different_trees(n, rng, shares=(0.7, 0.3), d=20, states=3, concentration=12):
    """Each class is a random tree of its own."""
    y, fixed = rng.choice(len(shares), n, p=shares), np.random.default_rng(0)
    X = np.empty((n, d), dtype=int)
    for label in range(len(shares)):
        model = random_discrete([states] * d, fixed, concentration=concentration, nodes=range(d))
        X[y == label] = model.sample(np.count_nonzero(y == label), rng=rng)
    return pd.DataFrame(X).rename(columns=str).astype("category"), y


def different_correlations(n, rng, d=30, changed=3):
    """Both classes share a strong chain, but for a few of its edges."""
    y, X = (rng.random(n) < 0.25).astype(int), np.empty((n, d))
    for label, rho in enumerate([0.6, 0.2]):
        chain = ex.GaussianTree.chain([rho] * changed + [0.7] * (d - 1 - changed))
        X[y == label] = chain.sample(np.count_nonzero(y == label), rng=rng)
    return pd.DataFrame(X).rename(columns=str), y


def one_weak_pair(n, rng, d=12):
    """Features that share a factor; in one class, two of them are less alike than the rest."""
    y, X = rng.integers(2, size=n), rng.normal(size=(n, d))
    X[:, 1] = np.where(y, 0.3 * X[:, 1] - 0.95 * X[:, 0], X[:, 1])
    return pd.DataFrame(X + 1.3 * rng.normal(size=(n, 1))).rename(columns=str), y


def _with(study, **options):
    return lambda n, rng: study(n, rng, **options)


STUDIES = {
    "measurements": shifted,
    "correlated measurements": _with(shifted, rho=0.6),
    "measurements with gaps": with_gaps(_with(shifted, rho=0.4, shift=0.2)),
    "measurements, four classes": _with(shifted, shares=(0.5, 0.3, 0.15, 0.05), d=20, shift=0.3),
    "a few correlations differ": different_correlations,
    "one weak pair differs": one_weak_pair,
    "genotypes": _with(genotypes, shift=0.18),
    "linked genotypes": _with(genotypes, rho=0.8, shift=0.15),
    "rare bits": _with(genotypes, cuts=(1.6,), shift=0.3, shares=(0.9, 0.1)),
    "genotypes with gaps": with_gaps(_with(genotypes, rho=0.5, shift=0.2)),
    "different trees": different_trees,
    "different trees, five classes": _with(different_trees, shares=(0.4, 0.3, 0.1, 0.1, 0.1), d=10),
    "different trees, eight states": _with(different_trees, states=8, d=10, concentration=4),
    "mixed, with gaps": with_gaps(_with(mixed, rho=0.4, shift=0.2), 0.05),
}
