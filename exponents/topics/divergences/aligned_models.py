"""Two models with their nodes and states matched by label."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from exponents.formulas import elimination
from exponents.formulas.arithmetic import Array, Namespace, precise
from exponents.formulas.elimination import Factor
from exponents.formulas.information import normalised_rows
from exponents.models.forest import Forest
from exponents.models.hidden import minimal_links
from exponents.models.ising.model import IsingModel
from exponents.models.joint_table import JointTable
from exponents.models.model import Model
from exponents.topics.divergences.latent_trees import (
    LOG_DIGITS,
    LatentTree,
    float_logs,
    may_hide_small_numbers,
)
from exponents.topics.divergences.path_products import PathProducts
from exponents.topics.divergences.rounding import AFFORDABLE_WORK, NEAR_UNDERFLOW
from exponents.topics.divergences.state_labels import common_states

# A divergence multiplies up to four conditionals or margins, and they must not underflow.
_LEAST_OPERAND = NEAR_UNDERFLOW**0.25


@dataclass(frozen=True, eq=False)
class AlignedModel:
    """A model seen on the nodes under comparison, which count from 0 in both models."""

    model: Model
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
        if (tree := self.model.markov_tree) is None:
            return None
        if self.positions == list(range(len(tree.nodes))):
            return tree.forest
        index = {position: node for node, position in enumerate(self.positions)}
        links = minimal_links(tree.links.tolist(), index)
        if any(u not in index or v not in index for u, v in links):
            return None
        return Forest.from_links(self.positions, [(index[u], index[v]) for u, v in links])

    @cached_property
    def latent(self) -> LatentTree | None:
        """A discrete model as a tree with hidden nodes, if it is one."""
        return LatentTree.of(self.model)

    @property
    def ising(self) -> IsingModel | None:
        return self.model if isinstance(self.model, IsingModel) else None

    @property
    def integrated(self) -> bool:
        """Whether its tables are integrals, which many digits would take minutes to refine."""
        if self.model.is_gaussian or isinstance(self.model, JointTable | IsingModel):
            return False
        return self.model.markov_tree is None and self.model.noisy_tree is None

    @property
    def precise_work(self) -> float:
        """About how many operations the full table takes in many digits."""
        if self.integrated:
            return math.inf
        if self.ising is not None:
            most = int(AFFORDABLE_WORK)
            steps = elimination.plan_within(self.ising.neighbours, most, set(self.positions))
            return math.inf if steps is None else self.cells + sum(step.cells() for step in steps)
        if self.model.markov_tree is None and self.model.noisy_tree is None:
            return self.model.as_discrete().table_cells(range(len(self.model.nodes)))
        return self.cells + len(self.model.nodes) - len(self)

    def restricted(self, nodes: Sequence[int]) -> "AlignedModel":
        """The model on some of the compared nodes."""
        sizes = [self.sizes[node] for node in nodes] if self.sizes else []
        codes = {new: self.codes[old] for new, old in enumerate(nodes) if old in self.codes}
        return AlignedModel(self.model, [self.positions[node] for node in nodes], sizes, codes)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """``n`` rows of the compared nodes; states have the common codes."""
        return self.in_common_codes(self.model.draw_codes(n, rng)[:, self.positions])

    def in_common_codes(self, rows: Array) -> Array:
        """Recode rows of the compared nodes, in place."""
        for node, codes in self.codes.items():
            rows[:, node] = np.take(codes, rows[:, node])
        return rows

    def table(self, nodes: Sequence[int], xp: Namespace = np) -> Array:
        """The joint table of some compared nodes, in the common codes."""
        return self._recoded(self.model.joint_at([self.positions[i] for i in nodes], xp), nodes)

    def log_table(self, nodes: Sequence[int]) -> Array:
        """The logarithm of `table`; ``-inf`` only where the probability is truly 0."""
        positions = [self.positions[node] for node in nodes]
        return self._recoded(self._own_log_table(positions), nodes, -np.inf)

    def _own_log_table(self, positions: list[int]) -> Array:
        if self.ising is not None:
            return self.ising.log_joint_at(positions)
        table = self.model.joint_at(positions)
        if table.min() > NEAR_UNDERFLOW:
            return np.log(table)
        if self.latent is not None and self.latent.least_logs.sum() < math.log(NEAR_UNDERFLOW):
            return summed_out(self.latent.factors(positions), len(positions))
        if self.integrated or (self.latent is None and may_hide_small_numbers(self.model)):
            table = self.model.joint_at(positions, precise(LOG_DIGITS))
        return float_logs(table)

    def _recoded(self, table: Array, nodes: Sequence[int], absent: float = 0) -> Array:
        if self.codes.keys().isdisjoint(nodes):
            return table
        shape = [self.sizes[node] for node in nodes]
        common = np.full(shape, absent or table.flat[0] * 0)
        common[np.ix_(*(self.codes.get(node, range(self.sizes[node])) for node in nodes))] = table
        return common

    def factors(self, xp: Namespace) -> list[Factor] | None:
        """Factors in the model's own codes, with the compared nodes first; None for a table."""
        if self.latent is not None:
            return self.latent.factors(self.positions, xp)
        if self.ising is None:
            return None
        names = np.arange(len(self.ising.nodes)) + len(self)
        names[self.positions] = range(len(self))
        return [
            (tuple(sorted(names[list(scope)].tolist())), table)  # A spin's tables are symmetric.
            for scope, table in self.ising.factors(range(len(names)), xp)
        ]

    def pair_tables(self, xp: Namespace) -> Callable[[int, int], Array]:
        """For a discrete tree, the function from two nodes to their table.

        The first node may be -1, a root's parent, which has one state. Floats raise
        `FloatingPointError` where a cell is in danger of underflow.
        """
        tree, checked = self.model.as_discrete_tree(), self._underflow_check(xp)
        step = functools.cache(lambda node: tree.conditional_at(node, xp))
        parents, margins = tree.forest.parents.tolist(), {-1: np.ones(1, dtype=int)}
        for node in self.positions:
            unknown = []
            while node not in margins:
                unknown.append(node)
                node = parents[node]
            for node in reversed(unknown):
                margins[node] = checked(margins[parents[node]] @ step(node))
        paths = PathProducts(tree.forest, step, lambda a, b: checked(np.dot(a, b)))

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

    def _underflow_check(self, xp: Namespace) -> Callable[[Array], Array]:
        def checked(table: Array) -> Array:
            if table.min(initial=1, where=table > 0) < _LEAST_OPERAND:
                raise FloatingPointError("a probability is too small for floats")
            return table

        # A product of conditionals is never below the least of them.
        if xp is not np or self.model.as_discrete_tree().flat.min() > _LEAST_OPERAND:
            return lambda table: table
        assert self.latent is not None
        checked(np.exp(np.maximum(self.latent.least_logs, math.log(NEAR_UNDERFLOW))))
        return checked

    def conditionals(self, xp: Namespace) -> list[Array]:
        """Each node's table given its parent in `forest`, as a factor holds it: floats are logs."""

        def tables(xp: Namespace) -> list[Array]:
            pair, parents = self.pair_tables(xp), self.forest.parents.tolist()
            return [normalised_rows(pair(parent, node)) for node, parent in enumerate(parents)]

        if xp is not np:
            return tables(xp)
        try:
            return list(map(float_logs, tables(np)))
        except FloatingPointError:
            return list(map(float_logs, tables(precise(LOG_DIGITS))))


