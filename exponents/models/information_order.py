"""The order of a model's pairs by mutual information, and the optimal trees that follow from it."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from exponents.formulas.arithmetic import Array, Scalar, precise
from exponents.models.distribution import Distribution
from exponents.models.forest import Forest, Link
from exponents.models.rounding import amplified
from exponents.runtime.checks import MAX_DENSE_NODES, within_limit

# Floats give a weight to about 1e-15, or 1e-13 at the end of a long path.
_FLOAT_RESOLUTION = 1e-11
# The digits that a many-digit information may lose in its sums.
_GUARD_DIGITS = 30


class InformationOrder:
    """Compares the mutual informations of a model's pairs, so that rounding never decides.

    Floats settle the clear cases, and many digits the close ones. Two informations tie if they
    differ by no more than the model's own bound on what the rounding of its float parameters does
    to their difference. For exact parameters that bound is 0.
    """

    def __init__(self, model: Distribution) -> None:
        self.model = model
        #: Weights further apart than this are in the right order, whatever the rounding.
        self.resolution = _FLOAT_RESOLUTION + 4 * amplified(model.input_epsilon)
        self._weights: dict[Link, float] = {}
        self._informations: dict[tuple[int, ...], Scalar] = {}
        self._signs: dict[tuple[Link, Link], int] = {}

    @cached_property
    def weights(self) -> Array:
        """A symmetric matrix that rises with the information: ``|rho|``, or ``sqrt(I)``."""
        size = len(self.model.nodes)
        within_limit(size, MAX_DENSE_NODES, "nodes in a ranking of all pairs")
        if self.model.is_gaussian:
            return np.abs(self.model.joint_at(range(size))) - np.eye(size)
        weights = np.zeros((size, size))
        for u, v in itertools.combinations(range(size), 2):
            weights[u, v] = weights[v, u] = np.sqrt(self.model.information_at([u, v]))
        return weights

    def weight(self, link: Link) -> float:
        """One entry of `weights`, without making the matrix."""
        if "weights" in vars(self):
            return self.weights[link]
        if link not in self._weights:
            if self.model.is_gaussian:
                self._weights[link] = abs(self.model.joint_at(link)[0, 1])
            else:
                self._weights[link] = math.sqrt(self.model.information_at(link))
        return self._weights[link]

    def compare(self, first: Link, second: Link) -> int:
        """The sign of ``I(first) - I(second)``; 0 if only rounding tells them apart."""
        gap = self.weight(first) - self.weight(second)
        if abs(gap) > self.resolution:
            return 1 if gap > 0 else -1
        if self.model.plainly_ties(first, second):
            return 0
        if (first, second) not in self._signs:
            sign = self._close_sign(first, second)
            self._signs[first, second], self._signs[second, first] = sign, -sign
        return self._signs[first, second]

    def vanishes(self, positions: Sequence[int]) -> bool:
        """Whether ``I(u; v | rest)`` is 0, or differs from 0 only by rounding."""
        u, v, *given = positions
        if given:
            if (information := self.model._float_information(positions)) == 0:
                return True
            is_clear = information is not None and information > self.resolution**2
        else:
            is_clear = self.weight((u, v)) > self.resolution
        return not is_clear and self._close_sign(positions, None) == 0

    def ranks(self, links: Iterable[Link]) -> Array:
        """Integers that rise with the information, and are equal along each run of ties."""
        links = [(u, v) for u, v in links]
        ranks, rank = np.zeros(len(links), dtype=np.int64), -1
        for run in self._close_runs(np.array([self.weight(link) for link in links])):
            groups = self._plain_ties(run.tolist(), links)
            if len(groups) > 1:
                groups.sort(key=lambda group: self._information(links[group[0]]))
            ranks[groups[0]] = rank = rank + 1
            for lower, upper in itertools.pairwise(groups):
                ranks[upper] = rank = rank + (self.compare(links[upper[0]], links[lower[-1]]) != 0)
        return ranks

    def _plain_ties(self, indices: list[int], links: list[Link]) -> list[list[int]]:
        """Neighbours grouped where they plainly tie, so that a group costs one information."""
        groups = [indices[:1]]
        for last, index in itertools.pairwise(indices):
            if not self.model.plainly_ties(links[last], links[index]):
                groups.append([])
            groups[-1].append(index)
        return groups

    def _close_runs(self, weights: Array, falling: bool = False) -> Iterator[Array]:
        """The indices of ``weights`` in order, cut wherever floats see a clear step."""
        order = np.argsort(-weights if falling else weights, kind="stable")
        steps = np.flatnonzero(np.abs(np.diff(weights[order])) > self.resolution) + 1
        for start, stop in itertools.pairwise([0, *steps.tolist(), len(order)]):
            if start < stop:
                yield order[start:stop]

    def _information(self, positions: Sequence[int]) -> Scalar:
        if (key := tuple(positions)) not in self._informations:
            xp = precise(self.model.resolving_digits)
            self._informations[key] = self.model.information_at(key, xp)
        return self._informations[key]

    def _close_sign(self, first: Sequence[int], second: Sequence[int] | None) -> int:
        """The sign of ``I(first) - I(second)`` in many digits. None has no information."""
        xp, ahead = precise(self.model.resolving_digits), self._information(first)
        gap = ahead - (0 if second is None else self._information(second))
        # A table's information is a sum of terms of order one; a Gaussian pair's is a product.
        scale = ahead if self.model.is_gaussian and len(first) == 2 else 1
        if abs(gap) <= scale * xp.library.eps * 10**_GUARD_DIGITS:
            return 0
        if self.model.input_epsilon and abs(gap) <= self.model.gap_rounding(first, second, xp):
            return 0
        return 1 if gap > 0 else -1

    def close_rivals(self, tree: Forest) -> list[Link]:
        """The non-edges that do not clearly trail every edge on their path."""
        close = np.triu(self.weights >= tree.bottlenecks(self.weights) - self.resolution, 1)
        close[tuple(tree.links.T)] = False
        return [(u, v) for u, v in np.argwhere(close).tolist()]

    def first_optimal_tree(self) -> list[Link]:
        """Kruskal's maximum spanning tree, with ties settled by node order."""
        rows, columns = np.triu_indices(len(self.weights), 1)
        component = np.arange(len(self.weights))
        tree: list[Link] = []
        for close in self._close_runs(self.weights[rows, columns], falling=True):
            close = close[component[rows[close]] != component[columns[close]]]
            links = list(zip(rows[close].tolist(), columns[close].tolist(), strict=True))
            if len(links) > 1:
                links = [link for _, link in sorted(zip(-self.ranks(links), links, strict=True))]
            for u, v in links:
                if component[u] != component[v]:
                    component[component == component[v]] = component[u]
                    tree.append((u, v))
            if len(tree) == len(component) - 1:
                break
        return tree
