"""The ways of losing ``k`` edges of the true tree, drawn one edge after another.

Given a sample, take the ``k`` least informative of the edges that are lost. Remove them from the
true tree in a fixed order, and each time join the two parts by the best false pair. Those edges,
pairs and the pairs' signs are the sample's way. In the tree that results, no lost edge is more
informative than any edge on its path, and the way's tilt is the least that makes it so.

Ten nodes have millions of ways for three edges. So the set of edges is drawn by a pilot's estimate
of its probability, and each pair by its further cost under the tilt for the pairs before it.
"""

import itertools
import math

import numpy as np
from scipy.special import logsumexp

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.tree_tilts.families import PairTilts
from exponents.probabilities.annealing.tree_tilts.least_tilts import Demands, least_tilts
from exponents.probabilities.annealing.tree_tilts.proposals import (
    SIGNS,
    WayProposal,
    Ways,
    log_chances,
    row_names,
)
from exponents.probabilities.annealing.verdicts import Verdicts
from exponents.probabilities.trials.verdicts import LOWEST

#: No more sets of edges are listed.
MOST_SETS = 200_000
# The pilot draws so many ways for each set, and takes so many sets at a time, up to the most.
_PILOT_WAYS, _PILOT_BATCH, _MOST_PILOT_SETS = 6, 48, 600
# The pilot skips a set if one of its edges alone costs this many nats more than the error.
_HOPELESS = 10.0
# The measured cost of adding a pair to a way, for each pair of nodes.
_PAIR_SECONDS = 3e-6


