"""A cheap distribution whose best tree is not among a model's optimal projections.

Its divergence is an upper limit on the error exponent, however it was found. The search starts from
the optimum of one swap, and looks at the best tree there. While that tree is still optimal for the
model, it adds one of the tree's closest losing swaps, and minimises the divergence with all the
swaps at once. Only their few nodes change; the others keep their conditional law.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.formulas.information import table_density, table_divergence, table_information
from exponents.formulas.linear_algebra import cholesky, invert
from exponents.models.forest import Forest, Link
from exponents.models.model import ForestModel
from exponents.rates.crossovers import Crossover

# The closest swaps that are tried at each step, and the minimisations spent on one first swap.
_BRANCHES, _MINIMISATIONS = 3, 24
# The minimiser works with dense matrices, so its time grows as the cube of this.
_MOST_PARAMETERS = 256
# A pair must win by this share of the edge's information, which is more than rounding.
_MARGIN = 1e-9
# A cell may fall to this share of the model's, which is as good as empty.
_LEAST_RATIO = 1e-12
_BISECTIONS = 30


class Measured(NamedTuple):
    """The divergence and then some pairs' informations, with their gradients as rows."""

    values: Array
    gradients: Array


class Margins(Protocol):
    """The distributions of one family that differ from the model on a few nodes."""

    whole: Array

    def margin(self, whole: Array, nodes: Sequence[int]) -> Array: ...
    def extend(self, joint: Array, nodes: Sequence[int]) -> Array: ...
    def weights(self, whole: Array) -> Array:
        """A matrix that rises with each pair's information."""

    def coordinates(self, joint: Array, model: Array) -> Array:
        """A point in which the divergence from ``model`` is about half the squared length."""

    def measure(self, point: Array, model: Array, links: Sequence[Link]) -> tuple[Array, Measured]:
        """The distribution at a point, and what is measured on it."""


class TableMargins:
    """A table is the square of ``sqrt(P) + point / 2``, normalised, on the model's support."""

    def __init__(self, whole: Array) -> None:
        self.whole = whole

    def margin(self, whole: Array, nodes: Sequence[int]) -> Array:
        return np.einsum(whole, range(whole.ndim), nodes)

    def extend(self, joint: Array, nodes: Sequence[int]) -> Array:
        margin, axes = self.margin(self.whole, nodes), range(self.whole.ndim)
        return np.einsum(self.whole, axes, joint / np.where(margin > 0, margin, 1), nodes, axes)

    def weights(self, whole: Array) -> Array:
        weights = np.zeros((whole.ndim, whole.ndim))
        for pair in itertools.combinations(range(whole.ndim), 2):
            weights[pair] = table_information(self.margin(whole, pair), np)
        return weights

    def coordinates(self, joint: Array, model: Array) -> Array:
        return 2 * (np.sqrt(np.maximum(joint, _LEAST_RATIO * model)) - np.sqrt(model))[model > 0]

    def measure(self, point: Array, model: Array, links: Sequence[Link]) -> tuple[Array, Measured]:
        held, joint = model > 0, np.zeros(model.shape)
        roots = np.sqrt(model[held]) + point / 2
        joint[held] = roots**2 / (roots @ roots)
        values = [table_divergence(joint, model, np)]
        densities = [np.log(np.maximum(joint[held] / model[held], _LEAST_RATIO**2))]
        cells = np.nonzero(held)
        for u, v in links:
            pair = self.margin(joint, (u, v))
            values.append(table_information(pair, np))
            densities.append(table_density(pair, np)[cells[u], cells[v]])
        centred = np.array(densities) - np.array(values)[:, None]
        return joint, Measured(np.array(values), centred * roots / (roots @ roots))


