"""Each class's tree on given edges, with parameters shrunk by as much as chance could explain.

A statistic ``G^2`` on ``k`` degrees of freedom is about ``k`` by chance alone, so the
positive-part James-Stein rule keeps the share ``1 - k / G^2`` of the effect that it measures.
Edges shrink towards independence, and the classes' margins towards each other. A column with
many states or few rows then adds little noise to the odds.
"""

import abc
from typing import Generic, TypeVar

import numpy as np
from scipy.special import rel_entr

from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array
from exponents.learning.discriminative.classes import (
    ClassDistribution,
    DiscreteClass,
    GaussianClass,
)
from exponents.learning.fitting import family_tables
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.forest import Forest
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.tree import Tree
from exponents.runtime.kernels import kernel

# Added to each state's count in a class of typical size, and in proportion in the others, so that
# a rare state is no evidence for the smaller class. One half is Jeffreys's prior.
_PSEUDOCOUNT = 0.5
_TINY_FREEDOM = 1e-9
_FITTING_TOLERANCE, _MOST_SWEEPS = 1e-12, 100

Class = TypeVar("Class", bound=ClassDistribution)


def shrunk_share(freedom: Array | float, statistic: Array | float) -> Array:
    """``min(1, freedom / statistic)``: the share of an effect that chance explains."""
    return np.asarray(freedom / np.fmax(np.fmax(statistic, freedom), np.finfo(float).tiny))


class ShrunkTrees(abc.ABC, Generic[Class]):
    """The classes' shrunk margins, from which `tree` builds their models."""

    @abc.abstractmethod
    def tree(self, label: int, forest: Forest, dependence: Class) -> Tree:
        """Class ``label``'s margins, joined along ``forest`` as they are in ``dependence``."""

    @staticmethod
    def _edge_shrinkage(forest: Forest, dependence: Class, freedom: Array | float) -> Array:
        """For each node, the share by which the edge to its parent is shrunk."""
        shares, links = np.ones(len(forest)), forest.links
        shares[forest.children] = shrunk_share(freedom, dependence.g_squared(links))
        return shares


class ShrunkDiscreteTrees(ShrunkTrees[DiscreteClass]):
    def __init__(self, classes: list[DiscreteClass]) -> None:
        self._rows: Dataset = classes[0].rows
        sizes, counts = self._rows.sizes, np.array([each.state_counts for each in classes])
        seen, pooled = counts.sum(2, keepdims=True), counts.sum(0)
        exists = np.arange(counts.shape[2]) < sizes[:, None]
        pooled = pooled / np.maximum(seen.sum(0), np.finfo(float).tiny)
        # Stein's rule spares two degrees of freedom, so few states and classes are not shrunk.
        freedom = (len(classes) - 1) * (np.count_nonzero(pooled, axis=1) - 1) - 2
        statistics = 2 * rel_entr(counts, seen * pooled).sum((0, 2))
        shares = shrunk_share(np.maximum(freedom, 0), statistics)[:, None]
        counts = (1 - shares) * counts + shares * seen * pooled
        imaginary = np.array([each.relative_size for each in classes])[:, None, None]
        counts += imaginary * (_PSEUDOCOUNT * exists + pooled)
        self._margins = counts / counts.sum(2, keepdims=True)

    def tree(self, label: int, forest: Forest, dependence: DiscreteClass) -> Tree:
        rows, parents = self._rows, forest.parents
        freedom = np.maximum((dependence.states_seen[forest.links] - 1).prod(1), 1)
        flat = _conditionals(
            family_tables(dependence.pairs.tables, parents, rows.sizes),
            parents,
            rows.sizes,
            self._margins[label],
            self._edge_shrinkage(forest, dependence, freedom),
        )
        return DiscreteTree.from_arrays(rows.nodes, forest, rows.sizes, flat, rows.states)


class ShrunkGaussianTrees(ShrunkTrees[GaussianClass]):
    def __init__(self, classes: list[GaussianClass]) -> None:
        self._nodes, self._means = classes[0].rows.nodes, [each.means for each in classes]
        background, seen = classes[0].background, np.array([each.seen for each in classes])
        # A class's own mean takes one degree of freedom, so a lone row says nothing of its spread.
        freedom = np.maximum(seen - 1, _TINY_FREEDOM)
        variances = np.array([each.scales / background.scales for each in classes]) ** 2
        variances *= np.where(seen >= 2, seen / freedom, 1)
        pooled = np.average(variances, axis=0, weights=freedom)
        # Each class's part of Bartlett's statistic for equal variances, over all features at once.
        ratios = variances / pooled
        statistics = (freedom * (ratios - 1 - np.log(ratios))).sum(1, where=background.varies)
        by_chance = (1 - freedom / freedom.sum(0)).sum(1, where=background.varies)
        shares = shrunk_share(by_chance, statistics)[:, None]
        variances = np.where(background.varies, (1 - shares) * variances + shares * pooled, 1)
        self._scales = np.sqrt(variances) * background.scales

    def tree(self, label: int, forest: Forest, dependence: GaussianClass) -> Tree:
        rho = dependence.edge_correlations(forest) * (
            1 - self._edge_shrinkage(forest, dependence, 1)
        )
        means, scales = self._means[label], self._scales[label]
        return GaussianTree.from_arrays(self._nodes, forest, rho, means, scales)


def shrunk_trees(classes: list[Class]) -> ShrunkTrees[Class]:
    """The kind of `ShrunkTrees` that suits the classes' features."""
    kind: type = ShrunkGaussianTrees if classes[0].rows.is_gaussian else ShrunkDiscreteTrees
    return kind(classes)


@kernel
def _conditionals(
    counts: Array, parents: Array, sizes: Array, margins: Array, shares: Array
) -> Array:
    """A tree's ``flat``: each edge's counts shrunk by its share, and fitted to the margins.

    With the same margins in every table, the model does not depend on its root, and an edge
    that was seen in few rows cannot spoil what all rows show of its ends.
    """
    flat, start = np.empty(len(counts)), 0
    for node in range(len(sizes)):
        parent, width = parents[node], sizes[node]
        if parent < 0:
            for b in range(width):
                flat[start + b] = margins[node, b]
            start += width
            continue
        height, total = sizes[parent], 1e-300
        for cell in range(start, start + height * width):
            total += counts[cell]
        for cell in range(height * width):
            independent = margins[parent, cell // width] * margins[node, cell % width]
            observed = counts[start + cell] / total
            flat[start + cell] = (1 - shares[node]) * observed + shares[node] * independent
        _fit_margins(flat[start : start + height * width], margins[parent], margins[node], width)
        start += height * width
    return flat


@kernel
def _fit_margins(table: Array, down: Array, across: Array, width: int) -> None:
    """Iterative proportional fitting, which keeps the odds ratios; rows end summing to 1."""
    factors, reached = np.ones(width), np.empty(width)
    for _ in range(_MOST_SWEEPS):
        for b in range(width):
            reached[b] = 0.0
        for a in range(len(table) // width):
            total = 0.0
            for b in range(width):
                total += table[a * width + b] * factors[b]
            for b in range(width):
                table[a * width + b] *= factors[b] / total
                reached[b] += down[a] * table[a * width + b]
        worst = 0.0
        for b in range(width):
            factors[b] = across[b] / reached[b]
            worst = max(worst, abs(factors[b] - 1))
        if worst < _FITTING_TOLERANCE:
            return
