"""Rank pairs by their information less the level that chance reaches.

Empirical information is biased upwards by about ``(r - 1)(s - 1) / 2n``, so a column with many
states or few rows would become a hub. Each pair's own `chance_level` is subtracted. Where all
pairs have the same alphabets and rows that changes nothing, and since the level tends to 0 the
tree is always consistent.
"""

from typing import Literal, TypeAlias

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.random_ties import spanning_links
from exponents.learning.statistics import PairRanking, PairStatistics, as_links
from exponents.learning.thresholds import chance_level

Penalty: TypeAlias = Literal["chance"] | None

# Levels are remembered in a table of up to this many. Past it, counting a pair costs more than
# computing its level afresh.
_MOST_LEVELS_KEPT = 2**24


def checked_penalty(penalty: object) -> Penalty:
    if penalty is None:
        return None
    if isinstance(penalty, str) and penalty == "chance":
        return "chance"
    raise ValueError(f"penalty must be 'chance' or None, not {penalty!r}")


def best_links(pairs: PairStatistics, penalty: Penalty = "chance") -> Array:
    """The Chow-Liu edges among the columns that vary, best first."""
    ranking = AboveChance(pairs) if is_penalised(pairs, penalty) else pairs
    return spanning_links(ranking, np.flatnonzero(~pairs.dataset.constant))


def is_penalised(pairs: PairStatistics, penalty: Penalty) -> bool:
    """Whether the penalty differs between pairs, so that it may change their order."""
    dataset = pairs.dataset
    if checked_penalty(penalty) is None or dataset.is_distribution:
        return False
    if dataset.has_gaps or pairs.alphabets is None:
        return dataset.has_gaps
    # A column that shows one state is constant, and in no edge.
    return len(set(pairs.alphabets.tolist()) - {0, 1}) > 1


class AboveChance(PairRanking):
    """Each pair's information less its chance level, in nats."""

    def __init__(self, pairs: PairStatistics) -> None:
        self._pairs, dataset = pairs, pairs.dataset
        sizes = np.zeros(len(dataset.nodes)) if pairs.alphabets is None else pairs.alphabets
        self._sizes, self._size_of = np.unique(sizes, return_inverse=True)
        shape = (len(self._sizes), len(self._sizes), int(dataset.samples) + 2)
        fits = shape[0] * shape[1] * shape[2] <= _MOST_LEVELS_KEPT
        #: By the two alphabets and the samples in common; 0 where not yet computed.
        self._known = np.zeros(shape) if fits else None

    def strengths(self, rows: Array, lanes: Array) -> Array:
        return self._pairs.information_tile(rows, lanes) - self.level_tile(rows, lanes)

    @property
    def pair_cost(self) -> float:
        return 1.5 * self._pairs.pair_cost

    def stretch(self, done: int) -> int:
        return self._pairs.stretch(done)

    def levels(self, links: Array) -> Array:
        """The chance level of each link."""
        return self.levels_at(links, self._samples(self._pairs.rows(links)))

    def levels_at(self, links: Array, samples: Array) -> Array:
        """The level of each link, on the last axis, were it seen in these whole ``samples``."""
        first, second = self._size_of[as_links(links).T]
        return self._looked_up(first, second, samples)

    def level_tile(self, rows: Array, lanes: Array) -> Array:
        """The chance level of each variable of one list with each of another."""
        first, second, dataset = self._size_of[rows], self._size_of[lanes], self._pairs.dataset
        if not dataset.has_gaps:
            every = np.arange(len(self._sizes))
            table = self._computed(every[:, None], every, self._samples(np.array(dataset.total)))
            return table.take(first, 0).take(second, 1)
        samples = self._samples(self._pairs.row_tile(rows, lanes))
        return self._looked_up(first[:, None], second, samples)

    def _looked_up(self, first: Array, second: Array, samples: Array) -> Array:
        if self._known is None or np.max(samples, initial=0) >= self._known.shape[2]:
            return self._computed(first, second, samples)
        _, width, depth = self._known.shape
        places = np.asarray(samples, dtype=np.int64) + first * (width * depth)
        places += second * depth
        levels = self._known.take(places)
        if not levels.all():
            new = np.unique(places[levels == 0])
            self._known.put(new, self._computed(*np.unravel_index(new, self._known.shape)))
            levels = self._known.take(places)
        return levels

    def _samples(self, weight: Array) -> Array:
        """The whole number of samples that rows of this summed weight are worth."""
        dataset = self._pairs.dataset
        return weight if dataset.weights is None else np.rint(weight * dataset.sample_worth)

    def _computed(self, first: Array, second: Array, samples: Array) -> Array:
        d = len(self._pairs.dataset.nodes)
        # The levels stay finite, since `strengths` of the pairs already rules out too few rows.
        if self._pairs.alphabets is None:
            return chance_level(np.maximum(samples, 3), d) + np.zeros_like(first + second)
        return chance_level(np.maximum(samples, 1), d, (self._sizes[first], self._sizes[second]))
