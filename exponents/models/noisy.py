"""Trees whose nodes are seen through independent noise."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from exponents.data.labels import Node
from exponents.formulas.arithmetic import BEYOND_FLOATS, Array, Namespace
from exponents.models.arguments import PerNode, one_a_node
from exponents.models.discrete_tree import DiscreteTree, flip_matrices
from exponents.models.forest import Forest
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.model import DiscreteModel, ForestModel, GaussianModel, ParameterRange
from exponents.models.observed import ObservedTree
from exponents.models.parameters import Numbers, exact_logs
from exponents.models.presentation import node_values_text
from exponents.models.tree import Tree

# A noiseless copy has correlation 1. This share of a variance keeps its density finite, and is too
# small to change any float.
_LEAST_NOISE = 1e-30


@dataclass(frozen=True)
class Clean:
    """The label of a node's hidden, noise-free value."""

    node: Node


class NoisyTree(ObservedTree):
    """A tree seen through noise that keeps its family, so that it is a marginal of a larger tree.

    To ``joint_at``, the position ``d + i`` stands for the clean value of node ``i``.
    """

    clean: Tree
    levels: Numbers
    highest_level: ClassVar[float]

    def __init__(self, clean: Tree, levels: Numbers) -> None:
        super().__init__(clean)
        self._set(levels=levels)

    @property
    def channel_parameters(self) -> tuple[Numbers, ...]:
        return (self.levels,)

    @property
    def noisy_tree(self) -> Self:
        return self

    def parameter_ranges(self) -> list[ParameterRange]:
        return [*self.clean.parameter_ranges(), ParameterRange(self.levels, 0, self.highest_level)]

    def with_clean(self, tree: Tree) -> Self:
        return type(self)(tree, self.levels)

    def observation_notes(self) -> list[str]:
        return [f"noise {node_values_text(self.levels)}"]

    def latent_form(self) -> tuple[Tree, int]:
        return self.latent, len(self.nodes)

    @cached_property
    def latent(self) -> Tree:
        """The same distribution in floats, as a tree of ``2 d`` nodes.

        The first ``d`` are the hidden clean nodes; node ``d + i`` is the noisy copy of node ``i``.
        """
        self.require_numeric("inference")
        return self._attach_copies(*self._with_clean_nodes())

    @abc.abstractmethod
    def _attach_copies(
        self, nodes: tuple[Node, ...], forest: Forest, hidden: tuple[Node, ...]
    ) -> Tree:
        """The clean tree with a noisy copy below each node."""

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        return self.latent._draw(n, rng)[:, len(self.nodes) :]


class NoisyDiscreteTree(NoisyTree, DiscreteModel):
    """A discrete tree whose node ``i`` changes state with probability ``levels[i]``."""

    clean: DiscreteTree
    highest_level = 1

    def __init__(self, clean: DiscreteTree, levels: Numbers) -> None:
        super().__init__(clean, levels)
        self._set(sizes=clean.sizes, states=clean.states)

    def channel_at(self, node: int, xp: Namespace | None = np) -> Array:
        """``P(seen | clean)``, a row a clean state. ``xp=None`` gives exact Fractions."""
        if self.sizes[node] == 1:
            return np.ones((1, 1), dtype=int)
        return flip_matrices(self.levels[node : node + 1], int(self.sizes[node]), xp)[0]

    def joint_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        size = len(self.nodes)
        table = self.clean.joint_at([node % size for node in positions], xp)
        for node in positions:  # Each step moves the first axis to the end.
            table = table.transpose([*range(1, table.ndim), 0])
            table = table @ self.channel_at(node, xp) if node < size else table
        return table

    def _attach_copies(
        self, nodes: tuple[Node, ...], forest: Forest, hidden: tuple[Node, ...]
    ) -> Tree:
        channels = [self.channel_at(node, np).ravel() for node in range(len(self.nodes))]
        flat, sizes = np.concatenate([self.clean.flat, *channels]), np.tile(self.sizes, 2)
        states = dict(zip(nodes, 2 * list(self.states.values()), strict=True))
        tree = DiscreteTree.from_arrays(nodes, forest, sizes, flat, states, hidden)
        if self.resolving_digits > BEYOND_FLOATS:  # An exact probability may be below all floats.
            logs = [exact_logs(self.channel_at(node, None)) for node in range(len(self.nodes))]
            tree._set(log_flat=np.concatenate([self.clean.log_flat, *logs]))
        return tree


class NoisyGaussianTree(NoisyTree, GaussianModel):
    """A Gaussian tree with noise of variance ``levels[i]`` added to node ``i``."""

    clean: GaussianTree
    highest_level = np.inf

    def __init__(self, clean: GaussianTree, levels: Numbers) -> None:
        super().__init__(clean, levels)
        self._set(means=clean.means)

    def scales_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        noise = self.levels[list(positions)].values(xp)
        scales = self.clean.scales_at(positions, xp)
        return np.hypot(scales, np.sqrt(noise)) if xp is np else xp.sqrt(scales**2 + noise)

    def joint_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        nodes = [node % len(self.nodes) for node in positions]
        kept = self.clean.scales_at(nodes, xp) / self.scales_at(nodes, xp)
        kept = np.where(np.equal(nodes, positions), kept, kept / kept)
        matrix = self.clean.joint_at(nodes, xp) * np.outer(kept, kept)
        np.fill_diagonal(matrix, kept / kept)
        return matrix

    def _attach_copies(
        self, nodes: tuple[Node, ...], forest: Forest, hidden: tuple[Node, ...]
    ) -> Tree:
        clean, scales = self.clean, self.scales
        rho = np.concatenate([clean.rho.floats, clean.scales / scales])
        means, spreads = np.tile(self.means, 2), np.concatenate([clean.scales, scales])
        tree = GaussianTree.from_arrays(nodes, forest, rho, means, spreads, hidden)
        noise = np.maximum(
            self.levels.floats / scales / scales, _LEAST_NOISE * clean.unexplained.min()
        )
        tree._set(unexplained=np.concatenate([clean.unexplained, noise]))
        return tree


def with_noise(tree: Tree, level: PerNode) -> ForestModel:
    def describe(node: int) -> str:
        return f"the noise level of node {tree.nodes[node]!r}"

    levels = Numbers.read(one_a_node(level, tree.nodes, "level", 0.0), describe)
    noisy: NoisyTree
    if tree.is_discrete:
        noisy = NoisyDiscreteTree(tree.as_discrete_tree(), levels)
    else:
        noisy = NoisyGaussianTree(tree.as_gaussian_tree(), levels)
    levels.require(describe, 0, noisy.highest_level)
    return noisy if levels.floats.any() or any(levels.exact()) else tree
