"""Gaussian trees and forests."""

import itertools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from exponents.data.labels import Node, Pair
from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.models.arguments import PerNode, one_a_node, read_graph, read_means, require_mapping
from exponents.models.forest import Forest
from exponents.models.model import EdgeParameters, GaussianModel, ParameterRange
from exponents.models.parameters import Numbers, Parameter
from exponents.models.pieces import row_blocks
from exponents.models.presentation import as_given
from exponents.models.tree import Tree, chain_edges, star_edges
from exponents.runtime.checks import MAX_DENSE_NODES, within_limit

if TYPE_CHECKING:
    from exponents.models.quantised import Levels, QuantisedTree

# Above this, the float 1 - rho has lost four digits.
_NEAR_ONE = 1 - 1e-4
# Sampling visits each node in Python, so a wide model still needs many rows in each block.
_NODES_AT_ONCE = 4096
# Up to here all correlations take under a millisecond, and are kept.
_FEW_NODES = 128


class GaussianTree(Tree, GaussianModel):
    """A Gaussian tree or forest: correlations multiply along paths.

    Parameters
    ----------
    correlations : dict
        Maps each edge ``(u, v)`` to its correlation, strictly between -1 and 1.
    nodes : sequence, optional
        The order of the nodes; it may add isolated ones.
    means, scales : number, sequence or dict, optional
        Means (default 0) and standard deviations (default 1).
    hidden : sequence, optional
        Nodes that are never observed.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), chapter 4.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.GaussianTree({("a", "b"): 0.5, ("b", "c"): -0.4}).joint(["a", "c"])
    array([[ 1. , -0.2],
           [-0.2,  1. ]])
    """

    #: Each node's correlation with its parent in ``forest``; 0 at a root.
    rho: Numbers
    _scales: Numbers

    _unstored = Tree._unstored | {"_float_correlations"}

    def __init__(
        self,
        correlations: Mapping[Pair, Parameter],
        *,
        nodes: Iterable[Node] | None = None,
        means: PerNode | None = None,
        scales: PerNode | None = None,
        hidden: Iterable[Node] = (),
    ) -> None:
        require_mapping(correlations, "correlations", "{('a', 'b'): 0.5}")
        labels, links = read_graph(correlations, nodes)
        forest = Forest.from_links(labels, links)
        self._take(labels, forest, forest.by_child(links, correlations.values()), means, scales)
        self._hide(hidden)

    def _take(
        self,
        labels: tuple[Node, ...],
        forest: Forest,
        by_child: list[object],
        means: PerNode | None,
        scales: PerNode | None,
    ) -> None:
        """Check and keep the parameters; ``by_child`` joins each node to its parent."""
        parents = forest.parents

        def describe(child: int) -> str:
            return f"the correlation of edge {labels[parents[child]], labels[child]!r}"

        def describe_scale(node: int) -> str:
            return f"the scale of node {labels[node]!r}"

        rho = Numbers.read(by_child, describe)
        rho.require(describe, -1, 1, strict=True)
        spreads = Numbers.read(one_a_node(scales, labels, "scales", 1.0), describe_scale)
        spreads.require(describe_scale, 0, strict=True)
        locations = read_means(means, labels)
        self._set(nodes=labels, forest=forest, rho=rho, means=locations, _scales=spreads)

    @classmethod
    def from_arrays(
        cls,
        nodes: tuple[Node, ...],
        forest: Forest,
        rho: Array,
        means: Array,
        scales: Array,
        hidden: Iterable[Node] = (),
    ) -> Self:
        """Wrap valid float arrays, one entry a node, without checking them."""
        tree = cls.__new__(cls)
        tree._set(
            nodes=nodes, forest=forest, rho=Numbers(rho), means=means, _scales=Numbers(scales)
        )
        if hidden:
            tree._hide(hidden)
        return tree

    @classmethod
    def chain(cls, rhos: Iterable[Parameter]) -> Self:
        """The chain 0 - 1 - 2 - ..., with means 0 and variances 1.

        Parameters
        ----------
        rhos : sequence
            The correlation of each edge, in order.

        Returns
        -------
        GaussianTree

        Examples
        --------
        >>> import exponents as ex
        >>> ex.GaussianTree.chain([0.5, 0.6]).correlations
        {(0, 1): 0.5, (1, 2): 0.6}
        """
        return cls(chain_edges(rhos))

    @classmethod
    def star(cls, rhos: Iterable[Parameter]) -> Self:
        """The star with hub 0 and leaves 1, 2, ..., with means 0 and variances 1.

        Parameters
        ----------
        rhos : sequence
            The correlation of the hub with each leaf.

        Returns
        -------
        GaussianTree

        Examples
        --------
        >>> import exponents as ex
        >>> ex.GaussianTree.star([0.5, 0.6]).correlations
        {(0, 1): 0.5, (0, 2): 0.6}
        """
        return cls(star_edges(rhos))

    def quantised(self, levels: "Levels | Mapping[Node, Levels]") -> "QuantisedTree":
        """The model seen only through the bin of each node; these edges remain the truth.

        Parameters
        ----------
        levels : int, sequence or dict
            The number of equally likely bins, or the rising cut points between the bins in the
            nodes' own units. A dict gives either for each node.

        Returns
        -------
        Model
            A discrete model whose states number the bins from 0. Its ``cuts`` are each node's cut
            points, and its ``clean`` is this tree.

        Examples
        --------
        >>> import exponents as ex
        >>> ex.GaussianTree.chain([0.5]).quantised(2).joint().round(4)
        array([[0.3333, 0.1667],
               [0.1667, 0.3333]])
        """
        from exponents.models.quantised import quantised

        return quantised(self, levels)

    @cached_property
    def symbolic(self) -> bool:
        return self.rho.symbolic or self._scales.symbolic or self.means.dtype == object

    @property
    def one_parameter_edges(self) -> EdgeParameters:
        return EdgeParameters("correlation", self.rho, 0)

    @property
    def inputs(self) -> tuple[Numbers, ...]:
        return self.rho, self._scales

    def parameter_ranges(self) -> list[ParameterRange]:
        return [ParameterRange(self.rho, -1, 1)]

    def edge_parameters(self, links: Array) -> tuple[str, list[Scalar]]:
        return "correlations", as_given(self.rho[self.forest.child_ends(links)])

    def as_gaussian_tree(self) -> Self:
        return self

    @property
    def correlations(self) -> dict[Pair, Scalar]:
        """Each edge's correlation; an ``mpmath.mpf`` where it is too small for a float."""
        rho = self.rho[self.forest.children]
        values = rho.values(self.arithmetic).tolist() if self.symbolic else rho.shown()
        return dict(zip(self.edges, values, strict=True))

    @cached_property
    def unexplained(self) -> Array:
        """``1 - rho^2`` for each node, to full relative precision even where ``rho`` is near 1."""
        size = np.abs(self.rho.floats)
        unexplained = (1 - size) * (1 + size)
        close = np.flatnonzero(size > _NEAR_ONE)
        if len(close):
            unexplained[close] = [float(1 - rho * rho) for rho in self.rho[close].exact()]
        return unexplained

    @property
    def precision(self) -> Array:
        """The inverse of the covariance matrix, with exact zeros off the edges."""
        within_limit(len(self.nodes), MAX_DENSE_NODES, "nodes in a precision matrix")
        rho, children = self.rho.values(self.arithmetic), self.forest.children
        unexplained = 1 - rho**2 if self.symbolic else self.unexplained
        matrix, parents = np.diag(1 / unexplained), self.forest.parents[children]
        np.add.at(matrix, (parents, parents), (rho**2 / unexplained)[children])
        matrix[parents, children] = matrix[children, parents] = (-rho / unexplained)[children]
        return matrix / np.outer(self.scales, self.scales)

    @property
    def scales(self) -> Array:
        """The standard deviation of each node."""
        return self._scales.values(self.arithmetic).copy()

    def scales_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        return self._scales[list(positions)].values(xp)

    def joint_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        if xp is np and len(self.nodes) <= _FEW_NODES:
            return self._float_correlations[list(positions)][:, list(positions)]
        if (
            len(positions) ** 2 > len(self.nodes)
            and len(self.nodes) <= MAX_DENSE_NODES
            and (xp is np or len(positions) == len(self.nodes))
        ):
            return self._all_correlations(xp)[np.ix_(positions, positions)]
        matrix = _identity(len(positions), xp)
        for row, column in itertools.combinations(range(len(positions)), 2):
            if path := self.forest.path(positions[row], positions[column]):
                edges = list(map(self.forest.child, path, path[1:]))
                matrix[row, column] = matrix[column, row] = self.rho[edges].values(xp).prod()
        return matrix

    @cached_property
    def _float_correlations(self) -> Array:
        return self._all_correlations(np)

    def _all_correlations(self, xp: Namespace) -> Array:
        rho, order = self.rho.values(xp), self.forest.order
        rank, matrix = np.argsort(order), _identity(len(order), xp)
        for row, node in enumerate(order.tolist()):
            if (parent := self.forest.parents[node]) >= 0:
                matrix[row, :row] = matrix[:row, row] = matrix[rank[parent], :row] * rho[node]
        return matrix[np.ix_(rank, rank)]

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        values = np.empty((len(self.nodes), n))
        for block in row_blocks(values.size, 1):
            rng.standard_normal(out=values.reshape(-1)[block])
        parents, rho = self.forest.parents.tolist(), self.rho.floats.tolist()
        for block in row_blocks(n, min(len(self.nodes), _NODES_AT_ONCE)):
            part = values[:, block]
            part *= np.sqrt(self.unexplained)[:, None]
            for node in self.forest.order.tolist():
                if parents[node] >= 0:
                    part[node] += rho[node] * part[parents[node]]
            part *= self._scales.floats[:, None]
            part += self.means[:, None]
        return values.T

    def _parameters(self) -> Hashable:
        return self.rho[self.forest.children].key(), tuple(self.means), self._scales.key()


def _identity(size: int, xp: Namespace) -> Array:
    return np.eye(size) if xp is np else xp.number(np.eye(size, dtype=int).astype(object))
