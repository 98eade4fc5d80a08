"""Strata of errors that may take several crossovers at once, for which all nodes are annealed.

That is so with ``wrong_edges``, and where several trees are right. The deficit is the total score
of the best spanning tree, less that of the best wrong tree of the stratum. It is 0 exactly on the
stratum, and for informations it is a log-likelihood ratio, so that all wrong trees come within
reach at about the same multiplier.

Among a few nodes each wrong tree is a stratum. Among more, a stratum is the wrong trees that lack
one true edge or, where several trees are right, that have one weak pair.
"""

import itertools

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.bits import popcount
from exponents.learning.rule import ChowLiuRule
from exponents.models.model import ForestModel
from exponents.probabilities.annealing.scores import PairScores, pair_scores
from exponents.probabilities.annealing.stratum import Moves, Particles, Stratum
from exponents.probabilities.annealing.verdicts import Verdicts
from exponents.probabilities.tally import Tally
from exponents.runtime.kernels import inlined, kernel

#: Up to here there are at most 125 spanning trees, and each wrong one is a stratum.
FEW_NODES = 5
#: A set of a tree's edges is held in one machine word.
MOST_NODES = 64
# The measured cost of a deficit, for each pair.
_PAIR_SECONDS = 2.5e-8
_NO_PAIR = -1
# The deficit where a stratum holds no tree at all.
_UNREACHABLE = 1e30


class WrongTreeStratum(Stratum):
    """What the strata share: the scores of all pairs, and the best trees under them."""

    def __init__(self, scores: PairScores, moves: Moves, verdicts: Verdicts) -> None:
        self._scores, self._moves, self._verdicts = scores, moves, verdicts
        self.seconds = _PAIR_SECONDS * len(scores.pairs)

    @property
    def moves(self) -> Moves:
        return self._moves

    def _constrained_scores(self, statistics: Array) -> Array:
        """The scores, with required and forbidden pairs moved so far that no best tree errs."""
        scores, known = self._scores.scored(statistics).scores, self._verdicts.known_edges
        if len(known.required) or len(known.forbidden):
            far = len(self._scores.positions) * (
                np.ptp(scores, axis=1, keepdims=True) + self._scores.n
            )
            scores[:, known.required] += far
            scores[:, known.forbidden] -= far
        return scores

    def _best_trees(
        self, scores: Array, most_level: int, lacks: int = _NO_PAIR, has: int = _NO_PAIR
    ) -> Array:
        totals, truth = np.empty((2, len(scores))), self._verdicts.truth
        _best_trees(scores, self._scores.pairs, truth.levels, most_level, lacks, has, totals)
        return totals

    def _rounded(self, deficits: Array) -> Array:
        return np.where(deficits > len(self._scores.positions) * self._scores.rounding, deficits, 0)


class OneTree(WrongTreeStratum):
    """The learner returns one wrong tree, a mask over the pairs."""

    def __init__(self, scores: PairScores, moves: Moves, verdicts: Verdicts, tree: Array) -> None:
        super().__init__(scores, moves, verdicts)
        self._tree = tree

    def deficits(self, statistics: Array) -> Array:
        scores = self._constrained_scores(statistics)
        best = self._best_trees(scores, int(self._verdicts.truth.levels.sum()))[0]
        return self._rounded(best - scores @ self._tree)

    def shares(
        self, inside: Particles, rng: np.random.Generator, tally: Tally, weight: float, stop: Array
    ) -> Array:
        ranked = self._scores.ranked(inside, stop)
        spanning = self._verdicts.learnt(ranked._replace(kept=None), rng)
        learnt = spanning if ranked.kept is None else spanning & ranked.kept
        return self._verdicts.errors(learnt, (spanning == self._tree).all(axis=1), tally, weight)


