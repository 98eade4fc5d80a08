"""A discrete tree, with any hidden nodes or noise, as the logarithms of its conditionals."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, precise
from exponents.formulas.elimination import Factor
from exponents.models.discrete_tree import DiscreteTree, table_heights
from exponents.models.model import Model
from exponents.models.noisy import NoisyDiscreteTree
from exponents.topics.divergences.rounding import NEAR_UNDERFLOW

#: Enough for a logarithm that is then rounded to a float.
LOG_DIGITS = 20


def float_logs(table: Array) -> Array:
    """The logarithms, as floats, of floats or of many-digit numbers; ``-inf`` for 0."""
    if table.dtype == object:
        return np.asarray(precise(LOG_DIGITS).log(table), dtype=float)
    with np.errstate(divide="ignore"):
        return np.log(table)


def may_hide_small_numbers(model: Model) -> bool:
    """Whether a parameter's float may be 0, or short of digits, where the parameter is not."""
    return any(
        numbers.rationals is not None or (abs(numbers.floats[numbers.floats != 0]) < 1e-300).any()
        for numbers in model.inputs
    )


@dataclass(frozen=True, eq=False)
class LatentTree:
    """A tree whose nodes from ``offset`` on are the nodes of ``model``."""

    model: Model
    tree: DiscreteTree
    offset: int

    @classmethod
    def of(cls, model: Model) -> "LatentTree | None":
        form = model.latent_form()
        return None if form is None else cls(model, form[0].as_discrete_tree(), form[1])

    def _conditional(self, node: int, xp: Namespace) -> Array:
        """From the exact parameters, which the latent form of a noisy tree does not keep."""
        if (noisy := self.model.noisy_tree) is None:
            return self.tree.conditional_at(node, xp)
        if node < self.offset:
            return noisy.clean.as_discrete_tree().conditional_at(node, xp)
        return cast(NoisyDiscreteTree, noisy).channel_at(node - self.offset, xp)

    @cached_property
    def logs(self) -> Array:
        """The logarithm of ``tree.flat``; ``-inf`` only where the probability is truly 0."""
        tree = self.tree
        logs, least = float_logs(tree.flat), np.minimum.reduceat(tree.flat, tree.offsets[:-1])
        if least.min() < NEAR_UNDERFLOW and may_hide_small_numbers(self.model):
            for node in np.flatnonzero(least < NEAR_UNDERFLOW).tolist():
                table = self._conditional(node, precise(LOG_DIGITS))
                logs[tree.offsets[node] : tree.offsets[node + 1]] = float_logs(table).ravel()
        return logs

    @cached_property
    def least_logs(self) -> Array:
        """For each node, the logarithm of its least positive conditional probability."""
        finite = np.where(self.logs > -np.inf, self.logs, 0)
        return np.minimum.reduceat(finite, self.tree.offsets[:-1])

    def log_conditional(self, node: int) -> Array:
        offsets = self.tree.offsets
        return self.logs[offsets[node] : offsets[node + 1]].reshape(-1, self.tree.sizes[node])

    @cached_property
    def log_margins(self) -> list[Array]:
        """Each node's log-probabilities; the last entry, for a root's parent, is certainty."""
        forest = self.tree.forest
        margins, parents = [np.zeros(1)] * (len(forest) + 1), forest.parents.tolist()
        for node in forest.order.tolist():
            joint = margins[parents[node]][:, None] + self.log_conditional(node)
            margins[node] = np.logaddexp.reduce(joint)
        return margins

    @cached_property
    def row_starts(self) -> Array:
        """Where each row of each node's matrix starts in `logs`."""
        sizes = self.tree.sizes
        widths = np.repeat(sizes, table_heights(self.tree.forest.parents, sizes))
        return widths.cumsum() - widths

    def by_row(self, values: Array) -> Array:
        """One value a row, repeated for each cell of the row."""
        return np.repeat(values, np.diff(self.row_starts, append=len(self.logs)))

    @cached_property
    def log_parent_chances(self) -> Array:
        """For each cell of `logs`, the log-probability of its parent state."""
        parents = self.tree.forest.parents.tolist()
        return self.by_row(np.concatenate([self.log_margins[parent] for parent in parents]))

    def factors(self, positions: list[int], xp: Namespace = np) -> list[Factor]:
        """The conditionals of some of the model's nodes and their ancestors.

        In the scopes those nodes count from 0, and any other follows by its place in the tree.
        """
        parents = self.tree.forest.parents.tolist()
        names = {self.offset + position: index for index, position in enumerate(positions)}
        waiting, factors = list(names), list[Factor]()
        for node in waiting:
            if (parent := parents[node]) >= 0 and parent not in names:
                names[parent] = len(positions) + parent
                waiting.append(parent)
            table = self.log_conditional(node) if xp is np else self._conditional(node, xp)
            factors.append(conditional_factor(names.get(parent, -1), names[node], table))
        return factors


def conditional_factor(parent: int, node: int, table: Array) -> Factor:
    """A table with one row per state of ``parent``, which is -1 above a root, as a factor."""
    if parent < 0:
        return (node,), table[0]
    return ((parent, node), table) if parent < node else ((node, parent), table.T)
