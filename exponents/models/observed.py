"""A model seen through a channel at each node: the base of every kind of observation."""

import abc
from collections.abc import Hashable
from functools import cached_property

import numpy as np

from exponents.data.labels import Node
from exponents.formulas.arithmetic import Array, Scalar
from exponents.models.forest import Forest
from exponents.models.model import Model, ParameterRange
from exponents.models.parameters import Numbers
from exponents.models.projection import Projected
from exponents.models.tree import Tree


class ObservedTree(Projected):
    """A tree whose nodes each pass through a channel of their own before they are seen.

    It is no longer Markov, but its truth is the tree of ``clean``. A subclass is also a
    `DiscreteModel` or a `GaussianModel`, and gives `joint_at`, `_draw` and `observation_notes`.
    """

    clean: Model

    def __init__(self, clean: Model) -> None:
        self._set(clean=clean, nodes=clean.nodes, hidden=clean.hidden, fit=clean.fit)
        self._set(truth=clean.as_forest_model().forest)

    @property
    @abc.abstractmethod
    def channel_parameters(self) -> tuple[Numbers, ...]:
        """The numbers that describe the channels."""

    @abc.abstractmethod
    def with_clean(self, tree: Tree) -> Model:
        """Another tree on the same nodes, through the same channels."""

    @property
    def clean_model(self) -> Model:
        return self.clean

    @property
    def inputs(self) -> tuple[Numbers, ...]:
        return *self.clean.inputs, *self.channel_parameters

    @cached_property
    def symbolic(self) -> bool:
        return self.clean.symbolic or any(each.symbolic for each in self.channel_parameters)

    def parameter_ranges(self) -> list[ParameterRange]:
        return self.clean.parameter_ranges()

    def edge_parameters(self, links: Array) -> tuple[str, list[Scalar]]:
        return self.clean.edge_parameters(links)

    def _with_clean_nodes(self) -> tuple[tuple[Node, ...], Forest, tuple[Node, ...]]:
        """The nodes, shape and hidden nodes of the tree in which ours hang from the clean ones."""
        from exponents.models.noisy import Clean

        size, clean = len(self.nodes), tuple(map(Clean, self.nodes))
        forest = Forest(
            np.concatenate([self.forest.parents, np.arange(size)]),
            np.concatenate([self.forest.order, size + np.arange(size)]),
        )
        return clean + self.nodes, forest, clean + self.hidden

    def _parameters(self) -> Hashable:
        return self.clean._parameters(), tuple(each.key() for each in self.channel_parameters)
