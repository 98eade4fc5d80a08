"""Models with several optimal tree projections, where any of them counts as right.

Every error needs a swap out of an optimal tree that loses information (thesis, eq. 3.56), so the
least rate of such a swap is a lower limit on the exponent. One swap may not be enough: in a ring, a
chord must beat an edge on each of its two arcs. The upper limit is the divergence of a distribution
that really errs (`tied_errors`).
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.forest import Forest, Link
from exponents.models.model import ForestModel
from exponents.rates.crossover_search import (
    MAX_CROSSOVERS,
    Candidate,
    CrossoverSearch,
    by_bound,
    crossover_rows,
)
from exponents.rates.crossovers import Crossover, Solver
from exponents.rates.solutions import FLOAT_DIGITS, Effort, meets
from exponents.runtime.checks import within_limit

Edges: TypeAlias = frozenset[Link]

# An error is sought from so many of the cheapest swaps.
_CHEAPEST_SWAPS = 8
# A few seconds of swaps are solved; the rest keep their lower bounds.
_MOST_SOLVED = 20_000
# So many swaps and their bounds take under a gigabyte.
_MOST_LISTED = 10**7
# The relative error of a rate in floats. Two rates this close are images under a symmetry.
_ROUNDING = 1e-9


class TiedExponent(NamedTuple):
    """Limits on the exponent, the first swap behind the upper one, and the tree that it gives."""

    low: float
    high: float
    swap: Crossover | None = None
    tree: Edges | None = None


def swaps(tree: Edges, size: int) -> Iterator[tuple[Link, Link]]:
    """Each edge of a tree with each other pair that spans it."""
    return Forest.from_links(range(size), tree).swaps()


def unbeaten_pair(model: ForestModel) -> tuple[Link, Link] | None:
    """An edge, and a pair that spans it and is no less informative; a loss before a tie."""
    order, tie = model.information_order, None
    for pair in order.close_rivals(model.forest):
        for edge in model.forest.path_links(*pair):
            if (sign := order.compare(edge, pair)) < 0:
                return edge, pair
            if sign == 0:
                tie = tie or (edge, pair)
                if model.accepts_any_projection:  # An optimal tree loses to no pair.
                    return tie
    return tie


def tied_exponent(model: ForestModel, method: str, digits: int, upper: bool) -> TiedExponent:
    """The limits in floats, with room for rounding. Unless ``upper``, only the lower is sought."""
    size = len(model.nodes)
    ranks = np.zeros((size, size), dtype=int)
    pairs = itertools.combinations(range(size), 2)
    ranks[np.triu_indices(size, 1)] = model.information_order.ranks(pairs)
    if not ranks.any():
        return TiedExponent(math.inf, math.inf)
    search = CrossoverSearch(Solver(model, method), Effort(), _CHEAPEST_SWAPS if upper else 1)
    candidates = by_bound(model, method, _losing_swaps(model.forest, ranks))
    cheapest = search.over(_at_most(candidates, search)).ranked()[:_CHEAPEST_SWAPS]
    low = float(min(search.floor, *(found.solution.low for found in search.found)))
    if method != "exact":
        return TiedExponent(low, low, cheapest[0], _tree_after(cheapest[0], ranks))
    if not upper:
        return TiedExponent(low * (1 - _ROUNDING), math.inf, cheapest[0])
    from exponents.rates.tied_errors import ErrorSearch

    errors, tried = ErrorSearch(model, ranks), 0.0
    for found in cheapest:
        if tried * (1 + _ROUNDING) < found.solution.high < errors.cost:
            errors.start_from(found)
            tried = float(found.solution.high)
    swap = errors.swap or cheapest[0]
    tree = errors.tree or _tree_after(swap, ranks)
    if digits <= FLOAT_DIGITS and meets(low, errors.cost, digits):
        return TiedExponent(errors.cost, errors.cost, swap, tree)
    return TiedExponent(low * (1 - _ROUNDING), errors.cost * (1 + _ROUNDING), swap, tree)


def _at_most(candidates: Iterator[Candidate], search: CrossoverSearch) -> Iterator[Candidate]:
    yield from itertools.islice(candidates, _MOST_SOLVED)
    search.floor = next(candidates, (math.inf,))[0]


def _tree_after(swap: Crossover, ranks: Array) -> Edges:
    """The best tree that holds the swap's pair and not its edge."""
    from exponents.rates.tied_errors import heaviest_tree

    weights = ranks.copy()
    weights[swap.edge], weights[swap.pair] = -1, ranks.max() + 1
    return heaviest_tree(weights)


def _losing_swaps(first: Forest, ranks: Array) -> Array:
    """Rows ``(i, j, u, v)`` that hold every swap that leaves the optimal trees."""
    size = len(first)
    trees = [frozenset(map(tuple, first.links.tolist()))]
    seen, losing = set(trees), []
    most = MAX_CROSSOVERS // size**3
    for tree in itertools.islice(trees, most):
        rows = crossover_rows(Forest.from_links(range(size), tree))
        ties = ranks[rows[:, 0], rows[:, 1]] == ranks[rows[:, 2], rows[:, 3]]
        losing.append(rows[~ties])
        others = {tree - {(i, j)} | {(u, v)} for i, j, u, v in rows[ties].tolist()} - seen
        seen |= others
        trees += sorted(others, key=sorted)
        if len(trees) > most:
            break
    if len(trees) <= most:
        return np.unique(np.concatenate(losing), axis=0)
    # Too many to list. In any error, some edge of one optimal tree loses to a weaker pair.
    pairs = np.column_stack(np.triu_indices(size, 1))
    pair_ranks, edge_ranks = ranks[tuple(pairs.T)], ranks[tuple(first.links.T)]
    total = int(np.searchsorted(np.sort(pair_ranks), edge_ranks).sum())
    within_limit(total, _MOST_LISTED, "crossovers in a model with many optimal trees")
    weaker = (pairs[pair_ranks < rank] for rank in edge_ranks)
    edges_and_pairs = zip(first.links, weaker, strict=True)
    return np.concatenate([np.hstack([np.broadcast_to(e, f.shape), f]) for e, f in edges_and_pairs])