class TreesByPair(WrongTreeStratum):
    """The learner returns a wrong tree that lacks the true edge ``pair``, or has the weak one."""

    # Such a deficit is nearly normal, and a straighter path needs fewer stages.
    convexity = 0.15
    # It has many modes, and moves that are fitted to those of the pilot run freeze in the others.
    may_fit = False

    def __init__(self, scores: PairScores, moves: Moves, verdicts: Verdicts, pair: int) -> None:
        super().__init__(scores, moves, verdicts)
        truth, self._pair = verdicts.truth, pair
        self._most_level = int(truth.levels[truth.true].sum()) - 1
        if truth.unique:
            # A spanning tree of a forest has some false edges in any case.
            joins = len(truth.order) - 1 - np.count_nonzero(truth.true)
            self._most_level -= verdicts.wrong_edges - int(joins)

    def deficits(self, statistics: Array) -> Array:
        scores, unique = self._constrained_scores(statistics), self._verdicts.truth.unique
        pairs = (self._pair, _NO_PAIR) if unique else (_NO_PAIR, self._pair)
        return self._rounded(self._best_trees(scores, self._most_level, *pairs)[1])

    def shares(
        self, inside: Particles, rng: np.random.Generator, tally: Tally, weight: float, stop: Array
    ) -> Array:
        verdicts = self._verdicts
        learnt = verdicts.learnt(self._scores.ranked(inside, stop), rng)
        held = (~learnt if verdicts.truth.unique else learnt) & _telling_pairs(verdicts)
        shares = held[:, self._pair] / np.maximum(np.count_nonzero(held, axis=1), 1)
        return verdicts.errors(learnt, shares, tally, weight)


def _telling_pairs(verdicts: Verdicts) -> Array:
    """Every wrong tree lacks one of the true edges, and has one of the weak pairs."""
    truth, known = verdicts.truth, verdicts.known_edges
    telling = truth.true.copy() if truth.unique else truth.levels < truth.levels.max()
    telling[known.required if truth.unique else known.forbidden] = False
    return telling


def wrong_tree_strata(
    model: ForestModel, n: int, rule: ChowLiuRule, verdicts: Verdicts
) -> list[Stratum]:
    """The strata of an error of a rule that returns a spanning tree."""
    truth, d = verdicts.truth, len(model.nodes)
    scores = pair_scores(model, truth.order, n, rule)
    shared = scores, scores.moves(), verdicts
    if d > FEW_NODES:
        return [
            TreesByPair(*shared, pair) for pair in np.flatnonzero(_telling_pairs(verdicts)).tolist()
        ]
    trees, known = _spanning_trees(scores.pairs, d), verdicts.known_edges
    trees = trees[trees[:, known.required].all(axis=1) & ~trees[:, known.forbidden].any(axis=1)]
    return [OneTree(*shared, tree) for tree in trees[verdicts.wrong(trees)]]


def _spanning_trees(pairs: Array, d: int) -> Array:
    """Every spanning tree as a mask: the sets of ``d - 1`` pairs with independent incidences."""
    chosen = np.array(list(itertools.combinations(range(len(pairs)), d - 1)))
    incidences = (np.eye(d)[pairs[:, 0]] - np.eye(d)[pairs[:, 1]])[:, 1:]
    chosen = chosen[np.abs(np.linalg.det(incidences[chosen])) > 0.5]
    return np.eye(len(pairs), dtype=bool)[chosen].any(axis=1)


@inlined
def _prim(weights: Array, numbers: Array, work: Array, reach: Array, edges: Array) -> None:
    """Write the pairs of the maximum spanning tree to ``edges``, in the order of joining.

    ``work`` gets the node that each one joins, and then that node's parent.
    """
    size, newest = len(numbers), np.uint64(0)
    joined, parents, nearest, outside = work[0], work[1], work[2], work[3]
    for place in range(size - 1):
        outside[place], reach[place] = place + 1, -np.inf
    for edge in range(size - 1):
        left, top, most = size - 1 - edge, 0, -np.inf
        for place in range(left):
            weight = weights[numbers[newest, outside[place]]]
            closer = weight > reach[place]
            nearest[place] += np.uint64(closer) * (newest - nearest[place])
            reach[place] = weight = max(weight, reach[place])
            top += (weight > most) * (place - top)
            most = max(most, weight)
        newest = joined[edge] = outside[top]
        parents[edge], edges[edge] = nearest[top], numbers[newest, nearest[top]]
        outside[top], nearest[top], reach[top] = (
            outside[left - 1],
            nearest[left - 1],
            reach[left - 1],
        )


