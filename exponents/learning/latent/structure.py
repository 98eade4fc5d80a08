"""The shape of a latent tree from information distances.

All four methods take one step: replace a node's neighbourhood by the tree that neighbour joining
or recursive grouping finds for it, then contract the edges that the data do not support. "nj"
and "rg" start from one star over all nodes, "clnj" and "clrg" from the minimum spanning tree.
The methods are from Choi, Tan, Anandkumar and Willsky, JMLR 12 (2011).
"""

import math
from collections.abc import Callable

import numpy as np

from exponents.data.pieces import pieces
from exponents.formulas.arithmetic import Array
from exponents.learning.latent.distances import InformationDistances
from exponents.learning.latent.joining import RESOLUTION, neighbour_joining, recursive_grouping
from exponents.learning.latent.shape import LatentShape

METHODS = ("clnj", "clrg", "nj", "rg")
# With noisy distances the passes need not end, and after a few they mend nothing more.
_MAX_PASSES = 4
# Pooling costs the square of the branches, and far ones add little.
_MOST_POOLED = 24
# Looking a distance up and taking its logarithm costs about this many simple steps.
_DISTANCE_COST = 10
#: The length of an ordinary edge, whose correlation is 2/3.
_ORDINARY_LENGTH = 0.4
#: To contract an edge that is this many standard errors long is a borderline decision.
_BORDERLINE = 2


def learn_shape(
    distances: InformationDistances, method: str, shortest: float | None
) -> tuple[LatentShape, bool]:
    """A minimal latent forest, with one tree for each group of dependent nodes.

    Also tells whether it is borderline: a contracted edge was nearly significant.
    """

    def join(nodes: Array) -> Array:
        local = np.empty((len(nodes), len(nodes)))
        for some in pieces(len(nodes), _DISTANCE_COST * len(nodes)):
            local[some] = distances.between(nodes[some, None], nodes)
        if method.endswith("nj"):
            return neighbour_joining(local)
        return recursive_grouping(local, distances.rows, distances.rank)

    links = distances.dependent(distances.spanning_links())
    shape = LatentShape(distances.size, links, distances.between(*links.T), distances.noise_lengths)
    local = method.startswith("cl")
    if not local:
        shape = _stars(shape)
    # Where two observed nodes are about equally near a hidden one, the spanning tree divides its
    # neighbours between them. Contraction reunites these, and a further pass groups them rightly.
    seen: set[frozenset[int]] = set()
    highest_contracted = 0.0
    for turn in range(_MAX_PASSES if local else 1):
        links, changed = _regrouped(shape, join, seen)
        if turn and not changed:
            break
        shape = shape.with_links(links).measured(distances.between)
        shape, highest = _contracted(shape, distances, shortest)
        highest_contracted = max(highest_contracted, highest)
    return shape, shortest is None and highest_contracted > _BORDERLINE


def _stars(spanning: LatentShape) -> LatentShape:
    """Each tree of three nodes or more as a star around a hidden hub."""
    forest, roots = spanning.forest, np.arange(spanning.observed)
    for node in forest.order[forest.parents[forest.order] >= 0].tolist():
        roots[node] = roots[forest.parents[node]]
    large = np.bincount(roots)[roots] > 2
    hubs = spanning.observed + np.unique(roots[large], return_inverse=True)[1]
    pairs = ~large[spanning.links[:, 0]]
    links = np.concatenate([spanning.links[pairs], np.column_stack([np.flatnonzero(large), hubs])])
    return spanning.with_links(links, np.append(spanning.lengths[pairs], np.ones(len(hubs))))


