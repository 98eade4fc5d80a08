"""Models with several optimal tree projections, where any of them counts as right."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.formulas.information import table_divergence, table_information
from exponents.models.forest import Forest, Link
from exponents.models.projection import Projected
from exponents.rates.crossover_search import Search
from exponents.rates.crossovers import Crossover, Solver
from exponents.rates.solutions import Effort

_MOST_SWAPS = 10**6
_CANDIDATES = 8
# The search for an error that needs several crossovers at once runs over the whole distribution.
_MOST_FREE_PARAMETERS = 81
_MARGIN = 1e-9

Edges = frozenset[Link]


def swaps(tree: Edges, size: int) -> Iterator[tuple[Link, Link]]:
    """Each edge of a tree with each other pair that spans it."""
    return Forest.from_links(range(size), tree).swaps()


def contested_swap(model: Projected) -> tuple[Link, Link] | None:
    """An edge that does not beat a pair that spans it; a loss before a tie."""
    order, tie = model.information_order, None
    for pair in order.close_rivals(model.forest):
        for edge in model.forest.path_links(*pair):
            if (sign := order.compare(edge, pair)) < 0:
                return edge, pair
            if sign == 0:
                tie = tie or (edge, pair)
                if model.truth is None:  # An optimal tree loses to no pair.
                    return tie
    return tie


def bracket_among_projections(
    model: Projected, solver: Solver, effort: Effort
) -> tuple[float, float, Crossover | None, Edges | None]:
    """Limits on the exponent, the swap behind the upper one, and the wrong tree that it gives.

    Every error needs a swap out of an optimal tree that loses information (thesis eq. 3.56), which
    gives the lower limit. The upper one is the divergence of a distribution that really errs.
    """
    trees = _losing_swaps(model)
    candidates = ((0.0, edge, pair) for edge, pair in trees)
    ranked = Search(solver, effort, _CANDIDATES).over(candidates).ranked()
    if not ranked:
        return math.inf, math.inf, None, None
    low = min(float(found.solution.low) for found in ranked)
    wrong = [trees[found.edge, found.pair] - {found.edge} | {found.pair} for found in ranked]
    if solver.method != "exact":
        return low, low, ranked[0], wrong[0]
    space = _Tables(model) if model.family == "discrete" else _Covariances(model)
    high, best = space.worst, 0
    for index, found in enumerate(ranked[:_CANDIDATES]):
        if found.solution.high < high and (cost := _cost_of(wrong[index], found, space)) < high:
            high, best = cost, index
    return low * (1 - _MARGIN), high * (1 + _MARGIN), ranked[best], wrong[best]


def _losing_swaps(model: Projected) -> dict[tuple[Link, Link], Edges]:
    """Each swap that leaves the optimal trees, with a tree that it leaves."""
    size, compare = len(model.nodes), model.information_order.compare
    first = frozenset(map(tuple, model.links.tolist()))
    trees, seen = [first], {first}
    losing: dict[tuple[Link, Link], Edges] = {}
    most = 1 + _MOST_SWAPS // size**3
    for tree in itertools.islice(trees, most):
        for edge, pair in swaps(tree, size):
            if compare(edge, pair) > 0:
                losing.setdefault((edge, pair), tree)
            elif (other := tree - {edge} | {pair}) not in seen:
                seen.add(other)
                trees.append(other)
    if len(trees) > most:
        # Too many to list. In any error, some edge of one optimal tree loses to a weaker pair.
        for edge, pair in itertools.product(first, itertools.combinations(range(size), 2)):
            if compare(edge, pair) > 0:
                losing.setdefault((edge, pair), first)
    return losing


class _Tables:
    """Discrete distributions on the model's support, as logarithms of unnormalised cells."""

    def __init__(self, model: Projected) -> None:
        self.model, self.p = model, model.joint_at(range(len(model.nodes)))
        # If every sample is the likeliest row, all pairs tie and any tree may come out.
        self.worst = -math.log(self.p.max())

    def extend(self, positions: tuple[int, ...], joint: Array) -> Array:
        margin = self.model.joint_at(positions)
        ratio = (joint / np.where(margin > 0, margin, 1)).transpose(np.argsort(positions))
        ratio = np.expand_dims(ratio, tuple(set(range(self.p.ndim)) - set(positions)))
        return np.log(np.maximum(self.p * ratio, 1e-100))[self.p > 0]

    def measure(self, point: Array) -> tuple[float, Array]:
        """The divergence from the model, and a matrix that rises with each pair's information."""
        q, axes = np.zeros(self.p.shape), range(self.p.ndim)
        q[self.p > 0] = np.exp(point - point.max())
        q /= q.sum()
        weights = np.zeros((q.ndim, q.ndim))
        for pair in itertools.combinations(axes, 2):
            weights[pair] = table_information(q.sum(tuple(set(axes) - set(pair))), np)
        return table_divergence(q, self.p, np), weights


class _Covariances:
    """Covariances, as lower triangles of their factors."""

    worst = math.inf

    def __init__(self, model: Projected) -> None:
        self.p = model.joint_at(range(len(model.nodes)))
        self.lower = np.tril_indices(len(self.p))

    def extend(self, positions: tuple[int, ...], joint: Array) -> Array:
        margin = self.p[np.ix_(positions, positions)]
        slopes = np.linalg.solve(margin, self.p[list(positions)])
        return np.linalg.cholesky(self.p + slopes.T @ (joint - margin) @ slopes)[self.lower]

    def measure(self, point: Array) -> tuple[float, Array]:
        factor = np.zeros(self.p.shape)
        factor[self.lower] = point
        q = factor @ factor.T
        ratio = np.linalg.solve(self.p, q)
        divergence = (ratio.trace() - len(q) - np.linalg.slogdet(ratio)[1]) / 2
        return divergence, q**2 / np.outer(q.diagonal(), q.diagonal())


def _cost_of(wrong: Edges, found: Crossover, space: _Tables | _Covariances) -> float:
    """The divergence of a distribution whose best tree is ``wrong``; infinite if none is found."""
    size = len(space.p) if isinstance(space, _Covariances) else space.p.ndim
    if not found.solution.optima or not _spans(wrong, size):
        return math.inf
    start = space.extend(found.positions, np.asarray(found.solution.optima[0].joint, dtype=float))
    u, v, a, b = np.array([(*edge, *pair) for edge, pair in swaps(wrong, size)]).T

    def leads(point: Array) -> Array:
        weights = space.measure(point)[1]
        return weights[u, v] - weights[a, b]

    if leads(start).min() >= -_MARGIN * float(found.solution.high):
        return float(found.solution.high)
    if len(start) > _MOST_FREE_PARAMETERS:
        return math.inf
    return _constrained_minimum(lambda point: space.measure(point)[0], leads, start)


def _spans(edges: Edges, size: int) -> bool:
    import networkx

    return len(edges) == size - 1 and networkx.is_forest(networkx.Graph(list(edges)))


def _constrained_minimum(
    cost: Callable[[Array], float], leads: Callable[[Array], Array], start: Array
) -> float:
    from scipy.optimize import minimize

    rng, best = np.random.default_rng(0), math.inf
    ahead = {"type": "ineq", "fun": lambda point: leads(point) - _MARGIN}
    for jitter in (1e-3, 0.1, 0.5):
        near = np.maximum(start, start.max() - 15) + jitter * rng.standard_normal(len(start))
        with np.errstate(all="ignore"):
            point = minimize(cost, near, constraints=ahead, method="SLSQP", tol=1e-12).x
            if leads(point).min() >= 0:
                best = min(best, cost(point))
    return best
