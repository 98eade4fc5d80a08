"""A Gaussian tree whose nodes are each seen only through the bin that they fall in."""

import functools
import itertools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias

import numpy as np

from exponents.data.labels import Node
from exponents.formulas.arithmetic import Array, Namespace
from exponents.models.arguments import one_a_node
from exponents.models.discrete_tree import DiscreteTree, flat_offsets
from exponents.models.forest import Forest, Link
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.hidden import minimal_links
from exponents.models.model import DiscreteModel
from exponents.models.normal_cells import bin_probabilities, discretised
from exponents.models.observed import ObservedTree
from exponents.models.parameters import Numbers, Parameter
from exponents.models.tree import Tree
from exponents.runtime.checks import MAX_STATES, listed, whole_number

#: A number of equally likely bins, or the cut points between bins.
Levels: TypeAlias = int | Iterable[Parameter]

# The quadrature needs points in proportion to 1 / sqrt(1 - rho^2): about 70,000 at this limit.
MOST_CORRELATION = 0.999999
# Up to this size the whole table is quicker to use than the hidden tree.
_SMALL_TABLE = 2**14
# The hidden tree then takes 400 MB.
_MOST_CELLS = 5 * 10**7


class QuantisedTree(ObservedTree, DiscreteModel):
    """The bins of the nodes of ``clean``, numbered from 0. Each bin includes its upper end."""

    clean: GaussianTree
    #: For each node, its number of equally likely bins, or its cut points in its own units.
    levels: tuple[int | Numbers, ...]
    _unstored = ObservedTree._unstored | {"_on_grids"}

    def __init__(self, clean: GaussianTree, levels: Sequence[int | Numbers]) -> None:
        super().__init__(clean)
        sizes = [each if isinstance(each, int) else len(each) + 1 for each in levels]
        self._set(levels=tuple(levels), sizes=np.array(sizes, dtype=np.int64))

    @property
    def channel_parameters(self) -> tuple[Numbers, ...]:
        return tuple(each for each in self.levels if isinstance(each, Numbers))

    @cached_property
    def cuts(self) -> dict[Node, Array]:
        """Each node's cut points, in its own units."""
        cuts = {}
        for position, (node, scale) in enumerate(zip(self.nodes, self.clean.scales, strict=True)):
            if isinstance(level := self.levels[position], Numbers):
                cuts[node] = level.floats
            else:
                cuts[node] = self.clean.means[position] + scale * _quantiles(level, np)
        return cuts

    def with_clean(self, tree: Tree) -> "QuantisedTree":
        return QuantisedTree(tree.as_gaussian_tree(), self.levels)

    def standard_cuts_at(self, node: int, xp: Namespace) -> Array:
        """The cut points of the node at this position, in standard deviations from its mean."""
        if isinstance(level := self.levels[node], int):
            return _quantiles(level, xp)
        mean = Numbers(self.clean.means[[node]]).values(xp)
        return (level.values(xp) - mean) / self.clean.scales_at([node], xp)

    def joint_at(self, positions: Sequence[int], xp: Namespace = np) -> Array:
        self.require_table(positions)
        nodes, forest = _spanning_forest(self.forest, positions)
        rho = self.clean.rho[[0] * len(nodes)].values(xp) * 0
        for child in forest.children.tolist():
            rho[child] = self.clean.joint_at([nodes[forest.parents[child]], nodes[child]], xp)[0, 1]
        cuts = {index: self.standard_cuts_at(node, xp) for index, node in enumerate(positions)}
        return np.asarray(bin_probabilities(forest, rho, cuts, xp), float if xp is np else object)

    def _float_information(self, positions: Sequence[int]) -> float | None:
        if self.clean.joint_at(positions[:2])[0, 1] == 0:  # The tree falls apart between them.
            return 0.0
        return super()._float_information(positions)

    def latent_form(self) -> tuple[Tree, int] | None:
        is_small = self.table_cells(range(len(self.nodes))) <= _SMALL_TABLE
        return None if is_small or self._on_grids is None else (self._on_grids, len(self.nodes))

    @cached_property
    def _on_grids(self) -> Tree | None:
        """The bins as leaves of a hidden tree whose states are quadrature points, if that fits."""
        cuts = {node: self.standard_cuts_at(node, np) for node in range(len(self.nodes))}
        grids, transitions = discretised(self.forest, self.clean.rho.floats, cuts)
        points = np.array([len(grid.points) for grid in grids])
        if points.max() > MAX_STATES or flat_offsets(self.forest.parents, points)[-1] > _MOST_CELLS:
            return None
        bins = (np.eye(size)[grid.bins] for size, grid in zip(self.sizes, grids, strict=True))
        flat = np.concatenate([table.ravel() for table in itertools.chain(transitions, bins)])
        nodes, forest, hidden = self._with_clean_nodes()
        sizes = np.concatenate([points, self.sizes])
        return DiscreteTree.from_arrays(nodes, forest, sizes, flat, hidden=hidden)

    def plainly_ties(self, first: Link, second: Link) -> bool:
        """With equally likely bins, a pair's information depends on its sizes and ``|rho|``."""
        levels = [self.levels[node] for node in (*first, *second)]
        if not all(isinstance(level, int) for level in levels):
            return first == second
        alike = set(levels[:2]) == set(levels[2:])
        return alike and self.clean.information_order.compare(first, second) == 0

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        values = self.clean.draw_codes(n, rng)
        rows = np.empty(values.shape, dtype=np.int64)
        for position, cuts in enumerate(self.cuts.values()):
            rows[:, position] = np.searchsorted(cuts, values[:, position])
        return rows

    def observation_notes(self) -> list[str]:
        least, most = self.sizes.min(), self.sizes.max()
        return [f"quantised in {most if least == most else f'{least} to {most}'} bins"]

    def _state_facts(self) -> list[str]:
        return []

    def _parameters(self) -> Hashable:
        levels = (each if isinstance(each, int) else each.key() for each in self.levels)
        return self.clean._parameters(), tuple(levels)


