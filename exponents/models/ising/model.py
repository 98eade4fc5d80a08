"""Ising models on any graph."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from exponents.data.labels import Node, Pair
from exponents.display.pictures import Mark, Picture
from exponents.display.text import joined, name_text, pair_text
from exponents.formulas.arithmetic import Array, Scalar
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.ising.equal_tree import equal_tree
from exponents.models.ising.parameters import Couplings, nonzero, read_parameters
from exponents.models.ising.sampler import Sampler
from exponents.models.ising.sums import IsingSums
from exponents.models.model import Model, Seed
from exponents.models.parameters import Numbers
from exponents.runtime.checks import MAX_DIGITS, checked_digits

if TYPE_CHECKING:
    from exponents.models.inference import Inference

# Rates are differences of informations, so the tree behind them has digits to spare.
_SPARE_DIGITS = 30
# What a model has worked out from its edges.
_FROM_EDGES = ("edges", "neighbours", "link_numbers", "is_forest", "_forest", "_sampler")


class IsingModel(IsingSums):
    """Spins -1 and +1 with ``P(x)`` proportional to ``exp(sum J_uv x_u x_v + sum h_u x_u)``.

    `sample` gives exact, independent rows of spins, or raises `SolverError`. In a table, the
    first state of each axis is spin -1.

    Parameters
    ----------
    couplings : dict, array or data frame
        Maps each edge ``(u, v)`` to its coupling ``J_uv``, of either sign. Or a weights matrix,
        symmetric or triangular, with 0 on its diagonal; a frame names the nodes. A coupling of 0
        is no edge.
    nodes : sequence, optional
        The order of the nodes; it may add isolated ones. For an array, the names of its rows.
    fields : number, sequence or dict, optional
        The field ``h_u`` at every node, or one a node. The default is 0.

    References
    ----------
    Anandkumar, Tan, Huang and Willsky, Annals of Statistics 40 (2012), eq. 10.

    Examples
    --------
    >>> import exponents as ex
    >>> triangle = ex.IsingModel({("a", "b"): 0.3, ("b", "c"): 0.3, ("a", "c"): 0.3})
    >>> round(triangle.correlation("a", "b"), 6)
    0.3671
    >>> triangle.sample(1000, rng=0).shape
    (1000, 3)
    >>> ex.IsingModel([[0, 0.3, 0], [0.3, 0, -1], [0, -1, 0]], nodes="abc").couplings
    {('a', 'b'): 0.3, ('b', 'c'): -1.0}
    """

    def __init__(
        self, couplings: Couplings, *, nodes: Iterable[Node] | None = None, fields: object = None
    ) -> None:
        self._lay_out(*read_parameters(couplings, nodes, fields))
        self._require_simple_graph()

    def _lay_out(
        self, nodes: tuple[Node, ...], links: Array, couplings: Numbers, fields: Numbers
    ) -> None:
        links = np.sort(links, axis=1)
        order = np.lexsort(links.T[::-1])
        order = order[nonzero(couplings)[order]]
        self._set(nodes=nodes, sizes=np.full(len(nodes), 2), _links=links[order])
        self._set(link_couplings=couplings[order], node_fields=fields)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A stored model may list couplings of 0 among its edges."""
        if not (kept := nonzero(state["link_couplings"])).all():
            state = {name: value for name, value in state.items() if name not in _FROM_EDGES}
            state |= {name: state[name][kept] for name in ("_links", "link_couplings")}
            if (fit := state.get("fit")) is not None:
                state["fit"] = fit.on_edges(kept)
        super().__setstate__(state)

    def _require_simple_graph(self) -> None:
        links = self.links
        for u, _ in links[links[:, 0] == links[:, 1]]:
            raise ValueError(f"an edge joins node {self.nodes[u]!r} to itself; use fields instead")
        for link in links[1:][(links[1:] == links[:-1]).all(1)]:
            raise ValueError(f"the edge {self.pair(link)!r} is given twice, once each way round")

    @classmethod
    def from_arrays(
        cls,
        nodes: tuple[Node, ...],
        links: Array,
        couplings: Array,
        fields: Array,
        states: Mapping[Node, tuple[Hashable, ...]] | None = None,
    ) -> Self:
        """Wrap distinct pairs of positions and valid floats, without checking them."""
        model = cls.__new__(cls)
        model._lay_out(nodes, links, Numbers(couplings), Numbers(fields))
        if states is not None:
            model._set(states=states)
        return model

    @classmethod
    def erdos_renyi(
        cls,
        d: int,
        mean_degree: float,
        coupling: float | tuple[float, float],
        *,
        mixed: bool = False,
        rng: Seed = None,
    ) -> "IsingModel":
        """A model without fields on a random graph: one draw from `IsingEnsemble`.

        Parameters
        ----------
        d, mean_degree, coupling, mixed
            As for `IsingEnsemble`.
        rng : int or Generator, optional

        Returns
        -------
        IsingModel

        Examples
        --------
        >>> import exponents as ex
        >>> len(ex.IsingModel.erdos_renyi(80, 1, (0.1, 0.2), rng=0).nodes)
        80
        """
        from exponents.models.ising.ensemble import IsingEnsemble

        return IsingEnsemble(d, mean_degree, coupling, mixed=mixed).draw(rng)

    @classmethod
    def from_binary(
        cls, weights: Couplings, *, nodes: Iterable[Node] | None = None, biases: object = None
    ) -> Self:
        """The model ``P(y) ~ exp(sum w_uv y_u y_v + sum b_u y_u)`` on 0 and 1, as spins.

        With ``x = 2y - 1``, ``J_uv = w_uv / 4`` and ``h_u = b_u / 2 + sum over v of w_uv / 4``.

        Parameters
        ----------
        weights, nodes, biases
            In the forms that `IsingModel` takes for ``couplings``, ``nodes`` and ``fields``.

        Returns
        -------
        IsingModel

        Examples
        --------
        >>> import exponents as ex
        >>> model = ex.IsingModel.from_binary({("a", "b"): 2}, biases={"a": -1})
        >>> model.couplings, model.fields
        ({('a', 'b'): 0.5}, {'a': 0.0, 'b': 0.5})
        """
        given = cls(weights, nodes=nodes, fields=biases)
        couplings, fields = given.link_couplings.exact() / 4, given.node_fields.exact() / 2
        np.add.at(fields, given.links, couplings[:, None])
        return cls(dict(zip(given.edges, couplings, strict=True)), nodes=given.nodes, fields=fields)

    @cached_property
    def states(self) -> Mapping[Node, tuple[Hashable, ...]]:
        """What spins -1 and +1 are called at each node; a fitted model has the data's labels."""
        return dict.fromkeys(self.nodes, (-1, 1))

    @property
    def couplings(self) -> dict[Pair, Scalar]:
        """Each edge's coupling."""
        values = self.link_couplings.values(self.arithmetic).tolist()
        return dict(zip(self.edges, values, strict=True))

    @property
    def fields(self) -> dict[Node, Scalar]:
        """Each node's field."""
        return dict(zip(self.nodes, self.node_fields.values(self.arithmetic).tolist(), strict=True))

    def edge_parameters(self, links: Array) -> tuple[str, list[Scalar]]:
        rows = np.array([self.link_numbers[u, v] for u, v in links.tolist()], dtype=int)
        return "couplings", self.link_couplings[rows].values(self.arithmetic).tolist()

    def edge_strengths(self, links: Array) -> list[float]:
        rows = [self.link_numbers[u, v] for u, v in links.tolist()]
        return np.tanh(self.link_couplings.floats[rows]).tolist()

    def separator(self, u: Node, v: Node) -> tuple[Node, ...]:
        """Nodes that separate a non-edge: those that `cmit` found, or else a smallest exact set.

        Parameters
        ----------
        u, v : node
            Two nodes that no edge joins.

        Returns
        -------
        tuple of nodes

        Examples
        --------
        >>> import exponents as ex
        >>> ex.IsingModel({(0, 1): 0.5, (1, 2): 0.5, (2, 3): 0.5, (3, 0): 0.5}).separator(0, 2)
        (1, 3)
        """
        import networkx as nx

        if (link := self.link((u, v))) in self.link_numbers:
            raise ValueError(f"{self.pair(link)!r} is an edge: no set of nodes separates it")
        if (found := getattr(self.fit, "separators", None)) is not None:
            return found[u, v]
        cut = nx.minimum_node_cut(nx.Graph(self.neighbours), *link)
        return tuple(self.nodes[position] for position in sorted(cut))

    def separator_picture(self, u: Node, v: Node) -> Picture:
        """The graph with `separator` of ``u`` and ``v`` dashed, to plot or to write as TikZ.

        Parameters
        ----------
        u, v : node

        Returns
        -------
        Picture

        Examples
        --------
        >>> import exponents as ex
        >>> ex.IsingModel({(0, 1): 0.5, (1, 2): 0.5}).separator_picture(0, 2).hidden
        (1,)
        """
        given = self.separator(u, v)
        names = joined(map(name_text, given), ", ") or "no nodes"
        legend = joined([pair_text((u, v)), ", separated by ", names])
        return replace(self.picture(marks=[Mark((u, v), "rival", legend)]), hidden=given)

    def to_tree(self, digits: int | None = None) -> DiscreteTree:
        """The equal `DiscreteTree`, for a model on a tree or forest; code 0 is spin -1.

        Parameters
        ----------
        digits : int, optional
            The probabilities are irrational, so they are kept well past this many digits.

        Returns
        -------
        DiscreteTree

        Examples
        --------
        >>> import exponents as ex
        >>> ex.IsingModel({(0, 1): 0.5}).to_tree().joint().round(4)
        array([[0.3655, 0.1345],
               [0.1345, 0.3655]])
        """
        try:
            forest = self._forest
        except ValueError as error:
            raise ValueError(
                f"this Ising model is not a tree: {error}. On a loopy graph use "
                "corr_thres_exponent, or simulate with learner=cmit"
            ) from None
        return equal_tree(self, forest, checked_digits(digits))

    def as_forest_model(self, digits: int | None = None) -> DiscreteTree:
        digits = None if digits is None else min(digits + _SPARE_DIGITS, MAX_DIGITS)
        return self.to_tree(digits).with_fit(self.fit)

    def simplest(self, digits: int | None = None) -> Model:
        return self.as_forest_model(digits) if self.is_forest else self

    def inference(self) -> "Inference":
        from exponents.models.ising.inference import IsingInference

        return IsingInference(self)

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler.prepare(self.neighbours, self.factors(self.neighbours))

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        # A narrower type would overflow unnoticed in a user's ``x.T @ x``.
        return np.ascontiguousarray(self._sampler.draw(n, rng).T).astype(np.int64)

    def _for_users(self, rows: Array) -> Array:
        rows *= 2
        rows -= 1
        return rows

    def _parameters(self) -> Hashable:
        return self.link_couplings.key(), self.node_fields.key(), tuple(self.states.values())


def checked_ising(model: object, task: str) -> IsingModel:
    if not isinstance(model, IsingModel):
        raise TypeError(f"{task} needs an IsingModel, not {type(model).__name__}")
    model.require_numeric(task)
    return model
