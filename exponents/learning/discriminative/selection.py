"""Choose the classifier's forests by cross-validation, and calibrate its probabilities.

Each candidate is a way to give every class a forest. The held-out rows score all of them, and
the one whose calibrated probabilities predict those rows' classes best is fitted to all rows.
"""

import dataclasses
import itertools
from collections.abc import Callable

import numpy as np

from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array
from exponents.learning.discriminative.calibration import HeldOutScores
from exponents.learning.discriminative.candidates import CandidateTrees, ForestKind
from exponents.learning.discriminative.classes import Background, pooled_rows
from exponents.learning.discriminative.folds import stratified_folds
from exponents.learning.discriminative.rounds import PairLearner, PairRounds, Round, prior_log_odds
from exponents.models.inference import read_evidence, row_log_likelihoods

# Once every class has held out this many rows, further folds would hardly change the calibration.
_ENOUGH_ROWS = 1000
# A candidate must beat every simpler one by this many nats of held-out log-likelihood.
_PARSIMONY = 1.0


def selected_rounds(classes: list[Dataset], background: Background) -> PairRounds:
    """One calibrated round for each pair of classes, from the best `ForestKind`."""

    def score(training: list[Dataset], held_out: Dataset) -> Array:
        fitted = list(map(CandidateTrees(training, background).trees, ForestKind))
        evidence = read_evidence(fitted[0][0], held_out)
        return np.array([[row_log_likelihoods(tree, evidence) for tree in each] for each in fitted])

    scores = _cross_validated(classes, background, score)
    calibrations = [each.calibrated() for each in scores]
    fits = np.array([each.log_likelihood for each in calibrations])
    best = int(np.argmax(fits >= fits.max() - _PARSIMONY))
    calibration = scores[best].shrunk(calibrations[best])
    slope, intercepts = calibration.slope, calibration.intercepts.tolist()
    candidate = list(ForestKind)[best] if slope else ForestKind.NAIVE_BAYES
    trees = CandidateTrees(classes, background).trees(candidate)
    if not slope:  # The base rate: the classes share one tree, which cancels from their odds.
        trees, slope = [trees[0]] * len(trees), 1.0
    return {
        (i, j): [Round(trees[i], trees[j], (intercepts[i] - intercepts[j]) / slope, slope)]
        for i, j in itertools.combinations(range(len(classes)), 2)
    }


def calibrated_rounds(classes: list[Dataset], learner: PairLearner) -> PairRounds:
    """The rounds that ``learner`` gives, with each pair of classes calibrated on its own."""

    def score(training: list[Dataset], held_out: Dataset) -> Array:
        rounds = learner.all_pairs(training)[0, 1]
        evidence = read_evidence(rounds[0].first, held_out)
        odds = sum(each.log_odds(evidence) for each in rounds) - prior_log_odds(*training)
        return np.array([[odds, np.zeros(held_out.rows)]])

    calibrated = {}
    for i, j in itertools.combinations(range(len(classes)), 2):
        pair = [classes[i], classes[j]]
        [scores] = _cross_validated(pair, learner.background, score)
        calibration = scores.shrunk(scores.calibrated())
        slope, (first, second) = calibration.slope, calibration.intercepts
        shift = float(first - second) - slope * prior_log_odds(*pair)
        calibrated[i, j] = _rescaled(learner.all_pairs(pair)[0, 1], slope, shift)
    return calibrated


def _cross_validated(
    classes: list[Dataset],
    background: Background,
    score: Callable[[list[Dataset], Dataset], Array],
) -> list[HeldOutScores]:
    """``score(training, held_out)[candidate, class, row]`` over the folds, by candidate."""
    scores, labels, weights, counts = [], [], [], np.zeros(len(classes))
    for training, held_out in stratified_folds(classes, background):
        rows, sizes = pooled_rows(held_out), [each.rows for each in held_out]
        scores.append(score(training, rows))
        labels.append(np.repeat(range(len(classes)), sizes))
        weights.append(rows.row_weights)
        counts += [each.total for each in held_out]
        if counts.min() >= _ENOUGH_ROWS:
            break
    totals = np.array([rows.total for rows in classes])
    log_shares = np.log(totals) - np.log(totals.sum())
    truth = np.concatenate(labels), np.concatenate(weights)
    return [HeldOutScores(each, *truth, log_shares) for each in np.concatenate(scores, axis=2)]


def _rescaled(rounds: list[Round], slope: float, shift: float) -> list[Round]:
    """Rounds whose log odds are ``slope`` times these, plus ``shift``."""
    first, *rest = (dataclasses.replace(each, weight=each.weight * slope) for each in rounds)
    if first.weight == 0:  # Then only a round of one tree against itself can carry the shift.
        return [first, *rest, Round(first.first, first.first, shift)]
    return [dataclasses.replace(first, offset=first.offset + shift / first.weight), *rest]
