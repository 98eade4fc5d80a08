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
# The likeliest ways are solved beforehand, so many at a time, up to the most.
_BATCH, _MOST_SOLVED = 256, 4096
# That ends where one crossover of a way costs this many nats more than the error.
_HOPELESS = 15.0
# A sample is tested against so many of the strongest pairs across the cut.
_TESTS = 2
_WAY_SECONDS = 2e-5


class WrongCuts(WayProposal):
    """For any wrong tree, of a rule without constraints."""

    crossovers, seconds = _TESTS, _WAY_SECONDS

    def __init__(self, family: PairTilts, verdicts: Verdicts, stop: Array) -> None:
        super().__init__(family, verdicts)
        self._levels, self._pairs = verdicts.truth.levels, family.scores.pairs
        sides = np.arange(1, 1 << family.nodes - 1)[:, None, None] >> self._pairs & 1
        #: ``[cut, pair]``: whether the pair lies across the cut.
        self._across = sides[..., 0] != sides[..., 1]
        outranked = self._levels < (self._across * self._levels).max(axis=1, keepdims=True)
        #: For each way: its cut, its edge, and the place of its sign.
        self._ways = np.argwhere((self._across & outranked)[..., None].repeat(2, axis=2))
        self._solve_likeliest(stop)

    def _solve_likeliest(self, stop: Array) -> None:
        pairs = np.arange(len(self._pairs))
        singles = self.rough_costs(
            self.strengths[None], pairs[:, None, None], SIGNS[:, None], pairs[None, None, None]
        )[0]
        cuts, edges, sides = self._ways.T
        each = singles[edges, sides] * self._across[cuts]
        dearest, costs = each.max(axis=1), each.sum(axis=1)
        waiting, self._places = np.argsort(costs), np.full(len(costs), -1)
        solved: list[Ways] = []
        while len(waiting) and len(solved) * _BATCH < _MOST_SOLVED and not (solved and stop[0]):
            batch, waiting = np.split(waiting, [_BATCH])
            self._places[batch] = self._places.max() + 1 + np.arange(len(batch))
            solved.append(self._solved(batch))
            costs[batch] = solved[-1].costs
            waiting = waiting[dearest[waiting] < costs[self._places >= 0].min() + _HOPELESS]
        self._known = Ways(*map(np.concatenate, zip(*solved, strict=True)))
        # An unsolved way is taken to be no cheaper than the last batch, nor than one crossover.
        floor = np.maximum(dearest, solved[-1].costs.min())
        self._log_chances = log_chances(np.where(self._places >= 0, costs, floor))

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
        return Ways(
            found.slopes, found.costs, np.zeros(len(chosen)), winners, signs, losers, rivals
        )

    def draw(self, rng: np.random.Generator, count: int) -> Ways:
        chosen = rng.choice(len(self._ways), count, p=np.exp(self._log_chances))
        ways = self._known.take(self._places[chosen])
        if (unsolved := self._places[chosen] < 0).any():
            for whole, part in zip(ways, self._solved(chosen[unsolved]), strict=True):
                whole[unsolved] = part
        return ways._replace(log_chances=self._log_chances[chosen])

    def shares(self, ways: Ways, keys: Array, learnt: Array) -> Array:
        edges = np.nonzero(learnt)[1].reshape(len(learnt), -1)
        nodes = np.eye(self.family.nodes)[:, 1:]
        incidences = np.subtract(*nodes[self._pairs.T])
        # ``[sample, edge, pair]``: whether the pair lies across the edge's cut.
        across = np.abs(incidences @ np.linalg.inv(incidences[edges])).mT > 0.5
        outranked = self._levels[edges] < (across * self._levels).max(axis=2)
        own = (edges == ways.winners[:, :1]) & (across == ways.rivals[:, :1]).all(axis=2)
        return own.any(axis=1) / np.maximum(outranked.sum(axis=1), 1)
