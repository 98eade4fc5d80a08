"""Discrete trees and forests."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property, reduce
from typing import Self

import numpy as np

from exponents.data.labels import Node, Pair
from exponents.formulas.arithmetic import BEYOND_FLOATS, Array, Namespace, Scalar
from exponents.models.arguments import read_graph, require_mapping
from exponents.models.forest import Forest
from exponents.models.model import DiscreteModel, EdgeParameters, ParameterRange
from exponents.models.parameters import Numbers, Parameter, exact_logs
from exponents.models.pieces import row_blocks
from exponents.models.presentation import as_given
from exponents.models.probabilities import (
    ROUNDING,
    TableOfNumbers,
    node_tables,
    normalised,
    read_states,
    require_distributions,
)
from exponents.models.rounding import EPSILON
from exponents.models.sum_product import sum_product
from exponents.models.tree import Tree, chain_edges, star_edges
from exponents.runtime.checks import MAX_STATES, whole_number, within_limit

_MAX_PARAMETERS = 10**8
# Up to this depth, multiplying along the path is quicker than loading a kernel.
_SHORT_PATH = 16


class DiscreteTree(Tree, DiscreteModel):
    """A discrete tree or forest: ``P(x) = P(x_root) * product of P(x_child | x_parent)``.

    Parameters
    ----------
    roots : dict
        Maps each root to its distribution. Several roots make a forest.
    transitions : dict
        Maps each ``(parent, child)`` to a matrix with one row per state of the parent.
    nodes : sequence, optional
        The order of the nodes.
    states : dict, optional
        Maps a node to the labels of its states.
    hidden : sequence, optional
        Nodes that are never observed.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), chapter 3.

    Examples
    --------
    >>> import exponents as ex
    >>> tree = ex.DiscreteTree({"a": [0.75, 0.25]}, {("a", "b"): [[0.8, 0.2], [0.4, 0.6]]})
    >>> tree.joint(["b"])
    array([0.7, 0.3])
    """

    #: Node ``i``'s matrix, row by row, is ``flat[offsets[i]:offsets[i + 1]]``. A root has one row.
    flat: Array
    offsets: Array
    # The exact parameters: every entry of ``flat`` as given, or one flip probability a node.
    _entries: Numbers | None = None
    _flips: Numbers | None = None

    def __init__(
        self,
        roots: Mapping[Node, TableOfNumbers],
        transitions: Mapping[Pair, TableOfNumbers],
        *,
        nodes: Iterable[Node] | None = None,
        states: Mapping[Node, Sequence[Hashable]] | None = None,
        hidden: Iterable[Node] = (),
    ) -> None:
        require_mapping(roots, "roots", "{'a': [0.5, 0.5]}")
        require_mapping(transitions, "transitions", "{('a', 'b'): [[0.9, 0.1], [0.2, 0.8]]}")
        labels, links = read_graph(transitions, nodes, first=roots)
        self._set(nodes=labels)
        self._set(forest=Forest.from_links(labels, links, self.positions(roots)))
        given = {(-1, self._index[root]): pmf for root, pmf in roots.items()}
        given |= dict(zip(links, transitions.values(), strict=True))
        grids = node_tables(given, labels, self.forest)
        sizes = np.array([grid.shape[-1] for grid in grids])
        self._take_entries(labels, self.forest, sizes, (x for grid in grids for x in grid.flat))
        if states is not None:
            self._set(states=read_states(states, labels, self.sizes))
        self._hide(hidden)

    def _take_entries(
        self, labels: tuple[Node, ...], forest: Forest, sizes: Array, given: Iterable[object]
    ) -> None:
        """Check and keep the probabilities, which are laid out as in ``flat``."""
        self._set(nodes=labels, forest=forest)
        self._lay_out(sizes)
        entries = Numbers.read(given, self._describe_row)
        if len(entries) != self.offsets[-1]:
            raise ValueError(f"the tree needs {self.offsets[-1]} probabilities, not {len(entries)}")
        widths = np.repeat(self.sizes, np.diff(self.offsets) // self.sizes)
        starts = np.cumsum(widths) - widths
        require_distributions(entries, starts, self._describe_row)
        totals = np.add.reduceat(entries.floats, starts)
        totals[np.abs(totals - 1) <= widths * EPSILON] = 1  # Dividing would only add rounding.
        self._set(flat=entries.floats / np.repeat(totals, widths), _entries=entries)

    def _take_flips(
        self, labels: tuple[Node, ...], forest: Forest, size: int, by_child: list[object]
    ) -> None:
        """Check and keep each node's flip probability from its parent, which is 0 at a root."""

        def describe(child: int) -> str:
            return f"the flip probability of edge {labels[forest.parents[child]], labels[child]!r}"

        numbers = Numbers.read(by_child, describe)
        numbers.require(describe, 0, 1)
        self._set(nodes=labels, forest=forest, _flips=numbers)
        self._lay_out(np.full(len(labels), size))
        matrices = flip_matrices(numbers, size, np)
        matrices[forest.parents < 0] = 1 / size
        kept = (forest.parents >= 0)[:, None] | (np.arange(size) == 0)
        self._set(flat=matrices[kept].ravel())

    def _describe_row(self, entry: int) -> str:
        node = int(np.searchsorted(self.offsets, entry, side="right")) - 1
        if (parent := self.forest.parents[node]) < 0:
            return f"the distribution of root {self.nodes[node]!r}"
        row = (entry - self.offsets[node]) // self.sizes[node]
        return f"row {row} of the transition {self.nodes[parent], self.nodes[node]!r}"

    def _lay_out(self, sizes: Array) -> None:
        offsets = flat_offsets(self.forest.parents, sizes)
        within_limit(int(offsets[-1]), _MAX_PARAMETERS, "transition probabilities")
        self._set(sizes=sizes.astype(np.int64), offsets=offsets)

    @classmethod
    def from_arrays(
        cls,
        nodes: tuple[Node, ...],
        forest: Forest,
        sizes: Array,
        flat: Array,
        states: Mapping[Node, tuple[Hashable, ...]] | None = None,
        hidden: Iterable[Node] = (),
    ) -> Self:
        """Wrap valid float probabilities, laid out as in `flat_offsets`, without checking them."""
        tree = cls.__new__(cls)
        tree._set(nodes=nodes, forest=forest, flat=flat, _entries=Numbers(flat))
        tree._lay_out(sizes)
        if states is not None:
            tree._set(states=states)
        if hidden:
            tree._hide(hidden)
        return tree

    @classmethod
    def symmetric(
        cls,
        flips: Mapping[Pair, Parameter],
        n_states: int = 2,
        *,
        nodes: Iterable[Node] | None = None,
        hidden: Iterable[Node] = (),
    ) -> Self:
        """Uniform margins; along each edge the state changes with its flip probability.

        Parameters
        ----------
        flips : dict
            Maps each edge ``(u, v)`` to its flip probability. A flip goes to each other state with
            equal chance.
        n_states : int, optional
        nodes, hidden : sequence, optional
            As for `DiscreteTree`.

        Returns
        -------
        DiscreteTree

        Examples
        --------
        >>> import exponents as ex
        >>> ex.DiscreteTree.symmetric({("a", "b"): 0.2}).joint()
        array([[0.4, 0.1],
               [0.1, 0.4]])
        """
        require_mapping(flips, "flips", "{('a', 'b'): 0.1}")
        size = whole_number(n_states, "n_states", 2, MAX_STATES)
        labels, links = read_graph(flips, nodes)
        tree, forest = cls.__new__(cls), Forest.from_links(labels, links)
        tree._take_flips(labels, forest, size, forest.by_child(links, flips.values()))
        tree._hide(hidden)
        return tree

    @classmethod
    def chain(cls, flips: Iterable[Parameter], n_states: int = 2) -> Self:
        """The symmetric chain 0 - 1 - 2 - ..., with uniform margins.

        Parameters
        ----------
        flips : sequence
            The flip probability of each edge, in order.
        n_states : int, optional

        Returns
        -------
        DiscreteTree

        Examples
        --------
        >>> import exponents as ex
        >>> ex.DiscreteTree.chain([0.1, 0.2]).edges
        ((0, 1), (1, 2))
        """
        return cls.symmetric(chain_edges(flips), n_states)

    @classmethod
    def star(cls, flips: Iterable[Parameter], n_states: int = 2) -> Self:
        """The symmetric star with hub 0 and leaves 1, 2, ..., with uniform margins.

        Parameters
        ----------
        flips : sequence
            The flip probability from the hub to each leaf.
        n_states : int, optional

        Returns
        -------
        DiscreteTree

        Examples
        --------
        >>> import exponents as ex
        >>> ex.DiscreteTree.star([0.1, 0.2]).edges
        ((0, 1), (0, 2))
        """
        return cls.symmetric(star_edges(flips), n_states)

    @property
    def is_given_by_flips(self) -> bool:
        return self._flips is not None

    @property
    def given_numbers(self) -> Numbers:
        """The parameters as given: each node's flip probability, or else all of ``flat``."""
        numbers = self._entries if self._flips is None else self._flips
        assert numbers is not None
        return numbers

    @cached_property
    def symbolic(self) -> bool:
        return self.given_numbers.symbolic

    @cached_property
    def flips(self) -> Numbers | None:
        """Each node's flip probability from its parent (0 at a root), if the tree is symmetric."""
        if self._flips is not None:
            return self._flips
        size = int(self.sizes[0])
        first = self.flat[self.offsets[self.forest.order[0]]]
        if size == 1 or abs(first * size - 1) > ROUNDING or (self.sizes != size).any():
            return None
        flips: list[Parameter] = []
        for node, parent in enumerate(self.forest.parents.tolist()):
            rows = self.conditional_at(node, None)
            flips.append(0 if parent < 0 else 1 - rows[0, 0])
            alike = np.where(np.eye(len(rows), size, dtype=bool), rows[0, 0], rows[0, 1])
            if (rows != (rows[0, 0] if parent < 0 else alike)).any():
                return None
        return Numbers.read(flips, str)

    @property
    def one_parameter_edges(self) -> EdgeParameters | None:
        flips = self.flips
        return None if flips is None else EdgeParameters("flip", flips, int(self.sizes[0]))

    @property
    def inputs(self) -> tuple[Numbers, ...]:
        return (self.given_numbers,)

    def parameter_ranges(self) -> list[ParameterRange]:
        return [ParameterRange(self.given_numbers, 0, 1)]

    def edge_parameters(self, links: Array) -> tuple[str, list[Scalar]]:
        if self._flips is None:
            return super().edge_parameters(links)
        return "flip probabilities", as_given(self._flips[self.forest.child_ends(links)])

    def as_discrete_tree(self) -> Self:
        return self

    @property
    def roots(self) -> dict[Node, Array]:
        """Each root's distribution."""
        roots = np.flatnonzero(self.forest.parents < 0).tolist()
        return {self.nodes[root]: self.conditional_at(root, self.arithmetic)[0] for root in roots}

    @property
    def transitions(self) -> dict[Pair, Array]:
        """Each ``(parent, child)``'s matrix, with one row per state of the parent."""
        nodes, parents = self.nodes, self.forest.parents
        return {
            (nodes[parents[child]], nodes[child]): self.conditional_at(child, self.arithmetic)
            for child in self.forest.children.tolist()
        }

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array, Array]:
        """``order, parents, sizes, offsets, flat``: the tree as kernels take it."""
        return self.forest.order, self.forest.parents, self.sizes, self.offsets, self.flat

    @cached_property
    def log_flat(self) -> Array:
        """The logarithms of ``flat``, finite even where an exact entry is below all floats."""
        if self.resolving_digits > BEYOND_FLOATS:
            tables = (self.conditional_at(node, None) for node in range(len(self.nodes)))
            return np.concatenate(list(map(exact_logs, tables)))
        with np.errstate(divide="ignore"):
            return np.log(self.flat)

    @cached_property
    def margins(self) -> Array:
        """Each node's marginal as a row of floats, padded with zeros."""
        from exponents.models.discrete_kernels import node_margins

        return node_margins(*self.arrays)

    def conditional_at(self, node: int, xp: Namespace | None = np) -> Array:
        """``P(node | parent)``, a row a parent state. ``xp=None`` gives exact Fractions."""
        cells, size = slice(self.offsets[node], self.offsets[node + 1]), int(self.sizes[node])
        if xp is np:
            return self.flat[cells].reshape(-1, size)
        numbers = self.given_numbers[cells if self._flips is None else slice(node, node + 1)]
        if self._flips is None:
            return normalised(numbers.values(xp).reshape(-1, size))
        if self.forest.parents[node] < 0:
            return np.full((1, size), numbers.complements(xp)[0] / size)  # A root's flip is 0.
        return flip_matrices(numbers, size, xp)[0]

    def joint_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        self.require_table(positions)
        return sum_product(self, positions, xp) if len(positions) else np.ones(())

    def bayesian_network(self) -> dict[tuple[int, ...], Array]:
        tables = dict(
            zip(
                self.forest.families(),
                map(self.conditional_at, range(len(self.nodes))),
                strict=True,
            )
        )
        return {family: table if len(family) > 1 else table[0] for family, table in tables.items()}

    def margin_at(self, node: int, xp: Namespace) -> Array:
        """A node's distribution, as one row."""
        if self._flips is not None:  # Every node is uniform, as the first root is.
            return self.conditional_at(int(self.forest.order[0]), xp)
        if xp is np and self.forest.depths[node] > _SHORT_PATH:
            return self.margins[node, None, : self.sizes[node]]
        path = [node]
        while (parent := int(self.forest.parents[path[-1]])) >= 0:
            path.append(parent)
        return reduce(np.matmul, (self.conditional_at(each, xp) for each in reversed(path)))

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        from exponents.models.discrete_kernels import draw_codes

        rows = np.empty((n, len(self.nodes)), dtype=np.int64)
        for block in row_blocks(n, int(self.sizes.sum())):
            draw_codes(*self.arrays, rng, rows[block])
        return rows

    def _parameters(self) -> Hashable:
        tables = (tuple(self.conditional_at(node, None).flat) for node in range(len(self.nodes)))
        return tuple(self.forest.parents), tuple(tables), tuple(self.states.values())


def table_heights(parents: Array, sizes: Array) -> Array:
    """The rows of each node's matrix: its parent's states, or one at a root."""
    return np.where(parents < 0, 1, sizes[parents])


def flat_offsets(parents: Array, sizes: Array) -> Array:
    """Where each node's matrix starts when all are laid out row by row; the last is the total."""
    return np.concatenate([[0], np.cumsum(table_heights(parents, sizes) * sizes)]).astype(np.int64)


def flip_matrix(flip: Scalar | Array, size: int, kept: Array | None = None) -> Array:
    """The channel that changes a state with probability ``flip``, to each other state alike."""
    return np.where(np.eye(size, dtype=bool), 1 - flip if kept is None else kept, flip / (size - 1))


def flip_matrices(flips: Numbers, size: int, xp: Namespace | None) -> Array:
    """A `flip_matrix` for each flip probability, with every entry to full relative precision."""
    return flip_matrix(flips.values(xp)[:, None, None], size, flips.complements(xp)[:, None, None])
