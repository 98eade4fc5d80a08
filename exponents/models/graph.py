"""The labelled nodes and true edges of a model, and how a model is compared and stored."""

import abc
import copy
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from exponents.data.labels import Node, Pair, checked_pair, locate
from exponents.formulas.arithmetic import Array
from exponents.models.fit import Fit
from exponents.models.forest import Link
from exponents.runtime.checks import listed

# Callers get these arrays, or views of them, without a copy.
_SHARED_ARRAYS = {"sizes", "means", "flat"}


class LabelledGraph(abc.ABC):
    """Immutable nodes and edges.

    Attributes
    ----------
    nodes : tuple
        The labels, in the order of a table's axes and of a sample's columns.
    hidden : tuple
        The nodes that are never observed.
    fit : Fit or None
        How the model was learnt from data; None for a model that was written down.
    """

    nodes: tuple[Node, ...]
    hidden: tuple[Node, ...] = ()
    fit: Fit | None = None
    #: Cached attributes that are large or hold many-digit numbers, and so stay out of pickles.
    _unstored: ClassVar[frozenset[str]] = frozenset({"information_order", "_inference"})

    @property
    @abc.abstractmethod
    def links(self) -> Array:
        """The edges as sorted rows of positions ``(u, v)`` with ``u < v``."""

    @abc.abstractmethod
    def _parameters(self) -> Hashable:
        """What, beside nodes and edges, makes two models of one class equal."""

    @property
    def accepts_any_projection(self) -> bool:
        """Whether no truth was declared, so that every optimal tree projection is right."""
        return False

    @cached_property
    def edges(self) -> tuple[Pair, ...]:
        """The true edges, each in ``nodes`` order."""
        return tuple((self.nodes[u], self.nodes[v]) for u, v in self.links.tolist())

    @cached_property
    def observed(self) -> tuple[Node, ...]:
        """The nodes that are not hidden: the columns of a sample."""
        hidden = set(self.hidden)
        return tuple(node for node in self.nodes if node not in hidden)

    @cached_property
    def _index(self) -> dict[Node, int]:
        return {node: position for position, node in enumerate(self.nodes)}

    def positions(self, nodes: Iterable[Node], name: str = "nodes") -> list[int]:
        """The positions of distinct nodes; ``name`` is the argument that an error blames."""
        return locate(self._index, listed(nodes, name))

    def link(self, pair: object) -> Link:
        """The positions of a pair of nodes, in order."""
        u, v = sorted(locate(self._index, checked_pair(pair)))
        return u, v

    def pair(self, link: Iterable[int]) -> Pair:
        """The labels of two positions, in ``nodes`` order."""
        u, v = sorted(link)
        return self.nodes[u], self.nodes[v]

    def with_fit(self, fit: Fit | None) -> Self:
        """The same model, marked as learnt from data."""
        if not (fit is None or isinstance(fit, Fit)):
            raise TypeError(f"fit must be the fit of a learnt model, not {type(fit).__name__}")
        marked = copy.copy(self)
        marked._set(fit=fit and fit.indexed_by(self.nodes, self.links))
        return marked

    def _set(self, **attributes: object) -> None:
        for name in attributes.keys() & _SHARED_ARRAYS:
            np.asarray(attributes[name]).flags.writeable = False
        self.__dict__.update(attributes)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in self._unstored}

    def __setstate__(self, state: dict[str, object]) -> None:
        self._set(**state)
        if self.fit is not None:
            self._set(fit=self.fit.indexed_by(self.nodes, self.links))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"models are immutable: build a new one instead of setting {name!r}")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"models are immutable: {name!r} cannot be deleted")

    def __eq__(self, other: object) -> bool:
        return (
            type(other) is type(self)
            and (self.nodes, self.hidden, self.edges) == (other.nodes, other.hidden, other.edges)
            and self._parameters() == other._parameters()
        )

    def __hash__(self) -> int:
        return hash((self.nodes, self.edges))
