"""What Gaussian and discrete trees share."""

from collections.abc import Iterable, Mapping
from typing import Self

from exponents.data.labels import Node, Pair
from exponents.models.arguments import PerNode, one_or_more_nodes
from exponents.models.model import ForestModel
from exponents.models.parameters import Parameter
from exponents.runtime.checks import MAX_NODES, listed


class Tree(ForestModel):
    """A model that is Markov on a tree or forest."""

    @property
    def markov_tree(self) -> Self:
        return self

    def latent_form(self) -> tuple[Self, int]:
        return self, 0

    def _hide(self, hidden: Iterable[Node]) -> None:
        positions = sorted(self.positions(one_or_more_nodes(hidden, "hidden")))
        if len(positions) == len(self.nodes):
            raise ValueError("every node is hidden; at least one must be observed")
        self._set(hidden=tuple(self.nodes[position] for position in positions))

    def with_noise(self, level: PerNode) -> ForestModel:
        """The model seen through independent noise; the clean edges remain the truth.

        Parameters
        ----------
        level : number, sequence or dict
            One level, or one for each node. A discrete node changes with this probability, to any
            other state alike. A Gaussian node has noise of this variance added.

        Returns
        -------
        Model
            The noisy model, whose ``clean`` is this tree; the tree itself if every level is 0.

        Examples
        --------
        >>> import exponents as ex
        >>> ex.GaussianTree.chain([0.5]).with_noise(0.25).covariance
        array([[1.25, 0.5 ],
               [0.5 , 1.25]])
        """
        from exponents.models.noisy import with_noise

        return with_noise(self, level)


def chain_edges(parameters: Iterable[Parameter]) -> dict[Pair, Parameter]:
    return {(i, i + 1): parameter for i, parameter in enumerate(_one_an_edge(parameters))}


def star_edges(parameters: Iterable[Parameter]) -> dict[Pair, Parameter]:
    return {(0, i + 1): parameter for i, parameter in enumerate(_one_an_edge(parameters))}


def _one_an_edge(parameters: Iterable[Parameter]) -> list[Parameter]:
    if isinstance(parameters, str | bytes | Mapping) or not isinstance(parameters, Iterable):
        raise TypeError(f"expected a list with one parameter per edge, not {parameters!r}")
    return listed(parameters, "the list of edge parameters", MAX_NODES - 1)
