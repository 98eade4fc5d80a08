"""Two models side by side, with their nodes and states matched by label."""

import functools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from exponents.data.labels import Node
from exponents.formulas.arithmetic import Array, Namespace
from exponents.models.forest import Forest
from exponents.models.hidden import minimal_links
from exponents.models.model import DiscreteModel, Model
from exponents.models.tree import Tree
from exponents.topics.divergences.path_products import PathProducts


@dataclass(frozen=True, eq=False)
class Side:
    """A model seen on the nodes under comparison, which count from 0 on both sides."""

    model: Any
    #: Where each compared node stands in ``model.nodes``.
    positions: list[int]
    #: For a discrete model, each compared node's number of states.
    sizes: list[int] = field(default_factory=list)
    #: The common code of each of the model's states, at nodes where the two differ.
    codes: Mapping[int, list[int]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def cells(self) -> float:
        """The size of the full table."""
        return math.prod(map(float, self.sizes))

    @property
    def markov(self) -> bool:
        """Whether the compared nodes alone form a tree or forest."""
        return self._forest is not None

    @property
    def forest(self) -> Forest:
        assert self._forest is not None
        return self._forest

    @cached_property
    def _forest(self) -> Forest | None:
        if not isinstance(self.model, Tree):
            return None
        if self.positions == list(range(len(self.model.nodes))):
            return self.model.forest
        index = {position: node for node, position in enumerate(self.positions)}
        links = minimal_links(self.model.links.tolist(), index)
        if any(u not in index or v not in index for u, v in links):
            return None
        return Forest.from_links(self.positions, [(index[u], index[v]) for u, v in links])

    def restricted(self, nodes: Sequence[int]) -> "Side":
        """The side on some of its nodes."""
        sizes = [self.sizes[node] for node in nodes] if self.sizes else []
        codes = {new: self.codes[old] for new, old in enumerate(nodes) if old in self.codes}
        return Side(self.model, [self.positions[node] for node in nodes], sizes, codes)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """``n`` rows of the compared nodes; states have the common codes."""
        rows = self.model._draw(n, rng)[:, self.positions]
        for node, codes in self.codes.items():
            rows[:, node] = np.take(codes, rows[:, node])
        return rows

    def table(self, nodes: Sequence[int], xp: Namespace = np) -> Array:
        """The joint table of some compared nodes, in the common codes."""
        return self._recoded(self.model.joint_at([self.positions[i] for i in nodes], xp), nodes)

    def _recoded(self, table: Array, nodes: Sequence[int]) -> Array:
        if self.codes.keys().isdisjoint(nodes):
            return table
        common = np.full([self.sizes[node] for node in nodes], table.flat[0] * 0)
        common[np.ix_(*(self.codes.get(node, range(self.sizes[node])) for node in nodes))] = table
        return common

    def pair_tables(self, xp: Namespace) -> Callable[[int, int], Array]:
        """For a discrete tree, the function from two nodes to their table.

        The first node may be -1, a root's parent, which has one state.
        """
        tree = self.model
        step = functools.cache(lambda node: tree.conditional_at(node, xp))
        parents, margins = tree.forest.parents.tolist(), {-1: np.ones(1, dtype=int)}
        for node in tree.forest.order.tolist():
            margins[node] = margins[parents[node]] @ step(node)
        paths = PathProducts(tree.forest, step, np.dot)

        def table(first: int, second: int) -> Array:
            u, v = self.positions[first], self.positions[second]
            if first < 0:
                return self._recoded(margins[v], [second])[None]
            if parents[v] == u:
                joint = margins[u][:, None] * step(v)
            elif (top := paths.meeting(u, v)) < 0:
                joint = np.outer(margins[u], margins[v])
            else:
                joint = paths.down(top, v, paths.down(top, u, np.diag(margins[top])).T)
            return self._recoded(joint, [first, second])

        return table


def matched(q: Model, p: Model) -> tuple[Side, Side]:
    """Both models on the observed nodes of ``q``."""
    if q.family != p.family:
        raise ValueError(f"cannot compare a {q.family} model with a {p.family} one")
    known = set(p.nodes)
    if strangers := [node for node in q.observed if node not in known]:
        raise ValueError(
            f"node {strangers[0]!r} of the first model is not in the second; nodes are matched by "
            "label, and the first model's must all be nodes of the second"
        )
    first, second = q.positions(q.observed), p.positions(q.observed)
    if not (isinstance(q, DiscreteModel) and isinstance(p, DiscreteModel)):
        return Side(q, first), Side(p, second)
    sizes, q_codes, p_codes = q.sizes[first].tolist(), {}, {}
    for index, node in enumerate(q.observed):
        if q.states[node] != p.states[node] and (labels := _common_states(q, p, node)):
            sizes[index] = len(labels)
            q_codes[index] = [labels.index(state) for state in q.states[node]]
            p_codes[index] = [labels.index(state) for state in p.states[node]]
    return Side(q, first, sizes, q_codes), Side(p, second, sizes, p_codes)


def matched_fully(q: Model, p: Model) -> tuple[Side, Side]:
    """Like `matched`, for a measure that needs the same observed nodes on both sides."""
    for one, other in (q, p), (p, q):
        if strangers := set(one.observed).difference(other.observed):
            raise ValueError(
                f"node {min(strangers, key=repr)!r} is observed in only one of the models; "
                "they must have the same nodes, which are matched by label"
            )
    return matched(q, p)


def _common_states(q: DiscreteModel, p: DiscreteModel, node: Node) -> list[Hashable] | None:
    """The states of a node whose labels differ, or None where they go by position."""
    first, second = q.states[node], p.states[node]
    union = list(dict.fromkeys(first + second))
    # Only a model fitted to data may lack a state, which its sample happened not to show.
    complete = all(m.fit is not None or len(m.states[node]) == len(union) for m in (q, p))
    if complete and len(union) < len(first) + len(second):
        return union
    if len(first) == len(second) and tuple(range(len(first))) in (first, second):
        return None
    raise ValueError(
        f"node {node!r} has the states {first!r} in one model and {second!r} in the other; "
        "states are matched by label"
    )
