"""The joint table of a few nodes of a discrete tree, in any arithmetic.

Messages pass from the deepest of the nodes up to where their paths meet, so the rest of the tree
is never visited.
"""

import heapq
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace

if TYPE_CHECKING:
    from exponents.models.discrete_tree import DiscreteTree


def sum_product(tree: "DiscreteTree", positions: Sequence[int], xp: Namespace) -> Array:
    """The table of one or more distinct nodes, with its axes in the order given."""
    depths, parents = tree.forest.depths, tree.forest.parents
    # Row x of a node's message is the table of the wanted nodes below it, given its state x.
    messages = {node: (np.eye(tree.sizes[node], dtype=int), [node]) for node in positions}
    waiting = [(-depths[node], node) for node in positions]
    heapq.heapify(waiting)
    while waiting:
        node = heapq.heappop(waiting)[1]
        table, axes = messages.pop(node)
        if waiting:
            parent, table = int(parents[node]), tree.conditional_at(node, xp) @ table
        else:
            parent, table = -1, tree.margin_at(node, xp) @ table
        if len(waiting) == 1 and waiting[0][1] == parent:
            # The last two paths meet. Summing out as they do spares a table with one more axis.
            other, other_axes = messages.pop(waiting.pop()[1])
            table = ((other.T * tree.margin_at(parent, xp)) @ table).reshape(1, -1)
            parent, axes = -1, other_axes + axes
        if parent in messages:
            other, other_axes = messages[parent]
            table = (other[:, :, None] * table[:, None, :]).reshape(len(table), -1)
            axes = other_axes + axes
        elif parent >= 0:
            heapq.heappush(waiting, (-depths[parent], parent))
        messages[parent] = table, axes
    table, axes = messages[-1]
    return table.reshape(tree.sizes[axes]).transpose([axes.index(p) for p in positions])
