"""The divergence of two models on each of many subsets: in floats, where they suffice."""

import contextlib
import functools
import math
import sys
from collections.abc import Callable

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.topics.divergences.aligned_models import AlignedModel
from exponents.topics.divergences.log_tables import LogTables, divergence_log_terms
from exponents.topics.divergences.rounding import NEAR_UNDERFLOW, Rounded
from exponents.topics.divergences.routes import exact_divergence
from exponents.topics.salient.normal_divergences import (
    SubsetMoments,
    WhitenedPair,
    pairwise_moments,
)
from exponents.topics.salient.subset_divergences import Scorer, Smoothing, table_divergences
from exponents.topics.salient.trials import FullTables

# A node with less of its variance left than this magnifies rounding past what counts as a tie.
# Down to the second share, a score is still right to the third, relatively or absolutely.
_SAFE_VARIANCE, _LEAST_VARIANCE, _ROUGH_ERROR = 1e-4, 1e-12, 0.01


def listing_scorer(p: AlignedModel, q: AlignedModel) -> Scorer:
    """Sums the two full tables onto each subset, unless they underflow."""
    full = FullTables.of(p, q)
    if full.probabilities.min() < NEAR_UNDERFLOW:
        logs = np.array([model.log_table(range(len(model))) for model in (p, q)])
        if logs.min(initial=0, where=logs > -np.inf) < math.log(NEAR_UNDERFLOW):
            return _table_scorer(p, q)
    weights = full.probabilities.reshape(1, -1)
    return lambda subsets: full.divergences(weights, subsets, Smoothing())[0]


def subset_scorer(p: AlignedModel, q: AlignedModel, dense: bool) -> Scorer:
    """Works out each subset's own distribution. ``dense`` says that most pairs will be needed."""
    return _normal_scorer(p, q, dense) if p.model.is_gaussian else _table_scorer(p, q)


def _as_score(rounded: Rounded | None) -> float:
    """The nearest float that is finite if the value is."""
    assert rounded is not None
    return math.inf if rounded.value == math.inf else min(float(rounded.value), sys.float_info.max)


def _table_scorer(p: AlignedModel, q: AlignedModel) -> Scorer:
    first, second = _table_maker(p), _table_maker(q)

    def score(subsets: Array) -> Array:
        tables, underflowing = list[Array](), []
        for index, subset in enumerate(subsets.tolist()):
            (ours, sound), (theirs, also_sound) = first(subset), second(subset)
            tables += ours, theirs
            # Only a small cell of the second table can make a small cell of either matter.
            if not (sound and also_sound) and theirs.min() < NEAR_UNDERFLOW:
                underflowing.append(index)
        offsets = np.cumsum([0] + [table.size for table in tables])[::2].copy()
        scores = table_divergences(np.concatenate(tables, axis=None, dtype=float), offsets)
        for index in underflowing:
            logs = LogTables(*(model.restricted(subsets[index].tolist()) for model in (p, q)))
            scores[index] = _as_score(logs.total(divergence_log_terms))
        return scores

    return score


def _table_maker(model: AlignedModel) -> Callable[[list[int]], tuple[Array, bool]]:
    """From nodes to their table, and whether it is known to be free of underflow."""

    @functools.cache
    def pair_tables() -> Callable[[int, int], Array] | None:
        with contextlib.suppress(FloatingPointError):
            return model.pair_tables(np) if model.markov else None
        return None

    def table(nodes: list[int]) -> tuple[Array, bool]:
        if len(nodes) <= 2 and (pair := pair_tables()) is not None:
            with contextlib.suppress(FloatingPointError):
                return pair(*[-1, *nodes][-2:]), True
        return model.table(nodes), False

    return table


def _normal_scorer(p: AlignedModel, q: AlignedModel, dense: bool) -> Scorer:
    first, second = _moments(p, dense), _moments(q, dense)

    def score(subsets: Array) -> Array:
        pair = WhitenedPair(first(subsets), second(subsets), _LEAST_VARIANCE)
        scores, rough = pair.divergences(), pair.least_variances() < _SAFE_VARIANCE
        if dense and rough.any():  # An exhaustive search needs only its two best scores.
            runner_up = np.sort(np.nan_to_num(scores, posinf=0))[-2:][0]
            rough &= scores >= runner_up - _ROUGH_ERROR * (1 + runner_up)
        for index in np.flatnonzero(rough | ~np.isfinite(scores)):
            subset = subsets[index].tolist()
            scores[index] = _as_score(exact_divergence(p.restricted(subset), q.restricted(subset)))
        return scores

    return score


def _moments(aligned: AlignedModel, dense: bool) -> SubsetMoments:
    model, positions = aligned.model.as_gaussian(), np.array(aligned.positions)
    means, scales = model.means[positions].astype(float), model.scales_at(aligned.positions)
    if dense:
        matrix = model.joint_at(aligned.positions)
        return pairwise_moments(means, scales, lambda links: matrix[tuple(links.T)])

    def correlations(links: Array) -> Array:
        (u, v), rho = positions[links].T, np.full(len(links), np.nan)
        if aligned.markov:
            tree = model.as_gaussian_tree()
            for child, parent in (u, v), (v, u):
                joined = tree.forest.parents[child] == parent
                rho[joined] = tree.rho.floats[child[joined]]
        for i in np.flatnonzero(np.isnan(rho)):
            rho[i] = model.joint_at([u[i], v[i]])[0, 1]
        return rho

    return pairwise_moments(means, scales, correlations)
