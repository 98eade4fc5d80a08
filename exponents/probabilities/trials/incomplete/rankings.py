"""Rank pairs by the information in the rows that hold both their ends, as `chow_liu` does.

A pair's chance level and threshold follow its own number of rows. A pair is no edge if it has too
few rows, or if one of its columns shows a single value.
"""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.formulas.information import gaussian_information
from exponents.learning.correlations import NEARLY_ONE
from exponents.learning.rule import ChowLiuRule
from exponents.learning.thresholds import chance_level, edge_threshold
from exponents.probabilities.trials.count_keys import InformationKeys, float_keys, node_sums
from exponents.probabilities.trials.incomplete.pair_sums import PairSums
from exponents.probabilities.trials.rankings import CONSTANT_KEY, RankedPairs

# Levels are remembered in a table of up to this many.
_MOST_LEVELS_KEPT = 2**22
# Any two points lie on a line.
_LEAST_GAUSSIAN_ROWS = 3


class PairLevels:
    """The penalty and the threshold of a rule, for pairs that are seen in different rows.

    ``most_states`` is None for Gaussian nodes.
    """

    def __init__(
        self, rule: ChowLiuRule, n: int, d: int, positions: Array, most_states: int | None = None
    ) -> None:
        self.rule, self.d, self.gaussian = rule, d, most_states is None
        self.penalised = rule.penalty is not None
        ends = np.sort(positions[np.array(np.tril_indices(len(positions), -1))], axis=0)
        self._fixed = rule.fixed_thresholds(d)[tuple(ends)]
        self._alphabets = 1 if most_states is None else most_states + 1
        size = (n + 1) * self._alphabets**2
        #: By the rows and the two alphabets; 0 where not yet computed.
        self._known = np.zeros(size) if size <= _MOST_LEVELS_KEPT else None

    def chance(self, rows: Array, first: Array | int = 0, second: Array | int = 0) -> Array:
        """The chance level of pairs in so many rows, whose ends show so many states."""
        places = (rows * self._alphabets + first) * self._alphabets + second
        if self._known is None:
            distinct, inverse = np.unique(places, return_inverse=True)
            return self._computed(distinct).take(inverse)
        if not (levels := self._known.take(places)).all():
            new = np.unique(places[levels == 0])
            self._known[new] = self._computed(new)
            levels = self._known.take(places)
        return levels

    def _computed(self, places: Array) -> Array:
        rows, alphabets = np.divmod(places, self._alphabets**2)
        if self.gaussian:
            return chance_level(np.maximum(rows, _LEAST_GAUSSIAN_ROWS), self.d)
        first, second = np.maximum(np.divmod(alphabets, self._alphabets), 1)
        return chance_level(np.maximum(rows, 1), self.d, (first, second))

    def thresholds(self, rows: Array, first: Array | int = 0, second: Array | int = 0) -> Array:
        """The nats that each pair needs to stay, with the pairs on the last axis."""
        if self.rule.thresholds_at_chance:
            return self.chance(rows, first, second)
        if self.rule.beta is not None:
            return edge_threshold(rows, self.d, beta=self.rule.beta)
        return self._fixed


class IncompleteInformationRanking:
    """A `CountRanking` for counts in which the last state of each node is a gap."""

    def __init__(self, rule: ChowLiuRule, n: int, sizes: Array, positions: Array) -> None:
        most_states = int(sizes.max())
        self.levels = PairLevels(rule, n, len(sizes), positions, most_states)
        self.scale = InformationKeys(n, most_states)

    def rank(self, counts: Array, starts: Array, pairs: Array) -> RankedPairs:
        keys, rows = self.scale.of_shared_rows(counts, starts, pairs)
        seen = node_sums(np.einsum("tii->ti", counts) > 0, starts)
        sample = rows, seen[:, pairs[:, 0]], seen[:, pairs[:, 1]]
        kept = usable = (rows > 0) & (sample[1] > 1) & (sample[2] > 1)
        if not self.levels.rule.spans:
            kept = usable & (keys >= self.scale.least_key(self.levels.thresholds(*sample)))
        if self.levels.penalised:
            keys = self.scale.less_each(keys, self.levels.chance(*sample))
        return _ranked(keys, usable, kept)


class IncompleteCorrelationRanking:
    """By the information of each pair's correlation, about the means of its own rows."""

    def __init__(self, rule: ChowLiuRule, n: int, d: int, positions: Array) -> None:
        self.levels = PairLevels(rule, n, d, positions)

    def rank(self, sums: PairSums) -> RankedPairs:
        rows = sums.rows.astype(np.int64).T
        kept = usable = rows >= _LEAST_GAUSSIAN_ROWS
        scores = np.where(usable, sums.squared_correlations().T, 0)
        if self.levels.penalised or not self.levels.rule.spans:
            scores = gaussian_information(np.minimum(scores, NEARLY_ONE**2), np)
        if not self.levels.rule.spans:
            kept = usable & (scores >= self.levels.thresholds(rows))
        if self.levels.penalised:
            scores -= self.levels.chance(rows)
        return _ranked(float_keys(scores), usable, kept)


def _ranked(keys: Array, usable: Array, kept: Array) -> RankedPairs:
    keys[~usable] = CONSTANT_KEY
    # Most verdicts need no tree if every pair may stay.
    return RankedPairs(keys, None if kept.all() else kept)
