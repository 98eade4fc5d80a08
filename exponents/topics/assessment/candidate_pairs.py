"""A fitted tree's edges, and the pairs that could take their places.

A pair's *score* is its information less its penalty, which is what the learner ranks. Its
*strength* is the square root of its information, whose sampling noise is about the same for weak
and for strong pairs. An edge's *rivals* are the pairs whose path in the tree runs through it.
"""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.ranking import AboveChance, Penalty, is_penalised
from exponents.learning.statistics import PairStatistics
from exponents.models.forest import Forest
from exponents.topics.assessment.spanning_forests import OpenPairs

#: Up to this many pairs, all take part. Beyond it, each edge's strongest rivals do.
ALL_PAIRS = 5000
_FEWEST_RIVALS = 16
# An information below this is rounding, which its square root would magnify.
_ROUNDING = 1e-15
# Scores this close are tied. They are shuffled by less, so that column order picks no rival.
_TIED = 1e-12


def strength(informations: Array) -> Array:
    return np.sqrt(np.where(informations > _ROUNDING, informations, 0.0))


class CandidatePairs:
    """The pairs that resamples choose among, known by their index in ``links``.

    Attributes
    ----------
    links : ndarray
        Sorted rows of positions.
    informations, strengths, samples, penalties, scores : ndarray
        One entry a pair, from the data as they are.
    chance : AboveChance or None
        The source of the penalties; None where they are all 0, or would all be alike.
    edges : ndarray
        The index of each of ``forest.links``.
    rivals : list of ndarray
        For each edge, its strongest rivals, the closest first.
    bottlenecks : ndarray
        For each pair, the edge of least score on its path.
    screened : bool
        Whether weak pairs were left out.
    """

    def __init__(
        self, pairs: PairStatistics, forest: Forest, penalty: Penalty, rng: np.random.Generator
    ) -> None:
        self.size = size = len(forest)
        self.chance = AboveChance(pairs) if is_penalised(pairs, penalty) else None
        informations, nodes = pairs.information_matrix(), np.arange(size)
        informations[pairs.dataset.constant] = informations[:, pairs.dataset.constant] = np.nan
        levels = self.chance.level_tile(nodes, nodes) if self.chance else np.zeros((size, size))
        below, usable = forest.subtrees(), np.triu(~np.isnan(informations), 1)
        rivals = _strongest_rivals(informations - levels, forest, below, rng)
        edges = forest.links @ [size, 1]
        self.screened = bool(usable.sum() > ALL_PAIRS)
        numbers = (
            np.unique(np.concatenate([edges, *rivals])) if self.screened else np.flatnonzero(usable)
        )
        self.links = np.column_stack(np.divmod(numbers, size))
        self.informations, self.penalties = informations.take(numbers), levels.take(numbers)
        self.strengths, self.scores = (
            strength(self.informations),
            self.informations - self.penalties,
        )
        self.samples = pairs.rows(self.links) * pairs.dataset.sample_worth
        self.edges = np.searchsorted(numbers, edges)
        self.rivals = [np.searchsorted(numbers, each) for each in rivals]
        self._child_and_parent = forest.children, forest.parents[forest.children]
        self._lay_out_paths(below)

    def _lay_out_paths(self, below: Array) -> None:
        """List each pair's path, one after another, with its edges by rising score."""
        order = np.argsort(self.scores[self.edges])
        under = np.ascontiguousarray(below[order].T)
        self._path_pairs, place = np.nonzero(under[self.links[:, 0]] != under[self.links[:, 1]])
        self._path_edges = self.edges[order][place]
        self.bottlenecks = self._path_edges[
            self._path_pairs.searchsorted(np.arange(len(self.links)))
        ]

    def open_pairs(self, lowest: Array | None = None, highest: Array | None = None) -> OpenPairs:
        """The pairs whose place is open, if scores lie within these limits; by default all."""
        pairs, edges = self._path_pairs, self._path_edges
        is_open = np.ones(len(self.links), dtype=bool)
        if lowest is not None and highest is not None:
            possible = (pairs != edges) & (highest[pairs] + _TIED >= lowest[edges])
            is_open[:] = False
            is_open[pairs[possible]] = is_open[edges[possible]] = True
        indices, places = np.flatnonzero(is_open), is_open.cumsum() - 1
        kept = is_open[pairs] & is_open[edges]
        # Each node is known by the highest node that the settled edges join it to.
        parts, (children, parents) = np.arange(self.size), self._child_and_parent
        settled = ~is_open[self.edges]
        parts[children[settled]] = parents[settled]
        while ((higher := parts[parts]) != parts).any():
            parts = higher
        ends = np.unique(parts[self.links[indices]], return_inverse=True)[1].reshape(-1, 2)
        return OpenPairs(
            indices,
            ends.astype(np.uint32),
            places[self.edges[~settled]],
            places[edges[kept]].astype(np.uint32),
            places[pairs[kept]].searchsorted(np.arange(len(indices) + 1)),
        )

    def penalties_at(self, samples: Array, some: Array) -> Array | float:
        """The penalties of some pairs, were they seen in so many samples: a row a pair."""
        if self.chance is None:
            return 0.0
        return self.chance.levels_at(self.links[some], np.rint(samples).T).T

    def swaps(self, most: int) -> Array:
        """Rows ``(edge, rival)`` of indices, with up to ``most`` rivals an edge."""
        pairs = zip(self.edges, self.rivals, strict=True)
        swaps = [(edge, rival) for edge, rivals in pairs for rival in rivals[:most]]
        return np.array(swaps, dtype=np.int64).reshape(-1, 2)


def _strongest_rivals(
    scores: Array, forest: Forest, below: Array, rng: np.random.Generator
) -> list[Array]:
    """For each edge, the numbers ``u d + v`` of its best rivals. NaN marks a pair that is none."""
    ranks = np.triu(np.rint(scores / _TIED) + rng.random(scores.shape) / 2, 1)
    ranks = np.nan_to_num(ranks + ranks.T, nan=-np.inf)
    ranks[tuple(forest.links.T)] = ranks[tuple(forest.links.T[::-1])] = -np.inf
    wanted = max(_FEWEST_RIVALS, 2 * ALL_PAIRS // len(forest))
    return [_strongest_across(ranks, subtree, wanted) for subtree in below]


def _strongest_across(ranks: Array, subtree: Array, count: int) -> Array:
    """The numbers of the best pairs with just one end in ``subtree``, best first."""
    smaller = subtree if 2 * subtree.sum() <= len(subtree) else ~subtree
    inside, outside = np.flatnonzero(smaller), np.flatnonzero(~smaller)
    across = -ranks[inside].take(outside, 1).ravel()
    top = np.argpartition(across, min(count, len(across)) - 1)[:count]
    top = top[np.argsort(across[top])]
    rows, columns = np.divmod(top[np.isfinite(across[top])], len(outside))
    u, v = inside[rows], outside[columns]
    return np.minimum(u, v) * len(subtree) + np.maximum(u, v)