def summed_out(factors: list[Factor], kept: int, xp: Namespace = np) -> Array:
    """The product of ``factors``, summed over all but the first ``kept`` nodes."""
    sizes = [1] * (1 + max(scope[-1] for scope, _ in factors))
    for scope, table in factors:
        for node, size in zip(scope, table.shape, strict=True):
            sizes[node] = size
    nodes = {node for scope, _ in factors for node in scope}
    graph = elimination.neighbour_sets(nodes, (scope for scope, _ in factors if len(scope) == 2))
    steps, _ = elimination.plan(graph, range(kept), sizes=sizes)
    return elimination.total(factors, steps, xp, tuple(range(kept)))


def matched(q: Model, p: Model) -> tuple[AlignedModel, AlignedModel]:
    """Both models on the observed nodes of ``q``."""
    if q.is_gaussian != p.is_gaussian:
        raise ValueError(f"cannot compare a {q.family} model with a {p.family} one")
    known = set(p.nodes)
    if absent := [node for node in q.observed if node not in known]:
        raise ValueError(
            f"node {absent[0]!r} of the first model is not in the second; nodes are matched by "
            "label, and the first model's must all be nodes of the second"
        )
    first, second = q.positions(q.observed), p.positions(q.observed)
    if q.is_gaussian:
        return AlignedModel(q, first), AlignedModel(p, second)
    q, p = q.as_discrete(), p.as_discrete()
    sizes, q_codes, p_codes = q.sizes[first].tolist(), {}, {}
    for index, node in enumerate(q.observed):
        if q.states[node] != p.states[node] and (labels := common_states(q, p, node)):
            sizes[index] = len(labels)
            q_codes[index] = [labels.index(state) for state in q.states[node]]
            p_codes[index] = [labels.index(state) for state in p.states[node]]
    return AlignedModel(q, first, sizes, q_codes), AlignedModel(p, second, sizes, p_codes)


def matched_fully(q: Model, p: Model) -> tuple[AlignedModel, AlignedModel]:
    """Like `matched`, for a measure that needs the same observed nodes in both models."""
    for one, other in (q, p), (p, q):
        if unshared := set(one.observed).difference(other.observed):
            raise ValueError(
                f"node {min(unshared, key=repr)!r} is observed in only one of the models; "
                "they must have the same nodes, which are matched by label"
            )
    return matched(q, p)
