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
from exponents.models.model import DiscreteModel, Model
from exponents.models.scores import state_codes
from exponents.probabilities.trials.count_keys import InformationKeys, fill_table, states_seen
from exponents.probabilities.trials.scatter import Scatter
from exponents.runtime.kernels import kernel

#: The key of a pair with a constant column: below all others, and above the kernels' own floor.
CONSTANT_KEY = -(2**63) + 2**10
_FIRST_KEY, _LAST_KEY = 2**63 - 2, CONSTANT_KEY - 1
# A count that falls short of its threshold by this share does so only by rounding.
_ROUNDING = 1e-15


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


def count_ranking(
    rule: ChowLiuRule, n: int, model: DiscreteModel, positions: Array
) -> CountRanking:
    """The ranking of the pairs among some nodes by the rule's score, without its constraints."""
    if callable(rule.score):
        from exponents.probabilities.trials.user_scores import UserRanking

        return UserRanking(rule, n, model, positions)
    if rule.by_information:
        return InformationRanking(rule, n, model.sizes, positions)
    return AgreementRanking(rule, n, model, positions)


def scatter_ranking(rule: ChowLiuRule, n: int, model: Model, positions: Array) -> ScatterRanking:
    """Like `count_ranking`, for Gaussian nodes."""
    if callable(rule.score):
        from exponents.probabilities.trials.user_scores import UserRanking

        return UserRanking(rule, n, model, positions)
    return CorrelationRanking(rule, n, len(model.nodes), positions)


def pair_ends(positions: Array) -> Array:
    """Two rows: the lower and the higher position of each pair, in the order of `verdicts`."""
    return np.sort(positions[np.array(np.tril_indices(len(positions), -1))], axis=0)


def least_scores(rule: ChowLiuRule, d: int, positions: Array) -> Array:
    """The score that each pair among ``positions`` needs to stay."""
    return rule.least_scores(d)[tuple(pair_ends(positions))]


class KnownEdges:
    """Puts the required pairs among ``positions`` first, and the forbidden ones last."""

    def __init__(self, rule: ChowLiuRule, model: Model, positions: Array) -> None:
        constraints = rule.constraints(model.nodes)
        masks = constraints.masks(*pair_ends(positions)) if constraints else ((), ())
        self.required, self.forbidden = map(np.flatnonzero, masks)

    def applied(self, ranked: RankedPairs) -> RankedPairs:
        """The same arrays, with those pairs overwritten."""
        ranked.keys[:, self.required], ranked.keys[:, self.forbidden] = _FIRST_KEY, _LAST_KEY
        if ranked.kept is not None:
            ranked.kept[:, self.required], ranked.kept[:, self.forbidden] = True, False
        return ranked


class AgreementRanking:
    """By the rows in which two nodes agree or, for signs, by those less the others, in size."""

    def __init__(self, rule: ChowLiuRule, n: int, model: DiscreteModel, positions: Array) -> None:
        self.n, self.unsigned, self.floors = n, rule.score == "sign", None
        self.codes = codes = state_codes(model.states, by_label=not self.unsigned)
        self._codes = np.full((len(positions), model.sizes[positions].max()), -1)
        for row, node in zip(self._codes, positions.tolist(), strict=True):
            row[: len(codes[node])] = codes[node]
        self._binary = self._codes.shape[1] == 2 and bool((self._codes == self._codes[0]).all())
        if not rule.spans:
            self.floors = n * least_scores(rule, len(model.nodes), positions) * (1 - _ROUNDING)

    def rank(self, counts: Array, starts: Array, pairs: Array) -> RankedPairs:
        keys = _agreements(counts, starts, pairs, self.n, self._codes, self._binary, self.unsigned)
        return RankedPairs(keys, None if self.floors is None else keys >= self.floors)

    def rank_rows(self, codes: Array, sizes: Array) -> RankedPairs:
        """From ``codes[node, trial, row]``, without the counts of large alphabets."""
        if (self._codes != np.arange(self._codes.shape[1])).any():
            codes = np.array([own[rows] for own, rows in zip(self._codes, codes, strict=True)])
        keys = _agreeing_rows(codes)
        keys = np.abs(2 * keys - self.n) if self.unsigned else keys
        return RankedPairs(keys, None if self.floors is None else keys >= self.floors)


@kernel
def _agreeing_rows(labels: Array) -> Array:
    size, trials, rows = labels.shape
    keys = np.empty((trials, size * (size - 1) // 2), dtype=np.int64)
    for trial in range(trials):
        for node in range(size):
            for other in range(node):
                first, second, agreeing = labels[node, trial], labels[other, trial], 0
                for row in range(rows):
                    agreeing += first[row] == second[row]
                keys[trial, node * (node - 1) // 2 + other] = agreeing
    return keys


@kernel
def _agreements(
    counts: Array, starts: Array, pairs: Array, n: int, codes: Array, binary: bool, unsigned: bool
) -> Array:
    keys = np.empty((len(counts), len(pairs)), dtype=np.int64)
    table = np.empty((codes.shape[1], codes.shape[1]), np.int64)
    for trial in range(len(counts)):
        own = counts[trial]
        for pair in range(len(pairs)):
            u, v, agreeing = pairs[pair, 0], pairs[pair, 1], 0
            if binary:
                agreeing = n - own[u, u] - own[v, v] + 2 * own[u, v]
            else:
                rows, columns = fill_table(own, starts, u, v, n, table)
                for row in range(rows):
                    for column in range(columns):
                        agreeing += table[row, column] * (codes[u, row] == codes[v, column])
            keys[trial, pair] = abs(2 * agreeing - n) if unsigned else agreeing
    return keys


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
        if not (self.penalised or self._floors_vary):
            return RankedPairs(keys, self._kept(keys))
        return self._at_chance(keys, states_seen(counts, starts, self.n), pairs)

    def rank_rows(self, codes: Array, sizes: Array) -> RankedPairs:
        keys, seen = self.scale.of_rows(codes, sizes)
        if not (self.penalised or self._floors_vary):
            return RankedPairs(keys, self._kept(keys))
        return self._at_chance(keys, seen, np.column_stack(np.tril_indices(len(sizes), -1)))

    def _kept(self, keys: Array) -> Array | None:
        return None if self._floors is None else keys >= self._floors

    def _at_chance(self, keys: Array, seen: Array, pairs: Array) -> RankedPairs:
        """Penalise or threshold each pair by the chance level of the states ``seen``."""
        kept = self._kept(keys)
        alphabets, places = np.unique(seen, return_inverse=True)
        levels = chance_level(self.n, self.d, (alphabets[:, None], alphabets))
        # Mostly every trial shows the same states, and then one row serves them all.
        places = places.reshape(seen.shape)[: 1 if (seen == seen[0]).all() else None]
        first, second = places[:, pairs[:, 0]], places[:, pairs[:, 1]]
        cells = first * len(alphabets) + second
        if self._floors_vary:
            kept = keys >= self.scale.least_key(levels).take(cells)
        if self.penalised:
            keys = self.scale.less(keys, levels, cells)
        if self.penalised and alphabets[0] == 1:  # `chow_liu` joins a constant column to nothing.
            varies = np.broadcast_to(np.minimum(first, second) > 0, keys.shape).copy()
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
    nats = rule.fixed_thresholds(d)[tuple(pair_ends(positions))]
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
