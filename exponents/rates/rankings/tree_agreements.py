"""The agreements of all pairs in a discrete tree, noisy or not, and of two pairs at once.

Given the clean values at the two ends of an edge, what is seen on either side of it is independent.
So one array serves: the joint law of each clean value with the label that each node shows.
"""

import functools
from typing import Self

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.formulas.information import normalised_rows
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.model import DiscreteModel
from exponents.rates.rankings.swaps import Swaps

# That array then takes 800 MB.
_MOST_CELLS = 10**8


class TreeAgreements:
    """``channels[u, x, s]`` is the chance that ``u``, in the clean state ``x``, shows ``s``."""

    def __init__(self, tree: DiscreteTree, channels: Array) -> None:
        size, states, _ = channels.shape
        forest, self._channels, self._margins = tree.forest, channels, tree.margins
        #: For each node, its joint table with its parent, the parent's state last.
        self._with_parent = np.zeros((size, states, states))
        #: ``[w, x, u, s]``: the chance that ``u`` shows ``s``, given the clean ``x`` at ``w``.
        self._given = given = np.zeros((size, states, *channels.shape[::2]))
        self._parents, nodes = forest.parents, np.arange(size)
        given[nodes, :, nodes] = channels
        rows = given.reshape(size, states, -1)
        for node in forest.order[:0:-1].tolist():
            parent, table = forest.parents[node], tree.conditional_at(node)
            height, width = table.shape
            self._with_parent[node, :width, :height] = table.T * self._margins[parent, :height]
            rows[parent, :height] += table @ rows[node, :width]
        for node in forest.order[1:].tolist():
            upwards = normalised_rows(self._with_parent[node], np.ones(states))
            outside = ~given[node].any(axis=(0, 2))
            given[node][:, outside] = np.tensordot(
                upwards, given[forest.parents[node]][:, outside], 1
            )

    @classmethod
    def of(cls, model: DiscreteModel, codes: list[Array]) -> Self | None:
        """None unless the model is such a tree, and the array fits."""
        noisy, size = model.noisy_tree, len(model.nodes)
        tree = model.markov_tree if noisy is None else noisy.clean
        shape = size, int(model.sizes.max()), 1 + max(int(each.max()) for each in codes)
        if tree is None or size * np.prod(shape, dtype=float) > _MOST_CELLS:
            return None
        channels = np.zeros(shape)
        for node, labels in enumerate(codes):
            channel = np.eye(len(labels))
            if noisy is not None:
                channel = noisy.latent.as_discrete_tree().conditional_at(size + node)
            channels[node][: len(labels), labels] = channel
        return cls(tree.as_discrete_tree(), channels)

    @functools.cached_property
    def mean_spins(self) -> Array:
        """For each pair, the chance that it agrees less the chance that it does not."""
        shown = self._margins[..., None] * self._channels
        spins = 2 * np.einsum("wxs,wxus->wu", shown, self._given) - 1
        np.fill_diagonal(spins, 1)
        return (spins + spins.T) / 2

    def spin_products(self, swaps: Swaps) -> Array:
        """The mean product of the edge's spin and the pair's. Each ``i`` is a child of ``j``."""
        i, j, u, v = swaps[:4]
        joint, own, other = self._with_parent[i], self._channels[i], self._channels[j]
        near, far = self._given[i, :, u], self._given[j, :, v]
        both = (joint * (own @ other.mT) * (near @ far.mT)).sum((1, 2))
        # A node that the pair shares with the edge shows one label to both.
        for shared, first, second in ((u == i, own, other * far), (v == j, own * near, other)):
            both[shared] = (joint[shared] * (first[shared] @ second[shared].mT)).sum((1, 2))
        return 4 * both - swaps.edge - swaps.pair - 1
