"""The forests among which the classifier chooses, from naive Bayes to a full tree a class.

Pairs are ranked by their worth less the level that chance reaches with their states and rows,
so a column with many states or few rows does not become a hub.
"""

import enum

import numpy as np

from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array
from exponents.learning.discriminative.classes import (
    MOST_CELLS,
    Background,
    ClassDistribution,
    pooled_rows,
    typical_size,
)
from exponents.learning.discriminative.rounds import heaviest_forest
from exponents.learning.discriminative.shrinkage import shrunk_trees
from exponents.models.forest import Forest
from exponents.models.tree import Tree


class ForestKind(enum.Enum):
    """A way to give every class a forest. They are listed from the simplest."""

    #: No edges.
    NAIVE_BAYES = enum.auto()
    #: The Chow-Liu forest of all rows, with the same dependence in every class.
    POOLED_FOREST = enum.auto()
    #: Each class's Chow-Liu edges that chance cannot explain.
    CLASS_FORESTS = enum.auto()
    #: One forest of greatest J-divergence between the classes, fitted to each of them.
    DISCRIMINATIVE_FOREST = enum.auto()
    #: Each class's whole Chow-Liu tree.
    CLASS_TREES = enum.auto()


class CandidateTrees:
    """Every `ForestKind`, fitted to the same rows."""

    def __init__(self, classes: list[Dataset], background: Background) -> None:
        self._nodes, typical = classes[0].nodes, typical_size(classes)
        self._pooled = pooled = background.describe(pooled_rows(classes), typical)
        self._classes: list[ClassDistribution] = []
        self._class_rankings, divergences = [], np.zeros(len(background.links))
        for rows in classes:
            own = background.describe(rows, typical)
            self._class_rankings.append(self._ranking(own.informations, own.chance_levels))
            divergences += rows.total / pooled.rows.total * _credible_gains(own, pooled)
            if len(classes) * background.cells > MOST_CELLS:
                own = background.describe(rows, typical)  # Without its tables of all pairs.
            self._classes.append(own)
        self._pooled_ranking = self._ranking(pooled.informations, pooled.chance_levels)
        # By chance, a J-divergence is twice an information with this many times the freedom.
        chance = 2 * (len(classes) - 1) * pooled.chance_levels
        self._discriminative_ranking = self._ranking(divergences, chance)
        self._shrunk = shrunk_trees(self._classes)

    def trees(self, candidate: ForestKind) -> list[Tree]:
        """One model a class."""
        count, dependences = len(self._classes), self._classes
        match candidate:
            case ForestKind.NAIVE_BAYES:
                forests = [Forest.from_links(self._nodes, [])] * count
            case ForestKind.POOLED_FOREST:
                forests = [self._beyond_chance(*self._pooled_ranking)] * count
                dependences = [self._pooled] * count
            case ForestKind.CLASS_FORESTS:
                forests = [self._beyond_chance(*ranking) for ranking in self._class_rankings]
            case ForestKind.DISCRIMINATIVE_FOREST:
                forests = [self._beyond_chance(*self._discriminative_ranking)] * count
            case ForestKind.CLASS_TREES:
                forests = [
                    Forest.from_links(self._nodes, links.tolist())
                    for links, _ in self._class_rankings
                ]
        return list(map(self._shrunk.tree, range(count), forests, dependences))

    def _ranking(self, worths: Array, chance_levels: Array) -> tuple[Array, Array]:
        """The spanning tree of the worths less their chance levels, and its edges' excesses."""
        excesses = worths - chance_levels
        links, places = heaviest_forest(excesses, len(self._nodes))
        held = worths[places] > 0
        return links[held], excesses[places][held]

    def _beyond_chance(self, links: Array, excesses: Array) -> Forest:
        return Forest.from_links(self._nodes, links[excesses > 0].tolist())


def _credible_gains(own: ClassDistribution, pooled: ClassDistribution) -> Array:
    """A class's gains against all rows, which add up over the classes to their J-divergences.

    The empty cells of a sparse table inflate a gain. So a dependence that chance could explain
    gains at most its own J-divergence from independence, which is about twice its information.
    """
    gains, by_chance = own.gains(pooled), own.informations <= own.chance_levels
    return np.minimum(gains, 2 * own.informations, out=gains, where=by_chance)