class CovarianceMargins:
    """A covariance is ``F F'``, where ``F`` is the model's factor times ``I + point``."""

    def __init__(self, whole: Array) -> None:
        self.whole = whole

    def margin(self, whole: Array, nodes: Sequence[int]) -> Array:
        return whole[np.ix_(nodes, nodes)]

    def extend(self, joint: Array, nodes: Sequence[int]) -> Array:
        margin = self.margin(self.whole, nodes)
        slopes = np.linalg.solve(margin, self.whole[list(nodes)])
        return self.whole + slopes.T @ (joint - margin) @ slopes

    def weights(self, whole: Array) -> Array:
        return whole**2 / np.outer(whole.diagonal(), whole.diagonal())

    def coordinates(self, joint: Array, model: Array) -> Array:
        relative = np.linalg.solve(cholesky(model).factor, cholesky(joint).factor)
        return (relative - np.eye(len(model)))[np.tril_indices(len(model))]

    def measure(self, point: Array, model: Array, links: Sequence[Link]) -> tuple[Array, Measured]:
        lower, whitening = np.tril_indices(len(model)), cholesky(model).factor
        step = np.zeros(model.shape)
        step[lower] = point
        relative, stretch = np.eye(len(model)) + step, step.diagonal()
        factor = whitening @ relative
        joint = factor @ factor.T
        values = [point @ point / 2 + (stretch - np.log(np.abs(1 + stretch))).sum()]
        gradients = [(relative - np.diag(1 / (1 + stretch)))[lower]]
        for link in map(list, links):
            pair = self.margin(joint, link)
            slope = np.diag(1 / pair.diagonal()) - invert(pair).matrix
            values.append(-np.log1p(-self.weights(pair)[0, 1]) / 2)
            gradients.append((whitening[link].T @ slope @ factor[link])[lower])
        return joint, Measured(np.array(values), np.array(gradients))


