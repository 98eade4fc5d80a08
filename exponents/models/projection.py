"""Models that are not trees: their truth is given, or else their optimal tree projection."""

import itertools
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from exponents.data.labels import Node, distinct
from exponents.formulas.arithmetic import BEYOND_FLOATS, Array, precise
from exponents.models.forest import Forest, Link
from exponents.models.model import ForestModel, Model


class InformationOrder:
    """Compares the mutual informations of a model's pairs, so that rounding never decides."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._precise: dict[Link, Any] = {}

    @cached_property
    def weights(self) -> Array:
        """A symmetric matrix that rises with the information, right to about 1e-15."""
        size = len(self.model.nodes)
        if self.model.is_gaussian:
            return np.abs(self.model.joint_at(range(size))) - np.eye(size)
        weights = np.zeros((size, size))
        for u, v in itertools.combinations(range(size), 2):
            weights[u, v] = weights[v, u] = np.sqrt(self.model.information_at([u, v]))
        return weights

    #: Weights further apart than this are certainly in the right order.
    RESOLUTION = 1e-11

    def precise(self, link: Link) -> Any:
        """A pair's information, rounded so that equal ones compare equal."""
        if link not in self._precise:
            xp = precise(BEYOND_FLOATS)
            scaled = self.model.information_at(link, xp) * 10 ** (BEYOND_FLOATS - 30)
            self._precise[link] = int(xp.library.nint(scaled))
        return self._precise[link]

    def compare(self, first: Link, second: Link) -> int:
        """The sign of ``I(first) - I(second)``."""
        gap = self.weights[first] - self.weights[second]
        if abs(gap) <= self.RESOLUTION:
            gap = self.precise(first) - self.precise(second)
        return int(gap > 0) - int(gap < 0)

    def close_rivals(self, tree: Forest) -> list[Link]:
        """The non-edges that do not clearly trail every edge on their path."""
        close = np.triu(self.weights >= tree.bottlenecks(self.weights) - self.RESOLUTION, 1)
        close[tuple(tree.links.T)] = False
        return [(u, v) for u, v in np.argwhere(close).tolist()]

    def first_optimal_tree(self) -> list[Link]:
        """Kruskal's maximum spanning tree, with ties settled by node order."""
        rows, columns = np.triu_indices(len(self.weights), 1)
        order = np.argsort(-self.weights[rows, columns], kind="stable")
        breaks = np.flatnonzero(-np.diff(self.weights[rows, columns][order]) > self.RESOLUTION)
        component, tree = np.arange(len(self.weights)), []
        for start, stop in itertools.pairwise([0, *(breaks + 1).tolist(), len(order)]):
            close = order[start:stop]
            close = close[component[rows[close]] != component[columns[close]]]
            links = list(zip(rows[close].tolist(), columns[close].tolist(), strict=True))
            if len(links) > 1:
                links.sort(key=lambda link: (-self.precise(link), link))
            for u, v in links:
                if component[u] != component[v]:
                    component[component == component[v]] = component[u]
                    tree.append((u, v))
            if len(tree) == len(component) - 1:
                break
        return tree


class Projected(ForestModel):
    """A model whose ``edges`` are ``truth`` if that is given, else its first optimal tree."""

    #: The shape that the user declared true. With None, any optimal tree projection is right.
    truth: Forest | None = None

    def _declare(self, size: int, nodes: Iterable[Node] | None, truth: Any) -> None:
        labels = distinct(range(size) if nodes is None else nodes, "node")
        if len(labels) != size:
            raise ValueError(f"nodes names {len(labels)} nodes, but the distribution has {size}")
        self._set(nodes=labels)
        if truth is not None:
            links = map(self.link, getattr(truth, "edges", truth))
            self._set(truth=Forest.from_links(labels, links))

    @cached_property
    def forest(self) -> Forest:  # type: ignore[override]
        """The shape of ``edges``. The model need not be Markov on it."""
        if self.truth is not None:
            return self.truth
        return Forest.from_links(self.nodes, self.information_order.first_optimal_tree())

    @property
    def accepts_any_projection(self) -> bool:
        return self.truth is None
