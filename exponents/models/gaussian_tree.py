"""Gaussian trees and forests."""

import itertools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from exponents.data.labels import Node, Pair
from exponents.formulas.arithmetic import Array, Namespace
from exponents.models.arguments import one_a_node, read_graph, read_means, require_mapping
from exponents.models.forest import Forest
from exponents.models.model import EdgeParameters, GaussianModel, ParameterRange
from exponents.models.parameters import Numbers
from exponents.models.tree import Tree, chain_edges, star_edges
from exponents.runtime.checks import MAX_DENSE_NODES, within_limit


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

    def __init__(
        self,
        correlations: Mapping[Pair, Any],
        *,
        nodes: Iterable[Node] | None = None,
        means: Any = None,
        scales: Any = None,
        hidden: Iterable[Node] = (),
    ) -> None:
        require_mapping(correlations, "correlations", "{('a', 'b'): 0.5}")
        labels, links = read_graph(correlations, nodes)
        forest = Forest.from_links(labels, links)
        parents, by_child = forest.parents, forest.by_child(links, correlations.values())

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
        self._hide(hidden)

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
    def chain(cls, rhos: Iterable[Any]) -> Self:
        """The chain 0 - 1 - 2 - ... with these correlations in order."""
        return cls(chain_edges(rhos))

    @classmethod
    def star(cls, rhos: Iterable[Any]) -> Self:
        """The star with hub 0 and these correlations to the leaves 1, 2, ..."""
        return cls(star_edges(rhos))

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

    def as_gaussian_tree(self) -> Self:
        return self

    @property
    def correlations(self) -> dict[Pair, Any]:
        """Each edge's correlation."""
        values = self.rho[self.forest.children].values(self.arithmetic)
        return dict(zip(self.edges, values.tolist(), strict=True))

    @cached_property
    def unexplained(self) -> Array:
        """``1 - rho^2`` for each node, to full relative precision even where ``rho`` is near 1."""
        size = np.abs(self.rho.floats)
        unexplained = (1 - size) * (1 + size)
        close = np.flatnonzero(size > 1 - 1e-4)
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

    def scales_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        return self._scales[list(positions)].values(xp)

    def joint_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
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

    def _all_correlations(self, xp: Namespace) -> Array:
        rho, order = self.rho.values(xp), self.forest.order
        rank, matrix = np.argsort(order), _identity(len(order), xp)
        for row, node in enumerate(order.tolist()):
            if (parent := self.forest.parents[node]) >= 0:
                matrix[row, :row] = matrix[:row, row] = matrix[rank[parent], :row] * rho[node]
        return matrix[np.ix_(rank, rank)]

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        values = rng.standard_normal((len(self.nodes), n))
        values *= np.sqrt(self.unexplained)[:, None]
        parents, rho = self.forest.parents.tolist(), self.rho.floats.tolist()
        for node in self.forest.order.tolist():
            if parents[node] >= 0:
                values[node] += rho[node] * values[parents[node]]
        return values.T * self._scales.floats + self.means

    def _parameters(self) -> Hashable:
        return self.rho[self.forest.children].key(), tuple(self.means), self._scales.key()


def _identity(size: int, xp: Namespace) -> Array:
    return np.eye(size) if xp is np else xp.number(np.eye(size, dtype=int).astype(object))
