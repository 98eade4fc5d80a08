"""Folds for cross-validation that depend on what the rows hold, and on nothing else.

The order of rows or columns, the names of states, the units of measurements, and whether a row
is repeated or given a weight, all leave the folds as they are.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np

from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array
from exponents.learning.discriminative.classes import Background

FOLDS = 5
# Copies of a row are separate samples if chance could repeat it: if independent features would
# show it this many times, or if it makes up this share of its class. Other copies, as upsampling
# or a bootstrap leaves them, must share a fold, or the held-out rows would not be new.
_REPEATS_BY_CHANCE = 0.01
# The most samples that a multinomial draw can count.
_MOST_SAMPLES = 2**62


def stratified_folds(
    classes: list[Dataset], background: Background
) -> Iterator[tuple[list[Dataset], list[Dataset]]]:
    """For each fold, every class's training rows and its held-out rows.

    A class that would be left without training rows holds none out.
    """
    classes = [_distinct_rows(rows) for rows in classes]
    fold_weights = [_fold_weights(rows, background) for rows in classes]
    for fold in range(FOLDS):
        training, held_out = [], []
        for rows, weights in zip(classes, fold_weights, strict=True):
            rest = np.delete(weights, fold, axis=1).sum(1)
            training.append(_weighted(rows, rest if rest.any() else rows.row_weights))
            held_out.append(_weighted(rows, weights[:, fold] * rest.any()))
        yield training, held_out


def _weighted(rows: Dataset, weights: Array) -> Dataset:
    kept = weights[weights > 0]
    return rows.take(weights > 0).with_weights(None if (kept == 1).all() else kept)


def _distinct_rows(rows: Dataset) -> Dataset:
    columns, counts = rows.distinct_rows()
    return dataclasses.replace(rows, columns=columns, weights=counts)


def _fold_weights(rows: Dataset, background: Background) -> Array:
    """The weight that each of some distinct rows gives to each fold."""
    surprisals, counts = background.surprisals(rows), rows.row_weights
    divisible = np.zeros(rows.rows, dtype=bool)
    if not rows.is_gaussian:
        repeats = np.maximum(rows.total * np.exp(-surprisals), counts / rows.total)
        divisible = (counts >= 2) & (repeats > _REPEATS_BY_CHANCE)
    # Rows are dealt in the order of their surprisal, by a generator that only shuffles.
    order, rng = np.argsort(surprisals, kind="stable"), np.random.default_rng(0)
    whole, divided = order[~divisible[order]], order[divisible[order]]
    weights = np.zeros((rows.rows, FOLDS))
    weights[whole, rng.permutation(len(whole)) % FOLDS] = counts[whole]
    samples = np.minimum(counts[divided], _MOST_SAMPLES).astype(np.int64)
    drawn = rng.multinomial(samples, np.full(FOLDS, 1 / FOLDS))
    weights[divided] = drawn * (counts[divided] / samples)[:, None]
    return weights
