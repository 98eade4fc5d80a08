"""The parameters of a discrete latent tree, by EM.

The E step is sum-product on the distinct rows, and the M step normalises the expected counts.
EM finds a local maximum, so each hidden node starts as a noisy copy of its nearest column.
"""

import copy

import numpy as np

from exponents.data.pieces import pieces
from exponents.formulas.arithmetic import Array
from exponents.formulas.information import normalised_rows
from exponents.learning.counts import Counts
from exponents.learning.fitting import conditional_tables, share_empty_cells
from exponents.learning.latent.discrete_distances import canonical, padded_tables
from exponents.learning.latent.shape import LatentShape
from exponents.learning.latent.sum_product import SumProduct
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.inference import row_log_likelihoods

#: The share of a first guess that is spread evenly, so that EM can reach every state.
_UNIFORM_SHARE = 0.1
# This count in every cell of the first guess keeps it positive.
_START_COUNT = 1e-3
# The messages of so many rows stay in the cache.
_ROWS_AT_ONCE = 256
# An expected count below this share of a row is an empty cell, which EM only approaches.
_EMPTY_COUNT = 1e-6


class DiscreteEM:
    """The parameters are the square roots of the probabilities, so a leap keeps them positive."""

    def __init__(self, pairs: Counts, shape: LatentShape, states: int, pseudocount: float) -> None:
        self._pairs, self._pseudocount = pairs, pseudocount
        columns, self.weights = pairs.dataset.distinct_rows()
        #: The distinct rows, one line a node.
        self.columns = np.ascontiguousarray(columns, np.int16)
        self._blocks = _equal_blocks(self.columns, self.weights)
        self._adopt(shape, states)

    def _adopt(self, shape: LatentShape, states: int) -> None:
        dataset, self.states = self._pairs.dataset, states
        self._shape, self._hidden = shape, shape.hidden_names(dataset.nodes)
        self._nodes = dataset.nodes + self._hidden
        self._labels = dataset.states | dict.fromkeys(self._hidden, tuple(range(states)))
        self._sizes = np.append(dataset.sizes, np.full(len(self._hidden), states))
        self._sum_product = SumProduct(shape.forest, self._sizes, len(self._blocks[0][1]))

    def for_shape(self, shape: LatentShape, states: int | None = None) -> "DiscreteEM":
        """EM on the same rows for another shape, or other hidden alphabets."""
        other = copy.copy(self)
        other._adopt(shape, states or self.states)
        return other

    def start(self) -> Array:
        """Each hidden node begins as a noisy copy of the observed node nearest to it."""
        shape, sizes, parents = self._shape, self._sizes, self._shape.forest.parents
        above = np.where(parents < 0, np.arange(shape.size), parents)
        tables = padded_tables(
            self._pairs, shape.surrogates[np.column_stack([above, range(shape.size)])]
        )
        width = tables.shape[1]
        channels = [np.eye(width, size) for size in sizes[: shape.observed]] + self._copies()
        counts = []
        for node, table in enumerate(tables):
            joint = channels[above[node]].T @ (table + _START_COUNT) @ channels[node]
            counts.append(joint.sum(0) if parents[node] < 0 else joint.ravel())
        return np.sqrt(conditional_tables(np.concatenate(counts), parents, sizes, 0.0))

    def _copies(self) -> list[Array]:
        """For each hidden node, the chance of its states given each state of its surrogate."""
        shape, states = self._shape, self.states
        links = np.empty((shape.size, 2), np.int64)
        for side in range(2):
            near, far = shape.quartets[:, 2 * side], shape.quartets[:, 2 - 2 * side]
            ends = shape.links[:, side]
            away = near == shape.surrogates[ends]
            links[ends[away]] = np.column_stack([near, far])[away]
        if not len(links := links[shape.observed :]):
            return []
        matrices, left, _ = canonical(padded_tables(self._pairs, links))
        scores = np.linalg.svd(matrices)[0][:, :, 1] * left
        channels = np.zeros((*scores.shape, states))
        for size, score, channel in zip(self._sizes[links[:, 0]], scores, channels, strict=True):
            order = np.argsort(score[:size])
            channel[order] = (1 - _UNIFORM_SHARE) * _regrouping(
                score[order], states
            ) + _UNIFORM_SHARE / states
        return list(channels)

    def _flat(self, parameters: Array) -> Array:
        return conditional_tables(parameters**2, self._shape.forest.parents, self._sizes, 0.0)

    def model(self, parameters: Array) -> DiscreteTree:
        forest, flat = self._shape.forest, self._flat(parameters)
        return DiscreteTree.from_arrays(
            self._nodes, forest, self._sizes, flat, self._labels, self._hidden
        )

    def _expected_counts(self, flat: Array) -> tuple[float, Array]:
        counts = np.zeros(len(flat))
        return sum(self._sum_product.run(flat, *block, counts) for block in self._blocks), counts

    def _from_counts(self, counts: Array) -> Array:
        parents = self._shape.forest.parents
        return np.sqrt(conditional_tables(counts, parents, self._sizes, self._pseudocount))

    def step(self, parameters: Array) -> tuple[float, Array]:
        flat = self._flat(parameters)
        log_likelihood, counts = self._expected_counts(flat)
        prior = self._pseudocount and self._pseudocount * np.log(flat + 1e-300).sum()
        return float(log_likelihood + prior), self._from_counts(counts)

    def without_empty_cells(self, parameters: Array) -> tuple[Array, int]:
        """The parameters with a small share in the cells that no row fills, and their number."""
        dataset, counts = self._pairs.dataset, self._expected_counts(self._flat(parameters))[1]
        counts[counts < _EMPTY_COUNT * self.weights.min()] = 0
        empty = share_empty_cells(counts, self._shape.forest.parents, self._sizes, dataset)
        return self._from_counts(counts) if empty else parameters, empty

    def log_likelihood(self, parameters: Array) -> float:
        model, total = self.model(parameters), 0.0
        for some in pieces(len(self.weights), len(parameters)):
            evidence = np.full((some.stop - some.start, self._shape.size), -1, np.int16)
            evidence[:, : self._shape.observed] = self.columns[:, some].T
            total += float(row_log_likelihoods(model, evidence) @ self.weights[some])
        return total


def _equal_blocks(columns: Array, weights: Array) -> list[tuple[Array, Array]]:
    """Blocks that fit the cache; the last is filled up with rows of weight 0."""
    count = -(-len(weights) // _ROWS_AT_ONCE)
    spare = -len(weights) % count
    blocks = map(np.ascontiguousarray, np.hsplit(np.pad(columns, ((0, 0), (0, spare))), count))
    return list(zip(blocks, np.split(np.pad(weights, (0, spare)), count), strict=True))


def _regrouping(scores: Array, states: int) -> Array:
    """A channel to ``states`` states from others, whose rising ``scores`` tell of a nearby node.

    Too many are grouped by their scores. Too few are spread out, so that no two new ones are alike.
    """
    places = np.arange(len(scores))
    if len(scores) >= states:
        cuts = np.sort(np.argsort(np.diff(scores))[len(scores) - states :])
        return np.eye(states)[np.searchsorted(cuts, places)]
    nearness = np.maximum(1 - np.abs(places[:, None] - np.linspace(0, places[-1], states)), 0)
    return normalised_rows(nearness)