@functools.lru_cache(maxsize=64)
def _quantiles(bins: int, xp: Namespace) -> Array:
    """The cut points between equally likely bins of a standard normal, exactly symmetric."""
    from scipy.special import erfinv

    shares = np.array([Fraction(2 * cut - bins, bins) for cut in range(1, bins)])
    if xp is np:
        return np.sqrt(2) * erfinv(shares.astype(float))
    return np.frompyfunc(xp.library.erfinv, 1, 1)(xp.number(shares)) * xp.library.sqrt(2)


def _spanning_forest(whole: Forest, positions: Sequence[int]) -> tuple[list[int], Forest]:
    """The nodes, then the branch points between them; and their forest, rooted at its centres."""
    paths = (whole.path_links(u, v) for u, v in itertools.combinations(positions, 2))
    links = minimal_links(set(itertools.chain.from_iterable(paths)), positions)
    nodes = list(dict.fromkeys(itertools.chain(positions, *links)))
    local = [(nodes.index(u), nodes.index(v)) for u, v in links]
    forest = Forest.from_links(nodes, local)
    distances = [
        sum(len(forest.path(node, other) or ()) for other in range(len(positions)))
        for node in range(len(nodes))
    ]
    return nodes, Forest.from_links(nodes, local, np.argsort(distances, kind="stable").tolist())


def quantised(tree: GaussianTree, levels: Levels | Mapping[Node, Levels]) -> QuantisedTree:
    tree.require_numeric("quantising")
    for child in np.flatnonzero(np.abs(tree.rho.floats) > MOST_CORRELATION).tolist()[:1]:
        raise ValueError(
            f"quantising takes correlations up to {MOST_CORRELATION} in size, but the edge "
            f"{tree.pair((tree.forest.parents[child], child))!r} has {tree.rho.floats[child]}"
        )
    if not hasattr(levels, "keys"):
        return QuantisedTree(tree, [_read_levels(levels, "levels")] * len(tree.nodes))
    given = zip(tree.nodes, one_a_node(levels, tree.nodes, "levels", None), strict=True)
    return QuantisedTree(tree, [_read_levels(x, f"levels of node {node!r}") for node, x in given])


def _read_levels(levels: object, name: str) -> int | Numbers:
    if isinstance(levels, str) or not isinstance(levels, Iterable):
        return whole_number(levels, name, 2, MAX_STATES)
    cuts = Numbers.read(listed(levels, name, MAX_STATES - 1), lambda _: f"each cut point in {name}")
    if not len(cuts) or not (np.diff(cuts.floats) > 0).all() or cuts.symbolic:
        raise ValueError(f"the cut points in {name} must be one or more numbers that increase")
    return cuts
