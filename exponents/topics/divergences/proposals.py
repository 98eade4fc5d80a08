"""Distributions to sample from, which reach the rare states of a tree with hidden nodes.

A cell is a node's state together with its parent's. To reach rare cells, a sample first picks a
cell ``c`` with probability ``w_c`` and is then drawn given that cell. Its density is

    sum of w_c T(x | c) = T(x) E[sum of w_c / T(c) over the cells that occur | x],

and one pass up the tree gives both factors, however many cells there are.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.inference import expected_counts
from exponents.runtime.kernels import inlined, kernel
from exponents.topics.divergences.aligned_models import AlignedModel
from exponents.topics.divergences.latent_trees import LatentTree, float_logs
from exponents.topics.divergences.rounding import NEAR_UNDERFLOW

# A cell is picked more often the further it lies below the first, up to the second.
_RARE, _VERY_RARE = 0.05, 1e-4
# A flattened tree takes about this many rare transitions in each sample.
_RARE_TRANSITIONS = 2
# A fit to weighted samples: its steps of EM, and the imaginary samples in each row of a matrix.
_EM_STEPS, _PRIOR_SAMPLES = 4, 2.0


def latent_tree(model: AlignedModel) -> LatentTree:
    if model.latent is None:
        raise ValueError(
            f"this {type(model.model).__name__} has more than 2**24 states and is not a tree, so "
            "its divergences are out of reach"
        )
    return model.latent


def rare_cell_weights(latent: LatentTree) -> Array:
    """Shares for the rare cells, adding up to 1, or all 0 if there is none."""
    chances = latent.log_parent_chances + latent.logs
    rarity = np.clip(math.log(_RARE) - chances, 0, math.log(_RARE / _VERY_RARE))
    return _as_shares(np.where(chances > math.log(NEAR_UNDERFLOW), rarity, 0))


def changed_cell_weights(latent: LatentTree, other: LatentTree) -> Array:
    """Each cell's share of the Hellinger distance, over the nodes that both trees hold alike.

    Summing out hidden nodes only lowers the distance, so these are the cells that can cause it.
    """
    ours, theirs, gaps = latent.tree, other.tree, np.zeros(len(latent.logs))
    places = {label: node for node, label in enumerate(theirs.nodes)}
    same = [places.get(label) for label in ours.nodes] + [-1]
    for node, parent in enumerate(ours.forest.parents.tolist()):
        if (twin := same[node]) is not None and theirs.forest.parents[twin] == same[parent]:
            first, second = ours.conditional_at(node), theirs.conditional_at(twin)
            if first.shape == second.shape:
                cells = slice(ours.offsets[node], ours.offsets[node + 1])
                gaps[cells] = (np.sqrt(first) - np.sqrt(second)).ravel() ** 2
    reachable = latent.log_parent_chances + latent.logs > math.log(NEAR_UNDERFLOW)
    return _as_shares(np.where(reachable, np.exp(latent.log_parent_chances) * gaps, 0))


def _as_shares(weights: Array) -> Array:
    return weights / (weights.sum() or 1)


@dataclass(frozen=True, eq=False)
class TreeProposal:
    """A model's latent tree with the conditionals ``logs``, and perhaps cells to condition on."""

    model: AlignedModel
    logs: Array
    #: The chance of picking each cell; only with the model's own ``logs``.
    cell_weights: Array | None = None

    @classmethod
    def of(cls, model: AlignedModel, cell_weights: Array) -> "TreeProposal":
        """The model itself, which can also be conditioned if any of the weights is positive."""
        shares = _as_shares(cell_weights) if cell_weights.any() else None
        return cls(model, latent_tree(model).logs, shares)

    @cached_property
    def _latent(self) -> LatentTree:
        return latent_tree(self.model)

    @cached_property
    def _columns(self) -> Array:
        return self._latent.offset + np.array(self.model.positions)

    @property
    def work(self) -> int:
        """The steps that one sample takes."""
        return len(self.logs)

    def flattened(self) -> "TreeProposal":
        """The tree with its rare transitions made common, so that several occur together."""
        rare = (self.logs > -np.inf) & (self.logs < math.log(_RARE))
        floor = min(_RARE, _RARE_TRANSITIONS / max(1, int(rare.sum())))
        weights = np.exp(self.logs)
        return self._normalised(np.where(rare, np.maximum(weights, floor), weights))

    def fitted(self, rows: Array, weights: Array) -> "TreeProposal":
        """A tree of this shape fitted to weighted rows by EM, and shrunk towards this one."""
        tree, evidence, fit = self._latent.tree, self._evidence(rows)[0], self
        for _ in range(_EM_STEPS):
            current = DiscreteTree.from_arrays(
                tree.nodes, tree.forest, tree.sizes, np.exp(fit.logs)
            )
            counts = expected_counts(current, evidence, weights)[1]
            fit = self._normalised(counts + _PRIOR_SAMPLES * np.exp(self.logs))
        return fit

    def _normalised(self, weights: Array) -> "TreeProposal":
        totals = self._latent.by_row(np.add.reduceat(weights, self._latent.row_starts))
        return TreeProposal(self.model, float_logs(weights / totals))

    def draw(self, n: int, rng: np.random.Generator, *, conditioned: bool = False) -> Array:
        """``n`` rows of the compared nodes, in the common codes."""
        order, parents, sizes, offsets, _ = self._latent.tree.arrays
        rows, above = np.full((n, len(order)), -1, np.int16), np.full(n, -1)
        forwards = backwards = np.exp(self.logs)
        if conditioned:
            cells = rng.choice(len(self.logs), n, p=self.cell_weights)
            nodes = offsets.searchsorted(cells, "right") - 1
            parent_states, states = np.divmod(cells - offsets[nodes], sizes[nodes])
            above, backwards = parents[nodes], self._backwards
            rows[np.arange(n), nodes] = states
            rows[above >= 0, above[above >= 0]] = parent_states[above >= 0]
        uniforms = rng.random(rows.shape)
        _fill(order, parents, sizes, offsets, forwards, backwards, above, uniforms, rows)
        return self.model.in_common_codes(rows[:, self._columns])

    @cached_property
    def _backwards(self) -> Array:
        """``P(parent | node)``, laid out like the conditionals."""
        latent, tables = self._latent, []
        for node, parent in enumerate(latent.tree.forest.parents.tolist()):
            joint = latent.log_margins[parent][:, None] + latent.log_conditional(node)
            tables.append(np.exp(joint - np.nan_to_num(latent.log_margins[node], neginf=0)))
        return np.concatenate(tables, axis=None)

    @cached_property
    def _boosts(self) -> Array:
        """``w_c / T(c)``."""
        if self.cell_weights is None:
            return np.zeros(len(self.logs))
        chances = np.exp(self._latent.log_parent_chances + self.logs)
        return self.cell_weights / np.where(self.cell_weights > 0, chances, 1)

    def log_densities(self, rows: Array) -> tuple[Array, Array]:
        """The log-probability of each row when drawn freely, and when drawn given a cell."""
        evidence, foreign = self._evidence(rows)
        layout = self._latent.tree.arrays[:4]
        free, boosts = _upward_pass(*layout, self.logs, self._boosts, evidence)
        free[foreign] = -np.inf
        return free, free + float_logs(boosts)

    def _evidence(self, rows: Array) -> tuple[Array, Array]:
        """The rows over all nodes of the tree, and which have a state that the model lacks."""
        evidence = np.full((len(rows), len(self._latent.tree.nodes)), -1, np.int16)
        evidence[:, self._columns], foreign = rows, np.zeros(len(rows), dtype=bool)
        for node, codes in self.model.codes.items():
            own = np.full(self.model.sizes[node], -1)
            own[codes] = range(len(codes))
            evidence[:, self._columns[node]] = own[rows[:, node]]
            foreign |= own[rows[:, node]] < 0
        return evidence, foreign


