"""The crossovers that are likely enough, at a sample size, to matter to the error.

A crossover with rate ``J`` has a probability of about ``exp(-n J)``; ``n J`` is called its cost.
Crossovers are listed cheapest first, and only as far as the precision that is asked for requires.
"""

import collections
import dataclasses
import itertools
import math

import numpy as np

from exponents.models.forest import Forest, Link
from exponents.models.scores import NamedScore
from exponents.probabilities.importance.proposals import TiltedCrossover
from exponents.probabilities.running import OutOfReach
from exponents.probabilities.setting import ChowLiuProblem
from exponents.probabilities.truth import Truth
from exponents.rates.crossovers import is_small
from exponents.rates.minimisers import Tilt, crossover_tilts
from exponents.runtime.kernels import small_job

MOST_TILTS = 200_000
MOST_STATES = 12
# An edge with a higher rate is as good as never lost.
_DEAREST_RATE = 50.0
# Given one crossover, the others of an error come by chance, which cannot be much rarer than this.
_MOST_CHANCE_COST = 20.0
# A crossover is about this many times the root of its cost rarer than ``exp(-cost)``.
_PREFACTOR = 6
# The measured cost of an effective sample, for Gaussians or three binary nodes.
_SAMPLE_SECONDS = 5e-6
# The crossovers left out may add up to this share of the precision.
_NEGLECTED_SHARE = 0.1
# One answer solves its crossovers in several steps, and compiling the solver takes seconds.
_UNCOMPILED_SECONDS = 2.0


def sample_seconds(cells: int, score: NamedScore) -> float:
    """A tilted trial grows with the table and, for informations, so does its weight's variance."""
    return _SAMPLE_SECONDS * max(1, cells / 8) ** (2 if score == "information" else 1)


