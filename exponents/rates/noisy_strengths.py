"""Noisy Gaussian and symmetric trees, in which one number says how well a node is seen.

There, the strength of a path is the product of those of its edges and of the noise at its ends. Of
two nodes beyond the same clean node, the weaker is distributed as a noisy copy of the stronger. So
the strongest node of a branch stands for all of it, and two passes find it for every branch.
"""

from collections.abc import Iterator
from typing import NamedTuple

from exponents.formulas.arithmetic import Scalar, precise
from exponents.models.forest import Link, ordered
from exponents.models.noisy import NoisyTree
from exponents.rates.closed_forms import ClosedForm, strengths


class SeenNode(NamedTuple):
    """A noisy node, and the size of its correlation with a clean one."""

    strength: Scalar
    node: int

    def rank(self) -> tuple[Scalar, int]:
        """Lower for a stronger node, and among equals for an earlier one."""
        return -self.strength, self.node


class NoisyStrengths:
    """For each clean node, its own noisy copy and the strongest through each of two neighbours."""

    def __init__(self, model: NoisyTree, edges: list[Scalar], kept: list[Scalar]) -> None:
        self.forest, self.edges = model.forest, edges
        self.own = [SeenNode(strength, node) for node, strength in enumerate(kept)]
        self._through: list[list[tuple[SeenNode, int]]] = [[] for _ in kept]
        parents = self.forest.parents.tolist()
        children = [node for node in self.forest.order.tolist() if parents[node] >= 0]
        for child in children[::-1]:
            self._offer(child, parents[child], edges[child])
        for child in children:
            self._offer(parents[child], child, edges[child])

    @classmethod
    def of(cls, model: NoisyTree, digits: int = 0) -> "NoisyStrengths | None":
        """None unless the model is of this kind. The strengths have more than ``digits`` digits."""
        if (closed := ClosedForm.of(model.clean, "exact")) is None:
            return None
        xp, nodes = precise(model.resolving_digits + digits), range(len(model.nodes))
        if model.is_gaussian:
            clean, noisy = model.clean.as_gaussian(), model.as_gaussian()
            kept = clean.scales_at(nodes, xp) / noisy.scales_at(nodes, xp)
        elif closed.accepts(model.levels):
            kept = strengths(closed.family, model.levels, xp, closed.states).size
        else:
            return None
        return cls(model, closed.strengths(slice(None), xp).size.tolist(), kept.tolist())

    def _offer(self, source: int, target: int, edge: Scalar) -> None:
        strength, node = self.in_branch(source, target)
        offers = [*self._through[target], (SeenNode(strength * edge, node), source)]
        self._through[target] = sorted(offers, key=lambda offer: offer[0].rank())[:2]

    def beyond(self, node: int, behind: int) -> SeenNode | None:
        """The strongest node past the neighbours of ``node`` other than ``behind``."""
        return next((seen for seen, through in self._through[node] if through != behind), None)

    def in_branch(self, node: int, behind: int) -> SeenNode:
        """The stronger of `beyond` and the node's own copy."""
        beyond = self.beyond(node, behind)
        if beyond is None or not beyond.strength:
            return self.own[node]
        return min(self.own[node], beyond, key=SeenNode.rank)

    def optimal_links(self) -> Iterator[Link]:
        """A spanning forest of the greatest information, without ranking all pairs.

        Give each clean node to the noisy node that sees it best. Each region so formed is joined
        to its neighbours, and a node that does not see its own clean value best to the one that
        does. Any other pair is the weakest on the cycle through the regions that its path crosses.
        """
        best = [self.in_branch(node, -1).node for node in range(len(self.own))]
        pairs = [*enumerate(best), *((best[u], best[v]) for u, v in self.forest.links.tolist())]
        return (ordered(u, v) for u, v in pairs if u != v)
