"""Trees with hidden nodes: their minimal form, and equality up to renaming those nodes."""

from collections.abc import Hashable, Iterable

from exponents.data.labels import checked_pair
from exponents.models.forest import Forest, Link
from exponents.models.model import Model


def minimal_links(links: Iterable[Link], kept: Iterable[int]) -> list[Link]:
    """Remove every node outside ``kept`` that has fewer than three neighbours.

    A leaf goes with its edge, and a node between two others is bypassed. The distribution of the
    kept nodes is still Markov on what is left.
    """
    neighbours: dict[int, set[int]] = {}
    for u, v in links:
        neighbours.setdefault(u, set()).add(v)
        neighbours.setdefault(v, set()).add(u)
    removable = set(neighbours).difference(kept)
    waiting = sorted(removable)
    while waiting:
        node = waiting.pop()
        if node in removable and len(neighbours[node]) < 3:
            removable.remove(node)
            around = neighbours.pop(node)
            for other in around:
                neighbours[other].remove(node)
                neighbours[other].update(around - {other})
            waiting += around
    return sorted((u, v) for u, around in neighbours.items() for v in around if u < v)


def splits(links: Iterable[Link], observed: int) -> set[tuple[int, int]]:
    """How each edge divides the nodes below ``observed``, as two bit masks.

    A minimal latent tree is determined by these splits, whatever its hidden nodes are called.
    """
    links = list(links)
    size = max(observed, 1 + max(map(max, links), default=0))
    forest = Forest.from_links(range(size), links)
    parents, order = forest.parents.tolist(), forest.order.tolist()
    below = [1 << node if node < observed else 0 for node in range(size)]
    for node in reversed(order):
        if parents[node] >= 0:
            below[parents[node]] |= below[node]
    whole, found = below.copy(), set()
    for node in order:
        if parents[node] >= 0:
            whole[node] = whole[parents[node]]
            found.add((below[node], whole[node] - below[node]))
    # Each root is its component's first observed node, so equal splits face the same way.
    return {split for split in found if all(split)}


class SplitDistance:
    """Counts the edges by which a learnt latent tree differs from a model's, up to renaming."""

    def __init__(self, model: Model) -> None:
        self._observed = len(model.observed)
        column = {node: index for index, node in enumerate(model.observed + model.hidden)}
        self._truth = splits([(column[u], column[v]) for u, v in model.edges], self._observed)

    def __call__(self, edges: Iterable[object]) -> tuple[int, int]:
        """The numbers of true edges lost and of false edges added.

        In ``edges`` a sample's columns go by their positions, and any other label is hidden.
        """
        index: dict[Hashable, int] = {column: column for column in range(self._observed)}
        links = {
            tuple(sorted(index.setdefault(node, len(index)) for node in checked_pair(edge)))
            for edge in edges
        }
        learnt = splits([(u, v) for u, v in links], self._observed)
        lost, added = self._truth - learnt, learnt - self._truth
        # Two forests that differ are at least one edge apart, however their edges pair off.
        paired = min(_pairs_across_trees(lost, added), max(len(lost), len(added), 1) - 1)
        return len(lost) - paired, len(added) - paired


def _pairs_across_trees(first: set[tuple[int, int]], second: set[tuple[int, int]]) -> int:
    """How many splits pair off with one that divides alike the nodes that both their trees hold.

    Otherwise a tree that falls in two would seem to lose every edge.
    """
    pairs, unpaired = 0, [set(first), set(second)]
    wholes = [{sum(split) for split in side} for side in unpaired]
    for shared in sorted({one & other for one in wholes[0] for other in wholes[1]} - {0}):
        ours, theirs = (
            {frozenset((a & shared, b & shared)): (a, b) for a, b in sorted(side)}
            for side in unpaired
        )
        for parts in ours.keys() & theirs.keys():
            if 0 not in parts:
                unpaired[0].remove(ours[parts])
                unpaired[1].remove(theirs[parts])
                pairs += 1
    return pairs
