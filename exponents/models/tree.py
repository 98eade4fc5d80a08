"""What Gaussian and discrete trees share."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from exponents.data.labels import Node, Pair
from exponents.formulas.arithmetic import Array
from exponents.models.model import ForestModel, Model
from exponents.runtime.checks import MAX_NODES, within_limit


class Tree(ForestModel):
    """A model that is Markov on a tree or forest."""

    @property
    def markov_tree(self) -> Self:
        return self

    def latent_form(self) -> tuple[Self, int]:
        return self, 0

    def _hide(self, hidden: Iterable[Node]) -> None:
        positions = sorted(self.positions([hidden] if isinstance(hidden, str) else hidden))
        if len(positions) == len(self.nodes):
            raise ValueError("every node is hidden; at least one must be observed")
        self._set(hidden=tuple(self.nodes[position] for position in positions))

    def log_likelihood(self, data: Any) -> Array:
        """The log-likelihood of each row, with gaps and hidden nodes summed out."""
        from exponents.models.inference import log_likelihood

        return log_likelihood(self, data)

    def marginal(self, node: Node, given: Mapping[Node, Any] | None = None) -> Any:
        """The distribution of ``node`` given the values of others, by sum-product."""
        from exponents.models.inference import marginal

        return marginal(self, node, given or {})

    def with_noise(self, level: Any) -> Model:
        """The model seen through independent noise; the clean edges remain the truth.

        Parameters
        ----------
        level : number, sequence or dict
            One level, or one a node. A discrete node changes with this probability, to any other
            state alike. A Gaussian node has noise of this variance added.

        Examples
        --------
        >>> import exponents as ex
        >>> ex.GaussianTree.chain([0.5]).with_noise(0.25).covariance
        array([[1.25, 0.5 ],
               [0.5 , 1.25]])
        """
        from exponents.models.noisy import with_noise

        return with_noise(self, level)


def chain_edges(parameters: Iterable[Any]) -> dict[Pair, Any]:
    return {(i, i + 1): parameter for i, parameter in enumerate(_listed(parameters))}


def star_edges(parameters: Iterable[Any]) -> dict[Pair, Any]:
    return {(0, i + 1): parameter for i, parameter in enumerate(_listed(parameters))}


def _listed(parameters: Any) -> list[Any]:
    if isinstance(parameters, str | Mapping) or not isinstance(parameters, Iterable):
        raise TypeError(f"expected a list with one parameter an edge, not {parameters!r}")
    listed = list(parameters)
    within_limit(len(listed) + 1, MAX_NODES, "nodes")
    return listed
