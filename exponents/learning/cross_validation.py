"""Choose CLThres's ``beta`` by the likelihood of held-out rows."""

from collections.abc import Iterator

import numpy as np

from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array
from exponents.formulas.information import gaussian_information, table_density
from exponents.learning.correlations import Correlations
from exponents.learning.counts import Counts
from exponents.learning.forest_path import ForestPath
from exponents.learning.pairs import pair_counts
from exponents.learning.ranking import Penalty
from exponents.models.model import Seed

BETAS = np.arange(1, 40) / 40
# Spread evenly over a pair's table, so that a cell unseen in training has a finite cost.
_PRIOR_SAMPLES = 4.0


def cross_validated_beta(dataset: Dataset, folds: int, rng: Seed, penalty: Penalty) -> float:
    """The ``beta`` of the sparsest forests that score within one standard error of the best."""
    if (samples := dataset.samples) < 2 * folds:
        raise ValueError(f"{folds} folds need at least {2 * folds} samples, not {samples:.0f}")
    splits = _splits(dataset, folds, np.random.default_rng(rng))
    scores = np.array([_scores(ForestPath(train, penalty=penalty), test) for train, test in splits])
    shortfalls = scores[:, [scores.sum(0).argmax()]] - scores
    close = shortfalls.mean(0) <= shortfalls.std(0, ddof=1) / np.sqrt(folds)
    # A range of betas gives the same forests; its middle is furthest from both kinds of error.
    same = BETAS[(scores == scores[:, [close.argmax()]]).all(0)]
    return float(same[(len(same) - 1) // 2])


def _splits(
    dataset: Dataset, folds: int, rng: np.random.Generator
) -> Iterator[tuple[Dataset, Dataset]]:
    if dataset.weights is None or dataset.sample_worth != 1:
        fold_of = rng.permutation(dataset.rows) % folds
        for fold in range(folds):
            yield dataset.take(fold_of != fold), dataset.take(fold_of == fold)
        return
    # A row that stands for several samples is shared among the folds.
    for held in rng.multinomial(dataset.weights.astype(np.int64), np.full(folds, 1 / folds)).T:
        yield dataset.with_weights(dataset.weights - held), dataset.with_weights(held)


def _scores(path: ForestPath, test: Dataset) -> Array:
    """For each beta, the held-out log-likelihood above that of independent columns.

    It is a sum over edges of information densities, each over the rows that hold both ends.
    """
    if isinstance(path.pairs, Correlations):
        gains = _gaussian_gains(path.pairs, path.links, test)
    else:
        gains = _table_gains(path.pairs, path.links, test)
    return np.array([gains[path.kept(beta=b)].sum() for b in BETAS])


def _table_gains(pairs: Counts, links: Array, test: Dataset) -> Array:
    seen, starts = pairs.tables(links)
    held_out, _ = pair_counts(test).tables(links)
    seen, gains = seen * pairs.dataset.sample_worth, np.empty(len(links))
    for index, shape in enumerate(test.sizes[links]):
        cells = slice(starts[index], starts[index + 1])
        table = seen[cells].reshape(shape) + _PRIOR_SAMPLES / shape.prod()
        gains[index] = held_out[cells] @ table_density(table / table.sum(), np).ravel()
    return gains


def _gaussian_gains(pairs: Correlations, links: Array, test: Dataset) -> Array:
    weights = 1.0 if test.weights is None else test.weights
    gains = np.empty(len(links))
    for index, (ends, rho) in enumerate(zip(links, pairs.correlations(links), strict=True)):
        u, v = (test.columns[ends] - pairs.means[ends, None]) / pairs.scales[ends, None]
        # The residual of v given u stays accurate where rho is close to 1.
        explained = v**2 - (v - rho * u) ** 2 / (1 - rho**2)
        gains[index] = np.nansum(weights * (gaussian_information(rho**2, np) + explained / 2))
    return gains
