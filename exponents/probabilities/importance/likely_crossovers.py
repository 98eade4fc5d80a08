"""The crossovers that are likely enough, at a sample size, to matter to the error."""

import collections
import itertools
import math
from typing import Any

import numpy as np

from exponents.models.forest import Link
from exponents.probabilities.importance.proposals import Crossover
from exponents.probabilities.running import OutOfReach
from exponents.probabilities.truth import Truth
from exponents.rates.minimisers import Tilt, competitive_tilts, crossover_tilts

MOST_TILTS = 200_000
MOST_STATES = 12
# An edge with a higher rate is as good as never lost.
_DEAREST_RATE = 50.0
# Given one crossover, the others of an error come by chance, which cannot be much rarer than this.
_MOST_CHANCE_COST = 20.0


class Contenders:
    """A model's tilts, kept from one sample size to the next.

    An error that loses more than ``wrong_edges`` edges loses one besides the ``wrong_edges``
    weakest, so the crossovers of those are spared: they would take nearly all the trials.
    ``seconds`` is a guess at the time that the trials take for one effective sample.
    """

    def __init__(self, model: Any, watched: tuple[Link, Link] | None, wrong_edges: int) -> None:
        self.model, self._tilts, self._within = model, [], math.inf
        self._spared: dict[Link, float] = {}
        self._prepared: dict[tuple[Link, Link, int], Crossover] = {}
        if watched is not None:
            self._tilts = list(crossover_tilts(model, *watched))
        elif not model.forest.connected:
            raise OutOfReach("importance sampling needs a connected truth; take method='simulate'")
        elif not (truth := Truth(model)).unique:
            swaps = _harmful_swaps(model, truth)
            self._tilts = [tilt for swap in swaps for tilt in crossover_tilts(model, *swap)]
        else:
            self._widen(0.0)
            self._spare(wrong_edges)
        if not (kept := [tilt for tilt in self._tilts if tilt.edge not in self._spared]):
            raise OutOfReach("no crossover leads to an error in this model; take method='simulate'")
        best = min(kept, key=lambda tilt: tilt.rate)
        self._least_rate, self.seconds = best.rate, 5e-6
        if model.family == "discrete":
            if (states := max(best.joint.shape)) > MOST_STATES:
                raise OutOfReach(
                    f"importance sampling takes up to {MOST_STATES} states in the nodes of a "
                    f"crossover, not {states}; take method='simulate' or 'bound'"
                )
            # Both the size of a tilted trial and the variance of its weight grow with the table.
            self.seconds *= max(1, best.joint.size / 8) ** 2

    def _widen(self, within: float) -> None:
        tilts = list(competitive_tilts(self.model, within, limit=MOST_TILTS))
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

    def matter(self, n: int, cost: float, rtol: float) -> list[Crossover]:
        """All but those whose total probability is far below ``rtol * exp(-cost)``."""
        cost += math.log(10 / rtol) + 2 * math.log(len(self.model.nodes) / 2)
        if self.model.family == "discrete":
            # A chi-squared tail: larger tables have more ways to look informative.
            half = max(0, int(np.prod(np.sort(self.model.sizes)[-2:] - 1)) - 1) / 2
            cost += half and half * (1 + math.log1p(cost / half))
        within = cost / n - min([self._least_rate, *self._spared.values()])
        if within > self._within:
            self._widen(1.2 * within)
        groups: dict[tuple[Link, Link], list[Tilt]] = collections.defaultdict(list)
        for tilt in self._tilts:
            if tilt.rate <= cost / n and tilt.edge not in self._spared:
                groups[tilt.edge, tilt.pair].append(tilt)
        for swap, tilts in groups.items():
            if (*swap, len(tilts)) not in self._prepared:
                self._prepared[*swap, len(tilts)] = Crossover.of(self.model, tilts)
        return [self._prepared[*swap, len(tilts)] for swap, tilts in groups.items()]


def _harmful_swaps(model: Any, truth: Truth) -> list[tuple[Link, Link]]:
    """Crossovers of which every error holds one, where several trees are optimal.

    A wrong tree either has a pair that is weaker than all the true edges on its path, or has
    too many of the weaker pairs that optimal trees use.
    """
    level = dict(zip(map(tuple, truth.pairs.tolist()), truth.levels.tolist(), strict=True))
    usable = truth.links(np.flatnonzero(truth.levels))
    swaps = [
        (edge, pair)
        for pair in truth.links(truth.levels == 0)
        for edge in model.forest.path_links(*pair)
    ]
    rivals = itertools.product(truth.links(truth.true), usable)
    return swaps + [(edge, pair) for edge, pair in rivals if level[edge] > level[pair]]