class LostEdges(WayProposal):
    """For a truth that is one spanning tree, which meets the rule's constraints."""

    def __init__(
        self, family: PairTilts, verdicts: Verdicts, rng: np.random.Generator, stop: Array
    ) -> None:
        super().__init__(family, verdicts)
        true, known = verdicts.truth.true, verdicts.known_edges
        self.crossovers = verdicts.wrong_edges + 1
        self.seconds = _PAIR_SECONDS * len(true) * self.crossovers
        #: The true edges, weakest first. A tree's edges keep the places of those they replace.
        self._edges = np.flatnonzero(true)[np.argsort(np.abs(self.strengths[true]))]
        self._required, self._false = np.isin(self._edges, known.required), ~true
        self._false[known.forbidden] = False
        self._paths = self.paths(self._edges)
        pairs, places = np.nonzero(self._paths & self._false[:, None])
        self.calibrate(pairs, self._edges[places])
        losable = np.flatnonzero(~self._required).tolist()
        self._sets = np.array([*itertools.combinations(losable, self.crossovers)])
        self._log_chances = log_chances(self._pilot_costs(rng, stop))

    def _pilot_costs(self, rng: np.random.Generator, stop: Array) -> Array:
        """Minus the log of each set's probability, up to a factor that is not exponential."""
        singles = self._estimated_costs(np.arange(len(self._edges))[:, None], rng)[self._sets]
        apart, costs = singles.sum(axis=1), np.full(len(self._sets), np.inf)
        waiting, tried = np.argsort(apart), np.zeros(len(costs), dtype=bool)
        while len(waiting) and tried.sum() < _MOST_PILOT_SETS and not stop[0]:
            batch, waiting = np.split(waiting, [_PILOT_BATCH])
            costs[batch], tried[batch] = self._estimated_costs(self._sets[batch], rng), True
            waiting = waiting[singles[waiting].max(axis=1) < costs.min() + _HOPELESS]
        # Edges near one another are cheaper to lose together than apart.
        reached = np.isfinite(costs)
        saving = (apart[reached] - costs[reached]).max(initial=0)
        return np.where(reached, costs, np.maximum(apart - saving, singles.max(axis=1)))

    def _estimated_costs(self, sets: Array, rng: np.random.Generator) -> Array:
        ways = self._ways(sets.repeat(_PILOT_WAYS, axis=0), rng)
        logs = -(ways.costs + ways.log_chances).reshape(-1, _PILOT_WAYS)
        return math.log(_PILOT_WAYS) - logsumexp(logs, axis=1)

    def draw(self, rng: np.random.Generator, count: int) -> Ways:
        chosen = rng.choice(len(self._sets), count, p=np.exp(self._log_chances))
        ways = self._ways(self._sets[chosen], rng)
        return ways._replace(log_chances=ways.log_chances + self._log_chances[chosen])

    def draw_near(self, rng: np.random.Generator, strengths: Array) -> Ways:
        pairs = np.flatnonzero(self._false)
        costs = self.rough_costs(
            strengths,
            pairs[None, :, None],
            np.sign(strengths[:, pairs, None]),
            self._edges[None, None],
        )
        least = np.where(self._paths[pairs], costs, np.inf).min(axis=1)
        ranks = np.where(self._required, -np.inf, log_chances(least) + rng.gumbel(size=least.shape))
        return self._ways(np.sort(np.argsort(-ranks)[:, : self.crossovers]), rng, strengths)

    def _ways(self, sets: Array, rng: np.random.Generator, guides: Array | None = None) -> Ways:
        """A way of losing the edges at each set of places. One that cannot be costs ``inf``.

        Pairs are chosen by the strengths ``guides``, or else by those of the tilt so far.
        """
        count, own = len(sets), np.arange(len(sets))
        trees, paths = np.tile(self._edges, (count, 1)), np.tile(self._paths, (count, 1, 1))
        strengths = np.tile(self.strengths, (count, 1))
        signs = np.sign(strengths[:, self._edges])
        # A lost edge need not trail a required one, nor one that is yet to be removed.
        binding = np.tile(~self._required, (count, 1))
        binding[own[:, None], sets] = False
        lost, slopes = self._edges[sets], np.zeros((count, len(self.family.ends)))
        logs, possible, rivals = np.zeros(count), np.ones(count, dtype=bool), []
        for level, places in enumerate(sets.T):
            rivals.append(across := paths[own, :, places] & self._false)
            possible &= across.any(axis=1)
            strengths = strengths if guides is None else guides
            costs = self._further_costs(strengths, lost[:, level], trees, paths & binding[:, None])
            costs[possible[:, None] & ~across] = np.inf
            chances = log_chances(costs.reshape(count, -1))
            chosen = (chances + rng.gumbel(size=chances.shape)).argmax(axis=1)
            logs += chances[own, chosen]
            pairs = np.where(possible, chosen // 2, lost[:, level])
            trees[own, places], signs[own, places] = pairs, SIGNS[chosen % 2]
            binding[own, places] = True
            _exchange(paths, pairs, places)
            reaches = paths[own[:, None], lost[:, : level + 1]] & binding[:, None]
            demands = Demands(trees, signs, lost[:, : level + 1], reaches.mT.copy())
            slopes, strengths, costs = self._solved(demands, slopes, possible)
        winners, signs = trees[own[:, None], sets], signs[own[:, None], sets]
        return Ways(slopes, strengths, costs, logs, winners, signs, lost, np.stack(rivals, axis=1))

    def _further_costs(self, strengths: Array, edges: Array, trees: Array, paths: Array) -> Array:
        """``[way, pair, sign]``: of losing each way's next edge to that pair.

        The edge must also fall below the weakest other edge on the pair's path.
        """
        own, pairs = np.arange(len(edges))[:, None], np.arange(paths.shape[1])[None, :, None]
        costs = self.rough_costs(strengths, pairs, SIGNS, edges[:, None, None])
        others = self.rough_costs(strengths, trees, np.sign(strengths[own, trees]), edges[:, None])
        return np.maximum(costs, (paths * others[:, None]).max(axis=2)[..., None])

    def _solved(
        self, demands: Demands, starts: Array, possible: Array
    ) -> tuple[Array, Array, Array]:
        """`least_tilts`, once for each distinct way."""
        reaches = np.packbits(demands.reaches.reshape(len(starts), -1), axis=1)
        names = row_names(demands.winners, demands.signs, demands.losers, reaches)
        _, firsts, kinds = np.unique(names, return_index=True, return_inverse=True)
        demands = demands._replace(reaches=demands.reaches & possible[:, None, None])
        found = least_tilts(self.family, demands.take(firsts), starts[firsts])
        slopes, strengths, costs = (each[kinds] for each in found)
        return slopes, strengths, np.where(possible, costs, np.inf)

    def shares(self, ways: Ways, keys: Array, learnt: Array) -> Array:
        # The true edges by rising information, with those that were learnt last.
        order = np.lexsort((keys[:, self._edges], learnt[:, self._edges]))
        weakest = self._edges[np.sort(order[:, : self.crossovers], axis=1)]
        best = np.where(ways.rivals, keys[:, None], LOWEST).argmax(axis=2)
        return ((weakest == ways.losers) & (best == ways.winners)).all(axis=1).astype(float)


def _exchange(paths: Array, pairs: Array, places: Array) -> None:
    """Put a pair into each tree at a place. A path through that place now goes around the cycle."""
    own = np.arange(len(paths))
    cycles = paths[own, pairs]
    cycles[own, places] = False
    paths ^= paths[own, :, places][..., None] & cycles[:, None]
