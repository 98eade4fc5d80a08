"""The table ``P(i, j, k)`` of two touching pairs, as the two sums that Gallager's form takes.

In a Markov tree the three nodes are independent given the node where their paths meet, so each sum
is a matrix product and the table is never formed.
"""

from typing import NamedTuple, Protocol

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.formulas.information import normalised_rows
from exponents.models.model import Model
from exponents.rates.discrete.branch_and_bound import Precision


class Triple(Protocol):
    def over_k(self, weights: Array) -> Array:
        """``sum over k of P(i, j, k) weights(i, k)``."""

    def over_j(self, weights: Array) -> Array:
        """``sum over j of P(i, j, k) weights(i, j)``."""


class DenseTriple(NamedTuple):
    table: Array

    def over_k(self, weights: Array) -> Array:
        return (self.table @ weights[:, :, None])[:, :, 0]

    def over_j(self, weights: Array) -> Array:
        return (weights[:, None, :] @ self.table)[:, 0]


class MarkovTriple(NamedTuple):
    """``P(i, m) P(j | m) P(k | m)`` summed over ``m``; a channel to ``m`` itself is None."""

    core: Array
    to_j: Array | None
    to_k: Array | None

    def over_k(self, weights: Array) -> Array:
        return _through(self.core * _back_through(weights, self.to_k), self.to_j)

    def over_j(self, weights: Array) -> Array:
        return _through(self.core * _back_through(weights, self.to_j), self.to_k)


def _through(table: Array, channel: Array | None) -> Array:
    if channel is None:
        return table
    if table.dtype == np.longdouble:  # BLAS has none, and NumPy's own loop does not hear Ctrl-C.
        columns = np.asfortranarray(channel)
        return np.array([row.dot(columns) for row in table])
    return table @ channel


def _back_through(table: Array, channel: Array | None) -> Array:
    return _through(table, None if channel is None else channel.T)


def triple_of(model: Model, positions: tuple[int, ...], precision: Precision) -> Triple:
    """The table of a discrete model at ``(i, j, k)``, adding up to 1 in the given arithmetic."""

    def joint(*nodes: int) -> Array:
        table = np.ascontiguousarray(precision.convert(model.joint_at(nodes, precision.xp)))
        return table / table.sum()

    if (tree := model.markov_tree) is None:
        return DenseTriple(joint(*positions))
    i, j, k = positions
    to_j, to_k = tree.forest.path(i, j), tree.forest.path(i, k)
    meeting = j if to_j is None or to_k is None else [*filter(set(to_k).__contains__, to_j)][-1]
    core = np.diag(joint(i)) if meeting == i else joint(i, meeting)
    channels = (None if end == meeting else normalised_rows(joint(meeting, end)) for end in (j, k))
    return MarkovTriple(core, *channels)