@inlined
def _cheapest_exchange(
    weights: Array,
    pairs: Array,
    levels: Array,
    paths: Array,
    above: Array,
    lightness: Array,
    lacking: np.uint64,
    lacks: int,
    forced: int,
) -> tuple[float, int, np.int64]:
    """The cost, the pair that comes in and the number of the edge that leaves.

    The pair is ``forced``, or else the edge is the bit ``lacking``, or else the level must fall.
    """
    cheapest, best, removed = np.inf, 0, np.int64(0)
    for pair in range(len(pairs)) if forced == _NO_PAIR else range(forced, forced + 1):
        cycle = paths[np.uint64(pairs[pair, 0])] ^ paths[np.uint64(pairs[pair, 1])]
        if forced == _NO_PAIR:
            cycle &= lacking if lacking else above[np.uint64(levels[pair])]
        lightest = popcount(~cycle & (cycle - np.uint64(1)))
        cost = lightness[np.uint64(lightest)] - weights[pair]
        if cost < cheapest and pair != lacks:
            cheapest, best, removed = cost, pair, np.int64(lightest)
    return cheapest, best, removed


@kernel
def _best_trees(
    scores: Array, pairs: Array, levels: Array, most_level: int, lacks: int, has: int, totals: Array
) -> None:
    """The total score of each best spanning tree, and what it must give up to be a wrong one.

    That tree ``lacks`` one pair or ``has`` one, and its ``levels`` add up to ``most_level`` at
    most. It comes from the best tree by the cheapest exchanges that lower the level, one after
    another, as in any matroid. The tree's edges are numbered from the lightest, and a path is a
    word with a bit for each, so its lightest edge is its lowest bit. A new edge takes the number of
    the one that it replaces, so a later exchange may be dearer than the cheapest.
    """
    size, one = pairs[-1, 0] + 1, np.uint64(1)
    numbers = np.zeros((size, size), np.uint64)
    for pair in range(len(pairs)):
        numbers[pairs[pair, 0], pairs[pair, 1]] = numbers[pairs[pair, 1], pairs[pair, 0]] = pair
    work, reach = np.zeros((8, size), np.uint64), np.empty(size)
    joining, edges, paths, above = work[4], work[5], work[6], work[7]
    lightness = np.full(MOST_NODES + 1, np.inf)
    for sample in range(len(scores)):
        weights = scores[sample]
        _prim(weights, numbers, work, reach, joining)
        total, level, lacking = 0.0, 0, np.uint64(0)
        for edge in range(size - 1):
            reach[edge] = weights[joining[edge]]
            total, level = total + reach[edge], level + levels[joining[edge]]
        totals[0, sample], totals[1, sample] = total, 0.0
        if level <= most_level and lacks == has:
            continue
        # `above[k]` marks the edges whose level is above k, and `paths` leads to the root.
        above[:] = 0
        forced = has
        for edge in range(size - 1):
            pair, rank = joining[edge], 0
            for other in range(size - 1):
                rank += (reach[other] < reach[edge]) | (reach[other] == reach[edge]) & (
                    other < edge
                )
            bit = one << np.uint64(rank)
            edges[rank], lightness[rank] = pair, reach[edge]
            paths[work[0, edge]] = paths[work[1, edge]] | bit
            lacking |= bit * np.uint64(pair == lacks)
            if pair == has:
                forced = _NO_PAIR
            else:
                for lower in range(levels[pair]):
                    above[lower] |= bit
        while lacking or forced != _NO_PAIR or level > most_level:
            cheapest, best, removed = _cheapest_exchange(
                weights, pairs, levels, paths, above, lightness, lacking, lacks, forced
            )
            if cheapest == np.inf:
                totals[1, sample] = _UNREACHABLE
                break
            totals[1, sample] += cheapest
            level += levels[best] - levels[edges[removed]]
            cycle, bit = paths[pairs[best, 0]] ^ paths[pairs[best, 1]], one << np.uint64(removed)
            for node in range(size):
                paths[node] ^= (cycle ^ bit) * np.uint64(paths[node] & bit != 0)
                removable = node < levels[best] and best != has
                above[node] = above[node] & ~bit | bit * np.uint64(removable)
            edges[removed], lightness[removed] = best, weights[best]
            lacking, forced = np.uint64(0), _NO_PAIR
