"""The spanning trees that count as right answers, listed for a small model."""

import functools
import itertools

import numpy as np

from exponents.models.model import ForestModel
from exponents.probabilities.truth import Truth
from exponents.rates.tied_trees import Edges, swaps

_MAX_TREES = 1500


@functools.lru_cache(maxsize=8)
def right_trees(model: ForestModel, wrong_edges: int) -> list[Edges] | None:
    """The spanning trees with at most ``wrong_edges`` wrong edges; None if there are too many.

    Single swaps connect them, so a search from the truth finds them all, nearest first.
    """
    truth, needed = Truth(model), len(model.nodes) - 1 - wrong_edges

    def right(trees: list[Edges]) -> list[Edges]:
        masks = np.zeros((len(trees), len(truth.pairs)), dtype=bool)
        for mask, tree in zip(masks, trees, strict=True):
            mask[truth.index(list(tree))] = True
        return list(itertools.compress(trees, truth.shared(masks) >= needed))

    roots = np.flatnonzero(model.forest.parents < 0).tolist()
    found = right([frozenset([*truth.links(truth.true), *itertools.pairwise(roots)])])
    seen = set(found)
    for tree in found:
        near = (tree - {edge} | {pair} for edge, pair in swaps(tree, len(model.nodes)))
        fresh = [other for other in near if other not in seen]
        seen.update(fresh)
        found += right(fresh)
        if len(found) > _MAX_TREES:
            return None
    return found
