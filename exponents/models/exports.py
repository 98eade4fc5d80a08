"""Writing a model as JSON, or for NetworkX or pgmpy."""

from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    import networkx
    from pgmpy.models import DiscreteBayesianNetwork, LinearGaussianBayesianNetwork

    from exponents.models.model import Model


class ModelExports:
    """The methods of `Model` that write it in other forms."""

    def to_json(self) -> str:
        """The model as text that `from_json` reads back, in this release and in every later one.

        It keeps every digit of the parameters, any symbols, the labels and ``fit``.

        Returns
        -------
        str

        Examples
        --------
        >>> import exponents as ex, json
        >>> json.loads(ex.GaussianTree.chain([0.5, "1/3"]).to_json())["model"]["correlations"][1:]
        [0.5, {'fraction': '1/3'}]
        """
        from exponents.models.json_format import to_json

        return to_json(cast("Model", self))

    def to_networkx(self) -> "networkx.Graph":
        """The graph of ``nodes`` and ``edges``, with the parameters as attributes.

        Returns
        -------
        networkx.Graph
            `from_networkx` reads back a tree or an Ising model, and lists the attributes.

        Examples
        --------
        >>> import exponents as ex
        >>> ex.GaussianTree.chain([0.5, 0.6]).to_networkx().edges[1, 2]["correlation"]
        0.6
        """
        from exponents.models.networkx_graphs import to_networkx

        return to_networkx(cast("Model", self))

    def to_pgmpy(self) -> "DiscreteBayesianNetwork | LinearGaussianBayesianNetwork":
        """The same distribution as a Bayesian network of pgmpy, with its node and state names.

        A tree keeps its edges, directed away from its root, and its hidden nodes become latent.
        A noisy tree has a latent node ``"clean <name>"`` behind each of its own. In a `Gaussian` or
        a `JointTable`, each node depends on all the earlier ones.

        Returns
        -------
        DiscreteBayesianNetwork or LinearGaussianBayesianNetwork

        Examples
        --------
        >>> import exponents as ex
        >>> list(ex.DiscreteTree.chain([0.1, 0.2]).to_pgmpy().edges)  # doctest: +SKIP
        [(0, 1), (1, 2)]
        """
        from exponents.models.pgmpy_networks import to_pgmpy

        return to_pgmpy(cast("Model", self))
