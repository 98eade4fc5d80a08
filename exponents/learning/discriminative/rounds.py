"""The thesis's test between two classes: a pair of trees, or several joined by Real AdaBoost.

The trees ``P`` and ``Q`` maximise ``sum (p - q) log(P / Q)``. That splits into two maximum
spanning tree problems, over the gains in `classes` (algorithm 1). Boosting refits the pair to
reweighted rows, and adds up the log odds (algorithm 2). Source: V. Y. F. Tan, PhD thesis, MIT
(2011), chapter 6.
"""

import functools
import itertools
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array
from exponents.learning.discriminative.classes import (
    MOST_CELLS,
    Background,
    ClassDistribution,
    typical_size,
)
from exponents.learning.spanning import maximum_spanning_links
from exponents.models.forest import Forest
from exponents.models.inference import read_evidence, row_log_likelihoods
from exponents.models.tree import Tree

# Gains are rounded to this many decimals, so that the order of a sum does not choose an edge.
_DECIMALS = 12
# A round whose loss falls more slowly than this is rounding, and ends the boosting.
_LEAST_DESCENT = 1e-12


@dataclass(frozen=True)
class Round:
    """One term of the log odds: ``weight * (log first(x) - log second(x) + offset)``.

    Attributes
    ----------
    first, second : DiscreteTree or GaussianTree
        The models of the two classes.
    offset : float
        Without calibration, the log odds of the classes before ``x`` is seen.
    weight : float
        Below 1 where the trees' likelihood ratio overstates the evidence.
    """

    first: Tree
    second: Tree
    offset: float
    weight: float = 1.0

    def log_odds(self, evidence: Array) -> Array:
        """This term for each row of what `read_evidence` gives."""
        trees = self.first, self.second
        return self.combined(*(row_log_likelihoods(tree, evidence) for tree in trees))

    def combined(self, first: Array, second: Array) -> Array:
        """This term, from the log-likelihoods of the two trees."""
        return self.weight * (first - second + self.offset)


#: The rounds of each pair of classes, by their positions.
PairRounds = dict[tuple[int, int], list[Round]]


def prior_log_odds(first: Dataset, second: Dataset) -> float:
    return float(np.log(first.total) - np.log(second.total))


def heaviest_forest(weights: Array, size: int) -> tuple[Array, Array]:
    """The maximum spanning tree of weights listed like `Background.links`, heaviest edge first.

    Its first edges are the best forest of their number. Returns the links, and their places in
    the list.
    """
    matrix = np.zeros((size, size))
    matrix[~np.tri(size, dtype=bool)] = weights.round(_DECIMALS)
    links = maximum_spanning_links(matrix + matrix.T)
    u, v = links.T
    return links, u * (2 * size - u - 3) // 2 + v - 1


@dataclass(frozen=True)
class PairLearner:
    """Learns the rounds of two classes.

    With ``screened``, a pair whose dependence in a class chance could explain gains nothing there.
    """

    background: Background
    max_edges: int | None
    edge_cost: float
    n_rounds: int
    screened: bool

    def all_pairs(self, classes: list[Dataset]) -> PairRounds:
        """The rounds of every pair of classes."""
        held = max(2, MOST_CELLS // (self.background.cells + 1))
        describe = functools.lru_cache(held)(self.background.describe)
        typical, rounds = typical_size(classes), {}
        for i, j in itertools.combinations(range(len(classes)), 2):
            pair = classes[i], classes[j]
            p, q = (describe(rows, typical) for rows in pair)
            first = self._round(p, q, prior_log_odds(*pair))
            rounds[i, j] = self._boosted(first, pair) if self.n_rounds > 1 else [first]
        return rounds

    def _round(self, p: ClassDistribution, q: ClassDistribution, offset: float) -> Round:
        return Round(self._best_tree(p, q), self._best_tree(q, p), offset)

    def _best_tree(self, own: ClassDistribution, other: ClassDistribution) -> Tree:
        gains, nodes = own.gains(other), own.rows.nodes
        if self.screened:
            excess = own.informations - own.chance_levels
            gains = np.where(excess > 0, gains, np.minimum(gains, 0) + excess)
        links, places = heaviest_forest(gains, len(nodes))
        links = links[gains[places].round(_DECIMALS) > self.edge_cost][: self.max_edges]
        return own.tree(Forest.from_links(nodes, links.tolist()))

    def _boosted(self, weak: Round, pair: tuple[Dataset, Dataset]) -> list[Round]:
        """Each round lowers the loss ``sum of exp(-margin / 2)``; a margin is the true log odds."""
        evidence = np.concatenate([read_evidence(weak.first, rows) for rows in pair])
        signs = np.repeat([1, -1], [rows.rows for rows in pair])
        given = np.log(np.concatenate([rows.row_weights for rows in pair]))
        margins, rounds = np.zeros(len(signs)), list[Round]()
        while True:
            steps = signs * weak.log_odds(evidence)
            weight = _best_step(given - margins / 2, steps / 2)
            if weight > 0 or not rounds:
                rounds.append(Round(weak.first, weak.second, weak.offset, weight))
            if weight == 0 or len(rounds) == self.n_rounds:
                return rounds
            margins += weight * steps
            (p, p_loss), (q, q_loss) = map(_reweighted, pair, np.split(margins, [pair[0].rows]))
            describe = functools.partial(self.background.describe, typical=typical_size([p, q]))
            weak = self._round(describe(p), describe(q), p_loss - q_loss)


def _reweighted(rows: Dataset, margins: Array) -> tuple[Dataset, float]:
    """The rows weighted by their loss, and the logarithm of its sum.

    The weights add up to the effective number of rows, so that smoothing grows as they concentrate.
    """
    losses = np.exp((margins.min() - margins) / 2)
    weights = rows.row_weights * losses
    total = weights.sum()
    log_loss = float(np.log(total) - margins.min() / 2)
    return rows.with_weights(weights * (total / (weights @ losses))), log_loss


def _best_step(log_weights: Array, steps: Array) -> float:
    """The ``c`` in [0, 1] with the least ``sum of exp(log_weights - c steps)``.

    Without the upper limit, a round that makes no mistake would get an infinite weight.
    """
    from scipy.optimize import brentq

    def descent(c: float) -> float:
        return softmax(log_weights - c * steps) @ steps

    if descent(0) <= _LEAST_DESCENT:
        return 0.0
    return 1.0 if descent(1) >= 0 else brentq(descent, 0, 1, xtol=1e-15)


def coupled(log_odds: Array) -> Array:
    """Each row's log probabilities, from ``log_odds[i, j, row]`` of class ``i`` against ``j``.

    ``P(i)`` is proportional to ``1 / sum over j of exp(-log_odds[i, j])``, which is Bayes's rule
    if the odds agree. A class is held to its lowest odds, so no one lopsided pair can decide.
    """
    scores = -np.logaddexp.reduce(-log_odds, axis=1)
    return (scores - np.logaddexp.reduce(scores)).T
