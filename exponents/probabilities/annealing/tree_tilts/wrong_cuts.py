"""The ways of learning a wrong tree, where several trees are right.

Removing an edge cuts a spanning tree in two. The tree is wrong exactly if, for one of its edges,
the model has a more informative pair across that cut. A way is such a cut, edge and sign. Its tilt
is the least under which the edge is the best pair across the cut.
"""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.tree_tilts.families import PairTilts
from exponents.probabilities.annealing.tree_tilts.least_tilts import Demands, least_tilts
from exponents.probabilities.annealing.tree_tilts.proposals import (
    SIGNS,
    WayProposal,
    Ways,
    log_chances,
)
from exponents.probabilities.annealing.verdicts import Verdicts

#: Every cut is listed, and their number doubles with each node.
MOST_NODES = 12
# A sample is tested against so many of the strongest pairs across the cut.
_TESTS = 2
# The measured cost of solving a way, for each pair of nodes.
_PAIR_SECONDS = 5e-6


class WrongCuts(WayProposal):
    """For any wrong tree, of a rule without constraints."""

    crossovers = _TESTS

    def __init__(self, family: PairTilts, verdicts: Verdicts) -> None:
        super().__init__(family, verdicts)
        self._levels, self._pairs = verdicts.truth.levels, family.scores.pairs
        sides = np.arange(1, 1 << family.nodes - 1)[:, None, None] >> self._pairs & 1
        #: ``[cut, pair]``: whether the pair lies across the cut.
        self._across = sides[..., 0] != sides[..., 1]
        outranked = self._levels < (self._across * self._levels).max(axis=1, keepdims=True)
        #: For each way: its cut, its edge, and the place of its sign.
        self._ways = np.argwhere((self._across & outranked)[..., None].repeat(2, axis=2))
        self.calibrate(*np.nonzero(self._levels[:, None] < self._levels))
        self._log_chances = log_chances(self._rough_costs())
        self.seconds = _PAIR_SECONDS * len(self._pairs)

    def _rough_costs(self) -> Array:
        """Halfway between a way's dearest crossover and the sum of them all."""
        pairs = np.arange(len(self._pairs))
        singles = self.rough_costs(
            self.strengths[None], pairs[:, None, None], SIGNS[:, None], pairs[None, None, None]
        )[0]
        cuts, edges, sides = self._ways.T
        each = singles[edges, sides] * self._across[cuts]
        return (each.max(axis=1) + each.sum(axis=1)) / 2

    def draw(self, rng: np.random.Generator, count: int) -> Ways:
        chosen = rng.choice(len(self._ways), count, p=np.exp(self._log_chances))
        distinct, kinds = np.unique(chosen, return_inverse=True)
        return self._solved(distinct).take(kinds)

    def _solved(self, chosen: Array) -> Ways:
        cuts, edges, sides = self._ways[chosen].T
        others = np.arange(len(self._pairs) - 1)
        others = others + (others >= edges[:, None])
        reaches = self._across[cuts[:, None], others]
        demands = Demands(edges[:, None], SIGNS[sides, None], others, reaches[:, None])
        found = least_tilts(self.family, demands, np.zeros((len(chosen), len(self.family.ends))))
        strongest = np.argsort(np.where(reaches, -np.abs(self.strengths[others]), 1), axis=1)
        losers = np.take_along_axis(others, strongest[:, :_TESTS], axis=1)
        tested = (demands.winners, demands.signs, self._across[cuts, None])
        winners, signs, rivals = (each.repeat(_TESTS, axis=1) for each in tested)
        logs = self._log_chances[chosen]
        return Ways(*found, logs, winners, signs, losers, rivals)

    def shares(self, ways: Ways, keys: Array, learnt: Array) -> Array:
        edges = np.nonzero(learnt)[1].reshape(len(learnt), -1)
        # ``[sample, edge, pair]``: whether the pair lies across the edge's cut.
        across = self.paths(edges).mT
        outranked = self._levels[edges] < (across * self._levels).max(axis=2)
        own = (edges == ways.winners[:, :1]) & (across == ways.rivals[:, :1]).all(axis=2)
        return own.any(axis=1) / np.maximum(outranked.sum(axis=1), 1)
