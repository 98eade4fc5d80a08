"""The table ``P(i, j, k)`` of two touching pairs, as the two sums that Gallager's form takes.

In a Markov tree the three nodes are independent given the node where their paths meet, so each sum
is a matrix product and the table is never formed.
"""

from typing import NamedTuple, Protocol

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.formulas.information import normalised_rows
from exponents.models.model import Model


class Triple(Protocol):
    def over_k(self, weights: Array) -> Array:
        """``sum over k of P(i, j, k) weights(i, k)``."""

    def over_j(self, weights: Array) -> Array:
        """``sum over j of P(i, j, k) weights(i, j)``."""

    def in_long_floats(self) -> "Triple":
        """The same table, adding up to 1 in the processor's long floats."""


class DenseTriple(NamedTuple):
    table: Array

    def over_k(self, weights: Array) -> Array:
        return (self.table @ weights[:, :, None])[:, :, 0]

    def over_j(self, weights: Array) -> Array:
        return (weights[:, None, :] @ self.table)[:, 0]

    def in_long_floats(self) -> Triple:
        table = self.table.astype(np.longdouble)
        return DenseTriple(table / table.sum())


class MarkovTriple(NamedTuple):
    """``P(i, m) P(j | m) P(k | m)`` summed over ``m``; a channel to ``m`` itself is None."""

    core: Array
    to_j: Array | None
    to_k: Array | None

    def over_k(self, weights: Array) -> Array:
        return _through(self.core * _back_through(weights, self.to_k), self.to_j)

    def over_j(self, weights: Array) -> Array:
        return _through(self.core * _back_through(weights, self.to_j), self.to_k)

    def in_long_floats(self) -> Triple:
        core = self.core.astype(np.longdouble)
        to_j, to_k = (
            None if rows is None else normalised_rows(rows.astype(np.longdouble))
            for rows in (self.to_j, self.to_k)
        )
        return MarkovTriple(core / core.sum(), to_j, to_k)


def _through(table: Array, channel: Array | None) -> Array:
    if channel is None:
        return table
    if table.dtype == np.longdouble:  # BLAS has none, and NumPy's own loop does not hear Ctrl-C.
        columns = np.asfortranarray(channel)
        return np.array([row.dot(columns) for row in table])
    return table @ channel


def _back_through(table: Array, channel: Array | None) -> Array:
    return _through(table, None if channel is None else channel.T)


def triple_of(model: Model, positions: tuple[int, ...]) -> Triple:
    """The table of a discrete model at ``(i, j, k)``."""
    if (tree := model.markov_tree) is None:
        return DenseTriple(np.ascontiguousarray(model.joint_at(positions)))
    i, j, k = positions
    to_j, to_k = tree.forest.path(i, j), tree.forest.path(i, k)
    meeting = j if to_j is None or to_k is None else [*filter(set(to_k).__contains__, to_j)][-1]
    core = np.diag(model.joint_at([i])) if meeting == i else model.joint_at([i, meeting])
    channels = (
        None if end == meeting else normalised_rows(model.joint_at([meeting, end]))
        for end in (j, k)
    )
    return MarkovTriple(np.ascontiguousarray(core), *channels)
