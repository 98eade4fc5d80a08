"""Trees whose nodes are seen through independent noise."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from exponents.data.labels import Node
from exponents.formulas.arithmetic import Array, Namespace
from exponents.models.arguments import one_a_node
from exponents.models.discrete_tree import DiscreteTree, flip_matrices
from exponents.models.forest import Forest
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.model import DiscreteModel, GaussianModel, Model, ParameterRange
from exponents.models.parameters import Numbers
from exponents.models.projection import Projected
from exponents.models.tree import Tree


@dataclass(frozen=True)
class Clean:
    """The label of a node's hidden, noise-free value."""

    node: Node


class NoisyTree(Projected):
    """A tree seen through noise. It is no longer Markov, but its truth is the clean tree.

    To ``joint_at``, the position ``d + i`` stands for the clean value of node ``i``.
    """

    clean: Tree
    levels: Numbers
    highest_level: ClassVar[float]

    def __init__(self, clean: Tree, levels: Numbers) -> None:
        self._set(clean=clean, levels=levels, nodes=clean.nodes, hidden=clean.hidden)
        self._set(truth=clean.forest)

    @cached_property
    def symbolic(self) -> bool:
        return self.clean.symbolic or self.levels.symbolic

    @property
    def noisy_tree(self) -> Self:
        return self

    @property
    def inputs(self) -> tuple[Numbers, ...]:
        return *self.clean.inputs, self.levels

    def parameter_ranges(self) -> list[ParameterRange]:
        return [*self.clean.parameter_ranges(), ParameterRange(self.levels, 0, self.highest_level)]

    def latent_form(self) -> tuple[Tree, int]:
        return self.latent, len(self.nodes)

    @cached_property
    def latent(self) -> Tree:
        """The same distribution in floats, as a tree of ``2 d`` nodes.

        The first ``d`` are the hidden clean nodes; node ``d + i`` is the noisy copy of node ``i``.
        """
        self.require_numeric("inference")
        clean, size = self.clean.forest, len(self.nodes)
        forest = Forest(
            np.concatenate([clean.parents, np.arange(size)]),
            np.concatenate([clean.order, size + np.arange(size)]),
        )
        hidden = tuple(map(Clean, self.nodes))
        return self._attach_copies(hidden + self.nodes, forest, hidden + self.hidden)

    def _attach_copies(
        self, nodes: tuple[Node, ...], forest: Forest, hidden: tuple[Node, ...]
    ) -> Tree:
        raise NotImplementedError

    def log_likelihood(self, data: Any) -> Array:
        """The log-likelihood of each noisy row."""
        return self.latent.log_likelihood(data)

    def marginal(self, node: Node, given: Mapping[Node, Any] | None = None) -> Any:
        """The distribution of a noisy node given others."""
        self.positions([node])
        return self.latent.marginal(node, given)

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        return self.latent._draw(n, rng)[:, len(self.nodes) :]

    def _for_users(self, rows: Array) -> Array:
        return self.clean._for_users(rows)

    def _parameters(self) -> Hashable:
        return self.clean._parameters(), self.levels.key()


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
        return DiscreteTree.from_arrays(nodes, forest, sizes, flat, states, hidden)


class NoisyGaussianTree(NoisyTree, GaussianModel):
    """A Gaussian tree with noise of variance ``levels[i]`` added to node ``i``."""

    clean: GaussianTree
    highest_level = np.inf

    def __init__(self, clean: GaussianTree, levels: Numbers) -> None:
        super().__init__(clean, levels)
        self._set(means=clean.means)

    def scales_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        noise = self.levels[list(positions)].values(xp)
        return xp.sqrt(self.clean.scales_at(positions, xp) ** 2 + noise)

    def joint_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        nodes = [node % len(self.nodes) for node in positions]
        kept = self.clean.scales_at(nodes, xp) / self.scales_at(nodes, xp)
        kept = np.where(np.equal(nodes, positions), kept, kept / kept)
        matrix = self.clean.joint_at(nodes, xp) * np.outer(kept, kept)
        np.fill_diagonal(matrix, kept / kept)
        return matrix

    @cached_property
    def factor(self) -> Array:
        """The lower Cholesky factor of the correlation matrix."""
        return np.linalg.cholesky(self.joint_at(range(len(self.nodes))))

    def _attach_copies(
        self, nodes: tuple[Node, ...], forest: Forest, hidden: tuple[Node, ...]
    ) -> Tree:
        clean, scales = self.clean, self.scales
        rho = np.concatenate([clean.rho.floats, clean.scales / scales])
        means, spreads = np.tile(self.means, 2), np.concatenate([clean.scales, scales])
        tree = GaussianTree.from_arrays(nodes, forest, rho, means, spreads, hidden)
        # A noiseless copy has correlation 1; a tiny variance keeps its density finite.
        noise = np.maximum(self.levels.floats / scales**2, 1e-30)
        tree._set(unexplained=np.concatenate([clean.unexplained, noise]))
        return tree


def with_noise(tree: Tree, level: Any) -> Model:
    def describe(node: int) -> str:
        return f"the noise level of node {tree.nodes[node]!r}"

    levels = Numbers.read(one_a_node(level, tree.nodes, "level", 0.0), describe)
    levels.require(describe, 0, 1 if isinstance(tree, DiscreteTree) else np.inf)
    if not levels.floats.any():
        return tree
    if isinstance(tree, DiscreteTree):
        return NoisyDiscreteTree(tree, levels).with_fit(tree.fit)
    assert isinstance(tree, GaussianTree)
    return NoisyGaussianTree(tree, levels).with_fit(tree.fit)