def _regrouped(
    shape: LatentShape, join: Callable[[Array], Array], seen: set[frozenset[int]]
) -> tuple[Array, bool]:
    """The links after every new neighbourhood has become a binary tree, and whether any did.

    Each neighbour is represented by the nearest observed node in its direction.
    """
    ends = shape.links.ravel().copy()
    beyond = shape.quartets[:, [2, 0]].ravel()
    degrees, by_node = np.bincount(ends, minlength=shape.size), np.lexsort((beyond, ends))
    bounds, sorted_beyond = [0, *np.cumsum(degrees).tolist()], beyond[by_node].tolist()
    fresh, added = shape.size, list[tuple[int, int]]()
    for node in np.flatnonzero(shape.crowded).tolist():
        own, is_observed = slice(bounds[node], bounds[node + 1]), node < shape.observed
        members = [*sorted_beyond[own], node] if is_observed else sorted_beyond[own]
        if (key := frozenset(members)) in seen:
            continue
        seen.add(key)
        # The binary tree's hidden nodes are new, but its root stands in for a hidden ``node``.
        count, new = len(members), len(members) - (2 if is_observed else 3)
        names = [*range(fresh, fresh + new), node][: count - 2]
        parents = [names[parent - count] for parent in join(np.array(members)).tolist()]
        ends[by_node[own]], fresh = parents[: own.stop - own.start], fresh + new
        if is_observed:
            added.append((node, parents[count - 1]))
        added += zip(names[:-1], parents[count:], strict=True)
    new_links = np.array(added, dtype=np.int64).reshape(-1, 2)
    return np.concatenate([ends.reshape(-1, 2), new_links]), bool(added)


def _contracted(
    shape: LatentShape, distances: InformationDistances, shortest: float | None
) -> tuple[LatentShape, float]:
    """Contract edges with a hidden end, weakest first, until the rest are long or significant.

    Also gives the highest significance among those contracted.
    """
    highest = 0.0
    while True:
        quartets, shape = shape.quartets, shape.measured(distances.between)
        edges = np.flatnonzero(shape.links.max(1) >= shape.observed)
        weak, scores = _weak_edges(shape, edges, quartets[edges], distances, shortest)
        if not weak.any():
            return shape, highest
        places = np.flatnonzero(weak)[np.argsort(scores[weak], kind="stable")]
        shape, done = shape.contracted(edges[places])
        highest = max(highest, scores[places[done]].max())


def _weak_edges(
    shape: LatentShape,
    edges: Array,
    quartets: Array,
    distances: InformationDistances,
    shortest: float | None,
) -> tuple[Array, Array]:
    """Which of ``edges`` to contract next, and scores that order them."""
    scores = lengths = shape.lengths[edges]
    enough = np.full(len(edges), shortest or 0.0)
    if tested := shortest is None and distances.rows < math.inf:
        scores, enough = distances.significance(quartets, lengths), _critical(shape, edges)
    weak = (scores < enough) | (lengths <= RESOLUTION)
    inner, hubs = shape.links[edges].min(1) >= shape.observed, shape.links[edges].max(1)
    # A hidden node gathers all its branches before it is asked whether a leaf could be it.
    if (weak & inner).any():
        return weak & inner, scores
    if tested and (asked := weak & (shape.branches[hubs] > 3)).any():
        leaves = shape.links[edges[asked]].min(1)
        others = shape.representatives(hubs[asked], leaves, _MOST_POOLED)
        if pooled := distances.pooled(leaves, others):
            shape.lengths[edges[asked]], scores[asked] = pooled
            weak[asked] = scores[asked] < _critical(shape, edges[asked])
    if weak.any():
        return weak, scores
    # Three correlations of negative product have no hidden node between them.
    return ~inner & (shape.branches[hubs] == 3) & distances.wrong_signs(quartets), lengths


def _critical(shape: LatentShape, edges: Array) -> Array:
    """The standard errors an edge needs: ``z^2 = 2 log M + 2 log(1 + 0.4^2 / length^2)``.

    The first term is what the best of its ``M`` groupings gains by chance. The second is small for
    an ordinary edge, and grows like ``2 log n`` for one that is noise, so the test is consistent.
    """
    branches = shape.branches[shape.links[edges]].sum(1) - 2
    groupings = shape.groupings + branches * (branches - 1) / 2
    shortness = _ORDINARY_LENGTH / np.maximum(shape.lengths[edges], RESOLUTION)
    return np.sqrt(2 * np.log(groupings) + 2 * np.log1p(shortness**2))