class LikelyCrossovers:
    """A model's tilts, kept from one sample size to the next.

    An error that loses more than ``wrong_edges`` edges loses one besides the ``wrong_edges``
    weakest, so the crossovers of those are spared: they would take nearly all the trials.
    """

    def __init__(self, problem: ChowLiuProblem) -> None:
        self.problem, self.model, self._within = problem, problem.model, math.inf
        self._tilts: list[Tilt] = []
        self._spared: dict[Link, float] = {}
        self._prepared: dict[tuple[Link, Link, int], TiltedCrossover] = {}
        with small_job(is_small(self.model), _UNCOMPILED_SECONDS):
            self._list_cheapest()
        if not (kept := [tilt for tilt in self._tilts if tilt.edge not in self._spared]):
            raise OutOfReach("no crossover leads to an error in this model; take method='simulate'")
        best = min(kept, key=lambda tilt: tilt.rate)
        self._least_rate, self._seconds = best.rate, _SAMPLE_SECONDS
        if self.model.is_discrete:
            if (states := max(best.joint.shape)) > MOST_STATES:
                raise OutOfReach(
                    f"importance sampling takes up to {MOST_STATES} states in the nodes of a "
                    f"crossover, not {states}; take method='annealing' or 'bound'"
                )
            self._seconds = sample_seconds(best.joint.size, problem.score)

    def seconds_at(self, n: int) -> float:
        """A guess at the time of an effective sample, which waits for the spared edges' loss."""
        prefactors = math.prod(1 + _PREFACTOR * math.sqrt(n * x) for x in self._spared.values())
        return self._seconds * prefactors * math.exp(self.likely_cost(n) - n * self._least_rate)

    def _list_cheapest(self) -> None:
        if self.problem.crossover is not None:
            self._tilts = list(
                crossover_tilts(self.model, *self.problem.crossover, self.problem.score)
            )
            return
        model = self.model.as_forest_model()
        if not model.forest.connected:
            raise OutOfReach("importance sampling needs a connected truth; take method='simulate'")
        truth, constraints = Truth(model), self.problem.constraints
        if not (self.problem.is_plain or (truth.unique and constraints.conflict(model) is None)):
            raise OutOfReach(
                "importance sampling of this rule needs one right tree, which meets its "
                "constraints; take method='annealing'"
            )
        if not truth.unique:
            swaps = _harmful_swaps(model.forest, truth)
            self._tilts = [tilt for swap in swaps for tilt in crossover_tilts(model, *swap)]
        else:
            self._widen(0.0)
            self._spare(self.problem.wrong_edges)

    def _widen(self, within: float) -> None:
        with small_job(is_small(self.model), _UNCOMPILED_SECONDS):
            tilts = self.problem.tilts.within(within, MOST_TILTS)
        if len(tilts) >= MOST_TILTS:
            raise OutOfReach(
                f"over {MOST_TILTS:,} crossovers compete, too many for importance sampling; "
                "take method='simulate'"
            )
        self._tilts, self._within = tilts, within

    def _spare(self, count: int) -> None:
        """Set aside the ``count`` weakest edges with their rates, having listed one edge more."""
        while self._tilts and len({tilt.edge for tilt in self._tilts}) <= count:
            if self._within > _DEAREST_RATE:
                break
            self._widen(2 * self._within + (self._tilts[-1].rate or 1e-6))
        for tilt in self._tilts:
            if len(self._spared) < count:
                self._spared.setdefault(tilt.edge, tilt.rate)

    def likely_cost(self, n: int) -> float:
        """A guess at minus the logarithm of the probability of error."""
        return n * self._least_rate + min(n * sum(self._spared.values()), _MOST_CHANCE_COST)

    def that_matter(self, n: int, cost: float, rtol: float) -> list[TiltedCrossover]:
        """All but those whose total probability is far below ``rtol * exp(-cost)``."""
        cost += -math.log(_NEGLECTED_SHARE * rtol) + 2 * math.log(len(self.model.nodes) / 2)
        if self.model.is_discrete:
            # A chi-squared tail: larger tables have more ways to look informative.
            half = max(0, int(np.prod(np.sort(self.model.as_discrete().sizes)[-2:] - 1)) - 1) / 2
            if half:
                cost += half * (1 + math.log1p(cost / half))
            # A penalty lowers a cost by the multiplier, seldom above 1, times its gap.
            cost += 2 * n * self.problem.widest_penalty_gap(n)
        within = cost / n - min([self._least_rate, *self._spared.values()])
        if within > self._within:
            self._widen(1.2 * within)
        groups: dict[tuple[Link, Link], list[Tilt]] = collections.defaultdict(list)
        for tilt in self._tilts:
            if tilt.rate <= cost / n and tilt.edge not in self._spared:
                groups[tilt.edge, tilt.pair].append(tilt)
        return [self._crossover(swap, tilts, n) for swap, tilts in groups.items()]

    def _crossover(self, swap: tuple[Link, Link], tilts: list[Tilt], n: int) -> TiltedCrossover:
        if (key := (*swap, len(tilts))) not in self._prepared:
            self._prepared[key] = TiltedCrossover.of(self.model, tilts)
        if gap := self.problem.penalty_gap(n, *swap):
            return dataclasses.replace(self._prepared[key], penalty_gap=gap)
        return self._prepared[key]


def _harmful_swaps(forest: Forest, truth: Truth) -> list[tuple[Link, Link]]:
    """Crossovers of which every error holds one, where several trees are optimal.

    A wrong tree either has a pair that is weaker than all the true edges on its path, or has
    too many of the weaker pairs that optimal trees use.
    """
    level = dict(zip(map(tuple, truth.pairs.tolist()), truth.levels.tolist(), strict=True))
    usable = truth.links(np.flatnonzero(truth.levels))
    swaps = [
        (edge, pair) for pair in truth.links(truth.levels == 0) for edge in forest.path_links(*pair)
    ]
    rivals = itertools.product(truth.links(truth.true), usable)
    return swaps + [(edge, pair) for edge, pair in rivals if level[edge] > level[pair]]
