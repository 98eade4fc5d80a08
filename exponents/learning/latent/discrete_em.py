"""The parameters of a discrete latent tree."""

import copy

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.counts import Counts
from exponents.learning.fitting import normalised_rows
from exponents.learning.latent.discrete_distances import canonical, padded_tables
from exponents.learning.latent.shape import Shape
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.inference import expected_counts

#: The share of a first guess that is spread evenly, so that EM can reach every state.
_BLUR = 0.1


class DiscreteEM:
    """The parameters are the square roots of the probabilities, so a leap keeps them positive."""

    def __init__(self, pairs: Counts, shape: Shape, states: int, pseudocount: float) -> None:
        self._pairs, self._hidden_states, self._pseudocount = pairs, states, pseudocount
        rows = np.ascontiguousarray(pairs.dataset.values)
        _, firsts, kinds = np.unique(
            rows.view(f"V{rows[0].nbytes}")[:, 0], return_index=True, return_inverse=True
        )
        self._rows = rows[firsts]
        self.weights = np.bincount(kinds, pairs.dataset.weights).astype(float)
        self._adopt(shape)

    def _adopt(self, shape: Shape) -> None:
        dataset, states = self._pairs.dataset, self._hidden_states
        self._shape, self._hidden = shape, shape.hidden_names(dataset.nodes)
        self._nodes = dataset.nodes + self._hidden
        self._states = dataset.states | dict.fromkeys(self._hidden, tuple(range(states)))
        self._sizes = np.append(dataset.sizes, np.full(len(self._hidden), states))
        self.evidence = np.full((len(self._rows), shape.size), -1, np.int16)
        self.evidence[:, : shape.observed] = self._rows

    def for_shape(self, shape: Shape) -> "DiscreteEM":
        """EM on the same rows for another shape."""
        other = copy.copy(self)
        other._adopt(shape)
        return other

    def start(self) -> Array:
        """Each hidden node begins as a blurred copy of the observed node nearest to it."""
        shape, sizes, parents = self._shape, self._sizes, self._shape.forest.parents
        above = np.where(parents < 0, np.arange(shape.size), parents)
        tables = padded_tables(
            self._pairs, shape.surrogates[np.column_stack([above, range(shape.size)])]
        )
        width = tables.shape[1]
        channels = [np.eye(width, size) for size in sizes[: shape.observed]] + self._copies()
        counts = []
        for node, table in enumerate(tables):
            joint = channels[above[node]].T @ (table + 1e-3) @ channels[node]
            counts.append(joint.sum(0) if parents[node] < 0 else joint.ravel())
        return np.sqrt(normalised_rows(np.concatenate(counts), parents, sizes, 0.0))

    def _copies(self) -> list[Array]:
        """For each hidden node, the chance of its states given each state of its surrogate.

        Where those are more, the ones that say much the same of a nearby node go together.
        """
        shape, states = self._shape, self._hidden_states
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
        channels = []
        for size, score in zip(self._sizes[links[:, 0]], scores, strict=True):
            order = np.argsort(score[:size])
            gaps = np.diff(score[order])
            cuts = np.sort(np.argsort(gaps)[size - states :])
            channel = np.zeros((len(score), states))
            channel[order] = np.eye(states)[np.searchsorted(cuts, np.arange(size))]
            channel[order] += _BLUR * (1 / states - channel[order])
            channels.append(channel)
        return channels

    def model(self, parameters: Array) -> DiscreteTree:
        forest = self._shape.forest
        flat = normalised_rows(parameters**2, forest.parents, self._sizes, 0.0)
        return DiscreteTree.from_arrays(
            self._nodes, forest, self._sizes, flat, self._states, self._hidden
        )

    def step(self, parameters: Array) -> tuple[float, Array]:
        tree = self.model(parameters)
        logs, counts = expected_counts(tree, self.evidence, self.weights)
        prior = self._pseudocount and self._pseudocount * np.log(tree.flat + 1e-300).sum()
        flat = normalised_rows(counts, tree.forest.parents, self._sizes, self._pseudocount)
        return float(logs @ self.weights + prior), np.sqrt(flat)

    def log_likelihood(self, parameters: Array) -> float:
        unweighted = np.zeros(len(self.weights))
        logs = expected_counts(self.model(parameters), self.evidence, unweighted)[0]
        return float(logs @ self.weights)