def heaviest_tree(weights: Array) -> frozenset[Link]:
    """The maximum spanning tree of the weights above the diagonal."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    upper, places = np.triu_indices(len(weights), 1), np.zeros(weights.shape)
    places[upper] = 1 + np.argsort(np.argsort(-weights[upper], kind="stable"))
    rows, columns = minimum_spanning_tree(places).nonzero()
    return frozenset(zip(rows.tolist(), columns.tolist(), strict=True))


class ErrorSearch:
    """Keeps the cheapest error found: its ``cost``, its wrong ``tree`` and its first ``swap``.

    ``ranks`` orders the pairs by the model's informations, above the diagonal.
    """

    def __init__(self, model: ForestModel, ranks: Array) -> None:
        whole, self.ranks = model.joint_at(range(len(ranks))), ranks
        self.family: Margins = (CovarianceMargins if model.is_gaussian else TableMargins)(whole)
        self._optimal = ranks[tuple(model.links.T)].sum()
        # If every sample is the likeliest row, all pairs tie and any tree may come out.
        self.cost = math.inf if model.is_gaussian else -math.log(whole.max())
        self.tree: frozenset[Link] | None = None
        self.swap: Crossover | None = None
        self._left = 0

    def start_from(self, swap: Crossover) -> None:
        """Look for errors that include this swap."""
        if not swap.solution.optima:
            return
        joint = np.asarray(swap.solution.optima[0].joint, dtype=float)
        whole, before = self.family.extend(joint, swap.positions), self.cost
        self._left = _MINIMISATIONS
        self._descend([(swap.edge, swap.pair)], whole, float(swap.solution.high))
        if self.cost == math.inf:
            self._mix_in_wrong_tree(whole)
        self.swap = swap if self.cost < before else self.swap

    def _is_wrong(self, tree: frozenset[Link]) -> bool:
        return sum(self.ranks[link] for link in tree) < self._optimal

    def _descend(self, swaps: list[tuple[Link, Link]], whole: Array, cost: float) -> None:
        weights = self.family.weights(whole)
        # The first swap is solved to an exact tie, which its pair is to win.
        edge, pair = swaps[0]
        weights[pair] = max(weights[pair], np.nextafter(weights[edge], math.inf))
        if self._is_wrong(tree := heaviest_tree(weights)):
            self.cost, self.tree = cost, tree
            return
        children = []
        for swap in itertools.islice(self._closest_swaps(tree, weights), _BRANCHES):
            if self._left > 0 and (found := self._minimise([*swaps, swap], whole, cost)):
                children.append((found[0], swap, found[1]))
            self._left -= 1
        for cost, swap, whole in sorted(children, key=lambda child: child[0]):
            if cost < self.cost:
                self._descend([*swaps, swap], whole, cost)

    def _closest_swaps(self, tree: frozenset[Link], weights: Array) -> Iterator[tuple[Link, Link]]:
        """The losing swaps of an optimal tree, by rising lead."""
        forest, leads = Forest.from_links(range(len(weights)), tree), []
        roots = np.sqrt(np.triu(weights, 1))
        for edge, below in zip(map(tuple, forest.links.tolist()), forest.subtrees(), strict=True):
            losing = np.triu((below[:, None] != below) & (self.ranks < self.ranks[edge]), 1)
            pairs = np.argwhere(losing)[np.argsort(-roots[losing], kind="stable")[:_BRANCHES]]
            leads += [(roots[edge] - roots[u, v], edge, (u, v)) for u, v in pairs.tolist()]
        return ((edge, pair) for _, edge, pair in sorted(leads))

    def _minimise(
        self, swaps: list[tuple[Link, Link]], start: Array, scale: float
    ) -> tuple[float, Array] | None:
        """A local minimum of the divergence where every swap's pair wins, and its distribution."""
        from scipy.optimize import minimize

        nodes = sorted({node for swap in swaps for link in swap for node in link})
        links = [(nodes.index(u), nodes.index(v)) for swap in swaps for u, v in swap]
        model = self.family.margin(self.family.whole, nodes)
        first = self.family.coordinates(self.family.margin(start, nodes), model)
        if len(first) > _MOST_PARAMETERS:
            return None
        # Units in which the divergence, its curvature and the slopes of the leads are about 1.
        unit, at_start = math.sqrt(scale), self.family.measure(first, model, links)[1]
        combine = np.zeros((1 + len(swaps), 1 + len(links)))
        combine[0, 0] = 1 / scale
        for row in range(1, len(combine)):
            slopes = at_start.gradients[2 * row] - at_start.gradients[2 * row - 1]
            combine[row, 2 * row - 1 : 2 * row + 1] = -1 - _MARGIN, 1
            combine[row] /= unit * np.linalg.norm(slopes) or 1
        known: dict[bytes, Measured] = {}

        def at(x: Array) -> Measured:
            if x.tobytes() not in known:
                values, gradients = self.family.measure(x * unit, model, links)[1]
                known[x.tobytes()] = Measured(combine @ values, combine @ gradients * unit)
            return known[x.tobytes()]

        leads = {"fun": lambda x: at(x).values[1:], "jac": lambda x: at(x).gradients[1:]}
        with np.errstate(all="ignore"):
            point = minimize(
                lambda x: (at(x).values[0], at(x).gradients[0]),
                first / unit,
                jac=True,
                constraints={"type": "ineq", **leads},
                method="SLSQP",
                tol=1e-12,
            ).x
            joint, (values, _) = self.family.measure(point * unit, model, links)
        if not (values[2::2] > values[1::2]).all() or not values[0] < self.cost:
            return None
        return float(values[0]), self.family.extend(joint, nodes)

    def _mix_in_wrong_tree(self, whole: Array) -> None:
        """Move a covariance towards that of the worst tree until its own best tree is wrong."""
        from scipy.sparse.csgraph import shortest_path

        worst = np.zeros(whole.shape)
        worst[tuple(np.array(list(heaviest_tree(-self.ranks))).T)] = 1
        target, low, high = 0.5 ** shortest_path(worst, directed=False), 0.0, 1.0
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            tree = heaviest_tree(self.family.weights(whole + middle * (target - whole)))
            low, high = (low, middle) if self._is_wrong(tree) else (middle, high)
        mixed, model = whole + high * (target - whole), self.family.whole
        self.tree = heaviest_tree(self.family.weights(mixed))
        measured = self.family.measure(self.family.coordinates(mixed, model), model, [])[1]
        self.cost = float(measured.values[0])
