"""How a rule ranks the pairs of nodes, given the statistics of many trials.

Drawing statistics, ranking pairs and reaching a verdict are three separate steps. This is the
middle one: a new score is a new `CountRanking` or `ScatterRanking`, named in `count_ranking` or
`scatter_ranking`.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.rule import ChowLiuRule
from exponents.learning.thresholds import chance_level, edge_threshold
from exponents.probabilities.trials.count_keys import InformationKeys, states_seen
from exponents.probabilities.trials.scatter import Scatter
from exponents.runtime.kernels import kernel

#: The key of a pair with a constant column: below all others, and above the kernels' own floor.
CONSTANT_KEY = -(2**63) + 2**10


class RankedPairs(NamedTuple):
    """Arrays with a row for each trial and a column for each pair, in the order of `verdicts`."""

    #: Integers that rise with a pair's score, and are equal exactly where scores tie.
    keys: Array
    #: Whether a pair stays as an edge if the spanning tree takes it; None if all do.
    kept: Array | None = None


class CountRanking(Protocol):
    """Ranks the pairs of a discrete sample."""

    def rank(self, counts: Array, starts: Array, pairs: Array) -> RankedPairs:
        """From ``counts`` as in `count_kernels`, where node ``i`` starts at row ``starts[i]``."""


class ScatterRanking(Protocol):
    """Ranks the pairs of a Gaussian sample."""

    #: Whether the sample mean is taken out of the scatter matrix.
    centred: bool

    def rank(self, scatter: Scatter) -> RankedPairs:
        """From the scatter matrices, which it may overwrite."""


def count_ranking(rule: ChowLiuRule, n: int, sizes: Array, positions: Array) -> CountRanking:
    """The rule's ranking of the pairs among some nodes, in a model with these alphabets."""
    if rule.raw_products:
        raise ValueError("raw products rank the pairs of a Gaussian model, but this is discrete")
    return InformationRanking(rule, n, sizes, positions)


def scatter_ranking(rule: ChowLiuRule, n: int, d: int, positions: Array) -> ScatterRanking:
    """The rule's ranking of the pairs among some of ``d`` Gaussian nodes."""
    return CorrelationRanking(rule, n, d, positions)


class InformationRanking:
    """By empirical information, less any penalty for the states that occur in the sample."""

    def __init__(self, rule: ChowLiuRule, n: int, sizes: Array, positions: Array) -> None:
        self.n, self.d, self.penalised = n, len(sizes), rule.penalty is not None
        # Two states have one chance level, whichever occur.
        self._floors_vary = rule.thresholds_at_chance and sizes.max() > 2
        most_states = int(sizes.max()) if self.penalised or self._floors_vary else 0
        self.scale, self._floors = InformationKeys(n, most_states), None
        if not (rule.spans or self._floors_vary):
            self._floors = self.scale.least_key(_thresholds(rule, n, self.d, positions, (2, 2)))

    def rank(self, counts: Array, starts: Array, pairs: Array) -> RankedPairs:
        keys = self.scale.keys(counts, starts, pairs)
        kept = None if self._floors is None else keys >= self._floors
        if not (self.penalised or self._floors_vary):
            return RankedPairs(keys, kept)
        seen = states_seen(counts, starts, self.n)
        alphabets, places = np.unique(seen, return_inverse=True)
        levels = chance_level(self.n, self.d, (alphabets[:, None], alphabets))
        ends = places.reshape(seen.shape)[:, pairs]
        cells = ends[..., 0] * len(alphabets) + ends[..., 1]
        if self._floors_vary:
            kept = keys >= self.scale.least_key(levels).take(cells)
        if self.penalised:
            keys = self.scale.less(keys, levels, cells)
        if self.penalised and alphabets[0] == 1:  # `chow_liu` joins a constant column to nothing.
            varies = ends.min(axis=2) > 0
            keys[~varies], kept = CONSTANT_KEY, varies if kept is None else kept & varies
        return RankedPairs(keys, kept)


class CorrelationRanking:
    """By the size of the sample correlation or, for raw products, of the sum of products.

    A key is the bits of that number's square.
    """

    def __init__(self, rule: ChowLiuRule, n: int, d: int, positions: Array) -> None:
        self.centred, self._floors = not rule.raw_products, None
        if not rule.spans:
            squares = np.abs(np.expm1(-2 * _thresholds(rule, n, d, positions, None)))
            self._floors = (squares * (1 if self.centred else math.pow(n, 2))).view(np.int64)

    def rank(self, scatter: Scatter) -> RankedPairs:
        _square_products(*scatter, self.centred)
        keys = scatter.products.view(np.int64).T
        return RankedPairs(keys, None if self._floors is None else keys >= self._floors)


def _thresholds(
    rule: ChowLiuRule, n: int, d: int, positions: Array, sizes: tuple[int, int] | None
) -> Array:
    """The nats that each pair among ``positions`` needs, where all have the same alphabets."""
    ends = np.sort(positions[np.array(np.tril_indices(len(positions), -1))], axis=0)
    nats = rule.fixed_thresholds(d)[tuple(ends)]
    if rule.thresholds_at_chance or rule.beta is not None:
        return nats + edge_threshold(n, d, sizes, beta=rule.beta)
    return nats


@kernel
def _square_products(products: Array, squares: Array, normalise: bool) -> None:
    """Square the sums of products in place; normalised, they become squared correlations."""
    size, trials = squares.shape
    pair = 0
    for node in range(size):
        for trial in range(trials):
            squares[node, trial] = 1 / squares[node, trial] if normalise else 1.0
        for other in range(node):
            for trial in range(trials):
                scale = squares[node, trial] * squares[other, trial]
                products[pair, trial] *= products[pair, trial] * scale
            pair += 1
