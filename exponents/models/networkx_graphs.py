"""Models to and from NetworkX graphs."""

from typing import TYPE_CHECKING, Any

from exponents.data.labels import Node, Pair
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.ising.model import IsingModel
from exponents.models.model import Model

if TYPE_CHECKING:
    import networkx


def to_networkx(model: Model) -> "networkx.Graph":
    """An undirected graph whose attributes `from_networkx` reads back."""
    import networkx as nx

    graph = nx.Graph(family=model.family)
    graph.add_nodes_from(model.nodes)
    graph.add_edges_from(model.edges)
    if isinstance(model, IsingModel):
        nx.set_node_attributes(graph, model.fields, "field")
        nx.set_edge_attributes(graph, model.couplings, "coupling")
        return graph
    nx.set_node_attributes(graph, dict.fromkeys(model.hidden, True), "hidden")
    if model.is_gaussian:
        normal = model.as_gaussian()
        for name, values in ("mean", normal.means), ("scale", normal.scales):
            nx.set_node_attributes(graph, dict(zip(graph, values.tolist(), strict=True)), name)
        if model.markov_tree is not None:
            nx.set_edge_attributes(graph, model.as_gaussian_tree().correlations, "correlation")
    else:
        nx.set_node_attributes(graph, dict(model.states), "states")
        if model.markov_tree is not None:
            tree = model.as_discrete_tree()
            nx.set_node_attributes(graph, tree.roots, "distribution")
            nx.set_edge_attributes(graph, transitions := tree.transitions, "transition")
            nx.set_edge_attributes(graph, {pair: pair[0] for pair in transitions}, "parent")
    if not model.symbolic:
        informations = {pair: model.mutual_information(*pair) for pair in model.edges}
        nx.set_edge_attributes(graph, informations, "information")
    return graph


def from_networkx(graph: "networkx.Graph") -> Model:
    """Build a model from a NetworkX graph; the attribute of its edges decides which.

    ================  =========================  ==========================================
    edge attribute    model                      other attributes
    ================  =========================  ==========================================
    ``correlation``   `GaussianTree`             ``mean``, ``scale``, ``hidden`` on nodes
    ``transition``    `DiscreteTree`             ``distribution`` on roots; ``states``,
                                                 ``hidden``; ``parent`` on undirected edges
    ``flip``          `DiscreteTree.symmetric`   ``hidden``; ``n_states`` on the graph
    ``coupling``      `IsingModel`               ``field`` on nodes
    ================  =========================  ==========================================

    Parameters
    ----------
    graph : networkx.Graph or networkx.DiGraph

    Returns
    -------
    GaussianTree, DiscreteTree or IsingModel

    Examples
    --------
    >>> import exponents as ex, networkx as nx
    >>> graph = nx.path_graph(3)
    >>> nx.set_edge_attributes(graph, 0.5, "correlation")
    >>> ex.from_networkx(graph) == ex.GaussianTree.chain([0.5, 0.5])
    True
    """
    import networkx as nx

    if not isinstance(graph, nx.Graph) or graph.is_multigraph():
        raise TypeError(f"expected a networkx Graph or DiGraph, not {type(graph).__name__}")

    def of_nodes(name: str) -> dict[Node, Any]:
        return nx.get_node_attributes(graph, name)

    kind, nodes = _edge_parameter(graph), list(graph)
    values = nx.get_edge_attributes(graph, kind)
    hidden = [node for node, is_hidden in of_nodes("hidden").items() if is_hidden]
    if kind == "coupling":
        return IsingModel(values, nodes=nodes, fields=of_nodes("field"))
    if kind == "correlation":
        means, scales = of_nodes("mean"), of_nodes("scale")
        return GaussianTree(values, nodes=nodes, means=means, scales=scales, hidden=hidden)
    if kind == "flip":
        size = graph.graph.get("n_states", 2)
        return DiscreteTree.symmetric(values, size, nodes=nodes, hidden=hidden)
    transitions = {_directed(graph, pair): matrix for pair, matrix in values.items()}
    roots, states = of_nodes("distribution"), of_nodes("states")
    return DiscreteTree(roots, transitions, nodes=nodes, states=states, hidden=hidden)


def _edge_parameter(graph: "networkx.Graph") -> str:
    """The one parameter that every edge carries; without edges, the nodes tell."""
    marks = {"correlation": "scale", "transition": "distribution", "coupling": "field"}
    if graph.number_of_edges():
        attributes = [found for *_, found in graph.edges(data=True)]
        kinds = [kind for kind in (*marks, "flip") if all(kind in found for found in attributes)]
    else:
        on_nodes = {name for _, found in graph.nodes(data=True) for name in found}
        kinds = [kind for kind, mark in marks.items() if mark in on_nodes]
    if len(kinds) != 1:
        raise ValueError(
            "all edges need one and the same of the attributes 'correlation', 'transition', "
            f"'flip' and 'coupling', but they share {' and '.join(map(repr, kinds)) or 'none'}"
        )
    return kinds[0]


def _directed(graph: "networkx.Graph", pair: Pair) -> Pair:
    if graph.is_directed():
        return pair
    attributes = graph.edges[pair]
    if "parent" not in attributes or attributes["parent"] not in pair:
        raise ValueError(f"edge {pair!r} needs the attribute 'parent', naming one of its ends")
    return pair if attributes["parent"] == pair[0] else (pair[1], pair[0])
