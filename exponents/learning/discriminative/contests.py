"""The test between two classes: a pair of trees, or several pairs joined by Real AdaBoost."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array
from exponents.learning.discriminative.classes import MOST_CELLS, Background, ClassDistribution
from exponents.learning.spanning import maximum_spanning_links
from exponents.models.forest import Forest
from exponents.models.inference import read_evidence, row_log_likelihoods
from exponents.models.tree import Tree

# Gains are rounded to this many decimals, so that the order of a sum does not choose an edge.
_DECIMALS = 12


@dataclass(frozen=True)
class Shape:
    """Which edges a class's tree may have."""

    max_edges: int | None
    edge_cost: float

    def best_tree(self, own: ClassDistribution, rival: ClassDistribution) -> Tree:
        """Kruskal's first edges are the best forest of their number, so stopping early is exact."""
        nodes, (u, v) = own.rows.nodes, own.background.links.T
        gains = np.zeros((len(nodes), len(nodes)))
        gains[u, v] = gains[v, u] = own.gains(rival).round(_DECIMALS)
        links = maximum_spanning_links(gains)[: self.max_edges]
        links = links[gains[tuple(links.T)] > self.edge_cost]
        return own.tree(Forest.from_links(nodes, links.tolist()))


@dataclass(frozen=True)
class Round:
    """One term of the log odds: ``weight * (log first(x) - log second(x) + offset)``.

    Attributes
    ----------
    first, second : DiscreteTree or GaussianTree
        The models of the two classes.
    offset : float
        The log odds of the classes before ``x`` is seen.
    weight : float
    """

    first: Tree
    second: Tree
    offset: float
    weight: float = 1.0

    def log_odds(self, evidence: Array) -> Array:
        first, second = (row_log_likelihoods(tree, evidence) for tree in (self.first, self.second))
        return self.weight * (first - second + self.offset)


def fit_contests(
    classes: list[Dataset], background: Background, shape: Shape, n_rounds: int
) -> dict[tuple[int, int], list[Round]]:
    """The rounds of every pair of classes."""
    describe = functools.lru_cache(max(2, MOST_CELLS // (background.cells + 1)))(
        background.describe
    )
    contests = {}
    for i, j in itertools.combinations(range(len(classes)), 2):
        offset = float(np.log(classes[i].total) - np.log(classes[j].total))
        opening = _round(describe(classes[i]), describe(classes[j]), offset, shape)
        contests[i, j] = [opening]
        if n_rounds > 1:
            pair = classes[i], classes[j]
            contests[i, j] = _boosted(opening, pair, background.describe, shape, n_rounds)
    return contests


def _round(p: ClassDistribution, q: ClassDistribution, offset: float, shape: Shape) -> Round:
    return Round(shape.best_tree(p, q), shape.best_tree(q, p), offset)


def _boosted(
    weak: Round,
    pair: tuple[Dataset, Dataset],
    describe: Callable[[Dataset], ClassDistribution],
    shape: Shape,
    n_rounds: int,
) -> list[Round]:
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
        if weight == 0 or len(rounds) == n_rounds:
            return rounds
        margins += weight * steps
        sides = np.split(margins, [pair[0].rows])
        (p, p_loss), (q, q_loss) = map(_reweighted, pair, sides)
        weak = _round(describe(p), describe(q), p_loss - q_loss, shape)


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

    if descent(0) <= 1e-12:
        return 0.0
    return 1.0 if descent(1) >= 0 else brentq(descent, 0, 1, xtol=1e-15)


def coupled(log_odds: Array) -> Array:
    """Each row's log probabilities, from ``log_odds[i, j, row]`` of class ``i`` against ``j``.

    ``P(i)`` is proportional to ``1 / sum over j of exp(-log_odds[i, j])``, which is Bayes's rule
    if the odds agree. A class is judged by its worst contests, so no lopsided win can carry it.
    """
    scores = -np.logaddexp.reduce(-log_odds, axis=1)
    return (scores - np.logaddexp.reduce(scores)).T