@inlined
def _chosen(chances: Array, first: int, stride: int, count: int, uniform: float) -> int:
    """The state that ``uniform`` selects; never one of probability 0."""
    last = 0
    for state in range(count):
        if chances[first + state * stride] > 0:
            last, uniform = state, uniform - chances[first + state * stride]
            if uniform < 0:
                break
    return last


@kernel
def _fill(
    order: Array,
    parents: Array,
    sizes: Array,
    offsets: Array,
    forwards: Array,
    backwards: Array,
    above: Array,
    uniforms: Array,
    rows: Array,
) -> None:
    """Complete each row: up to the root from the node ``above``, if any, and then down."""
    for index in range(len(rows)):
        row, node = rows[index], above[index]
        while node >= 0 and parents[node] >= 0:
            parent, first = parents[node], offsets[node] + row[node]
            uniform = uniforms[index, parent]
            row[parent], node = (
                _chosen(backwards, first, sizes[node], sizes[parent], uniform),
                parent,
            )
        for node in order:
            if row[node] < 0:
                state = 0 if parents[node] < 0 else row[parents[node]]
                first = offsets[node] + state * sizes[node]
                row[node] = _chosen(forwards, first, 1, sizes[node], uniforms[index, node])


@kernel
def _upward_pass(
    order: Array,
    parents: Array,
    sizes: Array,
    offsets: Array,
    logs: Array,
    boosts: Array,
    evidence: Array,
) -> tuple[Array, Array]:
    """Each row's log-likelihood, and the posterior mean of the sum of its cells' ``boosts``."""
    # Both are kept for each state of each node. The last place is for the parent of all roots.
    starts = np.zeros(len(sizes) + 1, np.int64)
    for node in range(len(sizes)):
        starts[node + 1] = starts[node] + sizes[node]
    beliefs, means = np.empty(starts[-1] + 1), np.empty(starts[-1] + 1)
    likelihoods, totals = np.empty(len(evidence)), np.empty(len(evidence))
    for index in range(len(evidence)):
        row = evidence[index]
        for place in range(len(beliefs)):
            beliefs[place] = means[place] = 0.0
        for step in range(len(order) - 1, -1, -1):
            node = order[step]
            parent, size, start, seen = parents[node], sizes[node], starts[node], row[node]
            known = 0 if parent < 0 else row[parent]
            for given in range(max(known, 0), sizes[parent] if known < 0 else known + 1):
                first, place = offsets[node] + given * size, starts[parent] + given
                if seen >= 0:
                    beliefs[place] += logs[first + seen] + beliefs[start + seen]
                    means[place] += boosts[first + seen] + means[start + seen]
                    continue
                top, mass, mean = -np.inf, 0.0, 0.0
                for state in range(size):
                    top = max(top, logs[first + state] + beliefs[start + state])
                if top == -np.inf:
                    beliefs[place] = top
                    continue
                for state in range(size):
                    share = np.exp(logs[first + state] + beliefs[start + state] - top)
                    mass += share
                    mean += share * (boosts[first + state] + means[start + state])
                beliefs[place] += top + np.log(mass)
                means[place] += mean / mass
        likelihoods[index], totals[index] = beliefs[-1], means[-1]
    return likelihoods, totals
